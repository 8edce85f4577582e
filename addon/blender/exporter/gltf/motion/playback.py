"""Play each take, for the probes that it can move."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import bpy
import numpy as np

from .....common.arrays import Array
from .....model.scene import Clip
from .curves import key_frames, seconds, whole_frames
from .probes import Probe, Span
from .stage import Stage, Values
from .takes import Take


class _Recording(NamedTuple):
    take: Take
    clip: Clip
    probes: list[Probe]
    frames: Array


def probes_by_take(
    takes: list[Take], probes: list[Probe], timed: Callable[[], Take]
) -> dict[Take, list[Probe]]:
    """What moves with the time alone joins the `timed` take, unless a current one moves it too."""
    takes_of = defaultdict(list)
    for take in takes:
        for owner in take.players:
            takes_of[owner].append(take)
    found = defaultdict(list)
    for probe in probes:
        moving = dict.fromkeys(take for owner in probe.inputs.animated for take in takes_of[owner])
        if probe.inputs.follows_time and not any(take.is_current for take in moving):
            moving[timed()] = None
        for take in moving:
            found[take].append(probe)
    return found


def record(
    scene: bpy.types.Scene,
    stage: Stage,
    clips: dict[Take, Clip],
    probes: dict[Take, list[Probe]],
    rest: Values,
    sample: Callable[[list[Probe]], None],
) -> None:
    """Sample the probes, each of which has taken its sample of the rest already."""
    passes: list[list[_Recording]] = [[]]
    claimed: set[object] = set()
    for take in (take for take in clips if take in probes):
        recording = _Recording(take, clips[take], probes[take], _frames(scene, take, probes[take]))
        # Those on the timeline are independent of each other, so one pass does for all.
        if take.is_current and claimed.isdisjoint(parts := (*take.players, *probes[take])):
            claimed.update(parts)
            passes[0].append(recording)
        else:
            passes.append([recording])
    for recordings in filter(None, passes):
        stage.cast({o: p for each in recordings for o, p in each.take.players.items()}, rest)
        _play(scene, stage, recordings, sample)


def _frames(scene: bpy.types.Scene, take: Take, probes: list[Probe]) -> Array:
    is_timed = take.is_current and any(probe.inputs.follows_time for probe in probes)
    start, end = take.frame_range(scene, is_timed or take.runs_on)
    if any(probe.inputs.is_simulated for probe in probes):
        return whole_frames(np.floor(start), np.ceil(end))
    actions = filter(None, take.players.values())
    keys = key_frames([curve for playing in actions for curve in playing.curves()])
    return np.union1d(whole_frames(start, end), keys[(start < keys) & (keys < end)])


def _play(
    scene: bpy.types.Scene,
    stage: Stage,
    recordings: list[_Recording],
    sample: Callable[[list[Probe]], None],
) -> None:
    fps = scene.render.fps / scene.render.fps_base
    due: dict[float, list[Probe]] = defaultdict(list)
    for take, clip, probes, frames in recordings:
        clip.is_packed = False
        keyed_end = (take.keyed_range or (0, 0))[1] / fps
        for probe in probes:
            first = probe.spans[-1].rows.stop if probe.spans else 1
            rows = slice(first, first + len(frames))
            probe.spans.append(Span(clip, rows, seconds(frames, fps), keyed_end))
        for frame in frames.tolist():
            due[frame] += probes
    for frame in sorted(due):
        stage.go_to(frame)
        sample(due[frame])
