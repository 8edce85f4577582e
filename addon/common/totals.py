"""How much a file holds, as far as its headers tell, and what opening it would take."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from . import memory
from .errors import counted

T = TypeVar("T")

# Blender's peak in a window, with the undo step and the viewport's own copy.
_TRIANGLE_BYTES, _POINT_BYTES, _PIXEL_BYTES = 300, 150, 4
_SPLAT_COPIES = 3  # the datablock's, the undo step's and the viewport's
_USABLE_MEMORY = 0.75  # the rest is for the system, and for Blender itself
_PATIENCE = 0.3  # seconds of counting, after which the rest is estimated


@dataclass(frozen=True)
class Totals:
    triangles: int = 0  # of each mesh once
    points: int = 0
    drawn_triangles: int = 0  # with every instance, as a budget counts them
    drawn_points: int = 0
    images: int = 0
    pixels: int = 0
    uncounted: int = 0  # the files whose share of these is an estimate
    splat_bytes: int = 0  # the shapes and harmonics of those points that are Gaussian splats

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*map(sum, zip(vars(self).values(), vars(other).values(), strict=True)))

    @classmethod
    def of_mesh(cls, triangles: int, points: int, copies: int = 1) -> "Totals":
        return cls(triangles, points, triangles * copies, points * copies)

    def instanced(self, copies: int) -> "Totals":
        triangles, points = self.drawn_triangles * copies, self.drawn_points * copies
        return replace(self, drawn_triangles=triangles, drawn_points=points)

    @property
    def texture_bytes(self) -> int:
        return self.pixels * _PIXEL_BYTES

    def memory(self, triangle_budget: int = 0, point_budget: int = 0, texture_mb: int = 0) -> int:
        """Roughly the bytes that Blender needs for it. A budget of 0 is none."""
        point_bytes = _POINT_BYTES + _SPLAT_COPIES * self.splat_bytes // max(1, self.points)
        return (
            min(self.triangles, triangle_budget or self.triangles) * _TRIANGLE_BYTES
            + min(self.points, point_budget or self.points) * point_bytes
            + min(self.texture_bytes, texture_mb << 20 or self.texture_bytes)
        )


def fits_in_memory(size: int) -> bool:
    return size <= _USABLE_MEMORY * memory.installed_bytes()


def size_in_words(size: int) -> str:
    return f"{size / 2**30:,.1f} GB" if size >= 2**30 else f"{max(1, round(size / 2**20)):,} MB"


def sum_quickly(files: Sequence[T], count: Callable[[T], Totals]) -> Totals:
    """Exact if there is time to count them all, and else scaled up from a random sample."""
    deadline, total = time.monotonic() + _PATIENCE, Totals()
    for done, file in enumerate(random.Random(0).sample(files, len(files))):
        if done and time.monotonic() > deadline:
            scaled = Totals(*(value * len(files) // done for value in vars(total).values()))
            return scaled + Totals(uncounted=len(files) - done)
        total += count(file)
    return total


def geometry_in_words(triangles: int, points: int) -> str:
    parts = [counted(triangles, "triangle")] if triangles or not points else []
    return ", ".join([*parts, counted(points, "point")] if points else parts)
