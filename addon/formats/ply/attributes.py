"""What the properties of vertices and faces mean, by the names that programs agree on."""

import numpy as np

from ...common.arrays import Array
from ...common.errors import Report
from ...common.records import Json
from ...model.geometry import FLAT, MATERIAL, NORMAL, POSITION, Attribute
from ...model.names import Namespace
from ..scans.attributes import (
    COLOR,
    UV,
    color_attribute,
    measurements,
    vector_attribute,
    without_nan,
)

_CHANNELS = ("red", "green", "blue", "alpha")
_SPELLINGS: dict[str, list[tuple[str, ...]]] = {
    POSITION: [("x", "y", "z")],
    NORMAL: [("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z")],
    UV: [("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t")],
    COLOR: [
        channels[:width]
        for channels in (_CHANNELS, tuple(f"diffuse_{name}" for name in _CHANNELS), tuple("rgba"))
        for width in (4, 3)
    ]
    + [("rgba",), ("rgb",)],
}


def group_properties(names: list[str]) -> dict[str, tuple[str, ...]]:
    """The attribute that each of these scalar properties goes into."""
    left, groups = {name.lower(): name for name in names}, {}
    for attribute, spellings in _SPELLINGS.items():
        if found := next((s for s in spellings if left.keys() >= set(s)), None):
            groups[attribute] = tuple(left.pop(name) for name in found)
    free = Namespace(*_SPELLINGS, MATERIAL, FLAT)
    return groups | {free.claim(name): (name,) for name in left.values()}


def attributes_of(
    name: str, rows: Array, domain: str, metadata: Json, report: Report
) -> dict[str, Attribute]:
    """Make the attribute of a group of properties, and any that it needs to stay exact."""
    if name == COLOR:
        if rows.shape[1] == 4 and not rows[:, 3].any():  # room for alpha that was never filled
            rows = np.ascontiguousarray(rows[:, :3])
        return {name: color_attribute(without_nan(name, rows, report), domain)}
    if kind := {NORMAL: "NORMAL", UV: "UV"}.get(name):
        return {name: vector_attribute(kind, without_nan(name, rows, report), domain)}
    if rows.itemsize <= 2:  # a float holds these exactly
        return {name: Attribute("FLOAT", domain, rows)}
    return measurements(name, rows, domain, metadata, report)


def unpacked_colors(values: Array, name: str) -> Array:
    """Return the bytes of the Point Cloud Library's colours, which are 0xAARRGGBB.

    It declares them as floats. In text they are either that integer, or the float with its bits.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        if values.dtype == np.float64:
            is_integer = (values >= 0) & (values < 2**32) & (values == np.floor(values))
            bits = values.astype(np.float32).view(np.uint32)
            values = np.where(is_integer, values.astype(np.int64), bits)
        packed = values.view(np.uint32) if values.dtype == np.float32 else values.astype(np.uint32)
    shifts = np.array([16, 8, 0, 24][: len(name)], np.uint32)
    colors: Array = (packed >> shifts).astype(np.uint8)
    return colors
