"""Keep Lock Interface on while a scene has detail to render. It imports nothing heavy.

Meshes may change during a render only behind the lock, and Blender reads the setting before any
handler hears of the render. The setting that is saved is the user's own.
"""

import bpy

from ...data.cached_meshes import any_detail
from ...data.saved_properties import settings_of


def update() -> None:
    needed = not bpy.app.background and any_detail()
    for scene in bpy.data.scenes:
        if not needed or settings_of(scene).render_detail == "VIEWPORT":
            _release(scene)
        elif not scene.render.use_lock_interface:
            scene.render.use_lock_interface = settings_of(scene).locked_interface = True


def release() -> None:
    for scene in bpy.data.scenes:
        _release(scene)


def _release(scene: bpy.types.Scene) -> None:
    if scene.is_property_set("paged_geometry") and settings_of(scene).locked_interface:
        scene.render.use_lock_interface = False
        settings_of(scene).property_unset("locked_interface")
