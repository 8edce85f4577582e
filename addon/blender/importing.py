"""Import a glTF file: read and check everything, then create Blender's data in one transaction."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from .. import gltf
from ..errors import Report, blaming
from ..model.scene import Material, Scene
from ..model.units import convert_units
from ..options import BuildOptions, ReadOptions
from . import stock
from .builder import Built, Progress, build, used_materials
from .materials import build_materials
from .transaction import transaction


class Imported(NamedTuple):
    objects: list[Any]
    triangles: int


def import_gltf(
    context: Any,
    path: Path,
    reading: ReadOptions,
    building: BuildOptions,
    report: Report,
    progress: Progress,
) -> Imported:
    with blaming(path), _collector_paused():
        try:
            scene = gltf.read(path, reading, report)
        except gltf.NeedsDraco:
            return _hand_over(context, path, report)
        return create(context, scene, units_a_metre(context), building, report, progress)


def units_a_metre(context: Any) -> float:
    units = context.scene.unit_settings
    return 1.0 if units.system == "NONE" else float(f"{1 / units.scale_length:.6g}")  # a float32


def create(
    context: Any,
    scene: Scene,
    units: float,
    options: BuildOptions,
    report: Report,
    progress: Progress,
    find_materials: Callable[
        [list[Material], Scene, Report], dict[Material, Any]
    ] = build_materials,
    finish: Callable[[Built], None] = lambda _: None,
) -> Imported:
    """Load the scene's meshes and make its objects; all of them, or none.

    `units` is the number of Blender's units in one of the scene's.
    """
    geometries = {mesh: mesh.load() for mesh in scene.users()}
    if units != 1:
        convert_units(scene, geometries, units)
    with transaction(context):
        materials = find_materials(used_materials(scene), scene, report)
        built = build(context, scene, geometries, materials, options, report, progress)
        finish(built)
    shown = [built.objects[node] for node in scene.nodes if not node.bone and 0 in node.scenes]
    return Imported(shown, built.triangles)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large scene is many small objects, none garbage, which Python would keep visiting."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def _hand_over(context: Any, path: Path, report: Report) -> Imported:
    before = set(context.scene.objects)
    with transaction(context):
        stock.import_file(path)
    report.warn("The file uses Draco compression, so Blender's own glTF importer opened it.")
    objects = [obj for obj in context.scene.objects if obj not in before]
    meshes = {obj.data for obj in objects if obj.type == "MESH"}
    return Imported(objects, sum(len(mesh.polygons) for mesh in meshes))


def select_only(context: Any, objects: list[Any]) -> None:
    """Select what was imported, with the first of it active."""
    layer = context.view_layer
    for obj in context.selected_objects:
        obj.select_set(False)
    with suppress(RuntimeError):  # the active collection may be excluded from the view layer
        for obj in objects:
            obj.select_set(True, view_layer=layer)
        layer.objects.active = next(iter(objects), None)
