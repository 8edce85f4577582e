"""Which of Blender's operators need detail, and what each is given while a script runs it."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Literal, NamedTuple

import bpy

from ....common.errors import Report
from ...data.saved_properties import settings_of
from .. import overrides
from ..overrides import Purpose
from . import editing, exports, holding, image_files, renders, upkeep


class Call(NamedTuple):
    name: str  # as in `bpy.ops`
    options: Mapping[str, object]
    may_outlast: bool  # it may open a dialog or start a job, and return before that is over


Guard = Callable[[Call], AbstractContextManager[None]]

# Blender's exporters, and other add-ons' that are named as they are. Ours read the caches.
EXPORTERS = re.compile(
    r"export_(scene|mesh)\.(?!paged_geometry|meshopt_gltf).*"
    r"|wm\.(alembic|collada|fbx|obj|ply|stl|usd)_export|uv\.export_layout"
)
IMAGE_WRITERS = re.compile(r"image\.(save|save_as|save_sequence|unpack|external_edit)")
SHADING = re.compile(r"object\.shade_(auto_smooth|flat|smooth)")
# Those that keep what Blender has computed from the selection, and from all that it uses.
_APPLYING = re.compile(
    r"object\.(convert|modifier_(apply.*|convert)|visual_(geometry_to_objects|transform_apply)"
    r"|duplicates_make_real|quick_fur|(surfacedeform|meshdeform|laplaciandeform)_bind)"
    r"|constraint\.apply|curves\.(convert_(from|to)_particle_system|snap_curves_to_surface)"
)
# And with them, all that change or measure the meshes of the active or the selected objects.
EDITS = re.compile(
    _APPLYING.pattern + r"|object\.(join(_shapes|_uvs)?|(voxel|quadriflow)_remesh|shape_key_add"
    r"|data(layout)?_transfer|parent_set|origin_set|modifier_add|multires_.*|correctivesmooth_bind"
    r"|shade_smooth_by_angle|quick_explode)|geometry\.(color_)?attribute_(add|remove|convert)"
    r"|mesh\.(separate|uv_texture_.*|customdata_.*)|uv\.lightmap_pack|paint\.vertex_color_dirt"
)
# Those of them that do so only with some values of their `type`.
_EDITING_TYPES = {
    "object.parent_set": ("ARMATURE_AUTO", "ARMATURE_ENVELOPE", "VERTEX", "VERTEX_TRI"),
    "object.modifier_add": ("MULTIRES", "HOOK", "SKIN", "MESH_CACHE"),
    "object.origin_set": (
        *(None, "GEOMETRY_ORIGIN", "ORIGIN_GEOMETRY"),
        *("ORIGIN_CENTER_OF_MASS", "ORIGIN_CENTER_OF_VOLUME"),
    ),
}
_ACTIVE_ONLY = re.compile(
    r"geometry|constraint|paint|mesh\.(uv|custom)|object\.(modifier|multires|shape|.*_(bind|remesh))"
)
_TOGGLED_MODES = {
    "object.editmode_toggle": "EDIT",
    "sculpt.sculptmode_toggle": "SCULPT",
    "paint.vertex_paint_toggle": "VERTEX_PAINT",
    "paint.weight_paint_toggle": "WEIGHT_PAINT",
    "paint.texture_paint_toggle": "TEXTURE_PAINT",
    "particle.particle_edit_toggle": "PARTICLE_EDIT",
}


def name_of(operator: bpy.types.Operator) -> str:
    return str(operator.bl_idname).replace("_OT_", ".").lower()


@functools.cache
def guard_for(name: str) -> Guard | None:
    return next((guard for pattern, guard in _GUARDS if pattern.fullmatch(name)), None)


def reach_of(call: Call) -> Literal["ACTIVE", "ALL", None]:
    """Say whose meshes one of `EDITS` changes or reads: the active object's, or all selected."""
    if call.name in _EDITING_TYPES and call.options.get("type") not in _EDITING_TYPES[call.name]:
        return None
    is_active_only = _ACTIVE_ONLY.match(call.name) and not call.options.get("use_selected_objects")
    return "ACTIVE" if is_active_only else "ALL"


