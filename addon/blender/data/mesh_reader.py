"""Read a Blender mesh's arrays, exactly."""

import bpy
import numpy as np

from ...common.arrays import Array, all_finite, row_bytes
from ...common.errors import Report
from ...model.geometry import (
    FLAT,
    KINDS,
    NORMAL,
    POSITION,
    PROXY_NORMAL,
    RADIANCE,
    Attribute,
    Edges,
    Geometry,
)
from ...native import kernels
from ...pgeo.hierarchy import note_omission
from . import attributes, degenerate, mesh_writer
from .cached_meshes import LEVEL_COLORS
from .custom_properties import metadata_of


def geometry_of(mesh: bpy.types.Mesh, report: Report) -> Geometry:
    """Only what a cache cannot hold is changed, with a warning."""
    edges = Edges(_integers(mesh, ".edge_verts", 2), _integers(mesh, ".corner_edge", 1).ravel())
    geometry = Geometry(
        _attributes(mesh, report),
        _integers(mesh, ".corner_vert", 1).ravel(),
        face_starts=attributes.face_starts(mesh),
        edges=edges,
        active=mesh_writer.active_attributes(mesh),
        metadata=metadata_of(mesh),
    )
    if sound := degenerate.has_sound_edges(geometry, edges):  # Blender finds normals along them
        geometry.attributes |= _normals(mesh, geometry.attributes)
    for name, column in geometry.attributes.items():
        if not all_finite(column.stored):
            column.stored[~np.isfinite(column.stored)] = 0
            report.note("Stored zero for values that are not finite in", f"{mesh.name} ({name})")
    if broken := not sound or degenerate.is_degenerate(geometry, edges):
        report.note("Mended degenerate faces or edges in", mesh.name)
        geometry = degenerate.mended(geometry, edges)

    _find_loose_edges(geometry)
    if len(geometry.corners) == 3 * geometry.face_count:
        geometry.face_starts = None
    else:
        geometry.triangulation = _triangulate(geometry) if broken else _triangulation(mesh)
    return geometry


def _integers(mesh: bpy.types.Mesh, name: str, width: int) -> Array:
    if name not in mesh.attributes:
        return np.empty((0, width), np.int32)
    return attributes.read(mesh.attributes[name])


def _attributes(mesh: bpy.types.Mesh, report: Report) -> dict[str, Attribute]:
    found = {POSITION: Attribute("FLOAT_VECTOR", "POINT", np.empty((0, 3), np.float32))}
    for attribute in mesh.attributes:
        name = attributes.name_of(attribute)
        if attribute.data_type not in KINDS:
            note_omission("text attributes", report)
        elif not name.startswith(".") and name != LEVEL_COLORS:
            kind = "UV" if name in mesh.uv_layers else attribute.data_type
            if name == RADIANCE and kind == "FLOAT_COLOR":  # as it is kept before Blender 5.3
                kind = "FLOAT4"
            found[name] = Attribute(kind, attribute.domain, attributes.read(attribute))
    return found


def _find_loose_edges(geometry: Geometry) -> None:
    edges = geometry.all_edges()
    loose = np.ones(len(edges.vertices), bool)
    loose[edges.of_corners] = False
    geometry.loose_edges = edges.vertices[loose]
    if not len(loose):  # attributes are left behind when the edges are deleted
        geometry.attributes = {n: a for n, a in geometry.attributes.items() if a.domain != "EDGE"}


def _triangulation(mesh: bpy.types.Mesh) -> Array:
    return attributes.read_field(mesh.loop_triangles, "loops", "I", 3).view(np.int32)


def _triangulate(geometry: Geometry) -> Array:
    """As Blender would, had it held these faces."""
    scratch = bpy.data.meshes.new("Meshopt glTF scratch")
    try:
        mesh_writer.fill(scratch, geometry, "IGNORE")
        return _triangulation(scratch)
    finally:
        bpy.data.meshes.remove(scratch)


def _normals(mesh: bpy.types.Mesh, found: dict[str, Attribute]) -> dict[str, Attribute]:
    """The shading as vectors, wherever a simplified mesh could not work it out for itself."""
    sharp, flat = found.get("sharp_edge"), found.get(FLAT)
    if not len(mesh.loops):
        return {}
    if not mesh.has_custom_normals:
        if flat and flat.stored.all():
            return {}
        if not ((sharp and sharp.stored.any()) or _has_split_vertices(found[POSITION])):
            return {}
    name = NORMAL if mesh.has_custom_normals else PROXY_NORMAL
    return {name: Attribute("NORMAL", "CORNER", attributes.corner_normals(mesh))}


def _has_split_vertices(positions: Attribute) -> bool:
    """Vertices at one place make a hard edge, which a cut would weld and so smooth over."""
    distinct, _ = kernels.distinct_rows(row_bytes(positions.stored))
    return len(distinct) < len(positions.stored)
