"""Bake into morph targets whatever moves a mesh that its skin and its shape keys do not explain."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import bpy
import numpy as np

from .....common.arrays import Array
from .....model.geometry import NORMAL, POSITION, Attribute, Influences
from .....model.morph_basis import MorphBasis, Target
from .....model.names import Namespace
from .....model.sampled_matrices import are_invertible
from .....model.scene import Mesh, Node, Scene
from ....data.cached_meshes import mesh_of
from ..geometry import Drawn
from ..shape_keys import CannotBake, changed_shape, shown_weights, triangulates
from .dependencies import Inputs
from .looks import LookWatcher
from .probes import Probe, Span, pose_matrices, tracks_of, world_matrix

# Of a mesh's size. A skin is allowed twice its own, so that most need no corrections.
_TOLERANCE, _SKIN_TOLERANCE = 1 / 500, 1 / 400
_MOST_UNCORRECTED = 1 / 100  # of a mesh's size, before it is better off without its skin
_MOST_TARGETS = 256  # that WebGL 2 guarantees three.js room for
_MOST_BYTES = 2**31
_VIEWERS_WEIGHTS = 4  # of a vertex; three.js reads no more
Freeze = Callable[[bpy.types.Object, CannotBake], None]  # warns, or refuses the export


class SkinCollapses(CannotBake):
    """Where Blender keeps a mesh whole, its skin in glTF is too flat for corrections to restore."""


class Skinning(NamedTuple):
    joints: Array  # each one's matrix from the mesh's space at rest to the armature's space
    placement: Array  # from the space of the evaluated mesh to the armature's


class Baker:
    """Takes a mesh's shape at each frame, and adds the morph targets that it needs."""

    def __init__(self, mesh: Mesh, may_flip_edges: bool) -> None:
        self._mesh, self._geometry, self._may_flip_edges = mesh, mesh.load(), may_flip_edges
        if has_unread_weights(mesh) and (influences := self._geometry.influences):
            # The mesh keeps all of its weights unless it turns out to need corrections.
            self._geometry = replace(self._geometry, influences=_heaviest(influences))
        self._positions = self._geometry.attributes[POSITION].values()
        self._size = float(np.ptp(self._positions, axis=0).max())
        self._tolerance = self._size * (_SKIN_TOLERANCE if mesh.joint_names else _TOLERANCE) or 1e-4
        self._basis = MorphBasis(len(self._positions), self._tolerance, not mesh.joint_names)

    def skip(self) -> None:
        self._basis.add_rest_shape()

    def fitted_weights(self, data: Drawn | None, skinning: Skinning | None) -> list[float]:
        """Return the mixture of the mesh's own targets that comes nearest to this shape."""
        targets = np.array([morph.values().ravel() for morph in self._geometry.morphs], float)
        remainder = self._remainder(data, [], skinning)
        if remainder is None or not len(targets):
            return [0.0] * len(targets)
        weights = np.linalg.lstsq(targets @ targets.T, targets @ remainder.offsets.ravel(), 1e-10)[
            0
        ]
        return weights.round(5).tolist()  # type: ignore[no-any-return]

    def add(self, data: Drawn | None, weights: list[float], skinning: Skinning | None) -> None:
        if (remainder := self._remainder(data, weights, skinning)) is None:
            self.skip()
            return
        self._add_shape(remainder)

    def add_positions(self, positions: Array) -> bool:
        """Take a shape that has no normals, and tell whether it differs from the first."""
        if len(positions) != len(self._positions):
            raise CannotBake("its vertices or faces change")
        if np.abs(offsets := positions - self._positions).max() <= self._tolerance / 2:
            self.skip()
            return False
        self._add_shape(Target(offsets, np.empty((0, 3))))
        return True

    def _add_shape(self, shape: Target) -> None:
        self._basis.add_shape(shape)
        if len(self._basis) > _MOST_TARGETS or self._basis.size > _MOST_BYTES:
            raise CannotBake(f"its motion needs more than {len(self._basis) - 1} morph targets")

    def _remainder(
        self, data: Drawn | None, weights: list[float], skinning: Skinning | None
    ) -> Target | None:
        """Return what the weights and the skin leave to do, or None if it is too little to see."""
        geometry = self._geometry
        positions, normals = changed_shape(geometry, data, self._may_flip_edges)
        expected = _mixed(geometry.attributes[POSITION], geometry.morphs, weights)
        if skinning and geometry.influences:
            return self._correction(positions, normals, expected, weights, skinning)
        if np.abs(offsets := positions - expected).max() <= self._tolerance / 2:
            return None
        return Target(offsets, self._turns(normals, weights))

    def _turns(self, normals: Array | None, weights: list[float]) -> Array:
        if normals is None:
            return np.empty((0, 3))
        geometry = self._geometry
        turns: Array = normals - _mixed(
            geometry.attributes[NORMAL], geometry.morph_normals, weights
        )
        return turns

    def _correction(
        self,
        positions: Array,
        normals: Array | None,
        expected: Array,
        weights: list[float],
        skinning: Skinning,
    ) -> Target | None:
        """Return the offsets that take the skinned mesh to Blender's, from before the skin."""
        geometry, turn = self._geometry, skinning.placement[:3, :3]
        assert geometry.influences
        blends = _blended(skinning.joints, geometry.influences)
        linear, shown = blends[:, :, :3], positions @ turn.T + skinning.placement[:3, 3]
        misses = shown - np.einsum("nij,nj->ni", linear, expected) - blends[:, :, 3]
        unturn = np.linalg.pinv(turn)
        distances = np.linalg.norm(misses @ unturn.T, axis=1, keepdims=True) / self._tolerance
        if distances.max() <= 2:
            return None
        # Vertices that are nearly right stay as they are, which leaves most of a target zeros.
        shares = 1 - 1 / distances.clip(1)
        offsets, far = np.zeros_like(misses), np.flatnonzero(distances > 1)
        scale = float(np.linalg.norm(skinning.joints[:, :3, :3], axis=1).mean()) or 1.0
        offsets[far] = _unskinned(linear[far], (misses * shares)[far], scale)
        left = (np.einsum("nij,nj->ni", linear, offsets) - misses * shares) @ unturn.T
        if np.abs(left).max() > _MOST_UNCORRECTED * self._size:
            raise SkinCollapses
        if normals is None:
            return Target(offsets, np.empty((0, 3)))
        owners = geometry.corners if geometry.attributes[NORMAL].domain == "CORNER" else slice(None)
        normals = np.einsum("nij,ni->nj", linear[owners], normals @ unturn)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-20)
        return Target(offsets, self._turns(normals, weights) * shares[owners])

    def baked(self) -> tuple[Mesh, Array]:
        """Return a copy of the mesh with the new targets last, and their weights in each sample."""
        targets, weights = self._basis.targets_and_weights()
        if not targets:
            return self._mesh, weights
        geometry, mesh = replace(self._geometry), replace(self._mesh)
        normals = geometry.attributes.get(NORMAL)
        if normals and len(geometry.morph_normals) == len(geometry.morphs):
            added = [Attribute("FLOAT_VECTOR", normals.domain, t.normal_offsets) for t in targets]
            geometry.morph_normals = geometry.morph_normals + added
        geometry.morphs = geometry.morphs + [
            Attribute("FLOAT_VECTOR", "POINT", t.offsets) for t in targets
        ]
        names = Namespace(*mesh.morph_names)
        mesh.morph_names += tuple(names.claim("Baked") for _ in targets)
        mesh.hold(geometry)
        return mesh, weights


