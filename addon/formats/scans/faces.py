"""Faces as the file lists them, checked, and mended where that is harmless."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ...common.arrays import Array, all_finite, in_range, non_degenerate, start_offsets
from ...common.errors import Report, UserError
from ...model.ear_clipping import ear_clipped
from ...model.geometry import POSITION, Attribute, Geometry
from ...model.passes.weld import weld
from ...native import kernels
from .attributes import UV

_BLOCK = 1 << 13  # faces, whose corners then fit the processor's cache
_FEW_CORNERS = 8  # up to which comparing all pairs is quicker than sorting


@dataclass
class Faces:
    corners: Array
    sizes: Array
    attributes: dict[str, Attribute] = field(default_factory=dict)  # of faces and of corners

    @classmethod
    def of_strips(cls, indices: Array, sizes: Array) -> Self:
        """A strip ends with its list, or at an index of -1."""
        indices = np.insert(indices.astype(np.int64), start_offsets(sizes), -1)
        places = np.arange(len(indices))
        restarts = np.maximum.accumulate(np.where(indices == -1, places, 0))
        last = places[places - restarts > 2]
        odd = (last - restarts[last] + 1) % 2
        triangles = indices[np.column_stack([last - 2 + odd, last - 1 - odd, last])]
        triangles = triangles[non_degenerate(triangles)]  # strips use them to turn corners
        return cls(triangles.ravel(), np.full(len(triangles), 3, np.uint8))

    @property
    def are_triangles(self) -> bool:
        return bool((self.sizes == 3).all())

    def mend(self, report: Report) -> None:
        """Remove each corner that repeats a vertex of its face, and faces of under three."""
        if self.are_triangles:
            if (sound := non_degenerate(self.corners.reshape(-1, 3))).all():
                return
            kept = np.repeat(sound, 3)
        else:
            if self.sizes.min() >= 3 and not self._repeats_a_vertex():
                return
            kept = np.zeros(len(self.corners), bool)
            kept[np.unique(self.owners() << 32 | self.corners, return_index=True)[1]] = True
        report.warn("Faces that repeat a vertex or have fewer than three were mended or removed.")
        self.keep(kept)

    def keep(self, corners: Array) -> None:
        """Only the corners in this mask, and only the faces that then have at least three."""
        owners = self.owners()
        sizes = np.bincount(owners[corners], minlength=len(self.sizes))
        kept = {"FACE": np.flatnonzero(sizes >= 3)}
        kept["CORNER"] = np.flatnonzero(corners & (sizes >= 3)[owners])
        self.corners, self.sizes = self.corners[kept["CORNER"]], sizes[kept["FACE"]]
        self.attributes = {name: a.take(kept[a.domain]) for name, a in self.attributes.items()}

    def keep_on(self, vertices: Array) -> None:
        """Only the faces that lie wholly on the vertices in this mask."""
        owners = self.owners()
        self.keep(~np.isin(owners, owners[~vertices[self.corners]]))

    def owners(self) -> Array:
        """The face of each corner."""
        return np.repeat(np.arange(len(self.sizes), dtype=np.int64), self.sizes.astype(np.int64))

    def triangulation(self, positions: Array) -> Array:
        """Return corner numbers: a fan for each convex face, and clipped ears for the others."""
        triangles = np.empty((len(self.corners) - 2 * len(self.sizes), 3), np.int32)
        for faces, corners in self._by_size():
            size = len(corners)
            steps = np.arange(size - 2)
            rows = corners[0][:, None] - 2 * faces[:, None] + steps
            fan = np.column_stack([0 * steps, steps + 1, steps + 2])
            triangles[rows] = corners[0][:, None, None] + fan
            if size > 3:
                polygons = kernels.gather(positions, self.corners[corners].ravel())
                polygons = polygons.reshape(size, -1, 3)
                if len(concave := np.flatnonzero(_are_concave(polygons))):
                    ears = ear_clipped(polygons[:, concave].swapaxes(0, 1))
                    triangles[rows[concave]] = corners[0][concave, None, None] + ears
        return triangles

    def _by_size(self) -> Iterator[tuple[Array, Array]]:
        """Yield a few faces of one size at a time: their numbers, and their (size, n) corners."""
        first_corner = 0
        for first in range(0, len(self.sizes), _BLOCK):
            sizes = self.sizes[first : first + _BLOCK].astype(np.int64)
            starts, first_corner = first_corner + start_offsets(sizes), first_corner + sizes.sum()
            for size in np.flatnonzero(np.bincount(sizes)).tolist():
                faces = np.flatnonzero(sizes == size)
                yield first + faces, starts[faces] + np.arange(size)[:, None]

    def _repeats_a_vertex(self) -> bool:
        for _, corners in self._by_size():
            vertices = self.corners[corners]
            if len(vertices) > _FEW_CORNERS:
                vertices.sort(axis=0)
            distances = range(1, len(vertices) if len(vertices) <= _FEW_CORNERS else 2)
            if any((vertices[by:] == vertices[:-by]).any() for by in distances):
                return True
        return False


def _are_concave(polygons: Array) -> Array:
    """Return a mask of the (size, n, 3) polygons that have a corner that turns the other way."""
    points = np.ascontiguousarray(np.moveaxis(polygons, 2, 0))
    sides = np.roll(points, -1, axis=1) - points
    normals = _cross(points - points[:, :1], sides).sum(axis=1, keepdims=True)
    turns = (_cross(np.roll(sides, 1, axis=1), sides) * normals).sum(axis=0)
    return np.asarray((turns < 0).any(axis=0))


def _cross(a: Array, b: Array) -> Array:
    """Return cross products along the first axis, several times as fast as `np.cross`."""
    return np.stack([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))])


def checked_indices(indices: Array, vertex_count: int) -> Array:
    """As int32."""
    if indices.dtype.kind == "f":
        raise UserError("its vertex indices must be declared as integers.")
    if not in_range(indices, vertex_count):
        wrong = indices[(indices < 0) | (indices >= vertex_count)][0]
        raise UserError(f"index {wrong:,} is out of range for {vertex_count:,} vertices.")
    return indices.view(np.int32) if indices.itemsize == 4 else indices.astype(np.int32)


def finished(geometry: Geometry, faces: Faces, report: Report) -> Geometry:
    """Give mended faces to a geometry of vertices and loose edges, and drop its lost vertices."""
    geometry.corners = faces.corners
    if not all_finite(geometry.attributes[POSITION].stored):
        geometry = _without_lost_vertices(geometry, faces)
        report.warn("Vertices whose position is not finite were removed.")
    return _with_faces(geometry, faces)


def _without_lost_vertices(geometry: Geometry, faces: Faces) -> Geometry:
    """Remove the vertices that are not finite, as a depth camera writes where it saw nothing."""
    finite = np.asarray(np.isfinite(geometry.attributes[POSITION].stored).all(axis=1))
    faces.keep_on(finite)
    edges = geometry.loose_edges[finite[geometry.loose_edges].all(axis=1)]
    renumbering = (np.cumsum(finite) - 1).astype(np.int32)
    sound = replace(geometry, corners=faces.corners, loose_edges=edges)
    return sound.with_vertices(np.flatnonzero(finite), renumbering)


def _with_faces(geometry: Geometry, faces: Faces) -> Geometry:
    if not len(faces.sizes):
        return geometry
    for name, attribute in faces.attributes.items():
        if name == UV or name not in geometry.attributes:
            geometry.attributes[name] = attribute
    if not faces.are_triangles:
        faces.corners = geometry.corners
        geometry.face_starts = start_offsets(faces.sizes.astype(np.int64)).astype(np.int32)
        with np.errstate(over="ignore", invalid="ignore"):
            geometry.triangulation = faces.triangulation(geometry.attributes[POSITION].stored)
    return geometry


def welded(geometry: Geometry, report: Report) -> Geometry:
    """Weld a geometry if it is of the kind that can be, and else warn."""
    per_corner = any(attribute.domain == "CORNER" for attribute in geometry.attributes.values())
    if per_corner or geometry.face_starts is not None:
        report.warn("It was not welded, since it has polygons, or values for each corner.")
        return geometry
    return weld(geometry)
