"""The link from a Blender mesh to its cache. All of it is saved in the mesh's `paged_geometry`."""

import base64
import functools
import json
import os
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..arrays import Array
from ..cache import Cache
from ..cache.assembly import LEVEL
from ..cache.companion import relative
from ..errors import UserError, blaming
from ..model.geometry import Attribute, Geometry
from ..options import Normals
from ..schema import clean
from . import edits, meshes

LEVEL_COLORS = "Cache Level"
# From the source's own triangles to the coarsest; the cycle repeats after eight levels.
_PALETTE = np.array(
    [
        *([215, 48, 39], [252, 141, 89], [254, 224, 80], [145, 207, 96]),
        *([26, 152, 120], [69, 160, 220], [70, 80, 200], [160, 90, 200]),
    ]
)


def over_budget(drawn: int, budget: int) -> str:
    return f"Even the coarsest cut has {drawn:,} triangles, which is over the budget of {budget:,}."


def attach(mesh: Any, cache: Cache, number: int, cut: Array, normals: Normals) -> None:
    """Record that the mesh holds this cut, and make that its proxy."""
    point_to(mesh, cache, number)
    link = mesh.paged_geometry
    link.proxy = link.shown = pack(cut)
    link.normals, link.stamp = normals, edits.stamp(mesh)


def detach(mesh: Any) -> None:
    if colors := mesh.attributes.get(LEVEL_COLORS):
        mesh.attributes.remove(colors)
        if mesh.color_attributes:
            mesh.color_attributes.active_color_index = 0
    mesh.property_unset("paged_geometry")


def point_to(mesh: Any, cache: Cache, number: int) -> None:
    link, path = mesh.paged_geometry, os.path.normpath(cache.path.absolute())
    if path != clean(path):
        raise UserError("the cache's path is not UTF-8, so a .blend cannot hold it. Rename it.")
    link.path, link.relative_path = path, ""
    link.number, link.digest = number, digest(cache, number)
    link.source_name = cache.labels[number]
    link.source_slots = json.dumps(cache.slot_labels(number))
    link.source_triangles = cache.meshes[number].triangles


def digest(cache: Cache, number: int) -> str:
    return f"{cache.meshes[number].digest:08x}"


def slot_labels(mesh: Any) -> list[str]:
    labels: list[str] = json.loads(mesh.paged_geometry.source_slots)
    return labels


def locate(mesh: Any) -> Path:
    """A cache that moved along with the .blend wins over one at the old place.

    But an appended mesh brings another file's relative path, which may lead to a stranger.
    """
    link, absolute = mesh.paged_geometry, Path(mesh.paged_geometry.path)
    blend = bpy.path.abspath(mesh.library.filepath) if mesh.library else bpy.data.filepath
    if link.relative_path and blend:
        beside = Path(os.path.normpath(Path(blend).parent / link.relative_path))
        if beside != absolute and beside.is_file():
            return absolute if _holds(absolute, mesh) and not _holds(beside, mesh) else beside
    return absolute


def _holds(path: Path, mesh: Any) -> bool:
    try:
        return matches(mesh, open_cache(path))
    except UserError:
        return False


def prepare_to_save(mesh: Any, blend: Path) -> None:
    """Blender does not rewrite an add-on's relative paths when a file is saved elsewhere."""
    link, path = mesh.paged_geometry, locate(mesh)
    if path.is_file() or not link.relative_path:
        # With or without symbolic links, whichever climbs less and so survives a copy of the job.
        ways = relative(path, blend.parent), relative(path.resolve(), blend.parent.resolve())
        link.path, link.relative_path = str(path), min(ways, key=lambda way: way.count("../"))


def open_cache(path: Path) -> Cache:
    """Opened once for as long as the file stays the same."""
    with blaming(path):
        if not path.is_file():
            raise UserError(f"the cache is not in {path.parent}. Use Relink to find it.")
        status = path.stat()
        return _opened(path, status.st_size, status.st_mtime_ns)


@functools.lru_cache(maxsize=8)
def _opened(path: Path, size: int, modified: int) -> Cache:
    return Cache(path)


def matches(mesh: Any, cache: Cache) -> bool:
    link = mesh.paged_geometry
    return bool(link.number < len(cache.meshes) and link.digest == digest(cache, link.number))


def pack(cut: Array) -> str:
    return base64.b64encode(np.packbits(cut).tobytes()).decode()


def unpack(text: str, cache: Cache, number: int) -> Array:
    """A cut that was saved; the coarsest if it is not one of this mesh's."""
    graph = cache.graphs[number]
    cut = np.unpackbits(np.frombuffer(base64.b64decode(text), np.uint8))[: len(graph.groups)] > 0
    return cut if graph.is_cut(cut) else graph.roots()


def load(mesh: Any, cache: Cache, cut: Array) -> Geometry:
    link = mesh.paged_geometry
    geometry = cache.load(link.number, cut, link.show_levels)
    if levels := geometry.attributes.pop(LEVEL, None):
        colors = np.column_stack([_PALETTE / 255, np.ones(len(_PALETTE))]).astype(np.float32)
        sizes = np.diff(geometry.starts(), append=len(geometry.corners))
        rows = colors[np.repeat(levels.stored.ravel() % len(colors), sizes)]
        geometry.attributes[LEVEL_COLORS] = Attribute("BYTE_COLOR", "CORNER", rows)
    return geometry


def replace(mesh: Any, geometry: Geometry, cut: Array) -> None:
    """Swap the geometry inside the mesh, so that all that refers to the mesh stays as it is."""
    link = mesh.paged_geometry
    if mesh.shape_keys:  # only when the user has agreed to lose their edits
        next(obj for obj in bpy.data.objects if obj.data == mesh).shape_key_clear()
    chosen = {r: name for r, name in meshes.roles(mesh).items() if name in geometry.attributes}
    geometry.active = geometry.active | chosen
    if LEVEL_COLORS in geometry.attributes:
        geometry.active["color"] = LEVEL_COLORS
    mesh.clear_geometry()
    meshes.fill(mesh, geometry if link.units == 1 else geometry.scaled(link.units), link.normals)
    link.shown, link.stamp = pack(cut), edits.stamp(mesh)
