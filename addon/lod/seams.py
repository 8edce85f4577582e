"""Close the gap between a simplified mesh and a part that was separated from it at full detail.

The part's border runs along edges of the source, and the simplified mesh has others. Opening every
group along that border would close the gap, at the cost of many times the proxy's triangles. So the
simplified mesh is cut a little short of the border, and a *band* of triangles joins the two.

Borders are sums of directed edges, in which opposite edges cancel. The band is made so that its
own border is the difference between the two, which leaves no gap whatever their shapes.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..common.arrays import Array, connected_components
from ..model.geometry import NORMAL, POSITION, Geometry, Mapping
from ..model.join import join
from ..model.nearest import nearest
from ..native import kernels
from .clipping import Clipped, clip
from .erasures import Erasure, erased_points, touch_surface
from .fragments import Fragments, assemble, number_places, without_unused_vertices

_MARGIN = 0.7  # of a triangle's width; one whose centre is inside juts out by two thirds at most
_WIDEST_MARGIN = 0.25  # of a box's half-size
_SURROUNDINGS = 3  # margins round a box, beyond which a border is another erasure's
_SPACING = 3  # the longest edge that the simplified border keeps, in edges of the source's
_LONGEST_WALK = 64  # edges of the simplified border, that one of the source's may face


class Seam(NamedTuple):
    """The source's own border round the separated parts of a mesh."""

    outlines: tuple[Erasure, ...]  # the erasures, with room for the band
    surroundings: tuple[Erasure, ...]
    geometry: Geometry  # a triangle for each edge, which gives the band its attributes
    edges: Array  # (edges, 2, 6): their ends, as the corners of fragments of those triangles

    @classmethod
    def of(cls, source: Geometry, erasures: Sequence[Erasure]) -> Self:
        """Find it among triangles of the source, which must include all that are near it."""
        margins = {erasure: _margins(source, erasure) for erasure in erasures if erasure.has_seam}
        outlines = tuple(e.grown(margins[e]) if e in margins else e for e in erasures)
        surroundings = tuple(e.grown(_SURROUNDINGS * margin) for e, margin in margins.items())
        clipped = clip(source, np.ones(source.face_count, bool), erasures, outlines)
        owners, starts, ends = _border(clipped, outlines, surroundings)
        corners = clipped.fragments.corners
        kept = assemble(
            source, clipped.fragments.parents[owners], clipped.fragments.take(owners[:0])
        )
        edges = np.stack([corners[owners, starts], corners[owners, ends]], axis=1)
        return cls(outlines, surroundings, without_unused_vertices(kept, owners[:0]), edges)

    def close(self, clipped: Clipped, is_source: Array, error: float) -> tuple[Fragments, Geometry]:
        """Return the fragments that stay of a cut with this error, and the band that joins them."""
        lengths = np.linalg.norm(np.diff(self.edges[..., :3], axis=1), axis=2)
        spacing = _SPACING * float(np.median(lengths))
        clipped = self._subdivided(clipped, is_source, spacing)
        owners, starts, ends = _border(clipped, self.outlines, self.surroundings)
        positions = clipped.fragments.positions
        coarse = np.stack([positions[owners, starts], positions[owners, ends]], axis=1)
        band = _band(self.edges, coarse, 2 * (error + spacing))
        return clipped.fragments.take(~clipped.is_erased), self._shaded(band)

    def _shaded(self, band: Fragments) -> Geometry:
        """Make a mesh of the band.

        Where it folds over, it is seen from behind, and would be black unless its normals turned.
        """
        beside = self.geometry.attributes[POSITION].values()[self.geometry.triangles()]
        is_folded = (_facing(band.positions) * _facing(beside)[band.parents]).sum(axis=1) < 0
        none = np.empty(0, np.intp)
        front, back = (
            without_unused_vertices(assemble(self.geometry, none, band.take(chosen)), none)
            for chosen in (~is_folded, is_folded)
        )
        if normals := back.attributes.get(NORMAL):
            back.attributes[NORMAL] = normals.mapped(Mapping.scaling(3, -1))
        return join([front, back])

    def _subdivided(self, clipped: Clipped, is_source: Array, spacing: float) -> Clipped:
        """Halve the long edges of the simplified border, so that the band's triangles are small."""
        owners, starts, ends = _border(clipped, self.outlines, self.surroundings)
        _, places = number_places(clipped.fragments.positions)
        keys = _edge_keys(places, np.roll(places, -1, axis=1))
        marked = np.isin(keys, _edge_keys(places[owners, starts], places[owners, ends]))
        marked &= ~np.isin(keys, keys[is_source[clipped.fragments.parents]])

        # Each fragment is its own parent meanwhile, so that its halves can be traced to it.
        fragments = clipped.fragments._replace(parents=np.arange(len(keys)))
        while True:
            far_ends = fragments.ends()
            marked &= np.linalg.norm((far_ends - fragments.corners)[..., :3], axis=2) > spacing
            if not marked.any():
                break
            fragments, marked = fragments.split(marked, (fragments.corners + far_ends) / 2)
        traced = fragments._replace(parents=clipped.fragments.parents[fragments.parents])
        return Clipped(clipped.whole, traced, clipped.is_erased[fragments.parents])


def _facing(corners: Array) -> Array:
    directions: Array = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return directions


