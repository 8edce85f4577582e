"""Each kind of vertex attribute as a column, at the precision that was asked for or that it had."""

import numpy as np

from ....codec import encoder
from ....common.arrays import Array
from ....model.geometry import Influences
from ....native import kernels
from ....native.pack_kernels import Rounded, round_to_grid
from .grids import LARGEST
from .streams import Column, bounds_of

_RANGES = {name: (np.iinfo(name).min, np.iinfo(name).max) for name in ("i1", "u1", "i2", "u2")}
_SAMPLE = 256
_SPECK = 1e-3  # of a colour beyond its range: less than rounding would change it by
_SAME_NORMAL = {8: 5e-4**2, 16: 1e-4**2}  # squared, by the bits of the components
_LENGTHS = (127, 126.75, 127.25, 126.5, 127.5, 126.3, 127.7)  # of a normal rounded to bytes


def floats(values: Array) -> Column:
    return Column(np.ascontiguousarray(values, np.float32), values.shape[1])


def exact_floats(values: Array) -> Column:
    """Through the exponential filter, if the values came through one and so have few digits."""
    values = np.ascontiguousarray(values, np.float32)
    least = np.frexp(bounds_of(np.abs(values))[1])[1] - (encoder.MANTISSA_BITS - 1)
    steps = np.ldexp(values, -least)
    if (steps != np.rint(steps)).any() or np.abs(least).max() > 70:
        return floats(values)
    digits = np.bitwise_or.reduce(steps.astype(np.int32), axis=0)
    return Column.exponential(values, least + np.maximum(0, np.frexp(digits & -digits)[1] - 1))


def rounded_floats(values: Array, bits: int) -> Column:
    """In steps of one in two to the `bits`."""
    return Column.exponential(values, np.array(-bits))


def integers(rounded: Rounded, dtypes: tuple[str, ...]) -> Column:
    """In the first type that holds them. Floats hold any."""
    for dtype in dtypes:
        least, most = _RANGES[dtype]
        if least <= min(rounded.low) and max(rounded.high) <= most:
            return Column.padded(rounded.whole, dtype)
    return floats(rounded.whole)


def positions(rounded: Rounded) -> Column:
    return integers(rounded, ("u2", "i2"))


def uvs(rounded: Rounded) -> Column:
    fits = min(rounded.low) >= 0 and max(rounded.high) <= LARGEST
    whole = rounded.whole if fits else rounded.whole.clip(0, LARGEST)
    return Column(whole.astype(np.uint16), 2, normalized=True)


def normals(values: Array, bits: int, source_type: str) -> Column:
    """A packed source's are written in whichever way gives them back."""
    values = np.ascontiguousarray(values, np.float32)
    if source_type == "h":
        sample = values[:: len(values) // _SAMPLE + 1]
        misses = ((n, encoder.octahedral(sample, n)[1] > _SAME_NORMAL[16]) for n in range(9, 16))
        bits = next((n for n, missed in misses if missed.mean() < 0.1), 16)
    elif source_type:
        bits = 8 if source_type == "b" else max(bits, 12)
    elements, errors = encoder.octahedral(values, bits)
    missed = np.count_nonzero(errors > _SAME_NORMAL[8]) if source_type == "b" else 0
    if missed > 0.1 * len(values):
        plain, plain_errors = _as_bytes(values)
        if np.count_nonzero(plain_errors > _SAME_NORMAL[8]) < missed / 2:
            return Column.padded(plain, "i1", normalized=True)
    return Column(elements, 3, True, "OCTAHEDRAL")


def _as_bytes(values: Array) -> tuple[Array, Array]:
    """The bytes that point most nearly along each normal, and the square of how far they miss."""
    best, errors = np.empty_like(values), np.full(len(values), np.inf, np.float32)
    for length in _LENGTHS:
        whole = np.rint(values * np.float32(length)).clip(-127, 127)
        misses = np.square(kernels.normalize(whole.copy()) - values).sum(axis=1)
        better = misses < errors
        best[better], errors[better] = whole[better], misses[better]
    return best, errors


def exceed_their_range(colors: Array) -> bool:
    return bool(max(-colors.min(), colors.max() - 1) > _SPECK)


def colors(values: Array, bits: int, may_filter: bool, is_packed: bool) -> Column:
    """The filter rounds, so colours that were packed take it only if they came through it."""
    if (beyond := max(-values.min(), values.max() - 1)) > _SPECK:
        return rounded_floats(values, bits + 2)
    values = values.clip(0, 1) if beyond > 0 else values
    full = np.iinfo(dtype := np.uint8 if bits <= 8 else np.uint16).max
    steps = values * np.float32(2**bits - 1)
    np.rint(steps, out=steps)
    plain = (steps if 2**bits > full else np.rint(steps * (full / (2**bits - 1)))).astype(dtype)
    if may_filter:
        filtered = Column(encoder.color(values, bits), 4, True, "COLOR")
        if not is_packed or (filtered.values() == plain).all():
            return filtered
    return Column(plain, 4, normalized=True)


def tangents(values: Array, bits: int, source_type: str) -> Column:
    """The last column is the sign of the bitangent."""
    column = normals(values[:, :3], bits, source_type)
    column.rows[:, 3] = values[:, 3] * np.iinfo(column.rows.dtype).max
    return column._replace(width=4)


def custom(values: Array) -> Column:
    """Keep floats exact, since nothing tells what they mean."""
    if values.shape[1] == 4 and values.min() >= 0 and values.max() <= 1:
        steps = np.rint(values * 255)
        if (steps * np.float32(1 / 255) == values).all() or (
            (steps / 255).astype("f4") == values
        ).all():
            return Column(steps.astype(np.uint8), 4, normalized=True)
    return exact_floats(values)


def influences(given: Influences, bits: int) -> dict[str, Column]:
    """Sets of four, heaviest first. With no `bits` the weights are floats."""
    joints, weights = given
    weights = weights / weights.sum(axis=1, keepdims=True).clip(min=1e-30)
    weights[~weights.any(axis=1), 0] = 1
    if bits:
        weights = _rounded_to_sum(weights, 2**bits - 1)
    order = np.lexsort((joints, -weights))
    joints, weights = (np.take_along_axis(each, order, axis=1) for each in (joints, weights))
    joints = joints * (weights > 0)
    width = int(weights.any(axis=0).sum())
    joints, weights = (
        np.pad(each[:, :width], ((0, 0), (0, -width % 4))) for each in (joints, weights)
    )
    columns = {}
    for number in range(joints.shape[1] // 4):
        own = np.s_[:, 4 * number : 4 * number + 4]
        columns[f"JOINTS_{number}"] = integers(round_to_grid(joints[own]), ("u1", "u2"))
        columns[f"WEIGHTS_{number}"] = (
            Column.padded(weights[own], f"u{bits // 8}", True) if bits else floats(weights[own])
        )
    return columns


def _rounded_to_sum(shares: Array, total: int) -> Array:
    """Whole numbers, of which those that lost most by rounding down go up instead."""
    exact = shares.astype(float) * total
    whole = np.floor(exact)
    ranks = np.argsort(np.argsort(whole - exact, axis=1, kind="stable"), axis=1)
    rounded: Array = whole + (ranks < total - whole.sum(axis=1, keepdims=True))
    return rounded
