"""Trace beams through a scene, and find the finest that reaches a sphere. Neither has a twin.

The records are those of src/lit_scene.h and the headers that it includes, which explain them.
"""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from .library import require


def _fields(kind: object, *names: str) -> list[tuple[str, object]]:
    return [(name, kind) for name in names]


RAY_OFFSET = np.dtype(_fields("3f4", "origin", "direction"))
RAY = np.dtype(
    _fields("3f4", "origin", "direction")
    + _fields(RAY_OFFSET, "across", "up")
    + _fields("f4", "start", "end", "spacing")
    + _fields("2f4", "cell_start")
)
MATERIAL = np.dtype(
    _fields("u4", "hides_front", "hides_back", "is_lit", "is_bumpy")
    + _fields("f4", "reflection_dimming", "ior", "blur")
)
LIGHT = np.dtype(
    _fields("3f4", "place")
    + _fields("u4", "is_sun", "is_blocked")
    + _fields("f4", "extent", "softness", "chances")
)
TRIANGLE = np.dtype([("corners", "f4", (3, 3)), ("slot", "u4")])
SHAPE = np.dtype(
    _fields("3f4", "low", "high")
    + _fields("u4", "first_triangle", "triangle_count")
    + _fields("i4", "first_normal")
)
COPY = np.dtype(
    _fields([("columns", "f4", (4, 3))], "to_world", "to_shape")
    + _fields("u4", "shape", "first_material", "material_count")
    + _fields("f4", "error")
)
BEAM_END = np.dtype(_fields("3f4", "centre") + _fields("f4", "radius", "footprint"))
BEAM = np.dtype(_fields(BEAM_END, "fine", "coarse"))
BEAM_NODE = np.dtype(_fields(BEAM, "bound") + _fields("u4", "second", "item"))

_USUAL_BEAMS = 32  # for each ray, at most. Room that stays unused is never touched.


class Tables(NamedTuple):
    """A scene with at least one copy. All are records, but for the float32 normals."""

    copies: Array
    shapes: Array
    triangles: Array
    normals: Array
    materials: Array
    lights: Array


def trace(
    rays: Array, tables: Tables, ambient_blur: float, sharp_blur: float
) -> tuple[Array, Array]:
    """Return the beams of the paths that begin with the rays, and a mask of the ambient ones."""
    inputs = [part for table in (rays, *tables) for part in (table, len(table))]
    room = _USUAL_BEAMS * len(rays)
    while True:
        beams, are_ambient = np.empty(room, BEAM), np.empty(room, bool)
        count = require().call(
            "kernel_trace_beams", beams, are_ambient, room, *inputs, ambient_blur, sharp_blur
        )
        if count <= room:
            return beams[:count], are_ambient[:count]
        room = count


def sort(beams: Array) -> Array:
    """Return the nodes of a tree over the beams."""
    nodes = np.empty(max(0, 2 * len(beams) - 1), BEAM_NODE)
    if len(beams):
        require().call("kernel_sort_beams", nodes, beams, len(beams))
    return nodes


def finest_footprints(nodes: Array, centres: Array, radii: Array, coarsest: Array) -> Array:
    """Return for each sphere the finest footprint that reaches it, or else `coarsest`.

    Either is rounded down, by at most a ninth.
    """
    footprints = np.array(coarsest, np.float32)
    if len(nodes):
        spheres = (np.ascontiguousarray(array, np.float32) for array in (centres, radii))
        require().call(
            "kernel_finest_footprints", footprints, *spheres, len(footprints), nodes, len(nodes)
        )
    return footprints
