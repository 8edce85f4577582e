"""The calls that build a cache: encoders, the simplifier and its helpers. They have no numpy twin.

Triangles are contiguous (count, 3) int32 arrays, and positions contiguous (count, 3) float32.
"""

import ctypes

import numpy as np

from ..arrays import Array
from .kernels import address
from .library import require

_LOCAL_WINDOW = 8  # vertices; measured to encode smaller than the codec's own 14
_ERROR_ABSOLUTE = 1 << 2
_NO_ERROR_LIMIT = 3e38


def encode_attributes(rows: Array) -> bytes:
    """A version 1 ATTRIBUTES stream of a uint8 table, 4 to 256 bytes wide in steps of 4."""
    library, rows = require(), np.ascontiguousarray(rows)
    out = np.empty(library.meshopt_encodeVertexBufferBound(*rows.shape), np.uint8)
    size = library.meshopt_encodeVertexBuffer(address(out), len(out), address(rows), *rows.shape)
    return out[:size].tobytes()


def encode_triangles(triangles: Array, vertex_count: int) -> bytes:
    """A version 1 TRIANGLES stream. It keeps the triangles' order, but may rotate each."""
    library = require()
    out = np.empty(library.meshopt_encodeIndexBufferBound(triangles.size, vertex_count), np.uint8)
    size = library.meshopt_encodeIndexBuffer(
        address(out), len(out), address(triangles), triangles.size
    )
    return out[:size].tobytes()


def local_order(triangles: Array, vertex_count: int) -> Array:
    """The same triangles, each next to those before it, so that they encode small."""
    out = np.empty_like(triangles)
    require().meshopt_optimizeVertexCacheFifo(
        address(out), address(triangles), triangles.size, vertex_count, _LOCAL_WINDOW
    )
    return out


def compact(indices: Array) -> tuple[Array, Array]:
    """The values in `indices` in order of first use, and `indices` renumbered to match."""
    bits = max(indices.size, 1).bit_length()
    local, used = np.empty_like(indices), np.empty(indices.size, np.int32)
    table = np.zeros(1 << bits, np.uint32)
    count = require().kernel_compact(
        address(local), address(used), address(indices), indices.size, address(table), bits
    )
    return used[:count].copy(), local


def split(triangles: Array, positions: Array, size: int) -> list[Array]:
    """The triangle numbers of each compact part, of about `size` and under 1.5 times that."""
    count = len(triangles)
    order, sizes = np.empty(count, np.int32), np.empty(count * 4 // size + 1, np.int32)
    items, scratch = np.empty((2, count, 16), np.uint8)
    parts = require().kernel_split(
        address(order),
        address(sizes),
        address(triangles),
        count,
        address(positions),
        size,
        address(items),
        address(scratch),
    )
    return np.split(order, np.cumsum(sizes[: parts - 1]))


def simplify(triangles: Array, positions: Array, locked: Array, target: int) -> tuple[Array, float]:
    """Collapse edges towards `target` triangles. Returns those, and an estimate of the error."""
    out, error = np.empty_like(triangles), ctypes.c_float()
    size = require().meshopt_simplifyWithAttributes(
        address(out),
        address(triangles),
        triangles.size,
        address(positions),
        len(positions),
        12,
        *(None, 0, None, 0),  # no attributes: the error is a distance
        address(locked),
        target * 3,
        _NO_ERROR_LIMIT,
        _ERROR_ABSOLUTE,
        ctypes.byref(error),
    )
    return out[: size // 3], error.value


def deviation(triangles: Array, positions: Array, floor: float) -> float:
    """The greatest distance from any of `positions` to the triangles, and at least `floor`."""
    boxes, kept = np.empty((len(triangles), 48), np.uint8), np.zeros(len(positions), np.uint8)
    distance: float = require().kernel_deviation(
        address(triangles),
        len(triangles),
        address(positions),
        len(positions),
        floor,
        address(boxes),
        address(kept),
    )
    return distance


def enclose(positions: Array) -> tuple[Array, float]:
    """A sphere round at least one position: its centre and its radius."""
    centre = np.empty(3, np.float32)
    radius: float = require().kernel_enclose(address(centre), address(positions), len(positions))
    return centre, radius
