"""Add the classes, properties, menu entries and handlers to Blender, and take them away again."""

from collections.abc import Callable
from contextlib import ExitStack

import bpy

from .data.gltf import origins
from .data.saved_properties import CacheLink, SceneSettings
from .detail import handlers, script_calls, timer
from .ui import (
    box_drawing,
    box_operators,
    cache_operators,
    clip_operator,
    cloud_panel,
    detail_operators,
    edit_panel,
    export_operator,
    import_operator,
    panels,
    preferences,
    proxy_operators,
    save_edits_operator,
)

_CLASSES = (
    preferences.Preferences,
    CacheLink,
    SceneSettings,
    *import_operator.CLASSES,
    *export_operator.CLASSES,
    *cache_operators.CLASSES,
    *detail_operators.CLASSES,
    *proxy_operators.CLASSES,
    *box_operators.CLASSES,
    *box_drawing.CLASSES,
    save_edits_operator.SaveEdits,
    *panels.CLASSES,
    *edit_panel.CLASSES,
    *cloud_panel.CLASSES,
    clip_operator.SwitchClip,
)
_MENU_ENTRIES = (
    ("TOPBAR_MT_file_import", import_operator.menu_entry),
    ("TOPBAR_MT_file_import", cache_operators.import_entry),
    ("TOPBAR_MT_file_export", export_operator.menu_entry),
    ("TOPBAR_MT_file_export", cache_operators.export_entry),
    ("VIEW3D_MT_object_convert", proxy_operators.menu_entry),
    ("VIEW3D_MT_object_animation", clip_operator.menu_entry),
)
_registered = ExitStack()


def register(command_line: Callable[[list[str]], int] | None = None) -> None:
    """`command_line` is what `blender --command meshopt_gltf` runs."""
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
        _registered.callback(bpy.utils.unregister_class, cls)
    for owner, group in ((bpy.types.Mesh, CacheLink), (bpy.types.Scene, SceneSettings)):
        setattr(owner, "paged_geometry", bpy.props.PointerProperty(type=group))  # noqa: B010
        _registered.callback(delattr, owner, "paged_geometry")
    for holder, name in (
        (bpy.types.ID, origins.PROPERTY),
        (bpy.types.ID, origins.IMPORTED_EXTRAS),
        (bpy.types.PoseBone, origins.IMPORTED_EXTRAS),
    ):
        setattr(holder, name, bpy.props.StringProperty(options={"HIDDEN"}))
        _registered.callback(delattr, holder, name)
    for name, entry in _MENU_ENTRIES:
        menu = getattr(bpy.types, name)
        menu.append(entry)
        _registered.callback(menu.remove, entry)
    script_calls.register(_registered)
    handlers.register()
    _registered.callback(handlers.unregister)
    timer.register()
    _registered.callback(timer.unregister)
    if command_line:
        handle = bpy.utils.register_cli_command("meshopt_gltf", command_line)
        _registered.callback(bpy.utils.unregister_cli_command, handle)


def unregister() -> None:
    _registered.close()
