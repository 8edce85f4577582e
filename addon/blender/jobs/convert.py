"""Build the cache of a file that only Blender's own importers read, such as OBJ or USD."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import bpy

from ...common.errors import Report, UserError, errors_name_file
from ...common.jobs import Job
from ...common.options import ExportOptions
from ...common.requests import ImportRequest
from ...common.sources import SourceFile
from ...formats.others import BLENDER_IMPORTERS
from ...model.scene import Scene
from ...pgeo import Cache
from ...pipeline.build_cache import Origin, cache_scene
from ...pipeline.locate_cache import choose_path, find_fresh
from ..data.scratch_scenes import scratch_scene
from ..data.transaction import object_mode
from ..exporter.scene_reader import read_scene
from ..importer.materials.stock import reason_for


def convert(context: bpy.types.Context, request: ImportRequest, report: Report) -> Job[Cache]:
    """A fresh cache that is there, or else a new one. The open file is as it was at each yield."""
    source, reading, fallback = request.path, request.reading, request.fallback_folder
    with errors_name_file(source):
        if not request.write_cache and (cache := find_fresh(source, reading, fallback)):
            return cache
        sources = {path: SourceFile(path) for path in _files_of(source)}
        target = choose_path(source, fallback, reading)
        scene = _read(context, source, report)
        scene.files, scene.sources = list(sources), sources
        return (yield from cache_scene(scene, target, request.caching, report, Origin(reading)))


def _files_of(source: Path) -> list[Path]:
    """An OBJ's materials end up in the cache, so a change to them makes it stale too."""
    library = source.with_suffix(".mtl")
    return [source, library] if source.suffix.lower() == ".obj" and library.is_file() else [source]


def _read(context: bpy.types.Context, path: Path, report: Report) -> Scene:
    with object_mode(context), _leaving_nothing(), scratch_scene() as scratch:
        _import(path)
        if not (objects := list(scratch.objects)):
            raise UserError("Blender's own importer found nothing in it.")
        with read_scene(bpy.context, objects, ExportOptions(), report) as scene:
            for mesh in scene.users():
                mesh.load = functools.cache(mesh.load)
                mesh.load()
    return scene


def _import(path: Path) -> None:
    for name in BLENDER_IMPORTERS[path.suffix.lower()]:
        group, _, operator = name.partition(".")
        if operator in dir(operators := getattr(bpy.ops, group)):
            try:
                getattr(operators, operator)(filepath=str(path.absolute()))
            except RuntimeError as error:
                raise UserError(f"Blender's own importer failed: {reason_for(error)}") from None
            return
    raise UserError("it needs Blender's own importer, which is disabled or not in this build.")


@contextmanager
def _leaving_nothing() -> Iterator[None]:
    """An importer may make datablocks of any kind, such as worlds and cache files."""
    before = _datablocks()
    try:
        yield
    finally:
        bpy.data.batch_remove(_datablocks() - before)


def _datablocks() -> set[bpy.types.ID]:
    kinds = (p.identifier for p in bpy.data.bl_rna.properties if p.type == "COLLECTION")
    return {block for kind in kinds for block in getattr(bpy.data, kind)}
