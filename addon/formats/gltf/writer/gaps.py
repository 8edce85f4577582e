"""Find surfaces that lie close over one another, as a marking does over a road."""

import itertools
from collections.abc import Iterator

import numpy as np

from ....common.arrays import Array, start_offsets

_MOST_PROBES = 8192  # triangles whose surroundings are searched
_MOST_IN_A_CELL = 64
_NOISE = 2.0**-21  # of the greatest coordinate: surfaces that are closer lie in one plane
_HASH = np.array([73856093, 19349663 * 2**16 + 1, 83492791 * 2**32 + 1])
_NEIGHBOURS = np.array(list(itertools.product((0, -1), repeat=3)))


def narrow_gaps(
    positions: Array, triangles: Array, owners: Array, reach: float
) -> tuple[Array, Array]:
    """Return pairs of triangles that are nearly parallel and within `reach`, and their distances.

    `owners` numbers each triangle's primitive, so that small ones get their share of the search.
    """
    corners = [positions[column] for column in triangles.T]
    lows, highs = np.minimum.reduce(corners) - reach, np.maximum.reduce(corners) + reach
    probes = _probes(triangles, owners, len(positions))
    centres = positions[triangles[probes]].mean(axis=1)
    found = np.concatenate(list(_boxes_around(centres, lows, highs)), axis=1)
    one, other = probes[found[0]], found[1]
    one, other = one[one != other], other[one != other]
    above, below = positions[triangles[one]], positions[triangles[other]]

    edges = np.roll(below, -1, axis=1) - below
    normals = np.cross(edges[:, 0], edges[:, 1])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-300)
    heights = np.einsum("nij,nj->ni", above - below[:, :1], normals)
    heights *= np.sign(heights[:, :1])
    gaps = heights.min(axis=1)
    noise = _NOISE * np.abs(above).max(axis=(1, 2))
    near = np.flatnonzero((gaps > noise) & (gaps < reach) & (heights.max(axis=1) < 3 * gaps))
    sides = np.cross(edges[near], above[near].mean(axis=1, keepdims=True) - below[near])
    near = near[(np.einsum("nij,nj->ni", sides, normals[near]) >= 0).all(axis=1)]
    return np.column_stack([one[near], other[near]]), gaps[near]


def _probes(triangles: Array, owners: Array, vertex_count: int) -> Array:
    """Choose some of each primitive, some at corners of loose pieces, and some from all over."""
    if len(triangles) <= _MOST_PROBES:
        return np.arange(len(triangles))
    uses = np.bincount(triangles.ravel(), minlength=vertex_count)
    kinds = (
        np.flatnonzero(np.diff(owners, prepend=-1)),
        np.flatnonzero((uses <= 2)[triangles].any(axis=1)),
        np.arange(len(triangles)),
    )
    shares = [kind[:: 3 * len(kind) // _MOST_PROBES + 1] for kind in kinds]
    return np.unique(np.concatenate(shares))


def _boxes_around(points: Array, lows: Array, highs: Array) -> Iterator[Array]:
    """Yield (2, n) numbers of points and of boxes around them, from a hash grid for each size."""
    sides = highs - lows
    levels = np.frexp(np.maximum(np.maximum(sides[:, 0], sides[:, 1]), sides[:, 2]))[1]
    for level in np.unique(levels).tolist():
        boxes = np.flatnonzero(levels == level)
        keys = np.floor(np.ldexp(lows[boxes], -level)).astype(np.int64) @ _HASH
        order = np.argsort(keys)
        boxes, keys = boxes[order], keys[order]
        cells = np.floor(np.ldexp(points, -level)).astype(np.int64) @ _HASH
        wanted = (cells[:, None] + _NEIGHBOURS @ _HASH).ravel()
        starts = np.searchsorted(keys, wanted)
        counts = (np.searchsorted(keys, wanted, "right") - starts).clip(max=_MOST_IN_A_CELL)
        point = np.repeat(np.arange(len(wanted)) // len(_NEIGHBOURS), counts)
        box = boxes[np.arange(len(point)) + np.repeat(starts - start_offsets(counts), counts)]
        for axis in range(3):
            along = points[point, axis]
            inside = (lows[box, axis] <= along) & (along <= highs[box, axis])
            point, box = point[inside], box[inside]
        yield np.array([point, box])
