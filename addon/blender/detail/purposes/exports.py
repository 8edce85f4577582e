"""Give full detail to a bake, and to Blender's own exporters."""

from contextlib import AbstractContextManager

import bpy

from ....common.errors import Report
from ...data.cached_meshes import any_detail, evaluated_objects
from ...data.saved_properties import settings_of
from .. import notices, overrides
from ..overrides import Purpose
from ..plan import Plan
from . import follower


def begin() -> None:
    """Refine the open scene until `end`."""
    if not overrides.has(Purpose.EXPORT, Purpose.JOB) and any_detail():
        follower.clear()
        notices.warnings.clear()
        _push(Purpose.EXPORT, bpy.context.evaluated_depsgraph_get())
        bpy.context.view_layer.update()


def end() -> None:
    overrides.pop(Purpose.EXPORT)


def notice_unannounced(depsgraph: bpy.types.Depsgraph) -> None:
    """Refine for an exporter whose only sign is that it has evaluated the scene for itself."""
    if not overrides.has_output() and any_detail():
        _push(Purpose.UNANNOUNCED_EXPORT, depsgraph)


def detail_for(
    objects: list[bpy.types.Object], proxies: list[bpy.types.Object], report: Report
) -> AbstractContextManager[None]:
    """Give one of our own exports the originals of its images, and these proxies' full detail."""
    from ...proxy import cached
    from ..plan import cuts, images

    plan = Plan(cuts.everything(cached.find(proxies, report)), images.originals(objects))
    return overrides.pushed(Purpose.EXPORT, plan, report)


def _push(purpose: Purpose, depsgraph: bpy.types.Depsgraph) -> None:
    from ...proxy import cached, routine
    from ..plan import cuts, outputs

    with notices.reporting() as report:
        plan, meshes = Plan(), cached.find(evaluated_objects(depsgraph), report)
        for mesh in meshes:
            routine.absorb(mesh.data)
        if settings_of(depsgraph.scene.original).render_detail != "VIEWPORT":
            plan = outputs.for_export(cuts.unedited(meshes), depsgraph)
        overrides.push(purpose, plan, report)
        for mesh in meshes:
            if not (mesh in plan.cuts or mesh.shown().all()):
                report.note(
                    "Exported or baked as proxies, not at full detail", mesh.objects[0].name
                )
