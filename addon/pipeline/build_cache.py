"""Build a cache, within a memory limit, and from where an earlier build got to."""

import functools
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from .. import native
from ..common.drafts import clear_abandoned, nameless_file
from ..common.errors import Report, UserError, errors_name_file
from ..common.files import check_output, link_target
from ..common.jobs import Job, as_stage
from ..common.lookahead import map_ahead
from ..common.named_files import NamedFiles
from ..common.options import CacheOptions, ReadOptions
from ..common.requests import CacheRequest, ImportRequest
from ..common.scratch import Scratch
from ..common.sources import SourceChanged, SourceFile
from ..formats.registry import format_of
from ..model.passes.recentre import shorten_levers
from ..model.scene import Mesh, Scene
from ..native.memory_limit import within_limit
from ..pgeo import Cache, hierarchy
from ..pgeo.companion import Companion
from ..pgeo.paged_mesh import PagedMesh
from ..pgeo.writer import Writer
from .cache_materials import embed_materials, scene_with_materials
from .encoding.images import remembered_sizes
from .encoding.journal import Journal, journal_of
from .encoding.previous import Previous
from .encoding.resources import Resources, check_disk
from .encoding.scene import encode_scene
from .encoding.workers import start_workers
from .locate_cache import choose_path, find_fresh, fresh_at
from .migration import was_read_by_blender
from .only_copies import AtHand, OpenScene, check_replaceable


class Origin(NamedTuple):
    """What is known of where a scene came from."""

    reading: ReadOptions | None = None  # how it was read, if from model files
    former: Cache | None = None  # the cache that it replaces, if that has the same meshes
    parts: Sequence[Scene] = ()  # the models that it joins, if it is merged
    open_scene: OpenScene | None = None  # if it was read from Blender
    is_export: bool = False  # the open scene keeps its meshes, so the cache is only a copy
    # The meshes that load from other caches, whose levels are copied unless they have erasures.
    sources: Mapping[Mesh, PagedMesh] = MappingProxyType({})


def cache_for_import(request: ImportRequest) -> Job[Cache]:
    """The cache of the file to import: a fresh one that is there, or else a new one."""
    source, reading, fallback = request.path, request.reading, request.fallback_folder
    with errors_name_file(source):
        if not request.write_cache and (cache := find_fresh(source, reading, fallback)):
            return cache
        target = choose_path(source, fallback, reading)
    # The import that follows reads the file again, and gives its warnings then.
    cache = yield from cache_file(CacheRequest(source, target, reading, request.caching), Report())
    return cache.trusting(source, allowed=reading.allowed_folders)


def cache_file(request: CacheRequest, report: Report) -> Job[Cache]:
    source, target = request.source, request.target
    with errors_name_file(target):
        check_output(target, ".pgeo", [source])  # by its own name, and not the source's
    if not request.caching.overwrite and os.path.exists(source):
        check_replaceable(target, AtHand([source]))
    with errors_name_file(source), Scratch(link_target(target).parent) as scratch:
        scene = format_of(source).read(source, request.reading, report, scratch)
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
        and format_of(companion.path).package
        and not (cache.skipped_meshes or cache.is_merged or was_read_by_blender(cache))
        and _has_all_at_hand(companion)
    ):
        options = CacheOptions(cache.lz4_level, threads, cache.quantize_bits, memory=memory)
        request = CacheRequest(companion.path, cache.path, companion.reading, options)
        return (yield from cache_file(request, Report()))
    with errors_name_file(cache.path):
        options = CacheOptions(cache.lz4_level, threads, memory=memory)
        scene, _ = scene_with_materials(cache, report)
        return (yield from cache_scene(scene, cache.path, options, report, Origin(former=cache)))


def _has_all_at_hand(companion: Companion) -> bool:
    """Say whether reading the model again would give all that its cache holds, unchanged."""
    if companion.freshness() != "fresh" or companion.first_missing():
        return False
    held = (each for each in (*companion.fingerprints, *companion.references) if each.size)
    return all(map(companion.named_files.allows, filter(None, map(companion.located, held))))


def cache_scene(
    scene: Scene,
    path: Path,
    options: CacheOptions,
    report: Report,
    origin: Origin = Origin(),  # noqa: B008 - immutable
) -> Job[Cache]:
    native.require()
    resources, target = Resources.of(options), link_target(path)
    check_output(path, ".pgeo", scene.files)
    hierarchy.check_transforms(scene)
    shorten_levers(scene)
    clear_abandoned(target.parent)
    build = _Build(scene, _small_enough(scene, options, report), path, options, origin, resources)
    build.check_target()
    check_disk(target, build.meshes, sum(map(len, scene.sources.values())), resources)
    job = _while_unchanged(scene.sources.values(), build.run())
    return (yield from within_limit(job, resources.array_bytes, target.parent))


