"""Open a scene from its cache: a .pgeo by itself, or a glTF whose static meshes come from one."""

import functools
from pathlib import Path
from typing import Any

from .. import gltf
from ..cache import Cache, convert, cut, hierarchy
from ..cache.convert import choose_path, find_fresh
from ..errors import Report, UserError, blaming, counted
from ..jobs import Job
from ..model.scene import Material, Mesh, Scene
from ..options import BuildOptions, CacheOptions, ReadOptions
from . import links
from .builder import Built, Progress
from .companion_materials import find_materials
from .importing import Imported, create, units_a_metre
from .meshes import choose_normals


def companion_cache(
    source: Path, reading: ReadOptions, options: CacheOptions, fallback: Path, reuse: bool
) -> Job[Cache]:
    """The glTF's cache, built unless `reuse` is set and a fresh one is there."""
    with blaming(source):
        if reuse and (cache := find_fresh(source, reading, fallback)):
            return cache
        target = choose_path(source, fallback, reading)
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
        if cache.quantize_bits:
            report.warn(f"Its cache rounds positions to {cache.quantize_bits} bits.")
        units = units_a_metre(context)
        finish = _cut_down(scene, meshes, cache, budget, units, building, report)
        return create(context, scene, units, building, report, progress, finish=finish)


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
        if cache.skipped_meshes:
            skipped = counted(cache.skipped_meshes, "mesh")
            report.warn(f"It was built without {skipped} of the source, as --max-triangles asked.")
        scene, meshes = cache.scene()
        units = units_a_metre(context) if cache.companion.reading else 1  # a glTF is in metres
        finish = _cut_down(scene, meshes, cache, budget, units, building, report)

        def materials(wanted: list[Material], _: Scene, report: Report) -> dict[Material, Any]:
            return find_materials(cache, wanted, report)

        return create(context, scene, units, building, report, progress, materials, finish)


def _cut_down(
    scene: Scene,
    meshes: list[Mesh],
    cache: Cache,
    budget: int,
    units: float,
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
    return functools.partial(_link_all, cache, units, pending)


def _link_all(cache: Cache, units: float, pending: dict[Mesh, Any], built: Built) -> None:
    for mesh, data in built.meshes.items():
        if mesh in pending:
            links.attach(data, cache, *pending[mesh])
            data.paged_geometry.units = units
        else:
            data.paged_geometry.whole = True
