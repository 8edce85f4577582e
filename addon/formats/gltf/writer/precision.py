"""How finely each mesh's positions are rounded: by the bits given, or by what the scene needs."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ....common.arrays import Array, concatenated, connected_components, row_bytes, start_offsets
from ....common.options import USUAL_BITS, PackOptions
from ....model.scene import Mesh, Scene
from ....model.transform import compose
from ....native import kernels
from ....native.pack_kernels import ON_GRID
from .. import axes
from ..primitives import TRIANGLES
from . import grids, vertices
from .details import STEPS_ACROSS_A_LEDGE, detail_step
from .gaps import narrow_gaps
from .grids import LARGEST, Grid
from .parts import Shape
from .streams import Column, bounds_of

_MOST_COPIED_VERTICES = 200_000  # that further copies of meshes add to the search for neighbours


class Rounding(NamedTuple):
    """To a grid that a node undoes; or else to floats, in steps of two to the exponent or exact."""

    grid: Grid | None = None
    exponent: int | None = None
    positions: Column | None = None  # of a mesh of one part, if choosing the grid has rounded them


class _Copy(NamedTuple):
    mesh: int
    matrix: Array
    positions: Array  # in the world


def source_type(mesh: Mesh, semantic: str, options: PackOptions) -> str:
    """Return the type that a packed source had for an attribute, if its precision is to be kept."""
    keeps = options.keep_precision and mesh.packing.is_packed
    return mesh.packing.types.get(semantic, "") if keeps else ""


def roundings(
    scene: Scene, shapes: dict[Mesh, Shape], options: PackOptions
) -> dict[Mesh, Rounding]:
    chosen, new = dict.fromkeys(shapes, Rounding()), {}
    for mesh, shape in {}.items() if options.lossless else shapes.items():
        if any(part.splats for part in shape.parts):
            continue  # a node that undid a grid would scale them too
        positions = concatenated([part.positions for part in shape.parts])
        matrices = shape.position_grids if options.keep_precision else []
        if source := grids.source_grid(matrices, positions, bool(mesh.joint_names)):
            grid, rounded = source
            if rounded.strays:
                chosen[mesh] = _with_edits(shape, grid)
            else:
                column = vertices.positions(rounded) if len(shape.parts) == 1 else None
                chosen[mesh] = Rounding(grid, positions=column)
        elif source_type(mesh, "POSITION", options) != "f":
            new[mesh] = positions
    bounds = [bounds_of(positions) for positions in new.values()]
    usual = grids.new_grids(bounds, options.position_bits or USUAL_BITS["position_bits"])
    chosen |= {mesh: Rounding(grid) for mesh, grid in zip(new, usual, strict=True)}
    if new and not options.position_bits:
        chosen |= _refined(scene, {mesh: shapes[mesh] for mesh in new}, new, usual)
    return chosen


def _with_edits(shape: Shape, grid: Grid) -> Rounding:
    """Halve a source's steps for details that were added since, which leaves the rest in place."""
    steps = [grid.steps(part.positions) for part in shape.parts]
    moved = [(np.abs(each - np.rint(each)) > ON_GRID).any(axis=1) for each in steps]
    need = min(detail_step(p, grid.step, m) for p, m in zip(shape.parts, moved, strict=True))
    if (factor := 2 ** math.ceil(math.log2(grid.step / need))) == 1:
        return Rounding(grid)
    low, high = bounds_of(np.concatenate(steps))
    if (np.ceil(high) - np.floor(low)).max() * factor > LARGEST:
        return Rounding()
    origin = (grid.matrix() @ (*np.floor(low), 1))[:3]
    return Rounding(Grid(tuple(origin.tolist()), grid.step / factor, grid.turn))


