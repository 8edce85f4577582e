"""The size of a PNG, JPEG, WebP or KTX2 image, from the few bytes that state it."""

import struct
from pathlib import Path

from ..common.errors import UserError
from ..common.sources import SourceFile
from ..common.totals import Totals
from .gltf.images import media_type

_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}  # the markers that give a size
_JPEG_SEGMENTS = 1024  # that are looked at


def count_image(source: SourceFile | bytes | Path, start: int = 0) -> Totals:
    """Nothing if it is missing or damaged, since an import goes ahead without it."""
    try:
        width, height = _sides(SourceFile(source) if isinstance(source, Path) else source, start)
    except (OSError, UserError, struct.error):
        return Totals()
    return Totals(images=1, pixels=width * height)


def _sides(source: SourceFile | bytes, start: int) -> tuple[int, ...]:
    header = source[start : start + 32]
    match media_type(header):
        case "image/png":
            return struct.unpack_from(">2I", header, 16)
        case "image/ktx2":
            return struct.unpack_from("<2I", header, 20)
        case "image/webp":
            return _webp_sides(header)
        case "image/jpeg":
            return _jpeg_sides(source, start + 2)
    raise UserError("it is not an image.")


def _webp_sides(header: bytes) -> tuple[int, ...]:
    if header[12:16] == b"VP8X":
        return tuple(int.from_bytes(header[at : at + 3], "little") + 1 for at in (24, 27))
    if header[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", header, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    return tuple(side & 0x3FFF for side in struct.unpack_from("<2H", header, 26))


def _jpeg_sides(source: SourceFile | bytes, at: int) -> tuple[int, ...]:
    for _ in range(_JPEG_SEGMENTS):
        marker, length, height, width = struct.unpack(">xBHxHH", source[at : at + 9])
        if marker in _JPEG_FRAMES:
            return width, height
        at += 1 if marker == 0xFF else 2 + length  # a marker may follow any number of 0xFF
    raise UserError("it has no frame header.")
