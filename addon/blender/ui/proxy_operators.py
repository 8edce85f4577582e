"""Make Proxy, which moves meshes into a cache."""

from pathlib import Path
from typing import cast

import bpy
from bpy.props import IntProperty, StringProperty
from bpy_extras.io_utils import ExportHelper

from ...common.errors import Report, UserError, counted
from ...common.jobs import Job
from ...common.options import ExportOptions
from ...common.requests import ExportRequest
from ..data.saved_properties import settings_of
from . import preferences
from .fields import CompressionFields, OverwriteFields
from .job_operators import JobOperator
from .labels import draw_wrapped, folded
from .status import Status


class MakeProxy(JobOperator, ExportHelper, CompressionFields, OverwriteFields):
    """Replace the selected meshes with light proxies, and keep their full detail in a new cache"""

    bl_idname = "object.paged_geometry_make_proxy"
    bl_label = "Make Proxy"
    bl_options = {"UNDO"}
    filename_ext = ".pgeo"

    filepath: StringProperty(subtype="FILE_PATH")
    filter_glob: StringProperty(default="*.pgeo", options={"HIDDEN"})
    triangle_budget: IntProperty(
        name="Triangles",
        description="The most triangles for all the proxies together. 0 is all",
        min=0,
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Only in Object Mode")
        return bool(context.mode == "OBJECT")

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:  # type: ignore[override]
        preferences.apply_defaults(self)
        self.triangle_budget = self._budget(context)
        return cast(Status, ExportHelper.invoke(self, context, event))

    def job(self, context: bpy.types.Context) -> Job[Status]:
        from ..jobs.make_proxy import make_proxies

        if not self.filepath:
            raise UserError("No file was chosen.")
        path, report = Path(bpy.path.abspath(self.filepath)), Report()
        request = ExportRequest(path, ExportOptions(), self.cache_options(overwrite=self.overwrite))
        objects = yield from make_proxies(context, request, self._budget(context), report)
        self.report({"INFO"}, f"Moved {counted(len(objects), 'object')} into {path.name}")
        self.warn(report, path)
        return {"FINISHED"}

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.use_property_split, layout.use_property_decorate = True, False
        layout.prop(self, "triangle_budget")
        draw_wrapped(
            layout,
            "The cache will be the only copy of the full detail. Keep it with the .blend.",
            "INFO",
        )
        self.draw_overwrite(context, layout)
        if body := folded(layout, "Advanced"):
            self.draw_compression(body)
            body.prop(self, "threads")

    def _budget(self, context: bpy.types.Context) -> int:
        given = self.properties.is_property_set("triangle_budget")
        return int((self if given else settings_of(context.scene)).triangle_budget)


def menu_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator_context = "INVOKE_DEFAULT"
    menu.layout.operator(MakeProxy.bl_idname, text="Paged Geometry Proxy...")


CLASSES = (MakeProxy,)
