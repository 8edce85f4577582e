"""Normals for geometry that comes without them."""

import numpy as np

from ..common.arrays import Array
from ..native import kernels
from .geometry import FLAT, POSITION, Attribute, Geometry


def smooth_normals(positions: Array, triangles: Array) -> Array:
    """At each vertex, the mean of its triangles' normals, weighted by their areas."""
    areas = _area_vectors(positions, triangles)
    return _sums(triangles.ravel(), np.repeat(areas, 3, axis=0), len(positions))


def corner_normals(geometry: Geometry) -> Attribute:
    """Smooth, except on the faces that are marked flat."""
    positions, corners = geometry.attributes[POSITION].values(), geometry.corners
    given = geometry.triangulation
    triangles = corners.reshape(-1, 3) if given is None else corners[given]
    normals = smooth_normals(positions, triangles)
    if not (flat := geometry.attributes.get(FLAT)):
        return Attribute("NORMAL", "POINT", normals)
    sizes = geometry.face_sizes()
    faces = np.arange(len(sizes))
    own = _sums(np.repeat(faces, sizes - 2), _area_vectors(positions, triangles), len(faces))
    faces = np.repeat(faces, sizes)
    return Attribute(
        "NORMAL", "CORNER", np.where(flat.values()[faces], own[faces], normals[corners])
    )


def uv_tangents(
    positions: Array, triangles: Array, normals: Array, uvs: Array
) -> tuple[Array, Array]:
    """Return at each vertex the direction in which U grows, and the sign of the bitangent.

    V runs down, as in glTF. A direction is zero where the UVs give none.
    """
    edges, steps = (rows[triangles[:, 1:]] - rows[triangles[:, :1]] for rows in (positions, uvs))
    along = edges[:, 0] * steps[:, 1, 1:] - edges[:, 1] * steps[:, 0, 1:]
    signs = np.sign(steps[:, 0, 0] * steps[:, 1, 1] - steps[:, 1, 0] * steps[:, 0, 1])
    tangents = _sums(
        triangles.ravel(), np.repeat(along * signs[:, None], 3, axis=0), len(positions)
    )
    tangents -= normals * np.einsum("ij,ij->i", tangents, normals)[:, None]
    votes = np.bincount(triangles.ravel(), np.repeat(-signs, 3), len(positions))
    return kernels.normalize(tangents), np.where(votes < 0, -1.0, 1.0)[:, None]


def _area_vectors(positions: Array, triangles: Array) -> Array:
    a, b, c = (kernels.gather(positions, column) for column in triangles.T)
    return np.cross(b - a, c - a)


def _sums(owners: Array, vectors: Array, count: int) -> Array:
    """At unit length."""
    sums = np.column_stack([np.bincount(owners, column, count) for column in vectors.T])
    return kernels.normalize((sums / (np.abs(sums).max() or 1)).astype(np.float32))
