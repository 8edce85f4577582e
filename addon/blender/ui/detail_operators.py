"""The sidebar's actions. Each is one undo step, and takes what it is not told from the panel."""

from pathlib import Path
from typing import TYPE_CHECKING

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from ...common.errors import Report, UserError, counted
from ...common.totals import geometry_in_words
from ..data.cached_meshes import (
    cached_objects,
    is_cached,
    mesh_of,
    point_count,
    scene_objects,
    triangle_count,
)
from ..data.saved_properties import link_of, settings_of
from ..detail import notices
from ..detail.purposes import follower
from ..proxy import provenance
from .status import Status

if TYPE_CHECKING:
    from ..detail.purposes.actions import Action


class DetailOperator(bpy.types.Operator):
    bl_options = {"REGISTER", "UNDO"}
    selection_only = False
    panel_defaults: dict[str, str] = {}  # an operator's property -> the scene setting behind it

    overwrite_edits: BoolProperty(
        name="Discard My Edits",
        description="Replace meshes that were edited by hand. Otherwise they stay as they are",
        options={"SKIP_SAVE"},
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Only in Object Mode")
        return bool(context.mode == "OBJECT")

    def act(self, context: bpy.types.Context, action: "Action") -> None:
        raise NotImplementedError

    def objects(self, context: bpy.types.Context) -> list[bpy.types.Object]:
        if not (objects := self._in_scope(context)):
            where = "selected" if self.selection_only else "in the scene"
            raise UserError(f"No object with a paged-geometry cache is {where}.")
        return objects

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:
        from ..proxy import edits

        self._take_defaults(context)
        if edited := list(edits.edited(mesh_of(obj) for obj in self._in_scope(context))):
            title = f"{edited[0].name} was" if len(edited) == 1 else f"{len(edited)} meshes were"
            return context.window_manager.invoke_props_dialog(self, title=f"{title} edited by hand")
        return self.execute(context)

    def execute(self, context: bpy.types.Context) -> Status:
        self._take_defaults(context)
        from ..detail.purposes.actions import Action
        from ..proxy import edits, external_files

        follower.clear()
        report = Report()
        try:
            objects = self.objects(context)
            provenance.remember()  # an appended proxy is not known yet
            self.act(context, Action(self.showing(context), report, self.overwrite_edits))
        except (OSError, UserError) as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        except MemoryError:
            self.report({"ERROR"}, "There is not enough memory for that much detail.")
            return {"CANCELLED"}
        provenance.remember()
        external_files.update()
        meshes = [mesh_of(obj) for obj in objects]
        edited = edits.edited(filter(is_cached, meshes)) if report.lines() else ()
        notices.not_refining = {mesh.name: notices.EDITED for mesh in edited}
        loaded = geometry_in_words(sum(map(triangle_count, meshes)), sum(map(point_count, meshes)))
        self.report({"INFO"}, f"{loaded} loaded in {counted(len(objects), 'mesh')}")
        for line in report.lines():
            self.report({"WARNING"}, line)
        return {"FINISHED"}

    def showing(self, context: bpy.types.Context) -> list[bpy.types.Object]:
        """All that it acts on. One whose mesh has no cache may still have a cache's images."""
        if self.selection_only:
            return list(context.selected_objects)
        return scene_objects(context.evaluated_depsgraph_get())

    def _in_scope(self, context: bpy.types.Context) -> list[bpy.types.Object]:
        return cached_objects(self.showing(context))

    def _take_defaults(self, context: bpy.types.Context) -> None:
        for name, setting in self.panel_defaults.items():
            if not self.properties.is_property_set(name):
                setattr(self, name, getattr(settings_of(context.scene), setting))


class SetBudget(DetailOperator):
    """Remake the scene's proxies with these budgets. Triangles go where they show most"""

    bl_idname = "object.paged_geometry_budget"
    bl_label = "Set Budget"
    panel_defaults = {name: name for name in ("triangle_budget", "point_budget", "texture_budget")}

    triangle_budget: IntProperty(
        name="Triangles", description="The most triangles. 0 is all", min=0
    )
    point_budget: IntProperty(name="Points", description="The most points. 0 is all", min=0)
    texture_budget: IntProperty(
        name="Textures (MB)", description="Memory for textures. 0 is full size", min=0
    )

    def act(self, context: bpy.types.Context, action: "Action") -> None:
        action.set_budgets(self.triangle_budget, self.point_budget, self.texture_budget)
        for name in self.panel_defaults:
            setattr(settings_of(context.scene), name, getattr(self, name))


class Refine(DetailOperator):
    """Load the detail that this view needs into the meshes, and keep it until Back to Proxy"""

    bl_idname = "object.paged_geometry_refine"
    bl_label = "Refine"
    panel_defaults = {"pixel_error": "pixel_error", "triangle_limit": "triangle_limit"}

    target: EnumProperty(
        name="For",
        items=(("CAMERA", "Camera", "The scene's camera"), ("VIEW", "View", "The 3D viewport")),
    )
    pixel_error: FloatProperty(
        name="Pixel Error",
        description="How many pixels the surface may be off by",
        min=0,
        subtype="PIXEL",
    )
    triangle_limit: IntProperty(name="Max Triangles", description="0 is no limit", min=0)

    def act(self, context: bpy.types.Context, action: "Action") -> None:
        from ..detail.views.cameras import camera_view, viewport_view

        depsgraph = context.evaluated_depsgraph_get()
        view = camera_view(depsgraph) if self.target == "CAMERA" else viewport_view(context)
        action.refine(view.pixels, self.pixel_error, self.triangle_limit)


class RefineAtCursor(DetailOperator):
    """Load full detail within the radius of the 3D cursor"""

    bl_idname = "object.paged_geometry_refine_cursor"
    bl_label = "Refine at 3D Cursor"
    panel_defaults = {"radius": "cursor_radius", "triangle_limit": "triangle_limit"}

    radius: FloatProperty(name="Radius", min=0, subtype="DISTANCE")
    triangle_limit: IntProperty(name="Max Triangles", description="0 is no limit", min=0)

    def act(self, context: bpy.types.Context, action: "Action") -> None:
        action.refine_near(context.scene.cursor.location[:], self.radius, self.triangle_limit)


class FullDetail(DetailOperator):
    """Load every triangle of the selected objects"""

    bl_idname = "object.paged_geometry_full_detail"
    bl_label = "Full Detail"
    selection_only = True

    def act(self, context: bpy.types.Context, action: "Action") -> None:
        action.load_full_detail()


class FixDetail(DetailOperator):
    """Give the selected meshes one level of detail, for the viewport, renders and exports alike"""

    bl_idname = "object.paged_geometry_fix_detail"
    bl_label = "Fix Detail"
    selection_only = True

    triangle_budget: IntProperty(
        name="Triangles",
        description="The most triangles, or points, for each mesh. 0 makes it a proxy again",
        default=2_000_000,
        min=0,
        options={"SKIP_SAVE"},
    )

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:
        if not self.triangle_budget:
            return self.execute(context)
        return context.window_manager.invoke_props_dialog(self)

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split = True
        self.layout.prop(self, "triangle_budget")

    def act(self, context: bpy.types.Context, action: "Action") -> None:
        action.fix_detail(self.triangle_budget)


class BackToProxy(DetailOperator):
    """Unload the detail that Refine or Full Detail loaded"""

    bl_idname = "object.paged_geometry_proxy"
    bl_label = "Back to Proxy"

    def act(self, context: bpy.types.Context, action: "Action") -> None:
        action.back_to_proxy()


class ShowLevels(DetailOperator):
    """Color proxies by level of detail: red is full detail, and violet the coarsest"""

    bl_idname = "object.paged_geometry_levels"
    bl_label = "Level Colors"

    show: BoolProperty(name="Show", default=True)

    def act(self, context: bpy.types.Context, action: "Action") -> None:
        action.show_levels(self.show)
        if isinstance(context.space_data, bpy.types.SpaceView3D):
            context.space_data.shading.color_type = "VERTEX" if self.show else "MATERIAL"


class Relink(DetailOperator):
    """Find a cache that has moved or was rebuilt. Choose a folder to find all that are in it"""

    bl_idname = "object.paged_geometry_relink"
    bl_label = "Relink Cache"

    filepath: StringProperty(subtype="FILE_PATH")
    directory: StringProperty(subtype="DIR_PATH", options={"HIDDEN", "SKIP_SAVE"})
    filter_glob: StringProperty(default="*.pgeo", options={"HIDDEN"})

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:
        if linked := cached_objects(context.selected_objects) or self._in_scope(context):
            self.filepath = link_of(mesh_of(linked[0])).path
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def act(self, context: bpy.types.Context, action: "Action") -> None:
        from ..jobs.relink import relink, relink_folder

        meshes = [mesh_of(obj) for obj in cached_objects(action.objects)]
        chosen = [mesh_of(obj) for obj in cached_objects(context.selected_objects)] or meshes
        path = Path(bpy.path.abspath(self.filepath or self.directory))
        if path.is_dir() and (self.filepath or self.directory):
            relink_folder(meshes, path, action.report, self.overwrite_edits)
        else:
            relink(meshes, chosen, path, action.report, self.overwrite_edits)


class MakeLocal(DetailOperator):
    """Turn the selected proxies into ordinary meshes, with the detail that they have now"""

    bl_idname = "object.paged_geometry_make_local"
    bl_label = "Make Local"
    selection_only = True

    full_detail: BoolProperty(
        name="Full Detail", description="Load every triangle first. Otherwise keep what is shown"
    )

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:
        return self.execute(context)  # no edit is at risk

    def act(self, context: bpy.types.Context, action: "Action") -> None:
        action.make_local(self.full_detail)


CLASSES = (
    SetBudget,
    Refine,
    RefineAtCursor,
    FullDetail,
    FixDetail,
    BackToProxy,
    ShowLevels,
    Relink,
    MakeLocal,
)
