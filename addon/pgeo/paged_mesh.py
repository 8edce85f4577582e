"""One of a cache's meshes, as a scene uses it. All geometry of a proxy is loaded through here."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..lod.clipping import clip, remainder
from ..lod.erasures import Erasure, erased_points, erased_triangles, touch_surface
from ..lod.graph import SOURCE, Graph
from ..lod.seams import Seam
from ..model.geometry import Attribute, Geometry
from ..model.join import join
from .assembly import LEVEL
from .extraction import Extract, extract
from .reader import Cache

_MOST_COUNTED = 48  # groups that are read to see how much of each is left; finer ones count whole
_CLIPPED_COST = 3  # the triangles that are allowed for a simplified one that a box's side crosses


class Size(NamedTuple):
    triangles: int
    points: int


@dataclass(eq=False)
class PagedMesh:
    """A mesh's levels of detail and their geometry, less what is erased. Any thread may use it."""

    cache: Cache
    number: int
    erasures: tuple[Erasure, ...] = ()

    @functools.cached_property
    def graph(self) -> Graph:
        """The cache's groups and runs, so the same cuts, in which what is erased costs nothing."""
        if not self.erasures:
            return self._stored
        groups, runs = self._stored.groups.copy(), self._stored.runs.copy()
        erased, spared = self._fates
        of_points = self._stored.points() > 0
        crossed = np.flatnonzero(~erased & ~spared)
        for group in crossed[np.argsort(groups["level"][crossed], kind="stable")][-_MOST_COUNTED:]:
            if of_points[group]:
                groups["vertices"][group] = self._points_left(group)
            else:
                runs["triangles"][runs["group"] == group] = self._triangles_left(group)
        runs["triangles"][erased[runs["group"]]] = 0
        graph = self._stored._replace(groups=groups, runs=runs)
        groups["vertices"][np.where(of_points, erased, graph.triangles() == 0)] = 0
        if self.cache.meshes[self.number].has_splats:
            # An empty group would open as if it had triangles, along with those tied to it.
            groups["vertices"][of_points] = groups["vertices"][of_points].clip(min=1)
        for measure in ("error", "loss"):
            groups[measure][erased & ~graph.roots()] = 0
        return graph

    def with_edge_errors(self, graph: Graph) -> Graph:
        """Raise the errors along the boxes' sides, even where the surface is flat.

        A simplified triangle is cut along a box, while the source's go or stay whole. So the two
        edges of a hole differ by up to the width of one of those.
        """
        erased, spared = self._fates
        crossed = ~erased & ~spared & (self._stored.triangles() > 0)
        leaves = crossed & (self._stored.groups["level"] == 0)
        if not leaves.any():
            return graph
        groups = graph.groups.copy()
        width = np.median(self._stored.triangle_widths()[leaves])
        groups["error"][crossed] = groups["error"][crossed].clip(min=width)
        return graph._replace(groups=groups)

    def full_size(self) -> Size:
        """Count what full detail would load. Along a box's sides, it may count a little more."""
        info, graph = self.cache.meshes[self.number], self.graph
        has_levels = info.triangles or self._stored.points().any()
        points = graph.point_count(graph.everything()) if has_levels else info.vertices
        return Size(graph.triangle_count(graph.everything()), points)

    def load(self, cut: Array, with_levels: bool = False) -> Geometry:
        """Load a cut. `with_levels` adds assembly.LEVEL."""
        if not self.erasures:
            return self.cache.load(self.number, cut, with_levels)
        if cut.all():
            geometry = self.extract().geometry
            levels = np.zeros((geometry.face_count, 1), np.int32)
            geometry.attributes[LEVEL] = Attribute("INT", "FACE", levels)
        else:
            runs = self._unerased(self._stored.drawn(cut))
            geometry = self._trimmed(self.cache.load(self.number, cut, True, runs), runs)
        if not with_levels:
            del geometry.attributes[LEVEL]
        return geometry

    def load_runs(self, runs: Array, gaps: Array | None = None) -> Geometry:
        """Load the part of a cut that the runs in this mask draw, given its `point_gaps`.

        The runs of `seam_groups` must all be in one part.
        """
        if not self.erasures:
            return self.cache.load_runs(self.number, runs, gaps)
        runs = self._unerased(runs)
        geometry = self._trimmed(self.cache.load_runs(self.number, runs, gaps, True), runs)
        del geometry.attributes[LEVEL]
        return geometry

    def extract(self) -> Extract:
        """Load the full detail, along with the numbers that its vertices have in the source."""
        return self._extract(self._unerased(self._originals))

    def erasing(self, erasure: Erasure) -> "PagedMesh":
        return PagedMesh(self.cache, self.number, (*self.erasures, erasure))

    def is_empty(self) -> bool:
        """Tell whether the erasures leave nothing at full detail. It reads as little as it can."""
        _, spared = self._fates
        leaves = np.unique(self._stored.runs["group"][self._unerased(self._originals)])
        if spared[leaves].any():
            return False
        column = self.cache.meshes[self.number].carried[0]
        for group in leaves.tolist():
            patch = self.cache.patch(self.number, group)
            positions, originals = patch.positions(column), patch.triangles[: len(patch.numbers)]
            if not (
                erased_triangles(self.erasures, positions, originals)
                if len(patch.triangles)
                else erased_points(self.erasures, positions)
            ).all():
                return False
        has_loose = "loose_vertices" in self.cache.meshes[self.number].tables
        return not (has_loose and self._extract(np.zeros_like(self._originals)).vertices.size)

    @functools.cached_property
    def seam_groups(self) -> Array:
        """A mask of the groups of triangles that reach the border of a separated part."""
        mask = np.zeros(len(self._stored.groups), bool)
        for box in self.seam.surroundings if self.seam else ():
            mask |= ~box.sort_spheres(self._stored.groups)[1]
        return mask & ~self._fates[0] & (self._stored.triangles() > 0) if self.seam else mask

    @functools.cached_property
    def seam(self) -> Seam | None:
        """The border of the separated parts, if they have one."""
        if not (boxes := [erasure for erasure in self.erasures if erasure.has_seam]):
            return None
        groups, reached = self._stored.groups.copy(), np.zeros(len(self._stored.groups), bool)
        groups["radius"] *= 1.1  # for the margin round a box, which is not known yet
        for box in boxes:
            reached |= ~box.sort_spheres(groups)[1]
        runs = self._unerased(self._originals & reached[self._stored.runs["group"]])
        if not (runs := runs & (self._stored.runs["triangles"] > 0)).any():
            return None
        seam = Seam.of(self.cache.load_runs(self.number, runs, None, True), self.erasures)
        return seam if len(seam.edges) else None

    @property
    def _stored(self) -> Graph:
        return self.cache.graphs[self.number]

    @property
    def _originals(self) -> Array:
        mask: Array = self._stored.runs["source"] == SOURCE
        return mask

    @functools.cached_property
    def _fates(self) -> tuple[Array, Array]:
        """Masks of the groups that are surely erased, and of those that are surely spared."""
        groups = self._stored.groups
        erased, spared = np.zeros(len(groups), bool), np.ones(len(groups), bool)
        for erasure in self.erasures:
            by_this, from_this = erasure.sort_spheres(groups)
            erased, spared = erased | by_this, spared & from_this
        return erased, spared

    def _unerased(self, runs: Array) -> Array:
        mask: Array = runs & ~self._fates[0][self._stored.runs["group"]]
        return mask

    def _trimmed(self, geometry: Geometry, runs: Array) -> Geometry:
        """Apply the erasures to what these runs draw."""
        is_source = geometry.attributes[LEVEL].stored.ravel() == 0
        outlines = self.seam.outlines if self.seam else self.erasures
        clipped = clip(geometry, is_source, self.erasures, outlines)
        sources = self._stored.runs["source"][runs & self.seam_groups[self._stored.runs["group"]]]
        if not self.seam or (sources == SOURCE).all():
            kept = clipped.fragments.take(~clipped.is_erased)
            return remainder(geometry, clipped.whole, kept, self.erasures)
        error = float(self._stored.groups["error"][sources[sources != SOURCE]].max())
        kept, band = self.seam.close(clipped, is_source, error)
        return join([remainder(geometry, clipped.whole, kept, self.erasures), band])

    def _extract(self, runs: Array) -> Extract:
        read = functools.partial(self.cache.table, self.number)
        with self.cache.drawn(self.number, runs) as drawn:
            return extract(self.cache.meshes[self.number], drawn, read, self.erasures)

    def _points_left(self, group: int) -> int:
        patch = self.cache.patch(self.number, group)
        positions = patch.positions(self.cache.meshes[self.number].carried[0])
        return int(np.count_nonzero(~erased_points(self.erasures, positions)))

    def _triangles_left(self, group: int) -> Array:
        """Count what is left of each of a group's runs."""
        patch = self.cache.patch(self.number, group)
        positions = patch.positions(self.cache.meshes[self.number].carried[0])
        costs = (~erased_triangles(self.erasures, positions, patch.triangles)).astype(int)
        simplified = slice(len(patch.numbers), None)
        for erasure in self.erasures:
            crossed = touch_surface(erasure.outcodes(positions)[patch.triangles[simplified]])
            costs[simplified][crossed] = _CLIPPED_COST
        sizes = self._stored.runs["triangles"][self._stored.runs["group"] == group]
        return np.bincount(np.repeat(np.arange(len(sizes)), sizes), costs, len(sizes))
