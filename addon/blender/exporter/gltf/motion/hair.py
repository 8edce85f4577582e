"""Particle hair as lines, with morph targets for the way in which it moves on its emitter."""

import bpy
import numpy as np

from .....common.arrays import Array
from .....model.geometry import POSITION, Attribute, Geometry
from .....model.sampled_matrices import are_invertible
from .....model.scene import Mesh, Node, Scene, Slot
from ..shape_keys import CannotBake
from .deformation import Baker, Freeze, set_weights
from .dependencies import Inputs
from .probes import Probe

_MOST_POINTS = 20_000_000  # over all the frames in which they move


def hair_systems(obj: bpy.types.Object) -> list[bpy.types.ParticleSystem]:
    """Return the object's particle systems that are shown as strands."""
    modifiers = (m for m in obj.modifiers if isinstance(m, bpy.types.ParticleSystemModifier))
    systems = (modifier.particle_system for modifier in modifiers if modifier.show_viewport)
    return [system for system in systems if system.settings.render_type == "PATH"]


def _strands(evaluated: bpy.types.Object, system: bpy.types.ParticleSystem) -> Array:
    """Return a row of points in the world for each strand that Blender shows."""
    parents, children = len(system.particles), len(system.child_particles)
    first = parents if children and not system.settings.use_parent_particles else 0
    steps = range(2**system.settings.display_step + 1)
    # Blender gives them out only one at a time, and gives zeros past the end of a strand.
    points = (
        system.co_hair(evaluated, particle_no=number, step=step)[:]
        for number in range(first, parents + children)
        for step in steps
    )
    strands = np.fromiter(points, (np.float32, 3)).reshape(-1, len(steps), 3)
    latest = np.maximum.accumulate(strands.any(axis=2) * np.array(steps), axis=1)
    filled: Array = np.take_along_axis(strands, latest[:, :, None], axis=1)
    return np.nan_to_num(filled)[latest[:, -1] > 0]


def local_strands(evaluated: bpy.types.Object, system: str) -> Array | None:
    """Return them in their emitter's space, or None while that has no size."""
    if not are_invertible(world := np.array(evaluated.matrix_world, float)):
        return None
    strands = _strands(evaluated, evaluated.particle_systems[system])
    local: Array = (strands - world[:3, 3]) @ np.linalg.inv(world[:3, :3]).T
    return local.astype(np.float32)


def lines_of(strands: Array, name: str, slot: Slot) -> Mesh:
    points = strands.reshape(-1, 3)
    starts = np.arange(len(points), dtype=np.int32).reshape(len(strands), -1)[:, :-1].ravel()
    positions = Attribute("FLOAT_VECTOR", "POINT", points)
    geometry = Geometry({POSITION: positions}, np.empty(0, np.int32))
    geometry.loose_edges = np.column_stack([starts, starts + 1])
    return Mesh(name, lambda: geometry, 0, (slot,))


class HairProbe(Probe):
    """Follows one particle system, which becomes a child of its emitter's node."""

    def __init__(
        self,
        inputs: Inputs,
        emitter: Node,
        obj: bpy.types.Object,
        name: str,
        slot: Slot,
        depsgraph: bpy.types.Depsgraph,
        freeze: Freeze,
    ) -> None:
        super().__init__(inputs)
        self._emitter, self._object, self._name, self._slot = emitter, obj, name, slot
        self._depsgraph, self._freeze = depsgraph, freeze
        self._mesh: Mesh | None = None
        self._baker: Baker | None = None
        self._sample_count, self._moved_points, self._is_frozen = 0, 0, False

    def sample(self) -> None:
        if self._is_frozen:
            return
        try:
            self._add(self._local_strands())
        except CannotBake as reason:
            self._freeze(self._object, reason)
            self._is_frozen = True
        self._sample_count += 1

    def _local_strands(self) -> Array | None:
        """Return None while the emitter is hidden or has no size."""
        evaluated = self._object.evaluated_get(self._depsgraph)
        return None if evaluated.hide_viewport else local_strands(evaluated, self._name)

    def _add(self, strands: Array | None) -> None:
        if strands is None or not (self._baker or strands.size):
            if self._baker:
                self._baker.skip()
            return
        if not self._baker:
            self._mesh = lines_of(strands, self._name, self._slot)
            self._baker = Baker(self._mesh, may_flip_edges=False)
            for _ in range(self._sample_count):
                self._baker.skip()
        if self._baker.add_positions(points := strands.reshape(-1, 3)):
            self._moved_points += len(points)
        if self._moved_points > _MOST_POINTS:
            raise CannotBake("it has too much moving hair")

    def finish(self, scene: Scene) -> None:
        if self._baker:
            scene.nodes.append(node := Node(self._name, self._emitter, mesh=self._mesh))
            if not self._is_frozen:
                set_weights([node], *self._baker.baked(), self.spans)
