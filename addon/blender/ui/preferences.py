"""The add-on's preferences."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty

from .. import compat
from .fields import BuildFields, CompressionFields, ReadFields

# As an extension the code is one folder down from the package that Blender knows.
ADDON = str(__package__).removesuffix(".blender.ui").removesuffix(".addon")
_DEFAULTS = ("unpack", "weld", "lenient", "normals", "instancing", "lz4_level", "threads")


class Preferences(bpy.types.AddonPreferences, ReadFields, BuildFields, CompressionFields):
    bl_idname = ADDON

    drag_and_drop: BoolProperty(
        name="Drag and Drop",
        description="Import .glb and .gltf files dropped on the viewport. While Blender's own "
        "importer is enabled too, Blender asks which one to use",
        default=not compat.STOCK_READS_MESHOPT,
    )
    cache_folder: StringProperty(
        name="Fallback Folder",
        description="Where a glTF's cache goes if its own folder is read-only. Empty is a folder "
        "in Blender's user data",
        subtype="DIR_PATH",
    )

    def draw(self, context: Any) -> None:
        from ... import native

        layout: Any = self.layout
        layout.use_property_split = True
        icon = "ERROR" if native.failure() else "CHECKMARK"
        layout.label(text=f"Decoder: {native.describe()}", icon=icon)
        importing, caching = layout.box(), layout.box()
        importing.label(text="Import Defaults")
        self.draw_read_fields(importing)
        self.draw_build_fields(importing)
        importing.prop(self, "drag_and_drop")
        caching.label(text="Paged-Geometry Cache")
        self.draw_compression_fields(caching)
        caching.prop(self, "cache_folder")


def current() -> Any:
    """None when the package was registered by a script instead of being enabled."""
    preferences: Any = bpy.context.preferences
    addon = preferences.addons.get(ADDON)
    return addon and addon.preferences


def apply_defaults(operator: Any) -> None:
    """Set the operator's properties that its caller left alone."""
    if preferences := current():
        for name in _DEFAULTS:
            if hasattr(operator, name) and not operator.properties.is_property_set(name):
                setattr(operator, name, getattr(preferences, name))


def accepts_drops() -> bool:
    preferences = current()
    return bool(preferences.drag_and_drop) if preferences else not compat.STOCK_READS_MESHOPT


def cache_folder() -> Path:
    if (preferences := current()) and preferences.cache_folder:
        return Path(bpy.path.abspath(preferences.cache_folder)).expanduser()
    return Path(bpy.utils.user_resource("DATAFILES", path="meshopt_gltf"))
