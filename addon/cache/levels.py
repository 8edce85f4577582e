"""Build a surface's level-of-detail graph, as Nanite and meshoptimizer's clusterlod.h do.

Each round gathers the live *runs* of triangles into *groups*, simplifies each group with its
border locked, and splits the result into new runs. A group and the runs made from it have the same
border, so either can stand in for the other without a crack.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, proper
from ..errors import UserError
from ..native import building, kernels
from . import chunks, grouping
from .format import SOURCE
from .pages import Block
from .surface import Surface

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]  # `map`, or a pool's

_GROUP_TRIANGLES = 8192
_RUN_TRIANGLES = 1024
_FEWEST_TRIANGLES = 24
_STEP = 0.5
_FINE_STEP = 0.75  # where one or two groups are the whole mesh, halves are too coarse for a budget
_STALLED = 0.85
_LARGEST_COORDINATE = 1e15  # the squares of distances must fit a float


class Bounds(NamedTuple):
    """What a group's parents must exceed: they are coarser, wronger and enclose it."""

    level: int
    error: float
    centre: Array
    radius: float


@dataclass(slots=True)
class Run:
    wedges: Array
    triangles: Array  # indices into `wedges`
    places: Array  # for each wedge, a number that it shares with those at the same position
    centre: Array
    numbers: Array | None = None  # in the source, if these are its own triangles
    source: int = SOURCE
    below: Bounds | None = None  # of the group that it was simplified from


class Group(NamedTuple):
    block: Block
    vertex_count: int
    bounds: Bounds  # the error is that of its simplification, and infinite for a root
    runs: list[tuple[int, int]]  # each one's source and number of triangles
    rank: int  # lower for the coarser levels


def build(
    surface: Surface, lz4_level: int, fine: bool, simplify: bool, mapper: Mapper
) -> Iterator[Group]:
    """The groups, each after those that its runs came from. `mapper` does not affect the result."""
    if not len(surface.triangles):
        return
    builder = _Builder(surface, lz4_level, mapper)
    groups, count = [[run] for run in builder.first_runs], 0
    del builder.first_runs
    while True:
        total = _size([run for group in groups for run in group])
        if not simplify or total <= _FEWEST_TRIANGLES:
            yield from mapper(functools.partial(builder.root, rank=total.bit_length()), groups)
            return
        locked = None
        if len(groups) > 1:
            locked = grouping.borders([[r.places for r in g] for g in groups], builder.place_count)
        step = _FINE_STEP if fine and len(groups) <= 2 else _STEP
        reduce = functools.partial(
            builder.reduce, locked=locked, step=step, rank=total.bit_length()
        )
        runs: list[Run] = []
        for given, outcome in zip(groups, mapper(reduce, groups), strict=True):
            if outcome is None:  # it may do better among other neighbours
                runs += given
                continue
            for run in outcome[1]:
                run.source = count
            runs += outcome[1]
            given.clear()
            count += 1
            yield outcome[0]
        simplify = _size(runs) < 0.95 * total
        numbers = grouping.regroup(
            [run.places for run in runs],
            [len(run.triangles) for run in runs],
            np.array([run.centre for run in runs]),
            builder.place_count,
        )
        groups = [sorted((runs[n] for n in g), key=lambda run: run.source) for g in numbers]


def _size(runs: list[Run]) -> int:
    return sum(len(run.triangles) for run in runs)


