"""Tell whether swapping a cached mesh's geometry would destroy something that the user made."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

import bpy

from ...common.errors import Report
from .. import compat
from ..data.cached_meshes import mesh_of
from . import routine

_CAGES = {"SURFACE_DEFORM": "target", "MESH_DEFORM": "object"}
# How the data path of a single vertex, edge, face or corner begins.
_ELEMENTS = (
    *("vertices[", "edges[", "polygons[", "loops["),
    *("attributes[", "color_attributes[", "vertex_colors[", "uv_layers["),
)


def edited(meshes: Iterable[bpy.types.Mesh]) -> set[bpy.types.Mesh]:
    """Return the meshes that have changed, and those whose vertices something relies on."""
    pinned = relied_on() if (meshes := list(meshes)) else set()
    return {mesh for mesh in meshes if mesh in pinned or has_changed(mesh)}


def relied_on() -> set[bpy.types.ID | None]:
    """The data whose elements some object knows by number."""
    return {data for obj in bpy.data.objects for data in _relied_on(obj)}


def has_changed(mesh: bpy.types.Mesh) -> bool:
    """Tell whether the mesh differs from what its cache gave by more than routine work."""
    return mesh.is_editmode or has_vertex_data(mesh) or not routine.explains_all_changes(mesh)


def has_vertex_data(mesh: bpy.types.Mesh) -> bool:
    """Whether it has any of the kinds that are not attributes, and that no cache holds."""
    return bool(mesh.shape_keys or mesh.skin_vertices or has_animated_elements(mesh))


def note_kept(mesh: bpy.types.Mesh, report: Report) -> None:
    report.note("Kept as they are, because they were edited by hand", mesh.name)


def has_animated_elements(mesh: bpy.types.Mesh) -> bool:
    if not (animation := mesh.animation_data):
        return False
    strips = [strip for track in animation.nla_tracks for strip in track.strips]
    actions = filter(None, [animation.action, *(strip.action for strip in strips)])
    curves = [*animation.drivers, *(c for action in actions for c in compat.curves_of(action))]
    return any(curve.data_path.startswith(_ELEMENTS) for curve in curves)


def _relied_on(obj: bpy.types.Object) -> Iterator[bpy.types.ID | None]:
    """The data whose elements the object knows by number."""
    if obj.parent and obj.parent_type in ("VERTEX", "VERTEX_3"):
        yield obj.parent.data
    if obj.type == "MESH" and obj.vertex_groups and _has_weights(mesh_of(obj)):
        yield obj.data
    for modifier in filter(_is_bound, obj.modifiers):
        yield obj.data
        if cage := _CAGES.get(modifier.type):
            yield getattr(getattr(modifier, cage), "data", None)
    for curve in obj.animation_data.drivers if obj.animation_data else ():
        for target in (t for variable in curve.driver.variables for t in variable.targets):
            if target.data_path.removeprefix("data.").startswith(_ELEMENTS):
                yield getattr(target.id, "data", target.id)


def _is_bound(modifier: bpy.types.Modifier) -> bool:
    """Whether it keeps data of its own for each vertex or face."""
    if isinstance(modifier, bpy.types.ParticleSystemModifier):
        return bool(modifier.particle_system.is_edited)
    if isinstance(modifier, bpy.types.ClothModifier | bpy.types.SoftBodyModifier):
        return bool(modifier.point_cache.is_baked)
    bound = getattr(modifier, "is_bound", False) or getattr(modifier, "is_bind", False)
    return bool(bound or modifier.type in ("HOOK", "MULTIRES", "MESH_CACHE"))


def _has_weights(mesh: bpy.types.Mesh) -> bool:
    """Blender offers no array of them."""
    return any(map(attrgetter("groups"), mesh.vertices))
