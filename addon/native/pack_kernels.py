"""The native loops of packing a glTF file. They have no numpy twins."""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from .kernels import doubles
from .library import require

ON_GRID = 0.1  # of a step: more than float32 rounds by


class Rounded(NamedTuple):
    """Values as whole numbers of a grid's steps."""

    whole: Array  # float32
    low: list[float]  # of each column
    high: list[float]
    strays: int  # how many values were not on the grid


def encode_sequence(indices: Array, vertex_count: int) -> bytes:
    """An INDICES stream."""
    library, count = require(), indices.size
    out = np.empty(library.call("meshopt_encodeIndexSequenceBound", count, vertex_count), np.uint8)
    size = library.call("meshopt_encodeIndexSequence", out, len(out), indices, count)
    return out[:size].tobytes()


def strip_order(triangles: Array, vertex_count: int) -> Array:
    """The same triangles, in an order that suits a vertex cache and encodes small."""
    out = np.empty_like(triangles)
    require().call("kernel_strip_order", out, triangles, triangles.size, vertex_count)
    return out


def octahedral(normals: Array, bits: int) -> tuple[Array, Array]:
    """The (count, 2) codes nearest to unit normals, and the square of how far each misses."""
    codes, errors = np.empty((len(normals), 2), np.int32), np.empty(len(normals), np.float32)
    normals = np.ascontiguousarray(normals, np.float32)
    require().call("kernel_octahedral", codes, errors, normals, len(normals), bits)
    return codes, errors


def round_to_grid(
    rows: Array, scale: tuple[float, ...] = (), offset: tuple[float, ...] = ()
) -> Rounded:
    """Round `rows * scale + offset`, or the rows as they are if neither is given."""
    rows = np.ascontiguousarray(rows, np.float32)
    count, width = rows.shape
    mapping = doubles(scale + offset or (1,) * width + (0,) * width)
    whole, bounds = np.empty_like(rows), np.empty((2, width), np.float32)
    arguments = (whole, bounds, rows, count, width, mapping, ON_GRID)
    strays = require().call("kernel_round_to_grid", *arguments)
    low, high = bounds.tolist()
    return Rounded(whole, low, high, strays)


def mark_seams(
    is_apart: Array, rows: Array, corners: Array, leaders: Array, tolerance: float
) -> None:
    """Mark the corners whose row differs from that of their vertex's leading corner.

    Floats may differ by the tolerance.
    """
    are_floats = rows.dtype.kind == "f"
    rows = np.ascontiguousarray(rows, np.float32 if are_floats else None)
    require().call(
        "kernel_mark_seams",
        *(is_apart, rows, len(rows), rows.itemsize * rows.shape[1]),
        *(corners, leaders, len(leaders), are_floats, tolerance),
    )
