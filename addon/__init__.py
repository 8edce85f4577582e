"""Meshopt glTF: a glTF importer for Blender, and a paged-geometry cache for huge scenes.

Nothing is imported until it is used, so that enabling the add-on is instant and everything but
`blender` works where there is no Blender.
"""

import importlib
from types import ModuleType


def register() -> None:
    """Add the operators, menus and panels to Blender."""
    from .blender import ui

    ui.register()


def unregister() -> None:
    """Undo `register`."""
    from .blender import ui

    ui.unregister()


def __getattr__(name: str) -> ModuleType:
    if name not in {"cache", "codec", "gltf", "model", "native"}:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f".{name}", __name__)
