"""The four attribute filters, in numpy. Each works in place."""

import numpy as np

from ..common.arrays import Array

_BATCH = 1 << 16  # elements at a time, so that the temporaries stay in the processor's cache


def apply(name: str, data: Array, stride: int) -> None:
    undo = _FILTERS[name]
    with np.errstate(all="ignore"):  # the result for invalid elements is unspecified
        for start in range(0, len(data), _BATCH * stride):
            undo(data[start : start + _BATCH * stride], stride)


def _octahedral(data: Array, stride: int) -> None:
    rows = data.view(f"i{stride // 4}").reshape(-1, 4)
    x, y, one = (rows[:, column].astype(np.float32) for column in range(3))
    z = one - np.abs(x) - np.abs(y)
    fold = np.minimum(z, 0)
    x -= np.copysign(fold, x)
    y -= np.copysign(fold, y)
    scale = np.float32(np.iinfo(rows.dtype).max) / np.sqrt(x * x + y * y + z * z)
    for column, component in enumerate((x, y, z)):
        rows[:, column] = _rounded(component * scale)


def _quaternion(data: Array, stride: int) -> None:
    rows = data.view(np.int16).reshape(-1, 4)
    largest = rows[:, 3] & 3
    one = (rows[:, 3] | 3).astype(np.float32)
    x, y, z = (rows[:, column].astype(np.float32) for column in range(3))
    w = np.sqrt(np.maximum(0, one * one * 2 - x * x - y * y - z * z))
    scale = np.float32(32767) / np.sqrt(np.float32(2)) / one
    for step, component in enumerate((w, x, y, z)):
        rows[np.arange(len(rows)), (largest + step) & 3] = _rounded(component * scale)


def _rounded(values: Array) -> Array:
    """Round halves away from zero, as the native filters do."""
    return (values + np.copysign(np.float32(0.5), values)).astype(np.int32)


def _exponential(data: Array, stride: int) -> None:
    words = data.view(np.int32)
    data.view(np.float32)[:] = np.ldexp((words << 8 >> 8).astype(np.float32), words >> 24)


def _color(data: Array, stride: int) -> None:
    rows = data.view(f"u{stride // 4}").reshape(-1, 4)
    signed = rows.view(f"i{stride // 4}")
    y, alpha = rows[:, 0].astype(np.int32), rows[:, 3].astype(np.int32)
    co, cg = signed[:, 1].astype(np.int32), signed[:, 2].astype(np.int32)
    full = alpha.copy()  # alpha's top bit marks the precision; smear it down
    for shift in (1, 2, 4, 8):
        full |= full >> shift
    alpha &= full >> 1
    scale = np.float32(np.iinfo(rows.dtype).max) / full.astype(np.float32)
    for column, component in enumerate((y + co - cg, y + cg, y - co - cg, alpha << 1 | alpha & 1)):
        rows[:, column] = (component.astype(np.float32) * scale + 0.5).astype(np.int32)


_FILTERS = {
    "OCTAHEDRAL": _octahedral,
    "QUATERNION": _quaternion,
    "EXPONENTIAL": _exponential,
    "COLOR": _color,
}
