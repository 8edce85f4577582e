"""Shape keys as morph targets: each one's effect on the mesh that Blender shows."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import bpy
import numpy as np

from ....common.arrays import Array
from ....model.geometry import NORMAL, POSITION, Attribute, Geometry
from ....model.normals import corner_normals
from ...data import attributes
from ...data.cached_meshes import mesh_of
from ...data.scratch_scenes import scratch_depsgraph
from .geometry import Drawn, VertexWeights, corners_of, normals_on, positions_of

Shaper = Callable[[Array], bpy.types.Mesh]  # gives the mesh that results from these positions


class CannotBake(Exception):
    """Geometry changes in a way that morph targets cannot follow. The message says how."""


def shown_weights(keys: bpy.types.Key, pinned: int | None = None) -> list[float]:
    """Return the value of each key but the first. With a `pinned` one, only that shows."""
    values = [0.0 if block.mute else block.value for block in keys.key_blocks]
    if pinned is not None:
        values = [float(n == pinned and not b.mute) for n, b in enumerate(keys.key_blocks)]
    return values[1:]


def basis_and_offsets(obj: bpy.types.Object) -> tuple[Array, list[Array]]:
    """Return the first key's positions, and how far each other key moves them at a value of 1."""
    keys = mesh_of(obj).shape_keys
    basis, *others = blocks = keys.key_blocks[:]
    points = {b: np.nan_to_num(attributes.read_field(b.points, "co", "f4", 3)) for b in blocks}
    weights = functools.cache(lambda: VertexWeights.of(mesh_of(obj)))
    offsets = []
    for block in others:
        offsets.append(points[block] - points[block.relative_key if keys.use_relative else basis])
        if keys.use_relative and (group := obj.vertex_groups.find(block.vertex_group)) >= 0:
            offsets[-1] *= weights().in_group(group)
    return points[basis], offsets


@contextmanager
def shaping(obj: bpy.types.Object, with_modifiers: bool) -> Iterator[Shaper]:
    """Yield what moves the vertices of a copy of the object, which has no shape keys."""
    with ExitStack() as stack:
        mesh: bpy.types.Mesh = mesh_of(obj).copy()
        stack.callback(bpy.data.meshes.remove, mesh)
        if with_modifiers:
            copy: bpy.types.Object = obj.copy()
            stack.callback(bpy.data.objects.remove, copy)
            copy.data = mesh
            copy.shape_key_clear()
            depsgraph = stack.enter_context(scratch_depsgraph(bpy.context.scene, {copy}))

        def shape(positions: Array) -> bpy.types.Mesh:
            attributes.write(mesh, POSITION, "FLOAT_VECTOR", "POINT", positions)
            mesh.update()
            if not (with_modifiers and depsgraph):
                return mesh
            depsgraph.update()
            return mesh_of(copy.evaluated_get(depsgraph))

        yield shape


def changed_shape(
    rest: Geometry, data: Drawn | None, may_flip_edges: bool
) -> tuple[Array, Array | None]:
    """Return the positions and the normals that `data` has for the geometry's vertices and corners.

    `may_flip_edges` is for an object that `triangulates`.
    """
    positions, corners = positions_of(data), corners_of(data)
    is_same = np.array_equal(corners, rest.corners)
    is_alike = is_same or (may_flip_edges and len(corners) == len(rest.corners))
    if len(positions) != rest.vertex_count or not is_alike:
        raise CannotBake("its vertices or faces change")
    if not (normals := rest.attributes.get(NORMAL)) or not isinstance(data, bpy.types.Mesh):
        return positions, None
    if is_same or normals.domain == "POINT":
        return positions, normals_on(normals.domain, data)
    moved = rest.attributes | {POSITION: Attribute("FLOAT_VECTOR", "POINT", positions)}
    guess = corner_normals(
        Geometry(
            moved, rest.corners, face_starts=rest.face_starts, triangulation=rest.triangulation
        )
    )
    return positions, guess.values() if guess.domain == "CORNER" else guess.values()[rest.corners]


def add_morph(geometry: Geometry, positions: Array, normals: Array | None) -> None:
    """Add the morph target that takes the geometry to this shape."""
    offsets = positions - geometry.attributes[POSITION].values()
    geometry.morphs.append(Attribute("FLOAT_VECTOR", "POINT", offsets))
    if normals is not None:
        rest = geometry.attributes[NORMAL]
        geometry.morph_normals.append(
            Attribute("FLOAT_VECTOR", rest.domain, normals - rest.values())
        )


def triangulates(obj: bpy.types.Object) -> bool:
    """Tell whether it chooses its triangles by its shape, as a filled curve does too."""
    return obj.type in ("CURVE", "FONT") or any(m.type == "TRIANGULATE" for m in obj.modifiers)
