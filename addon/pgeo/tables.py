"""A cache's tables of fixed-size records. docs/format.md specifies them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..lod.graph import GROUP, RUN

MAX_GROUP_TRIANGLES = 1 << 16
MAX_PAGE_BYTES = 1 << 28
_WORTH_THREADS = 50_000  # pages, which come with some megabytes of tables

_TRANSFORM = [("translation", "<f8", 3), ("rotation", "<f4", 4), ("scale", "<f4", 3)]
OBJECT = np.dtype(
    [
        *((name, "<i4") for name in ("parent", "mesh", "instances", "layer")),
        *_TRANSFORM,
        ("parent_inverse", "<f8", (3, 4)),
    ]
)
INSTANCE = np.dtype(_TRANSFORM)
MESH = np.dtype([("groups", "<u4"), ("runs", "<u4")])
CHUNK = np.dtype([("page", "<u4"), ("offset", "<u4"), ("size", "<u4")])
PAGE = np.dtype([("stored", "<u4"), ("size", "<u4"), ("checksum", "<u4")])


class Tables(NamedTuple):
    objects: Array
    instances: Array
    meshes: Array
    groups: Array
    runs: Array
    chunks: Array
    pages: Array


RECORDS = dict(zip(Tables._fields, (OBJECT, INSTANCE, MESH, GROUP, RUN, CHUNK, PAGE), strict=True))


def read_tables(read: Callable[[str], Array], page_count: int) -> Tables:
    """Call `read` with each table's name, on several threads if the cache is large."""
    if page_count < _WORTH_THREADS:
        return Tables(*map(read, Tables._fields))
    from concurrent.futures import ThreadPoolExecutor  # slow to load, beside a small cache

    with ThreadPoolExecutor(len(Tables._fields)) as pool:
        return Tables(*pool.map(read, Tables._fields))
