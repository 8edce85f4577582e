"""Arithmetic on tracks: the value between keys, several as one, and a function of one."""

from collections.abc import Callable

import numpy as np

from ..common.arrays import Array, start_offsets
from .scene import Track
from .transform import Vector

_RATE = 30  # samples a second, where keys cannot follow a curve exactly
_MOST_SAMPLES = 64  # between two keys
_INSTANT = 1e-3  # seconds
_TOLERANCE = 1e-4


def constant(values: Vector, time: float) -> Track:
    return Track(np.array([time]), np.array([values], float), "STEP")


def stepped(track: Track) -> Track:
    """Return it as steps. In float32 a time could round up, and not yet show at its own frame."""
    times = track.times.astype(np.float32)
    times = np.where(times > track.times, np.nextafter(times, np.float32(-np.inf)), times)
    return track._replace(times=times.astype(float), interpolation="STEP")


def scaled(track: Track, factor: Array | float) -> Track:
    tangents = None if track.tangents is None else track.tangents * factor
    return track._replace(values=track.values * factor, tangents=tangents)


def stacked(tracks: list[Track]) -> Track:
    """One track with the columns of all. It is sampled only if their keys do not agree."""
    moving = [track for track in tracks if len(track.times) > 1] or tracks[:1]
    times, how = moving[0].times, moving[0].interpolation
    if all(t.interpolation == how and np.array_equal(t.times, times) for t in moving):
        values = np.hstack([np.resize(t.values, (len(times), t.values.shape[1])) for t in tracks])
        if moving[0].tangents is None or len(times) == 1:
            return Track(times, values, how if len(times) > 1 else "STEP")
        tangents = [
            np.zeros((len(times), 2, t.values.shape[1]))
            if t.tangents is None or len(t.times) == 1
            else t.tangents
            for t in tracks
        ]
        return Track(times, values, how, np.concatenate(tangents, axis=2))
    how = "STEP" if all(track.interpolation == "STEP" for track in moving) else "LINEAR"
    times = np.unique(np.concatenate([t.times if how == "STEP" else _outline(t) for t in moving]))
    return Track(times, np.hstack([sampled(track, times) for track in tracks]), how)


def mapped(track: Track, function: Callable[[Array], Array]) -> Track:
    """`function` takes rows and gives rows. Keys are added only if it bends the curve."""
    result = track._replace(values=function(track.values))
    if track.tangents is not None:
        ahead = [function(track.values + _TOLERANCE * track.tangents[:, side]) for side in (0, 1)]
        slopes = (np.stack(ahead, axis=1) - result.values[:, None]) / _TOLERANCE
        result = result._replace(tangents=slopes)
    if track.interpolation == "STEP" or len(track.times) == 1:
        return result
    key, along, times = _samples(track)
    exact = function(_between(track, key, along))
    if np.abs(_between(result, key, along) - exact).max() <= _TOLERANCE * np.abs(exact).max():
        return result
    return Track(times, exact, "LINEAR")


def sampled(track: Track, times: Array) -> Array:
    key = (np.searchsorted(track.times, times, "right") - 1).clip(0)
    spans = np.diff(track.times, append=np.inf)[key].clip(1e-12)
    return _between(track, key, ((times - track.times[key]) / spans).clip(0, 1))


def _outline(track: Track) -> Array:
    """The times between which the track is straight, or nearly."""
    if track.interpolation == "STEP":
        return np.append(track.times, track.times[1:] - _INSTANT)
    return track.times if track.tangents is None else _samples(track)[2]


def _samples(track: Track) -> tuple[Array, Array, Array]:
    """For each: the key before it, how far it lies towards the next, and its time."""
    spans = np.diff(track.times, append=track.times[-1])
    counts = np.ceil(spans * _RATE).clip(1, _MOST_SAMPLES).astype(int)
    key = np.repeat(np.arange(len(spans)), counts)
    along = (np.arange(len(key)) - start_offsets(counts)[key]) / counts[key]
    return key, along, track.times[key] + along * spans[key]


def _between(track: Track, key: Array, along: Array) -> Array:
    following, t = (key + 1).clip(max=len(track.times) - 1), along[:, None]
    a, b = track.values[key], track.values[following]
    values: Array = a if track.interpolation == "STEP" else a + t * (b - a)
    if track.tangents is not None:
        span = (track.times[following] - track.times[key])[:, None]
        leaving, arriving = span * track.tangents[key, 1], span * track.tangents[following, 0]
        values = values + t * (1 - t) * ((1 - t) * (leaving - b + a) - t * (arriving - b + a))
    return values
