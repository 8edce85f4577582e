"""The add-on's preferences."""

import bpy
from bpy.props import BoolProperty, IntProperty, StringProperty

from .. import compat
from ..data.user_preferences import ADDON, preference
from .fields import BuildFields, CompressionFields, ReadFields
from .labels import folded

_DEFAULTS = (
    "unpack",
    "weld",
    "lenient",
    "normals",
    "instancing",
    "lz4_level",
    "threads",
    "allow_folder",
)


class Preferences(bpy.types.AddonPreferences, ReadFields, BuildFields, CompressionFields):
    bl_idname = ADDON

    drag_and_drop: BoolProperty(
        name="Drag and Drop",
        description="Import .glb and .gltf files dropped on the viewport. While Blender's own "
        "importer is enabled too, Blender asks which one to use",
        default=not compat.STOCK_READS_MESHOPT,
    )
    cache_folder: StringProperty(
        name="Fallback Folder",
        description="Where a model's cache goes if the model's folder is read-only. If empty, a "
        "folder in Blender's user data",
        subtype="DIR_PATH",
    )
    memory: IntProperty(
        name="Memory (MB)",
        description="The most memory that building a cache may use, from 256. 0 is half of this "
        "computer's",
        min=0,
    )

    def draw(self, context: bpy.types.Context) -> None:
        from ... import native

        layout = self.layout
        layout.use_property_split = True
        layout.prop(self, "drag_and_drop")
        if body := folded(layout, "Import Defaults"):
            self.draw_build_fields(body)
            self.draw_read_fields(body)
        if body := folded(layout, "Building Caches"):
            self.draw_compression(body)
            for name in ("threads", "memory", "cache_folder"):
                body.prop(self, name)
        layout.label(
            text=f"Decoder: {native.describe()}", icon="ERROR" if native.failure() else "CHECKMARK"
        )


def apply_defaults(operator: bpy.types.Operator) -> None:
    """Set the operator's properties that its caller left alone."""
    for name in _DEFAULTS:
        unset = hasattr(operator, name) and not operator.properties.is_property_set(name)
        if unset and (value := preference(name)) is not None:
            setattr(operator, name, value)


def accepts_drops() -> bool:
    chosen = preference("drag_and_drop")
    return not compat.STOCK_READS_MESHOPT if chosen is None else bool(chosen)
