"""Keep track of the source's material slots while the user moves and removes the mesh's."""

import json
import zlib
from typing import NamedTuple

import bpy
import numpy as np

from ...common.arrays import Array
from ...model.geometry import MATERIAL, Attribute, Geometry
from ..data import attributes
from ..data.saved_properties import link_of


class Place(NamedTuple):
    """Where one of the source's slots is."""

    slot: int | None  # None once it has been removed
    material: str  # the name of what it held last


class Usage(NamedTuple):
    slots: list[int]  # those that have faces, in the order of their first face
    checksum: int  # of which faces share a slot, whatever its number


def labels(mesh: bpy.types.Mesh) -> list[str]:
    """The names that the cache has for the source's slots."""
    found: list[str] = json.loads(link_of(mesh).source_slots)
    return found


def usage(mesh: bpy.types.Mesh) -> Usage:
    if MATERIAL not in mesh.attributes or not len(mesh.polygons):
        return Usage([0] if len(mesh.polygons) else [], 0)
    indices = attributes.read(mesh.attributes[MATERIAL]).ravel()
    changes = np.flatnonzero(indices[1:] != indices[:-1]) + 1
    used, first, of_runs = np.unique(indices[np.append(0, changes)], True, True)
    runs = np.column_stack([changes, first[of_runs[1:]]]).astype(np.int64)
    return Usage(used[np.argsort(first)].tolist(), zlib.crc32(runs.tobytes()))


def in_order(mesh: bpy.types.Mesh) -> list[Place]:
    """The places in a mesh whose slots are taken to be the source's. Faces always have a first."""
    names, source = _material_names(mesh), labels(mesh) or [""]
    return list(map(Place, range(len(source)), source if len(names) < len(source) else names))


def record(mesh: bpy.types.Mesh, places: list[Place]) -> None:
    link_of(mesh).slots = json.dumps([places, usage(mesh), len(mesh.materials)])


def current(mesh: bpy.types.Mesh) -> list[Place]:
    """Slots that have faces are found by those, and the others by their material."""
    names, now = _material_names(mesh), usage(mesh)
    if link_of(mesh).slots:
        saved, (used, checksum), count = json.loads(link_of(mesh).slots)
        places = [Place(*place) for place in saved]
    else:  # release 1.0 kept no record
        places, (used, checksum), count = in_order(mesh), now, len(labels(mesh))
    moved = dict(zip(used, now.slots, strict=False)) if checksum == now.checksum else {}
    free = {slot: name for slot, name in enumerate(names) if slot not in moved.values()}
    others = {slot: name for slot, name in places if slot is not None and slot not in moved}
    for slot, name in others.items():
        if free.get(slot) == name:
            moved[slot] = slot
            del free[slot]
    for slot, name in others.items():
        if slot not in moved and name in free.values():
            moved[slot] = next(other for other in free if free[other] == name)
            del free[moved[slot]]
    if len(names) >= count:  # none was removed, so the rest hold other materials now
        moved |= zip([slot for slot in others if slot not in moved], free, strict=False)
    found = [Place(moved.get(slot) if names else 0, name) for slot, name in places]
    return [
        Place(slot, names[slot] if slot is not None and slot < len(names) else name)
        for slot, name in found
    ]


def missing(places: list[Place], geometry: Geometry) -> list[int]:
    """The source's slots that the geometry has faces in, and that were removed."""
    removed = [index for index, place in enumerate(places) if place.slot is None]
    return [index for index in removed if (_indices(geometry) == index).any()]


def renumber(geometry: Geometry, places: list[Place]) -> None:
    """From the source's slots to the mesh's."""
    if any(place.slot not in (index, None) for index, place in enumerate(places)):
        table = np.array([place.slot or 0 for place in places], np.int32)
        indices = table[_indices(geometry).clip(0, len(table) - 1)]
        geometry.attributes[MATERIAL] = Attribute("INT", "FACE", indices)


def _indices(geometry: Geometry) -> Array:
    found = geometry.attributes.get(MATERIAL)
    return found.values() if found else np.zeros((geometry.face_count, 1), np.int32)


def _material_names(mesh: bpy.types.Mesh) -> list[str]:
    return [material.name if material else "" for material in mesh.materials]
