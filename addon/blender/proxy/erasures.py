"""The erasures that a mesh's link stores. The sidebar lists them, so this imports nothing heavy.

Each box is kept in the cache's coordinates. It therefore follows the object, and stays in place
when a transform is applied or the origin is set.
"""

import json
from typing import NamedTuple

import bpy

from ..data.cached_meshes import mesh_of
from ..data.saved_properties import link_of


class Entry(NamedTuple):
    """The last three fields are those of a `lod.erasures.Erasure`."""

    name: str  # unique among the mesh's entries
    part: str  # what the link of a separated part has in `part`
    to_box: tuple[float, ...]
    outside: bool
    has_seam: bool


def entries_of(mesh: bpy.types.Mesh) -> list[Entry]:
    records = json.loads(link_of(mesh).erasures or "[]")
    return [Entry(**record | {"to_box": tuple(record["to_box"])}) for record in records]


def store(mesh: bpy.types.Mesh, entries: list[Entry]) -> None:
    link_of(mesh).erasures = json.dumps([entry._asdict() for entry in entries]) if entries else ""


def free_name(mesh: bpy.types.Mesh, stem: str) -> str:
    taken = {entry.name for entry in entries_of(mesh)}
    return next(name for n in range(1, len(taken) + 2) if (name := f"{stem} {n}") not in taken)


def part_key(obj: bpy.types.Object) -> str:
    """Return the `part` of the entry by which an object was separated, if it was."""
    has_link = obj.type == "MESH" and obj.data.is_property_set("paged_geometry")
    return str(link_of(mesh_of(obj)).part) if has_link else ""
