"""Operators, menus, panels, saved properties and handlers.

These modules import the rest only inside the functions that need it, so that enabling the add-on
loads neither numpy nor the native library.
"""

from typing import Any

import bpy

from . import (
    cache_files,
    clips,
    detail_operators,
    gltf_import,
    handlers,
    panels,
    preferences,
    state,
)

_CLASSES: tuple[Any, ...] = (
    preferences.Preferences,
    state.CacheLink,
    state.SceneSettings,
    *gltf_import.CLASSES,
    *cache_files.CLASSES,
    *detail_operators.CLASSES,
    *panels.CLASSES,
    clips.SwitchClip,
)
_MENU_ENTRIES = (
    ("TOPBAR_MT_file_import", gltf_import.menu_entry),
    ("TOPBAR_MT_file_import", cache_files.import_entry),
    ("TOPBAR_MT_file_export", cache_files.export_entry),
    ("VIEW3D_MT_object_animation", clips.menu_entry),
)
_commands: list[Any] = []


def _command_line(arguments: list[str]) -> int:
    from ... import cli

    return cli.main(arguments, "blender --command meshopt_gltf")


def register() -> None:
    types: Any = bpy.types
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
    types.Mesh.paged_geometry = bpy.props.PointerProperty(type=state.CacheLink)
    types.Scene.paged_geometry = bpy.props.PointerProperty(type=state.SceneSettings)
    for menu, entry in _MENU_ENTRIES:
        getattr(types, menu).append(entry)
    handlers.register()
    _commands.append(bpy.utils.register_cli_command("meshopt_gltf", _command_line))


def unregister() -> None:
    types: Any = bpy.types
    bpy.utils.unregister_cli_command(_commands.pop())
    handlers.unregister()
    for menu, entry in _MENU_ENTRIES:
        getattr(types, menu).remove(entry)
    del types.Mesh.paged_geometry, types.Scene.paged_geometry
    for cls in reversed(_CLASSES):
        bpy.utils.unregister_class(cls)