def edit_guard(call: Call) -> AbstractContextManager[None]:
    context, reach = bpy.context, reach_of(call)
    if not reach or overrides.has_output():
        return nullcontext()
    selected = getattr(context, "selected_editable_objects", ()) if reach == "ALL" else ()
    objects = filter(None, [context.object, *selected])
    if _APPLYING.fullmatch(call.name):
        return editing.apply(objects)
    # A proxy that is too large gets an origin from its own vertices, which costs it no detail.
    return editing.edit(objects, is_optional=call.name == "object.origin_set")


def _render(call: Call) -> AbstractContextManager[None]:
    scene = bpy.data.scenes.get(str(call.options.get("scene", "")), bpy.context.scene)
    writes_still = bool(call.options.get("write_still") and not call.options.get("animation"))
    return renders.for_script(scene, writes_still)


def _export(call: Call) -> AbstractContextManager[None]:
    if call.may_outlast and not call.options.get("as_background_job"):
        return nullcontext()  # the timer attends to its dialog
    return _with_full_detail(exports.objects_for(call.name, call.options), call)


def _export_collections(call: Call) -> AbstractContextManager[None]:
    """Refine the collections that have an exporter other than ours."""
    is_one = call.name.startswith("collection.")
    collections = [bpy.context.collection] if is_one else bpy.data.collections
    objects = [
        obj
        for collection in collections
        for exporter in collection.exporters
        if not re.search("paged_geometry|meshopt_gltf", type(exporter.export_properties).__name__)
        for obj in collection.all_objects
    ]
    return _with_full_detail(objects, call._replace(may_outlast=False))


def _bake(call: Call) -> AbstractContextManager[None]:
    if settings_of(bpy.context.scene).render_detail == "VIEWPORT":
        return nullcontext()
    return _with_full_detail(exports.objects_for_bake(), call)


def _with_full_detail(objects: exports.Objects, call: Call) -> AbstractContextManager[None]:
    if overrides.has(Purpose.JOB, Purpose.EXPORT):  # the operator that calls this one has chosen
        return nullcontext()
    if call.may_outlast:
        exports.begin(objects)  # which the timer ends
        return nullcontext()
    return exports.full_detail(objects, Report())


@contextmanager
def _shade(call: Call) -> Iterator[None]:
    yield
    upkeep.note_shading(call.name, call.options)


def _simulate(call: Call) -> AbstractContextManager[None]:
    holding.hold_used(bpy.context.scene, Report())
    return nullcontext()


def _set_mode(call: Call) -> AbstractContextManager[None]:
    context = bpy.context
    mode = _TOGGLED_MODES.get(call.name) or str(call.options.get("mode", "OBJECT"))
    if overrides.has_output():
        return nullcontext()
    return editing.edit(editing.objects_entering_mode(context, mode))


@contextmanager
def writing_images(images: list[bpy.types.Image]) -> Iterator[None]:
    image_files.load_originals(images, Purpose.ORIGINAL_IMAGES)
    try:
        yield
    finally:
        overrides.pop(Purpose.ORIGINAL_IMAGES)
        image_files.mend_unpacked()  # one that was given a path first has kept its size


def _write_image(call: Call) -> AbstractContextManager[None]:
    context = bpy.context
    image = (
        bpy.data.images.get(str(call.options.get("id", "")))
        or getattr(context, "edit_image", None)
        or getattr(context.space_data, "image", None)
    )
    return writing_images([image] if image else list(bpy.data.images))


def _unpack(call: Call) -> AbstractContextManager[None]:
    name = call.options.get("id_name")
    return writing_images([image for image in bpy.data.images if name in (None, image.name)])


_GUARDS: list[tuple[re.Pattern[str], Guard]] = [
    (re.compile(pattern), guard)
    for pattern, guard in (
        (r"render\.render", _render),
        (EXPORTERS, _export),
        (r"collection\.export(_all|er_export)|wm\.collection_export_all", _export_collections),
        (r"object\.(bake|bake_image|lightprobe_cache_bake|lineart_bake_.*)|nla\.bake", _bake),
        (r"(ptcache|fluid|dpaint|rigidbody)\.bake.*", _simulate),
        (r"object\.(simulation_nodes_cache_bake|geometry_node_bake_single)", _simulate),
        (r"object\.mode_set.*|" + "|".join(map(re.escape, _TOGGLED_MODES)), _set_mode),
        (EDITS, edit_guard),
        (SHADING, _shade),
        (IMAGE_WRITERS, _write_image),
        (r"file\.unpack_(all|item)", _unpack),
    )
]
