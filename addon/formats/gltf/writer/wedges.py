"""Split vertices where their corners differ, since glTF has attributes only for vertices."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ....common.arrays import Array, row_bytes, start_offsets
from ....model.geometry import Attribute, Geometry
from ....native import kernels, pack_kernels

_NOISE = 0.01  # how far Blender's rounding parts the corners of a vertex that had one direction


class Unsplit(NamedTuple):
    """A mesh, with those of its attributes that are to be written."""

    geometry: Geometry
    attributes: dict[str, Attribute]
    noisy: frozenset[str]  # the attributes that are directions, and need not be exactly the same
    draws_only_faces: bool


class Wedges(NamedTuple):
    """A mesh's wedges. If it draws only faces, other meshes' wedges may lie among them."""

    rows: dict[str, Array]  # each attribute's values, with a row for each wedge
    vertices: Array  # of each wedge, within its mesh
    of_corners: Array


def wedges_of(meshes: list[Unsplit]) -> list[Wedges]:
    """Find each mesh's wedges.

    Surfaces with the same layout are split as one, since a call to numpy takes longer than its work
    on a small mesh does.
    """
    batches: dict[object, list[int]] = defaultdict(list)
    for number, mesh in enumerate(meshes):
        batches[_layout(mesh) if mesh.draws_only_faces else number].append(number)
    found: dict[int, Wedges] = {}
    for numbers in batches.values():
        found.update(zip(numbers, _split_as_one([meshes[n] for n in numbers]), strict=True))
    return [found[number] for number in range(len(meshes))]


def _layout(mesh: Unsplit) -> tuple[object, ...]:
    return mesh.noisy, *(
        (name, each.kind, each.domain, each.mapping, each.stored.dtype, each.stored.shape[1])
        for name, each in mesh.attributes.items()
    )


def _split_as_one(meshes: list[Unsplit]) -> list[Wedges]:
    (geometry, attributes, noisy, _), *others = meshes
    if not others:
        attributes = {name: _at_corners(each, geometry) for name, each in attributes.items()}
        return [_split(geometry.corners, geometry.vertex_count, attributes, noisy)]
    joined = {}
    for name, first in attributes.items():
        pieces = [_at_corners(mesh.attributes[name], mesh.geometry).stored for mesh in meshes]
        joined[name] = Attribute(first.kind, first.domain, np.concatenate(pieces), first.mapping)
    counts = np.array([mesh.geometry.vertex_count for mesh in meshes])
    sizes = np.array([len(mesh.geometry.corners) for mesh in meshes])
    firsts = start_offsets(counts).astype(np.int32)
    corners = np.concatenate([mesh.geometry.corners for mesh in meshes]) + firsts.repeat(sizes)
    rows, vertices, corners = _split(corners, counts.sum(), joined, noisy)
    vertices -= firsts.repeat(counts)[vertices]
    return [Wedges(rows, vertices, each) for each in np.split(corners, sizes.cumsum()[:-1])]


def _split(
    corners: Array, count: int, attributes: dict[str, Attribute], noisy: frozenset[str]
) -> Wedges:
    """Split `count` vertices. Each is its own first wedge, so only seams cost more than a test."""
    corners, vertices = np.ascontiguousarray(corners, np.int32), np.arange(count, dtype=np.int32)
    rows = {name: _values(each) for name, each in attributes.items() if each.domain == "POINT"}
    if len(rows) == len(attributes) or not len(corners):
        return Wedges(rows, vertices, corners)
    split = {name: each for name, each in attributes.items() if each.domain != "POINT"}
    leaders = np.zeros(count, np.int32)  # the corner that each wedge has its values from
    leaders[corners] = np.arange(len(corners), dtype=np.int32)
    is_apart = np.zeros(len(corners), bool)
    for name, attribute in split.items():
        tolerance = _NOISE if name in noisy else 0
        pack_kernels.mark_seams(is_apart, attribute.stored, corners, leaders, tolerance)
    if len(seam := np.flatnonzero(is_apart)):
        table = [corners[seam], *(split[name].stored[seam] for name in sorted(split))]
        first, kinds = kernels.distinct_rows(np.hstack(list(map(row_bytes, table))))
        vertices = np.concatenate([vertices, corners[seam[first]]])
        leaders = np.concatenate([leaders, seam[first]])
        rows = {name: np.concatenate([each, each[vertices[count:]]]) for name, each in rows.items()}
        corners = corners.copy()
        corners[seam] = count + kinds
    rows |= {name: _values(attribute.take(leaders)) for name, attribute in split.items()}
    return Wedges({name: rows[name] for name in attributes}, vertices, corners)


def _at_corners(attribute: Attribute, geometry: Geometry) -> Attribute:
    if attribute.domain != "FACE":
        return attribute
    return attribute.take(np.repeat(np.arange(geometry.face_count), geometry.face_sizes()))


def _values(attribute: Attribute) -> Array:
    """Return its values, without wrapping integers that need more than 31 bits."""
    is_wide = attribute.kind == "INT" and attribute.stored.dtype.char in "ILlq"
    return (
        attribute.stored.astype(np.int64)
        if is_wide and not attribute.mapping
        else attribute.values()
    )
