"""Actions as clips: each active one, and each in an NLA track."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import bpy
import numpy as np

from ....common.errors import Report
from ....formats import omit
from ....model.scene import Clip, Node, Track
from ... import compat
from ...data.custom_properties import extras_of
from ...data.gltf.origins import origin_of
from .curves import rotation_track, track_of
from .poses import Posed, resting_pose, rotation_property

Animated = bpy.types.Object | bpy.types.Key


class Playing(NamedTuple):
    action: bpy.types.Action
    slot: "bpy.types.ActionSlot | None"


@dataclass
class Cast:
    """What can be animated, and the nodes that stand for it."""

    posed: dict[Posed, Node] = field(default_factory=dict)
    morphed: dict[bpy.types.Key, list[Node]] = field(default_factory=lambda: defaultdict(list))

    def owners(self) -> list[Animated]:
        objects = (owner for owner in self.posed if isinstance(owner, bpy.types.Object))
        owners: list[Animated] = [*objects, *self.morphed]
        return [owner for owner in owners if owner.animation_data]


def find_clips(cast: Cast) -> dict[str, dict[Animated, Playing]]:
    """By name. Those that are active come first, and imported ones keep their order."""
    clips: dict[str, dict[Animated, Playing]] = defaultdict(dict)
    active = set()
    for owner in cast.owners():
        data, names = owner.animation_data, {}
        for track in data.nla_tracks:
            for strip in (strip for strip in track.strips if strip.action):
                own = strip.action.name
                is_ours = re.fullmatch(rf"{re.escape(track.name)}(\.\d+|_.+)?", own)
                name = track.name if is_ours and len(track.strips) == 1 else own
                names[Playing(strip.action, getattr(strip, "action_slot", None))] = name
        if data.action:
            playing = Playing(data.action, getattr(data, "action_slot", None))
            active.add(names.setdefault(playing, data.action.name))
        for playing, name in names.items():
            clips[name].setdefault(owner, playing)

    def rank(name: str) -> tuple[bool, float]:
        first = next(iter(clips[name].values()))
        return name not in active, origin_of(first.action).get("number", np.inf)

    return {name: clips[name] for name in sorted(clips, key=rank)}


def read_clip(
    name: str,
    players: dict[Animated, Playing],
    cast: Cast,
    fps: float,
    report: Report,
    custom_properties: bool,
) -> Clip:
    action = next(iter(players.values())).action
    clip = Clip(
        name, {}, extras_of(action, custom_properties), origin_of(action).get("is_packed", False)
    )
    for owner, playing in players.items():
        curves = {
            (curve.data_path, curve.array_index): curve
            for curve in compat.curves_for(*playing)
            if len(curve.keyframe_points) and not curve.mute
        }
        if isinstance(owner, bpy.types.Key):
            clip.tracks |= _morph_tracks(owner, curves, cast, fps)
        else:
            for posed in (owner, *(owner.pose.bones if owner.pose else ())):
                clip.tracks |= {
                    (cast.posed[posed], path): t for path, t in _tracks(posed, curves, fps)
                }
        if any(not path.rpartition(".")[2].startswith("rotation_") for path, _ in curves):
            omit("animation of anything but transforms and shape keys", report)
    for target, track in clip.tracks.items():
        clip.tracks[target] = track._replace(values=np.nan_to_num(track.values))
    return clip


Channels = dict[tuple[str, int], bpy.types.FCurve]  # those that are read are taken out


def _tracks(posed: Posed, curves: Channels, fps: float) -> Iterator[tuple[str, Track]]:
    names = {"translation": "location", "rotation": rotation_property(posed), "scale": "scale"}
    for path, name in names.items() if curves else ():
        values, data_path = getattr(posed, name)[:], posed.path_from_id(name)
        own = [curves.pop((data_path, index), None) for index in range(len(values))]
        if any(own) and path == "rotation":
            yield path, rotation_track(own, values, posed.rotation_mode, fps)
        elif any(own):
            yield path, track_of(own, values, fps)


def _morph_tracks(
    keys: bpy.types.Key, curves: Channels, cast: Cast, fps: float
) -> dict[tuple[Node, str], Track]:
    blocks = keys.key_blocks[1:]
    own = [curves.pop((block.path_from_id("value"), 0), None) for block in blocks]
    own = [None if block.mute else curve for block, curve in zip(blocks, own, strict=True)]
    if not any(own):
        return {}
    track = track_of(own, [0 if block.mute else block.value for block in blocks], fps)
    return {(node, "weights"): track for node in cast.morphed[keys]}


def restore_rest(clips: list[Clip], cast: Cast) -> None:
    """Put what clips move back where it rests, since Blender shows it as one of them left it.

    An import keys the rest in each clip that does not move it. Those keys go again.
    """
    animated = {target for clip in clips for target in clip.tracks}
    for obj in (o for o in cast.owners() if isinstance(o, bpy.types.Object) and o.pose):
        recorded = origin_of(obj.data)
        for posed in obj.pose.bones:
            node, pose = cast.posed[posed], resting_pose(posed, recorded)._asdict()
            moved = {path: part for path, part in pose.items() if (node, path) in animated}
            node.transform = node.transform._replace(**moved)
    for keys, nodes in cast.morphed.items():
        weights = tuple(origin_of(keys.user).get("weights", ()))
        for mesh in (node.mesh for node in nodes if node.mesh and (node, "weights") in animated):
            if len(weights) == len(mesh.morph_names):
                mesh.morph_weights = weights
    rests: dict[tuple[Node, str], list[float]] = {}
    for clip in clips:
        for (node, path), track in list(clip.tracks.items()):
            if track.added is not None and len(track.times) == 1:
                held = track.values[0].tolist()
                if rests.setdefault((node, path), held) == held:
                    del clip.tracks[node, path]
    for (node, path), rest in rests.items():
        if path != "weights":
            node.transform = node.transform._replace(**{path: tuple(rest)})
        elif node.mesh:
            node.mesh.morph_weights = tuple(rest)
