"""Find or build the cache that stands for a whole file: an OBJ, or one that only Blender reads."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import bpy

from ...common.errors import Report, UserError, errors_name_file
from ...common.files import same_file
from ...common.jobs import Job
from ...common.named_files import NamedFiles, NotAllowed
from ...common.options import ExportOptions
from ...common.requests import CacheRequest, ImportRequest
from ...common.sources import SourceFile
from ...common.stamps import Stamp
from ...formats.gltf.images import warn_left_out
from ...formats.registry import format_of
from ...model.scene import Scene
from ...pgeo import Cache
from ...pipeline.build_cache import Origin, cache_file, cache_scene
from ...pipeline.locate_cache import choose_path, find_fresh
from .. import compat
from ..data.gltf.material_digests import image_path
from ..data.scratch_scenes import scratch_scene
from ..data.transaction import object_mode
from ..exporter.scene_reader import read_scene
from ..importer.materials.stock import reason_for


def convert(context: bpy.types.Context, request: ImportRequest, report: Report) -> Job[Cache]:
    """A fresh cache that is there, or else a new one. The open file is as it was at each yield."""
    source, reading, fallback = request.path, request.reading, request.fallback_folder
    with errors_name_file(source):
        cache = None if request.write_cache else find_fresh(source, reading, fallback)
        if cache and not _may_have_missed_a_change(cache, source):
            return cache
        if format_of(source).package:
            target = choose_path(source, fallback, reading)
            cache = yield from cache_file(
                CacheRequest(source, target, reading, request.caching), report
            )
            return cache.trusting(source, allowed=reading.allowed_folders)
        sources, named = {source: SourceFile(source)}, NamedFiles([source], reading.allowed_folders)
        for path in _listed_files(source):
            named.check(path)
            if os.path.isfile(path):
                sources.setdefault(path, SourceFile(path))
        target = choose_path(source, fallback, reading)
        scene = _read(context, source, named, report)
        format_of(source).stand_upright(scene, reading)
        scene.files, scene.sources, scene.references = list(sources), sources, list(named.paths)
        cache = yield from cache_scene(scene, target, request.caching, report, Origin(reading))
        return cache.trusting(source, allowed=reading.allowed_folders)


def _listed_files(source: Path, quickly: bool = False) -> list[Path]:
    compat.expose_bundled_modules()
    listed = format_of(source).listed_files(source, quickly)
    return [path for path in listed if not same_file(path, source)]


def _may_have_missed_a_change(cache: Cache, source: Path) -> bool:
    """Look for a change in the libraries and layers that a cache of 1.0 does not list."""
    if cache.companion.fingerprints[0].touched:
        return False
    listed = _listed_files(source, quickly=True)
    unlisted = (path for path in listed if not cache.companion.lists([path]))
    stamps = map(Stamp.at, filter(os.path.isfile, unlisted))
    return any(stamp.touched >= cache.modified or not stamp.is_reliable for stamp in stamps)


def _read(context: bpy.types.Context, path: Path, named: NamedFiles, report: Report) -> Scene:
    with object_mode(context), _leaving_nothing(), scratch_scene() as scratch:
        earlier = set(bpy.data.materials)
        _import(path)
        for material in (each for each in bpy.data.materials if each not in earlier):
            _check_images(material.node_tree, named, report)
        if not (objects := list(scratch.objects)):
            raise UserError("Blender's own importer found nothing in it.")
        with read_scene(bpy.context, objects, ExportOptions(), report) as scene:
            for mesh in scene.users():
                mesh.load = functools.cache(mesh.load)
                mesh.load()
    return scene


def _check_images(tree: bpy.types.NodeTree | None, named: NamedFiles, report: Report) -> None:
    """Take the image files that the model may not read out of a material that it has made."""
    if not tree:
        return
    for node in list(tree.nodes):
        _check_images(getattr(node, "node_tree", None), named, report)
        image = getattr(node, "image", None)
        if not image or not image.filepath or image.packed_file:
            continue
        given = str(image_path(image))
        try:
            for tile in [str(tile.number) for tile in image.tiles] or [""]:
                path = Path(given.replace("<UDIM>", tile))
                named.check(path)
        except NotAllowed as error:
            warn_left_out(image.name, str(error), report)
            tree.nodes.remove(node)


def _import(path: Path) -> None:
    for name in format_of(path).blender_importers:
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
