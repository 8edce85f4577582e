"""Open a scene from its cache: a .pgeo by itself, or a model whose static meshes come from one.

The code that builds a cache is imported only when one is built.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import bpy

from ...common.arrays import Array
from ...common.errors import Report, UserError, counted, errors_name_file
from ...common.jobs import Job, Progress
from ...common.options import Normals
from ...common.requests import ImportRequest
from ...formats.registry import format_of
from ...lod import select
from ...model.scene import Material, Mesh, Scene
from ...pgeo import Cache, hierarchy
from ...pgeo.companion import Freshness
from ...pipeline.cache_materials import take_images
from ..data.saved_properties import link_of
from ..data.units import units_per_metre
from ..importer.builder import Built
from ..importer.full_import import Imported, create, garbage_collector_paused
from ..importer.materials.companion import find_materials
from ..proxy import caches, freshness, links


def open_converted(
    context: bpy.types.Context, request: ImportRequest, report: Report, progress: Progress
) -> Job[Imported]:
    """Open merged files, or one that is slow to read. All of the scene comes from their cache."""
    from ...pipeline.merge import merged_for_import
    from .convert import convert

    if request.merged:
        cache = yield from merged_for_import(request, report)
    else:
        cache = yield from convert(context, request, report)
        _say_where(cache, request, report)
    return _open(context, cache, request, report, progress)


def write_cache(request: ImportRequest, report: Report) -> Job[None]:
    _say_where((yield from _built(request)), request, report)


def _built(request: ImportRequest) -> Job[Cache]:
    from ...pipeline.build_cache import cache_for_import

    return cache_for_import(request)


def open_model(
    context: bpy.types.Context, request: ImportRequest, report: Report, progress: Progress
) -> Job[Imported]:
    """Its static meshes and its images come from its cache, and the rest from the file."""
    with errors_name_file(request.path), garbage_collector_paused():
        scene = format_of(request.path).read(request.path, request.reading, report)
        cache = freshness.cache_of(scene, request)
    cache = cache or (yield from _built(replace(request, write_cache=True)))
    _say_where(cache, request, report)
    with errors_name_file(request.path), garbage_collector_paused():
        meshes = _checked_meshes(scene, cache)
        if cache.quantize_bits:
            report.warn(f"Its cache rounds positions to {cache.quantize_bits} bits.")
        take_images(scene, cache, request.texture_budget)
        units = units_per_metre(context)
        finish = _load_from_cache(scene, meshes, cache, request, units, report)
        return create(context, scene, units, request.building, report, progress, finish=finish)


def _say_where(cache: Cache, request: ImportRequest, report: Report) -> None:
    if cache.path.parent != request.path.parent:
        report.warn(f"Its cache is {cache.path}: its own folder is read-only or the name is taken.")


def _checked_meshes(scene: Scene, cache: Cache) -> list[Mesh]:
    """The scene's, which must be the cache's too."""
    for source in scene.sources.values():
        source.check_unchanged()
    meshes = list(scene.users())
    if [mesh.name for mesh in meshes] != [info.name for info in cache.meshes]:
        raise UserError(f"{cache.path.name} does not match it. Delete the cache and try again.")
    for mesh, info in zip(meshes, cache.meshes, strict=True):
        if not info.vertices:
            mesh.load()  # for the warning that says why it is empty
    return meshes


def open_cache(
    context: bpy.types.Context, request: ImportRequest, report: Report, progress: Progress
) -> Imported:
    with errors_name_file(request.path), garbage_collector_paused():
        cache = Cache(request.path).trusting(allowed=request.reading.allowed_folders)
    return _open(context, cache, request, report, progress)


def _open(
    context: bpy.types.Context,
    cache: Cache,
    request: ImportRequest,
    report: Report,
    progress: Progress,
) -> Imported:
    with errors_name_file(cache.path), garbage_collector_paused():
        if (found := _freshness_of_what_opens(cache)) in ("changed", "missing"):
            name = Path(cache.companion.fingerprints[0].path).name
            state = "has changed since the cache was built" if found == "changed" else "is missing"
            report.warn(f"Its source file {name} {state}.")
        if cache.skipped_meshes:
            skipped = counted(cache.skipped_meshes, "mesh")
            report.warn(f"It was built without {skipped} of the source, as --max-triangles asked.")
        scene, meshes = cache.scene()
        units = units_per_metre(context) if _is_in_metres(cache) else 1
        finish = _load_from_cache(scene, meshes, cache, request, units, report)

        def materials(
            wanted: list[Material], _: Scene, report: Report
        ) -> dict[Material, bpy.types.Material]:
            return find_materials(cache, wanted, report, request.texture_budget)

        return create(context, scene, units, request.building, report, progress, materials, finish)


def _freshness_of_what_opens(cache: Cache) -> Freshness:
    """Overlook the textures that open from their own files, and so are never stale."""
    companion, named = cache.companion, cache.named_files()
    stored = tuple(
        each
        for each in companion.references
        if not (each.size and (path := companion.located(each)) and named.allows(path))
    )
    return replace(companion, references=stored).freshness()


def _is_in_metres(cache: Cache) -> bool:
    """Say whether it holds a model with units. Otherwise its numbers are Blender's, as they are."""
    models = (each.path for source in cache.sources for each in source.fingerprints[:1])
    return bool(cache.companion.reading) and any(format_of(Path(m)).has_units for m in models)


def _load_from_cache(
    scene: Scene,
    meshes: list[Mesh],
    cache: Cache,
    request: ImportRequest,
    units: float,
    report: Report,
) -> Callable[[Built], None]:
    """Make the meshes load from the cache, within the budget. Returns what links them to it."""
    budget, normals = request.triangle_budget, request.building.normals
    numbers, pending = {mesh: number for number, mesh in enumerate(meshes)}, {}
    for placements in hierarchy.placements(scene):  # each of the file's scenes has the budget
        placed = [select.Placed(cache.graphs[numbers[mesh]], at) for mesh, at in placements.items()]
        forest = select.Forest(placed)
        cuts = forest.for_budget(budget or math.inf, request.point_budget or math.inf)
        if 0 < budget < (drawn := forest.drawn_triangles(cuts)):
            report.warn(links.over_budget(drawn, budget))
        for mesh, chosen in zip(placements, cuts, strict=True):
            # Those that deform come whole from the model, with their weights and morphs.
            if not (mesh.deforms or mesh in pending):
                mesh.is_splats = False  # only a mesh can be a proxy
                mesh.load = functools.partial(cache.load, numbers[mesh], chosen)
                mesh.cloud = cache.meshes[numbers[mesh]].cloud
                pending[mesh] = (numbers[mesh], chosen, normals)
    return functools.partial(_link_all, cache, units, pending)


def _link_all(
    cache: Cache, units: float, pending: dict[Mesh, tuple[int, Array, Normals]], built: Built
) -> None:
    caches.keep_open(cache)
    for mesh, data in built.meshes.items():
        if mesh in pending:
            links.attach(data, cache, *pending[mesh])
            link_of(data).units = units
        else:
            link_of(data).whole = True
