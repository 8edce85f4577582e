"""Boxes that remove a part of a mesh, and what they remove.

A point is inside a box if it is on its surface, and a triangle is inside if its centre is. Each
answer depends on the point's or the triangle's own coordinates alone, so that a box and its
opposite divide a mesh exactly, whatever else is loaded with it.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..common.arrays import Array
from ..native import kernels

_SPHERE_SLACK = 1.001  # an audit lets a vertex stray a little from its group's sphere


class Erasure(NamedTuple):
    """A box, which is the cube from -1 to 1 in a space of its own."""

    to_box: tuple[float, ...]  # the rows of the 3x4 matrix from the mesh's space
    outside: bool = False  # it removes all but the box
    has_seam: bool = False  # what it removes is drawn by another object, at full detail

    @classmethod
    def of(cls, to_box: Array, outside: bool = False, has_seam: bool = False) -> Self:
        return cls(tuple(to_box[:3].ravel().tolist()), outside, has_seam)

    @property
    def matrix(self) -> Array:
        return np.reshape(self.to_box, (3, 4))

    def opposite(self) -> "Erasure":
        return Erasure(self.to_box, not self.outside)

    def grown(self, margins: Array) -> "Erasure":
        """Return the box with a margin along each axis, as a share of its half-size."""
        return self.of(self.matrix / (1 + margins[:, None]), self.outside, self.has_seam)

    def along(self, axis: int, positions: Array) -> Array:
        """Return the positions' coordinates on one of the box's axes."""
        *factors, shift = self.to_box[4 * axis : 4 * axis + 4]
        coordinates = np.full(positions.shape[:-1], shift)
        for column, factor in enumerate(factors):  # a matrix product may round each row differently
            if factor:
                coordinates += np.multiply(positions[..., column], factor, dtype=float)
        return coordinates

    def outcodes(self, positions: Array) -> Array:
        """Return for each position a bit for each of the six sides that it is beyond."""
        codes = np.zeros(positions.shape[:-1], np.uint8)
        for axis in range(3):
            coordinates = self.along(axis, positions)
            codes |= (coordinates > 1).view(np.uint8) << 2 * axis
            codes |= (coordinates < -1).view(np.uint8) << 2 * axis + 1
        return codes

    def sort_spheres(self, groups: Array) -> tuple[Array, Array]:
        """Return masks of the groups that it surely removes, and of those that it surely spares."""
        distances = np.abs([self.along(axis, groups["centre"]) for axis in range(3)])
        scales = np.linalg.norm(self.matrix[:, :3], axis=1)[:, None]
        reaches = scales * groups["radius"] * _SPHERE_SLACK + 1e-9
        within, beyond = (
            (distances + reaches < 1).all(axis=0),
            (distances - reaches > 1).any(axis=0),
        )
        return (beyond, within) if self.outside else (within, beyond)


def touch_surface(outcodes: Array) -> Array:
    """Return a mask of the triangles that may touch a box's surface, given their corners' codes."""
    a, b, c = outcodes.T
    mask: Array = (a | b | c != 0) & (a & b & c == 0)
    return mask


def erased_points(erasures: Sequence[Erasure], positions: Array) -> Array:
    erased = np.zeros(positions.shape[:-1], bool)
    for erasure in erasures:
        erased |= (erasure.outcodes(positions) == 0) != erasure.outside
    return erased


def erased_triangles(erasures: Sequence[Erasure], positions: Array, triangles: Array) -> Array:
    erased = np.zeros(len(triangles), bool)
    for erasure in erasures:
        codes = erasure.outcodes(positions)[triangles]
        inside, doubtful = codes[:, 0] == 0, np.flatnonzero(touch_surface(codes))
        corners = kernels.gather(positions, triangles[doubtful])
        inside[doubtful] = erasure.outcodes(centres_of(corners)) == 0
        erased |= inside != erasure.outside
    return erased


def centres_of(corners: Array) -> Array:
    """Return the centres of (triangles, 3, 3) corners."""
    centres: Array = corners.sum(axis=1, dtype=float) / 3
    return centres


def erased_loose(
    erasures: Sequence[Erasure], positions: Array, edges: Array
) -> tuple[Array, Array]:
    """Return masks of the erased loose vertices and loose edges. An edge takes its ends along."""
    of_edges = erased_points(erasures, positions[edges].sum(axis=1, dtype=float) / 2)
    of_vertices = erased_points(erasures, positions)
    of_vertices[edges] = True
    of_vertices[edges[~of_edges]] = False
    return of_vertices, of_edges
