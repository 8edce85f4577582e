"""File > Import > Meshopt glTF."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy
from bpy.props import BoolProperty, StringProperty
from bpy_extras.io_utils import poll_file_object_drop

from ...errors import Report
from ...jobs import Job
from ...options import CacheOptions
from . import preferences
from .fields import BuildFields, CompressionFields, ReadFields
from .running import ImportOperator, progress_cursor

if TYPE_CHECKING:
    from ..importing import Imported


class ImportGltf(ImportOperator, ReadFields, BuildFields, CompressionFields):
    """Import glTF files, whether they are meshopt-compressed or not"""

    bl_idname = "import_scene.meshopt_gltf"
    bl_label = "Import Meshopt glTF"

    filter_glob: StringProperty(default="*.glb;*.gltf", options={"HIDDEN"})
    write_cache: BoolProperty(
        name="Write Companion Cache",
        description="Also write a .pgeo beside the file, to open it at any triangle budget",
    )

    def builds_cache(self) -> bool:
        return bool(self.write_cache or self.triangle_budget)

    def import_file(self, context: Any, path: Path, budget: int, report: Report) -> "Job[Imported]":
        from ..importing import import_gltf

        reading, building = self.read_options(), self.build_options()
        if self.builds_cache():
            from .. import opening

            options, folder = CacheOptions(self.lz4_level, self.threads), preferences.cache_folder()
            cache = yield from opening.companion_cache(
                path, reading, options, folder, not self.write_cache
            )
            if cache.path.parent != path.parent:
                report.warn(
                    f"Its cache is {cache.path}: the place beside it is read-only or taken."
                )
        with progress_cursor(context) as show:
            if budget:
                return opening.open_gltf(
                    context, path, cache, budget, reading, building, report, show
                )
            return import_gltf(context, path, reading, building, report, show)

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        layout.use_property_split, layout.use_property_decorate = True, False
        self.draw_read_fields(layout)
        self.draw_build_fields(layout)
        header, body = layout.panel("meshopt_gltf_cache")
        header.label(text="Paged Geometry")
        if body:
            body.prop(self, "triangle_budget", text="Budget")
            body.prop(self, "write_cache", text="Write Cache")
            settings = body.column()
            settings.active = self.builds_cache()
            self.draw_compression_fields(settings)


class GltfDrop(bpy.types.FileHandler):
    bl_idname = "IO_FH_meshopt_gltf"
    bl_label = "Meshopt glTF"
    bl_import_operator = ImportGltf.bl_idname
    bl_file_extensions = ".glb;.gltf"

    @classmethod
    def poll_drop(cls, context: Any) -> bool:
        return preferences.accepts_drops() and bool(poll_file_object_drop(context))


def menu_entry(menu: Any, context: Any) -> None:
    menu.layout.operator(ImportGltf.bl_idname, text="Meshopt glTF (.glb/.gltf)")


CLASSES = (ImportGltf, GltfDrop)
