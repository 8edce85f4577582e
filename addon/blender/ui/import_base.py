"""What both importers share: choosing files, their budgets, and the report of what came in."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import bpy
from bpy.props import BoolProperty, CollectionProperty, IntProperty, StringProperty
from bpy_extras.io_utils import ImportHelper

from ...common.errors import Report, UserError, counted
from ...common.jobs import Job, as_stage
from ...common.options import COARSEST, DEFAULT_TEXTURE_BUDGET
from ...common.requests import ImportRequest
from ...common.totals import geometry_in_words
from ..data.cached_meshes import any_cached, triangle_count
from ..data.saved_properties import keep_budgets, settings_of
from ..detail.textures.hooks import any_reduced
from ..proxy import provenance
from . import file_summary, preferences
from .job_operators import JobOperator
from .status import Status

if TYPE_CHECKING:
    from ..importer.full_import import Imported


def _surviving(session_uids: list[int]) -> list[bpy.types.Object]:
    """While a later file's cache was being built, a script may have deleted some objects."""
    objects = {obj.session_uid: obj for obj in bpy.data.objects}
    return [objects[uid] for uid in session_uids if uid in objects]


def _coarsest(request: ImportRequest) -> ImportRequest:
    return replace(
        request,
        triangle_budget=request.triangle_budget and COARSEST,
        point_budget=request.point_budget and COARSEST,
    )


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

    def import_file(
        self, context: bpy.types.Context, request: ImportRequest, report: Report
    ) -> "Job[Imported]":
        raise NotImplementedError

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
        from ..importer.full_import import cloud_points, select_only

        start, requests = time.perf_counter(), self.requests()
        count = len(requests)
        shared = requests[0].has_budget and count > 1  # spent once all files are in
        made, triangles, reports, failures = [], 0, {}, []
        had_small_images = any_reduced()
        for index, request in enumerate(map(_coarsest, requests) if shared else requests):
            request = replace(request, texture_budget=self.texture_budget / count)
            try:
                job = self.import_file(context, request, report := Report())
                result = yield from as_stage(job, index / count, (index + 1) / count)
                made += [obj.session_uid for obj in result.objects]
                triangles, reports[request.path] = triangles + result.triangles, report
            except UserError as error:
                is_too_large = isinstance(error.__cause__, MemoryError) and not request.has_budget
                failures.append(f"{error} Open it as a proxy." if is_too_large else str(error))

        if reports:
            objects = _surviving(made)
            select_only(context, objects)
            if shared:
                try:
                    triangles += self._share_budget(context, objects)
                except UserError as error:
                    failures.append(str(error))
            if requests[0].has_budget:
                provenance.remember()
                keep_budgets(context.scene, requests[0])
            if self.properties.is_property_set("texture_budget"):
                settings_of(context.scene).texture_budget = self.texture_budget
            if had_small_images or count > 1:
                self._spend_texture_budget(objects)
            if any_cached():
                from ..proxy import external_files

                external_files.update()
            what = requests[0].path.name if count == 1 else counted(len(reports), "file")
            geometry = geometry_in_words(triangles, cloud_points(objects))
            summary = f"{counted(len(objects), 'object')}, {geometry}"
            self.report(
                {"INFO"}, f"Imported {what}: {summary}, {time.perf_counter() - start:.2f} s"
            )
        for path, report in reports.items():
            self.warn(report, path)
        if failures:
            self.report({"ERROR"}, "\n".join(failures))
        return {"FINISHED" if reports else "CANCELLED"}

    def _spend_texture_budget(self, objects: list[bpy.types.Object]) -> None:
        """On what one file has left of its share, and on materials that were open already."""
        from ..detail.textures.actions import set_budget

        set_budget(objects, self.texture_budget, report := Report(), shrink=False)
        for line in report.lines():
            self.report({"WARNING"}, line)

    def _share_budget(self, context: bpy.types.Context, objects: list[bpy.types.Object]) -> int:
        """Returns the triangles that it adds."""
        from ..detail import plans

        report, depsgraph = Report(), context.evaluated_depsgraph_get()
        meshes = plans.cached_meshes(objects, report)
        before = sum(triangle_count(mesh.data) for mesh in meshes)
        plan = plans.for_budget(
            meshes, depsgraph, self.triangle_budget, False, report, self.point_budget
        )
        plans.make_proxies(plan, report, False)
        for line in report.lines():
            self.report({"WARNING"}, line)
        return sum(triangle_count(mesh.data) for mesh in meshes) - before