def has_unread_weights(mesh: Mesh | None) -> bool:
    """Tell whether a mesh that was made in Blender has more weights than three.js would read."""
    influences = mesh.load().influences if mesh and mesh.joint_names else None
    is_imported = bool(mesh and mesh.packing.types)
    return bool(influences and not is_imported and influences.weights.shape[1] > _VIEWERS_WEIGHTS)


def _heaviest(influences: Influences) -> Influences:
    order = np.argsort(-influences.weights, axis=1, kind="stable")[:, :_VIEWERS_WEIGHTS]
    return Influences(*(np.take_along_axis(rows, order, axis=1) for rows in influences))


def _mixed(rest: Attribute, morphs: list[Attribute], weights: list[float]) -> Array:
    pairs = zip(morphs, weights, strict=False)
    return sum((morph.values() * weight for morph, weight in pairs if weight), rest.values())


def _blended(joints: Array, influences: Influences) -> Array:
    """Return each vertex's skinning matrix, without its last row."""
    shares = influences.weights / influences.weights.sum(axis=1, keepdims=True)
    rows, blends = joints[:, :3].astype(np.float32), np.zeros((len(shares), 3, 4), np.float32)
    for numbers, share in zip(influences.joints.T, shares.T, strict=True):
        blends += rows[numbers] * share[:, None, None]
    return blends


