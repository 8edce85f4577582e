"""Levels of detail for a point cloud. Each level adds points, so that none is stored twice.

Points are put in Z order. Each further bit of that order halves the cells of a grid, and a point
joins the first level at which it is the first of its cell, so any level covers the cloud evenly.
A level is cut into groups along that order, whose parents are those above that overlap them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..model.clouds import find_voids, sample_of, without_voids
from ..native import build_kernels, kernels
from .build import Levels
from .graph import SOURCE, UNTIED
from .runs import LINK, RECORD, Runs

_BITS = 21  # for each axis
_HALF_BITS = 11
_BLOCK = 1 << 16  # points whose keys are made at once
_FEWEST, _MOST = 64, 16_384  # points in a group
_GROUPS_A_LEVEL = 8  # at least, where it has enough points, so that a budget is nearly spent
_LEAST_GAIN = 0.4  # of the points so far, that a level adds

# Each number with two zeros after each of its bits.
_SPREAD = np.array([int("00".join(f"{n:b}"), 2) for n in range(1 << _HALF_BITS)], np.int64)


class _Level(NamedTuple):
    spacing: float  # between the points of this level and all above it
    groups: list[Array]  # of places in the Z order


class PointGroup(NamedTuple):
    members: Array
    level: int
    gap: float  # that is left between points while it is closed: its error and its loss
    children: list[int]


def point_groups(positions: Array) -> Iterator[PointGroup]:
    """The finest first, and numbered so."""
    keys, side = _z_order(positions)
    order, keys = _sorted(keys)
    levels = _levels(keys, side)
    del keys
    gaps, count = [side, *(level.spacing for level in levels)], 0
    children: list[list[int]] = [[] for _ in levels[-1].groups]
    for depth, (_, groups) in reversed(list(enumerate(levels))):
        for places, own in zip(groups, children, strict=True):
            yield PointGroup(order[places], len(levels) - 1 - depth, gaps[depth], own)
        children = _children(levels[depth - 1].groups, groups, count) if depth else []
        count += len(groups)


def point_levels(groups: Sequence[PointGroup], positions: Array, chunks: Sequence[bytes]) -> Levels:
    records, links = [], []
    for (members, level, gap, children), chunk in zip(groups, chunks, strict=True):
        bounds = level, 0, gap, gap, *build_kernels.enclose(kernels.gather(positions, members))
        records.append((0, len(members), 1 + len(children), len(chunk), UNTIED, bounds))
        links += [(source, 0) for source in (SOURCE, *children)]
    return Levels(np.array(records, RECORD), np.array(links, LINK), chunks, Runs.joined([]))


def _z_order(positions: Array) -> tuple[Array, float]:
    """Return a key for each point, and the side of the cube that the keys fill.

    Voids are closed first, or one stray point would leave the cloud only a few of the cells.
    """
    ends = np.array([(column.min(), column.max()) for column in positions.T]).T
    voids = find_voids(np.vstack([positions[sample_of(len(positions))], ends]))
    lows, highs = np.transpose([*map(without_voids, ends.T, voids)])
    side = float((highs - lows).max()) or 1
    keys = np.zeros(len(positions), np.int64)
    for start in range(0, len(keys), _BLOCK):
        block = np.s_[start : start + _BLOCK]
        for axis, column in enumerate(positions[block].T):
            distances = without_voids(column, voids[axis]) - lows[axis]
            cells = (distances * ((2**_BITS - 1) / side)).clip(0, 2**_BITS - 1).astype(np.int32)
            high, rest = cells >> _HALF_BITS, cells & ((1 << _HALF_BITS) - 1)
            keys[block] |= (_SPREAD[rest] | _SPREAD[high] << 3 * _HALF_BITS) << axis
    return keys, side


def _sorted(keys: Array) -> tuple[Array, Array]:
    """A stable order, and the keys in it. numpy's stable sort takes memory outside the limit."""
    order = np.argsort(keys).astype(np.int32)
    keys = keys[order]
    repeats = np.append(False, keys[1:] == keys[:-1])
    tied = np.flatnonzero(repeats | np.roll(repeats, -1))
    order[tied] = (
        np.sort(np.cumsum(~repeats[tied], dtype=np.int64) << 32 | order[tied]) & 0xFFFFFFFF
    )
    return order, keys


def _levels(keys: Array, side: float) -> list[_Level]:
    """The coarsest first. `keys` are sorted."""
    depths = np.zeros(len(keys), np.uint8)  # the bits that it takes to tell a point from the last
    depths[1:] = 3 * _BITS + 1 - np.frexp(keys[1:] ^ keys[:-1])[1].clip(max=3 * _BITS)
    totals = np.cumsum(np.bincount(depths)).tolist()
    levels, first, done = [], 0, 0
    least = min(len(keys) // 512, _MOST // 8)  # a group takes as long to load as 1,000 points
    for depth, total in enumerate(totals):
        if total - done >= max(_FEWEST, _LEAST_GAIN * done) or total == len(keys):
            members = np.flatnonzero((depths >= first) & (depths <= depth))
            size = np.clip(max(len(members) // _GROUPS_A_LEVEL, least), _FEWEST, _MOST)
            groups = np.array_split(members, -(-len(members) // size))
            levels.append(_Level(side / 2 ** (depth / 3), groups))
            first, done = depth + 1, total
    return levels


def _children(parents: list[Array], groups: list[Array], first_number: int) -> list[list[int]]:
    """For each of the parents, the numbers of the groups below that overlap its stretch."""
    starts = [members[0] for members in parents[1:]]
    found: list[list[int]] = [[] for _ in parents]
    for number, members in enumerate(groups, first_number):
        first, last = np.searchsorted(starts, (members[0], members[-1]), "right")
        for parent in range(first, last + 1):
            found[parent].append(number)
    return found
