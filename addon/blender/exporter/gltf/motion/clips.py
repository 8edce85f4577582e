"""The tracks that an action's curves decide alone, and the pose that remains when none plays."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import cast

import bpy
import numpy as np

from .....model.scene import Clip, Node, Track
from ....data.custom_properties import extras_of
from ....data.gltf.origins import origin_of
from ..poses import Posed, resting_pose, rotation_property
from ..shape_keys import shown_weights
from .actions import Repertoires
from .channels import Playing
from .curves import Timing, clamped_track, rotation_track, track_of
from .stage import Values
from .takes import Take

Channels = dict[tuple[str, int], bpy.types.FCurve]


@dataclass
class Keyed:
    """What can have its keys copied, by the datablock whose action holds them."""

    posed: dict[bpy.types.ID, dict[Posed, Node]] = field(default_factory=lambda: defaultdict(dict))
    morphed: dict[bpy.types.ID, list[Node]] = field(default_factory=lambda: defaultdict(list))


def read_clip(take: Take, keyed: Keyed, scene: bpy.types.Scene, custom_properties: bool) -> Clip:
    actions = [playing.action for playing in take.actions]
    extras = (extras_of(action, custom_properties) or {} for action in dict.fromkeys(actions[::-1]))
    clip = Clip(take.name, {}, {key: each[key] for each in extras for key in each} or None)
    clip.is_packed = all(origin_of(action).get("is_packed") for action in set(actions))
    frame_range = take.frame_range(scene, take.runs_on)
    fps, keyed_end = scene.render.fps / scene.render.fps_base, (take.keyed_range or (0, 0))[1]
    for owner, playing in take.players.items():
        if not playing:
            continue
        timing = Timing(fps, frame_range, keyed_end, bool(origin_of(playing.action)))
        curves = {(curve.data_path, curve.array_index): curve for curve in playing.curves()}
        for posed, node in keyed.posed.get(owner, {}).items():
            clip.tracks |= {(node, path): t for path, t in _tracks(posed, curves, timing)}
        morphed = keyed.morphed.get(owner, ())
        if (
            isinstance(owner, bpy.types.Key)
            and morphed
            and (track := _morph_track(owner, curves, timing))
        ):
            clip.tracks |= {(node, "weights"): track for node in morphed}
    for target, track in clip.tracks.items():
        clip.tracks[target] = track._replace(values=np.nan_to_num(track.values))
    return clip


def _transform_properties(posed: Posed) -> dict[str, str]:
    names = {"translation": "location", "rotation": rotation_property(posed), "scale": "scale"}
    if isinstance(posed, bpy.types.PoseBone) and posed.bone.use_connect:
        del names["translation"]
    return names


def _tracks(posed: Posed, curves: Channels, timing: Timing) -> Iterator[tuple[str, Track]]:
    for path, name in _transform_properties(posed).items() if curves else ():
        values, data_path = getattr(posed, name)[:], posed.path_from_id(name)
        found = [curves.get((data_path, index)) for index in range(len(values))]
        if any(found) and path == "rotation":
            yield path, rotation_track(found, values, posed.rotation_mode, timing)
        elif any(found):
            yield path, track_of(found, values, timing)


def _morph_track(keys: bpy.types.Key, curves: Channels, timing: Timing) -> Track | None:
    blocks = keys.key_blocks[1:]
    found = [None if b.mute else curves.get((b.path_from_id("value"), 0)) for b in blocks]
    if not any(found):
        return None
    limits = [
        (block.slider_min, block.slider_max) if curve else (-np.inf, np.inf)
        for block, curve in zip(blocks, found, strict=True)
    ]
    return clamped_track(found, shown_weights(keys), timing, np.array(limits).T)


def _keyed_channels(actions: list[Playing]) -> set[tuple[str, int]]:
    return {(c.data_path, c.array_index) for playing in actions for c in playing.curves()}


def _resting_bones(
    rig: bpy.types.Object, repertoires: Repertoires
) -> Iterator[tuple[bpy.types.PoseBone, str, str, list[int]]]:
    """Yield each bone, glTF path, property and its components that are put back to rest.

    They are those that the timeline moves, and on an imported rig those that any clip does.
    """
    recorded, current = origin_of(rig.data), _keyed_channels(repertoires.of(rig).played)
    everything = _keyed_channels(repertoires.all_actions(rig)) if recorded else current
    for posed in rig.pose.bones if everything else ():
        channels = everything if posed.name in recorded else current
        for path, name in _transform_properties(posed).items():
            data_path = posed.path_from_id(name)
            if keyed := [index for index in range(4) if (data_path, index) in channels]:
                yield posed, path, name, keyed


def resting_values(rigs: list[bpy.types.Object], repertoires: Repertoires) -> Values:
    """Return the values that put those bones at rest in Blender."""
    others = {"rotation_euler": (0, 0, 0), "rotation_axis_angle": (0, 0, 1, 0)}
    values: Values = {}
    for rig in rigs:
        recorded = origin_of(rig.data)
        for posed, path, name, keyed in _resting_bones(rig, repertoires):
            rest = others.get(name) or getattr(resting_pose(posed, recorded), path)
            held = enumerate(getattr(posed, name))
            values[rig, posed.path_from_id(name)] = tuple(
                rest[n] if n in keyed else v for n, v in held
            )
    return values


def restore_rest(clips: list[Clip], keyed: Keyed, repertoires: Repertoires) -> None:
    """Put what clips move back where it rests, since Blender shows it as one of them left it.

    An import keys the rest in each clip that does not move it. Those keys go again.
    """
    for rig, nodes in keyed.posed.items():
        if isinstance(rig, bpy.types.Object) and rig.pose:
            recorded = origin_of(rig.data)
            for posed, path, _, _ in _resting_bones(rig, repertoires):
                if node := nodes.get(posed):
                    rest = getattr(resting_pose(posed, recorded), path)
                    node.transform = node.transform._replace(**{path: rest})
    animated = {target for clip in clips for target in clip.tracks}
    for keys, morphed in keyed.morphed.items():
        weights = tuple(origin_of(cast(bpy.types.Key, keys).user).get("weights", ()))
        for mesh in (node.mesh for node in morphed if node.mesh and (node, "weights") in animated):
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
