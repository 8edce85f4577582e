"""The sidebar's buttons, whose detail lasts until another button changes it."""

from collections import defaultdict
from dataclasses import dataclass

import bpy

from ....common.errors import Report
from ....lod import select
from ....pgeo import Cache
from ...data.cached_meshes import (
    cached_objects,
    is_from_library,
    mesh_of,
    original_of,
    with_instanced,
)
from ...data.gltf.image_origins import sized_images
from ...proxy import cached, links, routine
from ...proxy.cached import CachedMesh
from .. import overrides
from ..plan import Cuts, Plan, cuts, images


@dataclass
class Action:
    """What a button acts on. An object whose mesh has no cache may still have a cache's images."""

    objects: list[bpy.types.Object]
    report: Report
    discard_edits: bool = False
    with_instances: bool = True  # it also acts on what the objects instance

    def set_budgets(self, triangles: int, points: int, texture_megabytes: float | None) -> None:
        """Make new proxies. Without a budget for them, the images stay as they are."""
        meshes, depsgraph = self.meshes(), bpy.context.evaluated_depsgraph_get()
        chosen = cuts.for_budget(
            meshes, depsgraph, triangles, points, self.report, self.discard_edits
        )
        self.make_proxies(chosen)
        if texture_megabytes is not None:
            self.set_texture_budget(texture_megabytes)

    def set_texture_budget(self, megabytes: float, shrink: bool = True) -> None:
        levels = images.for_budget(images.local_images(self.objects), megabytes, shrink)
        self._keep(Plan(images=levels))
        for sized in sized_images(levels):
            sized.proxy = sized.held
            sized.remember()

    def refine(self, pixels: select.Urgency, pixel_error: float, limit: int) -> None:
        """Load what a view needs, given how large lengths appear in it."""
        self._refine(pixels, pixel_error, limit, pixels)

    def refine_near(self, point: tuple[float, ...], radius: float, limit: int) -> None:
        near = select.near_point(point, radius)
        self._refine(near, 0, limit, images.wherever(near))

    def load_full_detail(self) -> list[CachedMesh]:
        """Return the meshes that now have it, and the neighbours that changed with them."""
        originals = {sized.image: 0 for sized in images.local_images(self.objects)}
        return self._keep(Plan(cuts.for_full_detail(self.meshes()), originals))

    def back_to_proxy(self) -> None:
        proxies = {mesh: mesh.proxy() for mesh in self.meshes()}
        self._keep(Plan(proxies, images.proxies(images.local_images(self.objects))))

    def show_levels(self, are_shown: bool) -> None:
        plan = Plan({mesh: mesh.shown() for mesh in self.meshes()})
        overrides.keep(plan, self.report, self.discard_edits, are_shown)

    def make_local(self, full_detail: bool) -> None:
        """Turn proxies into ordinary meshes, whose images have only their original size."""
        objects = cached_objects(self.objects)
        if full_detail:
            loaded = {mesh.data for mesh in self.load_full_detail()}
            objects = [obj for obj in objects if obj.data in loaded]
        originals = {sized.image: 0 for sized in images.local_images(self.objects)}
        self._keep(Plan(images=originals))
        for sized in sized_images(originals):
            if not sized.loaded:
                sized.sizes, sized.proxy = sized.sizes[:1], 0
                sized.remember()
        for obj in objects:
            if is_from_library(mesh_of(obj)) or (obj.library and original_of(mesh_of(obj))):
                self.report.note("Not made local, because they are linked from a library", obj.name)
            else:
                links.detach(mesh_of(obj))

    def fix_detail(self, count: int) -> None:
        """Give each mesh this many triangles or points, for the viewport and every output alike.

        With 0, they become proxies again. An edited mesh is fixed as it is.
        """
        meshes = self.meshes()
        if local := [mesh for mesh in meshes if not is_from_library(mesh.data)]:
            for mesh in local:
                mesh.link.before_editing = ""
            plan = Plan(cuts.for_fixing(local, count))
            refined = [m for m in plan.cuts if m not in local and not m.holds(m.proxy())]
            for mesh in overrides.keep(plan, self.report, self.discard_edits):
                if mesh not in refined:
                    links.make_proxy(mesh.data)
            for mesh in local:
                mesh.link.fixed, mesh.link.before_use = bool(count), ""
        for mesh in (mesh for mesh in meshes if mesh not in local):
            self.report.note("Not changed, because they are linked from a library", mesh.data.name)

    def make_proxies(self, chosen: Cuts) -> None:
        for mesh in self._keep(Plan(chosen)):
            links.make_proxy(mesh.data)

    def meshes(self) -> list[CachedMesh]:
        """Find the cached meshes, and bring each up to date with the user's work and its cache."""
        objects = with_instanced(self.objects) if self.with_instances else self.objects
        found = cached.find(objects, self.report)
        rebuilt: dict[Cache, list[CachedMesh]] = defaultdict(list)
        for mesh in found:
            routine.absorb(mesh.data)
            if not links.matches(mesh.data, mesh.cache):
                rebuilt[mesh.cache].append(mesh)
        for cache, meshes in rebuilt.items():
            proxies = links.cuts_of_same_size({m.data: m.link.number for m in meshes}, cache)
            for mesh, proxy in zip(meshes, proxies, strict=True):
                links.switch_to_rebuilt(mesh.data, cache, proxy)
            overrides.keep(Plan(dict(zip(meshes, proxies, strict=True))), self.report)
        return found

    def _refine(
        self, urgency: select.Urgency, threshold: float, limit: int, pixels: select.Urgency
    ) -> None:
        meshes, depsgraph = self.meshes(), bpy.context.evaluated_depsgraph_get()
        plan = Plan(
            cuts.for_refinement(meshes, depsgraph, urgency, threshold, limit, self.report),
            images.for_refinement(images.local_images(self.objects), depsgraph, pixels),
        )
        self._keep(plan)

    def _keep(self, plan: Plan) -> list[CachedMesh]:
        for mesh in [mesh for mesh in plan.cuts if mesh.link.fixed]:
            if not mesh.holds(plan.cuts.pop(mesh)):
                self.report.note("Kept as they are, because their detail is fixed", mesh.data.name)
        for mesh in plan.cuts:
            mesh.link.before_editing = ""  # what a button loads stays
        return overrides.keep(plan, self.report, self.discard_edits)
