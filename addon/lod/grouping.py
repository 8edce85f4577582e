"""Gather runs of triangles into groups that reach across the borders of the level before.

Those borders were locked, so they are denser than the cuts between runs of one group. Merging the
pairs that share most vertices therefore swallows them first, and the next round can simplify them.
"""

import itertools
from collections import Counter

import numpy as np

from ..common.arrays import Array

_HUB = 32  # a group with more neighbours than this is one


def regroup(
    places: list[Array], sizes: list[int], centres: Array, place_count: int, largest: int
) -> list[list[int]]:
    """Run numbers, group by group. `places` numbers the positions that each run touches."""
    members = {run: [run] for run in range(len(sizes))}
    size = dict(enumerate(sizes))
    shared = _shared_counts(places, place_count)
    while merged := _match(shared, size, largest):
        for gone, kept in merged.items():
            members[kept] += members.pop(gone)
            size[kept] += size.pop(gone)
        previous, shared = shared, Counter()
        for (a, b), count in previous.items():
            a, b = sorted((merged.get(a, a), merged.get(b, b)))
            if a != b:
                shared[a, b] += count

    # What is still small has no neighbour with room, or no neighbour at all: pack it by position.
    groups = [members[group] for group in members if size[group] > largest // 3]
    small = [group for group in members if size[group] <= largest // 3]
    room = 0
    for group in (small[index] for index in _z_order(centres[small])):
        if size[group] > room:
            groups.append([])
            room = largest
        groups[-1] += members[group]
        room -= size[group]
    return [sorted(group) for group in groups]


def borders(groups: list[list[Array]], place_count: int) -> Array:
    """A mask of the places that more than one group touches."""
    seen, shared = np.zeros((2, place_count), bool)
    for runs in groups:
        places = np.concatenate(runs, dtype=np.intp)
        shared[places[seen[places]]] = True
        seen[places] = True
    return shared


def _shared_counts(places: list[Array], place_count: int) -> Counter[tuple[int, int]]:
    """How many places pairs of runs share. Each place pairs its last run with the others."""
    touched = np.concatenate(places, dtype=np.intp)
    runs = np.repeat(np.arange(len(places), dtype=np.int32), list(map(len, places)))
    last = np.empty(place_count, np.int32)
    last[touched] = runs
    others = last[touched]
    shared = np.flatnonzero(others != runs)
    keys, counts = np.unique(
        runs[shared].astype(np.int64) << 32 | others[shared], return_counts=True
    )
    return Counter(
        {divmod(k, 2**32): n for k, n in zip(keys.tolist(), counts.tolist(), strict=True)}
    )


def _match(shared: Counter[tuple[int, int]], size: dict[int, int], largest: int) -> dict[int, int]:
    """Pair neighbours off, those with the longest border for their size first.

    A hub takes as many as it has room for, or it would need a round for each.
    """
    neighbour_counts = Counter(itertools.chain.from_iterable(shared))
    merged: dict[int, int] = {}
    grown: dict[int, int] = {}  # the new size of each that has taken another
    for a, b in sorted(shared, key=lambda pair: -shared[pair] / (size[pair[0]] + size[pair[1]])):
        kept, gone = (b, a) if neighbour_counts[b] > max(_HUB, neighbour_counts[a]) else (a, b)
        is_busy = kept in grown and neighbour_counts[kept] <= _HUB
        if is_busy or kept in merged or gone in merged or gone in grown:
            continue
        if (total := grown.get(kept, size[kept]) + size[gone]) <= largest:
            merged[gone], grown[kept] = kept, total
    return merged


def _z_order(points: Array) -> list[int]:
    if len(points) < 2:
        return list(range(len(points)))
    offsets = points - points.min(axis=0)
    cells = (offsets * (1023 / (offsets.max() or 1))).astype(np.int64)
    code = sum(((cells >> bit & 1) << 3 * bit + np.arange(3)).sum(axis=1) for bit in range(10))
    order: list[int] = np.argsort(code, kind="stable").tolist()
    return order
