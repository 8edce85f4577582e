"""One mesh's level-of-detail graph.

A *cut* is a mask of the groups that are *open*. A run is drawn when its own group is open and the
group that it was simplified from is not. Roots are always open, and so are the parents of an open
group: those that own the runs made from it. Groups of meshes that meet may be *tied*, and must then
be open together or not at all, or the meshes would crack apart.

A group of points adds its own to a cut and replaces nothing. Its runs are empty, and only link it
to its children. A group of Gaussian splats that were merged has no run of the source, so it is
drawn only until its children open. They are tied, and replace all of it at once.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, end_to_end
from ..native.cache_kernels import triangle_totals

SOURCE = -1  # the `source` of a run of original triangles
UNTIED = 0  # the `tie` of a group that opens by itself
WHOLLY = 0xFFFF  # the `change` of a group whose whole area looks different with half the triangles
GROUP = np.dtype(
    [
        *((name, "<u4") for name in ("chunk", "vertices", "tie")),
        ("level", "<u2"),
        ("change", "<u2"),
        ("error", "<f4"),
        ("loss", "<f4"),
        ("centre", "<f4", 3),
        ("radius", "<f4"),
    ]
)
RUN = np.dtype([("group", "<i4"), ("source", "<i4"), ("triangles", "<u4")])


class Level(NamedTuple):
    groups: int
    triangles: int  # when all is at this level
    error: float  # the most by which that strays from the source


class Graph(NamedTuple):
    groups: Array
    runs: Array
    family: Hashable = None  # ties hold among the graphs that have the same

    def roots(self) -> Array:
        """The coarsest cut, which for most meshes draws nothing."""
        mask: Array = np.isinf(self.groups["error"])
        return mask

    def everything(self) -> Array:
        """The finest cut: the source itself."""
        return np.ones(len(self.groups), bool)

    def drawn(self, cut: Array) -> Array:
        """A mask of the runs."""
        replaced = np.append(cut, False)[self.runs["source"]]  # SOURCE picks the appended one
        mask: Array = cut[self.runs["group"]] & ~replaced
        return mask

    def is_cut(self, cut: Array) -> bool:
        if len(cut) != len(self.groups):
            return False
        parents, children = self.links().T
        return bool(cut[self.roots()].all() and cut.take(parents)[cut.take(children)].all())

    def triangle_count(self, cut: Array) -> int:
        return int(self.runs["triangles"][self.drawn(cut)].sum(dtype=np.int64))

    def element_count(self, cut: Array) -> int:
        """Count the triangles and the points of a cut together."""
        return self.triangle_count(cut) + self.point_count(cut)

    def triangles(self) -> Array:
        """How many each group has."""
        return triangle_totals(self.runs, len(self.groups))["owned"]

    def triangle_widths(self) -> Array:
        """Estimate how wide each group's triangles are, from its sphere. Points give 0."""
        triangles = self.triangles()
        return np.where(triangles, 2 * self.groups["radius"] / np.sqrt(triangles.clip(min=1)), 0)

    def points(self) -> Array:
        """How many each group has. A group has either points or triangles."""
        return np.where(self.triangles(), 0, self.groups["vertices"].astype(np.int64))

    def point_count(self, cut: Array) -> int:
        """Count the points that a cut draws."""
        return int(self.additions()[1][cut].sum())

    def links(self) -> Array:
        """An int32 (parent, child) pair for each run that was simplified from a group."""
        pairs = self.runs.view(np.int32).reshape(-1, 3)[:, :2].view(np.int64)[:, 0]
        made: Array = pairs[self.runs["source"] != SOURCE]
        return made.view(np.int32).reshape(-1, 2)

    def point_gaps(self, cut: Array) -> Array:
        """For each open group of points, how far apart the cut leaves the points round them."""
        links = self.runs[self.runs["source"] != SOURCE]
        links = links[(cut & (self.points() > 0))[links["group"]]]
        gaps = np.where(cut, 0, self.groups["error"])
        levels = self.groups["level"][links["group"]]
        for level in np.unique(levels):
            parents, children = links["group"][levels == level], links["source"][levels == level]
            gaps[parents] = np.inf
            np.minimum.at(gaps, parents, gaps[children])  # so that no point hides finer ones
            np.maximum.at(gaps, parents, np.where(cut[children], 0, gaps[children]))
        return gaps

    def error(self, cut: Array) -> float:
        """How far the cut can stray from the source, in the mesh's units."""
        return float(self.groups["error"][~cut].max(initial=0))

    def run_levels(self) -> Array:
        levels: Array = np.pad(self.groups["level"].astype(int) + 1, (0, 1))[self.runs["source"]]
        return levels

    def additions(self) -> tuple[Array, Array]:
        """The triangles, and the points, that opening each group adds to a cut."""
        totals = triangle_totals(self.runs, len(self.groups))
        points = np.where(totals["owned"], 0, self.groups["vertices"].astype(np.int64))
        if points.any():  # merged splats count against the first of the children that replace them
            first = self.runs[np.diff(self.runs["group"], prepend=-1) > 0]
            merged = first[first["source"] != SOURCE]
            np.subtract.at(points, merged["source"], points[merged["group"]])
        return totals["owned"] - totals["made"], points


def levels_of(graphs: list[Graph]) -> list[Level]:
    """Of several meshes together. One with fewer levels stays at its coarsest."""
    whole, counts = joined(graphs), [len(graph.groups) for graph in graphs]
    level, owners = whole.groups["level"], np.repeat(np.arange(len(graphs)), counts)
    tops = np.zeros(len(graphs), level.dtype)
    np.maximum.at(tops, owners, level)
    stays = whole.roots() | (level == tops[owners])
    cuts = ((level >= n) | stays for n in range(tops.max() + 1 if graphs else 0))
    return [
        Level(int((level == n).sum()), whole.triangle_count(cut), whole.error(cut))
        for n, cut in enumerate(cuts)
    ]


def joined(graphs: list[Graph]) -> Graph:
    """Several graphs as one, with their groups in order."""
    groups = end_to_end([np.empty(0, GROUP), *(graph.groups for graph in graphs)])
    runs = end_to_end([np.empty(0, RUN), *(graph.runs for graph in graphs)])
    return renumbered(groups, runs, [len(g.groups) for g in graphs], [len(g.runs) for g in graphs])


def renumbered(groups: Array, runs: Array, group_counts: list[int], run_counts: list[int]) -> Graph:
    """One graph of tables whose runs count from the start of their own mesh. Changes `runs`."""
    shift = np.repeat(np.cumsum([0, *group_counts], dtype=np.int32)[:-1], run_counts)
    runs["group"] += shift
    shift *= runs["source"] != SOURCE
    runs["source"] += shift
    return Graph(groups, runs)
