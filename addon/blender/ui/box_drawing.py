"""Place the box of Erase, Separate and Crop. It is a cube empty, which any tool can adjust."""

import math

import bpy
from bpy.props import StringProperty
from bpy_extras import view3d_utils
from mathutils import Matrix, Quaternion, Vector, geometry

from ..data.cached_meshes import mesh_of
from ..proxy import erasures
from .box_scope import BOX_NAME, take_as_box
from .status import Status

_LEAST_DRAG = 4  # pixels
_STEEP = 0.3  # the sine of the angle above which a view looks down on the ground
_NAVIGATION = ("MIDDLEMOUSE", "WHEEL", "TRACKPAD", "NUMPAD", "NDOF")


class DrawBox(bpy.types.Operator):
    """Drag out a box in the viewport. In an orthographic view it goes through the whole scene"""

    bl_idname = "object.paged_geometry_draw_box"
    bl_label = "Draw Box"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Only in the 3D viewport, in Object Mode")
        return bool(context.mode == "OBJECT" and context.area and context.area.type == "VIEW_3D")

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:
        self._sketch: _Sketch | None = None
        context.window.cursor_modal_set("CROSSHAIR")
        context.workspace.status_text_set("Drag out the base of the box. Esc cancels.")
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:
        sketch, mouse = self._sketch, Vector((event.mouse_x, event.mouse_y))
        click = event.value if event.type == "LEFTMOUSE" else None
        if event.type in ("ESC", "RIGHTMOUSE"):
            self.cancel(context)
            return {"CANCELLED"}
        if not sketch:
            if click == "PRESS" and (region := _region_under(context.area, mouse)):
                self._sketch = _Sketch(context, region, mouse)
            return {"PASS_THROUGH" if event.type.startswith(_NAVIGATION) else "RUNNING_MODAL"}

        sketch.follow(mouse)
        if click == "RELEASE" and not sketch.has_base:
            if (mouse - sketch.pressed_at).length < _LEAST_DRAG:
                self._discard()
                return {"RUNNING_MODAL"}
            sketch.finish_base(mouse)
            context.workspace.status_text_set("Move to set its height, and click. Esc cancels.")
        if sketch.has_base and (click == "PRESS" or sketch.goes_through):
            take_as_box(context, sketch.empty)
            self._sketch = None
            self.cancel(context)
            return {"FINISHED"}
        return {"RUNNING_MODAL"}

    def cancel(self, context: bpy.types.Context) -> None:
        self._discard()
        if context.window:  # there is none while another file is being loaded
            context.window.cursor_modal_restore()
            context.workspace.status_text_set(None)

    def _discard(self) -> None:
        if self._sketch:
            bpy.data.objects.remove(self._sketch.empty)
        self._sketch = None


class _Sketch:
    """A box that is being drawn. Its base is centred in its height, as the surface is uneven."""

    def __init__(self, context: bpy.types.Context, region: bpy.types.Region, mouse: Vector) -> None:
        self._region, self.pressed_at = region, mouse
        self.goes_through = not region.data.is_perspective
        self._turn = _orientation(region.data)
        self._released_at: Vector | None = None
        self._base = Vector()
        self._height = 0.0
        if self.goes_through:
            middle, self._height = _depth_of_scene(context, self._normal)
            self._start = self._on_plane(mouse, self._normal * middle)
        else:
            depsgraph = context.evaluated_depsgraph_get()
            is_hit, place, *_ = context.scene.ray_cast(depsgraph, *self._ray(mouse))
            self._start = place if is_hit else self._on_plane(mouse, region.data.view_location)
        self.empty = _new_box(context)
        self.empty.select_set(True)  # which makes it easy to see
        self.follow(mouse)

    @property
    def has_base(self) -> bool:
        return self._released_at is not None

    def finish_base(self, mouse: Vector) -> None:
        self._released_at = mouse

    def follow(self, mouse: Vector) -> None:
        if self._released_at is None:
            self._base = self._turn.inverted() @ (self._on_plane(mouse, self._start) - self._start)
        centre = self._start + self._turn @ self._base / 2
        width, length = abs(self._base.x), abs(self._base.y)
        height = self._height or min(width, length) / 2
        if self._released_at is not None and not self.goes_through:
            rise = (mouse.y - self._released_at.y) * self._pixel_size(centre)
            height = abs(height + 2 * rise)
        size = Vector((width, length, height))
        self.empty.matrix_world = Matrix.LocRotScale(centre[:], self._turn, (size / 2)[:])

    @property
    def _normal(self) -> Vector:
        return self._turn @ Vector((0, 0, 1))

    def _ray(self, mouse: Vector) -> tuple[Vector, Vector]:
        region = self._region
        where = region, region.data, (mouse.x - region.x, mouse.y - region.y)
        return view3d_utils.region_2d_to_origin_3d(*where), view3d_utils.region_2d_to_vector_3d(
            *where
        )

    def _on_plane(self, mouse: Vector, through: Vector) -> Vector:
        """Return where the mouse points at a plane like the base's, or `through` if it misses."""
        origin, direction = self._ray(mouse)
        found = geometry.intersect_line_plane(origin, origin + direction, through, self._normal)
        is_ahead = found is not None and (self.goes_through or (found - origin).dot(direction) > 0)
        return found if is_ahead else through.copy()

    def _pixel_size(self, place: Vector) -> float:
        view = self._region.data
        depth = abs((view.view_matrix @ place).z)
        return float(2 * depth / view.window_matrix[1][1] / self._region.height)


