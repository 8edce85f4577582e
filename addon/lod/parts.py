"""Tell the simplifier how to read a mesh's rows, and where the mesh stands among those it meets."""

import functools
from collections.abc import Container, Sequence

import numpy as np

from ..common.arrays import Array
from ..model.geometry import FLAT, MATERIAL, Mapping
from .columns import Column, offsets

_FIELD = np.dtype(
    [
        *((name, "<i4") for name in ("type", "offset", "width")),
        ("columns", "<i4", 4),
        ("unused", "<i4"),
        *((name, "<f8", 4) for name in ("scale", "shift")),
    ]
)
_ABSENT = (0,) * 7
_LETTERS = dict(zip(("i1", "u1", "b1", "i2", "u2", "i4", "u4", "f4"), "bBBhHiIf", strict=True))
_SLOTS = 256  # later ones count as textured

# As `Part` in native/src/part.h.
PART = np.dtype(
    [
        *((name, _FIELD) for name in ("position", "normal", "color")),
        ("uv", _FIELD, 2),
        *((name, _FIELD) for name in ("material", "flat")),
        *((name, "<u4") for name in ("row_size", "position_size", "has_srgb_colors")),
        ("scale", "<f4"),
        ("untextured", "u1", _SLOTS // 8),
        *((name, "<f8", (3, 4)) for name in ("to_shared", "from_shared")),
    ]
)


def part_of(columns: Sequence[Column], active: dict[str, str], textured: Sequence[bool]) -> Array:
    """A table of one record. `textured` tells for each slot whether its material reads UVs."""
    rendered = active.get("render_uv"), active.get("render_color")
    return _part_of(tuple(columns), rendered, tuple(textured))


def weighed_columns(
    columns: Sequence[Column], rendered: Container[str | None]
) -> tuple[list[Column], list[Column]]:
    """Return the UV maps and the colours whose look the simplifier keeps, rendered ones first."""
    ordered = sorted(columns, key=lambda column: column.name not in rendered)
    uv_maps = [column for column in ordered if column.kind == "UV"]
    colors = [column for column in ordered if column.kind.endswith("_COLOR")]
    return uv_maps[:2], colors[:1]


@functools.lru_cache(256)  # thousands of meshes may have the same
def _part_of(
    columns: tuple[Column, ...], rendered: tuple[str | None, ...], textured: tuple[bool, ...]
) -> Array:
    uv_maps, colors = weighed_columns(columns, rendered)
    normals = [column for column in columns if column.kind == "NORMAL"]
    materials, flats = (
        [column for column in columns if (column.name, column.domain) == (name, "FACE")]
        for name in (MATERIAL, FLAT)
    )
    *starts, row_size = offsets(list(columns))
    position, normal, color, *uv, material, flat = [
        _field(found[0], starts[columns.index(found[0])], width) if found else _ABSENT
        for found, width in zip(
            (columns, normals, colors, uv_maps, uv_maps[1:], materials, flats),
            (3, 3, 4, 2, 2, 1, 1),
            strict=True,
        )
    ]
    slots = [*textured] or [False]
    bits = np.packbits([not own for own in (slots + slots[-1:] * _SLOTS)[:_SLOTS]], None, "little")
    is_srgb, same = bool(colors) and colors[0].kind == "BYTE_COLOR", np.eye(3, 4)
    fields = position, normal, color, uv, material, flat
    part = np.array([(*fields, row_size, columns[0].size, is_srgb, 1, bits, same, same)], PART)
    part.flags.writeable = False
    return part


def _field(column: Column, offset: int, width: int) -> tuple[object, ...]:
    mapping = column.mapping or Mapping.scaling(column.components)
    # Adding zero makes -0.0 and 0.0, which are one to the cache above, give the same bytes.
    picks, scale, shift = ([v + 0 for v in (*values, 0, 0, 0)][:4] for values in mapping)
    return (
        ord(_LETTERS[column.type]),
        offset,
        min(width, len(mapping.columns)),
        picks,
        0,
        scale,
        shift,
    )


def row_size_of(parts: Array) -> int:
    """Return the width of their widest vertex table, in bytes."""
    return int(parts["row_size"].max())


def placed(part: Array, matrix: Array) -> Array:
    """The part in a space that it shares with others, to which the 4x4 matrix leads."""
    part = part.copy()
    part["to_shared"], part["from_shared"] = matrix[:3], np.linalg.inv(matrix)[:3]
    part["scale"] = np.linalg.norm(matrix[:3, :3], axis=0).max()
    return part


def to_shared(matrices: Array, positions: Array) -> Array:
    """`matrices` are a part's `to_shared`, or one of those for each position."""
    moved: Array = np.einsum("...ij,...j->...i", matrices[..., :3], positions) + matrices[..., 3]
    return moved.astype(np.float32)
