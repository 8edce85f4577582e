"""Write the open scene to a cache."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import bpy

from ...common.errors import Report, UserError, errors_name_file
from ...common.files import same_file
from ...common.jobs import Job
from ...common.requests import ExportRequest
from ...model.geometry import Geometry
from ...pgeo import Cache
from ...pgeo.hierarchy import materials_of
from ...pipeline.build_cache import cache_scene
from ..data.cached_meshes import is_cached, mesh_objects, mesh_of
from ..data.site_origin import put_back
from ..detail.textures.loading import needs_cache
from ..detail.textures.temporary import originals
from ..exporter.scene_reader import chosen_objects, read_scene
from ..proxy import links, provenance


def export_cache(
    context: bpy.types.Context, request: ExportRequest, report: Report, undisturbed: bool = False
) -> Job[Cache]:
    """Unless it will run `undisturbed`, it has read all of the scene before it first yields."""
    with errors_name_file(request.path), ExitStack() as reading:
        objects = chosen_objects(context, request.scope)
        shown = mesh_objects(objects)
        if request.path.is_file():
            check_nothing_is_lost(request.path, [mesh_of(obj) for obj in shown])
        for obj in shown:
            if is_cached(mesh_of(obj)) and provenance.is_reduced(mesh_of(obj)):
                report.note("Exported at the reduced detail that they show now", obj.name)
        reading.enter_context(originals(objects, report))
        scene = reading.enter_context(read_scene(context, objects, request.scope, report))
        if materials_of(scene) and not scene.files:
            report.warn(
                "This file is not saved, so the cache cannot refer to its materials, and keeps "
                "only what glTF can hold of them."
            )
        put_back(context.scene, scene)
        if not undisturbed:
            for mesh in scene.users():
                mesh.load = _constant(mesh.load())
            reading.close()
        return (yield from cache_scene(scene, request.path, request.caching, report))


def _constant(geometry: Geometry) -> Callable[[], Geometry]:
    return lambda: geometry


def check_nothing_is_lost(target: Path, exported: list[bpy.types.Mesh]) -> None:
    """No proxy may need the cache, and each mesh that ever was one must go back in whole."""
    proxies = [m for m in bpy.data.meshes if m.users and is_cached(m) and provenance.is_reduced(m)]
    paths = links.locate_all(proxies).values()
    if any(same_file(path, target) for path in paths) or needs_cache(target):
        raise UserError(
            "this file shows it at reduced detail, and writing over it would lose the rest. "
            "Choose another name, or load full detail first."
        )
    whole = {provenance.source_digest(m) for m in exported if not provenance.is_reduced(m)}
    at_risk = provenance.shown_reduced() - whole
    if at_risk and (name := _first_held(target, at_risk)) is not None:
        raise UserError(
            f"this file has had its mesh {name!r} only as a proxy, and writing over it would lose "
            "the rest. Choose another name, or delete the cache first."
        )


def _first_held(path: Path, digests: set[str]) -> str | None:
    """The name of a mesh in the cache that has one of these digests."""
    try:
        cache = Cache(path)
    except UserError:
        return None  # it is no cache, or a damaged one
    names = enumerate(cache.labels)
    return next((name for number, name in names if links.digest(cache, number) in digests), None)
