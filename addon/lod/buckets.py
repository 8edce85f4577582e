"""Sort the copies of meshes into a few *buckets*, each of which gets a cut of its own.

Copies move between buckets in *units*, such as all that one instance draws. A unit's *level* is the
base-2 logarithm of the pixels that its largest copy spans. A bucket has a level too, and takes the
units up to that level which no coarser bucket takes.
"""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from .bounds import box_of, largest_scales
from .graph import Graph
from .select import Placed, Urgency, choose

FINEST = 64  # the level of the bucket that every mesh has, and that takes all the remaining copies
NO_UNIT = -1  # of a copy that cannot leave the finest bucket
_SIZES = 2**-8, 2**24  # the least and the most pixels that are told apart
_SMALL = 128  # pixels
_WORTH_A_BUCKET = 10_000  # triangles and points that are not drawn
_LARGEST_SHARE = 0.6  # of the next finer bucket's cut, which bounds what all the buckets hold


class Threshold(NamedTuple):
    """The pixels that an error may span. A small copy is mostly outline, where errors show most."""

    small: float
    large: float


class Bucket(NamedTuple):
    mesh: int
    level: int
    placed: Placed  # at its own copies
    cut: Array | None  # what those need, unless the mesh has no copies to sort


class Sorting(NamedTuple):
    buckets: list[Bucket]  # mesh by mesh, each from coarse to fine
    unit_levels: Array


def sort_copies(
    meshes: list[Placed],
    units: list[Array],
    pixels: Urgency,
    threshold: Threshold,
    floors: list[Array],
) -> Sorting:
    """Sort copies, given the number of each one's unit and the cut that any copy of a mesh keeps.

    The levels are fixed, so a copy changes its bucket only as its own size on the screen changes.
    """
    shared = [
        number
        for number, mesh in enumerate(meshes)
        if len(mesh.matrices) > 1 and len(mesh.graph.groups) and units[number].max() != NO_UNIT
    ]
    sizes = dict(zip(shared, _sizes([meshes[n] for n in shared], pixels), strict=True))
    unit_levels = np.zeros(max((each.max() for each in units), default=NO_UNIT) + 2, int)
    for number in shared:
        np.maximum.at(unit_levels, units[number], np.log2(sizes[number]).astype(int))
    unit_levels[NO_UNIT] = FINEST
    levels = {number: unit_levels[units[number]] for number in shared}

    # A small copy is drawn evenly, for its size rounded up, so that the cut stays put.
    small, large = {}, {}
    for number in shared:
        for level in np.unique(levels[number]).tolist():
            mesh, is_at_level = meshes[number], levels[number] == level
            size = 2 ** np.ceil(np.log2(sizes[number][is_at_level].max()))
            if size <= _SMALL:
                small[number, level] = _scaled_to(mesh.graph, size)
            else:
                large[number, level] = _only(mesh, is_at_level)
    cuts: dict[tuple[int, int], Array] = {}
    for placed, urgency, limit in (
        (small, _as_stated, threshold.small),
        (large, pixels, threshold.large),
    ):
        chosen = choose([*placed.values()], urgency, limit, floor=[floors[n] for n, _ in placed])
        cuts.update(zip(placed, chosen, strict=True))

    buckets = []
    for number, mesh in enumerate(meshes):
        if number in levels:
            its_cuts = [cuts[number, level] for level in np.unique(levels[number]).tolist()]
            buckets += _merged(number, mesh, levels[number], np.array(its_cuts))
        else:
            buckets.append(Bucket(number, FINEST, mesh, None))
    return Sorting(buckets, unit_levels[:-1])


def rounded_up(levels: Array, bucket_levels: list[int]) -> Array:
    """Return the level of the bucket that takes each of these levels."""
    ladder = np.unique([*bucket_levels, FINEST])
    taken: Array = ladder[np.searchsorted(ladder, levels)]
    return taken


def _only(mesh: Placed, copies: Array) -> Placed:
    return mesh._replace(matrices=mesh.matrices[copies])


def _diameter(graph: Graph) -> float:
    return float(np.ptp(box_of(graph), axis=0).max()) or 1.0


def _scaled_to(graph: Graph, pixels: float) -> Placed:
    """Place a mesh so that its lengths are in pixels, if it spans this many."""
    return Placed(graph, np.diag([pixels / _diameter(graph)] * 3 + [1])[None])


def _as_stated(errors: Array, centres: Array, radii: Array) -> Array:
    return errors


def _sizes(meshes: list[Placed], pixels: Urgency) -> list[Array]:
    """Return the pixels that each copy spans, by the very test that chooses cuts."""
    if not meshes:
        return []
    diameters, centres, radii = map(np.concatenate, zip(*map(_extents, meshes), strict=True))
    sizes = np.nan_to_num(pixels(diameters, centres, radii)).clip(*_SIZES)
    return np.split(sizes, np.cumsum([len(mesh.matrices) for mesh in meshes])[:-1])


def _extents(mesh: Placed) -> tuple[Array, Array, Array]:
    """Return each copy's diameter, and a sphere round the spheres by which its groups are judged.

    Those reach well beyond the mesh, so a copy that is hidden or out of view may still need detail.
    """
    groups = mesh.graph.groups
    centre = groups["centre"][groups["radius"].argmax()]
    radius = (np.linalg.norm(groups["centre"] - centre, axis=1) + groups["radius"]).max()
    matrices = np.nan_to_num(mesh.matrices.clip(-1e30, 1e30))
    scales, centres = largest_scales(matrices), matrices[:, :3, :3] @ centre + matrices[:, :3, 3]
    return scales * _diameter(mesh.graph), centres, scales * radius


def _merged(number: int, mesh: Placed, levels: Array, cuts: Array) -> list[Bucket]:
    """Return a mesh's buckets, given each copy's level and the cut for each distinct level.

    A level that would save little is merged into the next finer one.
    """
    distinct, counts = np.unique(levels, return_counts=True)
    costs = [mesh.graph.element_count(cut) for cut in np.logical_or.accumulate(cuts)]
    ladder, finer = [FINEST], costs[-1]
    for level, cost, copies in reversed([*zip(distinct, costs, counts.cumsum(), strict=True)]):
        if cost <= _LARGEST_SHARE * finer and (finer - cost) * copies >= _WORTH_A_BUCKET:
            ladder.insert(0, int(level))
            finer = cost
    of_copies, of_cuts = rounded_up(levels, ladder), rounded_up(distinct, ladder)
    return [
        Bucket(number, level, _only(mesh, of_copies == level), cuts[of_cuts == level].any(axis=0))
        for level in ladder
    ]
