"""File > Export > Meshopt glTF."""

import time
from dataclasses import replace
from pathlib import Path
from typing import cast

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty
from bpy_extras.io_utils import ExportHelper

from ...common.errors import Report, counted
from ...common.jobs import Job
from ...common.options import PACK_BITS, USUAL_BITS, PackOptions
from ...common.requests import ModelExportRequest
from ...formats import WRITERS
from .fields import ScopeFields
from .job_operators import JobOperator
from .labels import folded
from .status import Status


def _bits(name: str, label: str, description: str) -> object:
    allowed, default = PACK_BITS[name], getattr(PackOptions, name)
    least = 0 if name in USUAL_BITS else allowed[0]
    if name in USUAL_BITS:
        description += f". 0 takes {USUAL_BITS[name]}, and more wherever the error would show"
    return IntProperty(
        name=label, description=description, default=default, min=least, max=allowed[-1]
    )


class ExportGltf(JobOperator, ExportHelper, ScopeFields):
    """Write a small, meshopt-compressed glTF file, for the web or a game"""

    bl_idname = "export_scene.meshopt_gltf"
    bl_label = "Export Meshopt glTF"
    bl_options = {"PRESET"}
    filename_ext = ".glb"
    activity = "Exporting"

    filepath: StringProperty(subtype="FILE_PATH", description="It ends in .glb or .gltf")
    filter_glob: StringProperty(default="*.glb;*.gltf", options={"HIDDEN"})
    triangle_budget: IntProperty(
        name="Max Triangles",
        description="Simplify to this many triangles, counting every copy. 0 writes full detail, "
        "for proxies too",
        min=0,
    )
    copyright: StringProperty(
        name="Copyright", description="If empty, the notice of the imported file is kept"
    )
    custom_properties: BoolProperty(
        name="Custom Properties",
        description="Write your own custom properties as extras, which anyone with the file can "
        "read. The extras that a model was imported with are always written",
    )
    animation: EnumProperty(
        name="Animation",
        description="How actions become clips",
        items=(
            ("CLIPS", "Clips", "A clip for each action, joined with those that it depends on", 0),
            (
                "SCENE",
                "Whole Scene",
                "One clip of all that plays on the timeline, and one for each other action",
                1,
            ),
            ("NONE", "Current Frame", "No clips", 2),
        ),
    )
    moving_geometry: EnumProperty(
        name="Moving Geometry",
        description="What to do where modifiers, simulations or instancers change over time",
        items=(
            (
                "BAKE",
                "Bake",
                "Bake it to morph targets and keys, and refuse what cannot be baked",
                0,
            ),
            (
                "BAKE_OR_FREEZE",
                "Bake or Freeze",
                "Write what cannot be baked as it is at the current frame",
                1,
            ),
            ("FREEZE", "Freeze", "Bake nothing. Objects, bones and shape keys still move", 2),
        ),
    )
    texture_size: IntProperty(
        name="Max Size",
        description="Scale down images whose longer side has more pixels than this. 0 keeps all",
        subtype="PIXEL",
        min=0,
    )
    texture_format: EnumProperty(
        name="Format",
        description="How images are encoded",
        items=(
            ("KEEP", "Keep", "Each image stays in its own format", 0),
            ("WEBP", "WebP", "The smallest. The viewer must have EXT_texture_webp", 1),
            ("JPEG", "JPEG", "For every viewer. Images whose alpha is used become PNG", 2),
        ),
    )
    extension: EnumProperty(
        name="Extension",
        description="The kind of meshopt compression",
        items=(
            (
                "EXT",
                "Compatible (EXT)",
                "EXT_meshopt_compression, which all viewers with meshopt read",
                0,
            ),
            (
                "KHR",
                "Smaller (KHR)",
                "KHR_meshopt_compression, which is smaller and needs a recent viewer",
                1,
            ),
        ),
    )
    lossless: BoolProperty(name="Lossless", description="Round nothing. The file is far larger")
    keep_precision: BoolProperty(
        name="Keep Precision",
        description="A model that was imported compressed keeps its own precision, and ignores the "
        "bits below",
        default=True,
    )
    unused_uvs: BoolProperty(
        name="Unused UV Maps",
        description="Also write the UV maps that no texture uses",
        default=True,
    )
    position_bits: _bits(
        "position_bits",
        "Position Bits",
        "Bits for each coordinate, across the scene",
    )
    normal_bits: _bits(
        "normal_bits", "Normal", "Bits for normals. Raise it for smooth, shiny surfaces"
    )
    uv_bits: _bits("uv_bits", "UV", "Bits for UVs. 12 is 4,096 steps across a texture")
    color_bits: _bits("color_bits", "Color", "Bits for each channel of a vertex color")
    rotation_bits: _bits(
        "rotation_bits", "Rotation", "Bits for the rotations of keyframes and instances"
    )
    translation_bits: _bits(
        "translation_bits",
        "Translation",
        "Bits for the locations and scales of keyframes and instances",
    )

    def takes_long(self) -> bool:
        return True

    def execute(self, context: bpy.types.Context) -> Status:
        from ..importer.full_import import garbage_collector_paused

        with garbage_collector_paused():  # for all of the job, unless it runs in slices
            return super().execute(context)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:  # type: ignore[override]
        return cast(Status, ExportHelper.invoke(self, context, event))

    def check(self, context: bpy.types.Context) -> bool:
        """The name's own suffix chooses the format."""
        return Path(self.filepath).suffix.lower() not in WRITERS and bool(
            ExportHelper.check(self, context)
        )

    def request(self) -> ModelExportRequest:
        path = Path(bpy.path.abspath(self.filepath))
        named = (
            "lossless",
            "keep_precision",
            "unused_uvs",
            "triangle_budget",
            "copyright",
            "texture_size",
            "texture_format",
            *PACK_BITS,
        )
        packing = PackOptions(self.extension == "KHR", **{n: getattr(self, n) for n in named})
        reading = {
            n: getattr(self, n) for n in ("custom_properties", "animation", "moving_geometry")
        }
        scope = replace(self.export_options(), **reading)
        return ModelExportRequest(path, scope, packing)

    def job(self, context: bpy.types.Context) -> Job[Status]:
        from ..jobs.export_model import export_model

        start, request, report = time.perf_counter(), self.request(), Report()
        triangles, size = yield from export_model(context, request, report)
        facts = (
            f"{counted(triangles, 'triangle')}, {size:,} bytes, {time.perf_counter() - start:.2f} s"
        )
        self.report({"INFO"}, f"Wrote {request.path.name}: {facts}")
        self.warn(report, request.path)
        return {"FINISHED"}

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.use_property_split, layout.use_property_decorate = True, False
        self.draw_scope_fields(context, layout)
        layout.prop(self, "custom_properties")
        layout.prop(self, "triangle_budget")
        layout.prop(self, "copyright")
        if body := folded(layout, "Animation"):
            body.prop(self, "animation")
            body.prop(self, "moving_geometry")
        if body := folded(layout, "Textures"):
            body.prop(self, "texture_size")
            body.prop(self, "texture_format")
        if body := folded(layout, "Compression"):
            for name in ("extension", "unused_uvs", "lossless"):
                body.prop(self, name)
            precision = body.column(align=True)
            precision.active = not self.lossless
            for name in ("keep_precision", *PACK_BITS):
                precision.prop(self, name)


class GltfCollectionExport(bpy.types.FileHandler):
    """Apart from the importer's handler, so that it takes no part in drops."""

    bl_idname = "IO_FH_meshopt_gltf_export"
    bl_label = "Meshopt glTF"
    bl_export_operator = ExportGltf.bl_idname
    bl_file_extensions = ".glb;.gltf"

    @classmethod
    def poll_drop(cls, context: bpy.types.Context) -> bool:
        return False


def menu_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator(ExportGltf.bl_idname, text="Meshopt glTF (.glb/.gltf)")


CLASSES = (ExportGltf, GltfCollectionExport)
