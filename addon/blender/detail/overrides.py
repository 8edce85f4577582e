"""The stack of temporary detail. It alone knows what to restore.

Only the override on top shows. Those beneath are hidden until it is popped, so each one replaces
the open file's own data and never another override's, and they can be popped in any order.

The handlers use this module, so it imports the ways of showing only once there is a plan for them.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Protocol

from ...common.errors import Report
from ...common.jobs import run_to_end
from ..data import stand_ins, view_modifier
from ..data.cached_meshes import any_cached, any_reduced_images
from . import main_thread
from .plan import Plan
from .steps import Steps

if TYPE_CHECKING:
    from ..proxy.cached import CachedMesh
    from .show.parts import Parts


class Purpose(Enum):
    VIEWPORT = auto()
    PAINT = auto()
    RENDER = auto()
    EXPORT = auto()  # or a bake, for the length of one call
    EXPORT_IN_PROGRESS = auto()  # from a dialog or a callback, until it is seen to be over
    UNANNOUNCED_EXPORT = auto()  # noticed once it has begun, and over at the next update
    ORIGINAL_IMAGES = auto()  # for an operator that saves, unpacks or applies them
    JOB = auto()  # one of ours, which chooses its own detail whatever exporter it calls
    SAVE = auto()


_MAY_LACK_DETAIL = (Purpose.VIEWPORT, Purpose.PAINT, Purpose.SAVE)


class Way(Protocol):
    """A way of showing a plan's cuts or its images. It keeps no reference to a datablock."""

    def show(self, plan: Plan, report: Report) -> Steps[None]:
        """Change what it shows into this plan."""

    def hide(self) -> None:
        """Put the open file's own data back, without reading a cache."""

    def reveal(self) -> None:
        """Undo `hide`."""

    def close(self) -> None:
        """Free what it has made, which is hidden."""


@dataclass(eq=False)
class _Override:
    purpose: Purpose
    meshes: Way | None = None
    images: Way | None = None
    cleanup: ExitStack = field(default_factory=ExitStack)

    @property
    def ways(self) -> list[Way]:
        return [way for way in (self.meshes, self.images) if way]

    def show(self, plan: Plan, report: Report) -> Steps[None]:
        if (plan.cuts or plan.without_substitutes) and not self.meshes:
            self.meshes = _way_for_meshes(self.purpose)
        if plan.images and not self.images:
            from .show.images import Images

            self.images = Images(must_load=self.purpose not in _MAY_LACK_DETAIL)
        for way in self.ways:
            yield from way.show(plan, report)


_stack: list[_Override] = []


def _way_for_meshes(purpose: Purpose) -> Way:
    from .show import parts, refills, substitutes

    match purpose:
        case Purpose.VIEWPORT:
            return parts.Parts()
        case Purpose.SAVE | Purpose.UNANNOUNCED_EXPORT:  # Blender must find the same datablocks
            return refills.Refills()
        case _:
            return substitutes.Substitutes(lend_names=purpose is not Purpose.RENDER)


def push(purpose: Purpose, plan: Plan, report: Report) -> None:
    """Show a plan, in place of any that this purpose had. If that fails, the purpose is popped."""
    with main_thread.paused():
        try:
            run_to_end(push_in_steps(purpose, plan, report))
        except BaseException:
            pop(purpose)
            raise


def push_in_steps(purpose: Purpose, plan: Plan, report: Report) -> Steps[None]:
    """Do as `push` does, in steps. What they have shown stays if they are closed early."""
    override = _find(purpose) or _Override(purpose)
    _put_on_top(override)
    return override.show(plan, report)


@contextmanager
def pushed(purpose: Purpose, plan: Plan, report: Report) -> Iterator[None]:
    """Show a plan for the length of a block, above any other that this purpose has."""
    _put_on_top(override := _Override(purpose))
    try:
        run_to_end(override.show(plan, report))
        yield
    finally:
        _remove(override)


def on_pop(purpose: Purpose, restore: Callable[[], None]) -> None:
    """Have something else that a purpose has changed restored when it is popped."""
    if not (override := _find(purpose)):
        _put_on_top(override := _Override(purpose))
    override.cleanup.callback(restore)


def change_until_pop(purpose: Purpose, owner: object, name: str, value: object) -> None:
    on_pop(purpose, functools.partial(setattr, owner, name, getattr(owner, name)))
    setattr(owner, name, value)


def pop(purpose: Purpose) -> None:
    """Take back all that was shown for a purpose, if anything was."""
    if override := _find(purpose):
        _remove(override)


def pop_all() -> None:
    for override in _stack[:]:  # from the bottom, so that none is revealed
        _remove(override)


def has(*purposes: Purpose) -> bool:
    return any(override.purpose in purposes for override in _stack)


def has_output() -> bool:
    """Tell whether something is being rendered, baked, exported or saved, or a job is running."""
    return any(override.purpose not in (Purpose.VIEWPORT, Purpose.PAINT) for override in _stack)


def viewport_parts() -> "Parts | None":
    override = _find(Purpose.VIEWPORT)
    return override.meshes if override else None  # type: ignore[return-value]


def keep(
    plan: Plan, report: Report, discard_edits: bool = False, level_colors: bool | None = None
) -> "list[CachedMesh]":
    """Make a plan the open file's own, beneath the stack. Return the meshes that have their cuts.

    The user can edit this detail and undo it, so the meshes and images themselves record it.
    """
    from .show import images, refills

    with pushed(Purpose.JOB, Plan(), report):
        changed = refills.keep(plan.cuts, report, discard_edits, level_colors)
        images.keep(plan.images, report)
    return changed


def recover(report: Report) -> None:
    """Take back the temporary detail in an undo step or an autosave that has just been loaded."""
    view_modifier.remove_all()
    stand_ins.remove_all()
    if any_cached():
        from .show import substitutes

        substitutes.recover()
    if any_reduced_images():
        from .show import images

        images.recover(report)


def _find(purpose: Purpose) -> _Override | None:
    return next((override for override in reversed(_stack) if override.purpose is purpose), None)


def _put_on_top(override: _Override) -> None:
    if _stack[-1:] == [override]:
        return
    for way in _stack[-1].ways if _stack else ():
        way.hide()
    if override in _stack:
        _stack.remove(override)
    _stack.append(override)
    for way in override.ways:
        way.reveal()


def _remove(override: _Override) -> None:
    if override not in _stack:  # undo, or loading a file, has emptied the stack meanwhile
        return
    was_on_top = override is _stack[-1]
    _stack.remove(override)
    with override.cleanup:
        for way in override.ways:
            if was_on_top:
                way.hide()
            way.close()
    for way in _stack[-1].ways if was_on_top and _stack else ():
        way.reveal()
