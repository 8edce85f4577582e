"""The sidebar's section for cleaning and editing proxies."""

import bpy

from ...common.errors import counted
from ..data.cached_meshes import mesh_of
from ..data.saved_properties import link_of, settings_of
from ..proxy import erasures
from .box_drawing import DrawBox, ShowBox
from .box_operators import Crop, Erase, Restore, Separate
from .box_scope import active_box, is_proxy, objects_in_scope
from .panels import Section
from .save_edits_operator import SaveEdits

_LISTED = 4  # objects with erasures


class EditPanel(Section):
    bl_idname = "VIEW3D_PT_paged_geometry_edit"
    bl_label = "Edit"
    bl_options = set()

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.operator(DrawBox.bl_idname, icon="CUBE")
        if active_box(context):
            proxies = list(filter(is_proxy, objects_in_scope(context)))
            scope = proxies[0].name if len(proxies) == 1 else counted(len(proxies), "object")
            layout.label(text=f"The box acts on {scope}", translate=False)
        else:
            proxies = [obj for obj in [context.object] if obj and is_proxy(obj)]
            layout.prop(settings_of(context.scene), "cursor_radius", text="Radius at 3D Cursor")
        column = layout.column(align=True)
        row = column.row(align=True)
        row.operator(Erase.bl_idname, text="Erase Inside")
        row.operator(Erase.bl_idname, text="Erase Outside").outside = True
        row = column.row(align=True)
        row.operator(Separate.bl_idname)
        row.operator(Crop.bl_idname)
        for obj in [obj for obj in proxies if link_of(mesh_of(obj)).erasures][:_LISTED]:
            _draw_erasures(layout, obj)
        layout.operator(SaveEdits.bl_idname, text="Save Edits...")


def _draw_erasures(layout: bpy.types.UILayout, obj: bpy.types.Object) -> None:
    column = layout.box().column(align=True)
    column.context_pointer_set("object", obj)
    column.label(text=f"Erased from {obj.name}", translate=False)
    for entry in erasures.entries_of(mesh_of(obj)):
        row = column.row(align=True)
        row.label(text=entry.name, translate=False)
        row.operator(ShowBox.bl_idname, text="", icon="CUBE").erasure = entry.name
        row.operator(Restore.bl_idname, text="", icon="X").erasure = entry.name


CLASSES = (EditPanel,)
