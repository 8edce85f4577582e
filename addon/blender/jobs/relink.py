"""Point meshes to a cache that has moved, or that was built again."""

import functools
import os
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import bpy
import numpy as np

from ...common.errors import Report, UserError
from ...common.files import same_file
from ...model.scene import Material
from ...pgeo import Cache
from ..data.cached_meshes import is_from_library, mesh_of
from ..data.saved_properties import link_of
from ..data.transaction import undone_on_failure
from ..importer.materials.companion import find_materials
from ..proxy import caches, edits, freshness, links, slots, swaps


class _Slot(NamedTuple):
    material: bpy.types.Material | None
    overrides: dict[bpy.types.Object, bpy.types.Material | None]


def relink(
    meshes: list[bpy.types.Mesh],
    chosen: list[bpy.types.Mesh],
    path: Path,
    report: Report,
    force: bool,
) -> None:
    """Relink the `meshes` of one cache: that of the `chosen` meshes which `path` stands in for.

    One whose geometry has changed is cut to its proxy's size; if edited, only with `force`.
    """
    cache = caches.open_cache(path)
    by_label = {label: number for number, label in enumerate(cache.labels)}
    by_digest = _by_digest(cache)
    former = _former_path(chosen, cache, set(by_digest))
    meshes = [m for m in meshes if link_of(m).path == former and not is_from_library(m)]
    same, changed = {}, {}
    for mesh in meshes:
        link = link_of(mesh)
        number = by_label.get(link.source_name)
        if number is None or links.digest(cache, number) != link.digest:
            number = by_digest.get(link.digest, by_digest.get(link.source_digest, number))
        if number is None:
            report.note(f"Not in {path.name}", mesh.name)
        elif links.digest(cache, number) == link.digest:
            same[mesh] = number
        else:
            changed[mesh] = number
    edited = edits.edited(changed)
    for mesh, number in list(changed.items()):
        if mesh in edited and not force:
            edits.note_kept(mesh, report)
            del changed[mesh]
        elif cache.labels[number] != cache.meshes[number].name and (
            link_of(mesh).source_digest not in by_digest
        ):
            report.note("Matched by their order, because their names repeat", mesh.name)
    _switch_geometry(changed, edited, cache, report)
    for mesh, number in same.items():
        links.point_to(mesh, cache, number)
    freshness.check(cache)


def relink_folder(meshes: list[bpy.types.Mesh], folder: Path, report: Report, force: bool) -> None:
    """Relink each cache that is in the folder or below it: by its content, or else by its name."""
    offered = {}
    for path in sorted(folder.rglob("*.pgeo")):
        try:
            offered[path] = set(_by_digest(caches.open_cache(path)))
        except UserError as error:
            report.warn(str(error))
    by_cache = defaultdict(list)
    for mesh in meshes:
        if not is_from_library(mesh):
            by_cache[link_of(mesh).path].append(mesh)
    found = {former: _best_match(own, offered) for former, own in by_cache.items()}
    if not any(found.values()):
        raise UserError(f"{folder.name}: none of the scene's caches is in this folder.")
    for former, own in by_cache.items():
        if match := found[former]:
            relink(own, own, match, report, force)
        elif not os.path.isfile(links.locate(own[0])):
            report.note(f"Not in {folder.name}", PureWindowsPath(former).name)


def _best_match(meshes: list[bpy.types.Mesh], offered: dict[Path, set[str]]) -> Path | None:
    """A name alone counts only if one file has it."""
    name = PureWindowsPath(link_of(meshes[0]).path).name  # which splits at either slash
    wanted = [{link_of(mesh).digest, link_of(mesh).source_digest} for mesh in meshes]
    equal = {path: sum(bool(own & has) for own in wanted) for path, has in offered.items()}
    named = [path for path in offered if path.name == name]
    best = max(offered, key=lambda path: (equal[path], path in named), default=None)
    return best if best and (equal[best] or len(named) == 1) else None


def _by_digest(cache: Cache) -> dict[str, int]:
    """The number of the mesh that each digest, of either kind, belongs to."""
    levels = {links.digest(cache, number): number for number in range(len(cache.meshes))}
    return levels | {m.source_digest: n for n, m in enumerate(cache.meshes) if m.source_digest}


