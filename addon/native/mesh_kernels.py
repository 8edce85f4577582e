"""Short cuts for whole meshes. Each may decline, and its caller then goes the general way."""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from .kernels import triangle_edges
from .library import available, require


class Surface(NamedTuple):
    """The contiguous arrays from which Blender works out a mesh's automatic normals."""

    positions: Array
    corners: Array
    corner_edges: Array
    face_starts: Array | None  # None if every face is a triangle
    flat_faces: Array | None
    sharp_edges: Array


def encode_normals(
    surface: Surface, normals: Array, at_corners: bool, out: Array, scratch: Array
) -> None:
    """Fill `out` with Blender's (corners, 2) int16 form of the normals of corners or of vertices.

    Edges across which the normals differ are added to `surface.sharp_edges`. `scratch` has an
    int32 for each corner. This needs the library, because its twin is Blender's own
    `normals_split_custom_set`.
    """
    positions, corners, corner_edges, face_starts, flat_faces, sharp_edges = surface
    face_count = len(corners) // 3 if face_starts is None else len(face_starts)
    require().call(
        "kernel_encode_normals",
        *(out, scratch, sharp_edges, len(sharp_edges), normals, at_corners),
        *(positions, len(positions)),
        *(corners, corner_edges, len(corners), face_starts, flat_faces, face_count),
    )


def prepare_to_fill(memory: Array) -> None:
    """Make it cheaper to fill a large contiguous array that numpy did not allocate."""
    if library := available():
        library.call("kernel_prepare_to_fill", memory, memory.nbytes)


def is_one_surface(corners: Array, vertex_count: int) -> bool:
    """Whether it is known that no two surfaces of a triangle list share an edge or a vertex.

    Borders that meet in a vertex count as one surface.
    """
    if not (library := available()):
        return False
    count, corner_edges = len(corners), triangle_edges(corners, vertex_count)[1]
    scratch = np.zeros(2 * count + 2 * vertex_count, np.int32)
    return bool(
        library.call("kernel_is_one_surface", corners, corner_edges, count, vertex_count, scratch)
    )
