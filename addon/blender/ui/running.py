"""What the file operators share: running a job, showing its progress and reporting its result."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy
from bpy.props import CollectionProperty, IntProperty, StringProperty
from bpy_extras.io_utils import ImportHelper

from ...errors import Report, UserError, counted
from ...jobs import Job, finish, within
from ...options import COARSEST
from ..cached import triangle_count
from . import preferences

if TYPE_CHECKING:
    from ..importing import Imported

_SLICE = 0.1  # seconds of work between looks at the keyboard


class JobOperator(bpy.types.Operator):
    """In a window, a job that builds a cache runs in slices, and Esc cancels it."""

    def job(self, context: Any) -> Job[set[str]]:
        raise NotImplementedError

    def builds_cache(self) -> bool:
        return False

    def execute(self, context: Any) -> Any:
        preferences.apply_defaults(self)
        self._job = self._guarded(self.job(bpy.context))
        manager, options = context.window_manager, self.options
        attended = options.is_invoke and not (options.is_repeat or bpy.app.background)
        if attended and self.builds_cache():
            self._timer = manager.event_timer_add(0.01, window=context.window)
            manager.modal_handler_add(self)
            _show_status(context, 0)
            return {"RUNNING_MODAL"}
        with progress_cursor(context) as show:
            return finish(self._job, show)

    def modal(self, context: Any, event: Any) -> Any:
        if event.type == "ESC":
            self.cancel(context)
            self.report({"WARNING"}, "Cancelled. No cache was changed.")
            return {"CANCELLED"}
        deadline = time.monotonic() + _SLICE
        try:
            while event.type == "TIMER" and time.monotonic() < deadline:
                _show_status(context, next(self._job))
        except StopIteration as end:
            self.cancel(context)
            return end.value
        except BaseException:
            self.cancel(context)
            raise
        return {"RUNNING_MODAL"}  # other events stop here: the scene must not change meanwhile

    def cancel(self, context: Any) -> None:
        """Blender also calls this when the file browser is cancelled, before there is a job."""
        if timer := getattr(self, "_timer", None):
            self._timer = None
            context.window_manager.event_timer_remove(timer)
            context.workspace.status_text_set(None)
            self._job.close()

    def _guarded(self, job: Job[set[str]]) -> Job[set[str]]:
        try:
            return (yield from job)
        except UserError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}

    def warn(self, report: Report, about: Path) -> None:
        for line in report.lines():
            self.report({"WARNING"}, f"{about.name}: {line}")


def _show_status(context: Any, fraction: float) -> None:
    context.workspace.status_text_set(f"Building the cache: {fraction:.0%}. Esc cancels.")


@contextmanager
def progress_cursor(context: Any) -> Iterator[Callable[[float], None]]:
    manager = context.window_manager
    manager.progress_begin(0, 1)
    try:
        yield manager.progress_update
    finally:
        manager.progress_end()


class ImportOperator(JobOperator, ImportHelper):
    """Imports each of the chosen files by itself: a bad one is listed, and stops no other."""

    bl_options = {"UNDO", "PRESET"}

    filepath: StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE"})
    directory: StringProperty(subtype="DIR_PATH", options={"HIDDEN", "SKIP_SAVE"})
    files: CollectionProperty(
        type=bpy.types.OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"}
    )

    triangle_budget: IntProperty(
        name="Triangle Budget",
        description="Open from the paged-geometry cache with at most this many triangles, every "
        "instance counted. 0 is full detail",
        min=0,
    )

    def import_file(self, context: Any, path: Path, budget: int, report: Report) -> "Job[Imported]":
        raise NotImplementedError

    def invoke(self, context: Any, event: Any) -> Any:
        preferences.apply_defaults(self)
        return self.invoke_popup(context)  # a popup for dropped files, else the file browser

    def job(self, context: Any) -> Job[set[str]]:
        from ..importing import select_only

        start = time.perf_counter()
        folder = Path(
            bpy.path.abspath(self.directory) or Path(bpy.path.abspath(self.filepath)).parent
        )
        paths = [folder / file.name for file in self.files if file.name]
        if not paths and (self.files or not self.filepath):
            raise UserError("No file was chosen.")
        paths = paths or [Path(bpy.path.abspath(self.filepath))]
        shared = self.triangle_budget > 0 and len(paths) > 1  # spent once all files are in
        budget = COARSEST if shared else self.triangle_budget
        results, reports, failures = {}, {}, []
        for index, path in enumerate(paths):
            job = self.import_file(context, path, budget, report := Report())
            try:
                results[path] = yield from within(job, index / len(paths), (index + 1) / len(paths))
                reports[path] = report
            except UserError as error:
                failures.append(str(error))

        if results:
            objects = [obj for result in results.values() for obj in result.objects]
            triangles = sum(result.triangles for result in results.values())
            select_only(context, objects)
            if shared:
                try:
                    triangles += self._share_budget(context, objects)
                except UserError as error:
                    failures.append(str(error))
            if self.triangle_budget:
                context.scene.paged_geometry.triangle_budget = self.triangle_budget
            what = paths[0].name if len(paths) == 1 else counted(len(results), "file")
            summary = f"{counted(len(objects), 'object')}, {counted(triangles, 'triangle')}"
            self.report(
                {"INFO"}, f"Imported {what}: {summary}, {time.perf_counter() - start:.2f} s"
            )
        for path, report in reports.items():
            self.warn(report, path)
        if failures:
            self.report({"ERROR"}, "\n".join(failures))
        return {"FINISHED" if results else "CANCELLED"}

    def _share_budget(self, context: Any, objects: list[Any]) -> int:
        """Returns the triangles that it adds."""
        from .. import detail

        report, depsgraph = Report(), context.evaluated_depsgraph_get()
        meshes = detail.find(objects, report)
        before = sum(triangle_count(mesh.data) for mesh in meshes)
        plan = detail.for_budget(meshes, depsgraph, self.triangle_budget, False, report)
        detail.make_proxies(plan, report, False)
        for line in report.lines():
            self.report({"WARNING"}, line)
        return sum(triangle_count(mesh.data) for mesh in meshes) - before
