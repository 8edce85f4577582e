"""Triangulate polygons of any shape, many at once."""

import numpy as np

from ..common.arrays import Array


def ear_clipped(polygons: Array) -> Array:
    """Return (polygons, n - 2, 3) corner numbers, given (polygons, n, 3) positions."""
    count, size, _ = polygons.shape
    points = _flattened(polygons.astype(float))
    following = np.tile(np.roll(np.arange(size), -1), (count, 1))
    remaining = np.ones((count, size), bool)
    triangles = np.empty((count, size - 2, 3), np.int32)
    first, done, failures = np.zeros((3, count), int)
    while len(faces := np.flatnonzero(done < size - 2)):
        tip = following[faces, first[faces]]
        corners = np.column_stack([first[faces], tip, following[faces, tip]])
        is_ear = _is_ear(points[faces], remaining[faces], corners)
        is_ear |= failures[faces] >= size - done[faces]  # a polygon that crosses itself has none
        cut = faces[is_ear]
        triangles[cut, done[cut]] = corners[is_ear]
        following[cut, first[cut]], remaining[cut, tip[is_ear]] = corners[is_ear, 2], False
        done[cut] += 1
        failures[faces] = np.where(is_ear, 0, failures[faces] + 1)
        first[faces] = np.where(is_ear, corners[:, 2], tip)
    return triangles


def _flattened(polygons: Array) -> Array:
    """Return them in 2D, seen from the side from which they run anticlockwise."""
    polygons = polygons - polygons[:, :1]
    normals = np.cross(polygons, np.roll(polygons, -1, axis=1)).sum(axis=1)
    axis = np.abs(normals).argmax(axis=1)[:, None]
    is_upright = np.take_along_axis(normals, axis, axis=1) >= 0
    columns = (axis + np.where(is_upright, (1, 2), (2, 1))) % 3
    return np.take_along_axis(polygons, columns[:, None], axis=2)


def _is_ear(points: Array, remaining: Array, corners: Array) -> Array:
    """Tell whether each polygon's three corners turn left, with no other in or on the triangle."""
    triangle = np.take_along_axis(points, corners[:, :, None], axis=1)
    edges = (np.roll(triangle, -1, axis=1) - triangle)[:, :, None]
    offsets = points[:, None] - triangle[:, :, None]
    sides = edges[..., 0] * offsets[..., 1] - edges[..., 1] * offsets[..., 0]
    is_inside = remaining & (sides >= 0).all(axis=1) & offsets.any(axis=3).all(axis=1)
    is_ear: Array = (sides[np.arange(len(points)), 0, corners[:, 2]] > 0) & ~is_inside.any(axis=1)
    return is_ear
