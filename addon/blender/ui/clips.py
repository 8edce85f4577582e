"""Object > Animation > Switch Clip."""

from typing import Any

import bpy
from bpy.props import StringProperty

from ...errors import UserError
from ..switching import clips_in_reach, switch_clip


def _clip_names(operator: Any, context: Any, typed: str) -> list[str]:
    return list(clips_in_reach(context))


class SwitchClip(bpy.types.Operator):
    """Make an imported clip the active action of the selected models, or else of the scene"""

    bl_idname = "object.meshopt_gltf_clip"
    bl_label = "Switch Clip"
    bl_options = {"REGISTER", "UNDO"}
    bl_property = "clip"

    clip: StringProperty(name="Clip", search=_clip_names, search_options=set())

    def invoke(self, context: Any, event: Any) -> Any:
        return context.window_manager.invoke_props_dialog(self)

    def execute(self, context: Any) -> Any:
        try:
            switch_clip(context, self.clip)
        except UserError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


def menu_entry(menu: Any, context: Any) -> None:
    menu.layout.separator()
    menu.layout.operator_context = "INVOKE_DEFAULT"
    menu.layout.operator(SwitchClip.bl_idname, text="Switch Clip...")
