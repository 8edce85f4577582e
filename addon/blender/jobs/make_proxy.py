"""Move meshes of the open scene into a new cache, and leave proxies in their place."""

from dataclasses import replace

import bpy

from ...common.errors import Report, UserError, errors_name_file
from ...common.files import same_file
from ...common.jobs import Job
from ...common.options import ExportOptions
from ...common.requests import ExportRequest
from ...model.geometry import KINDS
from ...pipeline.build_cache import Origin, cache_scene
from ..data import attributes
from ..data.cached_meshes import (
    instances_children,
    is_cached,
    is_from_library,
    mesh_of,
    original_of,
)
from ..detail.plan import Plan, images
from ..detail.purposes import exports
from ..detail.purposes.actions import Action
from ..exporter.scene_reader import read_scene
from ..proxy import caches, edits, external_files, links, provenance
from .export_cache import check_nothing_is_lost, open_scene

_PRIVATE = (".sculpt_", ".hide_", ".pn.")  # how the names begin of attributes that no cache holds


def make_proxies(
    context: bpy.types.Context, request: ExportRequest, budget: int, report: Report
) -> Job[list[bpy.types.Object]]:
    """Of the selected meshes, which must be left alone until it is done.

    The cache is then the only copy of their detail, so it has no companion to go stale against.
    """
    with errors_name_file(request.path):
        objects = _suitable(context.selected_objects, report)
        meshes = {obj.data.name: mesh_of(obj) for obj in objects}
        _check_target(request, list(meshes.values()))
        scope = ExportOptions(apply_modifiers=False)
        with (
            exports.shown(Plan(images=images.originals(objects)), report),
            read_scene(context, objects, scope, Report()) as scene,
        ):
            scene = replace(scene, files=[])
            origin = Origin(open_scene=open_scene(context, request.path, [*meshes.values()]))
            yield from cache_scene(scene, request.path, request.caching, report, origin)
        cache = caches.open_cache(request.path)
        numbers = {info.name: number for number, info in enumerate(cache.meshes)}
        try:
            for name, mesh in meshes.items():
                mesh.property_unset("paged_geometry")
                cut = cache.graphs[numbers[name]].everything()
                links.attach(mesh, cache, numbers[name], cut, "AUTOMATIC")
            Action(objects, report).set_budgets(budget, 0, None)
        except BaseException:
            for mesh in meshes.values():
                mesh.property_unset("paged_geometry")
            raise
    provenance.remember()
    external_files.update()
    return objects


def _suitable(selected: list[bpy.types.Object], report: Report) -> list[bpy.types.Object]:
    found, pinned = [], edits.relied_on()
    for obj in (obj for obj in selected if obj.type == "MESH"):
        mesh = mesh_of(obj)
        if is_from_library(mesh) or original_of(mesh):
            report.note("Left out, because they are linked from a library", obj.name)
        elif is_cached(mesh):
            report.note("Left out, because they have a cache already", obj.name)
        elif not len(mesh.polygons) or instances_children(obj.parent):
            report.note("Left out, because they show no faces of their own", obj.name)
        elif mesh in pinned or instances_children(obj):
            report.note(
                "Left out, because weights or other objects rely on their vertices", obj.name
            )
        elif edits.has_vertex_data(mesh) or _has_private_data(mesh):
            heading = (
                "Left out, because a cache holds no shape keys, masks, pins, hidden faces or text"
            )
            report.note(heading, obj.name)
        else:
            found.append(obj)
    if not found:
        raise UserError(" ".join(["no selected mesh can become a proxy.", *report.lines()]))
    return found


def _has_private_data(mesh: bpy.types.Mesh) -> bool:
    return any(
        found.data_type not in KINDS
        or (found.name.startswith(_PRIVATE) and attributes.read(found).any())
        for found in mesh.attributes
    )


def _check_target(request: ExportRequest, meshes: list[bpy.types.Mesh]) -> None:
    if request.path.is_file():
        in_use = links.locate_all(m for m in bpy.data.meshes if m.users and is_cached(m))
        if any(same_file(path, request.path) for path in in_use.values()):
            raise UserError("other meshes in this file use it. Choose another name.")
        check_nothing_is_lost(request, meshes)
