"""Choose what to draw: for a triangle budget, for a view, or round a point."""

import functools
from collections.abc import Callable, Hashable
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, start_offsets
from ..common.errors import UserError
from ..native import cache_kernels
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


# How much each sphere's error matters: (errors, centres, radii) in world space -> a number each.
# It may not fall when the error grows or the sphere encloses more.
Urgency = Callable[[Array, Array, Array], Array]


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
        self._of_points = points > 0
        self._triangles, self._points = triangles * weights, points * weights

    def for_budget(self, budget: float, points: float = np.inf) -> list[Array]:
        """The cuts that lose least and draw at most `budget` triangles, or else the coarsest.

        `points` is the budget for those.
        """
        if not len(self._mesh_of) or budget == points == np.inf:
            return self._split(self._graph.everything())
        cut, losses, of_points = self._graph.roots(), self._losses(), self._of_points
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
        return self._split(self._opened(kept, self._urgencies(urgency, threshold), costs, budget))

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

    def _urgencies(self, urgency: Urgency, threshold: float) -> Array:
        """Each group's, or minus infinity if it is not over the threshold.

        Most are far below it, and are ruled out a block at a time.
        """
        groups, errors = self._graph.groups, self._finite("error")
        centres, radii = groups["centre"], groups["radius"]
        is_first = np.diff(self._mesh_of, prepend=-1) > 0
        is_first[::_BLOCK] = True
        firsts = np.flatnonzero(is_first)
        bounds = np.maximum.reduceat(errors, firsts), *_enclosing(centres, radii, firsts)
        may_be = self._greatest(urgency, self._mesh_of[firsts], *bounds) > threshold
        near = np.flatnonzero(np.repeat(may_be, np.diff(firsts, append=len(groups))))
        found = np.full(len(groups), -np.inf)
        found[near] = self._greatest(
            urgency, self._mesh_of[near], errors[near], centres[near], radii[near]
        )
        return np.where(found > threshold, found, -np.inf)

    def _greatest(
        self, urgency: Urgency, meshes: Array, errors: Array, centres: Array, radii: Array
    ) -> Array:
        """Each sphere's urgency, in whichever copy of its mesh makes it greatest."""
        copies, matrices, scales = self._copies
        first_copies, counts = start_offsets(copies)[meshes], copies[meshes]
        starts, total = start_offsets(counts), int(counts.sum())
        greatest = np.full(len(meshes), -np.inf)
        for first in range(0, total, _BATCH):
            pairs = np.arange(first, min(first + _BATCH, total))
            sphere = np.searchsorted(starts, pairs, "right") - 1
            copy = first_copies[sphere] + pairs - starts[sphere]
            placed, scale = matrices[copy], scales[copy]
            in_world = np.einsum("nij,nj->ni", placed[:, :, :3], centres[sphere]) + placed[:, :, 3]
            found = urgency(scale * errors[sphere], in_world, scale * radii[sphere])
            new = np.flatnonzero(np.diff(sphere, prepend=-1))
            greatest[sphere[new]] = np.fmax(greatest[sphere[new]], np.fmax.reduceat(found, new))
        return greatest

    def _opened(self, kept: Array, priorities: Array, costs: Array, budget: float) -> Array:
        """`kept`, and by priority all else that has one and fits the budget."""
        if not len(kept):
            return kept
        node_of, count = self._nodes()
        of_nodes = np.full(count, -np.inf)
        np.maximum.at(of_nodes, node_of, np.where(kept, np.inf, priorities.clip(max=_HIGHEST)))
        costs, links = np.bincount(node_of, costs, count), node_of.take(self._graph.links())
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
        scales = np.linalg.norm(matrices[:, :, :3], axis=1).max(axis=1)
        return np.array([len(mesh.matrices) for mesh in self._meshes]), matrices, scales

    def _finite(self, measure: str) -> Array:
        return np.where(self._graph.roots(), 0, self._graph.groups[measure].astype(float))


def _as_one(cuts: list[Array]) -> Array:
    return np.concatenate([np.empty(0, bool), *cuts])


def _enclosing(centres: Array, radii: Array, firsts: Array) -> tuple[Array, Array]:
    """A sphere round each block of spheres, which encloses them even in a copy that is sheared."""
    low, high = np.minimum.reduceat(centres, firsts), np.maximum.reduceat(centres, firsts)
    halves = (high.astype(float) - low) / 2
    return low + halves, halves.sum(axis=1) + np.maximum.reduceat(radii, firsts)
