"""Build a cache, with one mesh in memory at a time."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from .. import native
from ..common.drafts import clear_abandoned, nameless_file
from ..common.errors import Report, UserError, errors_name_file
from ..common.files import check_output, link_target
from ..common.jobs import Job, as_stage
from ..common.options import CacheOptions, ReadOptions, thread_count
from ..common.requests import CacheRequest, ImportRequest
from ..common.scratch import Scratch
from ..common.sources import SourceFile
from ..formats import reader_for
from ..formats.others import BLENDER_IMPORTERS
from ..model.passes.recentre import shorten_levers
from ..model.scene import Mesh, Scene
from ..pgeo import Cache, hierarchy
from ..pgeo.companion import Companion
from ..pgeo.writer import Writer
from .cache_materials import embed_materials, scene_with_materials
from .encode_scene import encode_scene
from .locate_cache import choose_path, find_fresh, fresh_at


class Origin(NamedTuple):
    """What is known of where a scene came from."""

    reading: ReadOptions | None = None  # how it was read, if from model files
    former: Cache | None = None  # the cache that it replaces, if that has the same meshes
    parts: Sequence[Scene] = ()  # the models that it joins, if it is merged


def cache_for_import(request: ImportRequest) -> Job[Cache]:
    """The cache of the file to import: a fresh one that is there, or else a new one."""
    source, reading, fallback = request.path, request.reading, request.fallback_folder
    with errors_name_file(source):
        if not request.write_cache and (cache := find_fresh(source, reading, fallback)):
            return cache
        target = choose_path(source, fallback, reading)
    # The import that follows reads the file again, and gives its warnings then.
    cache = yield from cache_file(CacheRequest(source, target, reading, request.caching), Report())
    cache.companion = cache.companion.trusting(source)
    return cache


def cache_file(request: CacheRequest, report: Report) -> Job[Cache]:
    source, target = request.source, request.target
    with errors_name_file(target):
        check_output(target, ".pgeo", [source])  # by its own name, and not the source's
    with errors_name_file(source), Scratch(link_target(target).parent) as scratch:
        scene = reader_for(source).read(source, request.reading, report, scratch)
        hierarchy.note_omissions(scene, report)
        origin = Origin(request.reading, fresh_at(target, source, request.reading))
        try:
            return (yield from cache_scene(scene, target, request.caching, report, origin))
        except OSError as error:
            raise UserError(f"{target.name} could not be written: {error.strerror}.") from error


def rebuild_cache(cache: Cache, report: Report, threads: int = 0, memory: int = 0) -> Job[Cache]:
    """The same meshes with new levels: from their model if it is unchanged, else from itself."""
    companion = cache.companion
    if (
        companion.path
        and companion.reading
        and companion.path.suffix.lower() not in BLENDER_IMPORTERS
        and not (cache.skipped_meshes or cache.is_merged)
        and companion.freshness() == "fresh"
    ):
        options = CacheOptions(cache.lz4_level, threads, cache.quantize_bits, memory=memory)
        request = CacheRequest(companion.path, cache.path, companion.reading, options)
        return (yield from cache_file(request, Report()))
    with errors_name_file(cache.path):
        options = CacheOptions(cache.lz4_level, threads, memory=memory)
        scene, _ = scene_with_materials(cache, report)
        return (yield from cache_scene(scene, cache.path, options, report, Origin(former=cache)))


def cache_scene(
    scene: Scene,
    path: Path,
    options: CacheOptions,
    report: Report,
    origin: Origin = Origin(),  # noqa: B008 - immutable
) -> Job[Cache]:
    native.require()
    check_output(path, ".pgeo", scene.files)
    hierarchy.check_transforms(scene)
    shorten_levers(scene)
    clear_abandoned(link_target(path).parent)
    yield from _while_unchanged(
        scene.sources.values(), _build(scene, path, options, report, origin)
    )
    return Cache(path)


def _while_unchanged(sources: Collection[SourceFile], job: Job[None]) -> Job[None]:
    """Stop the job if a source changes, even once all of it has been read."""
    checked = -1
    with closing(job):
        for fraction in job:
            yield fraction
            if (percent := int(100 * fraction)) > checked:
                checked = percent
                for source in sources:
                    source.check_unchanged()


def _build(
    scene: Scene,
    path: Path,
    options: CacheOptions,
    report: Report,
    origin: Origin,
) -> Job[None]:
    folder = link_target(path).parent
    sources = [scene.sources.get(file) or SourceFile(file) for file in scene.files]
    with ExitStack() as stack:
        writer = Writer(scene, options, stack.enter_context(nameless_file(folder)))
        for mesh in _small_enough(scene, options, report):
            writer.add_mesh(mesh)
        pool = ThreadPoolExecutor(thread_count(options.threads))
        stack.callback(pool.shutdown, cancel_futures=True)
        companion = pool.submit(Companion.of, sources, folder, origin.reading)
        start = 0.3 if scene.textures else 0.02
        yield from as_stage(embed_materials(writer, scene.textures, folder), 0, start)
        yield from as_stage(encode_scene(scene, writer, options, pool), start, 0.9)
        if origin.former:
            writer.note_replaced(origin.former)
        if origin.former and not sources:
            writer.note_copied(origin.former)
        else:
            writer.add_sources(companion.result(), origin.parts or [scene])
        yield from as_stage(writer.save(path), 0.9, 1)


def _small_enough(scene: Scene, options: CacheOptions, report: Report) -> list[Mesh]:
    kept = []
    for mesh in scene.users():
        if 0 < options.max_triangles < mesh.triangle_count:
            heading = f"Skipped meshes of more than {options.max_triangles:,} triangles"
            report.note(heading, f"{mesh.name} ({mesh.triangle_count:,})")
        else:
            kept.append(mesh)
    return kept
