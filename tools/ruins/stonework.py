"""Weathered blocks, columns and boulders."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glb import Array
from shapes import Random, unit

from .surfaces import Surface, Vector, fractal, joined, mixed, noise, normals, quads, ramp

LIMESTONE, GREY_ROCK, CLAY = (0.52, 0.385, 0.23), (0.36, 0.31, 0.24), (0.45, 0.17, 0.07)
DRUM_HEIGHT, DRUMS, CAPITAL_HEIGHT = 0.9, 6, 0.7
COLUMN_HEIGHT = DRUMS * DRUM_HEIGHT + CAPITAL_HEIGHT
_FLUTES = 20


@dataclass
class Mason:
    rng: Random
    detail: float  # 1 puts vertices a centimetre or a few apart

    def block(self, size: Vector, spacing: float = 0.03, wear: float = 1) -> Surface:
        """Standing on the origin, with chipped edges."""
        half = np.divide(size, 2)
        cube, faces = _cube(*(self._steps(side, spacing) for side in size))
        points, seed = cube * half, self._seed()
        chips = ramp(fractal((points + seed) * 1.5, 4, 0.6), -0.1, 1.1)
        radius = (wear * (0.025 + 0.3 * chips)).clip(max=0.9 * half.min())[:, None]
        core = points.clip(radius - half, half - radius)
        points = core + radius * unit(points - core)
        return self._weathered(points + half * (0, 0, 1), faces, LIMESTONE)

    def boulder(self, radius: float, spacing: float) -> Surface:
        """A ball that random planes have cut into."""
        cube, faces = _cube(*[self._steps(1.5 * radius, spacing)] * 3)
        ball, planes = unit(cube), unit(self.rng.normal(size=(16, 3)))
        reach = (ball @ planes.T / self.rng.uniform(0.6, 1, 16)).max(axis=1).clip(0.8)
        reach *= 1 + 0.08 * fractal(ball * 2 + self._seed(), 4)
        points = ball / reach[:, None] * radius * self.rng.uniform((0.8, 0.8, 0.5), (1.3, 1.1, 0.8))
        return self._weathered(points, faces, GREY_ROCK if radius > 0.6 else LIMESTONE)

    def drum(self, number: int = 0, is_broken: bool = False) -> Surface:
        """One piece of a fluted shaft, which tapers."""
        low, high = (0.58 - 0.022 * n for n in (number, number + 1))
        profile = [(0, 0), (low, 0), (high, DRUM_HEIGHT), (0, DRUM_HEIGHT)]
        points, faces = self._turned(profile, 0.016)
        seed, height = self._seed(), points[:, 2]
        flutes = abs(np.sin(np.arctan2(points[:, 1], points[:, 0]) * _FLUTES / 2))
        joint = np.minimum(height, DRUM_HEIGHT - height)
        chips = ramp(fractal((points + seed) * 2.5, 3), 0, 1)
        worn = ramp(fractal((points + seed) * 1.2, 4, 0.6), 0.35, 0.6)
        lost = 0.075 * np.maximum(flutes, worn) + (0.04 + 0.14 * chips) * np.exp(
            -joint / (0.012 + 0.1 * chips)
        )
        points[:, :2] *= 1 - lost[:, None]
        if is_broken:
            points[:, 2] *= 0.75 + 0.35 * fractal(points * (1.3, 1.3, 0) + seed, 4)
        return self._weathered(points, faces, LIMESTONE)

    def capital(self) -> Surface:
        profile = [(0, 0), (0.43, 0), (0.45, 0.08), (0.6, 0.2), (0.72, 0.33), (0.7, 0.4), (0, 0.4)]
        cushion = self._weathered(*self._turned(profile, 0.02), LIMESTONE)
        return joined([cushion, self.block((1.5, 1.5, 0.3), 0.02).placed((0, 0, 0.4))])

    def column(self, drums: int = DRUMS) -> Surface:
        """With fewer drums it is a stump."""
        pieces = [
            self.drum(n, is_broken=n == drums - 1 < DRUMS - 1).placed(
                (*self.rng.normal(0, 0.012, 2), n * DRUM_HEIGHT), self.rng.normal(0, 0.02)
            )
            for n in range(drums)
        ]
        if drums == DRUMS:
            pieces.append(self.capital().placed((0, 0, DRUMS * DRUM_HEIGHT)))
        return joined(pieces)

    def jar(self) -> Surface:
        height = np.linspace(0, 1, 40)
        belly = 0.16 + 0.3 * np.sin(np.pi * height**1.4) ** 0.9
        lip = [(0.17, 1.16), (0.24, 1.2), (0.24, 1.25), (0.15, 1.25), (0.12, 1), (0, 0.8)]
        points, faces = self._turned([(0, 0), *zip(belly, 1.1 * height, strict=True), *lip], 0.007)
        bands = ramp(np.sin(points[:, 2] * 60), 0.3, 0.9) * (abs(points[:, 2] - 0.8) < 0.16)
        points[:, :2] *= 1 + 0.025 * bands[:, None]
        return self._weathered(points, faces, CLAY, depth=0.25)

    def _turned(self, profile: Sequence[Vector], spacing: float) -> tuple[Array, Array]:
        """A profile of radii and heights, which starts and ends on the axis."""
        radii, heights = np.array(profile).T
        along = np.cumsum([0, *np.hypot(np.diff(radii), np.diff(heights))])
        at = np.linspace(0, along[-1], self._steps(along[-1], spacing) + 3)
        radius, height = np.interp(at, along, radii).clip(1e-3), np.interp(at, along, heights)
        sides = self._steps(2 * np.pi * radii.max(), spacing) + 4
        ring = np.outer(radius, np.exp(2j * np.pi * np.arange(sides) / sides)).ravel()
        points = np.column_stack([ring.real, ring.imag, height.repeat(sides)])
        return points, quads(len(at), sides, wrap=True)

    def _weathered(self, points: Array, faces: Array, color: Vector, depth: float = 1) -> Surface:
        """Pitted along its bedding, streaked by rain, and with lichen on top."""
        at, outward = points + self._seed(), normals(points, faces)
        soft = ramp(fractal(at * (1.2, 1.2, 3), 3), -0.3, 0.8)
        grain = fractal(at * (9, 9, 17), 3, 0.7)
        pits = ramp(grain, 0.1, 0.9) * (0.2 + soft)
        points = points - outward * (depth * (0.022 * pits + 0.012 * soft))[:, None]
        colors = mixed(color, np.multiply(color, (0.92, 0.74, 0.55)), soft)
        streaks = ramp(fractal(at * (4, 4, 0.5), 4, 0.7), 0.1, 1.1)
        colors = mixed(colors, (0.13, 0.115, 0.1), 0.75 * streaks)
        lichen = ramp(noise(at * 2) + 0.6 * grain + 0.5 * outward[:, 2], 0.65, 0.95)
        colors = mixed(colors, (0.27, 0.26, 0.19), 0.7 * lichen)
        shade = self.rng.uniform(0.85, 1.12) * (1 - 0.4 * pits - 0.08 * grain)
        return Surface(points, faces, colors * shade[:, None])

    def _steps(self, length: float, spacing: float) -> int:
        return max(2, round(length / spacing * self.detail))

    def _seed(self) -> Array:
        return self.rng.uniform(0, 60, 3)


@functools.cache
def _cube(*steps: int) -> tuple[Array, Array]:
    """A closed grid from -1 to 1, with this many steps along each axis."""
    sides, faces, start = [], [], 0
    for axis, is_far in np.ndindex(3, 2):
        rows, columns = steps[(axis + 2) % 3] + 1, steps[(axis + 1) % 3] + 1
        row, column = np.mgrid[:rows, :columns].reshape(2, -1)
        side = np.column_stack([np.full_like(row, is_far * steps[axis]), column, row])
        sides.append(np.roll(side, axis, axis=1))
        faces.append(start + quads(rows, columns)[:, :: 1 if is_far else -1])
        start += rows * columns
    cells = np.vstack(sides)
    keys = cells @ (1, 1 << 10, 1 << 20)
    _, kept, welded = np.unique(keys, return_index=True, return_inverse=True)
    return 2 * cells[kept] / steps - 1, welded[np.vstack(faces)]
