"""Fill a Blender mesh from geometry."""

import bpy
import numpy as np

from ... import native
from ...common.options import Normals
from ...model.geometry import (
    FLAT,
    KINDS,
    MATERIAL,
    NORMAL,
    PACKED_NORMAL,
    POSITION,
    Attribute,
    Geometry,
)
from ...model.names import Namespace
from ...native import kernels
from .. import compat
from . import attributes, editable_normals

_TYPES = compat.attribute_types()
# The attributes that Blender looks up by name. One of another type or domain would crash it.
_BUILT_IN = {
    POSITION: ("FLOAT_VECTOR", "POINT"),
    MATERIAL: ("INT", "FACE"),
    FLAT: ("BOOLEAN", "FACE"),
    "sharp_edge": ("BOOLEAN", "EDGE"),
    attributes.SEAM: ("BOOLEAN", "EDGE"),
}
_STORED_NORMALS = {
    ("INT16_2D", "CORNER"),
    *(("FLOAT_VECTOR", d) for d in ("POINT", "FACE", "CORNER")),
}
_SHARP_ANGLE = np.radians(30)


def clear(mesh: bpy.types.Mesh) -> None:
    """`clear_geometry` would free its vertex groups too, and its animation, which then crashes."""
    import bmesh  # it exists only once bpy is imported

    bmesh.new().to_mesh(mesh)


def fill(mesh: bpy.types.Mesh, geometry: Geometry, normals: Normals) -> None:
    """`mesh` must be empty."""
    mesh.vertices.add(geometry.vertex_count)
    attributes.convert_into(mesh, POSITION, "FLOAT_VECTOR", geometry.attributes[POSITION])
    _add_topology(mesh, geometry)

    names, others = Namespace(*_BUILT_IN, PACKED_NORMAL), {}
    for name, attribute in geometry.attributes.items():
        if name in (POSITION, PACKED_NORMAL) or name.startswith("."):
            continue
        if _BUILT_IN.get(name) == (attribute.kind, attribute.domain):
            _write(mesh, name, attribute, geometry)
        else:
            others[names.claim(name or "Attribute")] = attribute
    if geometry.face_count:  # before the others, so that its scratch adds less to the peak
        _set_normals(mesh, geometry, normals)
    for name, attribute in others.items():
        _write(mesh, name, attribute, geometry)
    activate(mesh, _default_colors(geometry) | geometry.active)  # last: 4.2 keeps some by index
    mesh.update()


def _add_topology(mesh: bpy.types.Mesh, geometry: Geometry) -> None:
    """Blender takes finished edges in a millisecond, and takes most of an import to find them."""
    if not (geometry.face_count or len(geometry.loose_edges) or geometry.edges):
        return
    if geometry.face_count:
        mesh.loops.add(len(geometry.corners))
    if not _add_edges_in_place(mesh, geometry):
        edges, of_corners = geometry.all_edges()
        if geometry.face_count:
            attributes.write(mesh, ".corner_edge", "INT", "CORNER", of_corners)
        del of_corners
        mesh.edges.add(len(edges))
        attributes.write(mesh, ".edge_verts", "INT32_2D", "EDGE", edges)
        del edges
    if geometry.face_count:
        attributes.write(mesh, ".corner_vert", "INT", "CORNER", geometry.corners)
        mesh.polygons.add(geometry.face_count)
        mesh.polygons.foreach_set("loop_start", geometry.starts().view(np.uintc))


def _add_edges_in_place(mesh: bpy.types.Mesh, geometry: Geometry) -> bool:
    """Find a large triangle mesh's edges in Blender's own arrays. Return False for any other."""
    if geometry.edges or geometry.face_starts is not None or len(geometry.loose_edges):
        return False
    corners = np.ascontiguousarray(geometry.corners, np.int32)
    of_corners = attributes.memory_of(mesh, ".corner_edge", "INT", "CORNER", len(corners))
    scratch = attributes.memory_of(mesh, ".corner_vert", "INT", "CORNER", len(corners))
    if of_corners is None or scratch is None or not native.available():
        return False
    mesh.edges.add(
        count := kernels.number_edges(corners, geometry.vertex_count, of_corners, scratch)
    )
    with attributes.filling(mesh, ".edge_verts", "INT32_2D", "EDGE", count) as edges:
        kernels.edge_vertices(corners, attributes.peek(mesh.attributes[".corner_edge"]), edges)
    return True


