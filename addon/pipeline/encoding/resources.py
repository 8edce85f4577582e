"""Share out a build's memory, and refuse before the work one that lacks memory or disk."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from ...common.errors import UserError
from ...common.memory import installed_bytes
from ...common.options import CacheOptions, thread_count
from ...lod.build import TASK_TRIANGLES
from ...model.scene import Mesh
from .journal import journal_path

LEAST_MEGABYTES = 256
_MB = 1 << 20
_FIXED = 168 * _MB  # for Python, the libraries, and what the heap keeps of freed arrays
_THREAD = 40 * _MB  # for the stacks of a pair of threads, and their results on the way to disk
_TASK = 80 * _MB  # of the limit, for each that is under way
_IMAGE = 2048 * _MB  # likewise; the largest takes about that much to scale

# Bytes for each triangle, about. Plain floats take several times these, and flat ground less.
_LEAST_CACHED, _MOST_CACHED = 8, 24
_LEFT_BY_SECTIONS = 5
_TAKEN_APART = 80


class Resources(NamedTuple):
    threads: int
    most_tasks: int  # at once
    most_images: int
    array_bytes: int  # any more are mapped from scratch files

    @classmethod
    def of(cls, options: CacheOptions) -> Self:
        if 0 < options.memory < LEAST_MEGABYTES:
            raise UserError(
                f"a build needs at least {LEAST_MEGABYTES} MB of memory, and the limit is "
                f"{options.memory} MB. Raise it in the preferences, or with --memory."
            )
        limit = options.memory * _MB or max(installed_bytes() // 2, LEAST_MEGABYTES * _MB)
        tasks = (limit - _FIXED) // _TASK
        threads = min(thread_count(options.threads), tasks)
        images = max(1, min(threads, limit // _IMAGE))
        return cls(threads, tasks, images, limit - _FIXED - threads * _THREAD)


def check_disk(path: Path, meshes: Sequence[Mesh], source_bytes: int, resources: Resources) -> None:
    """The journal and the draft each take the cache's size, which is known only roughly."""
    counts = [mesh.triangle_count for mesh in meshes]
    cache = min(max(source_bytes, _LEAST_CACHED * sum(counts)), _MOST_CACHED * sum(counts))
    if any(mesh.point_slot is not None for mesh in meshes):
        cache = max(cache, source_bytes // 4)
    left = _LEFT_BY_SECTIONS * sum(count for count in counts if count > TASK_TRIANGLES)
    scratch = _TAKEN_APART * max(counts, default=0) - resources.array_bytes // 2
    journal = journal_path(path)
    done = min(journal.stat().st_size, cache + left) if journal.is_file() else 0
    needed, free = cache + left - done + max(cache, scratch), shutil.disk_usage(path.parent).free
    if needed > free:
        raise UserError(
            f"building {path.name} needs about {-(-needed // _MB):,} MB of disk, and "
            f"{free // _MB:,} MB are free in {path.parent}. Make room, or write it elsewhere."
        )
