"""Properties that the operators and the preferences share."""

import os
from dataclasses import replace
from pathlib import Path

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty

from ...common.errors import UserError
from ...common.options import (
    DEFAULT_LZ4_LEVEL,
    MAX_INSTANCE_OBJECTS,
    BuildOptions,
    CacheOptions,
    ExportOptions,
    ReadOptions,
    check_lz4_level,
)
from ..data.user_preferences import build_memory

_NAMED_LEVELS = {
    1: ("Fast", "The quickest to write"),
    9: ("Default", "Nearly the smallest"),
    12: ("Smallest", "The slowest to write"),
}


class BuildFields:
    normals: EnumProperty(
        name="Normals",
        description="How Blender keeps the file's smooth shading",
        items=(
            ("AUTOMATIC", "Automatic", "Editable, for a mesh of any size", 0),
            ("EDITABLE", "Editable", "Custom normals that follow every edit and deformation", 1),
            (
                "FAST",
                "Fast",
                "Imports a little faster, but the normals do not follow modifiers, shape keys or "
                "rotation in Edit Mode. Needs Blender 4.5; before that it is the same as Editable",
                2,
            ),
            ("IGNORE", "Ignore", "Let Blender compute the normals", 3),
        ),
    )
    instancing: EnumProperty(
        name="Instances",
        description="What many copies of one mesh become",
        items=(
            (
                "AUTOMATIC",
                "Automatic",
                f"Objects for up to {MAX_INSTANCE_OBJECTS:,} in a file, otherwise Geometry Nodes",
                0,
            ),
            ("OBJECTS", "Objects", "An object for each copy, all sharing the mesh", 1),
            (
                "GEOMETRY_NODES",
                "Geometry Nodes",
                "One object that scatters all the copies. Far faster when there are many",
                2,
            ),
        ),
    )
    recentre: BoolProperty(
        name="Move to Origin",
        description="Move a site in map or Earth coordinates to the origin, upright. Later imports "
        "line up with it, and an export puts it back",
        default=True,
    )

    def build_options(self) -> BuildOptions:
        return BuildOptions(self.normals, self.instancing, self.recentre)

    def draw_build_fields(self, layout: bpy.types.UILayout) -> None:
        layout.prop(self, "normals")
        layout.prop(self, "instancing")
        layout.prop(self, "recentre")


class SceneFields:
    """What Blender's own importer offers too."""

    pack_images: BoolProperty(
        name="Pack Images",
        description="Store texture files inside the .blend. Textures that are inside the model are "
        "always packed",
        default=True,
    )
    lighting_mode: EnumProperty(
        name="Lighting Mode",
        description="How the strength of lights is converted",
        items=(
            ("SPEC", "Standard", "From candela and lux, as the specification says", 0),
            ("COMPAT", "Unitless", "For files that were lit without physical units", 1),
            ("RAW", "Raw", "The file's numbers, as watts", 2),
        ),
    )
    as_collection: BoolProperty(
        name="New Collection",
        description="Put each file's objects in a new collection of its name",
    )
    bone_shapes: BoolProperty(
        name="Bone Shapes", description="Draw joints as small spheres in place of bones"
    )

    def with_scene_options(self, options: BuildOptions, name: str) -> BuildOptions:
        return replace(
            options,
            pack_images=self.pack_images,
            lighting=self.lighting_mode,
            bone_shapes=self.bone_shapes,
            collection=name if self.as_collection else "",
        )

    def draw_scene_fields(self, layout: bpy.types.UILayout) -> None:
        for name in ("lighting_mode", "as_collection", "pack_images", "bone_shapes"):
            layout.prop(self, name)


class AccessFields:
    allow_folder: StringProperty(
        name="Allow Folder",
        description="Let a model read the textures and other files that it names in this folder. "
        "Otherwise it reads only those in its own folder, or in an asset folder beside that",
    )

    def allowed_folders(self) -> tuple[Path, ...]:
        folder = self.allow_folder
        return (Path(os.path.expanduser(bpy.path.abspath(folder))),) if folder else ()


