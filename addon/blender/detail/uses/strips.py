"""Find the cameras through which the sequencer's strips show a scene."""

from collections.abc import Iterator

import bpy

from ... import compat


def cameras_for(scene: bpy.types.Scene, edits: list[bpy.types.Scene]) -> list[bpy.types.Object]:
    """Return the cameras that replace the scene's own, in the current frame of these edits.

    Blender does not say which strip it is rendering, so this has those of all that may be showing.
    """
    showing = (strip for edit in edits for strip in _scene_strips(edit, edit.frame_current, ()))
    cameras = (strip.scene_camera for strip in showing if strip.scene == scene)
    return list(dict.fromkeys(camera for camera in cameras if camera and camera.type == "CAMERA"))


def _scene_strips(
    edit: bpy.types.Scene, frame: int | None, outer: tuple[bpy.types.Scene, ...]
) -> "Iterator[bpy.types.SceneStrip]":
    """Yield an edit's scene strips at a frame, and at any frame those of the edits within it."""
    for strip in compat.scene_strips_of(edit) if edit not in outer else ():
        is_timed = frame is not None and not strip.parent_meta()  # a meta strip may be retimed
        if not is_timed or frame in compat.frames_of(strip):
            yield strip
            if strip.scene_input == "SEQUENCER":
                yield from _scene_strips(strip.scene, None, (*outer, edit))
