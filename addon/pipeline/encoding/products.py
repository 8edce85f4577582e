"""What one step of a build makes, as the journal holds it."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array, start_offsets
from ...common.errors import UserError
from ...common.lookahead import Mapper
from ...lod.build import Levels, Task, build_levels
from ...lod.runs import LINK, RECORD, Runs
from ...pgeo.layout import Entry
from ...pgeo.tables import PAGE
from ...pgeo.writer.pages import OWN_PAGE_BYTES, STORED, stored_chunk
from .journal import Journal

_RECORDS, _LINKS, _ENTRIES, _CHUNKS, _LEFT = 0, 1, 2, 3, range(4, 7)  # a record's parts
_Stored = tuple[bytes, Entry]


class Product(NamedTuple):
    records: Array
    links: Array
    chunks: Array  # with their addresses in the journal
    left: Callable[[], Runs]  # reads them from it
    left_count: int  # of their triangles


def produce(journal: Journal, key: bytes, make: Callable[[], Sequence[bytes]]) -> Product:
    """`make` gives what `parts_of` does."""
    entry, parts = journal.produce(key, make)
    entries = np.frombuffer(parts[_ENTRIES], PAGE)
    chunks = np.empty(len(entries), STORED)
    chunks[["stored", "size", "checksum"]] = entries
    chunks["address"] = entry.start_of(_CHUNKS) + start_offsets(entries["stored"])

    def left() -> Runs:
        if not (runs := Runs.parse(*journal.parts(entry, _LEFT))).is_sound():
            raise UserError("the journal of its build is damaged. Delete that, and build it again.")
        return runs

    records, links = np.frombuffer(parts[_RECORDS], RECORD), np.frombuffer(parts[_LINKS], LINK)
    return Product(records, links, chunks, left, len(Runs.parse(*parts[_LEFT.start :]).triangles))


def parts_of(levels: Levels, lz4_level: int, mapper: Mapper = map) -> list[bytes]:
    return _parts(levels, [*_stored(levels.chunks, lz4_level, mapper)])


def run_task(task: Task, lz4_level: int, mapper: Mapper = map) -> list[bytes]:
    begun: list[Iterator[_Stored]] = []
    levels = build_levels(task, mapper, lambda own: begun.append(_stored(own, lz4_level, mapper)))
    stored = [*itertools.chain(*begun)]
    stored += _stored(levels.chunks[len(stored) :], lz4_level, mapper)
    levels = levels._replace(chunks=())  # which frees them before the stored ones are joined
    return _parts(levels, stored)


def _stored(chunks: Sequence[bytes], lz4_level: int, mapper: Mapper) -> Iterator[_Stored]:
    store = functools.partial(stored_chunk, lz4_level=lz4_level)
    has_pages = max(map(len, chunks), default=0) >= OWN_PAGE_BYTES
    return (mapper if has_pages and len(chunks) < 256 else map)(store, chunks)


def _parts(levels: Levels, stored: list[_Stored]) -> list[bytes]:
    entries = np.array([entry for _, entry in stored], PAGE)
    return [
        *(table.tobytes() for table in (levels.records, levels.links, entries)),
        b"".join(data for data, _ in stored),
        *(table.tobytes() for table in levels.left),
    ]
