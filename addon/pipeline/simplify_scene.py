"""Bring a scene within a triangle budget, with the levels of detail that a cache has."""

import functools
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..common.errors import Report
from ..common.jobs import Job
from ..common.options import CacheOptions
from ..lod import select
from ..lod.graph import Graph
from ..model.geometry import Attribute, Geometry, Influences
from ..model.scene import Mesh, Node, Scene, Texture
from ..pgeo import Cache, hierarchy
from .build_cache import cache_scene

_SOURCE_VERTEX = ".source_vertex"


class Levels(NamedTuple):
    graph: Graph
    load: Callable[[Array], Geometry]  # at a cut
    units: float = 1  # of the mesh, in one of the graph's

    def scaled(self, factor: float) -> "Levels":
        if factor == 1:
            return self
        return Levels(self.graph, lambda cut: self.load(cut).scaled(factor), self.units * factor)


def levels_in(cache: Cache, meshes: list[Mesh]) -> dict[Mesh, Levels]:
    """`meshes` are in the cache's order."""
    return {
        m: Levels(cache.graphs[n], functools.partial(cache.load, n)) for n, m in enumerate(meshes)
    }


def simplify_scene(
    scene: Scene, budget: int, known: dict[Mesh, Levels], report: Report
) -> Job[None]:
    """Each of its layers gets the budget. Meshes whose levels are not `known` have them built."""
    layers = hierarchy.placements(scene)
    if all(sum(m.triangle_count * len(at) for m, at in each.items()) <= budget for each in layers):
        return
    with tempfile.TemporaryDirectory() as folder:
        levels = known | (yield from _build(scene, known, Path(folder, "levels.pgeo"), report))
        for placements in layers:
            meshes = [mesh for mesh in placements if mesh in levels]
            placed = [_placed(levels[mesh], placements[mesh]) for mesh in meshes]
            cuts = select.for_budget(placed, budget)
            if (drawn := select.drawn_triangles(placed, cuts)) > budget:
                report.warn(f"It has {drawn:,} triangles, the least that it simplifies to.")
            for mesh, cut in zip(meshes, cuts, strict=True):
                own = levels.pop(mesh)
                if not cut.all():
                    mesh.hold(own.load(cut))
                yield 1


def _placed(levels: Levels, matrices: Array) -> select.Placed:
    return select.Placed(levels.graph, matrices * ((levels.units,) * 3 + (1,)))


def _build(
    scene: Scene, known: dict[Mesh, Levels], path: Path, report: Report
) -> Job[dict[Mesh, Levels]]:
    twins = {m: m.changed(_numbered) for m in scene.users() if m not in known and m.triangle_count}
    if not twins:
        return {}
    for twin in twins.values():  # or the cache would keep them whole
        twin.morph_names = twin.joint_names = ()
    nodes = [
        Node(
            node.name,
            None,
            scenes=node.scenes,
            mesh=twins[node.mesh],
            instances=node.instances,
            parent_inverse=world,
        )
        for node, world in scene.world_matrices().items()
        if node.mesh and node.mesh in twins
    ]
    bare = Scene(nodes, scene.layers, textures=[Texture(None, {})] * len(scene.textures))
    cache = yield from cache_scene(bare, path, CacheOptions(lz4_level=1), report)
    return {
        mesh: own._replace(
            load=functools.partial(_deformable, own.load, mesh.load) if mesh.deforms else own.load
        )
        for mesh, own in levels_in(cache, list(twins)).items()
    }


def _numbered(geometry: Geometry) -> Geometry:
    """A cache holds neither morphs nor weights, so it is given the way back to them."""
    if not (geometry.morphs or geometry.influences):
        return geometry
    numbers = Attribute("INT", "POINT", np.arange(geometry.vertex_count, dtype=np.int32)[:, None])
    attributes = geometry.attributes | {_SOURCE_VERTEX: numbers}
    return replace(geometry, attributes=attributes, morphs=[], morph_normals=[], influences=None)


def _deformable(
    load_cut: Callable[[Array], Geometry], load_source: Callable[[], Geometry], cut: Array
) -> Geometry:
    geometry, source = load_cut(cut), load_source()
    if numbers := geometry.attributes.pop(_SOURCE_VERTEX, None):
        kept = numbers.values().ravel()
        geometry.morphs = [morph.take(kept) for morph in source.morphs]
        geometry.influences = source.influences and Influences(
            *(r[kept] for r in source.influences)
        )
    return geometry
