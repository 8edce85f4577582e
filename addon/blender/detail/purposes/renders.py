"""Give each frame of a render its detail.

Meshes may change during a render only on the main thread or behind a locked interface. They change
after each view layer's first evaluation in a frame, when the camera is in place and Blender does
not yet draw. Later evaluations are for motion blur, and must see the same topology.
"""

import functools
import os
import sys
import threading
from dataclasses import dataclass

import bpy

from ....common.errors import Report, UserError
from ...data.cached_meshes import any_cached, any_detail, evaluated_objects
from ...data.saved_properties import settings_of
from .. import notices, overrides
from ..overrides import Purpose


@dataclass
class _Progress:
    is_rendering: bool = False
    # The scenes and view layers that have their detail for this frame. None if nothing may change.
    planned_layers: set[tuple[str, str]] | None = None


_progress = _Progress()


def is_rendering() -> bool:
    return _progress.is_rendering


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def begin() -> None:
    _progress.is_rendering = True
    notices.warnings.clear()


def begin_frame(scene: bpy.types.Scene) -> None:
    is_safe = bpy.app.background or scene.render.use_lock_interface or on_main_thread()
    _progress.planned_layers = set() if is_safe else None
    if settings_of(scene).render_strict and any_cached():
        _require_caches(scene)


def after_evaluation(depsgraph: bpy.types.Depsgraph) -> None:
    """Refine a view layer, unless it has been evaluated before in this frame."""
    scene = depsgraph.scene.original
    layer, planned = (scene.name, depsgraph.view_layer.name), _progress.planned_layers
    if planned is not None and layer not in planned:
        planned.add(layer)
        if settings_of(scene).render_detail != "VIEWPORT" and any_detail():
            refine_layer(depsgraph)


def refine_layer(depsgraph: bpy.types.Depsgraph) -> None:
    from ...proxy import routine
    from ..plan import cuts, outputs

    scene, faults = depsgraph.scene.original, Report()
    with notices.reporting() as report:
        meshes = outputs.usable(evaluated_objects(depsgraph), faults)
        for mesh in meshes:
            routine.absorb(mesh.data)
        try:
            plan = outputs.for_frame(cuts.unedited(meshes), depsgraph, report)
            overrides.push(Purpose.RENDER, plan, faults)
        except UserError as error:
            faults.warn(str(error))
        report.warnings += faults.lines()
    if faults.lines() and settings_of(scene).render_strict and bpy.app.background:
        _stop(scene)


def end() -> None:
    """Go back to the proxies, on the main thread."""
    _progress.is_rendering, _progress.planned_layers = False, None
    if bpy.app.background or on_main_thread():
        overrides.pop(Purpose.RENDER)
    elif overrides.has(Purpose.RENDER):
        bpy.app.timers.register(_pop_once_stopped)


def unregister() -> None:
    if bpy.app.timers.is_registered(_pop_once_stopped):
        bpy.app.timers.unregister(_pop_once_stopped)


def _pop_once_stopped() -> float | None:
    if bpy.app.is_job_running("RENDER"):
        return 0.1
    overrides.pop(Purpose.RENDER)
    return None


def _require_caches(scene: bpy.types.Scene) -> None:
    from ..plan import outputs

    objects = [obj for layer in scene.view_layers if layer.use for obj in layer.objects]
    background = scene
    while background := background.background_set:
        objects += background.objects
    with notices.reporting() as faults:
        outputs.usable([obj for obj in objects if not obj.hide_render], faults)
    if faults.warnings:
        _stop(scene)


def _stop(scene: bpy.types.Scene) -> None:
    """Stop a render, though a handler can neither cancel one nor set Blender's exit status.

    In the background the process ends. In a window the scene loses its cameras until the render
    has failed for lack of one.
    """
    with notices.reporting() as report:
        report.warn("The render was stopped, because Require Caches is on.")
    if bpy.app.background:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)
    for holder in [scene, *scene.timeline_markers]:
        overrides.on_pop(
            Purpose.RENDER, functools.partial(setattr, holder, "camera", holder.camera)
        )
        holder.camera = None
