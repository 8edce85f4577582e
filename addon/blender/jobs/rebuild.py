"""Build a cache that the scene uses again, and switch to its new levels."""

from typing import cast

import bpy

from ...common.errors import Report
from ...common.jobs import Job
from ...lod import select
from ...pgeo import Cache
from ...pipeline.build_cache import rebuild_cache
from ..data.cached_meshes import is_cached, scene_objects, triangle_count
from ..data.user_preferences import build_memory, preference
from ..detail.plan import cuts
from ..detail.purposes.actions import Action
from ..detail.uses.copies import DrawnCopies
from ..proxy import caches, links, routine


def rebuild(context: bpy.types.Context, mesh: bpy.types.Mesh, report: Report) -> Job[Cache]:
    """The cache's meshes then draw no more than before, spent where the new levels show most."""
    path = links.locate(mesh)
    for other in filter(is_cached, list(bpy.data.meshes)):
        routine.absorb(other)  # that takes the old levels
    threads = cast(int, preference("threads") or 0)
    yield from rebuild_cache(caches.open_cache(path), report, threads, build_memory())
    cache = caches.open_cache(path)
    action = Action(scene_objects(context.evaluated_depsgraph_get()), report)
    meshes = [mesh for mesh in action.meshes() if mesh.cache is cache]
    depsgraph = context.evaluated_depsgraph_get()
    drawn = DrawnCopies(depsgraph)
    places = [drawn.placed(mesh) for mesh in meshes]
    shown = sum(triangle_count(m.data) * at.weight for m, at in zip(meshes, places, strict=True))
    triangles = max(1, round(shown) + drawn.whole_triangles)
    points = select.drawn_points(places, [mesh.shown() for mesh in meshes])
    action.make_proxies(cuts.for_budget(meshes, depsgraph, triangles, points, report))
    return cache