def _write(mesh: bpy.types.Mesh, name: str, attribute: Attribute, geometry: Geometry) -> None:
    only_loose = geometry.vertex_count and not geometry.face_count
    if attribute.kind == "UV" and attribute.domain == "POINT" and not only_loose:
        attributes.convert_into(mesh, name, "FLOAT2", attribute, geometry.corners)
        return
    if name == MATERIAL or attribute.kind == "INT8":
        limits = (0, 32767) if name == MATERIAL else (-128, 127)
        attribute = Attribute(attribute.kind, attribute.domain, attribute.values().clip(*limits))
    kind = {"UV": "FLOAT2", "NORMAL": "FLOAT_VECTOR"}.get(attribute.kind, attribute.kind)
    if kind in _TYPES:
        attributes.convert_into(mesh, name, kind, attribute)
    else:  # from a cache that a later Blender wrote
        kind = {"FLOAT4": "FLOAT_COLOR", "INT16_2D": "INT32_2D"}[kind]
        attributes.write(
            mesh, name, kind, attribute.domain, attribute.values().astype(KINDS[kind][0])
        )


def active_attributes(mesh: bpy.types.Mesh) -> dict[str, str]:
    """Which attributes are active, as in `Geometry.active`."""
    uv_maps, colors = mesh.uv_layers, mesh.color_attributes
    found = {
        "uv": uv_maps.active and uv_maps.active.name,
        "render_uv": next((uv_map.name for uv_map in uv_maps if uv_map.active_render), None),
        "color": colors.active_color_name,
        "render_color": colors.default_color_name,
    }
    return {role: name for role, name in found.items() if name}


def tool_attributes(mesh: bpy.types.Mesh) -> dict[str, str]:
    """The further roles that tools give to attributes, and that a cache does not store."""
    found: dict[str, bpy.types.MeshUVLoopLayer | bpy.types.Attribute | None] = {
        "clone_uv": mesh.uv_layer_clone,
        "stencil_uv": mesh.uv_layer_stencil,
        "attribute": mesh.attributes.active,
    }
    return {role: layer.name for role, layer in found.items() if layer}


def activate(mesh: bpy.types.Mesh, active: dict[str, str]) -> None:
    """Give attributes their roles. The first UV map has those that are not given."""
    uv_maps, colors = mesh.uv_layers, mesh.color_attributes
    if active.get("attribute", "") in mesh.attributes:
        mesh.attributes.active = mesh.attributes[active["attribute"]]
    if uv_maps:
        uv_maps.active_index = max(0, uv_maps.find(active.get("uv", "")))
        uv_maps[max(0, uv_maps.find(active.get("render_uv", "")))].active_render = True
    if active.get("clone_uv", "") in uv_maps:
        mesh.uv_layer_clone = uv_maps[active["clone_uv"]]
    if active.get("stencil_uv", "") in uv_maps:
        mesh.uv_layer_stencil = uv_maps[active["stencil_uv"]]
    if colors and "color" in active:
        colors.active_color_index = max(0, colors.find(active["color"]))
        colors.render_color_index = max(0, colors.find(active.get("render_color", "")))


def _default_colors(geometry: Geometry) -> dict[str, str]:
    names = [name for name, a in geometry.attributes.items() if a.kind.endswith("_COLOR")]
    if names and ("color" in geometry.active or not names[0].startswith("_")):  # else it is data
        return dict.fromkeys(("color", "render_color"), names[0])
    return {}


def has_fast_normals(mesh: bpy.types.Mesh) -> bool:
    """Return whether the mesh's custom normals are plain vectors, which follow no edit."""
    stored: bpy.types.Attribute | None = mesh.attributes.get(PACKED_NORMAL)
    return stored is not None and stored.data_type == "FLOAT_VECTOR"


def _set_normals(mesh: bpy.types.Mesh, geometry: Geometry, how: Normals) -> None:
    normals, packed = map(geometry.attributes.get, (NORMAL, PACKED_NORMAL))
    if normals is None or normals.kind != "NORMAL" or normals.domain not in ("POINT", "CORNER"):
        return
    if how == "IGNORE":
        if normals.domain == "CORNER" and not packed:  # welding has hidden the hard edges
            mesh.set_sharp_from_angle(angle=_SHARP_ANGLE)
    elif packed and (packed.kind, packed.domain) in _STORED_NORMALS and compat.NORMALS_AS_ATTRIBUTE:
        attributes.write(mesh, PACKED_NORMAL, packed.kind, packed.domain, packed.values())
    elif how == "FAST" and compat.NORMALS_AS_ATTRIBUTE and FLAT not in geometry.attributes:
        # This kind has no value that leaves a flat face's normal to Blender.
        attributes.convert_into(mesh, PACKED_NORMAL, "FLOAT_VECTOR", normals)
    else:
        editable_normals.write(mesh, geometry, normals)
