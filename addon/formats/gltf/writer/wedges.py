"""Split vertices where their corners differ, since glTF has attributes only for vertices."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from ....common.arrays import Array, row_bytes
from ....model.geometry import Attribute, Geometry
from ....native import kernels

_NOISE = 0.01  # how far Blender's rounding parts the corners of a vertex that had one direction
_BLOCK = 1 << 14  # corners, so that temporaries stay in the processor's cache


class Wedges(NamedTuple):
    rows: dict[str, Array]  # each attribute's values, with a row for each wedge
    vertices: Array  # of each wedge
    of_corners: Array


def wedges_of(
    geometry: Geometry, attributes: dict[str, Attribute], noisy: Container[str]
) -> Wedges:
    """Find them. The `noisy` attributes are directions, which need not be exactly the same.

    A vertex is its own first wedge, so only corners on a seam cost more than a comparison.
    """
    corners, count = geometry.corners, geometry.vertex_count
    vertices = np.arange(count, dtype=np.int32)
    rows = {name: _values(each) for name, each in attributes.items() if each.domain == "POINT"}
    if len(rows) == len(attributes) or not len(corners):
        return Wedges(rows, vertices, corners)
    split = {n: _at_corners(a, geometry) for n, a in attributes.items() if a.domain != "POINT"}
    leaders = np.zeros(count, np.int32)  # the corner that each wedge has its values from
    leaders[corners] = np.arange(len(corners), dtype=np.int32)
    apart = np.zeros(len(corners), bool)
    for name, attribute in split.items():
        values = attribute.stored
        tolerance = _NOISE if name in noisy and values.dtype.kind == "f" else 0
        for start in range(0, len(corners), _BLOCK):
            block = slice(start, start + _BLOCK)
            led = values.take(leaders.take(corners[block]), axis=0)
            differs = np.abs(led - values[block]) > tolerance if tolerance else led != values[block]
            apart[start + np.flatnonzero(differs) // values.shape[1]] = True
    if len(seam := np.flatnonzero(apart)):
        table = [corners[seam], *(split[name].stored[seam] for name in sorted(split))]
        first, kinds = kernels.distinct_rows(np.hstack(list(map(row_bytes, table))))
        vertices = np.concatenate([vertices, corners[seam[first]]])
        leaders = np.concatenate([leaders, seam[first]])
        rows = {name: np.concatenate([each, each[vertices[count:]]]) for name, each in rows.items()}
        corners = corners.copy()
        corners[seam] = count + kinds
    rows |= {name: _values(attribute.take(leaders)) for name, attribute in split.items()}
    return Wedges({name: rows[name] for name in attributes}, vertices, corners)


def _at_corners(attribute: Attribute, geometry: Geometry) -> Attribute:
    if attribute.domain != "FACE":
        return attribute
    return attribute.take(np.repeat(np.arange(geometry.face_count), geometry.face_sizes()))


def _values(attribute: Attribute) -> Array:
    """Return its values, without wrapping integers that need more than 31 bits."""
    is_wide = attribute.kind == "INT" and attribute.stored.dtype.char in "ILlq"
    return (
        attribute.stored.astype(np.int64)
        if is_wide and not attribute.mapping
        else attribute.values()
    )