def _refined(
    scene: Scene, shapes: dict[Mesh, Shape], positions: dict[Mesh, Array], usual: list[Grid]
) -> dict[Mesh, Rounding]:
    """Return the roundings of those meshes that the usual grids would harm."""
    meshes, steps = list(shapes), np.array([grid.step for grid in usual])
    pairs = zip(shapes.values(), steps.tolist(), strict=True)
    needs = np.array(
        [min(detail_step(part, step) for part in shape.parts) for shape, step in pairs]
    )
    copies = _copies(scene, positions)
    outlines = list(shapes.values())
    needs = np.minimum(needs, _gap_steps(copies, outlines, needs))
    found: dict[Mesh, Rounding] = {}
    for group in _neighbours(copies, len(meshes)):
        numbers = list(dict.fromkeys(copy.mesh for copy in group))
        is_aligned = all(np.array_equal(copy.matrix, group[0].matrix) for copy in group)
        need = float(needs[numbers].min())
        if not (is_aligned and (steps[numbers] == need).all()):
            rounded = _on_one_lattice(group, [positions[meshes[n]] for n in numbers], need)
            if not rounded:
                _round_all_but_seams(group, outlines, needs)
            rounded = rounded or [Rounding()] * len(numbers)
            found |= {meshes[number]: each for number, each in zip(numbers, rounded, strict=True)}
    return found


def _copies(scene: Scene, positions: dict[Mesh, Array]) -> list[_Copy]:
    """Return each mesh where it is first shown, and as many more copies as are quick to search."""
    numbers, copies, seen = {mesh: n for n, mesh in enumerate(positions)}, [], set()
    room = _MOST_COPIED_VERTICES
    for node, world in scene.world_matrices().items():
        if (mesh := node.mesh) is None or mesh not in numbers:
            continue
        count = max(0, room) // len(positions[mesh]) + (mesh not in seen)
        matrices = world[None]
        if many := node.instances:
            parts = (many.translation, many.rotation, many.scale)
            matrices = world @ compose(*(part[:count] for part in parts))
        for matrix in np.nan_to_num(axes.matrices_in_gltf(matrices[:count])):
            copies.append(
                _Copy(numbers[mesh], matrix, positions[mesh] @ matrix[:3, :3].T + matrix[:3, 3])
            )
            room -= len(positions[mesh]) * (mesh in seen)
            seen.add(mesh)
    return copies


def _gap_steps(copies: list[_Copy], shapes: list[Shape], steps: Array) -> Array:
    """Return the step that each mesh needs to stay clear of the surfaces that it lies close to."""
    parts = [
        (number, part) for number, copy in enumerate(copies) for part in shapes[copy.mesh].parts
    ]
    firsts = start_offsets(np.array([len(part.positions) for _, part in parts]))
    faces = [
        (number, part.elements + first)
        for (number, part), first in zip(parts, firsts.tolist(), strict=True)
        if part.mode == TRIANGLES and part.elements is not None
    ]
    needs = steps.copy()
    if not faces:
        return needs
    owners = np.repeat(np.arange(len(faces)), [len(triangles) for _, triangles in faces])
    meshes = np.array([copy.mesh for copy in copies])
    scales = np.linalg.norm([copy.matrix[:3, :3] for copy in copies], axis=1).max(axis=1)
    positions = np.concatenate([copy.positions for copy in copies]) - copies[0].matrix[:3, 3]
    reach = STEPS_ACROSS_A_LEDGE * float((steps[meshes] * scales).max())
    pairs, gaps = narrow_gaps(positions, np.concatenate([f for _, f in faces]), owners, reach)
    for copy in np.array([number for number, _ in faces])[owners[pairs]].T:
        np.minimum.at(needs, meshes[copy], gaps / STEPS_ACROSS_A_LEDGE / scales[copy])
    return needs


def _places(copies: list[_Copy], bits: int, phase: float) -> tuple[Array, Array, Array]:
    """Return each vertex's copy, the first vertex in each place, and each vertex's place.

    A place is a cell of a grid that has this many bits across all the copies.
    """
    positions = np.concatenate([copy.positions for copy in copies])
    owners = np.repeat(np.arange(len(copies)), [len(copy.positions) for copy in copies])
    low, high = bounds_of(positions)
    cell = 2.0 ** (np.frexp((high - low).max())[1] - bits)
    cells = np.floor((positions - low) / cell + phase).astype(np.int32)
    return owners, *kernels.distinct_rows(row_bytes(cells))


