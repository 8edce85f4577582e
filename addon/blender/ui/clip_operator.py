"""Object > Animation > Switch Clip."""

import bpy
from bpy.props import StringProperty

from ...common.errors import UserError
from ..importer.clips import switch_clip, switchable_clips
from .status import Status


def _clip_names(operator: bpy.types.Operator, context: bpy.types.Context, typed: str) -> list[str]:
    return list(switchable_clips(context))


class SwitchClip(bpy.types.Operator):
    """Play another imported animation on the selected models, or on all if none is selected"""

    bl_idname = "object.meshopt_gltf_clip"
    bl_label = "Switch Clip"
    bl_options = {"REGISTER", "UNDO"}
    bl_property = "clip"

    clip: StringProperty(name="Clip", search=_clip_names, search_options=set())

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:
        return context.window_manager.invoke_props_dialog(self)

    def execute(self, context: bpy.types.Context) -> Status:
        try:
            switch_clip(context, self.clip)
        except UserError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


def menu_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.separator()
    menu.layout.operator_context = "INVOKE_DEFAULT"
    menu.layout.operator(SwitchClip.bl_idname, text="Switch Clip...")
