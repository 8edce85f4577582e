"""Triangles that are cut out of a mesh's own, and how they become a mesh again."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ..common.arrays import Array, non_degenerate, row_bytes
from ..model.geometry import KINDS, POSITION, Attribute, Geometry
from ..native import cache_kernels, kernels
from .columns import side_by_side


class Fragments(NamedTuple):
    """Each has its own corners. Edge `k` of one leads from its corner `k` to the next."""

    parents: Array  # the triangle of the mesh that each takes its attributes from
    corners: Array  # (fragments, 3, 6): a position, and a weight for each of the parent's corners

    @classmethod
    def of(cls, positions: Array, triangles: Array, chosen: Array) -> Self:
        """Make one of each of the chosen triangles."""
        corners = np.empty((len(chosen), 3, 6))
        corners[..., :3], corners[..., 3:] = positions[triangles[chosen]], np.eye(3)
        return cls(chosen, corners)

    @property
    def positions(self) -> Array:
        return self.corners[..., :3]

    def ends(self) -> Array:
        """Return the corner that each edge leads to."""
        return np.roll(self.corners, -1, axis=1)

    def take(self, chosen: Array) -> "Fragments":
        return Fragments(self.parents[chosen], self.corners[chosen])

    def split(self, marked: Array, points: Array) -> tuple["Fragments", Array]:
        """Split each marked edge at its one of `points`, which are laid out as the corners are.

        Also returns a mask of the edges that are halves of marked ones.
        """
        parents, corners, halves = self.parents, self.corners, np.zeros_like(marked)
        while len(due := np.flatnonzero(marked.any(axis=1))):
            turned = due[:, None], (marked[due].argmax(axis=1)[:, None] + np.arange(3)) % 3
            # (a, b, c) becomes (a, m, c) and (m, b, c), which share a new edge.
            rows = np.append(np.arange(len(parents)), due)
            added, middles = np.arange(len(parents), len(rows)), points[turned][:, 0]
            corners, points, marked, halves = (
                _with_twins(table, turned) for table in (corners, points, marked, halves)
            )
            parents = parents[rows]
            corners[due, 1] = corners[added, 0] = middles
            for half, new_edge in ((due, 1), (added, 2)):
                marked[half, 0] = marked[half, new_edge] = halves[half, new_edge] = False
                halves[half, 0] = True
        return Fragments(parents, corners), halves


def _with_twins(table: Array, turned: tuple[Array, Array]) -> Array:
    """Turn some rows of a table, and append a copy of them."""
    longer = np.concatenate([table, table[turned]])
    longer[turned[0][:, 0]] = table[turned]
    return longer


def number_places(positions: Array) -> tuple[Array, Array]:
    """Return the distinct float32 places among positions, and which of them each position is."""
    rounded = positions.reshape(-1, 3).astype(np.float32) + np.float32(0)
    first, numbers = kernels.distinct_rows(row_bytes(rounded))
    return rounded[first], numbers.reshape(positions.shape[:-1])


def assemble(geometry: Geometry, whole: Array, fragments: Fragments) -> Geometry:
    """Make a mesh of a triangle mesh's `whole` triangles and of fragments of others.

    It has all of the old vertices, used or not, and then the new ones.
    """
    triangles, positions = geometry.triangles(), geometry.attributes[POSITION].values()
    weights, places = fragments.corners[..., 3:], fragments.positions.astype(np.float32)
    parent_vertices = triangles[fragments.parents]
    corners = np.take_along_axis(parent_vertices, weights.argmax(axis=2), axis=1)
    is_new = (positions[corners] != places).any(axis=2)

    at_corners = {
        name: _interpolated(attribute, parent_vertices, weights)
        for name, attribute in geometry.attributes.items()
        if attribute.domain == "POINT"
    } | {POSITION: places}
    first, numbers = kernels.distinct_rows(side_by_side([v[is_new] for v in at_corners.values()]))
    corners[is_new] = len(positions) + numbers
    sound = non_degenerate(corners)
    # Blender deletes a face that has the same vertices as another, so it gets three of its own.
    repeated = cache_kernels.repeated(corners)
    corners[repeated] = len(positions) + len(first) + _corners_of(np.arange(len(repeated)))
    sources = np.append(np.flatnonzero(is_new)[first], _corners_of(repeated))
    parents, weights = fragments.parents[sound], weights[sound]

    attributes = geometry.attributes | {POSITION: Attribute("FLOAT_VECTOR", "POINT", positions)}
    for name, attribute in attributes.items():
        if attribute.domain == "POINT":
            rows = [
                attribute.stored,
                at_corners[name].reshape(-1, attribute.stored.shape[1])[sources],
            ]
        elif attribute.domain == "FACE":
            rows = [attribute.stored[whole], attribute.stored[parents]]
        else:
            blended = _interpolated(attribute, _corners_of(parents), weights)
            kept = kernels.gather(attribute.stored, _corners_of(whole).ravel())
            rows = [kept, blended.reshape(-1, kept.shape[1])]
        attributes[name] = replace(attribute, stored=np.concatenate(rows))
    corners = np.concatenate([kernels.gather(triangles, whole), corners[sound]])
    return replace(geometry, attributes=attributes, corners=corners.ravel())


def without_unused_vertices(geometry: Geometry, loose: Array) -> Geometry:
    """Keep the vertices of faces, and those with the numbers in `loose`."""
    used = np.zeros(geometry.vertex_count, bool)
    used[geometry.corners] = used[loose] = True
    return geometry.with_vertices(np.flatnonzero(used), np.cumsum(used, dtype=np.int32) - 1)


def _corners_of(triangles: Array) -> Array:
    corners: Array = 3 * triangles[:, None] + np.arange(3)
    return corners


def _interpolated(attribute: Attribute, elements: Array, weights: Array) -> Array:
    """Return stored values at the fragments' corners. Integers and flags take the nearest."""
    stored = attribute.stored[elements]
    if KINDS[attribute.kind][0] != "f4":
        return np.take_along_axis(stored, weights.argmax(axis=2)[..., None], axis=1)
    blended = (weights[..., None] * stored[:, None]).sum(axis=2)
    if attribute.kind == "NORMAL" and not attribute.mapping:
        blended /= np.linalg.norm(blended, axis=2, keepdims=True).clip(1e-30)
    values: Array = (blended if stored.dtype.kind == "f" else blended.round()).astype(stored.dtype)
    return values
