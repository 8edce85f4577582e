"""Make each cache an external file to Blender: listed, remapped and found when missing.

A Cache File datablock does that for any path. Unlike a volume or an image, it is never packed.
"""

import os
from collections import defaultdict
from pathlib import Path

import bpy

from ..data.cached_meshes import is_cached, is_from_library, original_of
from ..data.saved_properties import link_of
from . import links


def update() -> None:
    """Give each local mesh the datablock that names its cache, and remove those that none has."""
    alike = defaultdict(list)
    for mesh in bpy.data.meshes:
        if is_cached(mesh) and not (is_from_library(mesh) or original_of(mesh)):
            link = link_of(mesh)
            alike[link.path, link.relative_path, link.file].append(mesh)
    for (_, _, file), meshes in alike.items():
        path = links.locate(meshes[0])
        if not file or (os.path.isfile(path) and links.path_of(file) != path):
            file = _datablock(path)
            for mesh in meshes:
                link_of(mesh).file = file
    if unused := [file for file in _local_files() if not file.users]:
        bpy.data.batch_remove(unused)


def _local_files() -> list[bpy.types.CacheFile]:
    return [f for f in bpy.data.cache_files if f.filepath.endswith(".pgeo") and not f.library]


def _datablock(path: Path) -> bpy.types.CacheFile:
    for file in _local_files():
        if links.path_of(file) == path:
            return file
    before = set(bpy.data.cache_files)
    bpy.ops.cachefile.open(filepath=os.fspath(path))  # there is no `cache_files.new`
    (made,) = set(bpy.data.cache_files) - before
    made.user_clear()
    return made
