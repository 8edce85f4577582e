"""The Paged Geometry tab of the 3D viewport's sidebar."""

import os
from contextlib import suppress

import bpy

from ...common.errors import UserError, counted
from ..data.cached_meshes import (
    any_cached,
    cached_objects,
    is_cached,
    mesh_of,
    point_count,
    triangle_count,
)
from ..data.saved_properties import link_of, settings_of
from ..detail import notices
from ..detail.purposes import follower
from ..proxy import caches
from . import detail_operators as operators
from .cache_operators import RebuildCache
from .labels import Icon, draw_rows, draw_wrapped
from .proxy_operators import MakeProxy

State = tuple[str, Icon]
_FRESHNESS: dict[str | None, State] = {
    "fresh": ("Up to date", "CHECKMARK"),
    "changed": ("Its source file has changed", "ERROR"),
    "missing": ("Its source file is missing", "QUESTION"),
    "none": ("It has no source file", "INFO"),
    None: ("Its source file has another date", "QUESTION"),
}


class Sidebar(bpy.types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Paged Geometry"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return any_cached()


class MainPanel(Sidebar):
    bl_idname = "VIEW3D_PT_paged_geometry"
    bl_label = "Paged Geometry"

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings = self.layout, settings_of(context.scene)
        meshes = [mesh for mesh in bpy.data.meshes if mesh.users and is_cached(mesh)]
        _draw_counts(layout, meshes, follower.added_triangles(), follower.added_points())
        layout.prop(settings, "follow_view")
        column = layout.column(align=True)
        column.prop(settings, "pixel_error")
        column.prop(settings, "triangle_limit")
        _draw_notes(layout, "Not refining", _by_reason(notices.not_refining | follower.obstacles()))
        _draw_notes(layout, "Last render or export", list(notices.warnings))


def _by_reason(reasons: dict[str, str]) -> list[str]:
    """Return a line for each reason, which names the first of the meshes that have it."""
    meshes: dict[str, list[str]] = {}
    for name, reason in sorted(reasons.items()):
        meshes.setdefault(reason, []).append(name)
    return [
        f"{first} and {counted(len(others), 'other')}: {reason}" if others else f"{first}: {reason}"
        for reason, (first, *others) in meshes.items()
    ]


def _draw_counts(
    layout: bpy.types.UILayout, meshes: list[bpy.types.Mesh], triangles: int = 0, points: int = 0
) -> None:
    """`triangles` and `points` are those that the viewport has added."""
    triangles += sum(map(triangle_count, meshes))
    points += sum(map(point_count, meshes))
    sizes = list(map(_full_size, meshes))
    all_triangles, all_points = sum(size[0] for size in sizes), sum(size[1] for size in sizes)
    box, bound = layout.box(), "up to " if any(link_of(mesh).erasures for mesh in meshes) else ""
    if all_triangles or not all_points:
        full = f"{bound}{all_triangles:,} tris"
        draw_rows(box, [("Loaded", f"{triangles:,} tris"), ("Full", full)])
    if all_points:
        full = f"{bound}{all_points:,} points"
        draw_rows(box, [("Loaded", f"{points:,} points"), ("Full", full)])


def _full_size(mesh: bpy.types.Mesh) -> tuple[int, int]:
    """Count the triangles and the points of a mesh's source, less what is erased."""
    link = link_of(mesh)
    if link.erasures:
        from ..proxy import links

        with suppress(UserError):
            if links.matches(mesh, cache := caches.open_cache(links.locate(mesh))):
                return links.paged_mesh(mesh, cache).full_size()
    return link.source_triangles, link.source_points or point_count(mesh)


def _draw_notes(layout: bpy.types.UILayout, title: str, notes: list[str]) -> None:
    if notes:
        box = layout.box()
        box.label(text=title, icon="ERROR")
        for note in notes:
            draw_wrapped(box, note)


class Section(Sidebar):
    bl_parent_id = MainPanel.bl_idname
    bl_options = {"DEFAULT_CLOSED"}


class BudgetPanel(Section):
    bl_idname = "VIEW3D_PT_paged_geometry_budget"
    bl_label = "Proxy Size"

    def draw(self, context: bpy.types.Context) -> None:
        column, settings = self.layout.column(align=True), settings_of(context.scene)
        for name in ("triangle_budget", "point_budget", "texture_budget"):
            column.prop(settings, name)
        column.operator(operators.SetBudget.bl_idname)


class RenderPanel(Section):
    bl_idname = "VIEW3D_PT_paged_geometry_render"
    bl_label = "Render"

    def draw(self, context: bpy.types.Context) -> None:
        column, settings = self.layout.column(align=True), settings_of(context.scene)
        column.prop(settings, "render_detail", text="")
        if settings.render_detail == "PIXELS":
            column.prop(settings, "render_pixels")
        self.layout.prop(settings, "render_strict")
        row = self.layout.row(align=True)
        row.operator(operators.FixDetail.bl_idname, text="Fix Detail...")
        if any(link_of(mesh_of(obj)).fixed for obj in cached_objects(context.selected_objects)):
            row.operator(operators.FixDetail.bl_idname, text="Release").triangle_budget = 0


class DetailPanel(Section):
    bl_idname = "VIEW3D_PT_paged_geometry_detail"
    bl_label = "Load Detail"

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        column = layout.column(align=True)
        column.operator(operators.Refine.bl_idname, text="Refine for View").target = "VIEW"
        column.operator(operators.Refine.bl_idname, text="Refine for Camera").target = "CAMERA"
        column.operator(operators.FullDetail.bl_idname, text="Full Detail for Selection")
        column.operator(operators.BackToProxy.bl_idname)
        column = layout.column(align=True)
        column.prop(settings_of(context.scene), "cursor_radius")
        column.operator(operators.RefineAtCursor.bl_idname)
        shown = any(link_of(mesh).show_levels for mesh in bpy.data.meshes if is_cached(mesh))
        levels = layout.operator(operators.ShowLevels.bl_idname, icon="COLOR", depress=shown)
        levels.show = not shown


class CachePanel(Section):
    bl_idname = "VIEW3D_PT_paged_geometry_cache"
    bl_label = "Cache"

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        if active := [mesh_of(obj) for obj in cached_objects(filter(None, [context.object]))]:
            layout.label(text=context.object.name, icon="OBJECT_DATA", translate=False)
            _draw_counts(layout, active)
            _draw_cache(layout, active[0])
        else:
            layout.label(text="The active object has no cache", icon="INFO")
            layout.operator(MakeProxy.bl_idname, text="Make Proxy...")


def _draw_cache(layout: bpy.types.UILayout, mesh: bpy.types.Mesh) -> None:
    name, (state, icon) = _cache_state(mesh)
    column = layout.column(align=True)
    column.label(text=name, icon="FILE_CACHE")
    column.label(text=state, icon=icon)
    row = layout.row(align=True)
    row.operator(operators.Relink.bl_idname, text="Relink...")
    row.operator(operators.MakeLocal.bl_idname)
    if _is_outdated(mesh):
        layout.label(text="A rebuild gives better proxies", icon="INFO")
        layout.operator(RebuildCache.bl_idname)


def _cache_state(mesh: bpy.types.Mesh) -> tuple[str, State]:
    from ..proxy import freshness, links

    path = links.locate(mesh)
    try:
        cache = caches.open_cache(path)
    except UserError:
        return path.name, ("Damaged" if os.path.exists(path) else "Not found: relink it", "CANCEL")
    if not links.has_same_source(mesh, cache):
        return path.name, ("Built again: relink it", "ERROR")
    return path.name, _FRESHNESS[freshness.at_a_glance(cache)]


def _is_outdated(mesh: bpy.types.Mesh) -> bool:
    from ..proxy import links

    with suppress(UserError):
        return caches.open_cache(links.locate(mesh)).is_outdated
    return False


CLASSES = (MainPanel, BudgetPanel, RenderPanel, DetailPanel, CachePanel)
