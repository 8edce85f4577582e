"""Which actions each datablock has, which of them play now, and what their clips are called."""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import bpy

from .... import compat
from .channels import (
    Playing,
    action_strips,
    animatable_blocks,
    animation_of,
    assigned_actions,
    driven_paths,
    has_no_end,
)

_UNNAMED_TRACK = re.compile(r"(NlaTrack|\[Action Stash\])(\.\d+)?")
_Layer = bpy.types.AnimData | bpy.types.NlaTrack  # the active action, or a track


@dataclass
class Repertoire:
    """What one datablock can play."""

    name: str = ""  # of the clip that it plays on the timeline, if it plays any
    current: Playing | None = None  # that clip's action, or None if only Blender can mix it
    played: list[Playing] = field(default_factory=list)  # all that have a part in that clip
    stored: dict[str, Playing] = field(default_factory=dict)  # the other clips, by name

    @property
    def is_mixed(self) -> bool:
        return bool(self.name and not self.current)

    def store(self, name: str, playing: Playing) -> None:
        if playing not in self.played and playing not in self.stored.values():
            is_taken = name in self.stored or name == self.name
            self.stored[playing.action.name if is_taken else name] = playing


class Repertoires:
    def __init__(self, scene: bpy.types.Scene, mixes: bool) -> None:
        """With `mixes`, NLA tracks that play at once are never taken for separate clips."""
        self._mixes = mixes
        self._is_retimed = scene.render.frame_map_old != scene.render.frame_map_new
        self._known: dict[bpy.types.ID, Repertoire] = {}
        self._kept = _kept_actions()
        self._keyed_paths: dict[bpy.types.ID, set[str]] = {}
        self.scripted: dict[bpy.types.ID, set[str]] = {}  # as `find_scripted` returns it

    @functools.cached_property
    def _shared_names(self) -> set[str]:
        """Return the names that NLA tracks of several datablocks were given."""
        animations = filter(None, map(animation_of, animatable_blocks()))
        names = Counter(name for data in animations for name in set(data.nla_tracks.keys()))
        return {name for name in names if names[name] > 1 and not _UNNAMED_TRACK.fullmatch(name)}

    def is_animated(self, block: bpy.types.ID) -> bool:
        return bool(animation_of(block)) or block in self._kept

    def may_change(self, block: bpy.types.ID | None) -> bool:
        """Tell whether curves, drivers or scripts set any of its properties."""
        return bool(animation_of(block)) or block in self.scripted

    def is_mixed(self, block: bpy.types.ID) -> bool:
        """Tell whether only Blender can say what it plays on the timeline."""
        return self.is_animated(block) and self.of(block).is_mixed

    def of(self, block: bpy.types.ID) -> Repertoire:
        if block not in self._known:
            data = animation_of(block)
            found = self._known[block] = self._read(data) if data else Repertoire()
            for playing in self._kept.get(block, ()):
                found.store(playing.action.name, playing)
        return self._known[block]

    def all_actions(self, block: bpy.types.ID) -> list[Playing]:
        return [*assigned_actions(block), *self._kept.get(block, ())]

    def keyed_paths(self, block: bpy.types.ID) -> set[str]:
        if block not in self._keyed_paths:
            curves = (curve for playing in self.all_actions(block) for curve in playing.curves())
            self._keyed_paths[block] = {curve.data_path for curve in curves}
        return self._keyed_paths[block]

    def animated_paths(self, block: bpy.types.ID) -> set[str]:
        return self.keyed_paths(block).union(driven_paths(block), self.scripted.get(block, ()))

    def _read(self, data: bpy.types.AnimData) -> Repertoire:
        names = {
            Playing.of(strip): self._name(track, strip)
            for track in data.nla_tracks
            for strip in action_strips(track.strips)
        }
        if data.action:
            names.setdefault(Playing.of(data), data.action.name)
        found, layers = Repertoire(), _showing_layers(data)
        played = [playing for layer in layers for playing in _actions_in(layer)]
        if played:
            found.name, found.played = names[played[0]], played
            is_separable = len(layers) == 1 or (not self._mixes and _are_separable(data, played))
            if layers[0] != data and len(layers) == 1:  # a strip cuts its curves off at its ends
                is_separable = not any(map(has_no_end, played[0].curves()))
            if is_separable and all(map(_plays_as_keyed, layers)) and not self._is_retimed:
                found.current, found.played = played[0], played[:1]
        for playing, name in names.items():
            if playing not in found.played:
                found.store(name, playing)
        return found

    def _name(self, track: bpy.types.NlaTrack, strip: bpy.types.NlaStrip) -> str:
        """Use the track's name if an import gave it, or if it ties several datablocks together."""
        is_imported = re.fullmatch(rf"{re.escape(track.name)}(\.\d+|_.+)?", strip.action.name)
        is_named = track.name in self._shared_names or (is_imported and len(track.strips) == 1)
        return track.name if is_named else strip.action.name


