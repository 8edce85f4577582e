"""Temporary scenes, for work that must not disturb the user's own, nor be slowed by its size."""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy


@contextmanager
def scratch_scene() -> Iterator[bpy.types.Scene]:
    """An empty scene that is the context's for a while."""
    scene = bpy.data.scenes.new("Meshopt glTF scratch")
    layer = scene.view_layers[0]
    context = bpy.context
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


@contextmanager
def scratch_depsgraph(
    like: bpy.types.Scene, objects: set[bpy.types.Object]
) -> Iterator[bpy.types.Depsgraph | None]:
    """A dependency graph in which these objects are visible, at the frame of the scene `like`."""
    if not objects:
        yield None
        return
    scene = bpy.data.scenes.new("Meshopt glTF scratch")
    try:
        scene.frame_current = like.frame_current
        scene.render.fps, scene.render.fps_base = like.render.fps, like.render.fps_base
        for name in ("use_simplify", "simplify_subdivision", "simplify_child_particles"):
            setattr(scene.render, name, getattr(like.render, name))
        for obj in objects:
            scene.collection.objects.link(obj)
        scene.view_layers[0].update()
        yield scene.view_layers[0].depsgraph
    finally:
        bpy.data.scenes.remove(scene)
