"""Run operators where they cannot disturb the user's scene, nor be slowed by its size."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy


@contextmanager
def scratch_scene() -> Iterator[Any]:
    """An empty scene that is the context's for a while."""
    scene = bpy.data.scenes.new("Meshopt glTF scratch")
    layer = scene.view_layers[0]
    context: Any = bpy.context
    try:
        with context.temp_override(
            scene=scene,
            view_layer=layer,
            collection=scene.collection,
            layer_collection=layer.layer_collection,
            **dict.fromkeys(("active_object", "object", "edit_object")),
        ):
            yield scene
    finally:
        bpy.data.scenes.remove(scene)
