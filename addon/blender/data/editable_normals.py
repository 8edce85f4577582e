"""Give a mesh the kind of custom normals that follow edits and deformation.

Blender stores them relative to the faces round each corner. Its own call to encode them takes
several times as long as all the rest of an import, so the native library does it where it can.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy
import numpy as np

from ... import native
from ...common.arrays import Array
from ...model.geometry import FLAT, PACKED_NORMAL, POSITION, Attribute, Edges, Geometry
from ...native import mesh_kernels
from .. import compat
from . import attributes

SHARP = "sharp_edge"


def write(mesh: bpy.types.Mesh, geometry: Geometry, normals: Attribute) -> None:
    """Set the normals of the vertices or corners of a mesh that was just filled with `geometry`.

    A zero normal is left to Blender. Edges across which the normals differ become sharp.
    """
    if can_encode():
        _encode(mesh, geometry, normals)
    elif normals.domain == "POINT" and FLAT not in geometry.attributes:
        mesh.normals_split_custom_set_from_vertices(compat.normals_argument(normals.values()))
    else:  # the call for vertices would smooth a flat face whose normals are zero
        normals = normals.take(geometry.corners) if normals.domain == "POINT" else normals
        mesh.normals_split_custom_set(compat.normals_argument(normals.values()))


def can_encode() -> bool:
    """Tell whether the library can encode normals, and this Blender can take the result."""
    return compat.NORMALS_AS_ATTRIBUTE and native.available() is not None


def codes_of(positions: Array, corners: Array, edges: Edges, normals: Array) -> Array:
    """Return the attribute that holds these vertex normals, for triangles with no sharp edge."""
    is_sharp, codes = np.zeros(len(edges.vertices), bool), np.empty((len(corners), 2), np.int16)
    surface = mesh_kernels.Surface(positions, corners, edges.of_corners, None, None, is_sharp)
    mesh_kernels.encode_normals(surface, normals, False, codes, np.empty_like(corners))
    return codes


def _encode(mesh: bpy.types.Mesh, geometry: Geometry, normals: Attribute) -> None:
    count, at_corners = len(geometry.corners), normals.domain == "CORNER"
    with attributes.filling(mesh, PACKED_NORMAL, "INT16_2D", "CORNER", count) as codes:
        surface = _surface_of(mesh, geometry)
        with _scratch(mesh, surface.corners) as scratch:
            mesh_kernels.encode_normals(surface, normals.values(), at_corners, codes, scratch)
    if at_corners and surface.sharp_edges.any():
        attributes.write(mesh, SHARP, "BOOLEAN", "EDGE", surface.sharp_edges)


@contextmanager
def _scratch(mesh: bpy.types.Mesh, corners: Array) -> Iterator[Array]:
    """Lend an int32 for each corner.

    A large mesh lends its own copy of `corners`, since restoring that is quicker than first
    touching as much new memory.
    """
    lent = attributes.memory_of(mesh, ".corner_vert", "INT", "CORNER", len(corners))
    if lent is None:
        yield np.empty_like(corners)
        return
    try:
        yield lent
    finally:
        lent[:, 0] = corners


def _surface_of(mesh: bpy.types.Mesh, geometry: Geometry) -> mesh_kernels.Surface:
    """Return the mesh's arrays, which are good until it next changes."""
    starts, sharp_edges = geometry.face_starts, _mask(mesh, SHARP)
    return mesh_kernels.Surface(
        positions=attributes.peek(mesh.attributes[POSITION]),
        corners=np.ascontiguousarray(geometry.corners, np.int32),
        corner_edges=attributes.peek(mesh.attributes[".corner_edge"]),
        face_starts=None if starts is None else np.ascontiguousarray(starts, np.int32),
        flat_faces=_mask(mesh, FLAT),
        sharp_edges=np.zeros(len(mesh.edges), bool) if sharp_edges is None else sharp_edges,
    )


def _mask(mesh: bpy.types.Mesh, name: str) -> Array | None:
    return attributes.read(mesh.attributes[name]) if name in mesh.attributes else None
