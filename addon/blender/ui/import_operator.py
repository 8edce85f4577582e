"""File > Import > Meshopt glTF."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy_extras.io_utils import poll_file_object_drop

from ...common.errors import Report, UserError
from ...common.requests import ImportRequest
from ...formats.registry import GLTF, IMPORTED_SUFFIXES
from ..data import user_preferences
from . import preferences
from .fields import BuildFields, CompressionFields, ReadFields, SceneFields
from .file_summary import Budgets
from .import_base import ImportOperator
from .labels import folded


class ImportGltf(ImportOperator, ReadFields, BuildFields, SceneFields, CompressionFields):
    """Import glTF, compressed or not, 3D Tiles, PLY, OBJ, LAS or E57, whole or as a light proxy"""

    bl_idname = "import_scene.meshopt_gltf"
    bl_label = "Import Meshopt glTF"

    filter_glob: StringProperty(
        default=";".join(f"*{suffix}" for suffix in IMPORTED_SUFFIXES),
        options={"HIDDEN"},
    )
    write_cache: BoolProperty(
        name="Always Write Cache",
        description="Write a cache (.pgeo) beside the file, even if there is an up-to-date one or "
        "the file is opened whole",
    )
    merge: BoolProperty(
        name="Merge Files",
        description="Open the chosen files, or all models in the folder, as one site: with one "
        "cache, and no cracks between tiles",
    )

    up_axis: EnumProperty(
        name="Up Axis",
        description="Which way is up in an OBJ, PLY or STL file. Other formats say so themselves",
        items=[
            ("AUTOMATIC", "Automatic", "As in Blender's own importers: Y for OBJ, and else Z"),
            *((axis, axis, "") for axis in "XYZ"),
            *((f"NEGATIVE_{axis}", f"-{axis}", "") for axis in "XYZ"),
        ],
    )

    def takes_long(self) -> bool:
        with suppress(UserError):  # the job reports it
            return self.requests()[0].uses_cache
        return False

    def requests(self) -> list[ImportRequest]:
        if not self.merge:
            return super().requests()
        paths = self._merged_paths()
        return [
            self.request(paths[0] if os.path.isdir(paths[0]) else paths[0].parent, tuple(paths))
        ]

    def _merged_paths(self) -> list[Path]:
        no_file = self.directory and not any(file.name for file in self.files)
        is_folder = no_file and not os.path.isfile(bpy.path.abspath(self.filepath))
        return [Path(bpy.path.abspath(self.directory))] if is_folder else self.chosen_paths()

    def files_to_load(self) -> list[Path]:
        if not self.merge:
            return self.chosen_paths()
        from ...pipeline.folders import models_in

        return list(models_in(self._merged_paths(), Report(), self.allowed_folders()))

    def budgets(self) -> Budgets:
        """Textures have smaller sizes only in a cache."""
        budgets = super().budgets()
        return budgets if self.as_proxy or self.merge else budgets._replace(texture_mb=0)

    def request(self, path: Path, merged: tuple[Path, ...] = ()) -> ImportRequest:
        request = ImportRequest(
            path,
            replace(self.read_options(), up_axis=self.up_axis),
            self.with_scene_options(self.build_options(), path.stem),
            triangle_budget=self.triangle_budget,
            write_cache=self.write_cache,
            fallback_folder=user_preferences.cache_folder(),
            point_budget=self.point_budget,
            merged=merged,
            texture_budget=self.texture_budget,
        )
        return replace(request, caching=self.cache_options()) if request.uses_cache else request

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.use_property_split, layout.use_property_decorate = True, False
        self.draw_size_and_budgets(layout)
        if body := folded(layout, "Geometry"):
            body.prop(self, "up_axis")
            self.draw_build_fields(body)
            self.draw_read_fields(body)
        if body := folded(layout, "Scene"):
            self.draw_scene_fields(body)
        if body := folded(layout, "Cache"):
            body.prop(self, "merge")
            body.prop(self, "write_cache")
            self.draw_compression(body)
            body.prop(self, "threads")


class GltfDrop(bpy.types.FileHandler):
    bl_idname = "IO_FH_meshopt_gltf"
    bl_label = "Meshopt glTF"
    bl_import_operator = ImportGltf.bl_idname
    bl_file_extensions = ";".join(GLTF.suffixes)

    @classmethod
    def poll_drop(cls, context: bpy.types.Context) -> bool:
        return preferences.accepts_drops() and bool(poll_file_object_drop(context))


def menu_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator(ImportGltf.bl_idname, text="Meshopt glTF (.glb/.gltf)")


CLASSES = (ImportGltf, GltfDrop)
