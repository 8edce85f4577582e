"""Open a scene from its cache: a .pgeo by itself, or a glTF whose static meshes come from one."""

import functools
from collections import Counter
from pathlib import Path
from typing import Any

import bpy

from .. import gltf
from ..cache import Cache, convert, cut, hierarchy
from ..cache.convert import choose_path, find_fresh
from ..errors import Report, UserError, blaming
from ..jobs import Job
from ..model.scene import Material, Mesh, Scene
from ..options import BuildOptions, CacheOptions, ReadOptions
from . import links
from .builder import Built, Progress
from .importing import Imported, create
from .materials import build_materials, plain_material
from .meshes import choose_normals


def companion_cache(
    source: Path, reading: ReadOptions, options: CacheOptions, fallback: Path, reuse: bool
) -> Job[Cache]:
    """The glTF's cache, built unless `reuse` is set and a fresh one is there."""
    with blaming(source):
        if reuse and (cache := find_fresh(source, reading, fallback)):
            return cache
        target = choose_path(source, fallback)
    # The import that follows reads the file again, and gives its warnings then.
    return (yield from convert(source, target, reading, options, Report()))


def open_gltf(
    context: Any,
    source: Path,
    cache: Cache,
    budget: int,
    reading: ReadOptions,
    building: BuildOptions,
    report: Report,
    progress: Progress,
) -> Imported:
    with blaming(source):
        scene = gltf.read(source, reading, report)
        meshes = list(scene.users())
        if [mesh.name for mesh in meshes] != [info.name for info in cache.meshes]:
            raise UserError(f"{cache.path.name} does not match it. Delete the cache and try again.")
        finish = _cut_down(scene, meshes, cache, budget, building, report)
        return create(context, scene, building, report, progress, finish=finish)


def open_cache(
    context: Any,
    path: Path,
    budget: int,
    building: BuildOptions,
    report: Report,
    progress: Progress,
) -> Imported:
    with blaming(path):
        cache = Cache(path)
        if (freshness := cache.companion.freshness()) in ("changed", "missing"):
            name = Path(cache.companion.fingerprints[0].path).name
            state = (
                "has changed since the cache was built" if freshness == "changed" else "is missing"
            )
            report.warn(f"The companion {name} {state}.")
        scene, meshes = cache.scene()
        finish = _cut_down(scene, meshes, cache, budget, building, report)
        find = functools.partial(_find_materials, cache)
        return create(context, scene, building, report, progress, find, finish)


def _cut_down(
    scene: Scene,
    meshes: list[Mesh],
    cache: Cache,
    budget: int,
    building: BuildOptions,
    report: Report,
) -> functools.partial[None]:
    """Make the meshes load from the cache, within the budget. Returns what links them to it."""
    numbers, pending = {mesh: number for number, mesh in enumerate(meshes)}, {}
    for placements in hierarchy.placements(scene):  # each of the file's scenes has the budget
        placed = [cut.Placed(cache.graphs[numbers[mesh]], at) for mesh, at in placements.items()]
        cuts = cut.for_budget(placed, budget) if budget else [p.graph.everything() for p in placed]
        if 0 < budget < (drawn := cut.drawn_triangles(placed, cuts)):
            report.warn(links.over_budget(drawn, budget))
        for mesh, chosen in zip(placements, cuts, strict=True):
            # Those that deform come whole from the glTF, with their weights and morphs.
            if not (mesh.deforms or mesh in pending):
                mesh.load = functools.partial(cache.load, numbers[mesh], chosen)
                pending[mesh] = (numbers[mesh], chosen, choose_normals(mesh, building.normals))
    return functools.partial(_link_all, cache, pending)


def _link_all(cache: Cache, pending: dict[Mesh, Any], built: Built) -> None:
    for mesh, (number, chosen, normals) in pending.items():
        links.attach(built.meshes[mesh], cache, number, chosen, normals)


def _find_materials(
    cache: Cache, wanted: list[Material], scene: Scene, report: Report
) -> dict[Material, Any]:
    """From the open file by name, else from the companion, else plain."""
    local = {material.name: material for material in bpy.data.materials}
    uses = Counter(material.name for material in wanted)  # a name that repeats identifies nothing
    found = {m: local[m.name] for m in wanted if m.name in local and uses[m.name] == 1}
    missing = [material for material in wanted if material not in found]
    path, reading = cache.companion.path, cache.companion.reading
    if missing and path and path.is_file():
        try:
            with blaming(path):
                if reading:
                    found |= _from_gltf(path, reading, cache, missing, report)
                elif not (bpy.data.filepath and path == Path(bpy.data.filepath).resolve()):
                    found |= _from_blend(path, missing)
        except UserError as error:
            report.warn(f"The companion's materials could not be read: {error}")
    for material in wanted:
        if material not in found:
            found[material] = plain_material(material)
            report.note("Made plain stand-ins for materials that were not found", material.name)
    return found


def _from_gltf(
    path: Path, reading: ReadOptions, cache: Cache, missing: list[Material], report: Report
) -> dict[Material, Any]:
    notes = Report()
    scene = gltf.read(path, reading, notes)
    theirs = hierarchy.materials_of(scene)
    # Names need not be unique, so go by position where the two lists still agree.
    by_name = {material.name: material for material in reversed(theirs)}
    pairs = zip(cache.materials, theirs, strict=False)
    twins = {own: twin for own, twin in pairs if own.name == twin.name}
    matches = {m: twins.get(m, by_name[m.name]) for m in missing if m.name in by_name}
    earlier = notes.lines()  # about the rest of the file, which is not being imported
    built = build_materials(list(dict.fromkeys(matches.values())), scene, notes)
    for line in notes.lines():
        if line not in earlier:
            report.warn(line)
    return {material: built[twin] for material, twin in matches.items()}


def _from_blend(path: Path, missing: list[Material]) -> dict[Material, Any]:
    libraries: Any = bpy.data.libraries
    with libraries.load(str(path)) as (theirs, ours):
        present = [material for material in missing if material.name in theirs.materials]
        ours.materials = [material.name for material in present]
    return {material: made for material, made in zip(present, ours.materials, strict=True) if made}
