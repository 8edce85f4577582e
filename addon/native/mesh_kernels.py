"""Short cuts for whole meshes. Each may decline, and its caller then goes the general way."""

import numpy as np

from ..common.arrays import Array
from .kernels import triangle_edges
from .library import available


def edges_in_place(
    corners: Array, vertex_count: int, corner_edges: Array, scratch: Array
) -> Array | None:
    """The edges of `kernels.triangle_edges`, given two arrays of an int32 for each corner."""
    if not (library := available()):
        return None
    corners, count = np.ascontiguousarray(corners, np.int32), len(corners)
    edges, ends = np.empty((count, 2), np.int32), np.zeros(vertex_count + 1, np.int32)
    arguments = (corner_edges, corners, count, vertex_count, ends, scratch)
    return edges[: library.call("kernel_edges", edges, *arguments)]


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
