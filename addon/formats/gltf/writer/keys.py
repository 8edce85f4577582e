"""Rows of translations, rotations, scales and morph weights, for clips and for instances.

Those that came from a packed file are written with the fewest bits that give them back.
"""

import math

import numpy as np

from ....codec import encoder
from ....common.arrays import Array
from ....common.options import USUAL_BITS, PackOptions
from ....model.transform import unit_quaternions
from .streams import Column
from .vertices import floats

_SAME_ROTATION = 4e-5  # decoders may differ by one in 32,767
_ROTATION_ERROR = 2.45  # radians at most, over two to the bits
_SAME_VECTOR = 1e-6  # of the greatest value: what float32 and a change of axes leave
_PRECISIONS = ((12, False), (12, True), (16, True), (16, False))  # bits; one exponent for a row?
_COARSEST_EXPONENT = -8  # for values that are far from zero and move little


def key_column(path: str, values: Array, options: PackOptions, tolerance: Array | None) -> Column:
    """Round rows in glTF's axes. A path other than the four stands for any vectors.

    Without a `tolerance`, they were rounded once already and are to stay as they are.
    """
    if path == "weights":
        return _weights(values.reshape(-1, 1), None if options.lossless else tolerance)
    if options.lossless:
        return floats(values)
    if tolerance is None:
        return _kept_rotations(values) if path == "rotation" else _kept_vectors(values)
    if path == "rotation":
        needed = math.ceil(math.log2(_ROTATION_ERROR / tolerance))
        bits = options.rotation_bits or max(USUAL_BITS["rotation_bits"], needed)
        return _rotations(values, bits) if bits <= 16 else floats(values)
    if options.translation_bits:
        return _vectors(values, options.translation_bits, True)
    coarsest = math.floor(math.log2(tolerance / (4 if path == "spline" else 1)))
    if np.abs(values).max() >= 2.0 ** (coarsest + encoder.MANTISSA_BITS - 1):
        return floats(values)
    return _vectors(values, USUAL_BITS["translation_bits"], True, coarsest)


def _weights(values: Array, tolerances: Array | None) -> Column:
    """Use the smallest type that holds them, within the tolerances of all the morphs together."""
    allowed = 4e-6 if tolerances is None else 3 / np.linalg.norm(1 / tolerances)
    for dtype in (np.uint8, np.uint16, np.int16):
        limits = np.iinfo(dtype)
        steps = np.rint(values * limits.max)
        fits = max(limits.min, -limits.max) <= steps.min() and steps.max() <= limits.max
        if fits and np.abs(steps / limits.max - values).max() <= allowed:
            return Column(steps.astype(dtype), 1, normalized=True)
    return floats(values)


def _rotations(values: Array, bits: int) -> Column:
    return Column(encoder.quaternion(values, bits), 4, True, "QUATERNION")


def _kept_rotations(values: Array) -> Column:
    """Each key states its own precision, so the few that fit no coarser one take the finest."""
    for bits in (12, 8, 10, 14):
        elements, misses = _nearest_rotations(values, bits)
        if (fits := misses < _SAME_ROTATION).mean() > 0.5:
            break
    else:
        fits = np.zeros(len(values), bool)
    if not fits.all():
        elements[~fits] = _nearest_rotations(values[~fits], 16)[0]
    return Column(elements, 4, True, "QUATERNION")


def _nearest_rotations(values: Array, bits: int) -> tuple[Array, Array]:
    """Rounding may have made another component the largest, so each is tried as the one left out.

    Returns the elements, and how far each is off.
    """
    elements = encoder.quaternion(values, bits)
    misses = _misses(elements, values)
    sizes = np.sort(np.abs(values))
    for rank in (1, 2, 3):
        if len(rows := np.flatnonzero(sizes[:, 3] - sizes[:, 3 - rank] < 2.0 ** (2 - bits))):
            other = encoder.quaternion(values[rows], bits, rank)
            own, best = _misses(other, values[rows]), misses[rows]
            wins = np.where(own == best, other[:, 3] < elements[rows, 3], own < best)
            elements[rows[wins]], misses[rows[wins]] = other[wins], own[wins]
    return elements, misses


def _misses(elements: Array, values: Array) -> Array:
    decoded = unit_quaternions(encoder.unfiltered(elements, "QUATERNION") / 32767)
    misses: Array = np.minimum(*(np.abs(decoded - sign * values).max(axis=1) for sign in (1, -1)))
    return misses


def _vectors(values: Array, bits: int, shared: bool, limit: int = 100) -> Column:
    """No exponent is greater than the `limit`."""
    sizes = np.abs(values) * (1 + 2.0**-bits)  # what rounds up to a power of two counts as one
    noise = np.frexp(sizes.max())[1] - encoder.MANTISSA_BITS + 1
    sizes = sizes.max(axis=1, keepdims=True) if shared else sizes
    exponents = np.where(sizes > 0, np.frexp(sizes)[1] - (bits - 1), noise)
    coarsest = np.frexp(np.ptp(values, axis=0).max() + 1e-30)[1] + 2 - bits
    return Column.exponential(
        values, exponents.clip(max=min(limit, max(coarsest, _COARSEST_EXPONENT))).clip(noise)
    )


def _kept_vectors(values: Array) -> Column:
    tolerance = _SAME_VECTOR * np.abs(values).max()
    for bits, shared in _PRECISIONS:
        column = _vectors(values, bits, shared)
        if np.abs(column.values() - values).max() <= tolerance:
            return column
    return _vectors(values, encoder.MANTISSA_BITS, True)
