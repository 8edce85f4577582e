"""Detail for the length of a render, and proxies for the length of a save."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy

from ..errors import Report, UserError
from . import detail, links
from .cached import cached_objects, evaluated_objects, is_linked
from .placement import camera_view


@contextmanager
def _unattended() -> Iterator[Report]:
    """A handler has no operator to report through, and must not stop a save or a render."""
    report = Report()
    try:
        yield report
    except UserError as error:
        report.warn(str(error))
    for line in report.lines():
        print(f"Meshopt glTF: {line}", file=sys.stderr)


class Swap:
    """Remembers what meshes showed, by name: undo and file loads invalidate references."""

    def __init__(self) -> None:
        self._shown: dict[str, str] = {}

    def apply(self, plan: detail.Plan, report: Report) -> None:
        for mesh in plan:
            self._shown.setdefault(mesh.obj.name_full, mesh.link.shown)
        detail.apply(plan, report)

    def restore(self) -> None:
        shown, self._shown = self._shown, {}
        objects = [obj for obj in bpy.data.objects if obj.name_full in shown]
        with _unattended() as report:
            meshes = [mesh for mesh in detail.find(objects, report) if mesh.obj.name_full in shown]
            plan = {m: links.unpack(shown[m.obj.name_full], m.cache, m.link.number) for m in meshes}
            detail.apply(plan, report)


for_render, for_save = Swap(), Swap()


def refine_for_layer(depsgraph: Any) -> None:
    scene = depsgraph.scene.original
    settings = scene.paged_geometry
    with _unattended() as report:
        meshes = detail.find(evaluated_objects(depsgraph), report)
        for cache in {mesh.cache for mesh in meshes}:
            if cache.companion.freshness() == "changed":
                report.warn(f"The companion of {cache.path.name} has changed since it was built.")
        if settings.render_detail == "FULL":
            plan = {mesh: mesh.graph.everything() for mesh in meshes}
        else:
            view = camera_view(depsgraph)
            plan = detail.refined(meshes, depsgraph, view.pixels, settings.render_pixels, 0, report)
        for_render.apply(plan, report)


def prepare_to_save(blend: Path) -> None:
    objects = [obj for obj in cached_objects(bpy.data.objects) if not is_linked(obj.data)]
    with _unattended() as report:
        refined = [o for o in objects if o.data.paged_geometry.shown != o.data.paged_geometry.proxy]
        for_save.apply({mesh: mesh.proxy() for mesh in detail.find(refined, report)}, report)
    for obj in objects:
        links.prepare_to_save(obj.data, blend)
