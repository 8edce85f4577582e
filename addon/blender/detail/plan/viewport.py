"""Plan the viewport's detail, in short steps.

Choosing cuts touches no datablock, and runs on a thread. The steps do hold datablocks, so they must
be closed when anything else changes the scene.
"""

import functools
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ....common.arrays import Array
from ....common.errors import Report, UserError
from ....lod import select
from ....lod.buckets import Sorting, Threshold
from ...data.cached_meshes import any_reduced_images, evaluated_objects, is_cached, mesh_of
from ...data.saved_properties import settings_of
from ...proxy import cached, caches, edits, links
from ...proxy.cached import CachedMesh
from ..notices import EDITED
from ..steps import Steps, awaited
from ..uses import obstacles, particles
from ..uses.copies import DrawnCopies
from ..uses.survey import survey
from . import Plan, images
from .buckets import SortableCopies


class _Subjects(NamedTuple):
    """The meshes that follow the view."""

    copies: SortableCopies
    floors: list[Array]  # the cuts that they hold themselves

    def choose(
        self, pixels: select.Urgency, threshold: float, budget: float
    ) -> tuple[Sorting, list[Array]]:
        sorting = self.copies.sort(pixels, Threshold(threshold, threshold), self.floors)
        placed = [bucket.placed for bucket in sorting.buckets]
        floors = [self.floors[bucket.mesh] for bucket in sorting.buckets]
        return sorting, select.choose(placed, pixels, threshold, budget, floors)


class ViewportPlanner:
    """Remembers what it has learned of the scene, since the view changes far more often."""

    def __init__(self) -> None:
        self.obstacles: dict[str, str] = {}  # why a mesh does not follow the view, by its name
        self._thread = ThreadPoolExecutor(1)
        self._subjects: _Subjects | None = None
        self._is_edited: dict[int, bool] = {}  # by a mesh's `session_uid`

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def forget(self, changed_blocks: set[int]) -> None:
        """Survey the scene again, in which these datablocks have changed."""
        self._subjects = None
        for block in changed_blocks:
            self._is_edited.pop(block, None)

    def plan(
        self, depsgraph: bpy.types.Depsgraph, regions: list[tuple[Matrix, Matrix, int]]
    ) -> Steps[Plan]:
        """Plan for regions that are each a view matrix, a projection and a height in pixels."""
        if self._subjects is None:
            self._subjects = yield from self._survey(depsgraph)
        settings, subjects = settings_of(depsgraph.scene.original), self._subjects
        views = [select.View(np.array(view), np.array(lens), size) for view, lens, size in regions]

        def pixels(errors: Array, centres: Array, radii: Array) -> Array:
            sizes = (view.pixels(errors, centres, radii) for view in views)
            return functools.reduce(np.maximum, sizes)

        limits = settings.pixel_error, settings.triangle_limit or np.inf
        sorting, cuts = yield from awaited(self._thread.submit(subjects.choose, pixels, *limits))
        refined = {
            subjects.copies.meshes[bucket.mesh].data
            for bucket, cut in zip(sorting.buckets, cuts, strict=True)
            if (cut != subjects.floors[bucket.mesh]).any()
        }
        plan = subjects.copies.plan(sorting, cuts, refined)
        plan.cuts = {mesh: cut for mesh, cut in plan.cuts.items() if mesh.data in refined}
        if any_reduced_images():
            with suppress(ReferenceError):  # deleting an image that is not drawn is no change
                plan.images = yield from images.for_viewport(depsgraph, pixels)
        return plan

    def _survey(self, depsgraph: bpy.types.Depsgraph) -> Steps[_Subjects]:
        copies = DrawnCopies(depsgraph)
        yield True

        objects = [obj for obj in evaluated_objects(depsgraph) if obj.type == "MESH"]
        objects = [obj for obj in objects if is_cached(mesh_of(obj))]
        if copies.instances:  # the graph lists no object that nodes instance from outside the scene
            objects = list(dict.fromkeys([*objects, *survey(copies.instances).objects]))
        blocked = obstacles.of_objects(objects, depsgraph)
        tables = particles.tabulate(copies, depsgraph)
        for obj in particles.drawn_without_table(copies, tables).intersection(objects):
            blocked.setdefault(obj, "particles draw it (refines in renders)")
        reasons = {obj.data.name: reason for obj, reason in blocked.items()}
        users: dict[bpy.types.Mesh, list[bpy.types.Object]] = {}
        for obj in objects:
            if obj not in blocked:
                users.setdefault(mesh_of(obj), []).append(obj)

        pinned, meshes = edits.relied_on(), []
        for data, its_objects in users.items():
            yield False
            yield from self._open_cache(data)
            try:
                mesh = self._usable(its_objects, data in pinned)
            except UserError as error:
                reasons[data.name] = str(error)
                continue
            if copies.draws(data):
                meshes.append(mesh)
        self.obstacles = reasons
        yield False
        return _Subjects(SortableCopies(meshes, copies, tables), [m.shown() for m in meshes])

    def _open_cache(self, mesh: bpy.types.Mesh) -> Steps[None]:
        """Open it on the thread, as a large one takes long. `_usable` meets any failure again."""
        if not caches.is_open(path := links.locate(mesh)):
            with suppress(UserError):
                yield from awaited(self._thread.submit(caches.open_cache, path))

    def _usable(self, objects: list[bpy.types.Object], is_pinned: bool) -> CachedMesh:
        """Return the objects' one mesh, or raise the reason that it cannot follow the view."""
        (mesh,) = cached.find(objects, Report())
        if (key := mesh.data.session_uid) not in self._is_edited:
            self._is_edited[key] = edits.has_changed(mesh.data)
        if is_pinned or self._is_edited[key]:
            raise UserError("other data refers to its vertices" if is_pinned else EDITED)
        if not links.matches(mesh.data, mesh.cache):
            raise UserError("its cache was rebuilt. Use Back to Proxy to switch to it.")
        return mesh
