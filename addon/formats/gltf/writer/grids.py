"""The integer grids that positions and UVs are stored on: the source's own, or else new ones."""

import functools
import math
import operator
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ....common.arrays import Array
from ....model.geometry import GridMatrix
from ....model.transform import Vector
from ....native.pack_kernels import Rounded, round_to_grid
from ..uv_transforms import UvTransform
from .streams import bounds_of
from .values import short

LARGEST = 2**16 - 1
_FINE = 256  # steps across a mesh, for its grid to take edited vertices too
_COARSER_BITS = 6  # than the scene has, at most, for a small mesh
_UV_TILES = 8  # UVs that span more get more bits


class Grid(NamedTuple):
    """Integer `q` stands for `origin + step * (turn @ q)`, in glTF's axes."""

    origin: Vector
    step: float
    turn: Array | None = None

    def matrix(self) -> Array:
        matrix = np.eye(4)
        matrix[:3, :3] = self.step * (np.eye(3) if self.turn is None else self.turn)
        matrix[:3, 3] = self.origin
        return matrix

    def steps(self, positions: Array) -> Array:
        return self.offsets(positions - np.array(self.origin))

    def rounded(self, positions: Array) -> Rounded:
        if self.turn is not None:
            return round_to_grid(self.steps(positions))
        (x, y, z), step = self.origin, self.step
        return round_to_grid(positions, (1 / step,) * 3, (-x / step, -y / step, -z / step))

    def offsets(self, vectors: Array) -> Array:
        return self.turned(vectors) / self.step

    def turned(self, vectors: Array) -> Array:
        return vectors if self.turn is None else vectors @ self.turn


def source_grid(
    matrices: list[GridMatrix], positions: Array, may_turn: bool
) -> tuple[Grid, Rounded] | None:
    """Return the first that most positions still lie on, and the positions on it.

    A skin can undo a turn, and a node should not.
    """
    for matrix in matrices:
        grid = _grid_of(matrix)
        if not grid or (grid.turn is not None and not may_turn):
            continue
        rounded = grid.rounded(positions)
        if shift := _shift_into_range(rounded, signed=True):
            if any(shift):
                grid = grid._replace(origin=tuple((grid.matrix() @ (*shift, 1))[:3].tolist()))
                rounded = grid.rounded(positions)._replace(strays=rounded.strays)
            return grid, rounded
    return None


@functools.lru_cache(maxsize=16)  # a file's meshes tend to share theirs
def _grid_of(rows: GridMatrix) -> Grid | None:
    """None unless the 3x4 matrix has cubic cells. Along the axes, their order does not matter."""
    matrix = np.array(rows)
    if not (step := float(np.linalg.norm(matrix[:, 0]))):
        return None
    origin, turn = tuple(matrix[:, 3].tolist()), matrix[:, :3] / step
    if not np.abs(turn.T @ turn - np.eye(3)).max() < 1e-5:
        return None
    if np.abs(turn).sum() < 3 + 1e-5:
        return Grid(origin, step)
    return Grid(origin, step, turn) if np.linalg.det(turn) > 0 else None


def _shift_into_range(rounded: Rounded, signed: bool) -> Vector | None:
    """Return what to take from values for 16 bits to hold them; None if they are off the grid."""
    whole, low, high, strays = rounded
    least, most = min(low), max(high)
    fits = (least >= 0 and most <= LARGEST) or (signed and least >= -(2**15) and most < 2**15)
    if strays or not fits:
        span = max(map(operator.sub, high, low))
        if not span <= LARGEST or strays > (0.4 * whole.size if span >= _FINE else 0):
            return None
    return (0.0,) * len(low) if fits else tuple(low)


def new_grids(bounds: list[tuple[Array, Array]], bits: int) -> list[Grid]:
    """One for all meshes, so that those which meet stay closed. A small one halves its steps."""
    if not bounds:
        return []
    lows, highs = np.array(bounds, float).transpose(1, 0, 2)
    origin = np.array([short(part) for part in lows.min(axis=0).tolist()], float)
    shared = short(float((highs - origin).max()) / (2**bits - 1) * (1 + 1e-7)) or 1.0
    grids = []
    for low, size in zip(lows, (highs - lows).max(axis=1).tolist(), strict=True):
        lacking = shared * 2 ** (bits - _COARSER_BITS) / size if size > 1e-30 else 1
        if lacking <= 1:
            grids.append(Grid(tuple(origin.tolist()), shared))
            continue
        step = shared / 2 ** math.ceil(math.log2(lacking))
        grids.append(Grid(tuple((origin + np.floor((low - origin) / step) * step).tolist()), step))
    return grids


def uv_steps(grid: UvTransform, uvs: Array) -> Array:
    """A UV grid is the transform from normalized shorts to the UVs."""
    steps: Array = (uvs - np.array(grid.offset)) @ np.linalg.inv(grid.linear()).T * LARGEST
    return steps


def rounded_uvs(grid: UvTransform, uvs: Array) -> Rounded:
    if grid.rotation:
        return round_to_grid(uv_steps(grid, uvs))
    (u, v), across, down = grid.offset, LARGEST / grid.scale[0], LARGEST / grid.scale[1]
    return round_to_grid(uvs, (across, down), (-u * across, -v * down))


def source_uv_grid(
    matrices: list[GridMatrix], uvs: Array, may_turn: bool
) -> tuple[UvTransform, Rounded] | None:
    """Return the one that the UVs lie on best, of those that the mesh had, and the UVs on it."""
    found = []
    for matrix in matrices:
        (a, b, u), (c, d, v) = matrix
        rotation = math.atan2(-c, a) if b or c else 0.0
        cos, sin = math.cos(rotation), math.sin(rotation)
        scale = ((cos * a - sin * c) * LARGEST, (sin * b + cos * d) * LARGEST)
        if not all(scale) or (rotation and not may_turn):
            continue
        grid = UvTransform((u, v), rotation, scale)
        rounded = rounded_uvs(grid, uvs)
        if (shift := _shift_into_range(rounded, signed=False)) is not None:
            miss = _mean_miss(uv_steps(grid, uvs)) if len(matrices) > 1 else 0
            if any(shift):
                grid = grid._replace(
                    offset=tuple((grid.offset + grid.linear() @ shift / LARGEST).tolist())
                )
                rounded = rounded_uvs(grid, uvs)
            found.append((round(miss, 2), grid, rounded))
    return min(found, key=lambda each: each[0])[1:] if found else None


def _mean_miss(steps: Array) -> float:
    return float(np.abs(steps - np.rint(steps)).mean())


def new_uv_grid(uvs: Iterable[Array], bits: int) -> UvTransform | None:
    """One for all that share a material. None if they span too many tiles for shorts."""
    lows, highs = np.array([bounds_of(each) for each in uvs], float).transpose(1, 0, 2)
    low = lows.min(axis=0)
    spans = highs.max(axis=0) - low
    steps = (2**bits - 1) * np.maximum(1, spans / _UV_TILES)
    if steps.max() > LARGEST:
        if spans.max() > _UV_TILES * 16:
            return None
        steps = steps.clip(max=LARGEST)
    scale = np.where(spans > 1e-20, spans, 1) * LARGEST / steps
    return UvTransform(tuple(map(short, low.tolist())), 0.0, tuple(map(short, scale.tolist())))
