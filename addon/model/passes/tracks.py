"""Prepare animation for curves that blend each component by itself, as Blender's do."""

from collections import Counter, defaultdict

import numpy as np

from ...common.arrays import start_offsets
from ..keys import constant
from ..scene import Clip, Node, Scene, Track
from ..transform import unit_quaternions

_WIDEST_STEP = np.radians(50)  # blending over this strays at most 0.15 degrees from a slerp
_FREE_HOLDS = 2000
_Owner = tuple[Node, bool]  # an object, or its morphs


def smooth_rotation(track: Track) -> Track:
    """The same rotations with no flips of sign, and with extra keys where one step turns far."""
    if track.tangents is not None:
        return track  # a spline runs through the quaternions as they are written
    values = unit_quaternions(track.values)
    cosines = np.einsum("ij,ij->i", values[:-1], values[1:])
    if (flips := cosines < 0).any():
        values[1:] *= np.cumprod(np.where(flips, -1, 1))[:, None]
    if track.interpolation == "STEP" or np.abs(cosines).min(initial=1) >= np.cos(_WIDEST_STEP / 2):
        return track._replace(values=values)

    arcs = np.arccos(np.abs(cosines).clip(max=1 - 1e-12))
    pieces = np.ceil(2 * arcs / _WIDEST_STEP).astype(int)
    key = np.repeat(np.arange(len(arcs)), pieces)
    along = (np.arange(len(key)) - start_offsets(pieces)[key]) / pieces[key]
    shares = np.sin(np.array([1 - along, along]) * arcs[key]) / np.sin(arcs[key])
    between = shares[0, :, None] * values[key] + shares[1, :, None] * values[key + 1]
    times = track.times[key] + along * np.diff(track.times)[key]
    times, values = np.append(times, track.times[-1]), np.vstack([between, values[-1]])
    return Track(times, values, "LINEAR", added=np.append(along > 0, False))


def without_added_keys(track: Track) -> Track:
    """Undo `smooth_rotation`, unless the keys that it added have been changed since."""
    if track.added is None or track.values.shape[1] != 4 or track.added.all():
        return track
    own = Track(track.times[~track.added], track.values[~track.added], track.interpolation)
    again = smooth_rotation(own)
    if len(again.times) != len(track.times) or not np.allclose(again.times, track.times, 0, 1e-4):
        return track
    cosines = np.einsum("ij,ij->i", again.values, unit_quaternions(track.values))
    return own if np.abs(cosines).min() > 1 - 1e-7 else track


def start_together(clips: list[Clip]) -> None:
    """Delay all the clips alike, if any begins before time 0, which glTF does not have."""
    start = min((clip.start for clip in clips if clip.tracks or clip.properties), default=0)
    for clip in clips if start < 0 else ():
        clip.tracks = {at: t._replace(times=t.times - start) for at, t in clip.tracks.items()}
        clip.properties = {
            at: t._replace(times=t.times - start) for at, t in clip.properties.items()
        }


def hold_unanimated(scene: Scene) -> None:
    """Key the resting value of what only other clips move, on every object that a clip animates.

    Packers drop constant tracks, and Blender leaves an unkeyed property as the last action set it.
    A clip that moves an object or its rig holds its morphs too, but one of morphs alone can play
    on top of another. A rig is left out if this would take many more keys than its clips have.
    """
    targets: dict[_Owner, dict[tuple[Node, str], None]] = defaultdict(dict)
    morphs: dict[_Owner, dict[_Owner, None]] = defaultdict(dict)  # by what moves their mesh
    spare = Counter[_Owner]()
    touched: list[dict[_Owner, None]] = [{} for _ in scene.clips]
    for clip, owners in zip(scene.clips, touched, strict=True):
        for (node, path), track in clip.tracks.items():
            is_morph = path == "weights"
            owner = (node.bone.armature if node.bone else node, is_morph)
            targets[owner][node, path] = owners[owner] = None
            spare[owner] += len(track.times)
            if is_morph:
                morphs[node.deformed_by or node, False][owner] = None
    uses = Counter(owner for owners in touched for owner in owners)
    costly = {
        owner
        for owner, own in targets.items()
        if owner[0].is_armature and uses[owner] * len(own) > _FREE_HOLDS + 2 * spare[owner]
    }
    for clip, owners in zip(scene.clips, touched, strict=True):
        start = clip.start
        held = owners | {morph: None for owner in owners for morph in morphs[owner]}
        for node, path in (target for o in held if o not in costly for target in targets[o]):
            if (node, path) not in clip.tracks:
                holder = node.mesh if path == "weights" else node.transform
                rest = getattr(holder, "morph_weights" if path == "weights" else path)
                clip.tracks[node, path] = constant(rest, start)._replace(added=np.ones(1, bool))
