"""Niantic's SPZ. Versions 1 to 3 are one gzip stream, and 4 has a Zstandard stream a table."""

import functools
import gzip
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase, FileIO
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ...common.errors import UserError
from ...common.sources import SourceFile
from ...model import harmonics
from ..scans import libraries
from .capture import Block, Capture, from_smallest_three, stretches

MAGIC, GZIP_MAGIC = b"NGSP", b"\x1f\x8b"

_HEADER = struct.Struct("<4sIIBBBB")
_CONTENTS_START, _ZSTANDARD_HEADER_BYTES = struct.Struct("<16xI"), 32
_PAIR = struct.Struct("<II")  # an extension's type and length
_STREAM_SIZES = struct.Struct("<QQ")  # compressed, and not
_HAS_EXTENSIONS = 2
_MOST_EXTENSION_BYTES = 1 << 20
_AXES_EXTENSION, _RIGHT_UP_BACK = 0xADBE0003, 4
_COLOR_SCALE = 0.15
_READ_BYTES = 1 << 20
_INCOMPLETE = "The download may be incomplete."


class _Header(NamedTuple):
    magic: bytes
    version: int
    splats: int
    degree: int
    fraction_bits: int
    flags: int
    streams: int

    @property
    def widths(self) -> dict[str, int]:
        """The bytes that a splat has in each table, in the file's order."""
        return {
            "positions": 6 if self.version == 1 else 9,
            "opacities": 1,
            "colours": 3,
            "scales": 3,
            "rotations": 3 if self.version < 3 else 4,
            "harmonics": 3 * harmonics.count_up_to(self.degree),
        }


def open_spz(file: SourceFile) -> Capture:
    """Read and check the header. The values are turned to Blender's axes, as its importer does."""
    with _plain_bytes(file) as stream:
        header = _read_header(stream)

    def blocks() -> Iterator[Block]:
        tables, extensions = _read_tables(file, header)
        decode = functools.partial(_decode, header, tables, _axes(extensions))
        return map(decode, stretches(header.splats))

    capture = Capture(f"SPZ {header.version}", header.splats, header.degree, blocks, [file])
    if header.version == 4:
        _stream_starts(file, header)
    return capture


@contextmanager
def _plain_bytes(file: SourceFile) -> Iterator[FileIO | BufferedIOBase]:
    """Open the file, through gzip if it has that round it."""
    is_gzip = file[:2] == GZIP_MAGIC
    with file.opened() as raw:
        try:
            yield gzip.GzipFile(fileobj=raw) if is_gzip else raw
        except EOFError:
            raise UserError(f"its gzip stream ends early. {_INCOMPLETE}") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise UserError(f"its gzip stream is damaged: {error}.") from None


def _read_header(stream: FileIO | BufferedIOBase) -> _Header:
    start = stream.read(_HEADER.size)
    if not start.startswith(MAGIC):
        raise UserError("this is not an SPZ file: it does not start with NGSP.")
    if len(start) < _HEADER.size:
        raise UserError(f"its header is cut short. {_INCOMPLETE}")
    header = _Header(*_HEADER.unpack(start))
    if not 1 <= header.version <= 4:
        raise UserError(f"it is SPZ version {header.version}, and versions 1 to 4 can be read.")
    if header.degree > harmonics.HIGHEST_DEGREE:
        raise UserError(f"its harmonics have degree {header.degree}, and SPZ allows 0 to 4.")
    return header


def _read_tables(file: SourceFile, header: _Header) -> tuple[list[Array], bytes]:
    """Return a uint8 table for each of the header's `widths`, and the extensions' records."""
    if header.version == 4:
        tables, extensions = _read_zstandard(file, header)
    else:
        with _plain_bytes(file) as stream:
            stream.read(_HEADER.size)
            tables = [_read_table(stream, header, name) for name in header.widths]
            extensions = stream.read(_MOST_EXTENSION_BYTES + 1)  # at the end, gzip checks its sum
    if len(extensions) > _MOST_EXTENSION_BYTES:
        raise UserError(
            f"it holds more than its header states, by over {_MOST_EXTENSION_BYTES:,} bytes."
        )
    return tables, extensions if header.flags & _HAS_EXTENSIONS else b""


def _read_table(stream: FileIO | BufferedIOBase, header: _Header, name: str) -> Array:
    table = np.empty((header.splats, header.widths[name]), np.uint8)
    rest = table.reshape(-1)
    while len(rest):
        if not (count := stream.readinto(rest[:_READ_BYTES].data)):
            raise UserError(f"its {name} end {len(rest):,} bytes early. {_INCOMPLETE}")
        rest = rest[count:]
    return table


