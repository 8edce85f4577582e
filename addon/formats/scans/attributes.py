"""Turn a scan's columns of colours and measurements into attributes that Blender can hold."""

import numpy as np

from ...common.arrays import Array, all_finite
from ...common.errors import Report
from ...common.records import Json
from ...model.color import byte_colors, srgb_to_linear
from ...model.geometry import Attribute, Mapping
from ...model.names import shortened
from ...model.scene import Material, Slot
from ..gltf.materials import plain_definition

COLOR, UV = "Color", "UVMap"  # the names that materials expect

_BLOCK = 1 << 18  # rows whose doubles are in memory at once
_TOLERANCE = 5e-4  # half a millimetre, if a measurement is a length
_TOLERANCE_OF_RANGE = 2.0**-16
_SUFFIX_BYTES = len("_residual")


def vertex_color_slot() -> Slot:
    """Return a slot whose material shows the attribute `COLOR`."""
    definition = plain_definition({"metallicFactor": 0.0}, double_sided=True)
    return Slot(Material("Vertex Colors", definition, colored=True))


def without_nan(name: str, rows: Array, report: Report) -> Array:
    """Return the rows with zero for each value that is not finite."""
    if all_finite(rows):
        return rows
    report.note("Set values that are not finite to zero in", name.lstrip("."))
    return np.where(np.isfinite(rows), rows, rows.dtype.type(0))


def color_attribute(rows: Array, domain: str, white: float | None = None) -> Attribute:
    """Make an attribute of finite sRGB rows, with alpha or without.

    Without `white`, the scale is told from the values, since programs write bytes into fields of
    any type.
    """
    if white is None:
        rows, white = _with_white(rows)
    if white == 255 and rows.dtype.kind != "f":
        bytes_ = rows if rows.dtype.kind == "u" else rows.clip(min=0)
        return byte_colors(bytes_.astype(np.uint8, copy=False), domain)
    colors = np.ones((len(rows), 4), np.float32)
    for start in range(0, len(rows), _BLOCK):
        block = colors[start : start + _BLOCK]
        block[:, : rows.shape[1]] = (rows[start : start + _BLOCK] / np.float32(white)).clip(0, 1)
        block[:, :3] = srgb_to_linear(block[:, :3])
    return Attribute("FLOAT_COLOR", domain, colors)


def _with_white(rows: Array) -> tuple[Array, float]:
    """Return the colours, as bytes if that loses nothing, and the value that stands for white."""
    brightest = rows[:, :3].max(initial=0)
    if rows.dtype.kind == "f":  # exposure can take floats a little beyond white
        return rows, 1 if brightest <= 2 else 255 if brightest <= 510 else 65535
    if rows.itemsize == 1:
        return rows, int(np.iinfo(rows.dtype).max)
    if brightest <= 255:
        return rows.clip(max=255), 255  # alpha may still fill its field
    if rows.dtype == np.uint16:
        high, low = (rows >> 8).astype(np.uint8), rows.astype(np.uint8)
        if not low[:, :3].any() or np.array_equal(high, low):  # bytes times 256, or times 257
            return high, 255
    return rows, min(65535, int(np.iinfo(rows.dtype).max))


def measurements(
    name: str, values: Array, domain: str, metadata: Json, report: Report
) -> dict[str, Attribute]:
    """Make attributes of a column of numbers, without losing the differences between them.

    Blender has no doubles. Those that are too large for a float to tell apart are stored less
    their `metadata["NAME_offset"]`, and what a float still rounds away is in `NAME_residual`.
    """
    values = values.reshape(-1, 1)
    if values.dtype.kind != "f":
        if values.min(initial=0) >= -(2**31) and values.max(initial=0) < 2**31:
            whole = values.astype(np.int32) if values.itemsize > 4 else values
            return {name: Attribute("INT", domain, whole)}
        values = values.astype(float)
    is_known = np.abs(values) < 3e38  # which NaN is not
    if not is_known.all():
        report.note("Set values that are not finite to zero in", name)
    if values.itemsize <= 4 or not is_known.any():
        rows = values if is_known.all() else np.where(is_known, values, 0)
        return {name: Attribute("FLOAT", domain, rows.astype(np.float32, copy=False))}

    low = float(values.min(where=is_known, initial=np.inf))
    spread = float(values.max(where=is_known, initial=-np.inf)) - low
    # Each pulse of a scanner has a time of its own, however close to the next.
    is_time = "time" in name.lower()
    tolerance = 0 if is_time else min(_TOLERANCE, _TOLERANCE_OF_RANGE * spread or _TOLERANCE)
    rows, residuals = _split(values, is_known, 0)
    stem = shortened(name, _SUFFIX_BYTES)
    if _largest(residuals) > tolerance and abs(low) > max(1, 4 * spread) * (not is_time):
        offset = metadata[f"{stem}_offset"] = float(np.floor(low))
        rows, residuals = _split(values, is_known, offset)
    attributes = {name: Attribute("FLOAT", domain, rows)}
    if _largest(residuals) > tolerance:
        attributes[f"{stem}_residual"] = Attribute("FLOAT", domain, residuals)
    return attributes


def _split(values: Array, is_known: Array, offset: float) -> tuple[Array, Array]:
    """Return the nearest floats to doubles less an offset, and by how much those fall short."""
    nearest, residuals = (np.empty(values.shape, np.float32) for _ in range(2))
    for start in range(0, len(values), _BLOCK):
        block = np.s_[start : start + _BLOCK]
        exact = np.where(is_known[block], values[block], offset) - offset
        nearest[block] = exact.clip(-3e38, 3e38)
        residuals[block] = exact - nearest[block]
    return nearest, residuals


def _largest(values: Array) -> float:
    return float(max(values.max(), -values.min()))


def vector_attribute(kind: str, rows: Array, domain: str) -> Attribute:
    """Make an attribute of normals or of UVs, whose axes a writer can then change."""
    return Attribute(kind, domain, rows, Mapping.scaling(rows.shape[1]))
