"""The bytes of buffers. One that nothing reads, such as a fallback buffer, is never opened."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....common import files
from ....common.arrays import Array
from ....common.errors import UserError
from ....common.named_files import NamedFiles, NotAllowed
from ....common.records import Record
from ....common.sources import SourceFile
from . import uris
from .container import Container

Allocator = Callable[[int], Array]

# Small reads share a block, so that a file of many small meshes is not opened for each.
_SMALL_READ = 32 << 10
_BLOCK = 256 << 10
_BLOCKS_HELD = 32
_SMALL_BLOCK = 1 << 10  # for the end of one long stream and the start of the next


def in_memory(size: int) -> Array:
    return np.empty(size, np.uint8)


class Span(NamedTuple):
    """Bytes that have not been read yet."""

    source: SourceFile | bytes
    start: int
    size: int

    def part(self, start: int, end: int) -> "Span":
        return Span(self.source, self.start + start, end - start)


class Buffers:
    def __init__(self, container: Container, named: NamedFiles) -> None:
        self._container, self._named = container, named
        self._records = container.root.children("buffers", "buffer")
        self._spans: dict[int, Span] = {}
        self._block = functools.lru_cache(_BLOCKS_HELD)(_read_block)
        self.files = {container.file.path: container.file}

    def span(self, record: Record) -> Span:
        """The bytes that a record's buffer, byteOffset and byteLength name."""
        index = record.index("buffer", len(self._records))
        start = record.integer("byteOffset", 0)
        end = start + record.integer("byteLength")
        if index not in self._spans:
            self._spans[index] = self._find(index)
        if end > (size := self._spans[index].size):
            record.fail(f"it ends at byte {end:,}, and buffer {index} has {size:,}.")
        return self._spans[index].part(start, end)

    def read(self, span: Span, allocate: Allocator = in_memory) -> Array:
        """`allocate` provides the memory, if much is needed."""
        source, start, size = span
        if isinstance(source, bytes):
            return np.frombuffer(source, np.uint8)[start : start + size]
        if size > _SMALL_READ:
            return source.read_into(allocate(size), start)
        return self._from_block(source, start, size, _BLOCK, _SMALL_READ)

    def read_end(self, span: Span, start: int, end: int) -> Array:
        """A few bytes at either end. Next to a long span, a whole block would be read in vain."""
        source, first, size = part = span.part(start, end)
        if isinstance(source, bytes) or span.size <= _SMALL_READ or size > _SMALL_BLOCK:
            return self.read(part)
        return self._from_block(source, first, size, _SMALL_BLOCK, _SMALL_BLOCK)

    def _from_block(self, file: SourceFile, start: int, size: int, step: int, lap: int) -> Array:
        """Blocks overlap by `lap`, so that a small read lies wholly in the one where it starts."""
        block = self._block(file, start - start % step, step + lap)
        return np.frombuffer(block[start % step : start % step + size], np.uint8)

    def check_unchanged(self) -> None:
        for file in self.files.values():
            file.check_unchanged()

    def _find(self, index: int) -> Span:
        record, (file, _, binary) = self._records[index], self._container
        length = record.integer("byteLength")
        if "uri" not in record:
            if index or not binary:
                record.fail("it has no uri, and is not the binary chunk of a GLB.")
            span = Span(file, binary.start, binary.stop - binary.start)
        else:
            named = uris.resolve(record, file.path.parent)
            source = self._find_file(record, named, length) if isinstance(named, Path) else named
            span = Span(source, 0, len(source))
        if span.size < length:
            record.fail(
                f"it has {span.size:,} of its {length:,} bytes. The download may be incomplete."
            )
        return span.part(0, length)

    def _find_file(self, record: Record, path: Path, length: int) -> SourceFile:
        try:
            self._named.check_buffer(path)
            file = self.files.setdefault(path, self._named.open(path))
        except NotAllowed as error:
            record.fail(str(error))
        except FileNotFoundError:
            record.fail(f"the file {path.name!r} is missing. It belongs in {path.parent}.")
        except (OSError, UserError) as error:
            record.fail(f"{path.name!r} cannot be read: {getattr(error, 'strerror', error)}")
        if len(file) < length and (problem := files.identify_wrong_download(file[:256])):
            record.fail(f"{path.name!r}: {problem}")
        return file


def _read_block(file: SourceFile, start: int, size: int) -> bytes:
    return file[start : start + size]