def _while_unchanged(sources: Collection[SourceFile], job: Job[Cache]) -> Job[Cache]:
    """Stop the job if a source changes, even once all of it has been read."""
    checked = -1
    with closing(job):
        try:
            while True:
                yield (fraction := next(job))
                if (percent := int(100 * fraction)) > checked:
                    checked = percent
                    for source in sources:
                        source.check_unchanged()
        except StopIteration as stop:
            cache: Cache = stop.value
            return cache


class _Build(NamedTuple):
    scene: Scene
    meshes: list[Mesh]
    path: Path
    options: CacheOptions
    origin: Origin
    resources: Resources

    @property
    def models(self) -> Sequence[Scene]:
        return self.origin.parts or [self.scene]

    @property
    def is_copy(self) -> bool:
        """Whether the meshes come from the very cache that is being replaced."""
        return bool(self.origin.former and not self.scene.files)

    def check_target(self) -> None:
        if not (self.options.overwrite or self.is_copy):
            sources = [file for model in self.models for file in model.files[:1]]
            check_replaceable(self.path, AtHand(sources, self.origin.open_scene))

    def run(self) -> Job[Cache]:
        previous = Previous.at(self.path, self.origin.sources)
        with journal_of(link_target(self.path)) as journal:
            try:
                return (yield from self._attempt(journal, previous))
            except UserError as error:
                if not previous.is_used or isinstance(error, SourceChanged):
                    raise
            # What was taken from the previous cache may be at fault. The journal has the rest.
            return (yield from self._attempt(journal, Previous()))

    def _attempt(self, journal: Journal, previous: Previous) -> Job[Cache]:
        scene, options, folder = self.scene, self.options, link_target(self.path).parent
        files = [_files_of(model, self.origin.reading) for model in self.models]
        with nameless_file(folder) as spool, start_workers(options, self.resources) as workers:
            writer = Writer(scene, self.meshes, options, spool)
            companions = workers.map(
                lambda found: Companion.of(found[0], folder, self.origin.reading, found[1]), files
            )
            sizes = functools.partial(remembered_sizes, journal=journal, previous=previous)
            scale = functools.partial(
                map_ahead, workers.map, sizes, lead=self.resources.most_images - 1
            )
            start = 0.3 if scene.textures else 0.02
            yield from as_stage(embed_materials(writer, scene.textures, folder, scale), 0, start)
            encoding = encode_scene(scene, writer, options, workers, journal, previous)
            yield from as_stage(encoding, start, 0.9)
            self._note_origin(writer, list(companions))
            self.check_target()  # another program may have taken the name since

            def read_chunk(address: int, stored: int) -> bytes:
                return (previous if address < 0 else journal).read(address, stored)

            return (yield from as_stage(writer.save(self.path, read_chunk, workers.map), 0.9, 1))

    def _note_origin(self, writer: Writer, companions: list[Companion]) -> None:
        if former := self.origin.former:
            writer.note_replaced(former)
        if former and self.is_copy:
            writer.note_copied(former)
        else:
            writer.add_sources(companions, self.models, self.origin.is_export)


def _files_of(
    model: Scene, reading: ReadOptions | None
) -> tuple[list[SourceFile], list[SourceFile | Path]]:
    """Open a model's own files and the others that it names. One that cannot be stays a path."""
    sources = {path: model.sources.get(path) or SourceFile(path) for path in model.files}
    named = NamedFiles(model.files[:1], reading.allowed_folders if reading else ())
    references: list[SourceFile | Path] = [path for path in model.references if path not in sources]
    for number, path in enumerate(references):
        with suppress(OSError, UserError):
            if isinstance(path, Path) and named.allows(path):
                references[number] = SourceFile(path)
    return list(sources.values()), references


def _small_enough(scene: Scene, options: CacheOptions, report: Report) -> list[Mesh]:
    kept = []
    for mesh in scene.users():
        if 0 < options.max_triangles < mesh.triangle_count:
            heading = f"Skipped meshes of more than {options.max_triangles:,} triangles"
            report.note(heading, f"{mesh.name} ({mesh.triangle_count:,})")
        else:
            kept.append(mesh)
    return kept
