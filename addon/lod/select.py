"""Choose what to draw: for a triangle budget, for a view, or round a point."""

import functools
from collections.abc import Callable, Hashable, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, start_offsets
from ..common.errors import UserError
from ..native import cache_kernels, kernels
from .bounds import box_of, largest_scales, spheres_round
from .graph import UNTIED, Graph, joined

_OUT_OF_VIEW = 1 / 16  # what cannot be seen still casts shadows and shows in reflections
_HIGHEST = 1e300  # infinity is for what is open whatever it costs
_BATCH = 1 << 18  # spheres at a time
_BLOCK = 32  # consecutive groups, which as a rule are neighbours of one level


class Placed(NamedTuple):
    """A mesh, and the (copies, 4, 4) world matrices that it is drawn with."""

    graph: Graph
    matrices: Array
    growth: float = 1  # the triangles that modifiers make of each

    @property
    def weight(self) -> float:
        """What one of its triangles costs."""
        return len(self.matrices) * self.growth

    def most_urgent(self, urgency: "Urgency") -> "Placed":
        """Return only the copy in which an error matters most, at the cost of them all."""
        centres, radii = spheres_round(box_of(self.graph), self.matrices)
        found = urgency(largest_scales(self.matrices), centres, radii)
        return Placed(self.graph, self.matrices[np.nan_to_num(found).argmax()][None], self.weight)


# How much each sphere's error matters: (errors, centres, radii) in world space -> a number each.
# It may not fall when the error grows or the sphere encloses more.
Urgency = Callable[[Array, Array, Array], Array]
_Spheres = tuple[Array, Array, Array]  # those three


class View(NamedTuple):
    matrix: Array  # from the world to the camera, which looks down -Z
    projection: Array  # as in OpenGL
    height: float  # in pixels
    panorama: float = 0  # if it sees all round, its pixels for each radian

    def pixels(self, errors: Array, centres: Array, radii: Array) -> Array:
        """The largest that each error can appear on the screen."""
        local = centres @ self.matrix[:3, :3].T + self.matrix[:3, 3]
        distances = np.linalg.norm(local, axis=-1)
        if self.panorama:
            arcs: Array = errors / np.maximum(distances - radii, 1e-9) * self.panorama
            return arcs
        clip = self.projection @ self.matrix
        sides = clip[3] + np.array([clip[0], -clip[0], clip[1], -clip[1], clip[2]])
        sides /= np.linalg.norm(sides[:, :3], axis=1, keepdims=True)
        seen = (centres @ sides[:, :3].T + sides[:, 3] >= -radii[..., None]).all(axis=-1)
        size = errors * abs(self.projection[1, 1]) * self.height / 2
        if self.projection[3, 3] == 0:  # perspective
            size = size / np.maximum(np.where(seen, -local[..., 2], distances) - radii, 1e-9)
        weighted: Array = np.where(seen, size, size * _OUT_OF_VIEW)
        return weighted


def near_point(point: tuple[float, ...], radius: float) -> Urgency:
    """Positive for what reaches into the sphere, and more so the nearer its centre."""

    def overlap(errors: Array, centres: Array, radii: Array) -> Array:
        depths: Array = radius + radii - np.linalg.norm(centres - point, axis=-1)
        return depths

    return overlap


def for_budget(meshes: list[Placed], budget: float, points: float = np.inf) -> list[Array]:
    return Forest(meshes).for_budget(budget, points)


def choose(
    meshes: list[Placed],
    urgency: Urgency,
    threshold: float,
    budget: float = np.inf,
    floor: list[Array] | None = None,
) -> list[Array]:
    return Forest(meshes).choose(urgency, threshold, budget, floor)


def without_cracks(graphs: list[Graph], cuts: list[Array]) -> list[Array]:
    return Forest([Placed(graph, np.eye(4)[None]) for graph in graphs]).without_cracks(cuts)


def drawn_triangles(meshes: list[Placed], cuts: list[Array]) -> int:
    return Forest(meshes).drawn_triangles(cuts)


def drawn_points(meshes: list[Placed], cuts: list[Array]) -> int:
    return Forest(meshes).drawn_points(cuts)


