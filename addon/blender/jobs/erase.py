"""Erase a box from proxies, separate it from them, and restore it. No cache is ever written to."""

import functools
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import bpy

from ...common.arrays import Array
from ...common.errors import Report, UserError
from ..data.cached_meshes import is_cached, is_from_library, mesh_of, original_of
from ..data.saved_properties import link_of
from ..data.transaction import undone_on_failure
from ..detail.purposes.actions import Action
from ..proxy import edits, erasures, external_files, links, provenance, swaps
from ..proxy.cached import CachedMesh
from ..proxy.erasures import Entry
from .boxes import Boxed, copy_inside, place_box, reaching_inside, require_room


def erase_box(objects: list[bpy.types.Object], box: Array, outside: bool, report: Report) -> int:
    """Erase what is inside the box, or all but that. Return how many objects have changed."""
    proxies = place_box(objects, box, report)
    changing = reaching_inside(proxies)
    inside = {each.obj for each in changing}
    if outside and not (changing := [each for each in proxies if not each.outside().is_empty()]):
        raise UserError("No part of the selected objects is outside the box.")
    changing = _changeable(changing, report)
    emptied: dict[bpy.types.Mesh, bpy.types.Mesh] = {}  # one copy serves all that lose everything
    with _changing(report) as change:
        for obj, mesh, place in changing:
            if obj not in inside and mesh.data in emptied:
                change.assign(obj, emptied[mesh.data])
                continue
            name = erasures.free_name(mesh.data, "Outside" if outside else "Inside")
            change.add(obj, mesh, Entry(name, "", place.to_box, outside, False))
            if obj not in inside:
                emptied[mesh.data] = mesh_of(obj)
    return len(changing)


def separate_box(
    objects: list[bpy.types.Object], box: Array, report: Report
) -> list[bpy.types.Object]:
    """Move the full detail in the box to a new object beside each that reaches into it."""
    reached, parts = _changeable(reaching_inside(place_box(objects, box, report)), report), []
    require_room(reached)
    with _changing(report) as change:
        for boxed in reached:
            key, name = uuid.uuid4().hex, erasures.free_name(boxed.mesh.data, "Part")
            parts.append(_twin(boxed.obj, copy_inside(boxed, f"{boxed.obj.name} {name}")))
            link_of(mesh_of(parts[-1])).part = key
            change.add(boxed.obj, boxed.mesh, Entry(name, key, boxed.box.to_box, False, True))
    return parts


def restore(obj: bpy.types.Object, name: str, report: Report) -> int:
    """Remove the object's erasure of this name, or all if it is empty. Return how many went."""
    entries = (
        erasures.entries_of(mesh_of(obj)) if obj.type == "MESH" and is_cached(mesh_of(obj)) else []
    )
    if not (removed := [entry for entry in entries if name in ("", entry.name)]):
        raise UserError(f"{obj.name} has no erasure{f' named {name!r}' if name else 's'}.")
    mesh = next(each for each in Action([obj], report).meshes() if obj in each.objects)
    if obstacle := _obstacle(obj, edits.edited([mesh.data])):
        raise UserError(f"{obstacle}: {obj.name}")
    with _changing(report) as change:
        change.replace(obj, mesh, [entry for entry in entries if entry not in removed])
    keys = {entry.part for entry in removed}
    for other in (other for other in bpy.data.objects if erasures.part_key(other) in keys - {""}):
        report.note("The proxy has its own surface again beneath", other.name)
    return len(removed)


def _changeable(proxies: list[Boxed], report: Report) -> list[Boxed]:
    """Return those whose meshes can be filled again. It is an error if none can."""
    edited, found = edits.edited(each.mesh.data for each in proxies), []
    for each in proxies:
        if obstacle := _obstacle(each.obj, edited):
            report.note(obstacle, each.obj.name)
        else:
            found.append(each)
    if not found:
        raise UserError(" ".join(report.lines()))
    return found


def _obstacle(obj: bpy.types.Object, edited: set[bpy.types.Mesh]) -> str | None:
    if obj.library or (obj.override_library and obj.override_library.is_system_override):
        return "Not changed, because they are linked. Make them local, or editable overrides"
    if obj.data in edited:
        return "Not changed, because they were edited by hand. Use Edit Mode, or Discard My Edits"
    return None


def _twin(obj: bpy.types.Object, data: bpy.types.Mesh) -> bpy.types.Object:
    """Copy an object with all of its settings, as Blender's own Separate does."""
    twin = obj.copy()
    if twin.override_library:
        twin = twin.make_local()
    twin.data, twin.name = data, data.name
    editable = [each for each in obj.users_collection if not is_from_library(each)]
    for collection in editable or [bpy.context.scene.collection]:
        collection.objects.link(twin)
    return twin


class _Change:
    """Gives objects other erasures. The objects that share a mesh with one keep what they had."""

    def __init__(self, changes: swaps.Swaps, report: Report) -> None:
        self._swaps, self._report = changes, report
        self._users = Counter(obj.data for obj in bpy.data.objects)

    def assign(self, obj: bpy.types.Object, data: bpy.types.Mesh) -> None:
        self._users[obj.data] -= 1
        self._swaps.on_failure(functools.partial(setattr, obj, "data", obj.data))
        obj.data = data

    def add(self, obj: bpy.types.Object, mesh: CachedMesh, entry: Entry) -> None:
        self.replace(obj, mesh, [*erasures.entries_of(mesh.data), entry])

    def replace(self, obj: bpy.types.Object, mesh: CachedMesh, entries: list[Entry]) -> None:
        data, cut = mesh.data, mesh.shown()
        if self._users[data] > 1 or is_from_library(data) or original_of(data):
            self.assign(obj, data := links.local_copy(data))
        else:
            self._swaps.protect(obj)
        erasures.store(data, entries)
        geometry = links.load(data, mesh.cache, cut, link_of(data).show_levels)
        swaps.replace(data, mesh.cache, geometry, cut, self._report)


@contextmanager
def _changing(report: Report) -> Iterator[_Change]:
    """Change all of the objects, or none."""
    with undone_on_failure(), swaps.all_or_none(set()) as changes:
        yield _Change(changes, report)
    provenance.remember()
    external_files.update()
