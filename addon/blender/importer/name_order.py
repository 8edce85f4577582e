"""The order in which to create many datablocks.

Blender keeps each kind sorted by name. To place a newcomer it steps back from the end, 512 at a
time, and then compares names forwards. So one that belongs at the very end costs 512 comparisons,
and one that belongs before the last 511 costs two.
"""

import bisect
from collections.abc import Iterable
from typing import TypeVar

from ...model.scene import Image, Material, Mesh, Node

Named = TypeVar("Named", Image, Material, Mesh, Node)
_STEP = 512


def by_name(items: Iterable[Named]) -> list[Named]:
    return sorted(items, key=_sort_key)


def quickest_order(ordered: list[Named]) -> list[Named]:
    """Of items that are sorted `by_name`. Namesakes keep their order, and so their numbers."""
    if len(ordered) < _STEP:
        return ordered
    split = bisect.bisect_right(ordered, _sort_key(ordered[-_STEP]), key=_sort_key)
    return ordered[split:] + ordered[:split]


def _sort_key(item: Image | Material | Mesh | Node) -> bytes:
    return item.name.encode().lower()
