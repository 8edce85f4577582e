"""3D Tiles archives (.3tz), which are zip files. One is read as a folder of its own name."""

import functools
import os
import zipfile
import zlib
from pathlib import Path

import numpy as np

from ...common.arrays import Array
from ...common.errors import UserError
from ...common.named_files import NamedFiles
from ...common.sources import SourceFile
from ..scans.libraries import require
from .payloads import MAX_UNZIPPED, Payload

TILESET = "tileset.json"
_SIGNATURE = b"PK\3\4"
_LOCAL_HEADER = 30
_ZSTANDARD = 93  # among the methods of compression


class Archive:
    def __init__(self, file: SourceFile) -> None:
        self.file = file
        try:
            with file.opened() as stream, zipfile.ZipFile(stream) as listing:
                entries = listing.infolist()
        except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError, OverflowError):
            raise UserError("the archive is damaged. The download may be incomplete.") from None
        self.entries = {
            Path(entry.filename.replace("\\", "/").lstrip("/")): entry for entry in entries
        }
        # A tile is read in many small pieces, and then its neighbour is.
        self.contents = functools.lru_cache(maxsize=4)(self._unpacked)

    def _unpacked(self, entry: zipfile.ZipInfo) -> bytes:
        if entry.file_size > MAX_UNZIPPED:
            raise UserError(f"it unzips to more than {MAX_UNZIPPED:,} bytes.")
        whole, at = Payload(self.file), max(0, entry.header_offset)
        header = whole.part(at, _LOCAL_HEADER, "the archive")[:]
        at += _LOCAL_HEADER + int(np.frombuffer(header[-4:], "<u2").sum())  # its name and extras
        data = _decompressed(whole.part(at, entry.compress_size, "the archive")[:], entry)
        if (len(data), zlib.crc32(data)) != (entry.file_size, entry.CRC):
            raise UserError("it is damaged or encrypted in its archive.")
        return data


def _decompressed(data: bytes, entry: zipfile.ZipInfo) -> bytes:
    """Return at most one byte more than the entry promises, and nothing if it is damaged."""
    if entry.compress_type == zipfile.ZIP_STORED:
        return data
    if entry.compress_type == zipfile.ZIP_DEFLATED:
        try:
            return zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, entry.file_size + 1)
        except zlib.error:
            return b""
    if entry.compress_type != _ZSTANDARD:
        raise UserError(f"it is compressed by zip's method {entry.compress_type}. Unpack it first.")
    zstandard = require("zstandard", "Zstandard", "Install it, or unpack the archive.")
    try:
        return bytes(zstandard.ZstdDecompressor().stream_reader(data).read(entry.file_size + 1))
    except zstandard.ZstdError:
        return b""


class Member(SourceFile):
    """A file in an archive, which is unpacked when it is read."""

    def __init__(self, archive: Archive, entry: zipfile.ZipInfo, path: Path) -> None:
        self._archive, self._entry, self.path = archive, entry, path

    def __len__(self) -> int:
        return self._entry.file_size

    @property
    def on_disk(self) -> SourceFile:
        return self._archive.file

    def read_into(self, out: Array, start: int) -> Array:
        out[:] = np.frombuffer(self._archive.contents(self._entry), np.uint8, len(out), start)
        return out

    def check_unchanged(self) -> None:
        self._archive.file.check_unchanged()


class TileFiles(NamedFiles):
    """The files that a tileset names, where a path may lead through an archive."""

    @functools.cached_property
    def _archives(self) -> dict[Path, Archive]:
        return {}

    def note(self, path: Path) -> None:
        super().note(self._holder(path) or path)

    def check(self, path: Path) -> None:
        super().check(self._holder(path) or path)

    def check_buffer(self, path: Path) -> None:
        if self._holder(path):
            self.check(path)
        else:
            super().check_buffer(path)

    def open(self, path: Path) -> SourceFile:
        if not (holder := self._holder(path)):
            return SourceFile(path)
        if holder not in self._archives:
            self._archives[holder] = Archive(SourceFile(holder))
        archive, path = self._archives[holder], Path(os.path.normpath(path))
        if not (entry := archive.entries.get(path.relative_to(holder))):
            raise FileNotFoundError(path)
        return Member(archive, entry, path)

    def open_content(self, path: Path) -> SourceFile:
        """Open a tile or a tileset. An archive stands for the tileset in it."""
        file = self.open(path)
        if file.on_disk is not file or file[:4] != _SIGNATURE:
            return file
        try:
            return self.open(path / TILESET)
        except FileNotFoundError:
            raise UserError(f"the archive has no {TILESET} at its top.") from None

    def _holder(self, path: Path) -> Path | None:
        """Return the file that a path passes through as if it were a folder, if there is one."""
        for above in Path(os.path.normpath(path)).parents:
            if above in self._archives or os.path.isfile(above):
                return above
            if os.path.isdir(above):
                break
        return None
