"""The sidebar's section for cleaning and editing proxies."""

import bpy

from ..data.cached_meshes import is_cached, mesh_of
from ..data.saved_properties import settings_of
from ..proxy import erasures
from .box_drawing import DrawBox, ShowBox
from .box_operators import Crop, Erase, Restore, Separate, active_box
from .panels import Section
from .save_edits_operator import SaveEdits


class EditPanel(Section):
    bl_idname = "VIEW3D_PT_paged_geometry_edit"
    bl_label = "Edit"
    bl_options = set()

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.operator(DrawBox.bl_idname, icon="CUBE")
        if box := active_box(context):
            layout.label(text=f"Box: {box.name}", translate=False)
        else:
            layout.prop(settings_of(context.scene), "cursor_radius", text="Radius at 3D Cursor")
        column = layout.column(align=True)
        row = column.row(align=True)
        row.operator(Erase.bl_idname, text="Erase Inside")
        row.operator(Erase.bl_idname, text="Erase Outside").outside = True
        row = column.row(align=True)
        row.operator(Separate.bl_idname)
        row.operator(Crop.bl_idname)
        if (obj := context.object) and obj.type == "MESH" and is_cached(mesh_of(obj)):
            _draw_erasures(layout, obj)
        layout.operator(SaveEdits.bl_idname, text="Save Edits...")


def _draw_erasures(layout: bpy.types.UILayout, obj: bpy.types.Object) -> None:
    if entries := erasures.entries_of(mesh_of(obj)):
        column = layout.box().column(align=True)
        column.label(text=f"Erased from {obj.name}", translate=False)
        for entry in entries:
            row = column.row(align=True)
            row.label(text=entry.name, translate=False)
            row.operator(ShowBox.bl_idname, text="", icon="CUBE").erasure = entry.name
            row.operator(Restore.bl_idname, text="", icon="X").erasure = entry.name


CLASSES = (EditPanel,)
