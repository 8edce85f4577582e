"""Crop, Erase and Separate, which act on what a box holds of the selected proxies."""

from typing import TYPE_CHECKING

import bpy
from bpy.props import BoolProperty, FloatVectorProperty, StringProperty
from mathutils import Matrix

from ...common.errors import Report, UserError, counted, system_errors_as_messages
from ...common.totals import geometry_in_words
from ..data.cached_meshes import mesh_of, point_count, triangle_count
from ..data.saved_properties import settings_of
from ..detail.purposes import follower
from .box_scope import active_box, objects_in_scope
from .status import Status

if TYPE_CHECKING:
    from ...common.arrays import Array


class EditOperator(bpy.types.Operator):
    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Only in Object Mode")
        return bool(context.mode == "OBJECT")

    def act(self, context: bpy.types.Context, report: Report) -> str:
        """Do the work, and say what was done."""
        raise NotImplementedError

    def execute(self, context: bpy.types.Context) -> Status:
        follower.clear()
        try:
            with system_errors_as_messages():
                self.report({"INFO"}, self.act(context, report := Report()))
        except UserError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        for line in report.lines():
            self.report({"WARNING"}, line)
        return {"FINISHED"}


class BoxOperator(EditOperator):
    center: FloatVectorProperty(name="Center", subtype="TRANSLATION", options={"SKIP_SAVE"})
    size: FloatVectorProperty(name="Size", subtype="XYZ_LENGTH", min=0, options={"SKIP_SAVE"})
    rotation: FloatVectorProperty(name="Rotation", subtype="EULER", options={"SKIP_SAVE"})

    def box(self, context: bpy.types.Context) -> "Array":
        """Return the matrix from the cube between -1 and 1 to the box.

        What is not given is taken from the active cube empty, or else from the 3D cursor.
        """
        import numpy as np

        if empty := active_box(context):
            center, turn, scale = empty.matrix_world.decompose()
            size = [2 * empty.empty_display_size * abs(factor) for factor in scale[:]]
            defaults = {"center": center, "size": size, "rotation": turn.to_euler()}
        else:
            size = [2 * settings_of(context.scene).cursor_radius] * 3
            defaults = {"center": context.scene.cursor.location, "size": size}
        for name, value in defaults.items():
            if not self.properties.is_property_set(name):
                setattr(self, name, value)
        return np.array(Matrix.LocRotScale(self.center, self.rotation, self.size / 2), float)


class Crop(BoxOperator):
    """Make an editable, full-detail copy of what is in the box, and leave the proxy as it is"""

    bl_idname = "object.paged_geometry_crop"
    bl_label = "Crop"

    def act(self, context: bpy.types.Context, report: Report) -> str:
        from ..jobs.crop import crop_objects

        made = crop_objects(objects_in_scope(context), self.box(context), report)
        for obj in made:
            context.collection.objects.link(obj)
        return f"Copied {_select_and_count(context, made)}"


class Erase(BoxOperator):
    """Remove what is in the box from the proxies, at every level of detail. The cache keeps it"""

    bl_idname = "object.paged_geometry_erase"
    bl_label = "Erase"

    outside: BoolProperty(
        name="Outside",
        description="Keep what is in the box, and remove the rest",
        options={"SKIP_SAVE"},
    )

    @classmethod
    def description(
        cls, context: bpy.types.Context, properties: bpy.types.OperatorProperties
    ) -> str:
        text = str(cls.__doc__)
        return text.replace("what is in", "all but") if properties.outside else text

    def act(self, context: bpy.types.Context, report: Report) -> str:
        from ..jobs.erase import erase_box

        count = erase_box(objects_in_scope(context), self.box(context), self.outside, report)
        return f"Erased from {counted(count, 'object')}"


class Separate(BoxOperator):
    """Move what is in the box out of the proxies, into ordinary objects with full detail"""

    bl_idname = "object.paged_geometry_separate"
    bl_label = "Separate"

    def act(self, context: bpy.types.Context, report: Report) -> str:
        from ..jobs.erase import separate_box

        made = separate_box(objects_in_scope(context), self.box(context), report)
        return f"Separated {_select_and_count(context, made)}"


class Restore(EditOperator):
    """Bring back what this box has erased from the active object"""

    bl_idname = "object.paged_geometry_restore"
    bl_label = "Restore"
    bl_options = {"UNDO"}

    erasure: StringProperty(
        name="Erasure", description="Its name in the sidebar. Empty is all", options={"SKIP_SAVE"}
    )

    def act(self, context: bpy.types.Context, report: Report) -> str:
        from ..jobs.erase import restore

        if not context.object:
            raise UserError("No object is active.")
        return f"Removed {counted(restore(context.object, self.erasure, report), 'erasure')}"


def _select_and_count(context: bpy.types.Context, made: list[bpy.types.Object]) -> str:
    from ..importer.full_import import select_only

    select_only(context, made)
    meshes = [mesh_of(obj) for obj in made]
    return geometry_in_words(sum(map(triangle_count, meshes)), sum(map(point_count, meshes)))


CLASSES = (Crop, Erase, Separate, Restore)