def _unskinned(linear: Array, vectors: Array, scale: float) -> Array:
    """Undo each vertex's matrix, with damping where a twisted or shrunken skin collapses."""
    transposed = linear.transpose(0, 2, 1).astype(float)
    damped = transposed @ linear + (0.02 * scale) ** 2 * np.eye(3)
    solved: Array = np.linalg.solve(damped, transposed @ vectors[:, :, None])[:, :, 0]
    return solved


def set_weights(nodes: list[Node], mesh: Mesh, weights: Array, spans: list[Span]) -> None:
    """Give the nodes a mesh, and its weights at rest and in each clip."""
    if not mesh.morph_names:
        return
    mesh = replace(mesh, morph_weights=tuple(weights[0].tolist()))
    tracks = list(tracks_of(spans, weights))
    for node in nodes:
        node.mesh = mesh
        for clip, track in tracks:
            clip.tracks[node, "weights"] = track


class MorphProbe(Probe):
    """Follows an object's shape keys, and all of its shape if there is a way to `give_up`."""

    def __init__(
        self,
        inputs: Inputs,
        node: Node,
        obj: bpy.types.Object,
        depsgraphs: dict[bpy.types.Object, bpy.types.Depsgraph],
        rig: bpy.types.Object | None,
        give_up: Freeze | None,
        looks: LookWatcher | None = None,
    ) -> None:
        super().__init__(inputs)
        self._looks = looks
        self._node, self._object, self._depsgraphs, self._give_up = node, obj, depsgraphs, give_up
        self._mesh = node.mesh
        self._baker = None
        if give_up and node.mesh:
            self._baker = Baker(node.mesh, triangulates(obj))
        self._keys = mesh_of(obj).shape_keys if node.mesh and node.mesh.morph_names else None
        self._rig = rig if node.deformed_by else None
        self._weights: list[list[float]] = []
        if self._rig and node.mesh:
            bones = self._rig.pose.bones
            # The neutral bone is number -1.
            self._joints = [bones.find(name) for name in node.mesh.joint_names]
            rests = [*(posed.bone.matrix_local for posed in bones), np.eye(4)]
            self._binds = np.linalg.inv(np.array(rests, float))[self._joints] @ node.bind

    def sample(self) -> None:
        obj, depsgraph, weights = self._object, self._depsgraphs[self._object], list[float]()
        if self._keys:
            pinned = obj.active_shape_key_index if obj.show_only_shape_key else None
            weights = shown_weights(self._keys.evaluated_get(depsgraph), pinned)
        if self._give_up:
            try:
                weights = self._bake(obj.evaluated_get(depsgraph), weights)
            except CannotBake as reason:
                self._give_up(obj, reason)
                self._give_up = self._baker = None
        self._weights.append(weights)

    def _bake(self, evaluated: bpy.types.Object, weights: list[float]) -> list[float]:
        data = mesh_of(evaluated)
        if not self._baker:
            if len(data.vertices) and not evaluated.hide_viewport:
                raise CannotBake("its vertices or faces change")
            return weights
        skinning = self._skinning()
        if evaluated.hide_viewport or (self._rig and not skinning):
            self._baker.skip()
            return weights
        if self._keys and not self._keys.use_relative:
            weights = self._baker.fitted_weights(data, skinning)
        self._baker.add(data, weights, skinning)
        if self._looks:
            self._looks.watch(data)
        return weights

    def _skinning(self) -> Skinning | None:
        """Return None also while the rig has no size."""
        if not self._rig:
            return None
        depsgraph = self._depsgraphs[self._object]
        if not are_invertible(armature := world_matrix(self._rig, depsgraph)):
            return None
        poses = np.vstack([pose_matrices(self._rig, depsgraph), np.eye(4)[None]])
        placement = np.linalg.solve(armature, world_matrix(self._object, depsgraph))
        return Skinning(poses[self._joints] @ self._binds, placement)

    def finish(self, scene: Scene) -> None:
        if not (mesh := self._mesh):
            return
        weights = np.array(self._weights).reshape(len(self._weights), len(mesh.morph_names))
        if self._baker:
            mesh, added = self._baker.baked()
            weights = np.hstack([weights, added])
        set_weights([self._node], mesh, weights, self.spans)
