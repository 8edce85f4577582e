"""The file in which a build keeps its results, so that the next can go on where it stopped.

After a signature come records: a key, a count of parts, the parts' checksum, their sizes and the
parts. A key is a digest of all that its parts depend on, so a record is never out of date.
"""

import errno
import hashlib
import itertools
import os
import struct
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ...common.arrays import Array
from ...common.drafts import nameless_file, open_exclusively

_SIGNATURE = b"\x89PGEO journal 1\n"
_HEADER = struct.Struct("<16sII")
_MOST_PARTS = 64
_WORTH_KEEPING = 64 << 20  # bytes, which are some seconds of work


def key_of(description: object, *arrays: Array | bytes) -> bytes:
    """`description` is plain values, which have the same `repr` on every machine."""
    views = [memoryview(array) for array in arrays]
    digest = hashlib.sha256(repr([description, [view.shape for view in views]]).encode())
    for view in views:
        digest.update(view)
    return digest.digest()[:16]


class Entry(NamedTuple):
    """Where a record's parts are."""

    start: int
    sizes: tuple[int, ...]
    checksum: int

    def start_of(self, part: int) -> int:
        return self.start + sum(self.sizes[:part])


class Journal:
    """Any thread may use it."""

    def __init__(self, file: BinaryIO) -> None:
        """`file` is empty, or a journal. One that a crash cut short loses its last record."""
        self._file, self._lock = file, threading.Lock()
        self._entries, self.size = dict[bytes, Entry](), len(_SIGNATURE)
        length = file.seek(0, os.SEEK_END)
        while (found := self._record_at(self.size)) and found[1].start_of(_MOST_PARTS) <= length:
            self._entries[found[0]], self.size = found[1], found[1].start_of(_MOST_PARTS)
        file.seek(0)
        file.write(_SIGNATURE)
        file.truncate(self.size)

    def _record_at(self, start: int) -> tuple[bytes, Entry] | None:
        with suppress(struct.error):
            key, count, checksum = _HEADER.unpack(self.read(start, _HEADER.size))
            if 0 < count <= _MOST_PARTS:
                sizes = struct.unpack(f"<{count}Q", self.read(start + _HEADER.size, 8 * count))
                return key, Entry(start + _HEADER.size + 8 * count, sizes, checksum)
        return None

    def produce(
        self, key: bytes, make: Callable[[], Sequence[bytes]]
    ) -> tuple[Entry, Sequence[bytes]]:
        """The parts under this key, which are made unless the journal has them whole."""
        if entry := self._entries.get(key):
            parts: Sequence[bytes] = self.parts(entry, range(len(entry.sizes)))
            if _checksum(parts) == entry.checksum:
                return entry, parts
        parts = make()
        sizes, checksum = tuple(map(len, parts)), _checksum(parts)
        header = _HEADER.pack(key, len(parts), checksum) + struct.pack(f"<{len(parts)}Q", *sizes)
        with self._lock:
            self._file.seek(self.size)
            self._file.writelines(itertools.chain([header], parts))
            self._file.flush()
            self._entries[key] = entry = Entry(self.size + len(header), sizes, checksum)
            self.size = entry.start + sum(sizes)
        return entry, parts

    def parts(self, entry: Entry, numbers: range) -> list[bytes]:
        return [self.read(entry.start_of(number), entry.sizes[number]) for number in numbers]

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


def _checksum(parts: Sequence[bytes]) -> int:
    checksum = zlib.crc32(repr([*map(len, parts)]).encode())
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return checksum


def journal_path(cache: Path) -> Path:
    return cache.with_name(f"{cache.stem[:50]}.pgeo.journal")  # a name has at most 255 bytes


@contextmanager
def journal_of(cache: Path) -> Iterator[Journal]:
    """It is removed at the end, unless the build stops short with much done and room to keep it.

    If its name is taken, by another build or another kind of file, the build cannot be resumed.
    """
    path = journal_path(cache)
    if not (file := _open_own(path)):
        with nameless_file(path.parent) as file:
            yield Journal(file)
        return
    is_kept = False
    try:
        with file:
            journal = Journal(file)
            try:
                yield journal
            except BaseException as error:
                is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
                is_kept = journal.size >= _WORTH_KEEPING and not is_full
                raise
    finally:
        if not is_kept:
            with suppress(OSError):
                path.unlink()


def _open_own(path: Path) -> BinaryIO | None:
    try:
        file = open_exclusively(path)
    except OSError:
        return None
    if _SIGNATURE.startswith(file.read(len(_SIGNATURE))):
        return file
    file.close()
    return None
