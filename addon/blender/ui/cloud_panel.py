"""The sidebar's panel for point clouds, whole or as proxies."""

import bpy
from bpy.props import EnumProperty

from ...common.errors import counted
from ..data import view_modifier
from .panels import Sidebar
from .status import Status

_CHOICES = [
    ("COLOR", "Color", "Show the points' own colors and material"),
    ("INTENSITY", "Intensity", "Show the strength of each return, from dark to light"),
    ("HEIGHT", "Height", "Show how high each point lies, from blue to red"),
    ("CLASSIFICATION", "Classification", "Show ground, vegetation, buildings and other classes"),
]


def _is_cloud(obj: bpy.types.Object | None) -> bool:
    if obj is None or view_modifier.POINTS not in obj.modifiers:
        return False
    from ..data import geometry_nodes

    return geometry_nodes.draws_dots(obj)


def _clouds(context: bpy.types.Context) -> list[bpy.types.Object]:
    """List the clouds that are selected or active, and may be changed."""
    objects = dict.fromkeys(filter(None, [context.object, *context.selected_objects]))
    return [obj for obj in objects if not obj.library and _is_cloud(obj)]


class ColorPoints(bpy.types.Operator):
    """Choose what the selected point clouds are colored by"""

    bl_idname = "object.paged_geometry_color_points"
    bl_label = "Color Points By"
    bl_options = {"REGISTER", "UNDO"}

    by: EnumProperty(name="Color By", items=_CHOICES)

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(_clouds(context))

    def execute(self, context: bpy.types.Context) -> Status:
        from ..data import geometry_nodes

        clouds = _clouds(context)
        able = [obj for obj in clouds if self.by in geometry_nodes.color_choices(obj)]
        if lacking := len(clouds) - len(able):
            message = f"There is no {self.by.lower()} in {counted(lacking, 'point cloud')}."
            self.report({"WARNING" if able else "ERROR"}, message)
        geometry_nodes.color_points(able, self.by)
        return {"FINISHED" if able else "CANCELLED"}


class CloudPanel(Sidebar):
    bl_idname = "VIEW3D_PT_paged_geometry_cloud"
    bl_label = "Point Cloud"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return _is_cloud(context.object)

    def draw(self, context: bpy.types.Context) -> None:
        from ..data import geometry_nodes

        column, cloud = self.layout.column(align=True), context.object
        column.label(text="Color By")
        possible, chosen = geometry_nodes.color_choices(cloud), geometry_nodes.color_choice(cloud)
        for choice, label, _ in _CHOICES:
            row = column.row(align=True)
            row.enabled = choice in possible
            row.operator(ColorPoints.bl_idname, text=label, depress=choice == chosen).by = choice
        if getattr(getattr(context.space_data, "shading", None), "type", "") == "SOLID":
            self.layout.label(text="Shows in Material Preview", icon="SHADING_TEXTURE")


CLASSES = (ColorPoints, CloudPanel)
