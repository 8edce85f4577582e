"""Make Proxy, which moves meshes into a cache, and Crop, which copies a part back out."""

from pathlib import Path
from typing import cast

import bpy
from bpy.props import FloatVectorProperty, IntProperty, StringProperty
from bpy_extras.io_utils import ExportHelper
from mathutils import Matrix

from ...common.errors import Report, UserError, counted
from ...common.jobs import Job
from ...common.options import ExportOptions
from ...common.requests import ExportRequest
from ...common.totals import geometry_in_words
from ..data.cached_meshes import mesh_of, point_count, triangle_count
from ..data.saved_properties import settings_of
from ..detail.purposes import follower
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


class Crop(bpy.types.Operator):
    """Make an editable, full-detail copy of the selection near the 3D cursor, or in a cube empty"""

    bl_idname = "object.paged_geometry_crop"
    bl_label = "Crop"
    bl_options = {"REGISTER", "UNDO"}

    center: FloatVectorProperty(name="Center", subtype="TRANSLATION", options={"SKIP_SAVE"})
    size: FloatVectorProperty(name="Size", subtype="XYZ_LENGTH", min=0, options={"SKIP_SAVE"})
    rotation: FloatVectorProperty(name="Rotation", subtype="EULER", options={"SKIP_SAVE"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Only in Object Mode")
        return bool(context.mode == "OBJECT")

    def execute(self, context: bpy.types.Context) -> Status:
        import numpy as np

        from ..importer.full_import import select_only
        from ..jobs.crop import crop_objects

        follower.clear()
        self._take_defaults(context)
        box, report = Matrix.LocRotScale(self.center, self.rotation, self.size / 2), Report()
        try:
            made = crop_objects(context.selected_objects, np.array(box, float), report)
        except UserError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        for obj in made:
            context.collection.objects.link(obj)
        select_only(context, made)
        triangles = sum(triangle_count(mesh_of(obj)) for obj in made)
        points = sum(point_count(mesh_of(obj)) for obj in made)
        self.report({"INFO"}, f"Copied {geometry_in_words(triangles, points)}")
        for line in report.lines():
            self.report({"WARNING"}, line)
        return {"FINISHED"}

    def _take_defaults(self, context: bpy.types.Context) -> None:
        """The box of the active object if that is a cube empty, or else one round the 3D cursor."""
        obj, scene = context.object, context.scene
        if obj and obj.type == "EMPTY" and obj.empty_display_type == "CUBE":
            center, turn, scale = obj.matrix_world.decompose()
            size = [2 * obj.empty_display_size * abs(factor) for factor in scale[:]]
            box = {"center": center, "size": size, "rotation": turn.to_euler()}
        else:
            box = {
                "center": scene.cursor.location,
                "size": [2 * settings_of(scene).cursor_radius] * 3,
            }
        for name, value in box.items():
            if not self.properties.is_property_set(name):
                setattr(self, name, value)


def menu_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator_context = "INVOKE_DEFAULT"
    menu.layout.operator(MakeProxy.bl_idname, text="Paged Geometry Proxy...")


CLASSES = (MakeProxy, Crop)
