"""Give full detail to a bake or an export, or refuse it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import bpy

from ....common.errors import Report, UserError
from ...data.cached_meshes import any_detail, evaluated_objects, instances_children
from .. import notices, overrides
from ..overrides import Purpose
from ..plan import Plan
from ..uses.survey import rendered_objects
from . import collection_exports, follower, refusals, upkeep

Objects = Iterable[bpy.types.Object]

# What Blender's exporters call the option that limits them to the selection.
SELECTION_OPTIONS = (
    "use_selection",
    "selected",
    "export_selected_objects",
    "selected_objects_only",
)
SCOPE_OPTIONS = ("use_visible", "use_active_collection", "use_active_scene", "batch_mode")
_GLTF_SETTINGS = {  # under which the glTF exporter hands its options to a callback
    "use_selection": "gltf_selected",
    "use_visible": "gltf_visible",
    "use_active_collection": "gltf_active_collection",
    "use_active_scene": "gltf_active_scene",
    "collection": "gltf_collection",
}
_OF_THE_VIEW_LAYER = ("wm.obj_export", "wm.ply_export", "wm.stl_export", "export_scene.fbx")


def objects_for(exporter: str, options: Mapping[str, object]) -> Objects:
    """Return the objects that one of Blender's exporters may write, given its options."""
    context = bpy.context
    if options.get("batch_mode", "OFF") != "OFF":
        return list(bpy.data.objects)
    if (name := str(options.get("collection") or "")) in bpy.data.collections:
        return list(bpy.data.collections[name].all_objects)
    if any(map(options.get, SELECTION_OPTIONS)):
        # Some exporters read the view layer's selection, whatever a script's context says.
        selected = dict.fromkeys([*context.selected_objects, *context.view_layer.objects.selected])
        return [each for obj in selected for each in (obj, *_family(obj))]
    if options.get("use_active_collection"):
        return list(context.view_layer.active_layer_collection.collection.all_objects)

    is_gltf = exporter == "export_scene.gltf"
    context.view_layer.update()  # or it lacks the objects that a script has just linked
    if options.get("use_visible"):
        objects = [obj for obj in context.view_layer.objects if obj.visible_get()]
    elif exporter in _OF_THE_VIEW_LAYER:
        objects = list(context.view_layer.objects)
    else:
        objects = list(context.scene.objects)
    others = set(bpy.data.scenes if is_gltf and not options.get("use_active_scene") else ())
    scene = context.scene
    while scene := scene.background_set:
        others.add(scene)
    return objects + [obj for scene in others - {context.scene} for obj in scene.objects]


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


def begin_bake(active: bpy.types.Object) -> None:
    """Prepare for the Bake button, or stop it: Blender bakes no object that is not rendered."""
    try:
        begin(objects_for_bake())
    except (UserError, MemoryError) as error:
        notices.warn(str(refusals.explained("Nothing was baked.", error)))
        for obj in {active, *bpy.context.selected_objects}:
            overrides.change_until_pop(Purpose.EXPORT_IN_PROGRESS, obj, "hide_render", True)


def begin_for_gltf(settings: Mapping[str, object]) -> None:
    """Answer the call that Blender's glTF exporter makes to each add-on as it starts."""
    if not overrides.has(Purpose.EXPORT):
        options = {option: settings.get(name) for option, name in _GLTF_SETTINGS.items()}
        try:
            begin(objects_for("export_scene.gltf", options))
        except UserError as error:
            raise refusals.to_script(error) from None


def notice_unannounced(depsgraph: bpy.types.Depsgraph) -> None:
    """Refine for an exporter whose only sign is that it has evaluated the scene for itself."""
    announced = Purpose.EXPORT, Purpose.EXPORT_IN_PROGRESS, Purpose.JOB, Purpose.SAVE
    if not overrides.has(*announced) and any_detail():
        try:
            plan = _plan(evaluated_objects(depsgraph))
            overrides.push(Purpose.UNANNOUNCED_EXPORT, plan, Report())
        except (UserError, MemoryError) as error:
            refusals.in_handler(refusals.explained("The export was cancelled.", error))
            collection_exports.take_back(depsgraph)


def _plan(objects: Objects) -> Plan:
    from ..plan import outputs

    notices.warnings.clear()
    uses = upkeep.surveyed(objects := list(objects))
    meshes = outputs.lacking_detail(uses, bpy.context.scene)
    return outputs.for_export(meshes, [*objects, *uses.objects])


def _family(obj: bpy.types.Object) -> Objects:
    """Return the children that a selected object's export may bring along, as its instances."""
    return obj.children if instances_children(obj) else ()
