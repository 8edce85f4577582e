"""Why an object does not follow the view.

While one does, its evaluated mesh is gone. So nothing may read that but the viewport.
"""

from collections.abc import Iterable

import bpy

from ...data import view_modifier
from ...data.cached_meshes import mesh_of
from ...data.geometry_nodes import INSTANCER, POINTS
from ...data.saved_properties import link_of


def of_objects(objects: list[bpy.types.Object]) -> dict[bpy.types.Object, str]:
    """Map each object that cannot follow the view to the reason."""
    exported = _objects_in(c for c in bpy.data.collections if c.exporters)
    read = _read_by_others(objects)
    found = {}
    for obj in objects:
        if view_modifier.has_others(obj):
            found[obj] = "has modifiers"
        elif obj in read or obj.rigid_body or obj.instance_type != "NONE":
            found[obj] = "other objects use its surface"
        elif obj in exported:
            found[obj] = "its collection has an exporter"
        elif link_of(mesh_of(obj)).show_levels:
            found[obj] = "shows Level Colors"
    return {obj: f"{reason} (refines in renders)" for obj, reason in found.items()}


def _objects_in(collections: Iterable[bpy.types.Collection]) -> set[bpy.types.Object]:
    return {obj for collection in collections for obj in collection.all_objects}


def _read_by_others(objects: list[bpy.types.Object]) -> set[bpy.types.Object]:
    """Those that a modifier, a constraint or a node refers to, by itself or in a collection."""
    collections = [c for c in bpy.data.collections if not view_modifier.is_ours(c)]
    users = bpy.data.user_map(subset=[*objects, *collections], value_types={"OBJECT", "NODETREE"})
    read = {block for block in users if any(map(_reads_geometry, users[block]))}
    return {obj for obj in objects if obj in read} | _objects_in(
        c for c in collections if c in read
    )


def _reads_geometry(user: bpy.types.ID) -> bool:
    if not isinstance(user, bpy.types.Object):
        return True
    return any(
        m.name not in (view_modifier.NAME, INSTANCER, POINTS) for m in user.modifiers
    ) or any(constraint.type == "SHRINKWRAP" for constraint in user.constraints)