def _stream_starts(file: SourceFile, header: _Header) -> tuple[list[int], int]:
    """Check version 4's table of contents. Returns where the streams start, and its own start."""
    sizes = [header.splats * width for width in header.widths.values() if width]
    if header.streams != len(sizes):
        raise UserError(f"it has {header.streams} streams, and its header needs {len(sizes)}.")
    (contents,) = _CONTENTS_START.unpack(file[: _CONTENTS_START.size].ljust(20, b"\xff"))
    starts = [contents + len(sizes) * _STREAM_SIZES.size]
    if contents < _ZSTANDARD_HEADER_BYTES or starts[0] > len(file):
        raise UserError(f"its table of contents is not in the file. {_INCOMPLETE}")
    listed = _STREAM_SIZES.iter_unpack(file[contents : starts[0]])
    for (stored, size), needed in zip(listed, sizes, strict=True):
        if size != needed:
            raise UserError(f"a stream has {size:,} bytes, and its splats need {needed:,}.")
        starts.append(starts[-1] + stored)
    if starts[-1] > len(file):
        raise UserError(f"the file ends {starts[-1] - len(file):,} bytes early. {_INCOMPLETE}")
    return starts[:-1], contents


def _read_zstandard(file: SourceFile, header: _Header) -> tuple[list[Array], bytes]:
    zstandard = libraries.require("zstandard", "SPZ 4", "Install it with pip.")
    (starts, contents), tables = _stream_starts(file, header), []
    with file.opened() as raw:
        for name, start in zip(header.widths, [*starts, len(file)], strict=False):
            raw.seek(start)
            stream = zstandard.ZstdDecompressor().stream_reader(raw, closefd=False)
            try:
                tables.append(_read_table(stream, header, name))
            except zstandard.ZstdError as error:
                raise UserError(f"the stream of its {name} is damaged: {error}.") from None
    end = min(contents, _ZSTANDARD_HEADER_BYTES + _MOST_EXTENSION_BYTES + 1)
    return tables, file[_ZSTANDARD_HEADER_BYTES:end]


def _axes(extensions: bytes) -> Array:
    """Return the matrix from the file's axes to Blender's: right, forward and up."""
    system, at = _RIGHT_UP_BACK, 0
    while at + _PAIR.size <= len(extensions):
        kind, length = _PAIR.unpack_from(extensions, at)
        at += _PAIR.size + length
        if kind == _AXES_EXTENSION and length == 4:
            system = int.from_bytes(extensions[at - length : at], "little") or _RIGHT_UP_BACK
    if system > 16:
        raise UserError(f"it names coordinate system {system}, and SPZ has 1 to 16.")
    # The bits of the number choose between: left and right; down and up; back and forward.
    # The second eight systems have their height last, and forward before back.
    right, up, depth, is_z_vertical = ((system - 1) >> bit & 1 for bit in range(4))
    if is_z_vertical:
        return np.diag([2.0 * right - 1, 1 - 2 * depth, 2 * up - 1])
    return np.array([[2.0 * right - 1, 0, 0], [0, 0, 2 * depth - 1], [0, 2 * up - 1, 0]])


def _decode(header: _Header, tables: list[Array], axes: Array, stretch: slice) -> Block:
    positions, opacities, colors, scales, rotations, bands = (table[stretch] for table in tables)
    full = np.float32(255)
    return Block(
        _positions(header, positions),
        scales / np.float32(16) - 10,
        np.roll(_rotations(rotations), 1, axis=1),
        (colors / full - 0.5) / np.float32(_COLOR_SCALE),
        opacities[:, 0] / full,
        (bands / np.float32(128) - 1).reshape(len(bands), bands.shape[1] // 3, 3),
        axes=axes,
    )


def _positions(header: _Header, rows: Array) -> Array:
    if header.version == 1:
        return rows.view("<f2")
    words = np.zeros((len(rows), 3, 4), np.uint8)
    words[..., 1:] = rows.reshape(-1, 3, 3)  # as the high bytes, which carry the sign
    positions: Array = words.view("<i4")[..., 0] * 2.0 ** -(header.fraction_bits + 8)
    return positions


def _rotations(rows: Array) -> Array:
    """Decode quaternions as (x, y, z, w)."""
    if rows.shape[1] == 3:
        vectors = rows / np.float32(127.5) - 1
        return np.column_stack([vectors, np.sqrt((1 - (vectors**2).sum(axis=1)).clip(0))])
    words = rows.view("<u4")
    fields = words >> np.array([20, 10, 0], np.uint32)  # each a sign and nine bits
    three = (fields & 511).astype(np.float32) / np.where(fields & 512, -511, 511).astype(np.float32)
    return from_smallest_three(three, words[:, 0] >> 30)
