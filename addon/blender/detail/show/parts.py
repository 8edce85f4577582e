"""Show detail in the viewport, without changing any mesh of the user's.

A modifier that only the viewport evaluates replaces an object's proxy with instances of *parts*,
each a few groups of the cut. So the object is picked, outlined, moved and instanced as ever, and
a change of view replaces only some parts. Decoding them touches no datablock, and runs on a thread.
"""

import functools
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import bpy
import numpy as np

from ....common.arrays import Array
from ....common.errors import Report, UserError
from ....lod.buckets import FINEST
from ....model.geometry import Geometry
from ....pgeo.paged_mesh import PagedMesh
from ... import compat
from ...data import stand_ins, view_modifier
from ...proxy.cached import CachedMesh
from ..plan import Plan
from ..steps import Steps, awaited
from . import part_modifier
from .displays import Display, Displays, Look, Part, look_of
from .far_instances import FarInstances

_READ_AHEAD = 4  # parts
_SPARES = 32
# As many as can be filled in one step. Before 4.5, Blender takes normals slowly.
_GROUPS_IN_A_PART = 8 if compat.NORMALS_AS_ATTRIBUTE else 3
_GROUP_TRIANGLES = 10_000  # in a large one


Looks = dict[Look, list[bpy.types.Object]]


