"""The curves that animate a datablock, and the properties that they set."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import bpy

from .... import compat

Value = float | tuple[float, ...]
HIDING = ("hide_render", "hide_viewport")
_CUSTOM_PROPERTY = re.compile(r'(.*)\["((?:[^"\\]|\\.)*)"\]', re.DOTALL)


class Playing(NamedTuple):
    action: bpy.types.Action
    slot: "bpy.types.ActionSlot | None"

    @classmethod
    def of(cls, holder: bpy.types.AnimData | bpy.types.NlaStrip) -> "Playing":
        return cls(holder.action, getattr(holder, "action_slot", None))

    def curves(self) -> list[bpy.types.FCurve]:
        """Return those that have an effect."""
        return [
            curve
            for curve in compat.curves_for(*self)
            if not (curve.mute or curve.is_empty or (curve.group and curve.group.mute))
        ]


def has_no_end(curve: bpy.types.FCurve) -> bool:
    """Tell whether it may be anything but its keys and the values that it holds beyond them."""
    return bool(curve.modifiers or curve.extrapolation != "CONSTANT" or not curve.keyframe_points)


def animation_of(block: bpy.types.ID | None) -> bpy.types.AnimData | None:
    data: bpy.types.AnimData | None = getattr(block, "animation_data", None)
    return data


def animatable_blocks() -> list[bpy.types.ID]:
    """Return the open file's datablocks of the kinds that clips are commonly made for."""
    data = bpy.data
    trees = filter(None, (material.node_tree for material in data.materials))
    return [*data.objects, *data.shape_keys, *data.lights, *data.cameras, *trees]


def action_strips(strips: Iterable[bpy.types.NlaStrip]) -> Iterator[bpy.types.NlaStrip]:
    """Yield those that play an action, from inside meta strips too."""
    for strip in strips:
        yield from [strip] if strip.action else action_strips(strip.strips)


def assigned_actions(block: bpy.types.ID) -> list[Playing]:
    """Return the active action and those of all NLA strips."""
    if not (data := animation_of(block)):
        return []
    holders: list[bpy.types.AnimData | bpy.types.NlaStrip] = [
        data,
        *(strip for track in data.nla_tracks for strip in action_strips(track.strips)),
    ]
    return list(dict.fromkeys(Playing.of(holder) for holder in holders if holder.action))


def driven_paths(block: bpy.types.ID) -> set[str]:
    data = animation_of(block)
    return {curve.data_path for curve in data.drivers if not curve.mute} if data else set()


def read_value(block: bpy.types.ID, path: str) -> Value | None:
    """Return None if the path leads nowhere, as that of a deleted bone does."""
    try:
        value = block.path_resolve(path)
    except ValueError:
        return None
    if isinstance(value, float | int | str):
        return value  # type: ignore[return-value]
    return tuple(value) if hasattr(value, "__len__") else None  # type: ignore[arg-type]


def write_value(block: bpy.types.ID, path: str, value: Value) -> None:
    if read_value(block, path) == value:
        return  # or Blender would evaluate it again, and discard simulations that depend on it
    if custom := _CUSTOM_PROPERTY.fullmatch(path):
        holder = block.path_resolve(custom[1]) if custom[1] else block
        holder[bpy.utils.unescape_identifier(custom[2])] = value  # type: ignore[index]
        block.update_tag()
    else:
        prefix, _, name = path.rpartition(".")
        setattr(block.path_resolve(prefix) if prefix else block, name, value)
