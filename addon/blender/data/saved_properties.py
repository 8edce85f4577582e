"""What is saved in a .blend. Later releases must keep reading these names."""

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from ...common.options import DEFAULT_TEXTURE_BUDGET
from ...common.requests import ImportRequest


class CacheLink(bpy.types.PropertyGroup):
    """A mesh's link to its cache. proxy/links.py reads and writes it."""

    path: StringProperty(name="Cache", description="Empty if the mesh has no cache")
    relative_path: StringProperty(description="From the folder that the .blend was saved in")
    number: IntProperty(description="Among the cache's meshes", min=0)
    source_name: StringProperty(description="The mesh's label in the cache")
    source_slots: StringProperty(description="Its materials' labels in the cache, as a JSON list")
    digest: StringProperty(description="Identifies the mesh's content and levels in the cache")
    source_digest: StringProperty(description="Identifies its content alone")
    source_triangles: IntProperty(name="Source Triangles")
    source_points: IntProperty(name="Source Points")
    proxy: StringProperty(description="The cut that is saved and returned to, as packed bits")
    shown: StringProperty(description="The cut that the mesh holds now")
    fixed: BoolProperty(description="The mesh as it is, and no more detail, goes into every output")
    before_editing: StringProperty(description="The cut to return to when its mode is left")
    before_use: StringProperty(description="The cut to return to when nothing reads its surface")
    reduced: BoolProperty(description="That cut is less than full detail")
    slots: StringProperty(description="Where the source's material slots are now, as JSON")
    stamp: StringProperty(description="Checksums of the mesh as it was loaded")
    normals: StringProperty(description="The kind of normals that it gets", default="EDITABLE")
    fast_by_choice: BoolProperty(description="Fast normals were asked for, and not a past default")
    units: FloatProperty(description="Its own units in one of the cache's", default=1)
    transform: StringProperty(description="The matrix that was applied to it since, as JSON")
    flipped: BoolProperty(description="Its faces were turned over, as applying a mirror does")
    shading: StringProperty(description="SMOOTH or FLAT, if all of it was shaded so")
    erasures: StringProperty(description="The boxes that were erased from it, as JSON")
    part: StringProperty(description="Identifies the erasure by which it was separated")
    proxy_triangles: IntProperty(description="The proxy's share of the budget")
    proxy_vertices: IntProperty(description="At least its share of the point budget")
    file: PointerProperty(type=bpy.types.CacheFile, description="Lists it as an external file")
    packable: PointerProperty(type=bpy.types.Volume, description="Has Pack Resources carry it")
    original: PointerProperty(
        type=bpy.types.Mesh, description="The mesh that it is a substitute for"
    )
    temporary: BoolProperty(description="It is a substitute only for the length of an output")
    lent_name: StringProperty(description="The name that it has taken from that mesh")
    whole: BoolProperty(description="It has no cache, but counts against the budget")
    show_levels: BoolProperty(name="Level Colors")


class SceneSettings(bpy.types.PropertyGroup):
    proxied: StringProperty(
        description="The digests of the meshes that this file has shown at reduced detail",
        options={"HIDDEN"},
    )
    locked_interface: BoolProperty(
        description="Lock Interface is on only so that renders can refine", options={"HIDDEN"}
    )
    follow_view: BoolProperty(
        name="Follow View",
        description="Load detail for what you look at, whenever the view stops moving. It is not "
        "saved",
        default=True,
    )
    # Stored under another name, since earlier releases saved `render_strict` as off.
    accepts_outdated: BoolProperty(options={"HIDDEN"})
    render_strict: BoolProperty(
        name="Require Caches",
        description="Require caches to be up to date: stop a render, a bake or an export if a "
        "source file has changed. A missing or damaged cache always stops them",
        default=True,
        get=lambda self: not self.accepts_outdated,
        set=lambda self, value: setattr(self, "accepts_outdated", not value),
    )
    triangle_budget: IntProperty(
        name="Triangles",
        description="The most triangles for all proxies together, counting every copy. 0 is all",
        default=1_000_000,
        min=0,
    )
    point_budget: IntProperty(
        name="Points",
        description="The most points for all point clouds together, counting every copy. 0 is all",
        min=0,
    )
    texture_budget: IntProperty(
        name="Textures (MB)",
        description="Memory for the proxies' textures. The view may add as much again. 0 is no "
        "limit",
        default=DEFAULT_TEXTURE_BUDGET,
        min=0,
    )
    pixel_error: FloatProperty(
        name="Pixel Error",
        description="How many pixels the surface may be off by in the viewport. Lower loads more "
        "detail",
        default=2,
        min=0.01,
        soft_max=16,
        subtype="PIXEL",
    )
    cursor_radius: FloatProperty(
        name="Radius",
        description="How far from the 3D cursor to load full detail",
        default=1,
        min=0,
        subtype="DISTANCE",
    )
    triangle_limit: IntProperty(
        name="Max Triangles",
        description="The viewport stops adding detail at this many triangles or points. 0 is no "
        "limit",
        default=10_000_000,
        min=0,
    )
    render_detail: EnumProperty(
        name="Detail",
        description="How much detail proxies get in a render",
        items=(
            ("PIXELS", "What the Camera Sees", "Load the detail that each frame needs", 0),
            ("FULL", "Full", "Load every triangle", 1),
            ("VIEWPORT", "As Shown", "Render the proxies, without loading detail", 2),
        ),
    )
    render_pixels: FloatProperty(
        name="Pixel Error",
        description="How many pixels the surface may be off by in a render. Lower loads more "
        "detail",
        default=0.5,
        min=0.01,
        soft_max=8,
        subtype="PIXEL",
    )


def link_of(mesh: bpy.types.Mesh) -> CacheLink:
    link: CacheLink = mesh.paged_geometry  # type: ignore[attr-defined]
    return link


def settings_of(scene: bpy.types.Scene) -> SceneSettings:
    settings: SceneSettings = scene.paged_geometry  # type: ignore[attr-defined]
    return settings


def keep_budgets(scene: bpy.types.Scene, request: ImportRequest) -> None:
    """Those that an import was given become the scene's."""
    for name in ("triangle_budget", "point_budget"):
        if budget := getattr(request, name):
            setattr(settings_of(scene), name, budget)
