"""What no handler announces, and is looked for in a window: the view, exports and warnings."""

import re
from dataclasses import dataclass

import bpy

from . import notices, overrides
from .overrides import Purpose
from .purposes import exports, follower, interface_lock, renders

# Blender's exporters, and other add-ons' that are named as they are. Ours read the caches.
_EXPORTER = re.compile(
    r"EXPORT_(SCENE|MESH)_OT_(?!paged_geometry|meshopt_gltf)"
    r"|WM_OT_(alembic|collada|fbx|obj|ply|stl|usd)_export"
)
_GRACE = 3  # ticks. An exporter runs only after its dialog has closed.


@dataclass
class _Dialog:
    grace: int = 0  # the ticks until the export that it has started counts as done


_dialog = _Dialog()


def tick() -> float:
    """Look at what has changed, and return the seconds until the next look."""
    context, manager = bpy.context, bpy.context.window_manager
    has_job = bpy.app.is_job_running("RENDER") or bpy.app.is_job_running("OBJECT_BAKE")
    if has_job or manager.is_interface_locked or overrides.has(Purpose.JOB) or not manager.windows:
        return follower.IDLE
    renders.end()  # a render that fails to start does not say that it has ended
    window = manager.windows[0]
    with context.temp_override(window=window):
        if any(map(_has_export_dialog, manager.windows)):
            if context.mode == "OBJECT":
                exports.begin()
                _dialog.grace = _GRACE
            return follower.IDLE
        if _dialog.grace:
            _dialog.grace -= 1
            return follower.IDLE
        exports.end()
        overrides.pop(Purpose.UNANNOUNCED_EXPORT)
        _pop_up_warnings(manager)
        if any(other.screen.is_animation_playing for other in manager.windows):
            return follower.IDLE
        if _is_dragging(window):
            return follower.IDLE
        was_settled = follower.is_settled()
        delay = follower.step(context, _regions(window))
        if follower.is_settled() and not was_settled:
            interface_lock.update()
            _redraw_sidebars(manager)
        return delay


def _has_export_dialog(window: bpy.types.Window) -> bool:
    return any(
        isinstance(space := area.spaces.active, bpy.types.SpaceFileBrowser)
        and space.active_operator
        and _EXPORTER.match(space.active_operator.bl_idname)
        for area in window.screen.areas
    )


def _is_dragging(window: bpy.types.Window) -> bool:
    return any(op and op.bl_idname.startswith("TRANSFORM_OT_") for op in window.modal_operators)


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
