"""Change how much of their caches meshes show. A plan is made first, and then applied."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import bpy
import numpy as np

from ...common.arrays import Array
from ...common.errors import Report, UserError
from ...lod import select
from ...lod.graph import Graph
from ...model.geometry import Geometry
from ...pgeo import Cache
from ..data.cached_meshes import cached_objects, is_from_library, mesh_of, triangle_count
from ..data.saved_properties import CacheLink, link_of
from ..proxy import edits, links, provenance, routine, swaps
from ..proxy.session import session
from . import stand_ins
from .placement import DrawnCopies


@dataclass(eq=False)
class CachedMesh:
    """A mesh that is linked to a cache, by way of one of its objects."""

    obj: bpy.types.Object
    cache: Cache

    @property
    def data(self) -> bpy.types.Mesh:
        return mesh_of(self.obj)

    @property
    def link(self) -> CacheLink:
        return link_of(self.data)

    @property
    def graph(self) -> Graph:
        return self.cache.graphs[int(self.link.number)]

    def proxy(self) -> Array:
        return links.unpack_cut(self.link.proxy, self.cache, self.link.number)

    def shown(self) -> Array:
        return links.unpack_cut(self.link.shown or self.link.proxy, self.cache, self.link.number)


Plan = dict[CachedMesh, Array]


def cached_meshes(objects: Iterable[bpy.types.Object], report: Report) -> list[CachedMesh]:
    """As `with_caches`, and ready to plan for: each has the levels that its cache has now."""
    found = with_caches(objects, report)
    for mesh in found:
        routine.absorb(mesh.data)  # which moves its detail
    _switch_to_rebuilt([mesh for mesh in found if not links.matches(mesh.data, mesh.cache)], report)
    return found


def with_caches(objects: Iterable[bpy.types.Object], report: Report) -> list[CachedMesh]:
    """Those among the objects. A lost cache is a warning, or an error if none is left."""
    found, problems = [], dict[str, None]()
    caches: dict[tuple[str, str, bpy.types.Library | None], Cache] = {}
    for obj in cached_objects(objects):
        link = link_of(mesh_of(obj))
        try:
            if (key := (link.path, link.relative_path, obj.data.library)) not in caches:
                caches[key] = session.open_cache(links.locate(mesh_of(obj)))
            if not links.has_same_source(mesh_of(obj), caches[key]):
                name = caches[key].path.name
                raise UserError(
                    f"{name}: the cache now holds other geometry. Use Relink to switch to it."
                )
            found.append(CachedMesh(obj, caches[key]))
        except UserError as error:
            problems[str(error)] = None
    if problems and not found:
        raise UserError("\n".join(problems))
    for problem in problems:
        report.warn(problem)
    return found


def _switch_to_rebuilt(meshes: list[CachedMesh], report: Report) -> None:
    """Their caches have new levels of the same geometry, in which the old cuts mean nothing."""
    plan: Plan = {}
    for cache in {mesh.cache for mesh in meshes}:
        own = [mesh for mesh in meshes if mesh.cache is cache]
        cuts = links.cuts_of_same_size({mesh.data: mesh.link.number for mesh in own}, cache)
        plan |= zip(own, cuts, strict=True)
    for mesh, cut in plan.items():
        mesh.link.reduced = provenance.is_reduced(mesh.data)
        links.point_to(mesh.data, mesh.cache, mesh.link.number)
        mesh.link.proxy, mesh.link.shown = links.pack_cut(cut), ""
    apply(plan, report)


def for_full_detail(meshes: list[CachedMesh]) -> Plan:
    """With as much of the meshes that they meet as keeps the borders closed."""
    plan = {mesh: mesh.graph.everything() for mesh in meshes}
    if not any(mesh.graph.groups["tie"].any() for mesh in meshes):
        return plan
    chosen = {mesh.data for mesh in meshes}
    others = [m for m in cached_meshes(bpy.data.objects, Report()) if m.data not in chosen]
    edited = set(_edited(others))
    before = plan | {mesh: mesh.shown() for mesh in others if mesh not in edited}
    cuts = select.without_cracks([mesh.graph for mesh in before], list(before.values()))
    return plan | {m: cut for m, cut in zip(before, cuts, strict=True) if (cut != before[m]).any()}


def for_budget(
    meshes: list[CachedMesh],
    depsgraph: bpy.types.Depsgraph,
    budget: int,
    overwrite: bool,
    report: Report,
    points: int = 0,
) -> Plan:
    """Edited meshes that are to be kept take their share of the budget as they are.

    `points` is the budget for those. Either is no limit if it is 0.
    """
    if not (budget or points):
        return {mesh: mesh.graph.everything() for mesh in meshes}
    seen = DrawnCopies(depsgraph)
    places = {mesh: seen.placed(mesh.obj, mesh.graph) for mesh in meshes}
    kept = [] if overwrite else _edited(meshes)
    fixed = round(sum(triangle_count(mesh.data) * places.pop(mesh).weight for mesh in kept))
    fixed += seen.whole_triangles
    _note_kept(kept, report)
    forest = select.Forest(list(places.values()))
    cuts = forest.for_budget((budget or np.inf) - fixed, points or np.inf)
    if 0 < budget < (drawn := fixed + forest.drawn_triangles(cuts)):
        report.warn(links.over_budget(drawn, budget))
    return dict(zip(places, cuts, strict=True))


def within_limit(meshes: list[CachedMesh], limit: int) -> Plan:
    """As much as fits, with each mesh counted once, and no less than is shown."""
    places = [
        select.Placed(m.graph, (np.array(m.obj.matrix_world) @ routine.cache_to_mesh(m.data))[None])
        for m in meshes
    ]
    cuts = select.for_budget(places, limit, limit)
    return {mesh: cut | mesh.shown() for mesh, cut in zip(meshes, cuts, strict=True)}


def for_refinement(
    meshes: list[CachedMesh],
    depsgraph: bpy.types.Depsgraph,
    urgency: select.Urgency,
    threshold: float,
    limit: int,
    report: Report,
) -> Plan:
    """The proxies, with detail added where it is urgent, up to `limit` triangles if that is set."""
    seen, floor = DrawnCopies(depsgraph), [mesh.proxy() for mesh in meshes]
    forest = select.Forest([seen.placed(mesh.obj, mesh.graph) for mesh in meshes])
    cuts = forest.choose(urgency, threshold, floor=floor)
    points = forest.drawn_points(cuts) - forest.drawn_points(floor)
    if 0 < limit < (needed := forest.drawn_triangles(cuts) + points):
        what = "triangles and points" if points else "triangles"
        report.warn(f"That takes {needed:,} {what}, so it stopped at the limit of {limit:,}.")
        cuts = forest.choose(urgency, threshold, limit, floor)
    return dict(zip(meshes, cuts, strict=True))


def apply(
    plan: Plan, report: Report, overwrite: bool = False, levels: bool | None = None
) -> list[CachedMesh]:
    """Give each mesh its cut, and return those that now have it. Edited ones are left alone.

    If anything fails, no mesh changes. `levels` turns Level Colors on or off as well.
    """
    changing = {
        mesh: cut
        for mesh, cut in plan.items()
        if levels is not None or links.pack_cut(cut) != mesh.link.shown
    }
    edited = _edited(list(plan if overwrite else changing))
    kept = set() if overwrite else set(edited)
    if overwrite:
        changing |= {mesh: plan[mesh] for mesh in edited}
    else:
        _note_kept(edited, report)
    shows = {m: m.link.show_levels if levels is None else levels for m in changing if m not in kept}
    needless = [
        mesh
        for mesh in shows
        if not (shows[mesh] or mesh in edited)
        and stand_ins.is_needless(mesh.data, links.pack_cut(plan[mesh]))
    ]
    for mesh in needless:
        del shows[mesh]
    _swap({mesh: plan[mesh] for mesh in shows}, shows, {mesh.data for mesh in edited}, report)
    stand_ins.dismiss(mesh.data for mesh in needless)
    return [mesh for mesh in plan if mesh not in kept]


def _swap(
    plan: Plan, shows_levels: dict[CachedMesh, bool], edited: set[bpy.types.Mesh], report: Report
) -> None:
    colored = {m: links.load(m.data, m.cache, plan[m], True) for m in plan if shows_levels[m]}
    orders = [swaps.Order(m.cache, m.link.number, plan[m]) for m in plan if m not in colored]
    with swaps.loading(orders) as plain:
        # A damaged page must not find these half changed: they are the hardest to take back.
        is_delicate = any(mesh.data in edited or is_from_library(mesh.data) for mesh in plan)
        geometries = _read_first(plain) if is_delicate else plain
        stand_ins.substitute(mesh.data for mesh in plan)
        with swaps.all_or_none(edited) as changes:
            for mesh, cut in plan.items():
                geometry = colored.pop(mesh) if shows_levels[mesh] else next(geometries)
                changes.protect(mesh.obj)
                swaps.replace(mesh.data, mesh.cache, geometry, cut, report)
                mesh.link.show_levels = shows_levels[mesh]


def _read_first(geometries: Iterator[Geometry]) -> Iterator[Geometry]:
    """Each is still let go once it has been taken."""
    waiting = deque(geometries)
    return (waiting.popleft() for _ in range(len(waiting)))


def make_proxies(plan: Plan, report: Report, overwrite: bool) -> None:
    for mesh in apply(plan, report, overwrite):
        links.make_proxy(mesh.data)


def _edited(meshes: list[CachedMesh]) -> list[CachedMesh]:
    found = edits.edited(mesh.data for mesh in meshes) if meshes else set()
    return [mesh for mesh in meshes if mesh.data in found]


def _note_kept(meshes: list[CachedMesh], report: Report) -> None:
    for mesh in meshes:
        edits.note_kept(mesh.data, report)