class _Builder:
    def __init__(self, surface: Surface, lz4_level: int, mapper: Mapper) -> None:
        self._surface, self._lz4_level = surface, lz4_level
        self._essential = surface.essential_bytes()
        self._positions = positions = surface.positions()
        if not max(positions.max(), -positions.min()) < _LARGEST_COORDINATE:
            raise UserError("its coordinates are too large, or not finite.")
        positions += 0  # -0.0 is the same place as 0.0
        first_steps = [
            lambda: kernels.distinct_rows(positions.view(np.uint8)),
            lambda: building.split(surface.triangles, positions, _GROUP_TRIANGLES),
        ]
        (first, self._places), parts = mapper(lambda step: step(), first_steps)
        self.place_count = len(first)
        self.first_runs = list(mapper(self._original_run, parts))

    def _original_run(self, numbers: Array) -> Run:
        run = self._run(*building.compact(kernels.gather(self._surface.triangles, numbers)))
        run.numbers = numbers
        return run

    def _run(self, wedges: Array, triangles: Array) -> Run:
        middle = self._positions[wedges[len(wedges) // 2]]
        return Run(wedges, triangles, kernels.gather(self._places, wedges), middle)

    def root(self, runs: list[Run], rank: int) -> Group:
        wedges, triangles = _merged(runs)
        bounds = _bounds(runs, kernels.gather(self._positions, wedges), np.inf)
        return self._group(
            runs, kernels.gather(self._surface.wedges, wedges), triangles, bounds, rank
        )

    def reduce(
        self, runs: list[Run], locked: Array | None, step: float, rank: int
    ) -> tuple[Group, list[Run]] | None:
        """The group, and the runs that simplify it; None if it will not simplify."""
        wedges, triangles = _merged(runs)
        rows, positions, places = (
            kernels.gather(table, wedges)
            for table in (self._surface.wedges, self._positions, self._places)
        )
        fixed = np.zeros(len(wedges), bool) if locked is None else kernels.gather(locked, places)
        target = math.ceil(len(triangles) * step)
        fewer, estimate = building.simplify(triangles, positions, fixed, target)
        if len(fewer) > 1.1 * target:
            # Hard edges and colour borders lock the simplifier. Give them up, but no UV seam.
            first, kinds = kernels.distinct_rows(rows[:, self._essential])
            if len(first) < len(rows):
                joined = first[kinds][triangles]
                fewer, estimate = _simplify_used(joined[proper(joined)], positions, fixed, target)
        fewer = fewer[proper(kernels.gather(places, fewer))]
        if not 0 < len(fewer) <= _STALLED * len(triangles):
            return None

        parts = [
            building.local_order(kernels.gather(fewer, numbers), len(wedges))
            for numbers in building.split(fewer, positions, _RUN_TRIANGLES)
        ]
        bounds = _bounds(runs, positions, building.deviation(np.vstack(parts), positions, estimate))
        made = [self._run(*building.compact(kernels.gather(wedges, part))) for part in parts]
        for run in made:
            run.below = bounds
        return self._group(runs, rows, triangles, bounds, rank), made

    def _group(
        self, runs: list[Run], rows: Array, triangles: Array, bounds: Bounds, rank: int
    ) -> Group:
        numbers = [run.numbers for run in runs if run.numbers is not None]
        patch = chunks.Patch(rows, triangles, np.concatenate([np.empty(0, np.int32), *numbers]))
        block = Block.of(chunks.encode_patch(patch), self._lz4_level)
        return Group(block, len(rows), bounds, [(r.source, len(r.triangles)) for r in runs], rank)


def _merged(runs: list[Run]) -> tuple[Array, Array]:
    if len(runs) == 1:
        return runs[0].wedges, runs[0].triangles
    return building.compact(np.vstack([kernels.gather(run.wedges, run.triangles) for run in runs]))


def _simplify_used(
    triangles: Array, positions: Array, fixed: Array, target: int
) -> tuple[Array, float]:
    """The simplifier takes an unused vertex for a seam, so show it only the used ones."""
    if not len(triangles):
        return triangles, 0.0
    used, local = building.compact(triangles)
    fewer, estimate = building.simplify(
        local, positions[used], fixed[used], min(target, len(local))
    )
    return used[fewer], estimate


def _bounds(runs: list[Run], positions: Array, error: float) -> Bounds:
    """Errors add up, level by level. Values are rounded so that they still nest as float32."""
    below = [run.below for run in runs if run.below]
    centre, radius = building.enclose(positions)
    for other in below:
        radius = max(radius, math.dist(other.centre, centre) + other.radius)
    return Bounds(
        max((other.level + 1 for other in below), default=0),
        error + max((other.error for other in below), default=0),
        centre,
        float(np.float32(radius * (1 + 1e-6))),
    )
