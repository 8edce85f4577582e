"""Fuse the vertices of a triangle mesh that only normals or UVs keep apart."""

from dataclasses import replace

import numpy as np

from ..arrays import Array, proper, row_bytes
from ..native import kernels
from .geometry import Geometry

_CORNER_KINDS = ("NORMAL", "UV")


def weld(geometry: Geometry) -> Geometry:
    """Normals and UVs become corner data. Points and lines are left as they are."""
    if not geometry.face_count:
        return geometry
    kept, renumbering = kernels.distinct_rows(_identities(geometry))
    faces = np.flatnonzero(proper(renumbering[geometry.corners].reshape(-1, 3)))
    corners = geometry.corners.reshape(-1, 3)[faces].ravel()
    attributes = dict(geometry.attributes)
    for name, attribute in geometry.attributes.items():
        if attribute.kind in _CORNER_KINDS:
            attributes[name] = attribute.take(corners, "CORNER")
        elif attribute.domain == "FACE":
            attributes[name] = attribute.take(faces)
    return replace(geometry, attributes=attributes, corners=corners).with_vertices(
        kept, renumbering
    )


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
