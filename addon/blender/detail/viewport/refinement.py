"""Bring the viewport's detail up to date, in steps so short that the interface never waits.

Choosing cuts and decoding parts touch no datablock, and run on a thread. The steps do hold
datablocks, so they must be closed when anything else changes the scene.
"""

import functools
from collections import defaultdict, deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import bpy
import numpy as np

from ....common.arrays import Array
from ....common.errors import Report, UserError
from ....lod import select
from ....lod.graph import Graph
from ....model.geometry import Geometry
from ....pgeo import Cache
from ... import compat
from ...data import view_modifier
from ...data.cached_meshes import evaluated_objects, is_cached, mesh_of
from ...data.saved_properties import settings_of
from ...proxy import edits, links
from ...proxy.session import session
from .. import plans
from ..placement import DrawnCopies
from ..textures.hooks import any_reduced
from ..textures.temporary import for_views
from . import obstacles
from .displays import Displays, Look, Part, look_of
from .follower import Region, Steps

T = TypeVar("T")
_READ_AHEAD = 4  # parts
_SPARES = 32
# As many as can be filled in one step. Before 4.5, Blender takes normals slowly.
_GROUPS_IN_A_PART = 8 if compat.NORMALS_AS_ATTRIBUTE else 3
_GROUP_TRIANGLES = 10_000  # in a large one


@dataclass(eq=False)
class _Subject:
    """A mesh that follows the view."""

    mesh: plans.CachedMesh
    objects: dict[Look, list[bpy.types.Object]]
    placed: select.Placed
    floor: Array  # what it shows itself


