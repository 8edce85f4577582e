"""Make the clips, from the keys that can be copied and from what the probes sample."""

import functools
from dataclasses import dataclass, field

import bpy

from .....common.options import ExportOptions
from .....model.passes.local_axes import keep_uneven_scales, restore_local_axes
from .....model.scene import Clip, Scene
from ...evaluation import Depsgraphs
from . import clips, playback
from .actions import Repertoires
from .instance_reader import InstanceReader
from .instancers import InstanceProbe
from .probes import Probe
from .stage import borrowed, keyed_values
from .takes import Take, find_takes


@dataclass
class Followed:
    """All in a scene that may move, by the way in which it is followed."""

    keyed: clips.Keyed = field(default_factory=clips.Keyed)
    probes: list[Probe] = field(default_factory=list)
    rigs: list[bpy.types.Object] = field(default_factory=list)
    ties: list[list[bpy.types.ID]] = field(default_factory=list)  # each plays as one clip


@dataclass
class Recorder:
    timeline: bpy.types.Scene
    depsgraphs: Depsgraphs
    followed: Followed
    repertoires: Repertoires
    instances: InstanceReader
    options: ExportOptions

    def record(self, scene: Scene) -> list[Clip]:
        """Give the scene its clips, its instances, its rest pose and glTF's own local axes.

        Return the clips that are playing in Blender now.
        """
        takes: list[Take] = []
        probes: dict[Take, list[Probe]] = {}
        if self.options.animation != "NONE":
            takes = self._takes()
            timed = functools.cache(lambda: self._timed_take(takes))
            probes = playback.probes_by_take(takes, self.followed.probes, timed)
        keyed, wants_extras = self.followed.keyed, self.options.custom_properties
        made = {take: clips.read_clip(take, keyed, self.timeline, wants_extras) for take in takes}
        scene.clips = list(made.values())
        if takes:
            clips.restore_rest(scene.clips, keyed, self.repertoires)
        if probes:
            self._play(made, probes)
        elif self.followed.probes:
            self._sample_the_rest()
        keep_uneven_scales(scene)
        restore_local_axes(scene)
        for probe in self.followed.probes:
            probe.finish(scene)
        return [clip for take, clip in made.items() if take.is_current]

    def _play(self, made: dict[Take, Clip], probes: dict[Take, list[Probe]]) -> None:
        owners = list(dict.fromkeys(owner for take in made for owner in take.players))
        values = keyed_values(owners, self.repertoires)
        rest = clips.resting_values(self.followed.rigs, self.repertoires)
        posed = {rig for rig, _ in rest}
        with borrowed(self.timeline, self.depsgraphs, owners, values) as stage:
            if any(posed & probe.inputs.animated for probe in self.followed.probes):
                stage.cast({}, values | rest)
            self._sample_the_rest()
            playback.record(self.timeline, stage, made, probes, values | rest, self._sample)

    def _sample_the_rest(self) -> None:
        for depsgraph in dict.fromkeys(self.depsgraphs.values()):
            depsgraph.update()
        self._sample(self.followed.probes)

    def _sample(self, probes: list[Probe]) -> None:
        for probe in probes:
            probe.sample()
        if instancers := [probe for probe in probes if isinstance(probe, InstanceProbe)]:
            self.instances.read(instancers)

    def _takes(self) -> list[Take]:
        keyed, inputs = self.followed.keyed, [p.inputs.animated for p in self.followed.probes]
        sampled = sorted(frozenset().union(*inputs), key=lambda b: (b.id_type, b.name_full))
        candidates = dict.fromkeys([*keyed.posed, *keyed.morphed, *sampled])
        owners = list(filter(self.repertoires.is_animated, candidates))
        if self.options.animation != "SCENE":
            return find_takes(owners, self.repertoires, [*self.followed.ties, *inputs])
        takes = find_takes(owners, self.repertoires, [owners])
        if takes and takes[0].is_current:
            takes[0].name = self.timeline.name
        return takes

    def _timed_take(self, takes: list[Take]) -> Take:
        """Return the take for what moves with no action, and add it if it is new."""
        current = sum(take.is_current for take in takes)
        if self.options.animation == "SCENE" and current:
            return takes[0]
        takes.insert(current, Take(self.timeline.name, is_current=True))
        return takes[current]
