"""The decoder's reverse: values as the elements that each filter reads, and elements as streams."""

import numpy as np

from ..common.arrays import Array, row_bytes
from ..native import build_kernels, pack_kernels
from . import filters

MANTISSA_BITS = 23  # the most that EXPONENTIAL holds with room to round up, the sign included


def encode(rows: Array, mode: str, version: int) -> bytes:
    """`rows` are elements, or indices of any shape. `version` is that of an ATTRIBUTES stream."""
    if mode == "ATTRIBUTES":
        return build_kernels.encode_attributes(row_bytes(rows), version=version)
    indices = np.ascontiguousarray(rows, np.int32)
    write = build_kernels.encode_triangles if mode == "TRIANGLES" else pack_kernels.encode_sequence
    return write(indices, int(indices.max()) + 1)


def unfiltered(elements: Array, name: str) -> Array:
    """What a decoder makes of a filter's elements."""
    result = elements.copy()
    filters.apply(name, result.reshape(-1).view(np.uint8), result[0].nbytes)
    return result.view(np.float32) if name == "EXPONENTIAL" else result


def octahedral(normals: Array, bits: int) -> tuple[Array, Array]:
    """And the square of how far each decodes from its normal."""
    elements = np.zeros((len(normals), 4), np.int8 if bits <= 8 else np.int16)
    elements[:, :2], errors = pack_kernels.octahedral(normals, bits)
    elements[:, 2] = 2 ** (bits - 1) - 1
    return elements, errors


def quaternion(rotations: Array, bits: int, rank: int = 0) -> Array:
    """Of unit quaternions in glTF's order. One may come back negated.

    The largest component is left out, or with a `rank` of 1 the next.
    """
    one, largest = 2 ** (bits - 1) - 1, np.argsort(-np.abs(rotations), kind="stable")[:, rank]
    turned = np.take_along_axis(rotations, (largest[:, None] + (1, 2, 3, 0)) & 3, axis=1)
    elements = np.rint(turned * np.copysign(one * 2**0.5, turned[:, 3:])).clip(-one, one)
    elements[:, 3] = one & ~3 | largest
    result: Array = elements.astype(np.int16)
    return result


def exponential(values: Array, exponents: Array) -> Array:
    """Each value as a multiple of two to its exponent, or of the least power that can hold it."""
    exponents = np.maximum(exponents, np.frexp(values)[1] - (MANTISSA_BITS - 1)).clip(-100, 100)
    mantissas = np.rint(np.ldexp(values, -exponents)).clip(1 - 2**23, 2**23 - 1).astype(np.int32)
    elements: Array = mantissas & 0xFFFFFF | exponents.astype(np.int32) << 24
    return elements


def color(colors: Array, bits: int) -> Array:
    """Of RGBA from 0 to 1, as YCoCg. Alpha loses a bit, to mark the precision."""
    red, green, blue, alpha = np.rint(colors * np.float32(2**bits - 1)).astype(np.int32).T
    orange = np.trunc((red - blue) / 2).astype(np.int32)
    middle = blue + orange
    lime = np.trunc((green - middle) / 2).astype(np.int32)
    parts = [middle + lime, orange, lime, alpha >> 1 | 1 << bits - 1]
    return np.column_stack(parts).astype(np.uint8 if bits <= 8 else np.uint16)
