"""Drop the samples of a track that blending between the others gives back."""

from collections.abc import Callable

import numpy as np

from ..common.arrays import Array
from .scene import Track

# Takes the keys before and after each sample, how far along it lies, and the samples themselves.
_Error = Callable[[Array, Array, Array, Array], Array]


def thinned(track: Track, tolerance: Array | float, is_rotation: bool = False) -> Track:
    """Keep the keys needed to pass within `tolerance` of every sample: in radians for a rotation.

    Other tracks may have a tolerance for each column, and then the columns' errors add up.
    """
    if track.interpolation == "STEP":
        kept = np.append(True, (track.values[1:] != track.values[:-1]).any(axis=1))
        kept[-1] = True
    elif is_rotation:
        kept = needed_samples(track.times, track.values, float(np.min(tolerance)), _slerp_error)
    else:
        kept = needed_samples(track.times, track.values / tolerance, 1)
    return Track(track.times[kept], track.values[kept], track.interpolation)


def _linear_error(before: Array, after: Array, along: Array, values: Array) -> Array:
    errors: Array = np.abs(before + along * (after - before) - values).sum(axis=1)
    return errors


def _slerp_error(before: Array, after: Array, along: Array, values: Array) -> Array:
    cosines = np.einsum("ij,ij->i", before, after)[:, None]
    arcs = np.arccos(cosines.clip(1e-3, 1 - 1e-15))
    blended = (np.sin((1 - along) * arcs) * before + np.sin(along * arcs) * after) / np.sin(arcs)
    errors: Array = 2 * np.linalg.norm(blended - values, axis=1)
    # Viewers take the shorter way round, which near half a turn is a matter of rounding.
    too_wide = cosines[:, 0] < 0.1
    errors[too_wide] = 1 + np.minimum(along, 1 - along)[too_wide, 0]
    return errors


def needed_samples(
    times: Array, values: Array, tolerance: float, error: _Error = _linear_error
) -> Array:
    """Return a mask of the samples to keep, by Douglas and Peucker's method, a level at a time."""
    kept = np.zeros(len(times), bool)
    kept[[0, -1]] = True
    while not kept.all():
        keys = np.flatnonzero(kept)
        segment = (np.cumsum(kept) - 1).clip(max=len(keys) - 2)
        before, after = keys[segment], keys[segment + 1]
        along = (times - times[before]) / (times[after] - times[before])
        errors = np.where(kept, 0, error(values[before], values[after], along[:, None], values))
        worst = np.maximum.reduceat(errors, keys[:-1])[segment]
        if not (added := (errors > tolerance) & (errors == worst)).any():
            break
        kept |= added
    return kept
