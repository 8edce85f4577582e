"""Apply erasures to a cut that is less than full detail.

A triangle of the source stays or goes whole, as it does at full detail. A simplified one may be
far larger than a box, and so is cut along the box's sides. Both triangles at an edge are split at
the same point, so the mesh stays closed everywhere else.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, row_bytes
from ..model.geometry import POSITION, Geometry
from ..native import kernels
from .erasures import (
    Erasure,
    centres_of,
    erased_loose,
    erased_points,
    erased_triangles,
    touch_surface,
)
from .fragments import Fragments, assemble, without_unused_vertices

_LEAST_SHARE = 1e-4  # of an edge, that a split leaves on either side
_ON_THE_SIDE = 1e-9  # in a box's units


class Clipped(NamedTuple):
    """A mesh's triangles, sorted by what the erasures do to them."""

    whole: Array  # the numbers of those that stay and are clear of the boxes' sides
    fragments: Fragments  # of those that are not clear of them
    is_erased: Array  # a mask of the fragments


def clip(
    geometry: Geometry, is_source: Array, erasures: Sequence[Erasure], outlines: Sequence[Erasure]
) -> Clipped:
    """Sort a triangle mesh's triangles. `outlines` are the erasures for the simplified ones."""
    positions, triangles = geometry.attributes[POSITION].values(), geometry.triangles()
    is_near, gone = np.zeros(len(triangles), bool), np.zeros(len(triangles), bool)
    for erasure, outline in zip(erasures, outlines, strict=True):
        a, b, c = erasure.outcodes(positions)[triangles].T
        is_near |= (a != b) | (a != c)
        gone |= (a == 0) != erasure.outside
        if outline != erasure:
            is_near |= (outline.outcodes(positions)[triangles] != a[:, None]).any(axis=1)

    fragments = Fragments.of(positions, triangles, near := np.flatnonzero(is_near))
    for outline in outlines if not is_source[near].all() else ():
        for axis in range(3):
            for side in (-1, 1):
                fragments = _split_at_side(fragments, is_source, outline, axis, side)
    is_erased = erased_points(outlines, centres_of(fragments.positions))
    of_source = is_source[fragments.parents]
    originals = triangles[fragments.parents[of_source]]
    corners = np.arange(originals.size).reshape(-1, 3)
    is_erased[of_source] = erased_triangles(erasures, positions[originals.ravel()], corners)
    return Clipped(np.flatnonzero(~is_near & ~gone), fragments, is_erased)


def remainder(
    geometry: Geometry, whole: Array, fragments: Fragments, erasures: Sequence[Erasure]
) -> Geometry:
    """Make a mesh of what stays of the triangles, and of the points and the loose edges."""
    is_loose = np.ones(geometry.vertex_count, bool)
    is_loose[geometry.corners], is_loose[geometry.loose_edges] = False, True
    loose = np.flatnonzero(is_loose)
    positions = geometry.attributes[POSITION].take(loose).values()
    ends = np.searchsorted(loose, geometry.loose_edges)
    erased_vertices, erased_edges = erased_loose(erasures, positions, ends)
    geometry = replace(geometry, loose_edges=geometry.loose_edges[~erased_edges])
    return without_unused_vertices(assemble(geometry, whole, fragments), loose[~erased_vertices])


def _split_at_side(
    fragments: Fragments, is_source: Array, box: Erasure, axis: int, side: int
) -> Fragments:
    """Split the edges that cross the side's plane, if one of their triangles touches the box."""
    heights = side * box.along(axis, fragments.positions) - 1
    following = np.roll(heights, -1, axis=1)
    lowest, highest = np.minimum(heights, following), np.maximum(heights, following)
    marked = np.minimum(-lowest, highest) > _LEAST_SHARE * (highest - lowest) + _ON_THE_SIDE
    if not marked.any():
        return fragments

    # Each edge is taken from its lower end, so that both of its triangles compute the same point.
    starts, ends = fragments.corners[marked], fragments.ends()[marked]
    rises = (heights < 0)[marked][:, None]
    below, above = np.where(rises, starts, ends), np.where(rises, ends, starts)
    shares = lowest[marked] / (lowest - highest)[marked]
    points = np.empty_like(fragments.corners)
    points[marked] = below + shares[:, None] * (above - below)

    _, edges = kernels.distinct_rows(row_bytes(np.hstack([below[:, :3], above[:, :3]]) + 0.0))
    owners = np.nonzero(marked)[0]
    is_wanted = np.bincount(edges, touch_surface(box.outcodes(fragments.positions[owners]))) > 0
    is_wanted[edges[is_source[fragments.parents[owners]]]] = False
    marked[marked] = is_wanted[edges]
    return fragments.split(marked, points)[0]
