"""Render from the real geometry, and save only the proxy.

Meshes may change during a render only in the background or behind a locked interface. They change
after each view layer's first evaluation in a frame, when the camera is in place and Blender does
not yet draw; later evaluations are for motion blur, and must see the same topology.
"""

from pathlib import Path
from typing import Any

import bpy
from bpy.app.handlers import persistent

from ..cached import any_cached


class _Render:
    refined: set[tuple[str, str]] | None = None  # this frame's scenes and layers, if it may change
    swapped = False
    lock_to_release: str | None = None  # the scene whose interface lock we turned on


def lock_interface(scene: Any) -> None:
    """For the length of the coming render."""
    if not scene.render.use_lock_interface:
        scene.render.use_lock_interface, _Render.lock_to_release = True, scene.name


@persistent
def _before_frame(scene: Any, *_: Any) -> None:
    safe = bpy.app.background or scene.render.use_lock_interface
    _Render.refined = set() if safe else None


@persistent
def _after_evaluation(scene: Any, depsgraph: Any) -> None:
    layer = (scene.name, depsgraph.view_layer.name)
    if _Render.refined is None or depsgraph.mode != "RENDER" or layer in _Render.refined:
        return
    _Render.refined.add(layer)
    if scene.paged_geometry.render_detail != "VIEWPORT" and any_cached():
        from .. import swapping

        _Render.swapped = True
        swapping.refine_for_layer(depsgraph)


@persistent
def _after_render(*_: Any) -> None:
    _Render.refined = None
    if bpy.app.background:
        finish_render()
    elif _Render.swapped or _Render.lock_to_release:
        bpy.app.timers.register(finish_render)  # to leave the render's thread for the main one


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
