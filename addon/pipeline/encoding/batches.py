"""Gather small pieces of work, so that they share the cost of the calls that do it."""

import functools
from collections.abc import Callable
from typing import Generic, TypeVar

from ...model.geometry import Geometry

T = TypeVar("T")
R = TypeVar("R")


class Batch(Generic[T, R]):
    """Gathers small items until they are worth some work, and then returns what does that."""

    def __init__(self, capacity: int, work: Callable[[list[T]], R]) -> None:
        self._capacity, self._work = capacity, work
        self._items, self._size = list[T](), 0

    def add(self, item: T, size: int) -> Callable[[], R] | None:
        self._items.append(item)
        self._size += size
        return self.rest() if self._size >= self._capacity else None

    def rest(self) -> Callable[[], R] | None:
        items, self._items, self._size = self._items, [], 0
        return functools.partial(self._work, items) if items else None


def size_of(geometry: Geometry) -> int:
    """Return the room that a mesh takes in a batch, in triangles or else in vertices."""
    return max(geometry.triangle_count, geometry.vertex_count)
