"""What a chunk holds: meshopt streams, each after its length."""

import struct
from collections.abc import Iterator

import numpy as np

from ..codec import decode
from ..common.arrays import Array, in_range
from ..common.errors import UserError
from ..lod.surface import Patch, vertex_ids
from ..native import build_kernels, kernels

_LENGTH = struct.Struct("<I")
_WIDEST_STREAM = 256
_ROTATIONS = np.array([[0, 1, 2], [1, 2, 0], [2, 0, 1]])


def encode_rows(rows: Array, effort: int = build_kernels.USUAL_EFFORT) -> bytes:
    """A uint8 table whose width is a multiple of 4."""
    slices = range(0, rows.shape[1], _WIDEST_STREAM)
    return _joined(
        [
            build_kernels.encode_attributes(rows[:, at : at + _WIDEST_STREAM], effort)
            for at in slices
        ]
    )


def decode_rows(chunk: memoryview, count: int, width: int) -> Array:
    streams = _streams(chunk)
    rows = _read_rows(streams, count, width)
    _check_finished(streams)
    return rows


def encode_points(rows: Array, effort: int = build_kernels.USUAL_EFFORT) -> bytes:
    """A group without triangles. native/src/encode.cpp writes the others."""
    rows = rows.copy()
    vertex_ids(rows)[:] -= np.arange(len(rows), dtype=np.int32)
    no_triangles = build_kernels.encode_triangles(np.empty((0, 3), np.int32), len(rows))
    return encode_rows(rows, effort) + _joined([no_triangles])


def decode_patch(
    chunk: memoryview, vertex_count: int, width: int, triangle_count: int, original_count: int
) -> Patch:
    streams = _streams(chunk)
    rows = _read_rows(streams, vertex_count, width)
    vertex_ids(rows)[:] += np.arange(len(rows), dtype=np.int32)
    triangles = _read_triangles(next(streams, b""), triangle_count)
    if not in_range(triangles, vertex_count):
        raise UserError("a triangle refers to a vertex that the page does not have.")
    codes = np.empty(0, np.int32)
    if original_count:
        codes = _read_rows(streams, original_count, 4).view(np.int32).ravel()
        turned = np.flatnonzero(codes & 3)
        order = _ROTATIONS[(codes[turned] & 3) % 3] + 3 * turned[:, None]
        triangles[turned] = kernels.gather(triangles.ravel(), order)
    moved = None
    if (stream := next(streams, None)) is not None:
        moved = decode(stream, vertex_count, 12, "ATTRIBUTES").view(np.float32).reshape(-1, 3)
    _check_finished(streams)
    return Patch(rows, triangles, (codes >> 2) + np.arange(len(codes), dtype=np.int32), moved)


def _read_rows(streams: Iterator[memoryview], count: int, width: int) -> Array:
    widths = (min(_WIDEST_STREAM, width - at) for at in range(0, width, _WIDEST_STREAM))
    parts = [decode(next(streams, b""), count, w, "ATTRIBUTES").reshape(count, w) for w in widths]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def _read_triangles(stream: bytes | memoryview, count: int) -> Array:
    return decode(stream, 3 * count, 4, "TRIANGLES").view(np.int32).reshape(-1, 3)


def _joined(streams: list[bytes]) -> bytes:
    return b"".join(_LENGTH.pack(len(stream)) + stream for stream in streams)


def _streams(chunk: memoryview) -> Iterator[memoryview]:
    while chunk:
        end = _LENGTH.size + int.from_bytes(chunk[: _LENGTH.size], "little")
        if end > len(chunk):
            raise UserError("a stream runs past the end of its chunk.")
        yield chunk[_LENGTH.size : end]
        chunk = chunk[end:]


def _check_finished(streams: Iterator[memoryview]) -> None:
    if next(streams, None) is not None:
        raise UserError("a chunk has more streams than its record says.")
