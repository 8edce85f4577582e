"""Coloured triangle meshes, and the noise that roughens them."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from glb import Array
from shapes import Random, unit

Vector = Sequence[float] | Array

_LATTICE = Random(0).uniform(-1, 1, 64**3).astype(np.float32)
_TWIST = np.array([(0, 0.8, 0.6), (-0.8, 0.36, -0.48), (-0.6, -0.48, 0.64)], np.float32)


class Surface(NamedTuple):
    points: Array
    faces: Array
    colors: Array  # linear

    def placed(self, at: Vector, turn: float = 0, tilt: float = 0) -> "Surface":
        """Tilted about Y, then turned about Z, then moved."""
        (c, s), (ct, st) = ((np.cos(angle), np.sin(angle)) for angle in (turn, tilt))
        matrix = np.array([(c * ct, -s, c * st), (s * ct, c, s * st), (-st, 0, ct)])
        return self._replace(points=self.points @ matrix.T + at)


def joined(surfaces: Sequence[Surface]) -> Surface:
    starts = np.cumsum([0, *(len(surface.points) for surface in surfaces)])
    return Surface(
        np.vstack([surface.points for surface in surfaces]),
        np.vstack([surface.faces + at for surface, at in zip(surfaces, starts, strict=False)]),
        np.vstack([surface.colors for surface in surfaces]),
    )


def quads(rows: int, columns: int, wrap: bool = False) -> Array:
    """The triangles of a grid of points. With `wrap`, the last column joins the first."""
    row, column = np.mgrid[: rows - 1, : columns - (not wrap)].reshape(2, -1)
    here, beside = row * columns + column, row * columns + (column + 1) % columns
    corners = (here, beside, beside + columns, here, beside + columns, here + columns)
    return np.column_stack(corners).reshape(-1, 3)


def normals(points: Array, faces: Array) -> Array:
    a, b, c = (points[faces[:, corner]] for corner in range(3))
    areas = np.cross(b - a, c - a).repeat(3, axis=0)
    sums = [np.bincount(faces.ravel(), areas[:, axis], len(points)) for axis in range(3)]
    return unit(np.column_stack(sums) + np.array([0, 0, 1e-15]))


def noise(points: Array) -> Array:
    """Value noise within (-1, 1), with features about a unit apart."""
    cells = np.floor(points)
    blend = (points - cells).T.astype(np.float32)
    blend = blend * blend * (3 - 2 * blend)
    x, y, z = (
        (((cell & 63) << shift, 1 - share), ((cell + 1 & 63) << shift, share))
        for cell, share, shift in zip(cells.T.astype(np.int32), blend, (0, 6, 12), strict=True)
    )
    corners = itertools.product(x, y, z)
    return np.asarray(sum(_LATTICE[i | j | k] * (u * v * w) for (i, u), (j, v), (k, w) in corners))


def fractal(points: Array, octaves: int, gain: float = 0.5, ridged: bool = False) -> Array:
    total = np.zeros(len(points))
    for octave in range(octaves):
        value = noise(points)
        total += gain**octave * (1 - 2 * abs(value) if ridged else value)
        points = points @ _TWIST * 2.03
    return total


def ramp(values: Array, start: float, end: float) -> Array:
    """A smooth step from 0 at `start` to 1 at `end`."""
    share = ((values - start) / (end - start)).clip(0, 1)
    return np.asarray(share * share * (3 - 2 * share))


def mixed(first: Vector, second: Vector, share: Array) -> Array:
    return np.asarray(first + np.subtract(second, first) * share[:, None])
