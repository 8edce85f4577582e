"""Have the viewport's detail follow the view: decide when it is updated, and when it goes."""

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import bpy
from mathutils import Matrix

from ....common.errors import Report
from ...data import view_modifier
from ...data.cached_meshes import any_detail, is_cached
from ...data.saved_properties import settings_of
from .. import notices, overrides
from ..overrides import Purpose
from ..plan import Plan
from ..steps import Steps
from . import painting

if TYPE_CHECKING:
    from ..plan.viewport import ViewportPlanner

REST = 0.3  # seconds without a change before work starts
IDLE = 0.1  # seconds between looks at the view
_SLICE = 0.01  # seconds of work before the interface has its turn, if that is quick

Region = tuple[Matrix, Matrix, int]  # its view, projection and height


@dataclass
class _State:
    planner: "ViewportPlanner | None" = None
    steps: Steps[None] | None = None
    wanted: object = None  # the views and settings that were last seen
    changed_at: float | None = 0  # None once work has started on that change
    changed_blocks: set[int] = field(default_factory=set)
    up_to_date: set[int] = field(default_factory=set)  # meshes whose routine work is recorded
    scene_changed: bool = True
    working: bool = False  # so updates of the scene are its own
    paused_at: float | None = None  # when unfinished work last gave the interface its turn
    last_turn: float = 0  # how long the turn before that one took


_state = _State()


def scene_changed(blocks: set[int]) -> None:
    """Note the `session_uid`s of the changed datablocks. A mesh counts only for its geometry."""
    if not _state.working:
        _state.scene_changed = True
        _state.changed_blocks |= blocks if _state.planner else set()


def step(context: bpy.types.Context, regions: list[Region]) -> float:
    """Do a little of the work for these views. Returns the seconds until the next step."""
    painting.follow_mode(context)
    settings = settings_of(context.scene)
    if not settings.follow_view or context.mode != "OBJECT":
        if _state.planner:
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


def is_working() -> bool:
    """Tell whether the scene's updates are the viewport detail's own."""
    return _state.working


def is_settled() -> bool:
    return not (_state.steps or _state.scene_changed) and _state.changed_at is None


def added_triangles() -> int:
    """Count how many more the viewport holds than the meshes do."""
    parts = overrides.viewport_parts()
    return parts.displays.added_triangles() if parts else 0


def added_points() -> int:
    parts = overrides.viewport_parts()
    return parts.displays.added_points() if parts else 0


def obstacles() -> dict[str, str]:
    """Map the name of each mesh that was found not to follow the view to the reason."""
    parts = overrides.viewport_parts()
    return (_state.planner.obstacles if _state.planner else {}) | (parts.failures if parts else {})


def clear() -> None:
    """Remove all of the viewport's detail, until the view next rests."""
    _stop()
    overrides.pop(Purpose.VIEWPORT)
    if _state.planner:
        _state.planner.close()
    _refill_applied()
    _state.planner, _state.scene_changed = None, True
    _state.up_to_date.clear()
    _state.changed_blocks.clear()


def _refill_applied() -> None:
    """Mend the meshes of which applying the modifier, or converting, has left only the bounds."""
    lost = {m for m in bpy.data.meshes if is_cached(m) and view_modifier.BOUNDS in m.attributes}
    if lost:
        from ...proxy import cached

        with notices.reporting() as report:
            meshes = cached.find([obj for obj in bpy.data.objects if obj.data in lost], report)
            overrides.keep(Plan({m: m.shown() for m in meshes}), report, discard_edits=True)


def _pause(context: bpy.types.Context, keep_others: bool) -> None:
    """What is being edited, sculpted or painted must show its own mesh."""
    if not keep_others:
        clear()
        return
    _stop()
    _state.scene_changed = True
    if parts := overrides.viewport_parts():
        parts.drop_stand_ins()
    for obj in filter(None, [context.view_layer.objects.active, *context.objects_in_mode]):
        view_modifier.remove(obj)


def _start_over(wanted: object) -> None:
    _stop()
    if _state.scene_changed and _state.planner:
        _state.planner.forget(_state.changed_blocks)
        _state.up_to_date -= _state.changed_blocks
        if parts := overrides.viewport_parts():
            parts.drop_outdated(_state.changed_blocks)
        if _state.changed_blocks:
            _refill_applied()
    _state.changed_blocks.clear()
    _state.wanted, _state.changed_at, _state.scene_changed = wanted, time.monotonic(), False


def _steps(context: bpy.types.Context, regions: list[Region]) -> Steps[None]:
    if regions and (_state.planner or any_detail()):
        from ..plan.viewport import ViewportPlanner

        _state.planner = _state.planner or ViewportPlanner()
        depsgraph = context.evaluated_depsgraph_get()
        yield True
        yield from _record_routine_work()
        plan = yield from _state.planner.plan(depsgraph, regions)
        # The sidebar tells of a cache that is missing, so nobody reads the report.
        yield from overrides.push_in_steps(Purpose.VIEWPORT, plan, Report())


def _record_routine_work() -> Steps[None]:
    """Record transforms that were applied, and the like, since they move a mesh's detail too."""
    from ...proxy import routine

    for mesh in [m for m in bpy.data.meshes if m.session_uid not in _state.up_to_date]:
        if is_cached(mesh):
            routine.absorb(mesh)
            _state.up_to_date.add(mesh.session_uid)
            yield False


def _work() -> None:
    """Work for a slice of time, or for as long as a redraw takes if that is longer.

    Otherwise it would hardly get any time. One long turn alone may have been a dialog.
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
