"""Split a primitive by UDIM tile, since a glTF texture is one image."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ....common.arrays import Array
from ....native import build_kernels, kernels
from .parts import Part

_OVERHANG = 1e-4  # by which a face may cross a tile's edge and stay whole
_COLUMNS, _ROWS = 10, 100


def split_by_tile(part: Part, default_uv_map: str) -> Iterator[Part]:
    material = part.slot.material
    name = material and material.tiles and (material.tiled_by or default_uv_map)
    if (
        not (material and name and name in part.uvs)
        or part.elements is None
        or part.elements.shape[1] != 3
    ):
        yield part
        return
    for axis, last in enumerate((_COLUMNS, _ROWS)):
        along = _places(part, name)[..., axis]
        for edge in range(max(1, int(along.min()) + 1), min(last, int(np.ceil(along.max())))):
            part = _cut(part, _places(part, name)[..., axis] - edge)
    columns, rows = np.floor(_places(part, name).mean(axis=1)).astype(int).T
    numbers = 1001 + columns.clip(0, _COLUMNS - 1) + _COLUMNS * rows
    assert part.elements is not None
    for number in np.unique(numbers).tolist():
        used, elements = build_kernels.compact(
            np.ascontiguousarray(part.elements[numbers == number])
        )
        tile = part.with_rows(functools.partial(kernels.gather, indices=used))
        slot = part.slot._replace(material=material.tiles.get(number, material))
        yield replace(tile, slot=slot, elements=elements, is_ordered=False)


def _places(part: Part, name: str) -> Array:
    """Return the UVs of each triangle's corners, with V running up as tiles are numbered."""
    places: Array = part.uvs[name][part.elements] * (1, -1) + (0, 1)
    if (material := part.slot.material) and (mapping := material.tile_mapping) is not None:
        places = places @ mapping[:, :2].T + mapping[:, 2]
    return places


def _cut(part: Part, distances: Array) -> Part:
    """Cut into three each triangle whose corners' distances from a line have both signs."""
    assert part.elements is not None
    crossing = (distances.min(axis=1) < -_OVERHANG) & (distances.max(axis=1) > _OVERHANG)
    if not crossing.any():
        return part
    beyond = distances[crossing] > 0
    alone = (beyond == (beyond.sum(axis=1, keepdims=True) == 1)).argmax(axis=1)
    order = (alone[:, None] + (0, 1, 2)) % 3
    tip, left, right = np.take_along_axis(part.elements[crossing], order, axis=1).T
    at_tip, *at_ends = np.take_along_axis(distances[crossing], order, axis=1).T
    shares = np.concatenate([at_tip / (at_tip - at_end) for at_end in at_ends])[:, None]
    starts, ends = np.tile(tip, 2), np.concatenate([left, right])

    def nearest(rows: Array) -> Array:
        return np.concatenate([rows, np.where(shares < 0.5, rows[starts], rows[ends])])

    def blended(rows: Array) -> Array:
        if rows.dtype.kind != "f":
            return nearest(rows)
        return np.concatenate(
            [rows, rows[starts] + shares * (rows[ends] - rows[starts])], dtype=rows.dtype
        )

    on_left, on_right = np.arange(len(starts)).reshape(2, -1) + len(part.positions)
    pieces = ((tip, on_left, on_right), (on_left, left, right), (on_left, right, on_right))
    elements = np.vstack([part.elements[~crossing], *map(np.column_stack, pieces)])
    return replace(part.with_rows(blended, nearest), elements=elements.astype(np.int32))