class OverwriteFields:
    overwrite: BoolProperty(
        name="Overwrite Only Copy",
        description="Replace the file of this name even if it cannot be built again. Other .blend "
        "files that use it then lose their full detail",
        options={"SKIP_SAVE", "SKIP_PRESET"},
    )

    def draw_overwrite(self, context: bpy.types.Context, layout: bpy.types.UILayout) -> None:
        if isinstance(context.space_data, bpy.types.SpaceFileBrowser):  # an exporter would keep it
            layout.prop(self, "overwrite")


class ReadFields(AccessFields):
    unpack: BoolProperty(
        name="Undo Packing",
        description="Restore the real scale and UVs of a compressed model, and remove the extra "
        "objects that compression added",
        default=True,
    )
    weld: BoolProperty(
        name="Weld Vertices",
        description="Join the vertices that glTF splits at UV seams and sharp edges, so that the "
        "mesh is easier to edit. It looks the same",
    )
    lenient: BoolProperty(
        name="Lenient",
        description="Open, with a warning, a file that says EXT_meshopt_compression but uses "
        "features of KHR_meshopt_compression",
    )

    def read_options(self) -> ReadOptions:
        return ReadOptions(
            self.unpack, self.weld, self.lenient, allowed_folders=self.allowed_folders()
        )

    def draw_read_fields(self, layout: bpy.types.UILayout) -> None:
        for name in ("unpack", "weld", "lenient", "allow_folder"):
            layout.prop(self, name)


def _get_level(self: "CompressionFields") -> int:
    return int(self.lz4_level)


def _set_level(self: "CompressionFields", level: int) -> None:
    self.lz4_level = level


def _level_item(level: int) -> tuple[str, str, str, int]:
    name, meaning = _NAMED_LEVELS.get(level, ("Level", "A little smaller than the level before"))
    label = f"{name} ({level})" if level in _NAMED_LEVELS else f"{name} {level}"
    return f"LEVEL_{level}", label, meaning, level


class CompressionFields:
    """`lz4_level` holds the value. The dialogs show it as `compression`."""

    # No hard limits: Blender would clamp a wrong level in silence, and it must be refused.
    lz4_level: IntProperty(
        name="LZ4 Level",
        description="1 is the fast encoder, and 3 to 12 search ever harder",
        default=DEFAULT_LZ4_LEVEL,
        soft_min=1,
        soft_max=12,
    )
    compression: EnumProperty(
        name="Compression",
        description="The cache's LZ4 level. All are lossless, and open equally fast",
        items=[_level_item(level) for level in (1, *range(3, 13))],
        default=DEFAULT_LZ4_LEVEL,
        get=_get_level,
        set=_set_level,
        options={"SKIP_SAVE"},
    )
    threads: IntProperty(
        name="Threads",
        description="How many processor cores build a cache. 0 is all of them",
        min=0,
        soft_max=64,
    )

    def cache_options(self, quantize_bits: int = 0, overwrite: bool = False) -> CacheOptions:
        return CacheOptions(
            self.lz4_level, self.threads, quantize_bits, memory=build_memory(), overwrite=overwrite
        )

    def draw_compression(self, layout: bpy.types.UILayout) -> None:
        layout.prop(self, "compression")
        try:
            check_lz4_level(self.lz4_level)
        except UserError:  # a script, a preset or older preferences can hold any number
            note = layout.row()
            note.alert = True
            note.label(text="Use level 1, or 3 to 12", icon="ERROR")


class ScopeFields:
    use_selection: BoolProperty(name="Selected", description="Only the selected objects")
    use_visible: BoolProperty(name="Visible", description="Only the visible objects")
    collection: StringProperty(name="Collection", description="Only this collection's objects")
    apply_modifiers: BoolProperty(
        name="Apply Modifiers",
        description="Write meshes as their modifiers make them, Geometry Nodes instances included",
        default=True,
    )

    def export_options(self) -> ExportOptions:
        return ExportOptions(
            self.use_selection, self.use_visible, self.collection, self.apply_modifiers
        )

    def draw_scope_fields(self, context: bpy.types.Context, layout: bpy.types.UILayout) -> None:
        if isinstance(context.space_data, bpy.types.SpaceFileBrowser):  # not a collection exporter
            include = layout.column(heading="Limit To", align=True)
            include.prop(self, "use_selection")
            include.prop(self, "use_visible")
            layout.prop_search(self, "collection", bpy.data, "collections")
        layout.prop(self, "apply_modifiers")
