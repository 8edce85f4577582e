"""The geometry that an export takes from a cache, in place of a proxy's."""

import functools
from collections.abc import Callable

import bpy

from ...common.arrays import Array
from ...common.errors import Report
from ...model.geometry import Geometry
from ...model.scene import Mesh
from ...pgeo.paged_mesh import PagedMesh
from ...pipeline.simplify_scene import Levels
from ..data.cached_meshes import any_cached, instances_children, with_instanced
from ..data.saved_properties import link_of
from ..data.view_modifier import has_others
from ..detail.plan import Plan, outputs
from ..detail.purposes import upkeep
from ..detail.uses.survey import Survey, survey
from ..exporter.gltf.instances import prototype_of
from ..proxy import routine, slots


def _had_routine_work(mesh: bpy.types.Mesh) -> bool:
    return any(routine.Routine.of(mesh))


class FullDetail:
    """The proxies that an export uses. It is refused unless all can be had whole."""

    def __init__(self, objects: list[bpy.types.Object], report: Report) -> None:
        self._objects, self._report = objects, report
        self._uses = upkeep.surveyed(objects) if any_cached() else Survey()
        meshes = outputs.lacking_detail(self._uses, bpy.context.scene)
        self._proxies = {mesh.data: mesh for mesh in meshes}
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

    def plan(self, needs_blender: Callable[[bpy.types.Mesh], bool] = _had_routine_work) -> Plan:
        """Plan the images, and the proxies that Blender must work on before they are read.

        Those are the ones that a modifier may use or that carry instances, and any that
        `needs_blender` picks.
        """
        used = with_instanced(self._objects) if self._proxies else []
        modified = [obj for obj in used if has_others(obj) and not prototype_of(obj)]
        modified += [obj for obj in used if instances_children(obj)]
        evaluated = {*self._uses.readers, *(survey(modified).objects if modified else ())}
        in_blender = [
            mesh
            for mesh in self._proxies.values()
            if needs_blender(mesh.data) or evaluated.intersection(mesh.objects)
        ]
        return outputs.for_export(in_blender, [*self._objects, *self._uses.objects])

    def _levels_of(self, mesh: bpy.types.Mesh) -> Levels:
        if mesh not in self._levels:
            places = slots.current(mesh)
            if any(place.slot is None for place in places):
                self._report.note(
                    "Gave the first material to the faces of a removed slot in", mesh.name
                )
            paged = self._proxies[mesh].paged
            load = functools.partial(_load, paged, places)
            self._levels[mesh] = Levels(paged.graph, load).scaled(link_of(mesh).units)
        return self._levels[mesh]


def _load(mesh: PagedMesh, places: list[slots.Place], cut: Array) -> Geometry:
    geometry = mesh.load(cut)
    slots.renumber(geometry, places)
    return geometry
