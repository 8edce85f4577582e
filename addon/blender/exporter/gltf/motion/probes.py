"""Probes: each reads one thing from Blender's evaluation at every frame, and then keys it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import bpy
import numpy as np

from .....common.arrays import Array
from .....model import sampled_matrices
from .....model.keys import stepped
from .....model.passes.local_axes import correction_of
from .....model.scene import TRANSFORM_PATHS, Clip, Node, Property, Scene, Track
from .....model.transform import Transform, Vector
from ....data.attributes import read_field
from .dependencies import Inputs

Properties = dict[Property, Vector]
_STILL = 1e-5  # of a value, or of 1 if that is more: float32 leaves this much after a few products


class Span(NamedTuple):
    """The samples that a probe took for one clip."""

    clip: Clip
    rows: slice
    times: Array
    keyed_end: float  # in seconds; a clip lasts until then even if nothing moves


class Probe(ABC):
    """Its first sample is of the scene at rest."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.spans: list[Span] = []

    @abstractmethod
    def sample(self) -> None:
        """Read the frame that Blender has just evaluated."""

    @abstractmethod
    def finish(self, scene: Scene) -> None:
        """Put the rest values and the tracks into the scene, whose nodes have glTF's own axes."""


def tracks_of(
    spans: list[Span], samples: Array, kind: str = "LINEAR"
) -> Iterator[tuple[Clip, Track]]:
    """Yield a track for each clip in which the samples differ from the first.

    `kind` is LINEAR, STEP or ROTATION.
    """
    rest = samples[0]
    noise = _STILL * max(1.0, float(np.abs(samples).max()) / 20)
    for clip, rows, times, keyed_end in spans:
        values = samples[rows]
        if kind == "ROTATION":
            values = sampled_matrices.without_flips(np.vstack([rest, values]))[1:]
        if np.abs(values - rest).max() > noise:
            yield clip, sampled_track(times, values, keyed_end, noise, kind == "STEP")


def sampled_track(
    times: Array, values: Array, keyed_end: float, noise: float = 0, is_stepped: bool = False
) -> Track:
    """Make a track that ends where the motion does, but not before the keys do."""
    moving = np.flatnonzero(np.abs(values - values[-1]).max(axis=1) > noise)
    end = max(moving.max(initial=-1) + 2, int(np.searchsorted(times, keyed_end - 1e-6)) + 1)
    track = Track(times[:end], values[:end], "LINEAR", is_sampled=True)
    return stepped(track) if is_stepped else track


def place(scene: Scene, node: Node, matrices: Array, spans: list[Span]) -> None:
    """Give a node the local matrices that Blender has for it. Shear takes a second node."""
    if node.parent and (above := correction_of(node.parent)) is not None:
        matrices = above @ matrices
    if (correction := correction_of(node)) is not None:
        matrices = matrices @ np.linalg.inv(correction)
    *outer, inner = sampled_matrices.shearless_factors(matrices)
    holders = [(node, inner)]
    for series in outer:
        node.parent = Node("", node.parent)
        scene.nodes.append(node.parent)
        holders.append((node.parent, series))
    node.parent_inverse = None
    for holder, series in holders:
        parts = sampled_matrices.transform_series(series)
        holder.transform = Transform.of(*(part[0] for part in parts))
        for path, part in zip(TRANSFORM_PATHS, parts, strict=True):
            for clip, track in tracks_of(spans, part, _blending(path, part)):
                clip.tracks[holder, path] = track


def _blending(path: str, values: Array) -> str:
    """Return how to blend a transform's part. What only appears and vanishes does so at once."""
    if path == "scale" and 0 < len(shown := values[values.any(axis=1)]) < len(values):
        return "STEP" if np.allclose(shown, shown[0], 1e-4, 0) else "LINEAR"
    return "ROTATION" if path == "rotation" else "LINEAR"


def world_matrix(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph, bone: str = "") -> Array:
    evaluated = obj.evaluated_get(depsgraph)
    matrix = np.array(evaluated.matrix_world, float)
    return matrix @ np.array(evaluated.pose.bones[bone].matrix) if bone else matrix


def pose_matrices(rig: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> Array:
    """Return every bone's, in the armature's space and in the order of the pose."""
    rows = read_field(rig.evaluated_get(depsgraph).pose.bones, "matrix", "f4", 16)
    return rows.reshape(-1, 4, 4).transpose(0, 2, 1)


class PlacementProbe(Probe):
    """Follows an object."""

    def __init__(
        self, inputs: Inputs, node: Node, world: Callable[[], Array], parent: Callable[[], Array]
    ) -> None:
        super().__init__(inputs)
        self._node, self._readers = node, (parent, world)
        self._samples: list[list[Array]] = []

    def sample(self) -> None:
        self._samples.append([read() for read in self._readers])

    def finish(self, scene: Scene) -> None:
        parents, worlds = np.nan_to_num(self._samples).swapaxes(0, 1)
        if (local := sampled_matrices.relative_to(parents, worlds)) is None:
            self._node.parent, local = None, worlds  # it stays whole while its parent collapses
        place(scene, self._node, local, self.spans)


class PoseProbe(Probe):
    """Follows all the bones of a rig, since inverse kinematics moves a whole chain."""

    def __init__(
        self,
        inputs: Inputs,
        rig: bpy.types.Object,
        depsgraph: bpy.types.Depsgraph,
        bones: list[Node],
    ) -> None:
        super().__init__(inputs)
        self._rig, self._depsgraph, self._bones = rig, depsgraph, bones
        self._samples: list[Array] = []

    def sample(self) -> None:
        self._samples.append(pose_matrices(self._rig, self._depsgraph))

    def finish(self, scene: Scene) -> None:
        series = np.nan_to_num(self._samples).astype(float).swapaxes(0, 1)
        poses = dict(zip(self._bones, series, strict=True))
        for node, pose in poses.items():
            assert node.bone
            local = None
            if node.parent in poses:
                local = sampled_matrices.relative_to(poses[node.parent], pose)
            if local is None:
                node.parent, local = node.bone.armature, pose
            place(scene, node, local, self.spans)


class PropertyProbe(Probe):
    """Follows the properties of a light or a camera, or a visibility."""

    def __init__(self, inputs: Inputs, rest: Properties, read: Callable[[], Properties]) -> None:
        super().__init__(inputs)
        self._rest, self._read = rest, read
        self._samples: list[Properties] = []

    def sample(self) -> None:
        self._samples.append(self._read())

    def finish(self, scene: Scene) -> None:
        for target, rest in self._rest.items():
            values = np.nan_to_num([rest, *(each.get(target, rest) for each in self._samples[1:])])
            kind = "STEP" if target[1] == "visible" else "LINEAR"
            for clip, track in tracks_of(self.spans, values, kind):
                clip.properties[target] = track


class ObjectColorProbe(Probe):
    """Follows an object's colour, which materials may read."""

    def __init__(self, inputs: Inputs, obj: bpy.types.Object, graph: bpy.types.Depsgraph) -> None:
        super().__init__(inputs)
        self._object, self._depsgraph = obj, graph
        self.colors: list[Array] = []

    def sample(self) -> None:
        self.colors.append(np.array(self._object.evaluated_get(self._depsgraph).color))

    def finish(self, scene: Scene) -> None:
        """Leave it to `ObjectColors`, which must wait until the materials are defined."""
