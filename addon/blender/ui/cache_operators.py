"""File > Import and File > Export > Paged Geometry, and Rebuild Cache."""

import time
from pathlib import Path
from typing import cast

import bpy
from bpy.props import BoolProperty, IntProperty, StringProperty
from bpy_extras.io_utils import ExportHelper, poll_file_object_drop

from ...common.errors import Report
from ...common.jobs import Job
from ...common.options import ReadOptions
from ...common.requests import ExportRequest, ImportRequest
from ..data.cached_meshes import cached_objects, mesh_of
from . import preferences
from .fields import AccessFields, BuildFields, CompressionFields, OverwriteFields, ScopeFields
from .import_base import ImportOperator
from .job_operators import JobOperator
from .labels import folded
from .status import Status


class ImportCache(ImportOperator, BuildFields, AccessFields):
    """Open a cache (.pgeo) by itself, whole or as a light proxy"""

    bl_idname = "import_scene.paged_geometry"
    bl_label = "Import Paged Geometry"

    filter_glob: StringProperty(default="*.pgeo", options={"HIDDEN"})

    def request(self, path: Path) -> ImportRequest:
        return ImportRequest(
            path,
            ReadOptions(allowed_folders=self.allowed_folders()),
            building=self.build_options(),
            triangle_budget=self.triangle_budget,
            point_budget=self.point_budget,
            texture_budget=self.texture_budget,
            is_cache=True,
        )

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.use_property_split, layout.use_property_decorate = True, False
        self.draw_size_and_budgets(layout)
        if body := folded(layout, "Geometry"):
            self.draw_build_fields(body)
            body.prop(self, "allow_folder")


class ExportCache(JobOperator, ExportHelper, ScopeFields, CompressionFields, OverwriteFields):
    """Write the scene's meshes to a cache (.pgeo), from which they can open as light proxies"""

    bl_idname = "export_scene.paged_geometry"
    bl_label = "Export Paged Geometry"
    bl_options = {"PRESET"}
    filename_ext = ".pgeo"

    filepath: StringProperty(subtype="FILE_PATH")
    filter_glob: StringProperty(default="*.pgeo", options={"HIDDEN"})
    quantize: BoolProperty(
        name="Quantize",
        description="Round positions, normals, UVs and colours. The cache is far smaller, and no "
        "longer exact",
    )
    quantize_bits: IntProperty(
        name="Position Bits",
        description="How finely positions are rounded. 16 bits is 65,536 steps across each mesh",
        default=16,
        min=8,
        max=16,
    )

    def takes_long(self) -> bool:
        return True

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:  # type: ignore[override]
        preferences.apply_defaults(self)
        return cast(Status, ExportHelper.invoke(self, context, event))

    def job(self, context: bpy.types.Context) -> Job[Status]:
        from ..jobs.export_cache import export_cache

        start, path, report = time.perf_counter(), Path(bpy.path.abspath(self.filepath)), Report()
        caching = self.cache_options(self.quantize * self.quantize_bits, self.overwrite)
        request = ExportRequest(path, self.export_options(), caching)
        cache = yield from export_cache(context, request, report, not self.is_interactive())
        self.report_written(cache, time.perf_counter() - start, report)
        return {"FINISHED"}

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.use_property_split, layout.use_property_decorate = True, False
        self.draw_scope_fields(context, layout)
        self.draw_compression(layout)
        self.draw_overwrite(context, layout)
        if body := folded(layout, "Advanced"):
            body.prop(self, "quantize")
            bits = body.row()
            bits.active = self.quantize
            bits.prop(self, "quantize_bits")
            body.prop(self, "threads")


class RebuildCache(JobOperator):
    """Build the active object's cache again. One from an older version then gives better proxies"""

    bl_idname = "object.paged_geometry_rebuild"
    bl_label = "Rebuild Cache"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Only in Object Mode, for an object with a cache")
        return context.mode == "OBJECT" and bool(cached_objects(filter(None, [context.object])))

    def takes_long(self) -> bool:
        return True

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:
        return self.execute(context)

    def job(self, context: bpy.types.Context) -> Job[Status]:
        from ..jobs.rebuild import rebuild

        report = Report()
        cache = yield from rebuild(context, mesh_of(cached_objects([context.object])[0]), report)
        self.report({"INFO"}, f"Rebuilt {cache.path.name}")
        self.warn(report, cache.path)
        return {"FINISHED"}


class CacheFiles(bpy.types.FileHandler):
    bl_idname = "IO_FH_paged_geometry"
    bl_label = "Paged Geometry"
    bl_import_operator = ImportCache.bl_idname
    bl_export_operator = ExportCache.bl_idname
    bl_file_extensions = ".pgeo"

    @classmethod
    def poll_drop(cls, context: bpy.types.Context) -> bool:
        return bool(poll_file_object_drop(context))


def import_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator(ImportCache.bl_idname, text="Paged Geometry (.pgeo)")


def export_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator(ExportCache.bl_idname, text="Paged Geometry (.pgeo)")


CLASSES = (ImportCache, ExportCache, RebuildCache, CacheFiles)