class Refinement:
    def __init__(self) -> None:
        self.displays = Displays()
        self.obstacles: dict[str, str] = {}
        self._thread = ThreadPoolExecutor(1)
        self._subjects: list[_Subject] | None = None
        self._changed: dict[int, bool] = {}  # by a mesh's `session_uid`: whether it was edited

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self.displays.close()

    def forget(self, meshes: set[int]) -> None:
        """The scene has changed, and with it these meshes. What is now wrong goes at once."""
        self._subjects = None
        for mesh in meshes:
            self._changed.pop(mesh, None)
        view_modifier.remove_copies()
        shown = self.displays.by_look
        for look in [look for look in shown if look[0] in meshes or not shown[look].is_intact()]:
            self.displays.drop(look)
        for obj in bpy.data.objects:
            if view_modifier.of(obj) and (
                obstacles.has_modifiers(obj) or look_of(obj) not in shown
            ):
                view_modifier.remove(obj)

    def steps(self, depsgraph: bpy.types.Depsgraph, regions: list[Region]) -> Steps:
        yield True
        if self._subjects is None:
            self._subjects = yield from self._survey(depsgraph)
        settings, subjects = settings_of(depsgraph.scene.original), self._subjects
        views = [select.View(np.array(view), np.array(lens), size) for view, lens, size in regions]
        cuts = yield from _result(
            self._thread.submit(
                select.choose,
                [subject.placed for subject in subjects],
                lambda *spheres: np.max([view.pixels(*spheres) for view in views], axis=0),
                settings.pixel_error,
                settings.triangle_limit or np.inf,
                [subject.floor for subject in subjects],
            )
        )
        wanted = {
            subject: _parts(subject.mesh.graph, cut)
            for subject, cut in zip(subjects, cuts, strict=True)
            if (cut != subject.floor).any()
        }
        yield from self._drop_others(list(wanted))
        for subject, parts in wanted.items():
            for objects in subject.objects.values():
                yield from self._make_room(objects, parts)
        yield True
        for subject in sorted(wanted, key=lambda subject: -len(wanted[subject])):  # nearest first
            try:
                for objects in subject.objects.values():
                    yield from self._show(subject.mesh, objects, wanted[subject])
            except (UserError, MemoryError) as error:
                self.obstacles[subject.mesh.data.name] = str(error) or "not enough memory"
                self._drop(subject)
        for display in self.displays.by_look.values():
            if len(display.spares) > _SPARES:
                self.displays.trim(display, _SPARES // 2)
                yield False
        yield from self._free_retired()
        if any_reduced():
            with suppress(ReferenceError):  # deleting an image that is not drawn is no change
                yield from for_views(depsgraph, views)

    def _survey(self, depsgraph: bpy.types.Depsgraph) -> Generator[bool, None, list[_Subject]]:
        objects = [o for o in evaluated_objects(depsgraph) if o.type == "MESH"]
        objects = [obj for obj in objects if is_cached(mesh_of(obj))]
        blocked = obstacles.of_objects(objects)
        found = {obj.data.name: reason for obj, reason in blocked.items()}
        users: dict[bpy.types.Mesh, dict[Look, list[bpy.types.Object]]] = defaultdict(dict)
        for obj in objects:
            if obj not in blocked:
                users[mesh_of(obj)].setdefault(look_of(obj), []).append(obj)
        yield True
        pinned, copies, subjects = edits.relied_on(), DrawnCopies(depsgraph), []
        for data, looks in users.items():
            yield False
            yield from _opened(data, self._thread)
            try:
                mesh = self._usable(next(iter(looks.values()))[0], data in pinned)
            except UserError as error:
                found[data.name] = str(error)
                continue
            if copies.draws(data):
                placed = copies.placed(mesh.obj, mesh.graph)
                subjects.append(_Subject(mesh, looks, placed, mesh.shown()))
        self.obstacles = found
        return subjects

    def _usable(self, obj: bpy.types.Object, is_pinned: bool) -> plans.CachedMesh:
        (mesh,) = plans.with_caches([obj], Report())
        if (key := mesh.data.session_uid) not in self._changed:
            self._changed[key] = edits.has_changed(mesh.data)
        if is_pinned or self._changed[key]:
            raise UserError("other data refers to its vertices" if is_pinned else "edited by hand")
        if not links.matches(mesh.data, mesh.cache):
            raise UserError("its cache was rebuilt. Use Back to Proxy to switch to it.")
        return mesh

    def _drop_others(self, subjects: list[_Subject]) -> Steps:
        kept = {obj for subject in subjects for own in subject.objects.values() for obj in own}
        for obj in bpy.data.objects:
            if obj not in kept:
                view_modifier.remove(obj)
        for look in self.displays.by_look.keys() - {look for s in subjects for look in s.objects}:
            self.displays.drop(look)
            yield False

    def _drop(self, subject: _Subject) -> None:
        for look, objects in subject.objects.items():
            for obj in objects:
                view_modifier.remove(obj)
            if look in self.displays.by_look:
                self.displays.drop(look)

    def _make_room(self, objects: list[bpy.types.Object], parts: list[Part]) -> Steps:
        display = self.displays.display_for(objects[0])
        for obj in objects:
            if not view_modifier.shows(obj, display.collection):
                view_modifier.show(obj, display.collection, not display.is_whole)
                yield False
        for _ in range(len(set(parts) - display.parts.keys()) - len(display.spares)):
            self.displays.add_spare(objects[0])
            yield False

    def _show(
        self, mesh: plans.CachedMesh, objects: list[bpy.types.Object], parts: list[Part]
    ) -> Steps:
        """New parts appear among the old ones, so that the GPU takes them a few at a time."""
        display = self.displays.display_for(objects[0])
        missing = [part for part in parts if part not in display.parts]
        read = functools.partial(_load, mesh.cache, mesh.link.number)
        loading = deque(self._thread.submit(read, part) for part in missing[:_READ_AHEAD])
        for index, part in enumerate(missing):
            if index + _READ_AHEAD < len(missing):
                loading.append(self._thread.submit(read, missing[index + _READ_AHEAD]))
            geometry = yield from _result(loading.popleft())
            display.add(part, geometry, mesh.data)
            yield False
        display.keep_only(set(parts))
        if not display.is_whole:
            display.is_whole = True
            for obj in objects:
                view_modifier.show(obj, display.collection, False)
        yield False

    def _free_retired(self) -> Steps:
        for _ in self.displays.free_retired():
            yield False


def _result(future: Future[T]) -> Generator[bool, None, T]:
    while not wait([future], 0.004).done:
        yield False
    return future.result()


def _opened(mesh: bpy.types.Mesh, thread: ThreadPoolExecutor) -> Steps:
    """Opening a large cache takes long. If it fails, it will fail again where that is reported."""
    if not session.is_open(path := links.locate(mesh)):
        with suppress(UserError):
            yield from _result(thread.submit(session.open_cache, path))


def _parts(graph: Graph, cut: Array) -> list[Part]:
    """A small cut is one part, because Blender outlines each."""
    runs, groups = np.flatnonzero(graph.drawn(cut)), graph.runs["group"]
    size = graph.triangle_count(cut) + graph.points()[cut].sum()
    is_small = size <= _GROUPS_IN_A_PART * _GROUP_TRIANGLES
    together = len(graph.groups) + 1 if is_small else _GROUPS_IN_A_PART
    starts = np.flatnonzero(np.diff(groups[runs] // together)) + 1
    gaps = graph.point_gaps(cut).astype(np.float32)[groups]
    return [Part(own.tobytes(), gaps[own].tobytes()) for own in np.split(runs, starts) if len(own)]


def _load(cache: Cache, number: int, part: Part) -> Geometry:
    graph, own = cache.graphs[number], np.frombuffer(part.runs, np.intp)
    runs, gaps = np.zeros(len(graph.runs), bool), np.zeros(len(graph.groups))
    runs[own], gaps[graph.runs["group"][own]] = True, np.frombuffer(part.gaps, np.float32)
    geometry = cache.load_runs(number, runs, gaps)
    geometry.edges = geometry.all_edges()
    return geometry