def _actions_in(layer: _Layer) -> list[Playing]:
    if isinstance(layer, bpy.types.AnimData):
        return [Playing.of(layer)]
    return [Playing.of(s) for s in action_strips(s for s in layer.strips if not s.mute)]


def _showing_layers(data: bpy.types.AnimData) -> list[_Layer]:
    """Return those that have an effect on the timeline, from the top down."""
    tracks = [track for track in reversed(data.nla_tracks[:]) if data.use_nla]
    layers: list[_Layer] = [track for track in tracks if track.is_solo]
    if not layers:
        layers = [*([data] if data.action else []), *(track for track in tracks if not track.mute)]
    if len(layers) < 2:
        return layers
    showing, covered = [], set[tuple[str, int]]()
    for layer in layers:
        channels = {(c.data_path, c.array_index) for p in _actions_in(layer) for c in p.curves()}
        if channels - covered:
            showing.append(layer)
        if _replaces(layer):
            covered |= channels
    return showing


def _replaces(layer: _Layer) -> bool:
    """Tell whether it overrides the layers below it at all times."""
    if isinstance(layer, bpy.types.AnimData):
        settings = (layer.action_blend_type, layer.action_extrapolation, layer.action_influence)
        return settings == ("REPLACE", "HOLD", 1)
    strip, *others = layer.strips[:] or [None]
    return bool(
        strip
        and strip.action
        and (strip.blend_type, strip.extrapolation) == ("REPLACE", "HOLD")
        and not (others or strip.use_animated_influence or strip.blend_in or strip.blend_out)
    )


def _plays_as_keyed(layer: _Layer) -> bool:
    if isinstance(layer, bpy.types.AnimData) or not _replaces(layer):
        return _replaces(layer)
    strip = layer.strips[0]
    ranges = (strip.frame_start, strip.frame_end, strip.action_frame_start, strip.action_frame_end)
    keyed = strip.action.frame_range[:] * 2
    return (
        (strip.scale, strip.repeat) == (1, 1)
        and not (strip.use_reverse or strip.use_animated_time or strip.modifiers)
        and all(math.isclose(a, b, abs_tol=1e-3) for a, b in zip(ranges, keyed, strict=True))
    )


def _are_separable(data: bpy.types.AnimData, played: list[Playing]) -> bool:
    """Tell whether stacked actions are clips of their own, as those of a character are."""
    if isinstance(data.id_data, bpy.types.Key) or getattr(data.id_data, "pose", None):
        return True
    paths = Counter(path for each in played for path in {c.data_path for c in each.curves()})
    return max(paths.values()) == 1


def _kept_actions() -> dict[bpy.types.ID, list[Playing]]:
    """Give each action that only a fake user keeps to the rigs that it fits best."""
    kept: dict[bpy.types.ID, list[Playing]] = {}
    unused = [action for action in bpy.data.actions if action.use_fake_user and action.users == 1]
    rigs = [obj for obj in bpy.data.objects if obj.pose] if unused else []
    bones = {rig: {posed.path_from_id() for posed in rig.pose.bones} for rig in rigs}
    for action in unused if rigs else ():
        if action.asset_data and action.curve_frame_range[0] == action.curve_frame_range[1]:
            continue  # a pose library's
        slots = action.slots[:] if compat.SLOTTED_ACTIONS else [None]
        fitting = {slot: _best_rigs(Playing(action, slot), bones) for slot in slots}
        for slot, owners in fitting.items() if any(fitting.values()) else ():
            for owner in owners or _named_by(slot, animatable_blocks()):
                kept.setdefault(owner, []).append(Playing(action, slot))
    return kept


def _best_rigs(playing: Playing, bones: dict[bpy.types.Object, set[str]]) -> list[bpy.types.ID]:
    paths = (curve.data_path for curve in playing.curves())
    keyed = {path.partition('"]')[0] + '"]' for path in paths if path.startswith("pose.bones[")}
    counts = {rig: len(keyed & names) for rig, names in bones.items()}
    best = max(counts.values())
    rigs: list[bpy.types.ID] = [
        r for r, n in counts.items() if n == best and 2 * n >= len(keyed) > 0
    ]
    return _named_by(playing.slot, rigs) or rigs


def _named_by(
    slot: "bpy.types.ActionSlot | None", blocks: Iterable[bpy.types.ID]
) -> list[bpy.types.ID]:
    wanted = slot and (slot.target_id_type, slot.name_display)
    return [block for block in blocks if (block.id_type, block.name) == wanted]
