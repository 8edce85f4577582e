"""Give each frame of a render its detail.

Meshes may change during a render only on the main thread or behind a locked interface. They change
after each view layer's first evaluation in a frame, when the camera is in place and Blender does
not yet draw. Later evaluations are for motion blur, and must see the same topology.

The sequencer renders each scene strip as a render of its own, within a frame. The detail stays
until the outermost render ends, as Blender may crash if datablocks are removed between its frames.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import bpy

from ....common.errors import Report, UserError
from ...data.cached_meshes import any_detail, cached_objects, evaluated_objects
from ...data.saved_properties import settings_of
from .. import main_thread, notices, overrides
from ..overrides import Purpose
from ..plan import Plan
from ..uses import strips
from . import late_moves, refusals, upkeep

if TYPE_CHECKING:
    from ..plan.outputs import RenderedMeshes


@dataclass
class _Progress:
    scenes: list[str] = field(default_factory=list)  # that are being rendered, outermost first
    has_had_frame: bool = False  # so a render that begins now is a scene strip's
    has_checked_sources: bool = False  # in this render
    meshes: "RenderedMeshes | None" = None  # while a frame is to be refined
    planned_layers: tuple[tuple[str, str], ...] = ()  # the scenes and view layers of that frame
    poses: late_moves.Poses | None = None  # as that frame began
    script_errors: list[UserError] | None = None  # to raise, if a script is waiting for the render
    writes_still: bool = False  # for that script


_progress = _Progress()


def is_rendering() -> bool:
    return bool(_progress.scenes)


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def begin(scene: bpy.types.Scene) -> None:
    if not _progress.has_had_frame:
        _progress.scenes.clear()
        notices.warnings.clear()
    _progress.scenes.append(scene.name)


@contextmanager
def for_script(scene: bpy.types.Scene, writes_still: bool) -> Iterator[None]:
    """Run a script's render, and raise whatever stops it."""
    if _wants_detail(scene):
        _survey(scene)  # so that the render does not start at all
    errors = _progress.script_errors = []
    _progress.writes_still = writes_still
    try:
        yield
    finally:
        _progress.script_errors = None
        if not bpy.app.is_job_running("RENDER"):
            end()  # a render that fails to start does not say that it has ended
        if errors:
            raise errors[0]


def begin_frame(scene: bpy.types.Scene) -> None:
    """Check the caches, and load the meshes from which evaluating the frame computes anything."""
    _progress.meshes, _progress.planned_layers = None, ()
    _progress.has_had_frame = is_rendering()
    if not _wants_detail(scene):
        if overrides.has(Purpose.RENDER):  # for the strip before this one
            overrides.push(Purpose.RENDER, Plan(), Report())
        return
    try:
        if not (bpy.app.background or scene.render.use_lock_interface or on_main_thread()):
            raise UserError("Proxies cannot load their detail. Turn on Render > Lock Interface.")
        meshes = _survey(scene)
        if not overrides.has(Purpose.RENDER) or len(_progress.scenes) > 1:
            from ..plan import outputs

            overrides.push(Purpose.RENDER, outputs.before_frame(meshes), Report())
        _progress.meshes, _progress.poses = meshes, late_moves.watch()
    except (UserError, MemoryError) as error:
        _stop(scene, error, has_frame_begun=False)


def after_evaluation(depsgraph: bpy.types.Depsgraph) -> None:
    """Refine a view layer, unless it has been evaluated before in this frame."""
    scene = depsgraph.scene.original
    layer = scene.name, depsgraph.view_layer.name
    if not _progress.meshes or layer in _progress.planned_layers:
        return
    from ..plan import outputs

    _progress.planned_layers += (layer,)
    try:
        is_in_place = late_moves.catch_up(_progress.poses, depsgraph)
        uses = _progress.meshes.uses
        if not set(uses.objects).issuperset(cached_objects(evaluated_objects(depsgraph))):
            _progress.meshes = _survey(scene, *uses.scenes)  # a handler may have shown another
        if is_in_place:
            cameras = strips.cameras_for(scene, _rendering_scenes()[:-1])
            plan = outputs.for_frame(_progress.meshes, depsgraph, Report(), cameras)
        else:
            plan = outputs.for_unknown_view(_progress.meshes, depsgraph)
        overrides.push(Purpose.RENDER, plan, Report())
    except (UserError, MemoryError) as error:
        _stop(scene, error, has_frame_begun=True)


def end_scene() -> None:
    """End the render of one scene, which may be only a strip of another."""
    _progress.scenes, _progress.meshes = _progress.scenes[:-1], None
    if not is_rendering():
        end()


def end() -> None:
    """Go back to the proxies, on the main thread."""
    _progress.scenes, _progress.meshes = [], None
    _progress.has_had_frame = _progress.has_checked_sources = False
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


def _rendering_scenes() -> list[bpy.types.Scene]:
    return [bpy.data.scenes[name] for name in _progress.scenes if name in bpy.data.scenes]


def _wants_detail(scene: bpy.types.Scene) -> bool:
    return settings_of(scene).render_detail != "VIEWPORT" and any_detail()


def _survey(scene: bpy.types.Scene, *others: bpy.types.Scene) -> "RenderedMeshes":
    from ..plan import outputs

    with main_thread.paused():
        uses = upkeep.surveyed([scene, *others])
    meshes = outputs.rendered_meshes(uses, scene, _progress.has_checked_sources)
    _progress.has_checked_sources = is_rendering()
    return meshes


def _stop(scene: bpy.types.Scene, cause: UserError | MemoryError, has_frame_begun: bool) -> None:
    """Stop a render, though a handler cannot cancel one.

    Blender gives up on a frame that has no camera, and on one that it cannot write. A still that
    has begun will be written whatever changes, so in the background only exiting prevents that.
    """
    error = refusals.explained("The render was stopped.", cause)
    if _progress.script_errors is None or (has_frame_begun and _progress.writes_still):
        refusals.in_handler(error)
    if _progress.script_errors is not None:
        _progress.script_errors.append(error)
    _progress.meshes = None
    with main_thread.paused():
        for each in {scene, *_rendering_scenes()}:
            for holder in [each, *each.timeline_markers]:
                overrides.change_until_pop(Purpose.RENDER, holder, "camera", None)
            overrides.change_until_pop(Purpose.RENDER, each.render, "filepath", f"{os.devnull}/")
