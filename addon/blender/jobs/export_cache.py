"""Write the open scene to a cache."""

import os
from collections.abc import Callable, Collection
from contextlib import ExitStack
from pathlib import Path

import bpy

from ...common.errors import Report, UserError, errors_name_file
from ...common.files import link_target, same_file
from ...common.jobs import Job
from ...common.requests import ExportRequest
from ...model.geometry import Geometry
from ...pgeo import Cache
from ...pgeo.hierarchy import materials_of
from ...pipeline.build_cache import Origin, cache_scene
from ...pipeline.only_copies import OpenScene
from ..data.cached_meshes import is_cached, mesh_objects, mesh_of
from ..data.site_origin import put_back
from ..detail.purposes import exports
from ..exporter.scene_reader import chosen_objects, read_scene
from ..proxy import links, provenance
from ..proxy.stored_images import needs_cache

# By a cache's path, the `session_uid` of the scene that last exported it, and the cache's date.
_last_exports: dict[Path, tuple[int, int]] = {}


def export_cache(
    context: bpy.types.Context, request: ExportRequest, report: Report, undisturbed: bool = False
) -> Job[Cache]:
    """Unless it will run `undisturbed`, it has read all of the scene before it first yields."""
    with errors_name_file(request.path), ExitStack() as reading:
        objects = chosen_objects(context, request.scope)
        shown = mesh_objects(objects)
        meshes, scene_uid = [mesh_of(obj) for obj in shown], context.scene.session_uid
        check_nothing_is_lost(request, meshes)
        reading.enter_context(exports.full_detail(objects, report))
        scene = reading.enter_context(read_scene(context, objects, request.scope, report))
        if materials_of(scene) and not scene.files:
            report.warn(
                "This file is not saved, so the cache cannot refer to its materials, and keeps "
                "only what glTF can hold of them."
            )
        put_back(context.scene, scene)
        names = {mesh.name for mesh in scene.users()}
        origin = Origin(open_scene=open_scene(context, request.path, meshes, names), is_export=True)
        if not undisturbed:
            for mesh in scene.users():
                mesh.load = _constant(mesh.load())
            reading.close()
        cache = yield from cache_scene(scene, request.path, request.caching, report, origin)
    _last_exports[link_target(request.path)] = scene_uid, cache.modified
    return cache


def _constant(geometry: Geometry) -> Callable[[], Geometry]:
    return lambda: geometry


def open_scene(
    context: bpy.types.Context,
    target: Path,
    meshes: list[bpy.types.Mesh],
    exported_names: Collection[str] = (),
) -> OpenScene:
    """Gather what tells whether a cache of these meshes may replace `target`."""
    last = _last_exports.get(link_target(target))
    wrote_target = os.path.isfile(target) and last == (
        context.scene.session_uid,
        target.stat().st_mtime_ns,
    )
    whole = {int(digest, 16) for digest in _whole_digests(meshes) if digest}
    return OpenScene(exported_names, whole, wrote_target)


def _whole_digests(meshes: list[bpy.types.Mesh]) -> set[str]:
    return {provenance.source_digest(mesh) for mesh in meshes if not provenance.is_partial(mesh)}


def check_nothing_is_lost(request: ExportRequest, exported: list[bpy.types.Mesh]) -> None:
    """Refuse to replace a cache that this file's proxies need, or that one was made from.

    What other files may need is decided by the build, in pipeline/only_copies.py.
    """
    if not (target := request.path).is_file():
        return
    proxies = [m for m in bpy.data.meshes if m.users and is_cached(m) and provenance.is_partial(m)]
    paths = links.locate_all(proxies).values()
    if any(same_file(path, target) for path in paths) or needs_cache(target):
        raise UserError(
            "this file shows it at reduced detail, and writing over it would lose the rest. "
            "Choose another name, or load full detail first."
        )
    at_risk = not request.caching.overwrite and provenance.shown_reduced() - _whole_digests(
        exported
    )
    if at_risk and (name := _first_held(target, at_risk)) is not None:
        raise UserError(
            f"this file has had its mesh {name!r} only as a proxy, and writing over it would lose "
            "the rest. Choose another name, or confirm the loss with Overwrite Only Copy."
        )


def _first_held(path: Path, digests: set[str]) -> str | None:
    """The name of a mesh in the cache that has one of these digests."""
    try:
        cache = Cache(path)
    except UserError:
        return None  # it is no cache, or a damaged one
    names = enumerate(cache.labels)
    return next((name for number, name in names if links.digest(cache, number) in digests), None)
