"""What the file operators share: running a job, showing its progress and reporting its result."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, cast

import bpy

from ...common.errors import Report, UserError, system_errors_as_messages
from ...common.jobs import Job, run_to_end
from ...common.totals import geometry_in_words
from ..detail import handlers, overrides
from ..detail.overrides import Purpose
from ..detail.plan import Plan
from ..detail.purposes import follower
from . import preferences
from .status import Status

if TYPE_CHECKING:
    from ...pgeo import Cache

_SLICE = 0.1  # seconds of work between looks at the keyboard


class JobOperator(bpy.types.Operator):
    """In a window, a job that takes long runs in slices, and Esc cancels it."""

    activity = "Building the cache"

    def job(self, context: bpy.types.Context) -> Job[Status]:
        raise NotImplementedError

    def takes_long(self) -> bool:
        return False

    def is_interactive(self) -> bool:
        return self.options.is_invoke and not (self.options.is_repeat or bpy.app.background)

    def execute(self, context: bpy.types.Context) -> Status:
        preferences.apply_defaults(self)
        follower.clear()
        self._job = self._errors_reported(self.job(bpy.context))
        manager = context.window_manager
        if self.is_interactive() and self.takes_long():
            self._timer = manager.event_timer_add(0.01, window=context.window)
            manager.modal_handler_add(self)
            self._show_status(context, 0)
            return {"RUNNING_MODAL"}
        with progress_cursor(context) as show:
            return run_to_end(self._job, show)

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:
        if event.type == "ESC":
            self.cancel(context)
            self.report({"WARNING"}, "Cancelled. No file was changed.")
            return {"CANCELLED"}
        deadline = time.monotonic() + _SLICE
        try:
            while event.type == "TIMER" and time.monotonic() < deadline:
                self._show_status(context, next(self._job))
        except StopIteration as end:
            self.cancel(context)
            return cast(Status, end.value)
        except BaseException:
            self.cancel(context)
            raise
        return {"RUNNING_MODAL"}  # other events stop here, but scripts and timers still run

    def cancel(self, context: bpy.types.Context) -> None:
        """Blender also calls this when the file browser is cancelled, before there is a job."""
        if timer := getattr(self, "_timer", None):
            self._timer = None
            context.window_manager.event_timer_remove(timer)
            self._job.close()
            if context.workspace:  # there is none while another file is being loaded
                context.workspace.status_text_set(None)

    def _show_status(self, context: bpy.types.Context, fraction: float) -> None:
        context.workspace.status_text_set(f"{self.activity}: {fraction:.0%}. Esc cancels.")

    def _errors_reported(self, job: Job[Status]) -> Job[Status]:
        try:
            with system_errors_as_messages(), overrides.pushed(Purpose.JOB, Plan(), Report()):
                return (yield from job)
        except UserError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        finally:
            handlers.watch_file()

    def report_written(self, cache: "Cache", seconds: float, report: Report) -> None:
        from ...pipeline.cache_summary import totals_of

        totals = totals_of(cache)
        contents = f"{geometry_in_words(totals.triangles, totals.points)}, {cache.size:,} bytes"
        self.report({"INFO"}, f"Wrote {cache.path.name}: {contents}, {seconds:.2f} s")
        self.warn(report, cache.path)

    def warn(self, report: Report, about: Path) -> None:
        for line in report.lines():
            self.report({"WARNING"}, f"{about.name}: {line}")


@contextmanager
def progress_cursor(context: bpy.types.Context) -> Iterator[Callable[[float], None]]:
    manager = context.window_manager
    manager.progress_begin(0, 1)
    try:
        yield manager.progress_update
    finally:
        manager.progress_end()
