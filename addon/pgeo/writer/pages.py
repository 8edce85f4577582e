"""Lay chunks out in LZ4 pages, coarsest first."""

import functools
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import IO, NamedTuple

import numpy as np

from ...codec import lz4
from ...common.arrays import Array, start_offsets
from ...common.jobs import Job
from ...common.lookahead import Mapper, map_ahead
from ..layout import Entry
from ..tables import CHUNK, PAGE

FULL_DETAIL_RANK = 64
UNCOMPRESSED = 0  # in place of an LZ4 level
OWN_PAGE_BYTES = 8 << 10  # a smaller chunk shares its page
_SHARED_PAGE_BYTES = 64 << 10
_PAGES_AHEAD = 64

# A chunk that waits for its place. The address means something only to whoever keeps it.
STORED = np.dtype([("address", "<i8"), ("stored", "<u4"), ("size", "<u4"), ("checksum", "<u4")])
ChunkReader = Callable[[int, int], bytes]  # given its address and its stored size


def stored_chunk(chunk: bytes, lz4_level: int) -> tuple[bytes, Entry]:
    """One that fills a page is compressed at once. The others are, when their pages are known."""
    if len(chunk) < OWN_PAGE_BYTES:
        return chunk, Entry(len(chunk), len(chunk), 0)
    stored = chunk if lz4_level == UNCOMPRESSED else lz4.compress(chunk, lz4_level)
    return stored, Entry(len(stored), len(chunk), zlib.crc32(stored))


class Spooled(NamedTuple):
    start: int
    entry: Entry


class Spool:
    """Holds blocks in an empty temporary file until their order is known."""

    def __init__(self, file: IO[bytes], lz4_level: int) -> None:
        self._file, self.lz4_level = file, lz4_level

    def compress(self, blocks: list[bytes], mapper: Mapper = map) -> Iterator[Spooled]:
        """Start to compress blocks. Each is added when it is taken from the result."""
        stored = mapper(functools.partial(lz4.compress, level=self.lz4_level), blocks)
        return map(self.add, stored, map(len, blocks))

    def add(self, stored: bytes, size: int) -> Spooled:
        start = self._file.seek(0, os.SEEK_END)
        self._file.write(stored)
        return Spooled(start, Entry.of(stored, size))

    def read(self, block: Spooled) -> bytes:
        self._file.seek(block.start)
        return self._file.read(block.entry.stored)


class Pages:
    """The chunk and page tables. Lower ranks come first, and a page has only one whole rank."""

    def __init__(self, chunks: Array, ranks: Array, read: ChunkReader, spool: Spool) -> None:
        self._read, self._spool = read, spool
        is_own = chunks["size"] >= OWN_PAGE_BYTES
        order = np.lexsort((ranks, is_own, ranks.astype(int)))
        self._chunks, starts = chunks[order], start_offsets(chunks["size"][order])
        shelves = ranks[order].astype(np.int64) << 48 | starts // _SHARED_PAGE_BYTES
        opens_page = is_own[order] | (np.diff(shelves, prepend=-1) != 0)
        self._firsts, pages = np.flatnonzero(opens_page), np.cumsum(opens_page) - 1
        self._shared: dict[int, Spooled] = {}

        self.chunk_table = np.empty(len(chunks), CHUNK)
        self.chunk_table["page"][order], self.chunk_table["size"] = pages, chunks["size"]
        self.chunk_table["offset"][order] = starts - starts[self._firsts][pages]
        self.page_table = np.empty(len(self._firsts), PAGE)
        for name in Entry._fields:
            self.page_table[name] = self._chunks[name][self._firsts]

    def compress_shared(self, mapper: Mapper) -> Job[None]:
        """Complete the page table."""
        ends = np.append(self._firsts[1:], len(self._chunks))
        numbers = np.flatnonzero(self.page_table["size"] < OWN_PAGE_BYTES).tolist()
        pages = (b"".join(self._each(self._chunks[self._firsts[n] : ends[n]])) for n in numbers)

        def compressed(page: bytes) -> tuple[bytes, int]:
            return lz4.compress(page, self._spool.lz4_level), len(page)

        with closing(map_ahead(mapper, compressed, pages, _PAGES_AHEAD)) as results:
            for number, (stored, size) in zip(numbers, results, strict=True):
                self._shared[number] = block = self._spool.add(stored, size)
                self.page_table[number] = block.entry
                yield len(self._shared) / len(numbers)

    def stored(self) -> Iterator[bytes]:
        """Each page as the file has it."""
        places = self._chunks[["address", "stored"]][self._firsts].tolist()
        for number, place in enumerate(places):
            shared = self._shared.get(number)
            yield self._spool.read(shared) if shared else self._read(*place)

    def _each(self, chunks: Array) -> Iterator[bytes]:
        return map(self._read, chunks["address"].tolist(), chunks["stored"].tolist())
