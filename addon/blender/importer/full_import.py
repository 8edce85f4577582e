"""Import a model: read and check everything, then create Blender's data in one transaction."""

import functools
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import bpy

from ...common.errors import NeedsStockImporter, Report, errors_name_file
from ...common.jobs import Progress
from ...common.options import BuildOptions
from ...common.requests import ImportRequest
from ...formats.registry import format_of
from ...model.passes.units import convert_units
from ...model.scene import Material, Scene
from ..data.cached_meshes import mesh_of, point_count
from ..data.geometry_nodes import POINTS
from ..data.site_origin import bring_near, storing
from ..data.transaction import transaction
from ..data.units import units_per_metre
from .builder import Built, build, used_materials
from .materials.animation import bind_animated, mark_animated
from .materials.builder import build_materials

MaterialFinder = Callable[[list[Material], Scene, Report], dict[Material, bpy.types.Material]]


class Imported(NamedTuple):
    objects: list[bpy.types.Object]
    triangles: int


def import_in_full(
    context: bpy.types.Context, request: ImportRequest, report: Report, progress: Progress
) -> Imported:
    with errors_name_file(request.path), garbage_collector_paused():
        return _read_and_create(context, request, report, progress)


def _read_and_create(
    context: bpy.types.Context, request: ImportRequest, report: Report, progress: Progress
) -> Imported:
    """The model is freed on return, so the collector never has to visit it."""
    path = request.path
    try:
        scene = format_of(path).read(path, request.reading, report)
    except NeedsStockImporter:
        return _import_with_stock(context, path, report)
    units = units_per_metre(context) if format_of(path).has_units else 1
    return create(context, scene, units, request.building, report, progress)


def create(
    context: bpy.types.Context,
    scene: Scene,
    units: float,
    options: BuildOptions,
    report: Report,
    progress: Progress,
    find_materials: MaterialFinder | None = None,
    finish: Callable[[Built], None] = lambda _: None,
) -> Imported:
    """Load the scene's meshes and make its objects; all of them, or none.

    `units` is the number of Blender's units in one of the scene's.
    """
    geometries = {mesh: mesh.load() for mesh in scene.users()}
    if units != 1:
        convert_units(scene, geometries, units)
    metre = units_per_metre(context)
    origin = options.recentre and bring_near(context.scene, scene, geometries, metre, report)
    with transaction(context), storing(context.scene, origin or None):
        marked = mark_animated(used := used_materials(scene), scene.clips)
        find = find_materials or functools.partial(build_materials, pack=options.pack_images)
        materials = find(used, scene, report)
        bindings = bind_animated(marked, materials, scene.clips, report)
        built = build(context, scene, geometries, materials, options, report, progress, bindings)
        finish(built)
    shown = [built.objects[node] for node in scene.nodes if not node.bone and 0 in node.scenes]
    return Imported(shown, built.triangles)


@contextmanager
def garbage_collector_paused() -> Iterator[None]:
    """A large scene is many small objects, none garbage, which Python would keep visiting."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def _import_with_stock(context: bpy.types.Context, path: Path, report: Report) -> Imported:
    from .materials import stock

    before = set(context.scene.objects)
    with transaction(context):
        stock.import_file(path)
    report.warn("This installation has no Draco decoder, so Blender's own glTF importer opened it.")
    objects = [obj for obj in context.scene.objects if obj not in before]
    meshes = {mesh_of(obj) for obj in objects if obj.type == "MESH"}
    return Imported(objects, sum(len(mesh.polygons) for mesh in meshes))


def select_only(context: bpy.types.Context, objects: list[bpy.types.Object]) -> None:
    """Select what was imported, with the first of it active."""
    layer = context.view_layer
    for obj in context.selected_objects:
        obj.select_set(False)
    with suppress(RuntimeError):  # the active collection may be excluded from the view layer
        for obj in objects:
            obj.select_set(True, view_layer=layer)
        layer.objects.active = next(iter(objects), None)


def cloud_points(objects: list[bpy.types.Object]) -> int:
    """Of each cloud among the objects once. Splats are no mesh."""
    meshes = {mesh_of(obj) for obj in objects if POINTS in obj.modifiers}
    splats = {obj.data for obj in objects if isinstance(obj.data, bpy.types.PointCloud)}
    return sum(map(point_count, meshes)) + sum(len(cloud.points) for cloud in splats)
