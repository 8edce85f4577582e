"""The arrays of Blender's meshes, point clouds and hair curves, as an export needs them."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import bpy
import numpy as np

from ....common.arrays import Array, all_finite
from ....common.errors import Report
from ....common.records import Json
from ....formats import omit
from ....model.geometry import (
    FLAT,
    KINDS,
    NORMAL,
    PACKED_NORMAL,
    POSITION,
    Attribute,
    Geometry,
    Influences,
)
from ....model.passes.skins import NEUTRAL_BONE
from ...data import attributes, mesh_writer
from ...data.cached_meshes import LEVEL_COLORS
from ...data.gltf.unsigned import with_source_sign

Drawn = bpy.types.Mesh | bpy.types.PointCloud | bpy.types.Curves
_BLENDERS_OWN = {
    *("crease_vert", "crease_edge", "bevel_weight_vert", "bevel_weight_edge", "freestyle_edge"),
    *("freestyle_face", "sharp_edge", "uv_seam", "radius", LEVEL_COLORS),
}
_CURVE_SETTINGS = (
    *("handle_", "nurbs_", "tilt", "curve_type", "cyclic", "knots_mode", "normal_mode"),
    *("resolution", "surface_uv_coordinate"),
)
_LEAST_WEIGHT = 1e-4  # Blender's bones do not move a vertex whose weights add up to no more


def mesh_geometry(mesh: bpy.types.Mesh, origin: Json, report: Report) -> Geometry:
    """`origin` is what an import noted on the mesh, if anything."""
    found, grids = _attributes(mesh, mesh.uv_layers.keys(), report), origin.get("grids", {})
    for name in grids.keys() & found.keys():
        given, matrices = found[name], tuple(tuple(map(tuple, grid)) for grid in grids[name])
        if all(len(matrix) == KINDS[given.kind][1] for matrix in matrices):
            found[name] = Attribute(given.kind, given.domain, given.stored, grids=matrices)
    for name in found.keys() & origin.get("unsigned", ()):
        found[name] = replace(
            found[name], stored=with_source_sign(found[name].stored, name, origin)
        )
    geometry = Geometry(found, np.empty(0, np.int32), active=mesh_writer.active_attributes(mesh))
    is_in_face = np.zeros(len(mesh.edges), bool)
    if len(mesh.polygons):
        geometry.corners = corners_of(mesh)
        is_in_face.put(attributes.read(mesh.attributes[".corner_edge"]), True)
        if len(geometry.corners) != 3 * len(mesh.polygons):
            geometry.face_starts = attributes.face_starts(mesh)
            triangles = attributes.read_field(mesh.loop_triangles, "loops", "I", 3)
            geometry.triangulation = triangles.view(np.int32)
        came_without = origin and FLAT in found and found[FLAT].stored.all()
        if mesh.has_custom_normals or not came_without:
            found[NORMAL] = _normals(mesh, found.pop(PACKED_NORMAL, None))
    if np.count_nonzero(is_in_face) < len(is_in_face):
        geometry.loose_edges = attributes.read(mesh.attributes[".edge_verts"])[~is_in_face]
    return geometry


def point_geometry(data: bpy.types.PointCloud | bpy.types.Curves, report: Report) -> Geometry:
    """Hair curves become lines through their control points."""
    geometry = Geometry(_attributes(data, (), report), np.empty(0, np.int32))
    if isinstance(data, bpy.types.Curves):
        offsets = _curve_offsets(data)
        starts = np.delete(np.arange(offsets[-1], dtype=np.int32), offsets[1:] - 1)
        geometry.loose_edges = np.column_stack([starts, starts + 1])
        if "cyclic" in data.attributes:
            closing = np.column_stack([offsets[1:] - 1, offsets[:-1]])
            is_closed = attributes.read(data.attributes["cyclic"]).ravel() & (np.diff(offsets) > 2)
            geometry.loose_edges = np.vstack([geometry.loose_edges, closing[is_closed]])
    return geometry


def _curve_offsets(curves: bpy.types.Curves) -> Array:
    return attributes.read_field(curves.curve_offset_data, "value", "i4", 1).ravel()


def positions_of(data: Drawn | None) -> Array:
    found = data and data.attributes.get(POSITION)
    return np.nan_to_num(attributes.read(found)) if found else np.empty((0, 3), np.float32)


def corners_of(data: Drawn | None) -> Array:
    found = data and data.attributes.get(".corner_vert")
    return attributes.read(found).ravel() if found else np.empty(0, np.int32)


def normals_on(domain: str, mesh: bpy.types.Mesh) -> Array:
    """Return the normals that Blender shows, for each corner or for each vertex."""
    if domain == "CORNER":
        return attributes.corner_normals(mesh)
    normals = attributes.read_field(mesh.vertex_normals, "vector", "f4", 3)
    if mesh.has_custom_normals:
        normals[corners_of(mesh)] = attributes.corner_normals(mesh)
    return normals


def is_exported(attribute: str) -> bool:
    """Tell whether an attribute of this name is more than a setting of Blender's tools."""
    return attribute[:1] != "." and attribute not in _BLENDERS_OWN


