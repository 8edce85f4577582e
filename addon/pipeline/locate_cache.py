"""Where a model file's cache is, and where a new one may go."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..common.errors import UserError
from ..common.files import check_writable, link_target, same_file
from ..common.options import ReadOptions
from ..common.windows import check_path_length
from ..formats.registry import format_of
from ..pgeo import Cache
from . import migration
from .only_copies import is_free_for


def find_fresh(source: Path, reading: ReadOptions, fallback: Path | None) -> Cache | None:
    """A whole cache of this file as it is now, read in this way."""
    for path in _candidates(source, fallback, reading):
        if cache := fresh_at(path, source, reading):
            return cache
    return None


def fresh_at(path: Path, source: Path, reading: ReadOptions) -> Cache | None:
    with suppress(OSError, UserError):
        cache = Cache(path).trusting(source, allowed=reading.allowed_folders)
        if _belongs(cache, source) and is_fresh(cache, reading):
            return cache.checked()
    return None


def is_fresh(cache: Cache, reading: ReadOptions) -> bool:
    """Whether it has all of its sources as they are now, read in this way."""
    whole = not cache.skipped_meshes
    return whole and _reads_alike(cache, reading) and cache.companion.freshness() == "fresh"


def may_write(path: Path) -> bool:
    """Root could write in a folder that is marked read-only, and should not."""
    check_path_length(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    check_writable(folder := link_target(path).parent)
    return bool(folder.stat().st_mode & 0o222)


def first_free(paths: Iterable[Path], sources: Sequence[Path]) -> Path | None:
    """Return the first path where a cache of these models can be written with nothing lost."""
    for path in paths:
        with suppress(OSError):
            if is_free_for(path, sources) and may_write(path):
                return path
    return None


def choose_path(source: Path, fallback: Path | None, reading: ReadOptions | None = None) -> Path:
    """Name a model's cache: beside the model if that is possible, and else in `fallback`.

    Given `reading`, spare a fresh cache that read the model otherwise, which a scene may be using.
    """
    paths = _candidates(source, fallback, reading)
    unused = (path for path in paths if not (reading and _is_in_use(path, source, reading)))
    if path := first_free(unused, [source]):
        return path
    remedy = "another cache folder in the preferences" if fallback else "a place with -o"
    raise UserError(
        f"there is nowhere to write its cache: the folder is read-only or the names are taken. "
        f"Choose {remedy}."
    )


def names_in(folder: Path, source: Path) -> list[Path]:
    """List the names that a model's cache may have in a folder, the usual one first."""
    return [folder / f"{source.stem}.pgeo", folder / f"{source.name}.pgeo"]


def _candidates(source: Path, fallback: Path | None, reading: ReadOptions | None) -> Iterator[Path]:
    """Yield the names to try. A user may try each up axis in turn, so each has some of its own."""
    axis = reading and format_of(source).usual_up_axis and format_of(source).up_axis(reading)
    yield from names_in(source.parent, source)
    if axis:
        yield source.with_name(f"{source.name}.{axis.lower()}-up.pgeo")
    if fallback:
        stem = f"{source.stem}-{zlib.crc32(bytes(link_target(source))):08x}"
        yield fallback / f"{stem}.pgeo"
        if axis:
            yield fallback / f"{stem}.{axis.lower()}-up.pgeo"


def _is_in_use(path: Path, source: Path, reading: ReadOptions) -> bool:
    with suppress(OSError, UserError):
        cache = Cache(path).trusting(source)
        return not _reads_alike(cache, reading) and cache.companion.freshness() == "fresh"
    return False


def _belongs(cache: Cache, source: Path) -> bool:
    companion = cache.companion.path
    return bool(companion and not cache.is_merged and same_file(companion, source))


def _reads_alike(cache: Cache, reading: ReadOptions) -> bool:
    built = cache.companion.reading
    alike = built and (built.unpack, built.weld) == (reading.unpack, reading.weld)
    if not (built and alike):
        return False
    formats = {format_of(Path(each.path)) for s in cache.sources for each in s.fingerprints[:1]}
    if any(format.up_axis(built) != format.up_axis(reading) for format in formats):
        return False
    return not migration.was_misread(cache, reading)
