"""Which box the editing tools use, and which objects they act on.

A drawn box is selected alone, so that moving it does not move the scan. It therefore remembers the
proxies that were selected before it.
"""

import bpy

from ..data.cached_meshes import cached_objects, is_cached, mesh_of
from ..proxy import erasures

BOX_NAME = "Paged Geometry Box"
_ACTS_ON = "acts_on"  # a box's custom property: the names of its proxies, one to a line


def is_drawn_box(obj: bpy.types.Object) -> bool:
    return bool(obj.name.startswith(BOX_NAME) and obj.type == "EMPTY" and not obj.children)


def active_box(context: bpy.types.Context) -> bpy.types.Object | None:
    """Return the active object if it is a cube empty."""
    obj = context.object
    return obj if obj and obj.type == "EMPTY" and obj.empty_display_type == "CUBE" else None


def take_as_box(context: bpy.types.Context, empty: bpy.types.Object) -> None:
    """Make an empty the only selected object, in place of the box that was drawn before it."""
    selected = [obj for obj in context.selected_objects if obj != empty]
    formers = [obj for obj in context.scene.objects if obj != empty and is_drawn_box(obj)]
    if proxies := list(filter(is_proxy, selected)):
        empty[_ACTS_ON] = "\n".join(obj.name for obj in proxies)
    elif selected and formers:  # the last box, or a part that it has separated
        empty[_ACTS_ON] = formers[0].get(_ACTS_ON, "")
    for obj in selected:
        obj.select_set(False)
    bpy.data.batch_remove(formers)
    empty.name = BOX_NAME
    empty.select_set(True)
    context.view_layer.objects.active = empty


def objects_in_scope(context: bpy.types.Context) -> list[bpy.types.Object]:
    """Return the selection or, if that is only a box, the box's visible proxies and their parts."""
    box = active_box(context)
    if not box or context.selected_objects != [box] or cached_objects([box]):
        return list(context.selected_objects)
    visible, names = context.visible_objects, set(box.get(_ACTS_ON, "").splitlines())
    proxies = [obj for obj in filter(is_proxy, visible) if obj.name in names or not names]
    parts = {entry.part for obj in proxies for entry in erasures.entries_of(mesh_of(obj))} - {""}
    return proxies + [
        obj for obj in visible if erasures.part_key(obj) in parts and obj not in proxies
    ]


def is_proxy(obj: bpy.types.Object) -> bool:
    return obj.type == "MESH" and is_cached(mesh_of(obj))
