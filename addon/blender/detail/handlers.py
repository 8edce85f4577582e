"""Render, bake and export from the real geometry, and save only the proxy.

Meshes may change during a render only on the main thread or behind a locked interface. They change
after each view layer's first evaluation in a frame, when the camera is in place and Blender does
not yet draw; later evaluations are for motion blur, and must see the same topology.
"""

import threading
from pathlib import Path

import bpy
from bpy.app.handlers import persistent

from ..data.cached_meshes import any_cached, is_cached, is_from_library
from ..data.saved_properties import settings_of
from ..proxy import applied_transforms, provenance
from ..proxy.session import session
from .temporary import interface_lock
from .textures import hooks as textures
from .viewport import follower


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@persistent
def _before_render(*_: object) -> None:
    session.rendering = True
    session.warnings.clear()


@persistent
def _before_frame(scene: bpy.types.Scene, *_: object) -> None:
    safe = bpy.app.background or scene.render.use_lock_interface or _on_main_thread()
    session.refined_layers = set() if safe else None
    if settings_of(scene).render_strict and any_cached():
        from .temporary import renders

        renders.require_caches(scene)


@persistent
def _after_evaluation(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if depsgraph.mode != "RENDER":
        follower.scene_changed(set())
        return
    layer = (scene.name, depsgraph.view_layer.name)
    if session.refined_layers is None or layer in session.refined_layers:
        return
    session.refined_layers.add(layer)
    if settings_of(scene).render_detail != "VIEWPORT" and textures.any_detail():
        from .temporary import renders

        renders.refine_for_layer(depsgraph)


@persistent
def _after_render(*_: object) -> None:
    session.refined_layers, session.rendering = None, False
    if bpy.app.background or _on_main_thread():
        finish_render()
    elif session.before_render or session.withheld or session.images_for == "render":
        bpy.app.timers.register(finish_render)  # to leave the render's thread for the main one


def finish_render() -> float | None:
    if bpy.app.is_job_running("RENDER"):
        return 0.1
    if session.before_render or session.withheld:
        from .temporary import cuts, renders

        renders.return_cameras()
        cuts.restore(session.before_render)
    textures.restore("render")
    return None


@persistent
def _after_update(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    """A script's bake or export gives no sign but this: it evaluates the scene as for a render."""
    if not _on_main_thread():
        return
    is_free = not (session.rendering or session.exporting)
    if depsgraph.mode == "RENDER":
        if is_free:
            _refine_for_export(depsgraph)
        return
    updated = [(update.id.original, update.is_updated_geometry) for update in depsgraph.updates]
    meshes = {block for block, shape in updated if shape and isinstance(block, bpy.types.Mesh)}
    objects = [block for block, _ in updated if isinstance(block, bpy.types.Object)]
    applied_transforms.notice(objects, meshes)
    follower.scene_changed({mesh.session_uid for mesh in meshes})
    if is_free:
        if meshes or any(isinstance(block, bpy.types.Scene) for block, _ in updated):
            interface_lock.update()
        finish_export()


@persistent
def begin_export(*_: object) -> None:
    """Refine the open scene for a bake or an exporter, until `finish_export`."""
    if not (session.exporting or session.own_jobs) and textures.any_detail():
        follower.clear()
        session.warnings.clear()
        session.exporting = True
        _refine_for_export(bpy.context.evaluated_depsgraph_get())
        bpy.context.view_layer.update()


def _refine_for_export(depsgraph: bpy.types.Depsgraph) -> None:
    if not session.own_jobs and textures.any_detail():
        from .temporary import exports

        exports.refine(depsgraph)


def finish_export() -> None:
    session.exporting = False
    if session.before_export:
        from .temporary import cuts

        cuts.restore(session.before_export)
    textures.restore("export")


@persistent
def _before_save(path: str, *_: object) -> None:
    follower.clear()
    provenance.remember()
    if any_cached():
        from ..proxy import external_files
        from .temporary import cuts

        cuts.prepare_to_save(Path(path))
        external_files.update()
    if textures.any_reduced():
        from .textures import temporary

        temporary.prepare_to_save()
    interface_lock.release()


@persistent
def _after_save(*_: object) -> None:
    if session.images_before_save:
        from .textures import temporary

        temporary.finish_saving()
    if session.before_save or session.set_aside:
        from .temporary import cuts

        cuts.finish_saving()
    interface_lock.update()


@persistent
def _before_undo(*_: object) -> None:
    """Undo knows nothing of temporary detail, and would leave it in the data that it skips."""
    finish_render()
    finish_export()
    follower.clear()
    if bpy.data.libraries and any_cached():
        from . import stand_ins

        stand_ins.set_aside([obj for obj in bpy.data.objects if obj.library])


@persistent
def _after_undo(*_: object) -> None:
    session.forget_scene()
    follower.clear()
    applied_transforms.remember(bpy.data.objects)
    if bpy.data.libraries and any_cached():
        from . import stand_ins

        stand_ins.remove_unused()


@persistent
def _before_load(*_: object) -> None:
    follower.clear()


@persistent
def _after_load(*_: object) -> None:
    """An autosave runs no handler, so it may hold what a save would have put away."""
    session.forget_all()
    follower.clear()
    provenance.remember()
    if any_cached():
        from ..proxy import external_files, stamps
        from . import stand_ins

        stand_ins.set_aside(list(bpy.data.objects))
        stand_ins.remove_unused()
        for mesh in bpy.data.meshes:
            if is_cached(mesh) and not is_from_library(mesh):
                stamps.upgrade(mesh)
        external_files.update()
        applied_transforms.remember(bpy.data.objects)
    interface_lock.update()


_HANDLERS = {
    "render_init": _before_render,
    "render_pre": _before_frame,
    "frame_change_post": _after_evaluation,
    "render_complete": _after_render,
    "render_cancel": _after_render,
    "depsgraph_update_post": _after_update,
    "object_bake_pre": begin_export,
    "save_pre": _before_save,
    "save_post": _after_save,
    "save_post_fail": _after_save,
    "undo_pre": _before_undo,
    "redo_pre": _before_undo,
    "undo_post": _after_undo,
    "redo_post": _after_undo,
    "load_pre": _before_load,
    "load_post": _after_load,
}


def register() -> None:
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).append(handler)


def unregister() -> None:
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).remove(handler)
    if bpy.app.timers.is_registered(finish_render):
        bpy.app.timers.unregister(finish_render)
    _before_undo()
    interface_lock.release()
    session.forget_all()
