"""Build levels of detail, as Nanite and meshoptimizer's clusterlod.h do.

Each round gathers the live *runs* of triangles into *groups*, simplifies each group with its
border locked, and splits the result into new runs. A group and the runs made from it have the same
border, so either can stand in for the other without a crack. Rounds go on until nothing is left.

A group may span meshes that meet. Each mesh then has a group of its own for its share, and those
are *tied*: they open and close together.

The work comes in *tasks* of a bounded size, whose results depend on nothing but their arrays.
"""

import enum
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, end_to_end, start_offsets
from ..common.lookahead import Mapper
from ..native import build_kernels
from ..native.build_kernels import Step
from . import grouping
from .parts import row_size_of, to_shared
from .runs import LINK, RECORD, Runs

# Raise this whenever the same mesh would get other levels, or earlier builds' would be reused.
REVISION = 6

TASK_TRIANGLES = 1 << 18  # about; a task has up to half as many again
_TASK_ROW_BYTES = 36  # with wider rows it has fewer, since its chunks are outside the memory limit
LARGEST_GROUPS = (10_240, 24_576, 65_536)  # the later ones where borders leave too little to do
_KEEP = 0.5
_KEEP_LARGE = 0.47  # of a level of many groups: these are most of the file
_KEEP_FINE = 0.85  # where one or two groups are the whole mesh, halves are too coarse for a budget
_MANY_RUNS = (64, 256)  # past each the steps grow, since every mesh has a chunk at every level
_MANY_GROUPS = 8  # a level this fine takes most of the time, and gains least from care
_CAREFUL_TRIES = 3
_STALLED = 0.98
_PRICE_SPREAD = 4.0  # how much more than a cheap group any other may pay for a triangle
_TRIANGLES_PER_PIN = 8  # below this, a pinned border gets in the simplifier's way
_SECTION_LEFT = 3 / 16  # of a task's triangles


def task_triangles(row_size: int) -> int:
    """Return about how many triangles a task has, if its vertex tables are this wide."""
    fitting = TASK_TRIANGLES * _TASK_ROW_BYTES // row_size
    return min(TASK_TRIANGLES, max(fitting, LARGEST_GROUPS[1]))


class Goal(enum.IntEnum):
    """What is to become of a task's runs."""

    SECTION = enum.auto()  # a few levels, and the rest together with other tasks' runs
    COARSEST = enum.auto()  # as many levels as the pins allow
    FINE_STEPS = enum.auto()  # the same, with more of the last ones, so that budgets fill up
    EACH_COARSEST = enum.auto()  # all the levels of each run, which is a whole mesh of one group
    UNSIMPLIFIED = enum.auto()  # groups that are always open


class Task(NamedTuple):
    """Groups are numbered after the runs. Unless run `n` is of originals, its source is `n`."""

    goal: Goal
    parts: Array
    runs: Runs
    pinned: Array  # a mask of the places that other tasks have too, which stay where they are


class Levels(NamedTuple):
    """Groups, each after those that its runs came from. Ties are numbered from 1."""

    records: Array
    links: Array
    chunks: Sequence[bytes]
    left: Runs  # those that no group has

    @classmethod
    def parse(cls, results: list[Array]) -> "Levels":
        records, links, *left, chunks = results
        records, data = records.view(RECORD), chunks.tobytes()
        ends = itertools.accumulate(records["size"].tolist(), initial=0)
        each = [data[start:end] for start, end in itertools.pairwise(ends)]
        return cls(records, links.view(LINK), each, Runs.parse(*left))


Meanwhile = Callable[[Sequence[bytes]], object]


def build_levels(task: Task, mapper: Mapper = map, meanwhile: Meanwhile = lambda _: None) -> Levels:
    """Groups are simplified on the threads of `mapper`, which does not affect the result.

    Once only one group is left, those threads are free, and `meanwhile` gets the chunks so far.
    """
    if task.goal == Goal.EACH_COARSEST:
        step = Step(_KEEP, _CAREFUL_TRIES)
        return Levels.parse(build_kernels.reduce_meshes(task.runs, task.parts, step))
    builder = _Builder(task, mapper, meanwhile)
    if task.goal == Goal.UNSIMPLIFIED:
        builder.close([[run] for run in range(len(task.runs.table))], math.inf, are_tied=False)
    else:
        builder.reduce()
    return builder.levels()


