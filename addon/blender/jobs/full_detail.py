"""The geometry that an export takes from a cache, in place of a proxy's."""

import functools
from collections.abc import Callable

import bpy

from ...common.arrays import Array
from ...common.errors import Report, UserError
from ...common.options import ExportOptions
from ...model.geometry import Geometry
from ...model.scene import Mesh
from ...pgeo.paged_mesh import PagedMesh
from ...pipeline.simplify_scene import Levels
from ..data.cached_meshes import is_cached, mesh_objects, mesh_of
from ..data.saved_properties import link_of
from ..exporter.evaluation import is_plain
from ..exporter.gltf.instances import prototype_of
from ..exporter.gltf.meshes import has_only_our_points
from ..proxy import caches, edits, links, provenance, routine, slots


class FullDetail:
    """A proxy that was edited has no full detail. It goes as it is, and the report says so."""

    def __init__(self, objects: list[bpy.types.Object], report: Report) -> None:
        self._report = report
        reduced = {mesh for mesh in bpy.data.meshes if provenance.is_reduced(mesh)}
        self._shown = {*objects, *mesh_objects(objects)} if reduced else set()
        shown = (mesh_of(obj) for obj in mesh_objects(self._shown))
        cached = {mesh for mesh in reduced if is_cached(mesh)}
        for mesh in cached:
            routine.absorb(mesh)
        self._proxies = cached and cached - edits.edited(cached)
        for mesh in (m for m in shown if m in reduced and m not in self._proxies):
            report.note(
                "Exported at reduced detail, because they were edited as proxies", mesh.name
            )
        self._levels: dict[bpy.types.Mesh, Levels] = {}

    def loader(self, mesh: bpy.types.Mesh) -> Callable[[], Geometry] | None:
        """What loads a proxy's full detail, whatever becomes of the open file."""
        if mesh not in self._proxies:
            return None
        own = self._levels_of(mesh)
        return functools.partial(own.load, own.graph.everything())

    def levels(self, sources: dict[Mesh, bpy.types.Mesh]) -> dict[Mesh, Levels]:
        """Of the meshes that came through `loader`, which also learn their size here."""
        found = {mesh: data for mesh, data in sources.items() if data in self._levels}
        for mesh, data in found.items():
            graph = self._levels[data].graph
            mesh.triangle_count = graph.triangle_count(graph.everything())
        return {mesh: self._levels[data] for mesh, data in found.items()}

    def needed_in_blender(self, options: ExportOptions) -> list[bpy.types.Object]:
        """List the proxies whose full detail only Blender can turn into what is exported.

        A modifier may read them, or they have had a transform applied or their shading set.
        """
        users = [obj for obj in bpy.data.objects if obj.data in self._proxies]
        read = _read_by_modifiers(self._shown, users) if options.apply_modifiers and users else []
        meshes = {obj.data for obj in self._shown}
        shown = [obj for obj in users if obj.data in meshes]
        read += [obj for obj in shown if any(routine.Routine.of(mesh_of(obj)))]
        if any(obj.is_instancer for obj in self._shown):  # an instance is always as evaluated
            read += [obj for obj in shown if not is_plain(obj)]
        return list(dict.fromkeys(read))

    def _levels_of(self, mesh: bpy.types.Mesh) -> Levels:
        if mesh not in self._levels:
            link, cache = link_of(mesh), caches.open_cache(links.locate(mesh))
            if not links.has_same_source(mesh, cache):
                raise UserError(f"{cache.path.name} no longer holds {mesh.name!r}. Use Relink.")
            places = slots.current(mesh)
            if any(place.slot is None for place in places):
                self._report.note(
                    "Gave the first material to the faces of a removed slot in", mesh.name
                )
            paged = links.paged_mesh(mesh, cache)
            load = functools.partial(_load, paged, places)
            self._levels[mesh] = Levels(paged.graph, load).scaled(link.units)
        return self._levels[mesh]


def _load(mesh: PagedMesh, places: list[slots.Place], cut: Array) -> Geometry:
    geometry = mesh.load(cut)
    slots.renumber(geometry, places)
    return geometry


def _read_by_modifiers(
    shown: set[bpy.types.Object], objects: list[bpy.types.Object]
) -> list[bpy.types.Object]:
    """Those of `objects` that an exported modifier is on or refers to, however indirectly."""
    modified = {obj for obj in shown if not (has_only_our_points(obj) or prototype_of(obj))}
    if not modified:
        return []
    users = bpy.data.user_map(
        key_types={"OBJECT", "COLLECTION", "NODETREE"},
        value_types={"OBJECT", "COLLECTION", "NODETREE"},
    )
    uses: dict[bpy.types.ID, list[bpy.types.ID]] = {}
    for used, own in users.items():
        for user in own:
            uses.setdefault(user, []).append(used)
    reached, pending = set[bpy.types.ID](modified), list[bpy.types.ID](modified)
    for block in pending:  # the list grows as it is walked
        pending += (new := [used for used in uses.get(block, ()) if used not in reached])
        reached.update(new)
    return [obj for obj in objects if obj in reached]
