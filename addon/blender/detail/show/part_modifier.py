"""Give an object the viewport-only modifier that instances a collection of parts."""

from typing import cast

import bpy

from ... import compat
from ...data.geometry_nodes import view_detail_group
from ...data.stand_ins import source_of
from ...data.view_modifier import BOUNDS, NAME, of, remove


def parts_of(obj: bpy.types.Object) -> bpy.types.Collection | None:
    modifier = of(obj)
    if not (modifier and modifier.node_group):
        return None
    return cast(bpy.types.Collection | None, compat.modifier_input(modifier, "Parts"))


def show(obj: bpy.types.Object, parts: bpy.types.Collection, with_proxy: bool) -> None:
    if obj.library:
        _show_on_linked(obj, parts, with_proxy)
        return
    modifier = of(obj)
    if not modifier:
        modifier = cast(bpy.types.NodesModifier, obj.modifiers.new(NAME, "NODES"))
        modifier.show_render = modifier.show_in_editmode = modifier.show_expanded = False
    if not modifier.node_group:
        modifier.node_group = _node_group()
    if parts_of(obj) != parts:
        compat.set_modifier_input(modifier, "Parts", parts)
        modifier.node_group = modifier.node_group  # only this makes Blender relate the two
    compat.set_modifier_input(modifier, "Proxy", with_proxy)
    compat.set_modifier_input(modifier, "Mesh", source_of(obj.data).session_uid)
    obj.update_tag(refresh={"DATA"})


def _show_on_linked(obj: bpy.types.Object, parts: bpy.types.Collection, with_proxy: bool) -> None:
    """A linked object's modifier refuses local data, but one that has some can be copied to it."""
    donor = bpy.data.objects.new(NAME, obj.data)
    try:
        show(donor, parts, with_proxy)
        remove(obj)
        with bpy.context.temp_override(object=donor, active_object=donor, selected_objects=[obj]):
            bpy.ops.object.modifiers_copy_to_selected()
    finally:
        bpy.data.objects.remove(donor)


def _node_group() -> bpy.types.NodeTree:
    group = bpy.data.node_groups.get(NAME) or view_detail_group(NAME, BOUNDS)
    group.is_runtime_data = True
    return group
