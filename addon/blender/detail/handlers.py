"""Turn Blender's events into the beginnings and ends of purposes."""

from pathlib import Path

import bpy
from bpy.app.handlers import persistent

from ..data.cached_meshes import any_cached, any_detail, is_cached, is_from_library
from ..data.saved_properties import settings_of
from ..proxy import applied_transforms, caches, provenance
from . import notices, overrides, script_calls
from .overrides import Purpose
from .purposes import editing, exports, follower, holding, interface_lock, renders, saves


@persistent
def _before_render(scene: bpy.types.Scene, *_: object) -> None:
    if bpy.app.background and not renders.is_rendering():  # in a window, the timer has done this
        holding.restart_simulations(scene)
    renders.begin(scene)


@persistent
def _before_frame(scene: bpy.types.Scene, *_: object) -> None:
    renders.begin_frame(scene)


@persistent
def _after_frame_change(_: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if depsgraph.mode == "RENDER":
        renders.after_evaluation(depsgraph)
    else:
        follower.scene_changed(set())


@persistent
def _after_render(*_: object) -> None:
    renders.end_scene()


@persistent
def _after_update(_: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if not renders.on_main_thread():
        return
    if depsgraph.mode == "RENDER" or _is_apart(depsgraph):
        if not renders.is_rendering():
            exports.notice_unannounced(depsgraph)
        return
    updated = [(update.id.original, update.is_updated_geometry) for update in depsgraph.updates]
    meshes = {block for block, shape in updated if shape and isinstance(block, bpy.types.Mesh)}
    objects = [block for block, _ in updated if isinstance(block, bpy.types.Object)]
    applied_transforms.notice(objects, meshes)
    others = {block for block, _ in updated if not isinstance(block, bpy.types.Mesh)}
    follower.scene_changed({block.session_uid for block in meshes | others})
    if not follower.is_working():
        holding.note_change()
    overrides.pop(Purpose.UNANNOUNCED_EXPORT)
    if renders.is_rendering() or overrides.has_output():
        return
    if meshes or any(isinstance(block, bpy.types.Scene) for block, _ in updated):
        watch_file()
    if bpy.app.background and script_calls.is_intercepting():  # in a window, the timer does this
        editing.follow_mode(bpy.context)


def _is_apart(depsgraph: bpy.types.Depsgraph) -> bool:
    """Tell whether a dependency graph is no view layer's own, as an exporter's is."""
    return all(layer.depsgraph != depsgraph for layer in depsgraph.scene.original.view_layers)


@persistent
def watch_file(*_: object) -> None:
    """Prepare for outputs if the open file has any proxy, and stand back if it has none."""
    script_calls.intercept(any_detail())
    interface_lock.update()


@persistent
def _before_frame_change(scene: bpy.types.Scene, *_: object) -> None:
    if bpy.app.background and not renders.is_rendering():  # a script may be stepping a simulation
        holding.follow_uses(scene)


@persistent
def _before_bake(active: bpy.types.Object, *_: object) -> None:
    if settings_of(bpy.context.scene).render_detail != "VIEWPORT":
        exports.begin_bake(active)


@persistent
def _before_save(path: str, *_: object) -> None:
    saves.begin(Path(path))


@persistent
def _after_save(*_: object) -> None:
    saves.end()


@persistent
def _before_undo_or_load(*_: object) -> None:
    """Take back all temporary detail. Undo would leave it in the datablocks that it skips."""
    follower.clear()
    overrides.pop_all()
    if bpy.data.libraries:
        _recover()


@persistent
def _after_undo(*_: object) -> None:
    _recover()
    follower.clear()
    notices.not_refining.clear()
    applied_transforms.start_over()
    editing.note_undo()
    holding.note_change()
    script_calls.intercept(any_detail())


@persistent
def _after_load(*_: object) -> None:
    """Start afresh. An autosave runs no handler, so it may hold what a save would have put away."""
    caches.close_all()
    notices.clear()
    renders.end()
    _after_undo()
    editing.forget()
    provenance.remember()
    if any_cached():
        from ..proxy import external_files, stamps

        for mesh in bpy.data.meshes:
            if is_cached(mesh) and not is_from_library(mesh):
                stamps.upgrade(mesh)
        external_files.update()
    interface_lock.update()


def _recover() -> None:
    with notices.reporting() as report:
        overrides.recover(report)


_HANDLERS = {
    "render_init": _before_render,
    "render_pre": _before_frame,
    "frame_change_pre": _before_frame_change,
    "frame_change_post": _after_frame_change,
    "render_complete": _after_render,
    "render_cancel": _after_render,
    "depsgraph_update_post": _after_update,
    "object_bake_pre": _before_bake,
    "save_pre": _before_save,
    "save_post": _after_save,
    "save_post_fail": _after_save,
    "undo_pre": _before_undo_or_load,
    "redo_pre": _before_undo_or_load,
    "load_pre": _before_undo_or_load,
    "undo_post": _after_undo,
    "redo_post": _after_undo,
    "load_post": _after_load,
}
if hasattr(bpy.app.handlers, "blend_import_post"):  # from Blender 4.3
    _HANDLERS["blend_import_post"] = watch_file


def register() -> None:
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).append(handler)


def unregister() -> None:
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).remove(handler)
    renders.unregister()
    _before_undo_or_load()
    interface_lock.release()
    caches.close_all()
    notices.clear()
