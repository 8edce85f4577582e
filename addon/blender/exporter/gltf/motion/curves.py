"""F-curves as tracks: key for key where glTF blends as Blender does, and otherwise sampled."""

from collections.abc import Sequence
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Euler, Quaternion

from .....common.arrays import Array
from .....model import keys
from .....model.sampled_matrices import without_flips
from .....model.scene import Track
from .....model.transform import unit_quaternions
from ....data.attributes import read_field
from ....data.gltf.keyframes import GENERATED, INTERPOLATIONS
from .channels import has_no_end
from .probes import sampled_track

Curves = Sequence[bpy.types.FCurve | None]  # one for each component, if it has one
_BLENDS = {number: name for name, number in INTERPOLATIONS.items()}
_RATES = (30, 24, 25, 60, 50, 48, 120)  # that keys are commonly made at
_MOST_SAMPLES = 100_000
_BEFORE_A_JUMP = 0.01  # frames
# Blender blends quaternions in a straight line, and glTF along the arc. Over these many degrees
# the two part by 0.01 and 0.15 degrees. An import takes steps of the second size.
_WIDEST_STEP, _WIDEST_IMPORTED_STEP = 20, 50.1


class Timing(NamedTuple):
    fps: float
    frame_range: tuple[float, float]  # over which curves without an end are sampled
    keyed_end: float  # in frames
    is_imported: bool  # the keys came from glTF, which blends them as they were meant


def track_of(curves: Curves, values: Sequence[float], timing: Timing) -> Track:
    """`values` are those of the components that have no curve."""
    return _as_keyed(curves, values, timing) or _sampled(curves, values, timing)


def clamped_track(curves: Curves, values: Sequence[float], timing: Timing, limits: Array) -> Track:
    """Return a track that stays within the rows of least and greatest values."""
    if track := _as_keyed(curves, values, timing):
        reached = track.values
        if track.tangents is not None and not timing.is_imported:
            reached = keys.sampled(track, np.linspace(track.times[:-1], track.times[1:], 9).ravel())
        if np.allclose(reached, reached.clip(*limits), 0, 1e-4):
            return track
    track = _sampled(curves, values, timing)
    return track._replace(values=track.values.clip(*limits))


def rotation_track(curves: Curves, values: Sequence[float], mode: str, timing: Timing) -> Track:
    track = _as_keyed(curves, values, timing)
    if mode == "QUATERNION" and track and _blends_alike(track, timing):
        return track
    if not (track and (track.interpolation == "STEP" or len(track.times) == 1)):
        track = _sampled(curves, values, timing)
    rows = track.values.tolist()
    if mode == "AXIS_ANGLE":
        rows = [Quaternion(axis, angle if any(axis) else 0)[:] for angle, *axis in rows]
    elif mode != "QUATERNION":
        rows = [Euler(row, mode).to_quaternion()[:] for row in rows]
    return track._replace(values=without_flips(unit_quaternions(np.array(rows))), added=None)


def _blends_alike(track: Track, timing: Timing) -> bool:
    if track.interpolation == "STEP":
        return True
    if np.abs(np.linalg.norm(track.values, axis=1) - 1).max() > 1e-3:
        return False
    widest = np.radians(_WIDEST_IMPORTED_STEP if timing.is_imported else _WIDEST_STEP)
    cosines = np.einsum("ij,ij->i", track.values[:-1], track.values[1:])
    return track.tangents is not None or bool(cosines.min(initial=1) >= np.cos(widest / 2) - 1e-4)


def seconds(frames: Array, fps: float) -> Array:
    """Frames are float32, so what was a whole frame at another rate is made one again."""
    times: Array = frames.astype(float) / fps
    for rate in _RATES:
        whole = np.rint(times * rate)
        if (np.abs(times * rate - whole) <= 3e-7 * np.abs(whole)).all():
            return whole / rate  # type: ignore[no-any-return]
    return times


def whole_frames(start: float, end: float) -> Array:
    """Return both ends, and each whole frame between them."""
    step = max(1, int(end - start) // _MOST_SAMPLES)
    return np.unique([start, *np.arange(np.ceil(start), end, step), end])


def key_frames(curves: Sequence[bpy.types.FCurve]) -> Array:
    """Return the frame of every key, and one just before each jump."""
    found = [np.empty(0)]
    for points in (curve.keyframe_points for curve in curves):
        frames, values = read_field(points, "co", "f4", 2).astype(float).T
        holds = read_field(points, "interpolation", "u1", 1)[:-1, 0] == INTERPOLATIONS["STEP"]
        found += [frames, frames[1:][holds & (np.diff(values) != 0)] - _BEFORE_A_JUMP]
    return np.unique(np.concatenate(found))


def _as_keyed(curves: Curves, values: Sequence[float], timing: Timing) -> Track | None:
    """Return None unless all have keys at the same frames, and blend in one way that glTF has."""
    given = {column: curve for column, curve in enumerate(curves) if curve}
    keyframes = [curve.keyframe_points for curve in given.values()]
    if len(set(map(len, keyframes))) > 1 or any(map(has_no_end, given.values())):
        return None
    points = np.array([read_field(each, "co", "f4", 2) for each in keyframes], float)
    blends = np.array([read_field(each, "interpolation", "u1", 1)[:-1] for each in keyframes])
    frames = points[0, :, 0]
    blend = _BLENDS.get(blends.flat[0]) if blends.size else "STEP"
    if not blend or (points[..., 0] != frames).any() or (blends != blends.flat[:1]).any():
        return None
    rows = np.tile(np.array(values, float), (len(frames), 1))
    rows[:, list(given)] = points[..., 1].T
    added = read_field(keyframes[0], "type", "u1", 1).ravel() == GENERATED
    added &= timing.is_imported
    track = Track(seconds(frames, timing.fps), rows, blend, added=added if added.any() else None)
    if blend != "CUBICSPLINE":
        return keys.stepped(track) if blend == "STEP" and not timing.is_imported else track
    tangents, thirds = np.zeros((len(frames), 2, len(values))), np.diff(frames) / 3
    for side, (field, inner, sign) in enumerate(
        (("handle_left", np.s_[1:], -1), ("handle_right", np.s_[:-1], 1))
    ):
        ends = np.array([read_field(each, field, "f4", 2) for each in keyframes])
        handles = (ends - points)[:, inner]
        if not (thirds > 0).all() or not np.allclose(sign * handles[..., 0], thirds, 2e-3):
            return None  # only with its handles at thirds is a Bézier curve a Hermite spline
        tangents[inner, side][:, list(given)] = (sign * handles[..., 1] / thirds * timing.fps).T
    return track._replace(tangents=tangents)


def _sampled(curves: Curves, values: Sequence[float], timing: Timing) -> Track:
    """Evaluate the curves at every key and every whole frame, and just before each jump."""
    given = list(filter(None, curves))
    frames = key_frames(given)
    if any(map(has_no_end, given)):
        frames = np.append(frames, timing.frame_range)
    frames = np.union1d(frames, whole_frames(frames.min(), frames.max()))
    columns = [
        list(map(curve.evaluate, frames.tolist())) if curve else [value] * len(frames)
        for curve, value in zip(curves, values, strict=True)
    ]
    times = seconds(frames, timing.fps)
    return sampled_track(times, np.array(columns).T, timing.keyed_end / timing.fps)
