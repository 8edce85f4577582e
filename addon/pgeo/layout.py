"""A .pgeo file's header, and its directory of named sections. docs/format.md specifies them."""

import json
import struct
import zlib
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import numpy as np

from ..codec import lz4
from ..common import files
from ..common.arrays import Array
from ..common.errors import UserError
from ..common.records import Json, Record
from .tables import RECORDS

MAGIC = b"\x89PGEO\r\n\x1a"
VERSION = 3
DESCRIPTION, MATERIALS, IMAGES = "description", "materials", "images"

# Magic, version, the directory's checksum, stored size and size; then the checksum of all that.
_HEADER = struct.Struct("<8sIIQQ")
_CHECKSUM = struct.Struct("<I")
HEADER_BYTES = _HEADER.size + _CHECKSUM.size
_MAX_BLOCK_BYTES = 2**31 - 1


class NewerFormat(UserError):
    """A cache that a later release wrote."""


class Entry(NamedTuple):
    """What the file says of a block: a piece that is compressed and checked by itself."""

    stored: int
    size: int
    checksum: int

    @classmethod
    def of(cls, stored: bytes, size: int) -> Self:
        return cls(len(stored), size, zlib.crc32(stored))

    def read(self, file: BinaryIO, start: int) -> bytes:
        file.seek(start)
        return self.decode(file.read(self.stored))

    def decode(self, stored: bytes) -> bytes:
        if zlib.crc32(stored) != self.checksum or self.size > _MAX_BLOCK_BYTES:
            raise UserError("its checksum does not match.")
        return lz4.decompress(stored, self.size)


def json_bytes(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def pack_front(sections: Mapping[str, Sequence[Entry]], lz4_level: int) -> bytes:
    """The header and the directory. The sections' blocks must follow in this order."""
    listed = [
        {"name": name, "blocks": [e._asdict() for e in own]} for name, own in sections.items()
    ]
    text = json_bytes({"sections": listed})
    stored = lz4.compress(text, lz4_level)
    header = _HEADER.pack(MAGIC, VERSION, zlib.crc32(stored), len(stored), len(text))
    return header + _CHECKSUM.pack(zlib.crc32(header)) + stored


def read_front(file: BinaryIO, file_size: int) -> tuple[int, bytes]:
    """The format's version, and the block that follows the header."""
    start = file.read(HEADER_BYTES)
    if not start.startswith(MAGIC):
        problem = files.identify_wrong_download(start)
        raise UserError(problem or "this is not a paged-geometry cache.")
    if len(start) < HEADER_BYTES:
        raise UserError("the header is cut short.")
    _, version, checksum, stored_size, size = _HEADER.unpack_from(start)
    if version > VERSION:
        raise _newer(f"has format version {version}, and this release reads up to {VERSION}")
    if not version or start[_HEADER.size :] != _CHECKSUM.pack(zlib.crc32(start[: _HEADER.size])):
        raise UserError("the header is damaged.")
    if stored_size > file_size - len(start):
        raise UserError("the tables are cut short. The copy may be incomplete.")
    try:
        return version, Entry(stored_size, size, checksum).decode(file.read(stored_size))
    except UserError as error:
        raise UserError(f"the front of the file is damaged: {error}") from None


def check_length(end: int, file_size: int) -> None:
    if end > file_size:
        raise UserError(
            f"the file ends {end - file_size:,} bytes early. The copy may be incomplete."
        )


def _newer(reason: str) -> NewerFormat:
    return NewerFormat(f"this cache {reason}. Update Meshopt glTF, or build the cache again.")


class Sections:
    """The blocks that a directory lists. Each is read when it is asked for."""

    def __init__(self, path: Path, directory: Record, start: int) -> None:
        self.path, self.end, self.bytes_read = path, start, 0
        self.blocks: dict[str, list[tuple[int, Entry]]] = {}  # and where each starts
        for section in directory.children("sections", "section"):
            name = section.text("name")
            if section.flag("required") and name not in (*RECORDS, DESCRIPTION, MATERIALS, IMAGES):
                raise _newer(f"needs its section {name!r}, which this release does not know")
            for record in section.children("blocks", f"{section.where}, block"):
                entry = Entry(*map(record.integer, Entry._fields))
                self.blocks.setdefault(name, []).append((self.end, entry))
                self.end += entry.stored

    def block(self, name: str, number: int) -> bytes:
        if number >= len(self.blocks.get(name, ())):
            raise UserError(f"the section {name!r} has no block {number}.")
        start, entry = self.blocks[name][number]
        self.bytes_read += entry.stored
        try:
            with self.path.open("rb") as file:
                return entry.read(file, start)
        except UserError as error:
            raise UserError(f"the section {name!r} is damaged: {error}") from None

    def whole(self, name: str) -> bytes:
        return b"".join(self.block(name, n) for n in range(len(self.blocks.get(name, ()))))

    def table(self, name: str) -> Array:
        """Read a table, a block at a time, so that it is in memory only once."""
        entries = [entry for _, entry in self.blocks.get(name, ())]
        sizes = [min(entry.size, entry.stored * lz4.MAX_EXPANSION) for entry in entries]
        data = np.empty(sum(sizes), np.uint8)
        for number, (start, end) in enumerate(pairwise(accumulate(sizes, initial=0))):
            data[start:end] = np.frombuffer(self.block(name, number), np.uint8)
        if len(data) % RECORDS[name].itemsize:
            raise UserError(f"the section {name!r} ends in the middle of a record.")
        data.flags.writeable = False
        return data.view(RECORDS[name])
