"""Clips as animations. Keys keep their times, and samples are thinned."""

import re
from collections.abc import Iterable

import numpy as np

from ....common.arrays import Array
from ....common.options import USUAL_BITS, PackOptions
from ....common.records import Json
from ....model.passes.tracks import without_added_keys
from ....model.scene import Clip, Node, Track
from ....model.thinning import thinned
from ....model.transform import unit_quaternions
from .. import axes
from ..extensions import pointers
from ..material_document import strict_json
from .keys import key_column
from .streams import Column, Streams
from .tolerances import ERROR, Tolerances
from .values import present
from .vertices import floats

_INVENTED_NAME = re.compile(r"Animation_\d+")  # by an import
_LOSSLESS = 1e-3  # of the usual tolerance: what float32 leaves anyway
Tracks = dict[tuple[Node, str], Track]


class AnimationWriter:
    def __init__(
        self,
        targets: dict[tuple[Node, str], int],
        tolerances: Tolerances,
        streams: Streams,
        options: PackOptions,
    ) -> None:
        """`targets` has the number of the written node that each path of each node animates."""
        self._targets, self._tolerances = targets, tolerances
        self._streams, self._options = streams, options
        self._thinning = _LOSSLESS if options.lossless else 0.5  # and rounding takes the rest

    def record(self, clip: Clip, pointed: Iterable[tuple[str, Track]]) -> Json | None:
        """`pointed` has the tracks of the clip's properties, by JSON pointer."""
        channels = [*self._node_channels(clip), *(self._pointer_channel(*p) for p in pointed)]
        if not channels:
            return None
        start = min(0, *(track.times[0] for _, track, _ in channels))  # glTF has no time before 0
        samplers: dict[tuple[int, int, str], int] = {}
        records = []
        for target, track, column in channels:
            times = _increasing(track.times - start)
            sampler = (
                self._streams.add("time", floats(times[:, None]), bounded=True),
                self._streams.add(target["path"], column),
                track.interpolation if len(times) > 1 or "node" not in target else "LINEAR",
            )
            records.append(
                {"sampler": samplers.setdefault(sampler, len(samplers)), "target": target}
            )
        record = {
            "name": None if _INVENTED_NAME.fullmatch(clip.name) else clip.name,
            "samplers": [
                present(
                    {"input": times, "output": output, "interpolation": how}, interpolation="LINEAR"
                )
                for times, output, how in samplers
            ],
            "channels": records,
            "extras": strict_json(clip.extras),
        }
        return present(record)

    def _node_channels(self, clip: Clip) -> list[tuple[Json, Track, Column]]:
        options, keeps = self._options, clip.is_packed and self._options.keep_precision
        tracks = {at: without_added_keys(t) for at, t in clip.tracks.items() if at in self._targets}
        for (node, path), track in tracks.items():
            if track.is_sampled:
                tolerance = self._thinning * self._tolerances.of(node, path)
                tracks[node, path] = thinned(track, tolerance, path == "rotation")
        if tracks and not (options.lossless or clip.is_packed):
            tracks = self._without_constants(tracks)
        channels = []
        for (node, path), track in tracks.items():
            allowed = None if keeps else self._tolerances.of(node, path)
            column = key_column(*_keys(path, track), options, allowed)
            channels.append(({"node": self._targets[node, path], "path": path}, track, column))
        return channels

    def _pointer_channel(self, pointer: str, track: Track) -> tuple[Json, Track, Column]:
        if track.is_sampled:
            span = float(np.ptp(track.values, axis=0).max()) or 1
            track = thinned(track, self._thinning * ERROR * span)
        if len(track.times) == 1:
            track = Track(track.times, track.values, "STEP")
        values = _with_tangents(track)
        column = (
            Column(values.astype(np.uint8), 1) if pointer.endswith("/visible") else floats(values)
        )
        return (
            {"path": "pointer", "extensions": {pointers.NAME: {"pointer": pointer}}},
            track,
            column,
        )

    def _without_constants(self, tracks: Tracks) -> Tracks:
        """Leave a still track one key, or none if the node rests there. The length stays."""
        kept = {}
        for (node, path), track in tracks.items():
            first, tolerance = track.values[0], self._tolerances.of(node, path) / 2
            if path == "weights":
                rest = node.morph_weights or (node.mesh and node.mesh.morph_weights)
                tolerance = tolerance.clip(max=1e-3)
            else:
                bits = USUAL_BITS["rotation_bits" if path == "rotation" else "translation_bits"]
                rest = getattr(node.transform, path)
                tolerance = tolerance.clip(max=np.abs(first).max() * 2.0 ** (1 - bits) + 1e-7)
            is_flat = track.tangents is None or (np.abs(track.tangents) <= tolerance).all()
            signs = (1, -1) if path == "rotation" else (1,)
            if not is_flat or (np.abs(track.values - first) > tolerance).any():
                kept[node, path] = track
            elif all((np.abs(sign * first - rest) > tolerance).any() for sign in signs):
                kept[node, path] = Track(track.times[:1], track.values[:1], "STEP")
        longest = max(tracks, key=lambda target: tracks[target].times[-1])
        if not any(track.times[-1] >= tracks[longest].times[-1] for track in kept.values()):
            kept[longest] = tracks[longest]
        return kept


def _with_tangents(track: Track) -> Array:
    if track.tangents is None or len(track.times) == 1:
        return track.values
    rows = np.stack([track.tangents[:, 0], track.values, track.tangents[:, 1]], axis=1)
    return rows.reshape(-1, rows.shape[-1])


def _keys(path: str, track: Track) -> tuple[str, Array]:
    """Return how the values are to be stored, and the values in glTF's axes."""
    values = _with_tangents(track)
    if path == "weights":
        return path, values
    if path == "rotation" and values is not track.values:  # whose tangents are no rotations
        return "spline", axes.parts_in_gltf(path, values)
    return path, axes.parts_in_gltf(
        path, unit_quaternions(values) if path == "rotation" else values
    )


def _increasing(times: Array) -> Array:
    """Return them as float32. Keys that share a time are a jump, which takes the least there is."""
    bits = (times.astype(np.float32) + 0).view(np.int32)
    ramp = np.arange(len(times), dtype=np.int32)
    rising: Array = (np.maximum.accumulate(bits - ramp) + ramp).view(np.float32)
    return rising
