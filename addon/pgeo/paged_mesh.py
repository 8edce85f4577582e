"""One of a cache's meshes, as a scene uses it. All geometry of a proxy is loaded through here."""

from dataclasses import dataclass
from typing import NamedTuple

from ..common.arrays import Array
from ..lod.graph import Graph
from ..model.geometry import Geometry
from .reader import Cache


class Size(NamedTuple):
    triangles: int
    points: int


@dataclass(eq=False)
class PagedMesh:
    """A mesh's levels of detail and their geometry. Any thread may use it."""

    cache: Cache
    number: int

    @property
    def graph(self) -> Graph:
        return self.cache.graphs[self.number]

    def full_size(self) -> Size:
        """Count what full detail would load."""
        info, graph = self.cache.meshes[self.number], self.graph
        points = int(graph.points().sum()) or (0 if info.triangles else info.vertices)
        return Size(graph.triangle_count(graph.everything()), points)

    def load(self, cut: Array, with_levels: bool = False) -> Geometry:
        """Load a cut. `with_levels` adds assembly.LEVEL."""
        return self.cache.load(self.number, cut, with_levels)

    def load_runs(self, runs: Array, gaps: Array | None = None) -> Geometry:
        """Load the part of a cut that the runs in this mask draw, given its `point_gaps`."""
        return self.cache.load_runs(self.number, runs, gaps)
