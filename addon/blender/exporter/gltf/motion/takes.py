"""Gather actions into clips, so that what depends on another's motion plays with it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import bpy
import numpy as np

from .....common.arrays import connected_components
from ....data.gltf.origins import origin_of
from .actions import Repertoires
from .channels import Playing, animation_of, has_no_end


@dataclass(eq=False)
class Take:
    """What is played to make one clip."""

    name: str
    # None stands for all that the datablock plays on the timeline, as the NLA mixes it.
    players: dict[bpy.types.ID, Playing | None] = field(default_factory=dict)
    is_current: bool = False  # it is playing on the timeline
    actions: list[Playing] = field(default_factory=list)
    keyed_range: tuple[float, float] | None = None
    runs_on: bool = False  # Blender may show it moving beyond its keys

    def add(self, owner: bpy.types.ID, playing: Playing | None, mixed: list[Playing]) -> None:
        """Add a player with its one action, or else with those that are `mixed`."""
        self.players[owner], data = playing, animation_of(owner)
        self.actions += [playing] if playing else mixed
        frames = list(self.keyed_range or ())
        if data and not playing:
            strips = (s for track in data.nla_tracks if not track.mute for s in track.strips)
            frames += (end for strip in strips for end in (strip.frame_start, strip.frame_end))
        if action := playing.action if playing else data and data.action:
            frames += action.curve_frame_range[:]
            frames += action.frame_range[:] if action.use_frame_range else ()
        self.keyed_range = (min(frames), max(frames)) if frames else None
        self.runs_on |= self.is_current and (not playing or _runs_on(owner, playing))

    def frame_range(self, scene: bpy.types.Scene, whole_scene: bool) -> tuple[float, float]:
        """Return that of its keys, widened to the scene's on request."""
        # Frame 0 is time 0, and a viewer shows it although Blender starts at 1.
        timeline = (0 if scene.frame_start == 1 else scene.frame_start, scene.frame_end)
        start, end = self.keyed_range or timeline
        return (min(start, timeline[0]), max(end, timeline[1])) if whole_scene else (start, end)


def _runs_on(owner: bpy.types.ID, playing: Playing) -> bool:
    data = animation_of(owner)
    if playing.action.use_frame_range or not data or data.action != playing.action:
        return False
    return any(map(has_no_end, playing.curves()))


def find_takes(
    owners: list[bpy.types.ID], repertoires: Repertoires, ties: Iterable[Iterable[bpy.types.ID]]
) -> list[Take]:
    """Return those on the timeline first. What each of the `ties` plays there becomes one take."""
    names = {owner: repertoires.of(owner).name for owner in owners}
    playing = sorted(filter(names.get, owners), key=lambda owner: not getattr(owner, "pose", None))
    numbers = {name: number for number, name in enumerate(dict.fromkeys(map(names.get, playing)))}
    groups = ([numbers[names[owner]] for owner in tie if names.get(owner)] for tie in ties)
    links = [(group[0], other) for group in groups for other in group[1:] if other != group[0]]
    leaders = connected_components(len(numbers), np.array(links, np.int32).reshape(-1, 2).T)
    titles = list(numbers)
    takes: dict[str, Take] = {}
    for owner in playing:
        name = str(titles[leaders[numbers[names[owner]]]])
        take = takes.setdefault(name, Take(name, is_current=True))
        take.add(owner, repertoires.of(owner).current, repertoires.of(owner).played)
    for owner in owners:
        for name, stored in repertoires.of(owner).stored.items():
            is_taken = name in takes and owner in takes[name].players
            title = f"{name} (action)" if is_taken else name
            takes.setdefault(title, Take(title)).add(owner, stored, [])

    def rank(take: Take) -> tuple[bool, float]:
        return not take.is_current, origin_of(take.actions[0].action).get("number", np.inf)

    return sorted(takes.values(), key=rank)
