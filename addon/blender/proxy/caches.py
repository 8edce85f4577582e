"""The caches that are open. The sidebar uses this, so it imports nothing heavy."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING

from ...common.errors import UserError, errors_name_file

if TYPE_CHECKING:
    from ...lod.erasures import Erasure
    from ...pgeo import Cache
    from ...pgeo.paged_mesh import PagedMesh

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
            if cache:
                paged_mesh.cache_clear()  # which would keep the old tables alive
            cache = _open[path] = Cache(path).checked()
        return cache


def keep_open(cache: "Cache") -> None:
    """Keep a cache that an import has opened, so that the first refinement need not open it."""
    _open[cache.path] = cache


@functools.lru_cache(4096)
def paged_mesh(cache: "Cache", number: int, erasures: "tuple[Erasure, ...]") -> "PagedMesh":
    """Return the same object each time, since it remembers what the erasures leave."""
    from ...pgeo.paged_mesh import PagedMesh

    return PagedMesh(cache, number, erasures)


def is_open(path: Path) -> bool:
    return path in _open


def close_all() -> None:
    _open.clear()
    paged_mesh.cache_clear()