def _attributes(data: Drawn, uv_maps: Collection[str], report: Report) -> dict[str, Attribute]:
    found = {}
    settings = _CURVE_SETTINGS if isinstance(data, bpy.types.Curves) else ()
    for attribute in data.attributes:
        if not is_exported(name := attribute.name) or name.startswith(settings):
            continue
        if (kind := attribute.data_type) == "INT16_2D" and name == PACKED_NORMAL:
            continue
        if kind not in KINDS:
            omit(f"attribute {name}", report)
            continue
        values = attributes.read(attribute)
        if not all_finite(values):
            values[~np.isfinite(values)] = 0
            report.note("Wrote zero for values that are not finite in", f"{data.name} ({name})")
        if (domain := attribute.domain) == "CURVE" and isinstance(data, bpy.types.Curves):
            domain, values = "POINT", values.repeat(np.diff(_curve_offsets(data)), axis=0)
        is_uv = name in uv_maps or (kind == "FLOAT2" and name.startswith("UVMap"))
        found[name] = Attribute("UV" if is_uv else kind, domain, values)
    return found


def _normals(mesh: bpy.types.Mesh, stored: Attribute | None) -> Attribute:
    if stored and stored.kind == "FLOAT_VECTOR":
        return replace(stored, kind="NORMAL")
    domain = "POINT" if mesh.normals_domain == "POINT" else "CORNER"
    return Attribute("NORMAL", domain, normals_on(domain, mesh))


class VertexWeights(NamedTuple):
    """An entry for each vertex in each of its vertex groups, in the order of the vertices."""

    vertex_count: int
    vertices: Array
    groups: Array
    weights: Array

    @classmethod
    def of(cls, mesh: bpy.types.Mesh) -> "VertexWeights":
        # Blender gives out weights only one at a time.
        entries = [(v.index, g.group, g.weight) for v in mesh.vertices for g in v.groups]
        vertices, groups, weights = np.array(entries, float).reshape(-1, 3).T
        return cls(len(mesh.vertices), vertices.astype(int), groups.astype(int), weights)

    def in_group(self, group: int) -> Array:
        """Return a column with each vertex's weight."""
        column, members = np.zeros((self.vertex_count, 1), np.float32), self.groups == group
        column[self.vertices[members], 0] = self.weights[members]
        return column

    def influences(self, bones: dict[int, str]) -> tuple[tuple[str, ...], Influences]:
        """Return the joints' names and their influences. `bones` are by their groups' numbers."""
        kept = np.isin(self.groups, list(bones)) & (self.weights > 0)
        vertices = self.vertices[kept]
        columns = np.arange(len(vertices)) - np.searchsorted(vertices, vertices)
        shape = (self.vertex_count, columns.max(initial=0) + 1)
        joints, weights = np.zeros(shape, np.uint16), np.zeros(shape, np.float32)
        joints[vertices, columns] = np.searchsorted(list(bones), self.groups[kept])
        weights[vertices, columns] = self.weights[kept]
        names = tuple(bones.values())
        if (still := weights.sum(axis=1) <= _LEAST_WEIGHT).any():
            joints[still], weights[still] = 0, 0
            joints[still, 0], weights[still, 0] = len(names), 1  # or glTF pulls them to the origin
            names += (NEUTRAL_BONE,)
        return names, Influences(joints, weights)