class Forest:
    """Several meshes' graphs as one. Whoever has several questions about them makes it once.

    A *node* is a group, or all the groups that one tie joins.
    """

    def __init__(self, meshes: list[Placed]) -> None:
        self._meshes, self._graph = meshes, joined([mesh.graph for mesh in meshes])
        self._counts = [len(mesh.graph.groups) for mesh in meshes]
        self._mesh_of = np.repeat(np.arange(len(meshes)), self._counts)
        weights = np.array([mesh.weight for mesh in meshes], float)[self._mesh_of]
        triangles, points = self._graph.additions()
        self._triangles, self._points = triangles * weights, points * weights

    def for_budget(self, budget: float, points: float = np.inf) -> list[Array]:
        """The cuts that lose least and draw at most `budget` triangles, or else the coarsest.

        `points` is the budget for those.
        """
        if not len(self._mesh_of) or budget == points == np.inf:
            return self._split(self._graph.everything())
        cut, losses, of_points = self._graph.roots(), self._losses(), self._graph.points() > 0
        cut = self._opened(cut, np.where(of_points, -np.inf, losses), self._triangles, budget)
        if of_points.any():
            cut = self._opened(cut, np.where(of_points, losses, -np.inf), self._points, points)
        return self._split(cut)

    def choose(
        self,
        urgency: Urgency,
        threshold: float,
        budget: float = np.inf,
        floor: list[Array] | None = None,
    ) -> list[Array]:
        """Open the groups whose urgency is over `threshold`, worst first, while the budget lasts.

        The cuts in `floor` are kept whatever they cost. A point that is added counts as a triangle.
        """
        kept = self._graph.roots() if floor is None else _as_one(floor)
        if not len(kept):
            return self._split(kept)
        costs = self._triangles + self._points * ~kept
        urgencies = self._urgencies(urgency, threshold, is_exact=budget < np.inf)
        return self._split(self._opened(kept, urgencies, costs, budget))

    def threshold_for(self, urgency: Urgency, budget: float, least: float) -> float:
        """Return the lowest threshold, from `least` up, at which about `budget` is drawn."""
        if not len(self._mesh_of):
            return least
        urgencies = self._urgencies(urgency, least, is_exact=True)
        order = np.argsort(-urgencies, kind="stable")
        is_over = np.cumsum((self._triangles + self._points)[order]) > budget
        return max(least, float(urgencies[order[is_over]].max(initial=least)))

    def without_cracks(self, cuts: list[Array]) -> list[Array]:
        """The cuts, with whatever else must be open for meshes that meet to stay closed."""
        kept = _as_one(cuts)
        return self._split(self._opened(kept, np.full(len(kept), -np.inf), self._triangles, 0))

    def drawn_triangles(self, cuts: list[Array]) -> int:
        return round(float(self._triangles[_as_one(cuts)].sum()))

    def drawn_points(self, cuts: list[Array]) -> int:
        return round(float(self._points[_as_one(cuts)].sum()))

    def _split(self, cut: Array) -> list[Array]:
        return [cut[start:end] for start, end in pairwise(accumulate(self._counts, initial=0))]

    def _losses(self) -> Array:
        """In the world. The loss is the root of an area, so copies count by their mean square."""
        copies, _, scales = self._copies
        owners = np.repeat(np.arange(len(copies)), copies)
        typical = np.sqrt(np.bincount(owners, scales**2, len(copies)) / copies.clip(1))
        growths = np.sqrt([mesh.growth for mesh in self._meshes])
        losses: Array = self._finite("loss") * (typical / growths)[self._mesh_of]
        return losses

    def _urgencies(self, urgency: Urgency, threshold: float, is_exact: bool) -> Array:
        """Return each group's in its most urgent copy, or minus infinity if not over the threshold.

        Most are far below it, and are ruled out for a block of groups in one copy at a time. Unless
        the result must be exact, any copy that is over the threshold will do.
        """
        groups, errors = self._graph.groups, self._finite("error")
        spheres = errors, groups["centre"], groups["radius"]
        is_first = np.diff(self._mesh_of, prepend=-1) > 0
        is_first[::_BLOCK] = True
        firsts, block_of = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        bounds = np.maximum.reduceat(errors, firsts), *_enclosing(*spheres[1:], firsts)
        counts, meshes = self._copies[0], self._mesh_of[firsts]
        every = np.arange(counts.sum()), start_offsets(counts)[meshes], counts[meshes]
        urgent = [
            [column[found > threshold] for column in (blocks, copies, found)]
            for blocks, copies, found in self._in_copies(urgency, bounds, *every)
        ]
        greatest = np.full(len(groups), -np.inf)
        if not urgent:
            return greatest

        blocks, copies, found = map(np.concatenate, zip(*urgent, strict=True))
        copies, counts = (
            copies[np.lexsort((-found, blocks))],
            np.bincount(blocks, None, len(firsts)),
        )
        starts, counts = start_offsets(counts)[block_of], counts[block_of]

        def try_copies(starts: Array, counts: Array) -> None:
            for numbers, _, found in self._in_copies(urgency, spheres, copies, starts, counts):
                new = np.flatnonzero(np.diff(numbers, prepend=-1))
                numbers, found = numbers[new], np.fmax.reduceat(found, new)
                greatest[numbers] = np.fmax(greatest[numbers], found)

        try_copies(starts, counts.clip(max=1))  # its block's most urgent, which settles most
        try_copies(starts + 1, (counts - 1).clip(min=0) * (is_exact | (greatest <= threshold)))
        return np.where(greatest > threshold, greatest, -np.inf)

    def _in_copies(
        self, urgency: Urgency, spheres: _Spheres, copies: Array, starts: Array, counts: Array
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Place each sphere in its stretch of `copies`, and yield spheres, copies and urgencies."""
        (errors, centres, radii), (_, matrices, scales) = spheres, self._copies
        offsets, total = start_offsets(counts), int(counts.sum())
        for first in range(0, total, _BATCH):
            pairs = np.arange(first, min(first + _BATCH, total))
            sphere = np.searchsorted(offsets, pairs, "right") - 1
            copy = copies[starts[sphere] + pairs - offsets[sphere]]
            placed, scale = matrices[copy], scales[copy]
            in_world = np.einsum("nij,nj->ni", placed[:, :, :3], centres[sphere]) + placed[:, :, 3]
            yield sphere, copy, urgency(scale * errors[sphere], in_world, scale * radii[sphere])

    def _opened(self, kept: Array, priorities: Array, costs: Array, budget: float) -> Array:
        """`kept`, and by priority all else that has one and fits the budget."""
        if not len(kept):
            return kept
        node_of, count = self._nodes()
        of_nodes = np.full(count, -np.inf)
        np.maximum.at(of_nodes, node_of, np.where(kept, np.inf, priorities.clip(max=_HIGHEST)))
        costs = np.bincount(node_of, costs, count)
        links = kernels.gather(node_of, self._graph.links())
        if (is_open := cache_kernels.open_nodes(of_nodes, costs, links, budget)) is None:
            raise UserError("the groups of its meshes are tied in a cycle.")
        return is_open.take(node_of)

    def _nodes(self) -> tuple[Array, int]:
        """Each group's, and their number. Among equals, lower ones open first."""
        ties, numbers = self._graph.groups["tie"], dict[Hashable, int]()
        families = np.array(
            [numbers.setdefault(m.graph.family, len(numbers)) for m in self._meshes], np.int64
        )
        alone, tied = np.flatnonzero(ties == UNTIED), np.flatnonzero(ties != UNTIED)
        keys = families[self._mesh_of[tied]] << 32 | ties[tied]
        distinct, tie_of = np.unique(keys, return_inverse=True)
        node_of = np.empty(len(ties), np.int32)
        node_of[alone[::-1]], node_of[tied] = np.arange(len(alone)), len(alone) + tie_of
        return node_of, len(alone) + len(distinct)

    @functools.cached_property
    def _copies(self) -> tuple[Array, Array, Array]:
        """How many each mesh has, and the (3, 4) matrix and the scale of each."""
        matrices = np.concatenate([mesh.matrices for mesh in self._meshes])[:, :3]
        matrices = np.nan_to_num(matrices.clip(-1e30, 1e30))
        counts = np.array([len(mesh.matrices) for mesh in self._meshes])
        return counts, matrices, largest_scales(matrices)

    def _finite(self, measure: str) -> Array:
        return np.where(self._graph.roots(), 0, self._graph.groups[measure].astype(float))


def _as_one(cuts: list[Array]) -> Array:
    return np.concatenate([np.empty(0, bool), *cuts])


def _enclosing(centres: Array, radii: Array, firsts: Array) -> tuple[Array, Array]:
    """A sphere round each block of spheres, which encloses them even in a copy that is sheared."""
    low, high = np.minimum.reduceat(centres, firsts), np.maximum.reduceat(centres, firsts)
    halves = (high.astype(float) - low) / 2
    return low + halves, halves.sum(axis=1) + np.maximum.reduceat(radii, firsts)
