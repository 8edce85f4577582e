"""What an accessor's extras say of a custom attribute that glTF could not hold as it was."""

import numpy as np

from ...common.arrays import Array
from ...common.records import Json, clean_text
from ...model.geometry import FLAT, MATERIAL, PACKED_NORMAL, POSITION
from .binary.accessors import Accessor

IS_INTEGER = "integer"  # whole floats, or two or four shorts of two's complement, lowest first
IS_PAIR = "integerPair"  # two shorts, or four as for two integers of 32 bits
ORIGINAL_NAME = "attributeName"  # which had no underscore
_RESERVED = {POSITION, MATERIAL, FLAT, PACKED_NORMAL, "sharp_edge", "uv_seam", "UVMap", "Color"}
RESERVED_BY_INSTANCES = ("rotation", "scale", "TRANSLATION", "ROTATION", "SCALE")


def _notes(accessor: Accessor) -> Json:
    extras = accessor.record.data.get("extras")
    return extras if isinstance(extras, dict) else {}


def original_name(semantic: str, accessor: Accessor, reserved: tuple[str, ...] = ()) -> str:
    """Return the name to import it under, which is none that has a meaning of its own."""
    name = _notes(accessor).get(ORIGINAL_NAME)
    is_usable = isinstance(name, str) and semantic == f"_{name}" and name[:1] not in ("", ".")
    is_usable = is_usable and semantic[1:].partition(".")[0] not in (*_RESERVED, *reserved)
    return clean_text(semantic[1:] if is_usable else semantic)


def _holds_pairs(accessor: Accessor) -> bool:
    is_known = (accessor.type, accessor.dtype.char) in (("VEC2", "h"), ("VEC4", "H"))
    return _notes(accessor).get(IS_PAIR) is True and accessor.unit == 1 and is_known


def holds_integers(accessor: Accessor) -> bool:
    is_whole = accessor.is_integer and accessor.unit == 1
    if _notes(accessor).get(IS_INTEGER) is True and accessor.unit == 1:
        return accessor.type == "SCALAR" or (
            accessor.type in ("VEC2", "VEC4") and accessor.dtype.char == "H"
        )
    return (is_whole and accessor.type == "SCALAR") or _holds_pairs(accessor)


def integers_in(accessor: Accessor, rows: Array) -> Array:
    """Return the integers that the rows of such an accessor stand for, in one column or two."""
    if _holds_pairs(accessor):
        return np.ascontiguousarray(rows).view("<i4") if accessor.width == 4 else rows.astype("i4")
    if rows.shape[1] > 1:
        return np.ascontiguousarray(rows, "<u2").view(f"<i{2 * rows.shape[1]}")
    return (
        np.nan_to_num(rows).clip(-(2**30), 2**30).astype(np.int32)
        if rows.dtype.kind == "f"
        else rows
    )
