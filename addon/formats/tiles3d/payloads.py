"""The bytes of a tile's content: a file, a part of one, or what a URI or gzip holds."""

import gzip
import io
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ...common.arrays import Array
from ...common.errors import UserError
from ...common.records import REQUIRED, Record
from ...common.sources import SourceFile
from ..gltf.binary import uris

MAX_UNZIPPED = 1 << 28


class Payload(SourceFile):
    """Reads like a file of its own. Its URIs start from the folder of `file`, which holds it."""

    def __init__(
        self, file: SourceFile, data: bytes | None = None, start: int = 0, size: int | None = None
    ) -> None:
        self.file, self.path = file, file.path
        self._data, self._start = data, start
        self._size = len(file if data is None else data) if size is None else size

    def __len__(self) -> int:
        return self._size

    @property
    def is_embedded(self) -> bool:
        return self._data is not None

    @property
    def on_disk(self) -> SourceFile:
        return self.file.on_disk

    def read_into(self, out: Array, start: int) -> Array:
        if self._data is None:
            return self.file.read_into(out, self._start + start)
        out[:] = np.frombuffer(self._data, np.uint8, len(out), self._start + start)
        return out

    def check_unchanged(self) -> None:
        self.file.check_unchanged()

    def part(self, start: int, size: int, what: str) -> "Payload":
        if (missing := start + size - len(self)) > 0:
            raise UserError(f"{what} ends {missing:,} bytes early. The download may be incomplete.")
        return Payload(self.file, self._data, self._start + start, size)

    def header(self, layout: str) -> tuple[int, ...]:
        """The numbers that follow the magic and the version, which must be 1."""
        fields = struct.Struct(f"<4sI{layout}")
        _, version, *numbers = fields.unpack(self.part(0, fields.size, "the header")[:])
        if version != 1:
            raise UserError(f"the header says version {version}, and only version 1 can be read.")
        return tuple(numbers)

    def unzipped(self) -> "Payload":
        """Tiles are often stored gzipped under their usual names, ready for a web server."""
        if self[:2] != b"\x1f\x8b":
            return self
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(self[:])).read(MAX_UNZIPPED + 1)
        except (OSError, EOFError, zlib.error):
            raise UserError("its gzip data is damaged.") from None
        if len(data) > MAX_UNZIPPED:
            raise UserError(f"it unzips to more than {MAX_UNZIPPED:,} bytes.")
        return Payload(self.file, data)


def locate(uri: str, holder: SourceFile, where: str) -> Payload | Path:
    """What a URI in the file `holder` names, unopened. A query is for a server, and is dropped."""
    if not uri.lower().startswith("data:"):
        uri = uri.partition("?")[0]
    found = uris.resolve(Record({"uri": uri}, where), holder.path.parent)
    return found if isinstance(found, Path) else Payload(holder, found)


def on_disk(sources: Iterable[SourceFile]) -> dict[Path, SourceFile]:
    """Return the files that hold these, by their paths."""
    return {source.on_disk.path: source.on_disk for source in sources}


def uri_of(record: Record) -> str:
    """Before 1.0, it was called url."""
    return record.text("url" if "url" in record and "uri" not in record else "uri", REQUIRED)
