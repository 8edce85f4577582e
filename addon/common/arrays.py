"""The array type, and the few array idioms that numpy lacks."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
_FEW_VALUES = 1 << 16


def start_offsets(sizes: Array) -> Array:
    """Where each piece starts when pieces of these sizes lie end to end."""
    starts: Array = np.cumsum(sizes, dtype=np.int64) - sizes
    return starts


def end_to_end(tables: Sequence[Array]) -> Array:
    """As `np.concatenate`, which is slow to compare the fields of thousands of small tables."""
    pieces = [np.ascontiguousarray(table).view(np.uint8) for table in tables]
    whole: Array = np.concatenate(pieces, axis=None).view(tables[0].dtype)
    return whole


def concatenated(pieces: Sequence[Array]) -> Array:
    """Concatenate arrays, without copying one that is alone."""
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def joined(chunks: list[Array]) -> Array:
    """Concatenate arrays and empty their list, so that the data is never in memory twice."""
    whole = np.empty((sum(map(len, chunks)), *chunks[0].shape[1:]), chunks[0].dtype)
    end = len(whole)
    while chunks:
        last = chunks.pop()
        whole[end - len(last) : end] = last
        end -= len(last)
    return whole


def spans(sizes: Array, room: int) -> list[slice]:
    """Batches of consecutive items that fit the room, or of one that does not."""
    ends, cuts = np.cumsum(sizes, dtype=np.int64), [0]
    while (start := cuts[-1]) < len(sizes):
        limit = ends[start] - sizes[start] + room
        cuts.append(max(start + 1, int(ends.searchsorted(limit, "right"))))
    return [slice(start, end) for start, end in itertools.pairwise(cuts)]


def row_bytes(rows: Array) -> Array:
    """A (count, bytes a row) uint8 array of the same data."""
    width = rows.dtype.itemsize * math.prod(rows.shape[1:])
    return np.ascontiguousarray(rows).reshape(-1).view(np.uint8).reshape(len(rows), width)


def all_finite(values: Array) -> bool:
    """Many values take two reductions, which unlike `isfinite` allocate nothing."""
    if values.dtype.kind != "f" or not values.size:
        return True
    if values.size <= _FEW_VALUES:
        return int(np.count_nonzero(np.isfinite(values))) == values.size
    return math.isfinite(values.min()) and math.isfinite(values.max())


def in_range(indices: Array, count: int) -> bool:
    if not indices.size:
        return True
    if indices.dtype == np.int32 and count <= 2**31:  # as unsigned, a negative one is too large
        return int(indices.view(np.uint32).max()) < count
    return bool(indices.min() >= 0 and indices.max() < count)


def non_degenerate(elements: Array) -> Array:
    """A mask of the triangles, or the edges, that name no vertex twice."""
    mask: Array = elements[:, 0] != elements[:, -1]
    for corner in range(1, elements.shape[1]):
        mask &= elements[:, corner] != elements[:, corner - 1]
    return mask


def connected_components(count: int, links: Array) -> Array:
    """For each of `count` items, the lowest that the (2, n) links connect it to."""
    labels, (one, other) = np.arange(count, dtype=np.int32), links
    while len(one):
        labels[np.maximum(one, other)] = np.minimum(one, other)
        while not np.array_equal(above := labels.take(labels), labels):
            labels = above
        one, other = labels.take(one), labels.take(other)
        apart = np.flatnonzero(one != other)[::-1]  # the last write wins, so the ends take turns
        one, other = one[apart], other[apart]
    return labels
