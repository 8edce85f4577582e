"""Read the add-on's preferences. ui/preferences.py defines and draws them."""

from pathlib import Path
from typing import cast

import bpy

# As an extension the code is one folder down from the package that Blender knows.
ADDON = str(__package__).removesuffix(".blender.data").removesuffix(".addon")


def preference(name: str) -> object:
    """None when the package was registered by a script instead of being enabled."""
    addon: bpy.types.Addon | None = bpy.context.preferences.addons.get(ADDON)
    return getattr(addon.preferences, name) if addon and addon.preferences else None


def cache_folder() -> Path:
    if folder := preference("cache_folder"):
        return Path(bpy.path.abspath(str(folder))).expanduser()
    return Path(bpy.utils.user_resource("DATAFILES", path="meshopt_gltf"))


def build_memory() -> int:
    """The megabytes that building a cache may use; 0 is half of the machine's."""
    return cast(int, preference("memory") or 0)
