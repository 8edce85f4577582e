"""Build one cache of many model files, such as a folder of tiles."""

import functools
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..common.errors import Report, UnreadableFiles, UserError, errors_name_file
from ..common.files import check_output, link_target
from ..common.jobs import Job, as_stage
from ..common.options import ReadOptions
from ..common.requests import ImportRequest, MergeRequest
from ..common.sources import SourceChanged
from ..formats.combine import Combination
from ..formats.registry import format_of
from ..model.scene import Scene
from ..pgeo import Cache, hierarchy
from ..pgeo.companion import relative
from .build_cache import Origin, cache_scene
from .folders import models_in
from .locate_cache import first_free, is_fresh


def merge(request: MergeRequest, report: Report) -> Job[Cache]:
    """Build the cache of all the files, or else name every one that cannot be read."""
    with errors_name_file(request.target):
        check_output(request.target, ".pgeo", request.sources)
    combination, parts, faults = Combination(), [], []
    for number, source in enumerate(request.sources):
        try:
            parts.append(combination.add(functools.partial(_read, source, request.reading, report)))
        except UserError as error:
            faults.append(_fault(source, error, request.sources))
        yield 0.05 * (number + 1) / len(request.sources)
    if faults:
        raise UnreadableFiles(faults)
    hierarchy.note_omissions(combination.scene, report)
    origin = Origin(request.reading, parts=parts)
    try:
        with errors_name_file(request.target):
            job = cache_scene(combination.scene, request.target, request.caching, report, origin)
            return (yield from as_stage(job, 0.05, 1))
    except UserError as error:
        is_damage = any(f" {source.name}: " in str(error) for source in request.sources)
        if is_damage and not isinstance(error, SourceChanged):
            yield from _name_the_damaged(request.sources, parts)
        raise


def _name_the_damaged(sources: Sequence[Path], parts: Sequence[Scene]) -> Job[None]:
    """Decode every mesh, since a build stops at the first that is damaged."""
    faults = []
    for number, (source, part) in enumerate(zip(sources, parts, strict=True)):
        try:
            for mesh in part.users():
                mesh.load()
        except UserError as error:
            faults.append(_fault(source, error, sources))
        yield number / len(sources)
    if faults:
        raise UnreadableFiles(faults)


def _fault(source: Path, error: UserError, sources: Sequence[Path]) -> str:
    """Word an error, with the file's folder if other files have the same name."""
    is_ambiguous = sum(other.name == source.name for other in sources) > 1
    return f"{source.parent.as_posix()}/{error}" if is_ambiguous else str(error)


def merged_for_import(request: ImportRequest, report: Report) -> Job[Cache]:
    """Return a fresh cache of just these files, building it if there is none."""
    allowed = request.reading.allowed_folders
    sources = models_in(request.merged, report, allowed)
    is_whole_folder = request.merged == (request.path,)
    paths = []
    for path in merged_names(request.path, sources, is_whole_folder, request.fallback_folder):
        with suppress(OSError, UserError):
            cache = Cache(path).trusting(*sources, allowed=allowed)
            if not _lists(cache, sources):
                continue  # scenes that use it would have to be relinked
            if not request.write_cache and is_fresh(cache, request.reading):
                return cache.checked()
        paths.append(path)
    if not (target := first_free(paths, sources)):
        raise UserError("There is nowhere to write the cache. Choose a folder in the preferences.")
    cache = yield from merge(
        MergeRequest(sources, target, request.reading, request.caching), report
    )
    return cache.trusting(*sources, allowed=allowed)


def merged_names(
    folder: Path, sources: Sequence[Path], is_whole_folder: bool, fallback: Path | None = None
) -> Iterator[Path]:
    """Yield the names that the cache of files in this folder may have, the usual one first."""
    folder = link_target(folder)
    if is_whole_folder:
        yield Path(f"{folder}.pgeo")
    digest = zlib.crc32(b"".join(bytes(link_target(source)) for source in sources))
    yield from (place / f"{folder.name}-{digest:08x}.pgeo" for place in (folder, fallback) if place)


def _lists(cache: Cache, sources: Sequence[Path]) -> bool:
    listed = [each.path for source in cache.sources for each in source.fingerprints[:1]]
    return listed == [relative(link_target(path), cache.companion.folder) for path in sources]


def _read(path: Path, options: ReadOptions, report: Report) -> Scene:
    with errors_name_file(path):
        return format_of(path).read(path, options, report)
