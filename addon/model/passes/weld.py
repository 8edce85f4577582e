"""Fuse the vertices of a triangle mesh that only normals or UVs keep apart."""

from dataclasses import replace

import numpy as np

from ...common.arrays import Array, non_degenerate, row_bytes
from ...native import kernels, mesh_kernels
from ..fans import corner_fans
from ..geometry import POSITION, Geometry

_CORNER_KINDS = ("NORMAL", "UV")


def weld(geometry: Geometry) -> Geometry:
    """Normals and UVs become corner data. Points and lines are left as they are.

    Solids that touch, and the two sides of a sheet, each get vertices of their own.
    """
    if not geometry.face_count:
        return geometry
    kept, kinds = kernels.distinct_rows(_identities(geometry))
    faces = np.flatnonzero(non_degenerate(kinds[geometry.corners].reshape(-1, 3)))
    corners = geometry.corners.reshape(-1, 3)[faces].ravel()
    attributes = dict(geometry.attributes)
    for name, attribute in geometry.attributes.items():
        if attribute.kind in _CORNER_KINDS:
            attributes[name] = attribute.take(corners, "CORNER")
        elif attribute.domain == "FACE":
            attributes[name] = attribute.take(faces)
    vertices = places = kinds[corners]
    if not mesh_kernels.is_one_surface(places, len(kept)):
        fans = corner_fans(places, corners, attributes[POSITION].take(kept))
        kept, vertices = _vertex_for_each_fan(kept, places, fans)
    welded = replace(geometry, attributes=attributes).with_vertices(kept, kinds)
    return replace(welded, corners=vertices)


def _vertex_for_each_fan(kept: Array, places: Array, fans: Array) -> tuple[Array, Array]:
    """One fan at each place has its vertex, and the others get copies after all of those.

    Returns the vertices to keep, and the one at each corner.
    """
    leaders = np.flatnonzero(fans == np.arange(len(fans)))
    others = np.delete(leaders, kernels.distinct_rows(row_bytes(places[leaders]))[0])
    vertices = places.copy()
    vertices[others] = len(kept) + np.arange(len(others))
    return np.concatenate([kept, kept[places[others]]]), vertices[fans]


def _identities(geometry: Geometry) -> Array:
    """For each vertex, the bytes of everything that must match for it to be fused."""
    alone = np.arange(geometry.vertex_count, dtype=np.int32)
    alone[geometry.corners] = -1
    columns = [alone] + [
        attribute.stored
        for attribute in (*geometry.attributes.values(), *geometry.morphs)
        if attribute.domain == "POINT" and attribute.kind not in _CORNER_KINDS
    ]
    if geometry.influences:
        joints, weights = geometry.influences
        columns += [joints * (weights > 0), weights]
    # Adding zero turns -0.0 into 0.0.
    return np.hstack([row_bytes(c + 0 if c.dtype.kind == "f" else c) for c in columns])