class ShowBox(bpy.types.Operator):
    """Put the box where this erasure is, to see it or to start another from it"""

    bl_idname = "object.paged_geometry_show_box"
    bl_label = "Show Box"
    bl_options = {"UNDO", "INTERNAL"}

    erasure: StringProperty(name="Erasure")

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(context.mode == "OBJECT" and context.object and context.object.type == "MESH")

    def execute(self, context: bpy.types.Context) -> Status:
        import numpy as np

        from ..proxy import routine

        obj, mesh = context.object, mesh_of(context.object)
        entry = next(
            (each for each in erasures.entries_of(mesh) if each.name == self.erasure), None
        )
        if not entry:
            self.report({"ERROR"}, f"{obj.name} has no erasure named {self.erasure!r}.")
            return {"CANCELLED"}
        routine.absorb(mesh)
        from_box = np.linalg.pinv(np.reshape([*entry.to_box, 0, 0, 0, 1], (4, 4)))
        empty = _new_box(context)
        empty.matrix_world = obj.matrix_world @ Matrix(
            (routine.cache_to_mesh(mesh) @ from_box).tolist()
        )
        take_as_box(context, empty)
        return {"FINISHED"}


def _region_under(area: bpy.types.Area, mouse: Vector) -> bpy.types.Region | None:
    """Return the view that the mouse is in. A quad view has four."""
    for region in area.regions:
        x, y = mouse.x - region.x, mouse.y - region.y
        if region.type == "WINDOW" and 0 <= x < region.width and 0 <= y < region.height:
            return region
    return None


def _orientation(view: bpy.types.RegionView3D) -> Quaternion:
    """Return the rotation of a box whose base is its XY plane, and looks square in the view.

    In perspective the base lies on the ground, or stands upright if the view is nearly level.
    """
    turn = view.view_matrix.inverted().to_quaternion()
    if not view.is_perspective:
        return turn
    right, back = turn @ Vector((1, 0, 0)), turn @ Vector((0, 0, 1))
    heading = Quaternion((0, 0, 1), math.atan2(right.y, right.x))
    return heading if abs(back.z) > _STEEP else heading @ Quaternion((1, 0, 0), math.pi / 2)


def _depth_of_scene(context: bpy.types.Context, direction: Vector) -> tuple[float, float]:
    """Return the middle and the length of a stretch along a direction that holds every proxy."""
    import numpy as np

    from ..proxy import cached, routine

    depths = []
    for mesh in cached.look_up(context.visible_objects)[0]:
        groups = mesh.graph.groups
        for obj in mesh.objects:
            to_world = np.array(obj.matrix_world) @ routine.cache_to_mesh(mesh.data)
            *along, shift = direction[:] @ to_world[:3]
            centres, radii = groups["centre"] @ along + shift, groups["radius"] * math.hypot(*along)
            depths += [(centres - radii).min(), (centres + radii).max()] if len(groups) else []
    low, high = min(depths, default=-1.0), max(depths, default=1.0)
    return (low + high) / 2, high - low


def _new_box(context: bpy.types.Context) -> bpy.types.Object:
    empty = bpy.data.objects.new(BOX_NAME, None)
    empty.empty_display_type, empty.show_in_front, empty.hide_render = "CUBE", True, True
    context.scene.collection.objects.link(empty)
    return empty


CLASSES = (DrawBox, ShowBox)