def _former_path(meshes: list[bpy.types.Mesh], cache: Cache, digests: set[str]) -> str:
    """The one at the same place, else the one with the largest share of equal meshes."""
    equal: dict[str, list[bool]] = defaultdict(list)
    for mesh in meshes:
        equal[link_of(mesh).path].append(
            bool({link_of(mesh).digest, link_of(mesh).source_digest} & digests)
        )
    for former, found in links.locate_all(meshes).items():
        if same_file(found, cache.path):
            return former
    best = max(equal, key=lambda path: np.mean(equal[path]))
    if len(equal) > 1 and not any(equal[best]):
        raise UserError(f"Select an object of the one cache that {cache.path.name} replaces.")
    return best


def _switch_geometry(
    numbers: dict[bpy.types.Mesh, int], edited: set[bpy.types.Mesh], cache: Cache, report: Report
) -> None:
    """Give each mesh the cache's mesh of that number: all of them, or none."""
    users = defaultdict(list)
    for obj in bpy.data.objects:
        users[obj.data].append(obj)
    with undone_on_failure(), swaps.all_or_none(edited) as changes:
        new = [m for mesh, n in numbers.items() for m in _new_materials(mesh, cache, n).values()]
        found = find_materials(cache, list(dict.fromkeys(new)), report) if new else {}
        cuts = links.cuts_of_same_size(numbers, cache)
        for (mesh, number), cut in zip(numbers.items(), cuts, strict=True):
            link, objects = link_of(mesh), users[mesh]
            geometry = links.paged_mesh(mesh, cache, number).load(cut)
            changes.protect(objects[0])
            share = links.proxy_size(mesh)
            if slots.labels(mesh) == cache.slot_labels(number):
                links.point_to(mesh, cache, number)
                swaps.replace(mesh, cache, geometry, cut, report)
                link.proxy = link.shown
            else:
                before = _slots_of(objects)
                after = _rearranged(mesh, before, cache, number, found)
                changes.on_failure(functools.partial(_set_slots, objects, before))
                _set_slots(objects, after)
                swaps.refill(mesh, geometry)
                links.attach(mesh, cache, number, cut, links.normals_of(mesh))
            link.show_levels, (link.proxy_triangles, link.proxy_vertices) = False, share


def _by_label(mesh: bpy.types.Mesh) -> dict[str, int]:
    """The mesh's slot for each of its source's that it still has."""
    pairs = zip(slots.labels(mesh), slots.current(mesh), strict=False)
    return {
        label: slot for label, (slot, _) in pairs if slot is not None and slot < len(mesh.materials)
    }


def _new_materials(mesh: bpy.types.Mesh, cache: Cache, number: int) -> dict[str, Material]:
    """By label, those of the cache's mesh that this one has no slot for."""
    if slots.labels(mesh) == (labels := cache.slot_labels(number)):
        return {}
    present = _by_label(mesh)
    return {
        label: cache.materials[slot]
        for label, slot in zip(labels, cache.meshes[number].slots, strict=True)
        if slot >= 0 and label not in present
    }


def _rearranged(
    mesh: bpy.types.Mesh,
    before: list[_Slot],
    cache: Cache,
    number: int,
    found: dict[Material, bpy.types.Material],
) -> list[_Slot]:
    """What the user put in a slot follows the source's material to its new place."""
    known = {label: before[slot] for label, slot in _by_label(mesh).items()}
    for label, material in _new_materials(mesh, cache, number).items():
        known[label] = _Slot(found[material], {})
    return [known.get(label, _Slot(None, {})) for label in cache.slot_labels(number)]


def _slots_of(users: list[bpy.types.Object]) -> list[_Slot]:
    found = [_Slot(material, {}) for material in mesh_of(users[0]).materials]
    for obj in users:
        for (_, overrides), slot in zip(found, obj.material_slots, strict=False):
            if slot.link == "OBJECT":
                overrides[obj] = slot.material
    return found


def _set_slots(users: list[bpy.types.Object], wanted: list[_Slot]) -> None:
    """Slots are reused, because Blender visits every object when one is added or removed."""
    materials = mesh_of(users[0]).materials
    while len(materials) > len(wanted):
        materials.pop()
    for index, (material, _) in enumerate(wanted):
        if index == len(materials):
            materials.append(material)
        elif materials[index] != material:
            materials[index] = material
    for obj in users:
        for (_, overrides), slot in zip(wanted, obj.material_slots, strict=True):
            if obj in overrides:
                slot.link, slot.material = "OBJECT", overrides[obj]
            elif slot.link == "OBJECT":
                slot.link = "DATA"
