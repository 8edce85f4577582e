"""The caches that are open. The sidebar uses this, so it imports nothing heavy."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ...common.errors import UserError, errors_name_file

if TYPE_CHECKING:
    from ...pgeo import Cache

Version = tuple[int, int]  # of a file: its size, and when it was modified

_open: "dict[Path, Cache]" = {}


def version_of(path: Path) -> Version:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def open_cache(path: Path) -> "Cache":
    """Open a cache once, for as long as the file stays the same and the .blend stays open."""
    from ...pgeo import Cache

    with errors_name_file(path):
        if not os.path.isfile(path):
            raise UserError(f"the cache is not in {path.parent}. Use Relink to find it.")
        cache = _open.get(path)
        if not cache or (cache.size, cache.modified) != version_of(path):
            cache = _open[path] = Cache(path)
        return cache


def keep_open(cache: "Cache") -> None:
    """Keep a cache that an import has opened, so that the first refinement need not open it."""
    _open[cache.path] = cache


def is_open(path: Path) -> bool:
    return path in _open


def close_all() -> None:
    _open.clear()
