"""Object > Animation > Switch Clip."""

from typing import Any

import bpy
from bpy.props import StringProperty


def _clip_names(operator: Any, context: Any, typed: str) -> list[str]:
    from ..actions import stashed_clips

    return list(stashed_clips(list(context.scene.objects)))


class SwitchClip(bpy.types.Operator):
    """Make an imported clip the active action of everything in the scene that it animates"""

    bl_idname = "object.meshopt_gltf_clip"
    bl_label = "Switch Clip"
    bl_options = {"REGISTER", "UNDO"}
    bl_property = "clip"

    clip: StringProperty(name="Clip", search=_clip_names, search_options=set())

    def invoke(self, context: Any, event: Any) -> Any:
        return context.window_manager.invoke_props_dialog(self)

    def execute(self, context: Any) -> Any:
        from ..actions import switch_clip

        if not switch_clip(list(context.scene.objects), self.clip):
            self.report({"ERROR"}, f"The scene has no clip named {self.clip!r}.")
            return {"CANCELLED"}
        return {"FINISHED"}


def menu_entry(menu: Any, context: Any) -> None:
    menu.layout.separator()
    menu.layout.operator_context = "INVOKE_DEFAULT"
    menu.layout.operator(SwitchClip.bl_idname, text="Switch Clip...")
