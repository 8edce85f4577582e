"""What both importers share: choosing files, their budgets, and the report of what came in."""

import time
from contextlib import suppress
from pathlib import Path
from typing import cast

import bpy
from bpy.props import BoolProperty, CollectionProperty, IntProperty, StringProperty
from bpy_extras.io_utils import ImportHelper

from ...common.errors import UserError, counted
from ...common.jobs import Job
from ...common.options import DEFAULT_TEXTURE_BUDGET
from ...common.requests import ImportRequest
from ...common.totals import geometry_in_words
from . import file_summary, preferences, view_clipping
from .job_operators import JobOperator, progress_cursor
from .status import Status


def _has_budget(self: "ImportOperator") -> bool:
    return bool(self.triangle_budget or self.point_budget)


def _switch_budgets(self: "ImportOperator", on: bool) -> None:
    """`self` has the operator's properties, and none of its methods."""
    if on != _has_budget(self):
        suggested = file_summary.suggested(file_summary.totals_of(_chosen_paths(self)))
        self.triangle_budget, self.point_budget = suggested if on else (0, 0)


def _chosen_paths(self: "ImportOperator") -> list[Path]:
    filepath = Path(bpy.path.abspath(self.filepath))
    folder = Path(bpy.path.abspath(self.directory) or filepath.parent)
    paths = [folder / file.name for file in self.files if file.name]
    return paths or ([filepath] if self.filepath and not self.files else [])


class ImportOperator(JobOperator, ImportHelper):
    """Imports each of the chosen files by itself: a bad one is listed, and stops no other."""

    bl_options = {"REGISTER", "UNDO", "PRESET"}

    filepath: StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE"})
    directory: StringProperty(subtype="DIR_PATH", options={"HIDDEN", "SKIP_SAVE"})
    files: CollectionProperty(
        type=bpy.types.OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"}
    )

    as_proxy: BoolProperty(
        name="Open as Proxy",
        description="Load a light version that gains detail where you look, and in renders. The "
        "first time, this writes a cache (.pgeo) beside the model",
        get=_has_budget,
        set=_switch_budgets,
        options={"SKIP_SAVE"},
    )
    triangle_budget: IntProperty(
        name="Triangles",
        description="The most triangles that the proxy may have, counting every copy. 0 is all",
        min=0,
    )
    point_budget: IntProperty(
        name="Points",
        description="The most points that the proxy of a point cloud may have. 0 is all",
        min=0,
    )
    texture_budget: IntProperty(
        name="Textures (MB)",
        description="Load smaller textures until all fit in this much memory. 0 is full size",
        default=DEFAULT_TEXTURE_BUDGET,
        min=0,
    )

    _offered = False  # a budget, which the user may then turn down

    def request(self, path: Path) -> ImportRequest:
        raise NotImplementedError

    def requests(self) -> list[ImportRequest]:
        return [self.request(path) for path in self.chosen_paths()]

    def chosen_paths(self) -> list[Path]:
        if not (paths := _chosen_paths(self)):
            raise UserError("No file was chosen.")
        return paths

    def files_to_load(self) -> list[Path]:
        return self.chosen_paths()

    def budgets(self) -> file_summary.Budgets:
        return file_summary.Budgets(self.triangle_budget, self.point_budget, self.texture_budget)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:  # type: ignore[override]
        preferences.apply_defaults(self)
        if self.properties.is_property_set("filepath") and not bpy.app.background:  # a drop
            self._offer_budget()
        return cast(Status, self.invoke_popup(context))

    def execute(self, context: bpy.types.Context) -> Status:
        """A double click in the file browser leaves no time to read its warning, so ask again."""
        if self.is_interactive() and self._offer_budget():
            return self.ask_again(context)
        return super().execute(context)

    def ask_again(self, context: bpy.types.Context) -> Status:
        manager = context.window_manager
        return manager.invoke_props_dialog(
            self, title="Too Large to Open Whole", confirm_text="Import"
        )

    def _offer_budget(self) -> bool:
        """Fill in the budgets that are missing, once, if the files would exhaust the memory."""
        if self._offered:
            return False
        with suppress(UserError):  # the job reports it
            totals = file_summary.totals_of(self.files_to_load())
            if file_summary.exhausts_memory(totals, self.budgets()):
                triangles, points = file_summary.suggested(totals)
                self.triangle_budget = min(self.triangle_budget, triangles) or triangles
                self.point_budget = min(self.point_budget, points) or points
                self.texture_budget = self.texture_budget or DEFAULT_TEXTURE_BUDGET
                self._offered = True
        return self._offered

    def draw_size_and_budgets(self, layout: bpy.types.UILayout) -> None:
        paths = _chosen_paths(self)
        file_summary.draw_summary(layout, paths, self.budgets())
        layout.prop(self, "as_proxy")
        if self.as_proxy:
            totals, column = file_summary.totals_of(paths), layout.column(align=True)
            if self.triangle_budget or totals.triangles:
                column.prop(self, "triangle_budget")
            if self.point_budget or totals.points:
                column.prop(self, "point_budget")
        if self.as_proxy or self.budgets().texture_mb:
            layout.prop(self, "texture_budget")

    def job(self, context: bpy.types.Context) -> Job[Status]:
        from ..importer.full_import import cloud_points
        from ..jobs.import_files import import_files

        start, requests = time.perf_counter(), self.requests()
        keep_texture_budget = self.properties.is_property_set("texture_budget")
        with progress_cursor(context) as show:
            outcome = yield from import_files(context, requests, show, keep_texture_budget)
        if self.is_interactive():
            view_clipping.extend_to(context, outcome.objects)
        for line in outcome.shared_report.lines():
            self.report({"WARNING"}, line)
        if reports := outcome.reports:
            what = requests[0].path.name if len(requests) == 1 else counted(len(reports), "file")
            geometry = geometry_in_words(outcome.triangles, cloud_points(outcome.objects))
            summary = f"{counted(len(outcome.objects), 'object')}, {geometry}"
            seconds = time.perf_counter() - start
            self.report({"INFO"}, f"Imported {what}: {summary}, {seconds:.2f} s")
        for path, report in reports.items():
            self.warn(report, path)
        if outcome.failures:
            self.report({"ERROR"}, "\n".join(outcome.failures))
        return {"FINISHED" if reports else "CANCELLED"}
