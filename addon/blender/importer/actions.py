"""Clips as actions."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import bpy
import numpy as np

from ...common.arrays import Array
from ...model.scene import Clip, Mesh, Node, Track
from .. import compat
from ..data.attributes import write_keys
from ..data.custom_properties import set_extras
from ..data.gltf.keyframes import GENERATED, INTERPOLATIONS
from ..data.gltf.origins import set_origin
from .bindings import Bindings
from .deformation import allow_values

Animated = bpy.types.Object | bpy.types.Key
Channel = tuple[str, int, str]  # a curve's data path, index and group
_MOST_SLOTS = 256
_PROPERTIES = {"translation": "location", "rotation": "rotation_quaternion", "scale": "scale"}
_FREE_HANDLE = 0
_FARTHEST_FRAME, _LARGEST = 1e9, 3e38  # a key is two float32


class _Curves(NamedTuple):
    channels: list[Channel]  # for each of the track's columns
    track: Track


def add_actions(
    clips: list[Clip],
    objects: dict[Node, bpy.types.Object],
    meshes: dict[Mesh, bpy.types.Mesh],
    bindings: Bindings,
    fps: float,
) -> None:
    """Each clip is stashed in a muted NLA track of its name, and the first is also active.

    Blender searches all of an action's slots for each that is added, so a clip that animates very
    many things takes several. Before Blender 4.4 it takes one for each.
    """
    most = _MOST_SLOTS if compat.SLOTTED_ACTIONS else 1
    for number, clip in reversed(list(enumerate(clips))):  # the NLA shows the last track on top
        by_owner = _curves_by_owner(clip, objects, meshes, bindings)
        timelines = {id(t.times): t.times for own in by_owner.values() for _, t in own}
        frames = {key: _frames(times, fps) for key, times in timelines.items()}  # often shared
        for count, (owner, own) in enumerate(by_owner.items()):
            if count % most == 0:
                whole = compat.SLOTTED_ACTIONS or len(by_owner) == 1
                action = bpy.data.actions.new(clip.name if whole else f"{clip.name}_{owner.name}")
                set_extras(action, clip.extras)
                set_origin(action, {"number": number, "is_packed": clip.is_packed})
            new_curve, slot = compat.curve_maker(action, owner)
            for channels, track in own:
                _add_keys([new_curve(*at) for at in channels], track, frames[id(track.times)], fps)
            start = min(track.times[0] for _, track in own) * fps
            data = owner.animation_data_create()
            _stash(data, clip.name, action, slot, int(np.clip(start, -1e6, 1e6)))
            if number == 0:
                compat.assign_action(data, action, slot)


def _curves_by_owner(
    clip: Clip,
    objects: dict[Node, bpy.types.Object],
    meshes: dict[Mesh, bpy.types.Mesh],
    bindings: Bindings,
) -> dict[bpy.types.ID, list[_Curves]]:
    found: dict[bpy.types.ID, list[_Curves]] = defaultdict(list)
    for (node, path), track in clip.tracks.items():
        owner: Animated
        if path == "weights" and node.mesh:
            owner = meshes[node.mesh].shape_keys
        else:
            owner = objects[node.bone.armature if node.bone else node]
        found[owner].append(_Curves(list(_channels(owner, node, path, track)), track))
    for binding, track in bindings.tracks(clip, list(found)):
        indices = range(binding.first_index, binding.first_index + track.values.shape[1])
        channels = [(binding.data_path, index, "Properties") for index in indices]
        found[binding.owner].append(_Curves(channels, track))
    return found


def _channels(owner: Animated, node: Node, path: str, track: Track) -> Iterator[Channel]:
    if isinstance(owner, bpy.types.Key):
        for key, values in zip(owner.key_blocks[1:], track.values.T, strict=True):
            allow_values(key, values.min(), values.max())
            yield key.path_from_id("value"), 0, "Shape Keys"
        return
    prefix = f'pose.bones["{bpy.utils.escape_identifier(node.name)}"].' if node.bone else ""
    for index in range(track.values.shape[1]):
        yield prefix + _PROPERTIES[path], index, node.name if node.bone else "Object Transforms"


def _frames(times: Array, fps: float) -> Array:
    """Times are float32 in the file: what was a whole frame should be one again."""
    frames = (times * fps).clip(-_FARTHEST_FRAME, _FARTHEST_FRAME)
    return np.where(np.abs(frames - frames.round()) < 1e-3, frames.round(), frames)


def _add_keys(curves: list[bpy.types.FCurve], track: Track, frames: Array, fps: float) -> None:
    points, handles = _points(frames, track.values), {}
    if track.tangents is not None:  # a Hermite spline is a Bézier with its handles at thirds
        thirds = np.diff(frames, prepend=frames[0] - 3, append=frames[-1] + 3) / 3
        reaches = {"handle_left": -thirds[:-1], "handle_right": thirds[1:]}
        for side, (field, reach) in enumerate(reaches.items()):
            rise = track.tangents[:, side] * (reach / fps)[:, None]
            handles[field] = _points(frames + reach, track.values + rise)
    for column, curve in enumerate(curves):
        keys = curve.keyframe_points
        keys.add(len(frames))
        write_keys(keys, points[column], INTERPOLATIONS[track.interpolation])
        if track.added is not None:
            keys.foreach_set("type", track.added * np.uint8(GENERATED))
        for field, ends in handles.items():
            keys.foreach_set(field, ends[column].reshape(-1))
        if track.tangents is not None:  # other keys' handles wait until Blender needs them
            for field in ("handle_left_type", "handle_right_type"):
                keys.foreach_set(field, np.full(len(frames), _FREE_HANDLE, np.uint8))


def _points(frames: Array, values: Array) -> Array:
    """For each column, a row of frame and value for each key."""
    points = np.empty((values.shape[1], len(frames), 2), np.float32)
    points[..., 0] = frames
    points[..., 1] = np.minimum(np.maximum(values, -_LARGEST), _LARGEST).T  # `clip` is slow to call
    return points


def _stash(
    data: bpy.types.AnimData,
    name: str,
    action: bpy.types.Action,
    slot: "bpy.types.ActionSlot | None",
    start: int,
) -> None:
    track = data.nla_tracks.new()
    track.name, track.mute = name, True
    compat.assign_action(track.strips.new(name, start, action), action, slot)
