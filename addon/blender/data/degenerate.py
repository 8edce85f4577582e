"""Mend topology that Blender holds and `Geometry` rules out. Scripts and importers make it."""

from dataclasses import replace

import numpy as np

from ...common.arrays import Array, in_range, start_offsets
from ...model.geometry import Edges, Geometry


def has_sound_edges(geometry: Geometry, edges: Edges) -> bool:
    """Whether each corner's edge leads to the next corner."""
    in_ranges = in_range(edges.vertices, geometry.vertex_count)
    if not (in_ranges and in_range(edges.of_corners, len(edges.vertices))):
        return False
    corners, following = geometry.corners, _following(geometry)
    a, b = edges.vertices[edges.of_corners].T
    return bool((((a == corners) & (b == following)) | ((b == corners) & (a == following))).all())


def is_degenerate(geometry: Geometry, edges: Edges) -> bool:
    """Given sound edges, a face that stays at a vertex shows as an edge of no length."""
    too_small = (geometry.face_sizes() < 3).any()
    return bool(too_small or (edges.vertices[:, 0] == edges.vertices[:, 1]).any())


def mended(geometry: Geometry, edges: Edges) -> Geometry:
    """Without repeated corners, the faces that then have under three, and edges of no length.

    So a quad with a doubled corner becomes the triangle that it looks like.
    """
    count, corners = geometry.vertex_count, geometry.corners
    face_of = np.repeat(np.arange(geometry.face_count), geometry.face_sizes())
    moves_on = corners != _following(geometry)
    sizes = np.bincount(face_of[moves_on], minlength=geometry.face_count)
    sizes[face_of[(corners < 0) | (corners >= count)]] = 0
    ends = edges.vertices
    proper = (ends[:, 0] != ends[:, 1]) & ((ends >= 0) & (ends < count)).all(axis=1)
    kept = {"CORNER": moves_on & (sizes >= 3)[face_of], "FACE": sizes >= 3}

    result = Geometry(
        dict(geometry.attributes),
        corners[kept["CORNER"]],
        ends[proper],
        start_offsets(sizes[kept["FACE"]]).astype(np.int32),
        active=geometry.active,
    )
    result.edges = result.all_edges()
    for name, attribute in geometry.attributes.items():
        if attribute.domain in kept:
            stored = attribute.stored[kept[attribute.domain]]
        elif attribute.domain == "EDGE":
            stored = _on_new_edges(attribute.stored[proper], ends[proper], result.edges.vertices)
        else:
            continue
        result.attributes[name] = replace(attribute, stored=stored)
    return result


def _following(geometry: Geometry) -> Array:
    """`Geometry.following_corners`, where a face may have no corners."""
    starts = geometry.starts()[geometry.face_sizes() > 0]
    return replace(geometry, face_starts=starts).following_corners()


def _on_new_edges(values: Array, old: Array, new: Array) -> Array:
    """Every old edge is among the new. The others get zero."""
    old_keys, new_keys = (np.sort(ends).astype(np.int64) @ (1 << 32, 1) for ends in (old, new))
    order = np.argsort(new_keys)
    moved = np.zeros((len(new), values.shape[1]), values.dtype)
    moved[order[np.searchsorted(new_keys[order], old_keys)]] = values
    return moved
