"""Why an object does not follow the view.

While one does, its evaluated mesh is gone. So nothing may read that but the viewport.
"""

import bpy

from ...data import view_modifier
from ...data.cached_meshes import mesh_of
from ...data.saved_properties import link_of
from .survey import possible_readers, survey


def of_objects(
    objects: list[bpy.types.Object], depsgraph: bpy.types.Depsgraph
) -> dict[bpy.types.Object, str]:
    """Map each object that cannot follow the view to the reason."""
    exported = {obj for each in bpy.data.collections if each.exporters for obj in each.all_objects}
    read = survey(possible_readers(depsgraph.scene.original)).readers
    found = {}
    for obj in objects:
        link = link_of(mesh_of(obj))
        if link.fixed:
            found[obj] = "its detail is fixed"
        elif view_modifier.has_others(obj):
            found[obj] = "has modifiers (full detail in renders)"
        elif obj in read or obj.rigid_body or obj.instance_type != "NONE":
            found[obj] = "other objects use its surface (full detail in renders)"
        elif obj in exported:
            found[obj] = "its collection has an exporter (refines in renders)"
        elif link.show_levels:
            found[obj] = "shows Level Colors (refines in renders)"
    return found
