"""Change how much of their caches meshes show. A plan is made first, and then applied."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..cache import Cache, cut
from ..cache.graph import Graph
from ..errors import Report, UserError
from . import attributes, edits, links
from .cached import cached_objects, is_linked, triangle_count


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


def placed(meshes: list[Cached], depsgraph: Any) -> list[cut.Placed]:
    """Where each mesh is drawn. One that is hidden everywhere counts once, where it stands."""
    matrices, modified = defaultdict(list), {}
    for instance in depsgraph.object_instances:
        obj = instance.object.original
        if obj.type == "MESH" and instance.object.type == "MESH":
            matrices[obj.data].append(instance.matrix_world.copy())
            if obj.modifiers:
                modified[obj.data] = obj
    found = []
    for mesh in meshes:
        place = cut.Placed(
            mesh.graph, np.array(matrices[mesh.data] or [mesh.obj.matrix_world], float)
        )
        if obj := modified.get(mesh.data):
            place = _as_modified(place, mesh.data, obj.evaluated_get(depsgraph))
        found.append(place)
    return found


def _as_modified(place: cut.Placed, mesh: Any, evaluated: Any) -> cut.Placed:
    """Modifiers can multiply a mesh's triangles, and put any of them anywhere in its new bounds."""
    if not len(mesh.polygons):
        return place
    growth = max(1.0, triangle_count(evaluated.data) / triangle_count(mesh))
    own, box = attributes.read(mesh.attributes["position"]), np.array(evaluated.bound_box)
    low, high = own.min(axis=0), own.max(axis=0)
    groups = place.graph.groups.copy()
    if max((low - box).max(), (box - high).max()) > 0.05 * (high - low).max():
        groups["centre"], groups["radius"] = (
            box.mean(axis=0),
            np.linalg.norm(np.ptp(box, axis=0)) / 2,
        )
    return cut.Placed(place.graph._replace(groups=groups), place.matrices, growth)


def for_budget(
    meshes: list[Cached], depsgraph: Any, budget: int, overwrite: bool, report: Report
) -> Plan:
    """Edited meshes that are to be kept take their share of the budget as they are."""
    if not budget:
        return {mesh: mesh.graph.everything() for mesh in meshes}
    places = dict(zip(meshes, placed(meshes, depsgraph), strict=True))
    kept = [] if overwrite else _edited(meshes)
    fixed = round(sum(triangle_count(mesh.data) * places.pop(mesh).weight for mesh in kept))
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
    places, floor = placed(meshes, depsgraph), [mesh.proxy() for mesh in meshes]
    cuts = cut.choose(places, urgency, threshold, floor=floor)
    if 0 < limit < (needed := cut.drawn_triangles(places, cuts)):
        report.warn(f"That takes {needed:,} triangles, so it stopped at the limit of {limit:,}.")
        cuts = cut.choose(places, urgency, threshold, limit, floor)
    return dict(zip(meshes, cuts, strict=True))


def camera_view(depsgraph: Any) -> cut.View:
    scene = depsgraph.scene_eval
    if not scene.camera or scene.camera.type != "CAMERA":
        raise UserError("The scene has no camera.")
    camera, render = scene.camera.evaluated_get(depsgraph), scene.render
    height = render.resolution_y * render.resolution_percentage / 100
    projection = camera.calc_matrix_camera(
        depsgraph,
        x=render.resolution_x,
        y=render.resolution_y,
        scale_x=render.pixel_aspect_x,
        scale_y=render.pixel_aspect_y,
    )
    matrix = camera.matrix_world.normalized().inverted_safe()
    return cut.View(
        np.array(matrix, float), np.array(projection, float), height, camera.data.type == "PANO"
    )


def viewport_view(context: Any) -> cut.View:
    """The view of the 3D viewport in use, or else of the largest."""
    areas = [
        area for area in (context.screen.areas if context.screen else ()) if area.type == "VIEW_3D"
    ]
    if not areas:
        raise UserError("There is no 3D viewport. Refine for the camera instead.")
    area = context.area if context.area in areas else max(areas, key=lambda a: a.width * a.height)
    view = area.spaces.active.region_3d
    return cut.View(
        np.array(view.view_matrix, float), np.array(view.window_matrix, float), area.height
    )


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


def relink(objects: list[Any], path: Path, report: Report, overwrite: bool) -> None:
    """Point meshes to another cache. One whose geometry differs there is cut again to its size."""
    cache = links.open_cache(path)
    by_digest = {f"{info.digest:08x}": number for number, info in enumerate(cache.meshes)}
    by_name = {info.name: number for number, info in enumerate(cache.meshes)}
    objects = [obj for obj in objects if not is_linked(obj.data)]
    kept = set() if overwrite else edits.edited(obj.data for obj in objects)
    for obj in objects:
        mesh, link = obj.data, obj.data.paged_geometry
        same = link.number if links.matches(mesh, cache) else by_digest.get(link.digest)
        number = by_name.get(link.source_name) if same is None else same
        if number is None:
            report.note(f"Not in {path.name}", mesh.name)
        elif same is not None:
            links.point_to(mesh, cache, number)
        elif mesh in kept:
            _note_kept([Cached(obj, cache)], report)
        else:
            alone = cut.Placed(cache.graphs[number], np.eye(4)[None])
            chosen = cut.for_budget([alone], triangle_count(mesh))[0]
            links.replace(mesh, cache.load(number, chosen), chosen)
            links.attach(mesh, cache, number, chosen, link.normals)
            link.show_levels = False


def _edited(meshes: list[Cached]) -> list[Cached]:
    found = edits.edited(mesh.data for mesh in meshes) if meshes else set()
    return [mesh for mesh in meshes if mesh.data in found]


def _note_kept(meshes: list[Cached], report: Report) -> None:
    for mesh in meshes:
        report.note("Kept as they are, because they were edited by hand", mesh.data.name)
