"""Render from the real geometry, and save only the proxy.

Meshes may change during a render only in the background or behind a locked interface. They change
after each frame's first evaluation, when the camera is in place and Blender does not yet draw;
later evaluations are for motion blur, and must see the same topology.
"""

from pathlib import Path
from typing import Any

import bpy
from bpy.app.handlers import persistent

from ..cached import any_cached


class _Render:
    frame_is_due = False
    swapped = False
    lock_to_release: str | None = None  # the scene whose interface lock we turned on


def lock_interface(scene: Any) -> None:
    """For the length of the coming render."""
    if not scene.render.use_lock_interface:
        scene.render.use_lock_interface, _Render.lock_to_release = True, scene.name


@persistent
def _before_frame(scene: Any, *_: Any) -> None:
    safe = bpy.app.background or scene.render.use_lock_interface
    _Render.frame_is_due = safe and scene.paged_geometry.render_detail != "VIEWPORT"


@persistent
def _after_evaluation(scene: Any, depsgraph: Any) -> None:
    if _Render.frame_is_due and depsgraph.mode == "RENDER":
        _Render.frame_is_due = False
        if any_cached():
            from .. import swapping

            _Render.swapped = True
            swapping.refine_for_frame(depsgraph)


@persistent
def _after_render(*_: Any) -> None:
    _Render.frame_is_due = False
    if bpy.app.background:
        finish_render()
    elif _Render.swapped or _Render.lock_to_release:
        bpy.app.timers.register(
            finish_render
        )  # this is the render's thread; timers run on the main one


def finish_render() -> float | None:
    if bpy.app.is_job_running("RENDER"):
        return 0.1
    if _Render.swapped:
        from .. import swapping

        _Render.swapped = False
        swapping.for_render.restore()
    if scene := bpy.data.scenes.get(_Render.lock_to_release or ""):
        scene.render.use_lock_interface = False
    _Render.lock_to_release = None
    return None


@persistent
def _before_save(path: str, *_: Any) -> None:
    if any_cached():
        from .. import swapping

        swapping.prepare_to_save(Path(path))


@persistent
def _after_save(*_: Any) -> None:
    if any_cached():
        from .. import swapping

        swapping.for_save.restore()


_HANDLERS = {
    "render_pre": _before_frame,
    "frame_change_post": _after_evaluation,
    "render_complete": _after_render,
    "render_cancel": _after_render,
    "save_pre": _before_save,
    "save_post": _after_save,
    "save_post_fail": _after_save,
}


def register() -> None:
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).append(handler)


def unregister() -> None:
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).remove(handler)
    if bpy.app.timers.is_registered(finish_render):
        bpy.app.timers.unregister(finish_render)
