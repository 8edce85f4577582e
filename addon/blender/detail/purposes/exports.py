"""Give full detail to a bake or an export, or refuse it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import bpy

from ....common.errors import Report, UserError
from ...data.cached_meshes import any_detail, evaluated_objects
from .. import notices, overrides
from ..overrides import Purpose
from ..plan import Plan
from ..uses.survey import rendered_objects
from . import follower, refusals, upkeep

Objects = Iterable[bpy.types.Object]

# What Blender's exporters call the option that limits them to the selection.
SELECTION_OPTIONS = (
    "use_selection",
    "selected",
    "export_selected_objects",
    "selected_objects_only",
)


def objects_for(options: Mapping[str, object], scenes: Iterable[bpy.types.Scene]) -> Objects:
    """Return the objects that an exporter with these options may write."""
    if (name := str(options.get("collection") or "")) in bpy.data.collections:
        return list(bpy.data.collections[name].all_objects)
    if any(map(options.get, SELECTION_OPTIONS)):
        return [each for obj in bpy.context.selected_objects for each in (obj, *_family(obj))]
    return [obj for scene in scenes for obj in scene.objects]


def objects_for_bake() -> Objects:
    """Return the selection, which is baked, and all that a render shows round it."""
    return [*bpy.context.selected_objects, *rendered_objects(bpy.context.scene)]


@contextmanager
def full_detail(objects: Objects, report: Report) -> Iterator[None]:
    """Show the full detail of these objects, and of all that they use, for a block."""
    follower.clear()
    with shown(_plan(objects) if any_detail() else Plan(), report):
        yield


@contextmanager
def shown(plan: Plan, report: Report) -> Iterator[None]:
    with overrides.pushed(Purpose.EXPORT, plan, report):
        if plan.cuts:
            bpy.context.view_layer.update()
        yield


def begin(objects: Objects) -> None:
    """Show full detail until `end`, for an export or a bake that outlasts its call."""
    if not overrides.has(Purpose.JOB) and any_detail():
        follower.clear()
        overrides.push(Purpose.EXPORT_IN_PROGRESS, _plan(objects), Report())
        bpy.context.view_layer.update()


def end() -> None:
    overrides.pop(Purpose.EXPORT_IN_PROGRESS)


def begin_for_gltf(settings: Mapping[str, object]) -> None:
    """Answer the call that Blender's glTF exporter makes to each add-on as it starts."""
    if not overrides.has(Purpose.EXPORT):
        options = {"use_selection": settings.get("gltf_selected")}
        options["collection"] = settings.get("gltf_collection")
        scenes = [bpy.context.scene] if settings.get("gltf_active_scene") else bpy.data.scenes
        try:
            begin(objects_for(options, scenes))
        except UserError as error:
            raise refusals.to_script(error) from None


def notice_unannounced(depsgraph: bpy.types.Depsgraph) -> None:
    """Refine for an exporter whose only sign is that it has evaluated the scene for itself."""
    announced = Purpose.EXPORT, Purpose.EXPORT_IN_PROGRESS, Purpose.JOB, Purpose.SAVE
    if not overrides.has(*announced) and any_detail():
        try:
            plan = _plan(evaluated_objects(depsgraph))
            overrides.push(Purpose.UNANNOUNCED_EXPORT, plan, Report())
        except UserError as error:
            refusals.in_handler(UserError(f"Do not use this export: it lacks detail. {error}"))


def _plan(objects: Objects) -> Plan:
    from ..plan import outputs

    notices.warnings.clear()
    uses = upkeep.surveyed(objects := list(objects))
    meshes = outputs.lacking_detail(uses, bpy.context.scene)
    return outputs.for_export(meshes, [*objects, *uses.objects])


def _family(obj: bpy.types.Object) -> Objects:
    """Return the children that a selected object's export may bring along, as its instances."""
    return obj.children if obj.instance_type in ("VERTS", "FACES") else ()
