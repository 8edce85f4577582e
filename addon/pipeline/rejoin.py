"""Put the parts that were separated from a mesh back into it, as they are after editing.

Nothing that Blender keeps through every edit tells which vertex of a part was which of the source.
So two pieces are joined along each open edge that both still have where the source was divided.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, connected_components, start_offsets
from ..lod.erasures import Erasure
from ..lod.fragments import number_places
from ..model.geometry import (
    POSITION,
    Attribute,
    Edges,
    Geometry,
)
from ..model.join import join
from ..model.nearest import nearest
from ..native import kernels
from ..pgeo.extraction import Extract
from ..pgeo.paged_mesh import PagedMesh
from .like_attributes import with_like_attributes

_ROUNDING = 1e-6  # of a float32 position that was transformed there and back, beside the largest


class Part(NamedTuple):
    geometry: Geometry  # in the mesh's coordinates, and with its material slots
    erasure: Erasure  # by which it was separated


def touches_seam(mesh: PagedMesh, part: Geometry) -> bool:
    """Tell whether any vertex of a part is on the border that the separations left."""
    if not mesh.seam:
        return False
    border = mesh.seam.edges[:, 0, :3]
    _, distances = nearest(border, part.attributes[POSITION].values())
    return bool(distances.min() <= _ROUNDING * np.abs(border).max())


def rejoined(mesh: PagedMesh, rest: Extract, parts: Sequence[Part]) -> Geometry:
    """Join what the erasures leave of a mesh and its parts."""
    if not parts:
        return rest.geometry
    numbers, positions = _divided_vertices(mesh, rest, parts)
    places, place_of_divided = number_places(positions)

    # For each vertex of each piece, the place at which the source was divided, or -1.
    at_places = [np.full(rest.geometry.vertex_count, -1, np.int32)]
    in_rest = _are_among(numbers, rest.vertices)
    at_places[0][np.searchsorted(rest.vertices, numbers[in_rest])] = place_of_divided[in_rest]
    pieces = [rest.geometry]
    for part in parts:
        geometry, found = _snapped(part.geometry, places)
        pieces.append(geometry)
        at_places.append(found)

    sizes = np.array([piece.vertex_count for piece in pieces])
    edges = [
        first + _open_edges(piece, found >= 0)
        for piece, found, first in zip(pieces, at_places, start_offsets(sizes), strict=True)
    ]
    facing = _facing_vertices(np.concatenate(edges), np.concatenate(at_places))
    pairs = np.hstack([facing, _lone_vertices(at_places, np.bincount(place_of_divided) == 1)])
    return _welded(join(with_like_attributes(pieces, pairs)), pairs, np.cumsum(sizes))


def _divided_vertices(mesh: PagedMesh, rest: Extract, parts: Sequence[Part]) -> tuple[Array, Array]:
    """Return the numbers and the positions of the source's vertices that several pieces have."""
    numbers, positions = [], []
    for part in parts:
        earlier = mesh.erasures[: mesh.erasures.index(part.erasure)]
        taken = PagedMesh(mesh.cache, mesh.number, (*earlier, part.erasure.opposite())).extract()
        numbers.append(taken.vertices)
        positions.append(taken.geometry.attributes[POSITION].values())
    distinct, first, counts = np.unique(np.concatenate(numbers), True, return_counts=True)
    is_divided = (counts > 1) | _are_among(distinct, rest.vertices)
    return distinct[is_divided], np.concatenate(positions)[first[is_divided]]


def _are_among(numbers: Array, ascending: Array) -> Array:
    found: Array = ascending.searchsorted(numbers) < ascending.searchsorted(numbers, "right")
    return found


def _snapped(part: Geometry, places: Array) -> tuple[Geometry, Array]:
    """Put a part's border exactly on the places that it is at. Return each vertex's, or -1."""
    positions = part.attributes[POSITION].values().copy()
    border = np.unique(_open_edges(part, np.ones(len(positions), bool)))
    found, distances = nearest(positions[border], places)
    is_there = distances <= _ROUNDING * np.abs(places).max(initial=0)
    at_places = np.full(len(positions), -1, np.int32)
    at_places[border[is_there]], positions[border[is_there]] = (
        found[is_there],
        places[found[is_there]],
    )
    moved = Attribute("FLOAT_VECTOR", "POINT", positions)
    return replace(part, attributes=part.attributes | {POSITION: moved}), at_places


def _open_edges(geometry: Geometry, among: Array) -> Array:
    """Return the edges that only one face has, between the vertices in a mask."""
    starts, ends = geometry.corners, geometry.following_corners()
    chosen = among[starts] & among[ends]
    edges, kinds = kernels.distinct_pairs(starts[chosen], ends[chosen])
    single: Array = edges[np.bincount(kinds, minlength=len(edges)) == 1]
    return single


def _facing_vertices(edges: Array, place_of: Array) -> Array:
    """Return the (2, pairs) ends of each two edges that alone run between the same two places."""
    edges = edges[place_of[edges[:, 0]] != place_of[edges[:, 1]]]
    edges = np.take_along_axis(edges, np.argsort(place_of[edges], axis=1), axis=1)
    _, kinds = kernels.distinct_pairs(*place_of[edges].T)
    twins = np.flatnonzero(np.bincount(kinds)[kinds] == 2)
    ordered = edges[twins[np.argsort(kinds[twins], kind="stable")]]
    return np.stack([ordered[0::2].ravel(), ordered[1::2].ravel()])


def _lone_vertices(at_places: list[Array], had_one: Array) -> Array:
    """Pair the vertices at the places where the source had one, and no piece has more.

    Pieces may touch there without an edge between them.
    """
    is_plain = np.append(had_one, False)  # -1 picks the appended one
    for found in at_places:
        is_plain[np.flatnonzero(np.bincount(found[found >= 0]) > 1)] = False
    place_of = np.concatenate(at_places)
    vertices = np.flatnonzero(is_plain[place_of])
    _, first, kinds = np.unique(place_of[vertices], True, True)
    return np.stack([vertices[first][kinds], vertices])


def _welded(geometry: Geometry, pairs: Array, piece_ends: Array) -> Geometry:
    """Make one vertex of each pair, with the later one's values, which may have been painted.

    Two vertices of one piece never become one, since a face may have both.
    """
    vertices, links = np.unique(pairs, return_inverse=True)
    clusters = connected_components(len(vertices), links.reshape(2, -1))
    pieces = np.searchsorted(piece_ends, vertices, "right")
    members, counts = np.unique(np.column_stack([clusters, pieces]), axis=0, return_counts=True)
    is_sound = ~np.isin(clusters, members[counts > 1, 0])
    latest = np.zeros(len(vertices), np.int64)
    np.maximum.at(latest, clusters, vertices)

    targets = np.arange(geometry.vertex_count, dtype=np.int32)
    targets[vertices[is_sound]] = latest[clusters[is_sound]]
    stays = targets == np.arange(len(targets), dtype=np.int32)
    renumbering = (np.cumsum(stays, dtype=np.int32) - 1)[targets]
    welded = geometry.with_vertices(np.flatnonzero(stays), renumbering)
    if geometry.edges:
        ends, kinds = kernels.distinct_pairs(*renumbering[geometry.edges.vertices].T)
        sources = np.empty(len(ends), np.int32)
        sources[kinds] = np.arange(len(kinds))
        welded.edges = Edges(ends, kinds[geometry.edges.of_corners])
        for name, attribute in welded.attributes.items():
            if attribute.domain == "EDGE":
                welded.attributes[name] = attribute.take(sources)
    return welded
