"""Levels of detail for Gaussian splats. A sample of them would leave holes, so they are merged.

The splats are cut into compact groups, the leaves of a tree. Four neighbouring groups are merged
into a parent with a quarter of their splats, and so on up. The four are tied, so the parent is
drawn either whole or not at all.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, end_to_end
from ..common.lookahead import Mapper
from ..model import splats
from ..model.geometry import POSITION, RADIANCE, SPLAT_SCALE, Mapping
from ..native import build_kernels, kernels, splat_kernels
from .build import Levels
from .columns import Column, offsets
from .graph import SOURCE, UNTIED
from .runs import LINK, RECORD, Runs

REVISION = 4  # raise this whenever the same splats would get other levels
TASK_BRANCHES = 16  # two levels of the tree

_SIBLINGS = 4
_FEWEST, _MOST = 32, 4096  # splats in a leaf, at most
_LEAVES = 256  # at least, where there are enough splats, so that a budget is nearly spent
_COARSEST = 16  # splats at the top of the tree, at most
# The error of a merge, in sides of the square that it changes. At half a pixel of that, captures
# have well under one wrong pixel in a hundred.
_ERROR_PER_SIDE = 1.5
_FIELDS = {
    POSITION: "position",
    SPLAT_SCALE: "scale",
    splats.ROTATION: "rotation",
    RADIANCE: "radiance",
}


class Branch(NamedTuple):
    """The splats of a group that is not yet recorded, since its measures come from its parent."""

    rows: Array  # a vertex table
    children: Array = np.empty(0, RECORD)  # the groups that were merged into it; a leaf has none
    sources: Array = np.empty(0, np.int32)  # their numbers


class Layout:
    """Where a vertex table's rows have the values of splats."""

    def __init__(self, columns: list[Column]) -> None:
        starts = offsets(columns)
        self._columns = {c.name: (c, start) for c, start in zip(columns, starts, strict=False)}
        self._is_blended = np.zeros(starts[-1] // 4, bool)
        for column, start in self._columns.values():
            is_light = column.name in splats.HARMONICS or column.kind == "FLOAT_COLOR"
            self._is_blended[start // 4 : (start + column.size) // 4] = (
                is_light and column.type == "f4"
            )

    def values(self, rows: Array, name: str) -> Array:
        column, start = self._columns[name]
        attribute = column.read(rows, start)
        if column.mapping or column.type != "f4":
            return attribute.values()
        values = np.empty(attribute.stored.shape, np.float32)
        kernels.copy_rows(values, attribute.stored)  # numpy is slow to copy rows of three
        return values

    def merged(self, rows: Array) -> tuple[Array, float, float]:
        """Return a quarter as many rows that look alike, and their error and their loss.

        An attribute that is not light, such as a class, comes from the heaviest splat of a merge.
        """
        given = np.empty(len(rows), splat_kernels.SPLAT)
        for name, field in _FIELDS.items():
            kernels.copy_rows(given[field], self.values(rows, name))
        merge = splat_kernels.merge(given, -(-len(rows) // _SIBLINGS))
        made = splat_kernels.blend_rows(rows, self._is_blended, merge)
        for name, field in _FIELDS.items():
            self._store(made, name, merge.splats[field])
        return made, _ERROR_PER_SIDE * merge.worst, merge.mean

    def _store(self, rows: Array, name: str, values: Array) -> None:
        """Write values into a column, through the reverse of its mapping."""
        column, start = self._columns[name]
        stored = column.read(rows, start).stored
        mapping = column.mapping or Mapping.scaling(values.shape[1])
        for component, place, scale, offset in zip(values.T, *mapping, strict=True):
            raw = (component - np.float64(offset)) / (scale or 1)
            if stored.dtype.kind != "f":
                raw = np.rint(raw).clip(np.iinfo(stored.dtype).min, np.iinfo(stored.dtype).max)
            stored[:, place] = raw


def leaves_of(positions: Array) -> list[Array]:
    """Return the splats of each leaf. They are a power of two, in the order of a k-d tree."""
    count = len(positions)
    largest = min(max(count // _LEAVES, _FEWEST), _MOST)
    leaves = 2 ** max(0, math.ceil(math.log2(count / largest)))
    points = np.arange(count, dtype=np.int32).repeat(3).reshape(-1, 3)  # as triangles of no size
    return build_kernels.split(points, positions, count / leaves)


class Tree:
    """Merges branches into one, and records the groups that this completes.

    Groups are numbered after the branches' own sources, which are numbered from 0 as they come.
    """

    def __init__(self, layout: Layout, mapper: Mapper = map) -> None:
        self._layout, self._mapper = layout, mapper
        self._records, self._links, self._rows = list[Array](), list[Array](), list[Array]()
        self._next_group = 0

    def grow(self, branches: Sequence[Branch], is_whole: bool) -> Branch:
        """Return their common ancestor. If they are the whole tree, record that too."""
        level = []
        for branch in branches:
            first, self._next_group = self._next_group, self._next_group + len(branch.sources)
            level.append(branch._replace(sources=np.arange(first, self._next_group)))
        while len(level) > 1 or (is_whole and len(level[0].rows) > _COARSEST):
            families = [level[at : at + _SIBLINGS] for at in range(0, len(level), _SIBLINGS)]
            level = [
                Branch(rows, *self._record(family, error, loss))
                for family, (rows, error, loss) in zip(
                    families, self._mapper(self._merged, families), strict=True
                )
            ]
        if is_whole:
            top = level[0]
            size = 2 * self._sphere(top)[1] + self._layout.values(top.rows, SPLAT_SCALE).max()
            self._record(level, *[float(np.clip(size, 1e-20, 1e30))] * 2)
        return level[0]

    def levels(self, encode: Callable[[Array], bytes]) -> Levels:
        """Return the recorded groups, with the chunks that `encode` makes of their rows."""
        records, chunks = end_to_end(self._records), [*self._mapper(encode, self._rows)]
        records["size"] = [*map(len, chunks)]
        return Levels(records, end_to_end(self._links), chunks, Runs.joined([]))

    def _merged(self, family: list[Branch]) -> tuple[Array, float, float]:
        return self._layout.merged(np.concatenate([branch.rows for branch in family]))

    def _record(self, family: list[Branch], error: float, loss: float) -> tuple[Array, Array]:
        """Make tied groups of branches, given their merge's measures, and number them."""
        below = end_to_end([branch.children for branch in family])["bounds"]
        error, loss = error + below["error"].max(initial=0), below["loss"].max(initial=loss)
        records = np.zeros(len(family), RECORD)
        tie = len(self._records) + 1 if len(family) > 1 else UNTIED
        for number, branch in enumerate(family):
            links = np.zeros(len(branch.sources) or 1, LINK)
            links["source"] = branch.sources if len(branch.sources) else SOURCE
            level = (branch.children["bounds"]["level"] + 1).max(initial=0)
            bounds = level, 0, error, loss, *self._sphere(branch)
            records[number] = 0, len(branch.rows), len(links), 0, tie, bounds
            self._links.append(links)
            self._rows.append(branch.rows)
        self._records.append(records)
        self._next_group += len(family)
        return records, np.arange(self._next_group - len(family), self._next_group)

    def _sphere(self, branch: Branch) -> tuple[Array, float]:
        """Enclose a branch's splats, and its children's spheres."""
        centre, radius = build_kernels.enclose(self._layout.values(branch.rows, POSITION))
        below = branch.children["bounds"]
        reaches = np.linalg.norm(below["centre"] - centre, axis=1) + below["radius"]
        return centre, float(reaches.max(initial=radius))
