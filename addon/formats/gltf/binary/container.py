"""Tell .glb from .gltf by content, and find the JSON and the binary chunk."""

import re
import struct
from pathlib import Path
from typing import NamedTuple

from ....common import files
from ....common.errors import UserError
from ....common.records import Record
from ....common.sources import SourceFile

_HEADER = struct.Struct("<4sII")
_CHUNK = struct.Struct("<I4s")


class Container(NamedTuple):
    file: SourceFile
    root: Record
    binary: slice | None  # where the GLB's binary chunk lies in the file


def open_container(source: Path | SourceFile) -> Container:
    data = SourceFile(source) if isinstance(source, Path) else source
    start = data[:256]
    text, binary = slice(None), None
    if start.startswith(b"glTF"):
        text, binary = _chunks(data)
    elif problem := files.identify_wrong_download(start):
        raise UserError(problem)
    elif start.startswith(b"\x89PGEO"):
        raise UserError("this is a cache, not a glTF file. Use File > Import > Paged Geometry.")
    elif not re.match(rb"[^{]{0,3}[\s\0]*\{", start):  # after any byte order mark
        raise UserError("this is not a glTF file: it starts with neither the GLB header nor JSON.")
    root = Record.parse(data[text].rstrip(b"\0 \t\r\n"), "the glTF document")
    if "asset" not in root:
        raise UserError("this is JSON but not glTF: it has no asset property.")
    version = root.child("asset").text("version")
    if version.partition(".")[0] != "2":
        raise UserError(f"this is glTF version {version!r}, and only version 2 can be read.")
    if not re.fullmatch(
        r"(2\.0+|[01]\.\d+)(\.\d+)?|2?", least := root.child("asset").text("minVersion")
    ):
        raise UserError(f"its minVersion is glTF {least}, and only 2.0 can be read.")
    return Container(data, root, binary)


def _chunks(data: SourceFile) -> tuple[slice, slice | None]:
    if len(data) < _HEADER.size:
        raise UserError("the GLB header is cut short. The download may be incomplete.")
    _, version, length = _HEADER.unpack(data[: _HEADER.size])
    if version != 2:
        raise UserError(f"the GLB header says version {version}, and only version 2 can be read.")
    if length > len(data):
        raise UserError(
            f"the GLB header promises {length:,} bytes, and the file has {len(data):,}. "
            "The download may be incomplete."
        )
    chunks: list[tuple[bytes, slice]] = []
    at = _HEADER.size
    while at + _CHUNK.size <= length and len(chunks) < 2:  # any later chunk is an extension's
        size, kind = _CHUNK.unpack(data[at : at + _CHUNK.size])
        at += _CHUNK.size + size
        if at > length:
            raise UserError(f"GLB chunk {len(chunks)} runs {at - length:,} bytes past the end.")
        chunks.append((kind, slice(at - size, at)))
    if not chunks or chunks[0][0] != b"JSON":
        raise UserError("the GLB does not start with a JSON chunk.")
    return chunks[0][1], dict(chunks).get(b"BIN\0")


def glb_blocks(text: bytes, binary: list[bytes]) -> list[bytes]:
    """The reverse: the pieces of a GLB file of this JSON and this data."""
    text, size = text + b" " * (-len(text) % 4), sum(map(len, binary))
    body = [_CHUNK.pack(len(text), b"JSON"), text]
    if size:
        body += [_CHUNK.pack(size + -size % 4, b"BIN\0"), *binary, bytes(-size % 4)]
    return [_HEADER.pack(b"glTF", 2, _HEADER.size + sum(map(len, body))), *body]