def _neighbours(copies: list[_Copy], mesh_count: int) -> list[list[_Copy]]:
    """Group the copies that share vertices or a mesh. Of a mesh that meets none, one is kept."""
    meshes, links = np.array([copy.mesh for copy in copies]), np.empty((2, 0), int)
    if len(copies) > 1:
        owners, first, kinds = _places(copies, 21, 0.37)
        shared = np.flatnonzero(owners != owners[first][kinds])
        ends = np.column_stack([owners[shared], owners[first[kinds[shared]]], kinds[shared]])
        pairs, counts = np.unique(np.unique(ends, axis=0)[:, :2], axis=0, return_counts=True)
        links = pairs[counts > 1].T  # one vertex alone leaves no crack
    labels = connected_components(
        mesh_count, meshes[links[:, meshes[links[0]] != meshes[links[1]]]]
    )
    touching = np.unique(links).tolist()
    loners = {copy.mesh: number for number, copy in enumerate(copies)}
    for number in touching:
        loners.pop(copies[number].mesh, None)
    groups = defaultdict(list)
    for number in (*touching, *loners.values()):
        groups[labels[meshes[number]]].append(copies[number])
    return list(groups.values())


def _on_one_lattice(group: list[_Copy], positions: list[Array], need: float) -> list[Rounding]:
    """Round meshes so that the vertices that they share in the world stay together.

    Return no roundings if they are turned or scaled against each other, and so no lattice fits.
    """
    exponent, first = math.floor(math.log2(need)), group[0].matrix
    matrices = np.array([copy.matrix for copy in group])
    shifts = (matrices[:, :3, 3] - first[:3, 3]) @ np.linalg.pinv(first[:3, :3]).T
    by_mesh = {copy.mesh: shift for copy, shift in zip(group, shifts, strict=True)}
    remainders = np.ldexp(shifts - [by_mesh[copy.mesh] for copy in group], -exponent)
    bounds = np.array([bounds_of(each) for each in positions], float)
    size = float(np.ptp(bounds, axis=1).max())
    is_parallel = np.allclose(
        matrices[:, :3, :3], first[:3, :3], 0, 1e-6 * np.abs(first[:3, :3]).max()
    )
    if not (is_parallel and np.allclose(remainders, np.rint(remainders), 0, 1e-3)):
        return []
    step = 2.0**exponent
    if size / step < LARGEST - 1:
        placed = zip(bounds[:, 0], by_mesh.values(), strict=True)
        origins = (np.floor((low + shift) / step) * step - shift for low, shift in placed)
        return [Rounding(Grid(tuple(origin.tolist()), step)) for origin in origins]
    is_exact = shifts.any() or np.abs(bounds).max() / step >= 2**22
    return [Rounding(None, None if is_exact else exponent)] * len(positions)


def _round_all_but_seams(group: list[_Copy], shapes: list[Shape], steps: Array) -> None:
    """Leave the vertices that the copies share exact, and round the others so they compress."""
    is_shared = np.zeros(sum(len(copy.positions) for copy in group), bool)
    # A cell's wall may pass between two vertices that all but coincide, but not in all four grids.
    for phase in (0.1, 0.35, 0.6, 0.85):
        owners, first, kinds = _places(group, 17, phase)
        is_shared |= np.isin(kinds, kinds[owners != owners[first][kinds]])
    seams: dict[int, Array] = {}
    ends = np.cumsum([len(copy.positions) for copy in group])
    for copy, shared in zip(group, np.split(is_shared, ends[:-1]), strict=True):
        seams[copy.mesh] = seams.get(copy.mesh, False) | shared
    for mesh, seam in seams.items():
        step = np.float32(2.0 ** math.floor(math.log2(steps[mesh])))
        for part in shapes[mesh].parts:
            exact, seam = np.split(seam, [len(part.positions)])
            rounded = np.rint(part.positions / step) * step
            part.positions = np.where(exact[:, None], part.positions, rounded)
