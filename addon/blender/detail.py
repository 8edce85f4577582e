"""Change how much of their caches meshes show. A plan is made first, and then applied."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..arrays import Array
from ..cache import Cache, cut
from ..cache.graph import Graph
from ..errors import Report, UserError
from . import edits, links
from .cached import cached_objects, is_linked, triangle_count
from .placement import Drawn


@dataclass(eq=False)
class Cached:
    """A mesh that is linked to a cache, by way of one of its objects."""

    obj: Any
    cache: Cache

    @property
    def data(self) -> Any:
        return self.obj.data

    @property
    def link(self) -> Any:
        return self.obj.data.paged_geometry

    @property
    def graph(self) -> Graph:
        return self.cache.graphs[int(self.link.number)]

    def proxy(self) -> Array:
        return links.unpack(self.link.proxy, self.cache, self.link.number)

    def shown(self) -> Array:
        return links.unpack(self.link.shown, self.cache, self.link.number)


Plan = dict[Cached, Array]


def find(objects: Iterable[Any], report: Report) -> list[Cached]:
    """The cached meshes among the objects. Those whose cache is lost are an error if all are."""
    found, problems = [], {}
    caches: dict[tuple[str, str], Cache] = {}
    for obj in cached_objects(objects):
        link = obj.data.paged_geometry
        if is_linked(obj.data):
            report.note("Kept as they are, because they are linked from a library", obj.data.name)
            continue
        try:
            if (key := (link.path, link.relative_path)) not in caches:
                caches[key] = links.open_cache(links.locate(obj.data))
            if not links.matches(obj.data, caches[key]):
                name = caches[key].path.name
                raise UserError(
                    f"{name}: the cache now holds other geometry. Use Relink to take it."
                )
            found.append(Cached(obj, caches[key]))
        except UserError as error:
            problems[str(error)] = error
    if problems and not found:
        raise next(iter(problems.values()))
    for problem in problems:
        report.warn(problem)
    return found


def for_budget(
    meshes: list[Cached], depsgraph: Any, budget: int, overwrite: bool, report: Report
) -> Plan:
    """Edited meshes that are to be kept take their share of the budget as they are."""
    if not budget:
        return {mesh: mesh.graph.everything() for mesh in meshes}
    seen = Drawn(depsgraph)
    places = {mesh: seen.placed(mesh.obj, mesh.graph) for mesh in meshes}
    kept = [] if overwrite else _edited(meshes)
    fixed = round(sum(triangle_count(mesh.data) * places.pop(mesh).weight for mesh in kept))
    fixed += seen.whole_triangles
    _note_kept(kept, report)
    cuts = cut.for_budget(list(places.values()), budget - fixed)
    if (drawn := fixed + cut.drawn_triangles(list(places.values()), cuts)) > budget:
        report.warn(links.over_budget(drawn, budget))
    return dict(zip(places, cuts, strict=True))


def refined(
    meshes: list[Cached],
    depsgraph: Any,
    urgency: cut.Urgency,
    threshold: float,
    limit: int,
    report: Report,
) -> Plan:
    """The proxies, with detail added where it is urgent, up to `limit` triangles if that is set."""
    seen, floor = Drawn(depsgraph), [mesh.proxy() for mesh in meshes]
    places = [seen.placed(mesh.obj, mesh.graph) for mesh in meshes]
    cuts = cut.choose(places, urgency, threshold, floor=floor)
    if 0 < limit < (needed := cut.drawn_triangles(places, cuts)):
        report.warn(f"That takes {needed:,} triangles, so it stopped at the limit of {limit:,}.")
        cuts = cut.choose(places, urgency, threshold, limit, floor)
    return dict(zip(meshes, cuts, strict=True))


def apply(
    plan: Plan, report: Report, overwrite: bool = False, reload: bool = False
) -> list[Cached]:
    """Give each mesh its cut, and return those that now have it. Edited ones are left alone."""
    changing = [m for m, chosen in plan.items() if reload or links.pack(chosen) != m.link.shown]
    if overwrite:
        changing, kept = list(dict.fromkeys(changing + _edited(list(plan)))), set()
    else:
        _note_kept(edited := _edited(changing), report)
        kept = set(edited)
    # Read everything first, so that a damaged page changes nothing.
    loaded = {m: links.load(m.data, m.cache, plan[m]) for m in changing if m not in kept}
    for mesh in list(loaded):
        links.replace(mesh.data, loaded.pop(mesh), plan[mesh])
    return [mesh for mesh in plan if mesh not in kept]


def make_proxies(plan: Plan, report: Report, overwrite: bool) -> None:
    for mesh in apply(plan, report, overwrite):
        mesh.link.proxy = mesh.link.shown


def _edited(meshes: list[Cached]) -> list[Cached]:
    found = edits.edited(mesh.data for mesh in meshes) if meshes else set()
    return [mesh for mesh in meshes if mesh.data in found]


def _note_kept(meshes: list[Cached], report: Report) -> None:
    for mesh in meshes:
        edits.note_kept(mesh.data, report)