class _Builder:
    def __init__(self, task: Task, mapper: Mapper, meanwhile: Meanwhile) -> None:
        self._task, self._mapper, self._meanwhile, self._runs = task, mapper, meanwhile, task.runs
        self._made: list[Levels] = []
        self._next_group, self._last_tie = len(task.runs.table), 0

    def levels(self) -> Levels:
        return Levels(
            end_to_end([np.empty(0, RECORD), *(made.records for made in self._made)]),
            end_to_end([np.empty(0, LINK), *(made.links for made in self._made)]),
            [chunk for made in self._made for chunk in made.chunks],
            self._runs,
        )

    def reduce(self) -> None:
        enough = _TRIANGLES_PER_PIN * int(self._task.pinned.sum())
        if self._task.goal == Goal.SECTION:
            enough = max(enough, int(_SECTION_LEFT * task_triangles(row_size_of(self._task.parts))))
        for largest in LARGEST_GROUPS:
            while (total := len(self._runs.triangles)) > enough:
                if len(groups := self._gathered(largest)) == 1 and self._mapper is not map:
                    self._mapper = map
                    self._meanwhile(self.levels().chunks)
                self._round(groups)
                if len(self._runs.triangles) > _STALLED * total:
                    break
        if len(self._runs.table) and not enough:  # every place is on a border: all must go at once
            parts = np.repeat(self._runs.table["part"], self._runs.table["wedges"])
            positions = to_shared(self._task.parts["to_shared"][parts], self._runs.positions)
            self.close(self._gathered(largest), 2 * build_kernels.enclose(positions)[1], True)

    def close(self, groups: list[list[int]], error: float, are_tied: bool) -> None:
        """Make the last groups, which nothing replaces."""

        def closed(members: list[int]) -> Levels:
            runs = self._runs.take(members)
            return Levels.parse(build_kernels.close_group(runs, self._task.parts, error))

        made = list(self._mapper(closed, groups))
        for tied in [made] if are_tied else ([each] for each in made):
            self._add(tied)
        self._runs = Runs.joined([])

    def _gathered(self, largest: int) -> list[list[int]]:
        runs, table = self._runs, self._runs.table
        if len(runs.triangles) <= largest:
            return [list(range(len(table)))]
        middles = runs.positions[start_offsets(table["wedges"]) + table["wedges"] // 2]
        centres = to_shared(self._task.parts["to_shared"][table["part"]], middles)
        return grouping.regroup(
            runs.places_by_run(),
            table["triangles"].tolist(),
            centres,
            len(self._task.pinned),
            largest,
        )

    def _round(self, groups: list[list[int]]) -> None:
        """Simplify each group.

        A group's parents wait for it, so one that has only costly triangles would hold back the
        cheap ones round it. It is simplified again with a ceiling on the price, or passed over.
        """
        runs, locked, first = self._runs, self._task.pinned, self._next_group
        if len(groups) > 1:
            places = runs.places_by_run()
            locked = locked | grouping.borders(
                [[places[n] for n in g] for g in groups], len(locked)
            )

        def attempt(work: tuple[int, Step]) -> tuple[Levels, float]:
            given = runs.take(groups[work[0]]) if len(groups) > 1 else runs
            results, rate = build_kernels.reduce_group(
                given, self._task.parts, locked, work[1], first
            )
            return Levels.parse(results), rate

        step = self._step(len(groups))
        attempts = dict(enumerate(self._mapper(attempt, [(n, step) for n in range(len(groups))])))
        shrunk = {n: rate for n, (made, rate) in attempts.items() if len(made.records)}
        if shrunk:
            step = step._replace(ceiling=_PRICE_SPREAD * sorted(shrunk.values())[len(shrunk) // 3])
        costly = [(n, step) for n, rate in shrunk.items() if rate > step.ceiling]
        attempts.update(zip((n for n, _ in costly), self._mapper(attempt, costly), strict=True))

        live = []
        for members, (made, _) in zip(groups, attempts.values(), strict=True):
            made.left.table["source"] += self._next_group - first
            live.append(made.left if len(made.records) else runs.take(members))
            self._add([made])
        self._runs = Runs.joined(live)

    def _step(self, group_count: int) -> Step:
        goal, keep = self._task.goal, _KEEP
        if goal == Goal.FINE_STEPS and group_count <= 2:
            keep = _KEEP_FINE ** (1 + sum(len(self._runs.table) > many for many in _MANY_RUNS))
        is_fine_level = goal == Goal.SECTION or group_count > _MANY_GROUPS
        return Step(_KEEP_LARGE, 1) if is_fine_level else Step(keep, _CAREFUL_TRIES)

    def _add(self, tied: list[Levels]) -> None:
        count = sum(len(made.records) for made in tied)
        self._next_group += count
        self._last_tie += count > 1
        for made in tied:
            made.records["tie"] = self._last_tie if count > 1 else 0
            self._made.append(made._replace(left=Runs.joined([])))
