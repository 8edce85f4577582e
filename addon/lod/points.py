"""Levels of detail for a point cloud. Each level adds points, so that none is stored twice.

Points are put in Z order. Each further bit of that order halves the cells of a grid, and a point
joins the first level at which it is the first of its cell, so any level covers the cloud evenly.
A level is cut into groups along that order, whose parents are those above that overlap them.
"""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..native import build_kernels, kernels
from .build import Encoded, Group, Mapper
from .graph import SOURCE
from .runs import Bounds, Part
from .surface import Patch, Surface

_BITS = 21  # for each axis
_HALF_BITS = 11
_FEWEST, _MOST = 64, 16_384  # points in a group
_GROUPS_A_LEVEL = 8  # at least, where it has enough points, so that a budget is nearly spent
_LEAST_GAIN = 0.4  # of the points so far, that a level adds

# Each number with two zeros after each of its bits.
_SPREAD = np.array([int("00".join(f"{n:b}"), 2) for n in range(1 << _HALF_BITS)], np.int64)


class _Level(NamedTuple):
    spacing: float  # between the points of this level and all above it
    groups: list[Array]  # of places in the Z order


def point_groups(
    surface: Surface,
    part: Part,
    encode: Callable[[Patch], Encoded],
    mapper: Mapper,
) -> Iterator[Group[Encoded]]:
    """The finest first. `error` is the gap that is left between points while a group is closed."""
    rows, positions = surface.points, surface.positions(surface.points)
    keys, side = _z_order(positions)
    order = np.argsort(keys, kind="stable").astype(np.int32)
    levels = _levels(keys[order], side)
    del keys
    gaps = [side, *(level.spacing for level in levels)]
    children: list[list[int]] = [[] for _ in levels[-1].groups]
    no_triangles = np.empty((0, 3), np.int32)

    def finish(depth: int, task: tuple[Array, list[int]]) -> Group[Encoded]:
        members, gap = order[task[0]], gaps[depth]
        sphere = build_kernels.enclose(kernels.gather(positions, members))
        return Group(
            part,
            encode(Patch(kernels.gather(rows, members), no_triangles, no_triangles[:, 0])),
            len(members),
            Bounds(len(levels) - 1 - depth, gap, gap, *sphere),
            [(source, 0) for source in (SOURCE, *task[1])],
            depth + _FEWEST.bit_length(),
        )

    for depth, (_, groups) in reversed(list(enumerate(levels))):
        yield from mapper(functools.partial(finish, depth), zip(groups, children, strict=True))
        children = _children(levels[depth - 1].groups, groups, part.group_count) if depth else []
        part.group_count += len(groups)


def _z_order(positions: Array) -> tuple[Array, float]:
    """A key for each point, and the side of the cube that the keys fill."""
    lows = [np.float64(column.min()) for column in positions.T]
    side = (
        max(float(column.max() - low) for column, low in zip(positions.T, lows, strict=True)) or 1
    )
    keys = np.zeros(len(positions), np.int64)
    for axis, (column, low) in enumerate(zip(positions.T, lows, strict=True)):
        cells = (np.subtract(column, low, dtype=float) * ((2**_BITS - 1) / side)).astype(np.int32)
        high, rest = np.divmod(cells, 1 << _HALF_BITS)
        keys |= (_SPREAD[rest] | _SPREAD[high] << 3 * _HALF_BITS) << axis
    return keys, side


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
