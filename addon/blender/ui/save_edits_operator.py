"""Save Edits, which writes cleaned and repaired proxies to a new cache."""

import time
from pathlib import Path
from typing import cast

import bpy
from bpy.props import StringProperty
from bpy_extras.io_utils import ExportHelper

from ...common.errors import Report, UserError, counted
from ...common.jobs import Job
from ...common.options import ExportOptions
from ...common.requests import ExportRequest
from ..data.cached_meshes import cached_objects, mesh_of
from . import preferences
from .box_scope import is_drawn_box
from .fields import CompressionFields, OverwriteFields
from .job_operators import JobOperator
from .labels import draw_wrapped, folded
from .status import Status


class SaveEdits(JobOperator, ExportHelper, CompressionFields, OverwriteFields):
    """Write the selection to a new cache, without what is erased and with its separated parts"""

    bl_idname = "object.paged_geometry_save_edits"
    bl_label = "Save Edits"
    filename_ext = ".pgeo"
    activity = "Saving the edits"

    filepath: StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE"})
    filter_glob: StringProperty(default="*.pgeo", options={"HIDDEN"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Only in Object Mode")
        return bool(context.mode == "OBJECT")

    def takes_long(self) -> bool:
        return True

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:  # type: ignore[override]
        from ..proxy import links

        if not (proxies := cached_objects(context.selected_objects)):
            self.report({"ERROR"}, "Select the proxies to save, and their separated parts.")
            return {"CANCELLED"}
        preferences.apply_defaults(self)
        cache = links.locate(mesh_of(proxies[0]))
        self.filepath = self.filepath or str(cache.with_stem(f"{cache.stem}-edited"))
        return cast(Status, ExportHelper.invoke(self, context, event))

    def job(self, context: bpy.types.Context) -> Job[Status]:
        from ..jobs.save_edits import save_edits

        if not self.filepath:
            raise UserError("No file was chosen.")
        start, path, report = time.perf_counter(), Path(bpy.path.abspath(self.filepath)), Report()
        request = ExportRequest(path, ExportOptions(), self.cache_options(overwrite=self.overwrite))
        cache = yield from save_edits(context, _selection(context), request, report)
        self.report_written(cache, time.perf_counter() - start, report)
        return {"FINISHED"}

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.use_property_split, layout.use_property_decorate = True, False
        selected = counted(len(_selection(context)), "selected object")
        draw_wrapped(
            layout, f"Writes {selected}. This file and its caches stay as they are.", "INFO"
        )
        self.draw_overwrite(context, layout)
        if body := folded(layout, "Advanced"):
            self.draw_compression(body)
            body.prop(self, "threads")


def _selection(context: bpy.types.Context) -> list[bpy.types.Object]:
    return [obj for obj in context.view_layer.objects.selected if not is_drawn_box(obj)]
