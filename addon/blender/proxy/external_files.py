"""Make each cache an external file to Blender: listed, remapped and found when missing.

A Cache File datablock does that for any path, and is never packed. A cache that cannot be built
again is also named by a volume, which Pack Resources does pack, or refuses by name if it is too
large. Blender never reads that volume's file.
"""

import os
import zlib
from collections import defaultdict
from pathlib import Path

import bpy

from ...common.errors import UserError
from ..data.cached_meshes import is_cached, is_from_library, original_of
from ..data.saved_properties import link_of
from . import caches, freshness, links

_MARK = "paged_geometry_digest"  # the custom property of our volumes: what their cache held


def update() -> None:
    """Give each local mesh the datablock that names its cache, and remove those that none has."""
    alike = defaultdict(list)
    for mesh in bpy.data.meshes:
        if is_cached(mesh) and not (is_from_library(mesh) or original_of(mesh)):
            link = link_of(mesh)
            alike[link.path, link.relative_path, link.file].append(mesh)
    for (_, _, file), meshes in alike.items():
        path = links.locate_on_disk(meshes[0])
        if not file or (os.path.isfile(path) and links.path_of(file) != path):
            file = _datablock(path)
            for mesh in meshes:
                link_of(mesh).file = file
        if os.path.isfile(path):
            volume = _volume(path) if _is_only_copy(path) else None
            for mesh in (mesh for mesh in meshes if link_of(mesh).packable != volume):
                link_of(mesh).packable = volume
    if unused := [block for block in (*_local_files(), *_local_volumes()) if not block.users]:
        bpy.data.batch_remove(unused)


def _local_files() -> list[bpy.types.CacheFile]:
    return [f for f in bpy.data.cache_files if f.filepath.endswith(".pgeo") and not f.library]


def _local_volumes() -> list[bpy.types.Volume]:
    return [each for each in bpy.data.volumes if each.get(_MARK) and not each.library]


def _is_only_copy(path: Path) -> bool:
    """Tell whether the models that a cache was built from, if any, could not build it again."""
    try:
        cache = caches.open_cache(path)
    except UserError:
        return False
    return not cache.companion.reading or freshness.at_a_glance(cache) not in ("fresh", None)


def _volume(path: Path) -> bpy.types.Volume:
    """Return the volume that names a cache. One that has packed an older version is replaced."""
    digests = str([info.digest for info in caches.open_cache(path).meshes]).encode()
    version = f"{zlib.crc32(digests):08x}"
    for volume in _local_volumes():
        if links.path_of(volume) == path and (volume[_MARK] == version or not volume.packed_file):
            volume[_MARK] = version
            return volume
    volume = bpy.data.volumes.new(path.name)
    volume.filepath, volume[_MARK] = os.fspath(path), version
    return volume


def _datablock(path: Path) -> bpy.types.CacheFile:
    for file in _local_files():
        if links.path_of(file) == path:
            return file
    before = set(bpy.data.cache_files)
    bpy.ops.cachefile.open(filepath=os.fspath(path))  # there is no `cache_files.new`
    (made,) = set(bpy.data.cache_files) - before
    made.user_clear()
    return made
