"""Find what scripts animate from their frame-change handlers, which no datablock tells of."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import cast

import bpy
import numpy as np

from .....common.errors import UserError
from ....data.attributes import read_field
from ....data.script_handlers import of_other_scripts
from .actions import Repertoires
from .channels import HIDING, animatable_blocks
from .stage import keyed_values, write_values

Handler = Callable[..., object]
# By datablock, the data paths that scripts may set. It has an entry even if none can be named.
Scripted = dict[bpy.types.ID, set[str]]
# The type and the width of each property of objects that is compared before and after handlers.
_WATCHED = dict.fromkeys(HIDING, ("?", 1)) | {"color": ("f4", 4), "matrix_basis": ("f4", 16)}


def find_scripted(context: bpy.types.Context, repertoires: Repertoires) -> Scripted:
    """Play the timeline, if other scripts have handlers for it, and return what those change.

    They are called apart from Blender's animation, so that its updates are not taken for theirs.
    """
    before, after = bpy.app.handlers.frame_change_pre, bpy.app.handlers.frame_change_post
    lists = cast(list[list[Handler]], [before, after])
    if not (handlers := [handler for each in lists for handler in of_other_scripts(each)]):
        return {}
    scene, found = context.scene, defaultdict[bpy.types.ID, set[str]](set)
    with ExitStack() as undo:
        undo.callback(write_values, keyed_values(animatable_blocks(), repertoires))
        undo.callback(scene.frame_set, scene.frame_current, subframe=scene.frame_subframe)
        for each in lists:
            undo.callback(_refill, each, each[:])
            _refill(each, [handler for handler in each if handler not in handlers])
        depsgraph = context.evaluated_depsgraph_get()
        for frame in range(scene.frame_start, scene.frame_end + 1):
            scene.frame_set(frame)
            with _noting_properties(found), _noting_updates(depsgraph, found):
                for handler in handlers:
                    _call(handler, scene, depsgraph)
    return dict(found)


def _refill(registered: list[Handler], handlers: list[Handler]) -> None:
    registered[:] = handlers


def _call(handler: Handler, scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    """Call it as Blender does, which prints a handler's error and goes on."""
    takes_one = getattr(getattr(handler, "__code__", None), "co_argcount", None) == 1
    with suppress(Exception):
        handler(*((scene,) if takes_one else (scene, depsgraph)))


@contextmanager
def _noting_updates(depsgraph: bpy.types.Depsgraph, found: Scripted) -> Iterator[None]:
    """Note the datablocks that Blender has to evaluate again after the block."""

    def note(_: bpy.types.Scene, updated: bpy.types.Depsgraph) -> None:
        for update in updated.updates:
            block = update.id.original
            is_changed = update.is_updated_transform or update.is_updated_geometry
            if block.id_type not in ("SCENE", "COLLECTION", "OBJECT") or (
                block.id_type == "OBJECT" and is_changed
            ):
                found.setdefault(block, set())

    bpy.app.handlers.depsgraph_update_post.append(note)
    try:
        yield
        depsgraph.update()
    finally:
        bpy.app.handlers.depsgraph_update_post.remove(note)


@contextmanager
def _noting_properties(found: Scripted) -> Iterator[None]:
    """Note the changes to objects that Blender's updates do not tell apart, or do not report."""
    objects = bpy.data.objects[:]
    before = {
        name: read_field(bpy.data.objects, name, *layout) for name, layout in _WATCHED.items()
    }
    yield
    if objects != bpy.data.objects[:]:
        raise UserError(
            "a script adds or removes objects as the frame changes, which glTF cannot do. To write "
            "the scene as it is now, set Animation to Current Frame."
        )
    for name, layout in _WATCHED.items():
        differs = before[name] != read_field(bpy.data.objects, name, *layout)
        for number in np.flatnonzero(differs.any(axis=1)).tolist():
            found[objects[number]].add(name)
