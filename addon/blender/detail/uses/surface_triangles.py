"""The triangles and UVs that a render will draw, for which a proxy cannot stand in."""

from collections.abc import Iterator
from typing import NamedTuple

import bpy
import numpy as np

from ....common.arrays import Array
from ....common.errors import UserError
from ....lod import select
from ....model.geometry import MATERIAL, POSITION
from ...data import attributes
from ...data.cached_meshes import is_cached, mesh_of, triangle_count
from ...proxy import cached, edits, routine, slots
from ...proxy.cached import CachedMesh
from .surfaces import Copies, Surface

_PIXEL_ERROR = 2  # of the cuts that are read. It includes how far their UVs have slipped.
_LEAST_TRIANGLES = 2000  # of a cut, so that a distant mesh still shows how it is unwrapped
_MOST_TRIANGLES = 2_000_000  # measuring more would take more memory than it can save


class Triangles(NamedTuple):
    positions: Array  # (triangles, 3, 3), in the mesh's space
    slots: Array
    uv_maps: dict[str, Array]  # each (triangles, 3, 2). The one that renders is under "" as well.


def triangles_of(
    surfaces: dict[Surface, Copies], depsgraph: bpy.types.Depsgraph, pixels: select.Urgency
) -> Iterator[tuple[Surface, Triangles | None]]:
    """Yield each surface with its triangles, or with None if those cannot be known beforehand."""
    yield from ((surface, None) for surface in surfaces if surface.is_scattered)
    surfaces = {surface: copies for surface, copies in surfaces.items() if not surface.is_scattered}
    proxies = {surface.mesh for surface in surfaces if surface.mesh and is_cached(surface.mesh)}
    proxies -= edits.edited(proxies) if proxies else set()
    plain = [surface for surface in surfaces if surface.mesh in proxies and not surface.deformed]
    found = {mesh.data: mesh for mesh in cached.look_up(surfaces[s].obj for s in plain)[0]}
    readable = {surface: found[surface.mesh] for surface in plain if surface.mesh in found}
    placed = [
        select.Placed(mesh.graph, np.array(surfaces[s].matrices) @ routine.cache_to_mesh(mesh.data))
        for s, mesh in readable.items()
    ]
    floor = [
        select.for_budget([select.Placed(mesh.graph, np.eye(4)[None])], _LEAST_TRIANGLES, 0)[0]
        for mesh in placed
    ]
    cuts = select.choose(placed, pixels, _PIXEL_ERROR, floor=floor) if placed else []
    for (surface, mesh), cut in zip(readable.items(), cuts, strict=True):
        yield surface, _from_cache(mesh, cut)
    for surface, copies in surfaces.items():
        if surface not in readable:
            is_final = surface.mesh and surface.mesh not in proxies and _is_only_posed(copies.obj)
            yield surface, _from_scene(surface, copies.obj, depsgraph) if is_final else None


def _is_only_posed(obj: bpy.types.Object) -> bool:
    """Any other modifier may read a proxy, and so give another result in the render."""
    return all(modifier.type == "ARMATURE" for modifier in obj.modifiers if modifier.show_render)


def _from_cache(mesh: CachedMesh, cut: Array) -> Triangles | None:
    if (
        select.drawn_triangles([select.Placed(mesh.graph, np.eye(4)[None])], [cut])
        > _MOST_TRIANGLES
    ):
        return None
    try:
        geometry = mesh.paged.load(cut)
    except UserError:  # whoever loads it for the render reports that
        return None
    if not geometry.face_count or mesh.cache.meshes[mesh.link.number].point_slot is not None:
        return None
    slots.renumber(geometry, slots.current(mesh.data))
    corners = geometry.triangulation
    corners = np.arange(len(geometry.corners)).reshape(-1, 3) if corners is None else corners
    faces = np.searchsorted(geometry.starts(), corners[:, 0], "right") - 1
    vertices, matrix = geometry.triangles(), routine.cache_to_mesh(mesh.data)
    positions = geometry.attributes[POSITION].values() @ matrix[:3, :3].T + matrix[:3, 3]
    uv_maps = {
        name: attribute.values()[vertices if attribute.domain == "POINT" else corners]
        for name, attribute in geometry.attributes.items()
        if attribute.kind == "UV"
    }
    indices = geometry.attributes.get(MATERIAL)
    in_slots = indices.values().ravel()[faces] if indices else np.zeros_like(faces)
    return Triangles(positions[vertices], in_slots, _with_default(uv_maps, mesh.data))


def _from_scene(
    surface: Surface, obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph
) -> Triangles | None:
    mesh = mesh_of(obj.evaluated_get(depsgraph))
    if surface.mesh.is_editmode or not 0 < triangle_count(mesh) <= _MOST_TRIANGLES:
        return None

    def read(name: str) -> Array:
        return attributes.read(mesh.attributes[name])

    corners = attributes.read_field(mesh.loop_triangles, "loops", "i4", 3)
    in_slots = attributes.read_field(mesh.loop_triangles, "material_index", "i4", 1).ravel()
    uv_maps = {layer.name: read(layer.name)[corners] for layer in mesh.uv_layers}
    positions = read(POSITION).astype(float)[read(".corner_vert").ravel()[corners]]
    return Triangles(positions, in_slots, _with_default(uv_maps, mesh))


def _with_default(uv_maps: dict[str, Array], mesh: bpy.types.Mesh) -> dict[str, Array]:
    rendered = next((layer.name for layer in mesh.uv_layers if layer.active_render), None)
    return uv_maps | {"": uv_maps[rendered]} if rendered in uv_maps else uv_maps
