"""How a point cloud is drawn."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from ..common.arrays import Array
from . import splats
from .geometry import POSITION, Geometry

# An attribute of a thinned cloud: how much each point's radius grows, as a multiple of itself.
POINT_GROWTH = "point_growth"
_SAMPLE = 4096
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_VOID_RATIO = 16
_OUTLIERS = 0.02  # of the points, at either end of a range
_LONE_RADIUS = 0.01


class Void(NamedTuple):
    """An empty stretch of an axis that is far longer than the cloud round it is wide."""

    start: float
    width: float


def sample_of(count: int) -> Array:
    """Return the numbers of a few thousand points from all parts of a cloud.

    They are unevenly spaced, since a regular step could always fall on one beam of a scanner.
    """
    step = count // _SAMPLE + 1
    slots = np.arange(count // step)
    picks: Array = slots * step + (slots * _GOLDEN_RATIO % 1 * step).astype(int)
    return picks


def find_voids(sample: Array) -> list[list[Void]]:
    """Return for each axis the voids that part stray points, or distant sites, from the rest."""
    ordered = np.sort(sample.T).astype(float)  # `np.unique` would load numpy's masked arrays
    places = [column[np.diff(column, prepend=-np.inf) > 0] for column in ordered]
    gaps = [np.diff(column) for column in places]
    # The cloud's size, were its widest gaps closed.
    size = max(float(np.sort(each)[: -1 - len(each) // 100].sum()) for each in gaps)
    return [
        [
            Void(column[at] + size / 2, widths[at] - size)  # a margin for points that were missed
            for at in np.flatnonzero(widths > (_VOID_RATIO * size or np.inf))
        ]
        for column, widths in zip(places, gaps, strict=True)
    ]


def without_voids(coordinates: Array, voids: list[Void]) -> Array:
    """Return one axis of a cloud as doubles, in the same order but with its voids closed."""
    closed = coordinates.astype(float)
    for start, width in reversed(voids):
        closed -= (closed - start).clip(0, width)
    return closed


class Cloud(NamedTuple):
    radius: float
    mixed: bool  # with faces or edges
    # The least and the greatest x, y, z and intensity, but for outliers. Older caches have none.
    ranges: tuple[float, ...] = ()
    is_splats: bool = False  # Gaussian ones

    @classmethod
    def of(cls, geometry: Geometry) -> Self:
        """At this radius, points spread over a surface touch, and a few are still only dots."""
        mixed = bool(len(geometry.corners) or len(geometry.loose_edges))
        if not (count := geometry.vertex_count):
            return cls(_LONE_RADIUS, mixed, (0.0,) * 8)
        picks = sample_of(count)
        sample = np.nan_to_num(geometry.attributes[POSITION].take(picks).values()).astype(float)
        voids = find_voids(sample)
        size = math.hypot(*map(np.ptp, map(without_voids, sample.T, voids)))
        radius = size * min(0.02, 0.7 / count**0.5) if size else _LONE_RADIUS
        intensity = geometry.attributes.get(measurement_named(geometry, "intensity"))
        strengths = intensity.take(picks).values() if intensity else np.zeros((len(picks), 1))
        ordered = np.sort(np.hstack([sample, np.nan_to_num(strengths)]), axis=0)
        outliers = int(_OUTLIERS * len(picks))
        ranges = tuple(ordered[[outliers, -1 - outliers]].ravel().tolist())
        if is_splats := splats.are_splats(geometry.attributes):
            radius = splats.typical_radius(geometry.attributes, picks) or radius
        return cls(radius, mixed, ranges, is_splats)

    def scaled(self, factor: float) -> Self:
        """Return the cloud in another unit of length."""
        factors = (factor, factor, factor, 1) * 2
        ranges = tuple(value * by for value, by in zip(self.ranges, factors, strict=False))
        return self._replace(radius=self.radius * factor, ranges=ranges)

    def heights(self, up: Array) -> tuple[float, float]:
        """Return the range of the points' dot products with a vector."""
        ends = np.reshape(self.ranges, (2, 4))[:, :3] * up
        return float(ends.min(axis=0).sum()), float(ends.max(axis=0).sum())

    @property
    def intensities(self) -> tuple[float, float]:
        return self.ranges[3], self.ranges[7]


def measurement_named(geometry: Geometry, word: str) -> str:
    """Return the name of the points' attribute of this meaning, or "" if they have none."""
    scalars = (
        name
        for name, attribute in geometry.attributes.items()
        if attribute.domain == "POINT" and attribute.kind in ("FLOAT", "INT", "INT8")
    )
    return spelling_of(word, scalars)


def spelling_of(word: str, names: Iterable[str]) -> str:
    """Find a word among names, also as CloudCompare's `scalar_Word` or glTF's `_WORD`."""
    return next((n for n in names if n.lower().removeprefix("scalar").lstrip("_") == word), "")
