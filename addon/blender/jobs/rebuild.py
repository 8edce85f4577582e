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
from ..detail import plans
from ..detail.placement import DrawnCopies
from ..proxy import links, routine
from ..proxy.session import session


def rebuild(context: bpy.types.Context, mesh: bpy.types.Mesh, report: Report) -> Job[Cache]:
    """The cache's meshes then draw no more than before, spent where the new levels show most."""
    path = links.locate(mesh)
    for other in filter(is_cached, list(bpy.data.meshes)):
        routine.absorb(other)  # that takes the old levels
    threads = cast(int, preference("threads") or 0)
    yield from rebuild_cache(session.open_cache(path), report, threads, build_memory())
    cache, depsgraph = session.open_cache(path), context.evaluated_depsgraph_get()
    meshes = [m for m in plans.cached_meshes(scene_objects(depsgraph), report) if m.cache is cache]
    drawn = DrawnCopies(context.evaluated_depsgraph_get())
    shown = sum(triangle_count(m.data) * drawn.placed(m.obj, m.graph).weight for m in meshes)
    budget = max(1, round(shown) + drawn.whole_triangles)
    places = [drawn.placed(m.obj, m.graph) for m in meshes]
    points = select.drawn_points(places, [mesh.shown() for mesh in meshes])
    plan = plans.for_budget(
        meshes, context.evaluated_depsgraph_get(), budget, False, report, points
    )
    plans.make_proxies(plan, report, False)
    return cache