class Parts:
    def __init__(self) -> None:
        self.displays = Displays()
        self.failures: dict[str, str] = {}  # why a mesh's parts did not load, by its name
        self._thread = ThreadPoolExecutor(1)
        self._far_instances = FarInstances(in_render=False)

    def show(self, plan: Plan, report: Report) -> Steps[None]:
        """Copies leave the finest bucket first and join it last, so it never draws too many."""
        self.failures.clear()
        plan = self._far_instances.with_stand_ins(plan)
        self._far_instances.route(plan, only_outwards=True)
        wanted = {
            mesh: _parts(mesh.paged, cut)
            for mesh, cut in plan.cuts.items()
            if not (mesh in plan.levels and mesh.holds(cut))
        }
        looks = {mesh: _by_look(mesh.objects, plan.levels.get(mesh, FINEST)) for mesh in wanted}
        yield from self._drop_all_but({k: v for each in looks.values() for k, v in each.items()})
        for mesh, parts in wanted.items():
            for look, objects in looks[mesh].items():
                yield from self._make_room(look, objects, parts)
        yield True

        for mesh in sorted(wanted, key=lambda mesh: -len(wanted[mesh])):  # the nearest first
            try:
                for look, objects in looks[mesh].items():
                    yield from self._fill(mesh, look, objects, wanted[mesh])
            except (UserError, MemoryError) as error:
                self.failures[mesh.data.name] = str(error) or "not enough memory"
                self._drop(looks[mesh])
        self._far_instances.route(plan)
        for display in self.displays.by_look.values():
            if len(display.spares) > _SPARES:
                self.displays.trim(display, _SPARES // 2)
                yield False
        for _ in self.displays.free_retired():
            yield False

    def hide(self) -> None:
        """Leave the parts, which a render does not see. All else pops the viewport's detail first.

        It would see a stand-in of a collection, though.
        """
        self._far_instances.hide()
        self._unrefine(self._far_instances.sources())

    def reveal(self) -> None:
        self._far_instances.reveal()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._far_instances.close()
        view_modifier.remove_all()
        self.displays.close()

    def drop_outdated(self, changed: set[int]) -> None:
        """Remove at once what a change to the scene, and to these datablocks, has made wrong."""
        view_modifier.remove_copies()
        if changed & self._far_instances.sources() or not self._far_instances.is_intact():
            self._remove_stand_ins()
        shown = self.displays.by_look
        for look in [k for k in shown if k[0] in changed or not shown[k].is_intact()]:
            self.displays.drop(look)
        looks = {display.name: look for look, display in shown.items()}
        for obj in filter(view_modifier.of, bpy.data.objects):
            parts = part_modifier.parts_of(obj)
            look = looks.get(parts.name) if parts else None
            if view_modifier.has_others(obj) or not look or look != look_of(obj, look[-1]):
                view_modifier.remove(obj)

    def drop_stand_ins(self) -> None:
        """Have instances draw the user's own objects, which are about to be edited."""
        if self._far_instances.sources():
            self._remove_stand_ins()

    def _remove_stand_ins(self) -> None:
        self._unrefine(self._far_instances.sources())
        stand_ins.remove_all()
        self._far_instances = FarInstances(in_render=False)

    def _unrefine(self, objects: set[int]) -> None:
        """Have objects show their proxies, since all the far instances now draw them."""
        for obj in bpy.data.objects if objects else ():
            if obj.session_uid in objects:
                view_modifier.remove(obj)

    def _drop_all_but(self, looks: Looks) -> Steps[None]:
        shown = self.displays.by_look
        names = {shown[look].name for look in shown.keys() & looks.keys()}
        kept = {obj for objects in looks.values() for obj in objects}
        for obj in filter(view_modifier.of, bpy.data.objects):
            parts = part_modifier.parts_of(obj)
            if not (obj in kept and parts and parts.name in names):
                view_modifier.remove(obj)
        for look in self.displays.by_look.keys() - looks.keys():
            self.displays.drop(look)
            yield False

    def _drop(self, looks: Looks) -> None:
        for look, objects in looks.items():
            for obj in objects:
                view_modifier.remove(obj)
            if look in self.displays.by_look:
                self.displays.drop(look)

    def _make_room(
        self, look: Look, objects: list[bpy.types.Object], parts: list[Part]
    ) -> Steps[None]:
        display = self.displays.display_for(look, objects[0])
        if not (display.is_whole and look[-1] == FINEST):
            yield from _join(objects, display)
        for _ in range(len(set(parts) - display.parts.keys()) - len(display.spares)):
            self.displays.add_spare(look, objects[0])
            yield False

    def _fill(
        self, mesh: CachedMesh, look: Look, objects: list[bpy.types.Object], parts: list[Part]
    ) -> Steps[None]:
        """New parts appear among the old ones, so that the GPU takes them a few at a time."""
        display = self.displays.display_for(look, objects[0])
        missing = [part for part in parts if part not in display.parts]
        read = functools.partial(_load, mesh.paged)
        loading = deque(self._thread.submit(read, part) for part in missing[:_READ_AHEAD])
        for index, part in enumerate(missing):
            if index + _READ_AHEAD < len(missing):
                loading.append(self._thread.submit(read, missing[index + _READ_AHEAD]))
            geometry = yield from awaited(loading.popleft())
            display.add(part, geometry, mesh.data)
            yield False
        display.keep_only(set(parts))
        if not display.is_whole:
            display.is_whole = True
            for obj in objects:
                part_modifier.show(obj, display.collection, False)
        yield from _join(objects, display)
        yield False


def _join(objects: list[bpy.types.Object], display: Display) -> Steps[None]:
    for obj in objects:
        if part_modifier.parts_of(obj) != display.collection:
            part_modifier.show(obj, display.collection, not display.is_whole)
            yield False


def _by_look(objects: list[bpy.types.Object], level: int) -> Looks:
    found: Looks = {}
    for obj in objects:
        found.setdefault(look_of(obj, level), []).append(obj)
    return found


def _parts(mesh: PagedMesh, cut: Array) -> list[Part]:
    """Divide a cut into parts. A small one is a single part, because Blender outlines each."""
    graph = mesh.graph
    runs, groups = np.flatnonzero(graph.drawn(cut)), graph.runs["group"]
    is_needed = (graph.groups["vertices"] > 0) | mesh.seam_groups  # the others are erased
    runs = runs[is_needed[groups[runs]]]
    size = graph.element_count(cut)
    is_small = size <= _GROUPS_IN_A_PART * _GROUP_TRIANGLES
    together = len(graph.groups) + 1 if is_small else _GROUPS_IN_A_PART
    owners = np.where(mesh.seam_groups[groups] & (not is_small), -1, groups // together)
    runs = runs[np.argsort(owners[runs], kind="stable")]
    starts = np.flatnonzero(np.diff(owners[runs])) + 1
    gaps = graph.point_gaps(cut).astype(np.float32)[groups]
    return [Part(own.tobytes(), gaps[own].tobytes()) for own in np.split(runs, starts) if len(own)]


def _load(mesh: PagedMesh, part: Part) -> Geometry:
    graph, own = mesh.graph, np.frombuffer(part.runs, np.intp)
    runs, gaps = np.zeros(len(graph.runs), bool), np.zeros(len(graph.groups))
    runs[own], gaps[graph.runs["group"][own]] = True, np.frombuffer(part.gaps, np.float32)
    geometry = mesh.load_runs(runs, gaps)
    geometry.edges = geometry.all_edges()
    return geometry
