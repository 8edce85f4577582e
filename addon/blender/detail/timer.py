"""What no handler announces, and is looked for in a window: the view, exports and warnings."""

import bpy

from . import notices, overrides, script_calls
from .overrides import Purpose
from .purposes import dialogs, editing, follower, holding, interface_lock, renders, repeating

_DRAGS = ("TRANSFORM_OT_", "PAINT_OT_", "SCULPT_OT_")


def tick() -> float:
    """Look at what has changed, and return the seconds until the next look."""
    context, manager = bpy.context, bpy.context.window_manager
    has_job = bpy.app.is_job_running("RENDER") or bpy.app.is_job_running("OBJECT_BAKE")
    if has_job or manager.is_interface_locked or overrides.has(Purpose.JOB) or not manager.windows:
        return follower.IDLE
    renders.end()  # a render that fails to start does not say that it has ended
    window = manager.windows[0]
    with context.temp_override(window=window):
        if dialogs.attend(manager):
            return follower.IDLE
        overrides.pop(Purpose.UNANNOUNCED_EXPORT)
        _pop_up_warnings(manager)
        if _is_dragging(window):
            return follower.IDLE
        if script_calls.is_intercepting():
            repeating.catch_up(context)
            editing.follow_mode(context)
            holding.follow_changes(context.scene)
        if any(other.screen.is_animation_playing for other in manager.windows):
            return follower.IDLE
        was_settled = follower.is_settled()
        delay = follower.step(context, _regions(window))
        if follower.is_settled() and not was_settled:
            interface_lock.update()
            _redraw_sidebars(manager)
        return delay


def _is_dragging(window: bpy.types.Window) -> bool:
    return any(op and op.bl_idname.startswith(_DRAGS) for op in window.modal_operators)


def _regions(window: bpy.types.Window) -> list[follower.Region]:
    """List the regions of all 3D viewports that show this window's view layer."""
    windows = [w for w in bpy.context.window_manager.windows if w.view_layer == window.view_layer]
    return [
        (view.view_matrix.copy(), view.window_matrix.copy(), region.height)
        for area in (area for each in windows for area in each.screen.areas)
        if area.type == "VIEW_3D"
        for region in area.regions
        if region.type == "WINDOW" and isinstance(view := region.data, bpy.types.RegionView3D)
    ]


def _pop_up_warnings(manager: bpy.types.WindowManager) -> None:
    if new := [line for line, shown in notices.warnings.items() if not shown]:
        notices.warnings |= dict.fromkeys(new, True)

        def draw(menu: bpy.types.UIPopupMenu, context: bpy.types.Context) -> None:
            for line in "\n".join(new).splitlines():
                menu.layout.label(text=line, translate=False)

        manager.popup_menu(draw, title="Paged Geometry", icon="ERROR")


def _redraw_sidebars(manager: bpy.types.WindowManager) -> None:
    for area in (area for window in manager.windows for area in window.screen.areas):
        for region in area.regions:
            if area.type == "VIEW_3D" and region.type == "UI":
                region.tag_redraw()


def register() -> None:
    if not bpy.app.background:
        bpy.app.timers.register(tick, persistent=True)


def unregister() -> None:
    if bpy.app.timers.is_registered(tick):
        bpy.app.timers.unregister(tick)
