"""Temporary files in memory, for work that must not be slowed by the size of the open one.

After each change to a node, Blender goes through every node tree of the file for users of that one.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import bpy

from .. import compat

# Blender looks for a new datablock's place from the end of its sorted list, and finds this at once.
LAST_NAME = "~Meshopt glTF scratch"


@contextmanager
def temp_data() -> Iterator[bpy.types.BlendData]:
    """Yield an empty file in memory, as `bpy.data.temp_data` does."""
    data: bpy.types.BlendData
    with bpy.data.temp_data() as data:
        if compat.TEMP_DATA_LOSES_A_REFERENCE:  # which would corrupt Python's memory
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(data))
        yield data


@contextmanager
def updates_confined() -> Iterator[None]:
    """Have Blender look for the users of what changes in an empty file.

    Use it only to fill in new datablocks, which nothing uses yet. Within it, `copy()` would put its
    result in that file.
    """
    with temp_data() as empty, _as_open_file(empty):
        yield


@contextmanager
def shelf() -> Iterator[Callable[[bpy.types.Material], bpy.types.Material]]:
    """Yield a function that copies a material to a place outside the open file.

    A `copy()` of its result is in the open file again. The results last as long as the shelf.
    """

    def shelve(material: bpy.types.Material) -> bpy.types.Material:
        with _as_open_file(data):
            shelved: bpy.types.Material = material.copy()
        return shelved

    with temp_data() as data:
        try:
            yield shelve
        finally:  # or their nodes would stay counted as users of images and node groups
            with updates_confined():
                for material in data.materials:
                    material.node_tree.nodes.clear()


@contextmanager
def _as_open_file(data: bpy.types.BlendData) -> Iterator[None]:
    """Put `data` in the context. The window leaves first, or Blender would take it to be closed."""
    with bpy.context.temp_override(window=None), bpy.context.temp_override(blend_data=data):
        yield
