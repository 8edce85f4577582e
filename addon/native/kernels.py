"""The loops that an import spends its time in, each native with a numpy twin of equal result."""

import functools

import numpy as np

from ..common.arrays import Array, in_range, non_degenerate, row_bytes
from .binding import has_contiguous_rows
from .library import available, require

_WORTH_A_CALL = 1000  # rows; numpy gathers fewer in less time than the binding takes


def dequantize(
    rows: Array,
    columns: tuple[int, ...],
    scale: tuple[float, ...],
    offset: tuple[float, ...],
    out: Array | None = None,
) -> Array:
    """`rows[:, columns] * scale + offset`, computed in doubles and rounded once to float32."""
    width, kind = len(columns), rows.dtype.char
    out = np.empty((len(rows), width), np.float32) if out is None else out
    if (
        (library := available())
        and 2 <= width <= 4
        and kind in "bBhHif"
        and has_contiguous_rows(rows)
    ):
        mapping = doubles(columns + scale + offset)
        library.call(
            "kernel_dequantize", out, rows, len(rows), rows.strides[0], ord(kind), mapping, width
        )
        return out
    with np.errstate(over="ignore", invalid="ignore"):
        for target, (source, factor, shift) in enumerate(zip(columns, scale, offset, strict=True)):
            out[:, target] = np.multiply(rows[:, source], factor, dtype=np.float64) + shift
    return out


@functools.lru_cache(maxsize=64)  # a file's meshes tend to share theirs
def doubles(values: tuple[float, ...]) -> Array:
    """Return the values as an array for a kernel to read, which other callers may share."""
    return np.array(values, np.float64)


def normalize(vectors: Array) -> Array:
    """Scale a contiguous float32 array of 3-vectors to unit length, in place. Zero stays zero."""
    if library := available():
        library.call("kernel_normalize", vectors, len(vectors))
        return vectors
    with np.errstate(over="ignore"):
        x, y, z = vectors.T
        length = np.sqrt(x * x + y * y + z * z)
        vectors *= np.divide(1, length, out=np.ones_like(length), where=length > 0)[:, None]
    return vectors


def farthest_distance(centre: Array, positions: Array) -> float:
    """The greatest distance from a point to contiguous float32 positions. NaN spreads."""
    if library := available():
        point = np.array(centre, np.float32)
        return library.call_float("kernel_farthest_distance", point, positions, len(positions))
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.linalg.norm(positions - centre, axis=1).max(initial=0))


def gather(rows: Array, indices: Array, out: Array | None = None) -> Array:
    """Return `rows[indices]`, for indices known to be in range. The result may be put in `out`."""
    library = available() if indices.size >= _WORTH_A_CALL else None
    if not (library and has_contiguous_rows(rows)):
        # `take` is faster, but first copies an array that is not contiguous.
        return rows.take(indices, axis=0) if rows.flags.c_contiguous else rows[indices]
    indices = np.ascontiguousarray(indices, np.int32)
    out = np.empty(indices.shape + rows.shape[1:], rows.dtype) if out is None else out
    size = rows.itemsize * (rows.shape[1] if rows.ndim == 2 else 1)
    library.call(
        "kernel_gather", out, rows, len(rows), size, rows.strides[0], indices, indices.size
    )
    return out


def copy_rows(out: Array, rows: Array) -> None:
    """Fill some columns of a table with the bytes of each of the 2-D rows."""
    count, size = (out := out.view(np.uint8)).shape
    rows = rows if has_contiguous_rows(rows) else row_bytes(rows)
    if count >= _WORTH_A_CALL and (library := available()):
        library.call("kernel_copy_rows", out, out.strides[0], rows, rows.strides[0], size, count)
    else:
        out[:] = rows.view(np.uint8)


def is_valid_and_compact(triangles: Array, vertex_count: int) -> bool:
    """Whether all int32 triangles are non-degenerate and in range, and use every vertex."""
    triangles, used = np.ascontiguousarray(triangles), np.zeros(vertex_count, bool)
    if library := available():
        return bool(
            library.call(
                "kernel_is_valid_and_compact", triangles, triangles.size, vertex_count, used
            )
        )
    if not (in_range(triangles, vertex_count) and non_degenerate(triangles).all()):
        return False
    used[triangles] = True
    return bool(used.all())


def triangle_edges(corners: Array, vertex_count: int) -> tuple[Array, Array]:
    """A triangle list's edges, sorted by (lower, higher) vertex, and the edge after each corner."""
    corners = np.ascontiguousarray(corners, np.int32)
    if not available():
        return distinct_pairs(corners, np.roll(corners.reshape(-1, 3), -1, axis=1).ravel())
    corner_edges = np.empty_like(corners)
    count = number_edges(corners, vertex_count, corner_edges, np.empty_like(corners))
    return edge_vertices(corners, corner_edges, np.empty((count, 2), np.int32)), corner_edges


def number_edges(corners: Array, vertex_count: int, out: Array, scratch: Array) -> int:
    """Fill `out` with the edge after each corner, and return the number of edges.

    This half of `triangle_edges` needs the library. All three arrays have an int32 for each corner.
    """
    ends = np.zeros(vertex_count + 1, np.int32)
    arguments = (out, corners, len(corners), vertex_count, ends, scratch)
    return require().call("kernel_number_edges", *arguments)


def edge_vertices(corners: Array, corner_edges: Array, out: Array) -> Array:
    """Fill `out` with the two vertices of each edge that `number_edges` found, and return it."""
    require().call("kernel_edge_vertices", out, len(out), corner_edges, corners, len(corners))
    return out


def distinct_pairs(first: Array, second: Array) -> tuple[Array, Array]:
    """The distinct unordered pairs in sorted order, and which of them each given pair is."""
    pairs = np.empty((len(first), 2), np.int32)  # as a little-endian key, the last column leads
    np.maximum(first, second, out=pairs[:, 0])
    np.minimum(first, second, out=pairs[:, 1])
    keys = pairs.view(np.int64).ravel()
    order = np.argsort(keys)
    keys = keys[order]
    new = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=new[1:])
    which = np.empty(len(keys), np.int32)
    which[order] = np.cumsum(new, dtype=np.int32) - 1
    return np.ascontiguousarray(keys[new].view(np.int32).reshape(-1, 2)[:, ::-1]), which


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Number the distinct rows of a uint8 table in order of first appearance.

    Returns the first row of each kind, and the kind of each row.
    """
    rows = np.ascontiguousarray(rows)
    count, size = rows.shape
    if library := available():
        first, kinds = np.empty(count, np.int32), np.empty(count, np.int32)
        return first[
            : library.call("kernel_distinct_rows", first, kinds, rows, count, size)
        ].copy(), kinds
    _, places, ranks = np.unique(rows.view(f"V{size}").ravel(), True, True)
    order = np.argsort(places)
    return places[order].astype(np.int32), np.argsort(order).astype(np.int32)[ranks]
