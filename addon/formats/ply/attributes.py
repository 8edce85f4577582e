"""What the properties of vertices and faces mean, by the names that programs agree on."""

import numpy as np

from ...common.arrays import Array, all_finite
from ...common.errors import Report
from ...model.color import byte_colors, srgb_to_linear
from ...model.geometry import FLAT, MATERIAL, NORMAL, POSITION, Attribute, Mapping
from ...model.names import Namespace

COLOR, UV = "Color", "UVMap"  # the names that materials expect

_CHANNELS = ("red", "green", "blue", "alpha")
_SPELLINGS: dict[str, list[tuple[str, ...]]] = {
    POSITION: [("x", "y", "z")],
    NORMAL: [("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z")],
    UV: [("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t")],
    COLOR: [
        channels[:width]
        for channels in (_CHANNELS, tuple(f"diffuse_{name}" for name in _CHANNELS), tuple("rgba"))
        for width in (4, 3)
    ],
}


def group_properties(names: list[str]) -> dict[str, tuple[str, ...]]:
    """The attribute that each of these scalar properties goes into."""
    left, groups = {name.lower(): name for name in names}, {}
    for attribute, spellings in _SPELLINGS.items():
        if found := next((s for s in spellings if left.keys() >= set(s)), None):
            groups[attribute] = tuple(left.pop(name) for name in found)
    free = Namespace(*_SPELLINGS, MATERIAL, FLAT)
    return groups | {free.claim(name): (name,) for name in left.values()}


def attribute_of(name: str, rows: Array, domain: str, report: Report) -> Attribute:
    """`rows` are float32, or integers. Those that a float could round stay integers."""
    if not all_finite(rows):
        report.note("Set values that are not finite to zero in", name.lstrip("."))
        rows = np.where(np.isfinite(rows), rows, np.float32(0))
    if name == COLOR:
        return _colors(rows, domain)
    if rows.dtype.kind != "f" and rows.itemsize > 2:
        return Attribute("INT", domain, rows)
    kind = {NORMAL: "NORMAL", UV: "UV"}.get(name, "FLOAT")
    return Attribute(
        kind, domain, rows, None if kind == "FLOAT" else Mapping.scaling(rows.shape[1])
    )


def _colors(rows: Array, domain: str) -> Attribute:
    """They are sRGB, whatever their type. Floats above 2 are on the scale of bytes."""
    if rows.dtype == np.uint8:
        return byte_colors(rows, domain)
    if rows.dtype.kind == "f":
        white = 255 if rows.max(initial=0) > 2 else 1
    else:
        white = np.iinfo(rows.dtype).max
    colors = np.ones((len(rows), 4), np.float32)
    colors[:, : rows.shape[1]] = (rows / np.float32(white)).clip(0, 1)
    colors[:, :3] = srgb_to_linear(colors[:, :3])
    return Attribute("FLOAT_COLOR", domain, colors)
