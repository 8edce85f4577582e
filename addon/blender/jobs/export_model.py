"""Read the scene, and hand it to the writer."""

import functools

import bpy

from ...common.errors import Report, errors_name_file
from ...common.jobs import Job
from ...common.requests import ModelExportRequest
from ...formats import Written
from ...model.geometry import Geometry
from ...model.passes.skins import fold_parent_inverses
from ...model.passes.units import convert_units
from ...model.scene import Mesh, Scene
from ...pipeline.pack import check_target, pack_scene
from ...pipeline.simplify_scene import Levels
from ..data.site_origin import put_back
from ..data.transaction import object_mode
from ..data.units import units_per_metre
from ..detail.purposes import exports
from ..exporter.gltf.reader import read_model
from ..exporter.scene_reader import chosen_objects
from ..importer.full_import import garbage_collector_paused
from .full_detail import FullDetail


def export_model(
    context: bpy.types.Context, request: ModelExportRequest, report: Report
) -> Job[Written]:
    """It has read all of the scene before it first yields."""
    check_target(request.path, [])
    with errors_name_file(request.path):
        with garbage_collector_paused(), object_mode(context):
            objects = chosen_objects(context, request.scope)
            detail = FullDetail(objects, report)
            with exports.shown(detail.plan(), report):
                scene, sources = read_model(context, objects, request.scope, detail.loader, report)
                levels = detail.levels(sources)
        fold_parent_inverses(scene)
        put_back(context.scene, scene)
        if (units := units_per_metre(context)) != 1:
            levels = _in_metres(scene, levels, 1 / units)
        yield 0
        return (yield from pack_scene(scene, request.path, request.packing, levels, report))


def _in_metres(scene: Scene, levels: dict[Mesh, Levels], factor: float) -> dict[Mesh, Levels]:
    convert_units(scene, {}, factor)
    for mesh in scene.users():
        mesh.load = mesh.changed(functools.partial(Geometry.scaled, factor=factor)).load
    return {mesh: own.scaled(factor) for mesh, own in levels.items()}
