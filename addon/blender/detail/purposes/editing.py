"""Load full detail before a mesh is edited, and go back if nothing was changed."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import bpy

from ....common.errors import Report, UserError
from ...data.cached_meshes import any_reduced_images, is_from_library, mesh_of
from ...data.saved_properties import link_of
from ...proxy import provenance
from .. import notices, overrides
from ..overrides import Purpose
from ..plan import Plan
from . import follower, holding, upkeep

if TYPE_CHECKING:
    from ...data.snapshots import Layer

_REMEDY = "Use Separate, in the sidebar, to take out the part that you want to edit."


@dataclass
class _Visits:
    """What is remembered of the modes that the user enters and leaves."""

    mode: str = "OBJECT"  # at the last look
    is_switching: bool = False  # so the updates are this module's own
    was_undone: bool = False  # since the last look
    selections: "dict[int, list[Layer]]" = field(default_factory=dict)  # by a mesh's `session_uid`


_visits = _Visits()


def is_coarse(obj: bpy.types.Object) -> bool:
    """Tell whether an object has a proxy that an edit would cut off from its detail."""
    return obj.type == "MESH" and provenance.lacks_detail(mesh_of(obj))


@contextmanager
def apply(objects: Iterable[bpy.types.Object]) -> Iterator[None]:
    """Run an operator that keeps what is computed from these objects, their images and targets."""
    from ..plan import images

    objects = list(objects)
    originals = Plan(images=images.originals(objects) if any_reduced_images() else {})
    used = upkeep.surveyed(objects).objects
    with edit(used), overrides.pushed(Purpose.ORIGINAL_IMAGES, originals, Report()):
        bpy.context.view_layer.update()
        yield


@contextmanager
def edit(objects: Iterable[bpy.types.Object], is_optional: bool = False) -> Iterator[None]:
    """Run an operator on the full detail of these objects. If that is optional, never refuse."""
    was_switching, _visits.is_switching = _visits.is_switching, True
    try:
        with suppress(UserError) if is_optional else nullcontext():
            _load(list(objects))
        yield
    finally:
        _go_back()
        _visits.is_switching, _visits.mode = was_switching, _mode()


def objects_entering_mode(context: bpy.types.Context, mode: str) -> list[bpy.types.Object]:
    active = context.view_layer.objects.active
    if not active or mode == "OBJECT" or (mode == "EDIT" and active.type != "MESH"):
        return []
    return [active, *context.selected_objects] if mode == "EDIT" else [active]


def follow_mode(context: bpy.types.Context) -> None:
    """Catch up with a change of mode that no script has announced, such as one by the Tab key."""
    was_undone, _visits.was_undone = _visits.was_undone, False
    if _visits.is_switching or overrides.has_output() or (mode := _mode()) == _visits.mode:
        return
    entering = [obj for obj in objects_entering_mode(context, mode) if obj.mode != "OBJECT"]
    if mode == "OBJECT" and was_undone:
        _visits.mode = mode  # going back now would change what redo builds on
    elif not any(map(is_coarse, entering)):
        with notices.reporting(), edit([]):
            pass
    else:
        _enter_again(entering, mode, was_undone)


def note_undo() -> None:
    _visits.was_undone = True


def forget() -> None:
    _visits.mode, _visits.was_undone = "OBJECT", False
    _visits.selections.clear()


def _mode() -> str:
    active = bpy.context.view_layer.objects.active
    return str(active.mode) if active else "OBJECT"


def _enter_again(objects: list[bpy.types.Object], mode: str, was_undone: bool) -> None:
    """Leave a mode that was entered on a proxy, and enter it on the full detail.

    Undo then comes back to the step in which the proxy was in that mode, and must get past it.
    """
    with notices.reporting(), edit([]):
        bpy.ops.object.mode_set(mode="OBJECT")
        if mode == "VERTEX_PAINT":
            _remove_blank_colors(mesh_of(objects[0]))
        if not was_undone:
            _load(objects)
            push_undo("Load Full Detail")
            bpy.ops.object.mode_set(mode=mode)  # type: ignore[arg-type]
            push_undo("Set Mode")


def push_undo(message: str) -> None:
    if not bpy.app.background:
        bpy.ops.ed.undo_push(message=message)


def _load(objects: list[bpy.types.Object]) -> None:
    """Give the proxies among the objects their full detail, or refuse.

    One that is already edited has nothing left to lose.
    """
    if not (coarse := [obj for obj in objects if is_coarse(obj) and obj.mode == "OBJECT"]):
        return
    from ...data import snapshots
    from ..plan import cuts, outputs
    from .actions import Action

    follower.clear()
    action = Action(coarse, report := Report(), with_instances=False)
    meshes = cuts.unedited(action.meshes())
    if report.warnings:
        raise UserError("\n".join(report.warnings))
    outputs.require_memory(dict.fromkeys(meshes, "it is to be edited"), _REMEDY)
    had_all_selected = {mesh: _has_all_selected(mesh.data) for mesh in meshes}
    holding.hold(meshes, "before_editing", report)
    for mesh in (mesh for mesh in meshes if not is_from_library(mesh.data)):
        kept = _visits.selections.pop(mesh.data.session_uid, [])
        if any(len(each.values) != _size_of(mesh.data, each.domain) for each in kept):
            kept = []
        if kept or not had_all_selected[mesh]:
            snapshots.select(mesh.data, kept)


def _go_back() -> None:
    """Give their proxies back to the meshes that are no longer being edited, and are unchanged.

    A script may go on to use what it has selected, so in the background that is a change too.
    """
    in_a_mode = {obj.data for obj in bpy.data.objects if obj.mode != "OBJECT"}
    waiting = [m for m in holding.held("before_editing") if m not in in_a_mode]
    if not waiting:
        return
    from ...data import attributes, snapshots

    for mesh in waiting:
        if _visits.mode == "VERTEX_PAINT":
            _remove_blank_colors(mesh)
        if bpy.app.background and not _has_all_selected(mesh):
            link_of(mesh).before_editing = ""
        else:
            _visits.selections[mesh.session_uid] = snapshots.layers(mesh, attributes.SELECTION)
    if holding.release([m for m in waiting if link_of(m).before_editing], "before_editing"):
        push_undo("Back to Proxy")


def _size_of(mesh: bpy.types.Mesh, domain: str) -> int:
    sizes = {"POINT": len(mesh.vertices), "EDGE": len(mesh.edges), "FACE": len(mesh.polygons)}
    return sizes.get(domain, len(mesh.loops))


def _has_all_selected(mesh: bpy.types.Mesh) -> bool:
    """Tell whether the selection is still that of a mesh that has just been filled."""
    from ...data import attributes

    return bool(attributes.read_field(mesh.vertices, "select", "?", 1).all())


def _remove_blank_colors(mesh: bpy.types.Mesh) -> None:
    """Remove the white attribute that Vertex Paint adds to a mesh without colours."""
    from ...data import attributes
    from ...proxy import stamps

    colors = mesh.color_attributes
    is_added = len(colors) == 1 and stamps.changed_aspects(mesh) == {"attributes"}
    if is_added and (attributes.read(colors[0]) == 1).all():
        colors.remove(colors[0])
