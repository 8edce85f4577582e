"""Choose what to draw: for a triangle budget, for a view, or round a point."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, start_offsets
from ..common.errors import UserError
from .graph import SOURCE, UNTIED, Graph, joined

_OUT_OF_VIEW = 1 / 16  # what cannot be seen still casts shadows and shows in reflections
_HIGHEST = 1e300  # infinity is for what is open whatever it costs
_BATCH = 1 << 18  # spheres at a time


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
    """The cuts that lose least and draw at most `budget` triangles, or else the coarsest.

    `points` is the budget for those.
    """
    if not meshes or budget == points == np.inf:
        return [mesh.graph.everything() for mesh in meshes]
    forest = _Forest(meshes)
    cut, losses = forest.graph.roots(), forest.losses()
    of_points = forest.graph.points() > 0
    cut = forest.opened(cut, np.where(of_points, -np.inf, losses), forest.triangles, budget)
    if of_points.any():
        cut = forest.opened(cut, np.where(of_points, losses, -np.inf), forest.points, points)
    return forest.split(cut)


def choose(
    meshes: list[Placed],
    urgency: Urgency,
    threshold: float,
    budget: float = np.inf,
    floor: list[Array] | None = None,
) -> list[Array]:
    """Open the groups whose urgency is over `threshold`, worst first, while the budget lasts.

    The cuts in `floor` are kept whatever they cost. A point that is added counts as a triangle.
    """
    if not meshes:
        return []
    forest = _Forest(meshes)
    kept = forest.graph.roots() if floor is None else np.concatenate(floor)
    urgencies, costs = forest.urgencies(urgency), forest.triangles + forest.points * ~kept
    priorities = np.where(urgencies > threshold, urgencies, -np.inf)
    return forest.split(forest.opened(kept, priorities, costs, budget))


def without_cracks(graphs: list[Graph], cuts: list[Array]) -> list[Array]:
    """The cuts, with whatever else must be open for meshes that meet to stay closed."""
    if not graphs:
        return []
    forest, kept = (
        _Forest([Placed(graph, np.eye(4)[None]) for graph in graphs]),
        np.concatenate(cuts),
    )
    return forest.split(forest.opened(kept, np.full(len(kept), -np.inf), forest.triangles, 0))


def drawn_triangles(meshes: list[Placed], cuts: list[Array]) -> int:
    if not meshes:
        return 0
    return round(float(_Forest(meshes).triangles[np.concatenate(cuts)].sum()))


def drawn_points(meshes: list[Placed], cuts: list[Array]) -> int:
    return round(float(_Forest(meshes).points[np.concatenate(cuts)].sum())) if meshes else 0


class _Forest:
    """Several meshes' graphs as one. A *node* is a group, or all the groups that one tie joins."""

    def __init__(self, meshes: list[Placed]) -> None:
        self._meshes, self.graph = meshes, joined([mesh.graph for mesh in meshes])
        self._counts = [len(mesh.graph.groups) for mesh in meshes]
        self._mesh_of = np.repeat(np.arange(len(meshes)), self._counts)
        weights = np.array([mesh.weight for mesh in meshes])[self._mesh_of]
        # What opening each group adds.
        self.triangles, self.points = self.graph.gains() * weights, self.graph.points() * weights

    def split(self, cut: Array) -> list[Array]:
        return np.split(cut, np.cumsum(self._counts)[:-1])

    def losses(self) -> Array:
        """In the world. The loss is the root of an area, so copies count by their mean square."""
        copies, _, scales = self._copies()
        owners = np.repeat(np.arange(len(copies)), copies)
        typical = np.sqrt(np.bincount(owners, scales**2, len(copies)) / copies.clip(1))
        growths = np.sqrt([mesh.growth for mesh in self._meshes])
        losses: Array = self._finite("loss") * (typical / growths)[self._mesh_of]
        return losses

    def urgencies(self, urgency: Urgency) -> Array:
        """Each group's, in whichever copy makes it greatest."""
        groups, errors = self.graph.groups, self._finite("error")
        copies, matrices, scales = self._copies()
        first_copies, counts = start_offsets(copies)[self._mesh_of], copies[self._mesh_of]
        starts, total = start_offsets(counts), int(counts.sum())
        greatest = np.full(len(groups), -np.inf)
        for first in range(0, total, _BATCH):
            pairs = np.arange(first, min(first + _BATCH, total))
            group = np.searchsorted(starts, pairs, "right") - 1
            copy = first_copies[group] + pairs - starts[group]
            placed, scale = matrices[copy], scales[copy]
            centres = np.einsum("nij,nj->ni", placed[:, :, :3], groups["centre"][group])
            found = urgency(
                scale * errors[group], centres + placed[:, :, 3], scale * groups["radius"][group]
            )
            new = np.flatnonzero(np.diff(group, prepend=-1))
            greatest[group[new]] = np.fmax(greatest[group[new]], np.fmax.reduceat(found, new))
        return greatest

    def opened(self, kept: Array, priorities: Array, costs: Array, budget: float) -> Array:
        """`kept`, and by priority all else that has one and fits the budget."""
        node_of, count = self._nodes()
        made = self.graph.runs[self.graph.runs["source"] != SOURCE]
        parents, children = node_of[made["group"]], node_of[made["source"]]
        costs, priority = np.bincount(node_of, costs, count), np.full(count, -np.inf)
        np.maximum.at(priority, node_of, np.where(kept, np.inf, priorities.clip(max=_HIGHEST)))
        depth = np.zeros(count, int)  # among equals, parents go first
        while (
            late := (priority[parents] < priority[children]) | (depth[parents] <= depth[children])
        ).any():
            if depth.max() > count:
                raise UserError("the groups of its meshes are tied in a cycle.")
            np.maximum.at(priority, parents[late], priority[children[late]])
            np.maximum.at(depth, parents[late], depth[children[late]] + 1)

        is_open = priority == np.inf
        wanted = np.flatnonzero((priority > -np.inf) & ~is_open)
        wanted = wanted[np.lexsort((-depth[wanted], -priority[wanted]))]
        left = budget - costs[is_open].sum()
        fitting = int(np.searchsorted(np.cumsum(costs[wanted]), left, "right"))
        is_open[wanted[:fitting]] = True
        left -= costs[wanted[:fitting]].sum()

        # The next node does not fit. Spend what is left on later ones that do.
        later, order = wanted[fitting:], np.argsort(children)
        parents, firsts = parents[order], np.searchsorted(children[order], np.arange(count + 1))
        for node in later[costs[later] <= left].tolist():
            if costs[node] <= left and is_open[parents[firsts[node] : firsts[node + 1]]].all():
                is_open[node] = True
                left -= costs[node]
        cut: Array = is_open[node_of]
        return cut

    def _nodes(self) -> tuple[Array, int]:
        ties, numbers = self.graph.groups["tie"], dict[Hashable, int]()
        families = np.array(
            [numbers.setdefault(m.graph.family, len(numbers)) for m in self._meshes], np.int64
        )
        keys = np.where(ties == UNTIED, ~np.arange(len(ties)), families[self._mesh_of] << 32 | ties)
        distinct, node_of = np.unique(keys, return_inverse=True)
        return node_of, len(distinct)

    def _copies(self) -> tuple[Array, Array, Array]:
        """How many each mesh has, and the (3, 4) matrix and the scale of each."""
        matrices = np.concatenate([mesh.matrices for mesh in self._meshes])[:, :3]
        matrices = np.nan_to_num(matrices.clip(-1e30, 1e30))
        scales = np.linalg.norm(matrices[:, :, :3], axis=1).max(axis=1)
        return np.array([len(mesh.matrices) for mesh in self._meshes]), matrices, scales

    def _finite(self, measure: str) -> Array:
        return np.where(self.graph.roots(), 0, self.graph.groups[measure].astype(float))