def _margins(source: Geometry, box: Erasure) -> Array:
    """Return how far the triangles in a box may jut out of it, along each of its axes."""
    positions, triangles = source.attributes[POSITION].values(), source.triangles()
    corners = positions[triangles[touch_surface(box.outcodes(positions)[triangles])]]
    if not len(corners):
        return np.zeros(3)
    widths = [np.quantile(np.ptp(box.along(axis, corners), axis=1), 0.9) for axis in range(3)]
    margins: Array = np.minimum(_MARGIN * np.array(widths), _WIDEST_MARGIN)
    return margins


def _border(
    clipped: Clipped, outlines: Sequence[Erasure], surroundings: Sequence[Erasure]
) -> tuple[Array, Array, Array]:
    """Return the border of what is erased: a fragment for each edge, and its two corners there.

    Away from the boxes' sides, a triangle is erased if the middles of its edges are. So only the
    fragments that disagree with an edge's middle count, and their neighbours need not be loaded.
    """
    positions = clipped.fragments.positions
    middles = (positions + np.roll(positions, -1, axis=1)) / 2
    disagrees = erased_points(outlines, middles) != clipped.is_erased[:, None]
    owners, first = np.nonzero(disagrees & erased_points(surroundings, middles))
    pairs = np.column_stack([first, (first + 1) % 3])
    pairs = np.where(clipped.is_erased[owners, None], pairs, pairs[:, ::-1])
    left = _uncancelled(number_places(positions[owners[:, None], pairs])[1])
    return owners[left], pairs[left, 0], pairs[left, 1]


def _edge_keys(starts: Array, ends: Array) -> Array:
    keys: Array = np.minimum(starts, ends).astype(np.int64) << 32 | np.maximum(starts, ends)
    return keys


def _uncancelled(edges: Array) -> Array:
    """Return the numbers of the (edges, 2) directed edges that no opposite one cancels."""
    signs = np.sign(edges[:, 1] - edges[:, 0])
    _, kinds = kernels.distinct_pairs(*edges.T)
    totals = np.bincount(kinds, signs).astype(int)[kinds]
    left = np.flatnonzero(signs * totals > 0)
    left = left[np.argsort(kinds[left], kind="stable")]
    ranks = np.arange(len(left)) - np.searchsorted(kinds[left], kinds[left])
    return np.sort(left[ranks < np.abs(totals[left])])


def _band(fine: Array, coarse: Array, reach: float) -> Fragments:
    """Join the source's border to the simplified one.

    A loop of it that is nowhere within reach goes round something that was simplified away, and
    is capped.
    """
    places, numbers = number_places(np.concatenate([fine[..., :3], coarse]))
    count = len(fine)
    left = _uncancelled(np.concatenate([numbers[:count], numbers[count:, ::-1]]))
    owners, path = left[left < count], numbers[left[left >= count]]
    stops = np.unique(path)
    found, distances = nearest(places[numbers[owners].ravel()], places[stops])
    loops = connected_components(len(places), numbers[owners].T)[numbers[owners]]
    is_near = np.isin(loops[:, 0], loops.ravel()[distances <= reach])
    owners, unreached = owners[is_near], numbers[owners[~is_near]]
    facing = stops[found.reshape(-1, 2)[is_near]]
    starts, ends = numbers[owners].T
    walkers, steps = _walks(path, facing, len(places))

    # What the walks leave of the simplified border is small loops, which are filled with fans.
    rest = np.concatenate([path, steps[:, ::-1], unreached[:, ::-1]])
    rest = rest[_uncancelled(rest)]
    hubs = connected_components(len(places), rest.T)[rest[:, 0]]
    beside = nearest(places[rest[:, 0]], fine[:, 0, :3])[0]

    triangles = np.concatenate(
        [
            np.column_stack([ends, starts, facing[:, 0]]),
            np.column_stack([ends[walkers], steps]),
            np.column_stack([hubs, rest]),
        ]
    )
    parents = np.concatenate([owners, owners[walkers], beside])
    like = np.repeat([(1, 0, 0), (1, 0, 1), (0, 0, 0)], [len(owners), len(steps), len(rest)], 0)
    corners = fine[parents[:, None], like]  # the end of its edge that each corner looks like
    corners[..., :3] = places[triangles]
    is_proper = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
    return Fragments(parents, corners).take(is_proper)


def _walks(path: Array, journeys: Array, place_count: int) -> tuple[Array, Array]:
    """Lead each (start, end) journey along the path's edges, either way, or else in one jump.

    Returns the journey that each step belongs to, and the steps.
    """
    trails = np.empty((2, len(journeys), _LONGEST_WALK + 1), np.int32)
    for trail, (starts, ends) in zip(trails, (path.T, path.T[::-1]), strict=True):
        following = np.arange(place_count)
        following[starts], trail[:, 0] = ends, journeys[:, 0]
        for step in range(_LONGEST_WALK):
            trail[:, step + 1] = following[trail[:, step]]
    arrived = trails == journeys[:, 1:]
    lengths = np.where(arrived.any(axis=2), arrived.argmax(axis=2), _LONGEST_WALK + 1)
    trail, lengths = trails[lengths.argmin(axis=0), np.arange(len(journeys))], lengths.min(axis=0)
    jumps = lengths > _LONGEST_WALK
    trail[jumps, 1], lengths[jumps] = journeys[jumps, 1], 1
    walkers, taken = np.nonzero(np.arange(_LONGEST_WALK) < lengths[:, None])
    return walkers, np.column_stack([trail[walkers, taken], trail[walkers, taken + 1]])
