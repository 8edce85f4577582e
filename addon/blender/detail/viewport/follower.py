"""When the viewport's detail is updated, and when it goes. It imports nothing heavy."""

import time
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import bpy
from mathutils import Matrix

from ...data import view_modifier
from ...data.cached_meshes import is_cached
from ...data.saved_properties import settings_of
from ..textures import hooks as textures

if TYPE_CHECKING:
    from .refinement import Refinement

REST = 0.3  # seconds without a change before work starts
IDLE = 0.1  # seconds between looks at the view
_SLICE = 0.01  # seconds of work before the interface has its turn, if that is quick

Steps = Generator[bool, None, None]  # each yields whether it needs the interface to have its turn
Region = tuple[Matrix, Matrix, int]  # its view, projection and height


@dataclass
class _State:
    refinement: "Refinement | None" = None
    steps: Steps | None = None
    wanted: object = None  # the views and settings that were last seen
    changed_at: float | None = 0  # None once work has started on that change
    changed_meshes: set[int] = field(default_factory=set)
    scene_changed: bool = True
    working: bool = False  # so updates of the scene are its own
    paused_at: float | None = None  # when unfinished work last gave the interface its turn
    last_turn: float = 0  # how long the turn before that one took


_state = _State()


def scene_changed(meshes: set[int]) -> None:
    """`meshes` are the `session_uid`s of those whose geometry has."""
    if not _state.working:
        _state.scene_changed = True
        _state.changed_meshes |= meshes if _state.refinement else set()


def step(context: bpy.types.Context, regions: list[Region]) -> float:
    """Do a little of the work for these views. Returns the seconds until the next step."""
    textures.follow_mode(context)
    settings = settings_of(context.scene)
    if not settings.follow_view or context.mode != "OBJECT":
        if _state.refinement:
            _pause(context, settings.follow_view)
        return IDLE
    context.view_layer.update()  # which reports what has changed, before any of it is touched
    wanted = (
        regions,
        settings.pixel_error,
        (settings.triangle_limit, settings.texture_budget),
        context.view_layer.as_pointer(),
    )
    _state.working = True
    try:
        if _state.scene_changed or wanted != _state.wanted:
            _start_over(wanted)
        if _state.changed_at is not None and time.monotonic() - _state.changed_at >= REST:
            _state.changed_at, _state.steps = None, _steps(context, regions)
        _work()
        context.view_layer.update()
    finally:
        _state.working = False
    return 0.001 if _state.steps else IDLE


def is_settled() -> bool:
    return not (_state.steps or _state.scene_changed) and _state.changed_at is None


def added_triangles() -> int:
    """How many more the viewport holds than the meshes do."""
    return _state.refinement.displays.added_triangles() if _state.refinement else 0


def added_points() -> int:
    return _state.refinement.displays.added_points() if _state.refinement else 0


def obstacles() -> dict[str, str]:
    """By a mesh's name, why it does not refine, as far as has been found."""
    return _state.refinement.obstacles if _state.refinement else {}


def clear() -> None:
    """Remove all of it, and whatever an undo step or an autosave has brought back."""
    _stop()
    view_modifier.remove_all()
    if _state.refinement:
        _state.refinement.close()
    _state.refinement, _state.scene_changed = None, True
    _state.changed_meshes.clear()
    _refill_applied()
    textures.restore("view")


def _refill_applied() -> None:
    """Applying the modifier, or converting the object, leaves only the bounds of its mesh."""
    lost = {m for m in bpy.data.meshes if is_cached(m) and view_modifier.BOUNDS in m.attributes}
    if lost:
        from .. import plans
        from ..temporary.cuts import warnings_shown

        with warnings_shown() as report:
            meshes = plans.with_caches([o for o in bpy.data.objects if o.data in lost], report)
            plans.apply({mesh: mesh.shown() for mesh in meshes}, report, overwrite=True)


def _pause(context: bpy.types.Context, keep_others: bool) -> None:
    """What is being edited, sculpted or painted must show its own mesh."""
    if not keep_others:
        clear()
        return
    _stop()
    _state.scene_changed = True
    for obj in filter(None, [context.view_layer.objects.active, *context.objects_in_mode]):
        view_modifier.remove(obj)


def _start_over(wanted: object) -> None:
    _stop()
    if _state.scene_changed and _state.refinement:
        _state.refinement.forget(_state.changed_meshes)
        if _state.changed_meshes:
            _refill_applied()
    _state.changed_meshes.clear()
    _state.wanted, _state.changed_at, _state.scene_changed = wanted, time.monotonic(), False


def _steps(context: bpy.types.Context, regions: list[Region]) -> Steps | None:
    if not (regions and (_state.refinement or textures.any_detail())):
        return None
    from .refinement import Refinement

    _state.refinement = _state.refinement or Refinement()
    return _state.refinement.steps(context.evaluated_depsgraph_get(), regions)


def _work() -> None:
    """Where redraws are slow it works as long as they take, or it would hardly get any time.

    One long turn alone may have been something else, such as a dialog.
    """
    start = time.monotonic()
    turn = 0 if _state.paused_at is None else start - _state.paused_at
    deadline, _state.last_turn = start + max(_SLICE, min(turn, _state.last_turn)), turn
    while _state.steps and time.monotonic() < deadline:
        if (must_wait := next(_state.steps, None)) is None:
            _state.steps = None
        elif must_wait:
            break
    _state.paused_at = time.monotonic() if _state.steps else None


def _stop() -> None:
    if _state.steps:
        _state.steps.close()
    _state.steps = None
