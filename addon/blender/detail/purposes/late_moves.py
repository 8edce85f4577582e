"""Catch up with what other scripts move after a frame has been evaluated.

Blender evaluates their changes only once every `frame_change_post` handler has run, and a frame's
detail must be chosen in such a handler.
"""

from array import array

import bpy

from ...data.script_handlers import of_other_scripts

Poses = tuple[object, ...]


def watch() -> Poses | None:
    """Put this add-on's handler after any others, and return the poses from before they run."""
    handlers = bpy.app.handlers.frame_change_post
    if not (others := of_other_scripts(handlers)):
        return None
    handlers.sort(key=lambda handler: handler not in others)
    return _poses()


def catch_up(before: Poses | None, depsgraph: bpy.types.Depsgraph) -> bool:
    """Evaluate what scripts have moved since `watch`, and tell whether all is now in its place.

    With Persistent Data it cannot, as that clears the record of changes on which Cycles relies.
    """
    if not before or before == _poses():
        return True
    if depsgraph.scene.render.use_persistent_data:
        return False
    depsgraph.update()
    return True


def _poses() -> Poses:
    """Return a value that changes with any object's place or visibility, or any camera's view."""
    objects = bpy.data.objects
    matrices, hidden = array("f", [0]) * (16 * len(objects)), [False] * len(objects)
    objects.foreach_get("matrix_basis", matrices)
    objects.foreach_get("hide_render", hidden)
    lenses = [(c.lens, c.ortho_scale, c.shift_x, c.shift_y) for c in bpy.data.cameras]
    return matrices, hidden, lenses, [scene.camera for scene in bpy.data.scenes]
