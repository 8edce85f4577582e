"""What objects generate: instances, particles, and the meshes of curves and text."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from .....common.arrays import Array
from .....common.errors import Report
from .....common.options import ExportOptions
from .....formats import omit
from .....model import sampled_matrices
from .....model.scene import Camera, Light, Mesh, Node, Scene
from ....data.cached_meshes import mesh_of
from ...evaluation import attach, is_plain, shown_instances
from ..geometry import Drawn
from ..meshes import MeshReader, has_only_our_points
from ..shape_keys import CannotBake, triangulates
from .deformation import Baker, Freeze, set_weights
from .dependencies import Inputs
from .probes import Probe, place, world_matrix

Content = Mesh | Light | Camera
_Identity = tuple[bpy.types.Object, str, int]  # an original object, a kind of data, and a number
_MOST_MATRICES = 5_000_000  # of one instancer, over all frames


class _Copies(NamedTuple):
    """The instances of one thing at one frame."""

    ids: list[tuple[int, ...]]
    matrices: list[Matrix]  # in the world


@dataclass
class _Piece:
    """One thing that an object instances, through all the samples."""

    content: Content | None
    baker: Baker | None
    copies: dict[int, _Copies] = field(default_factory=dict)  # by sample
    repeats: set[int] = field(default_factory=set)  # the samples in which they lie as in the first
    first: Array | None = None  # the copies' local matrices in that one, if they can be known


class InstanceReader:
    """Walks a dependency graph's instances once a frame, for all the probes that need them."""

    def __init__(
        self,
        meshes: MeshReader,
        carried: Callable[[bpy.types.Object], Light | Camera | None],
        options: ExportOptions,
        report: Report,
    ) -> None:
        self._meshes, self._carried, self._options, self._report = meshes, carried, options, report

    def read(self, probes: list["InstanceProbe"]) -> None:
        self._meshes.forget_evaluated()
        for depsgraph in {probe.depsgraph for probe in probes}:
            owners = {p.owner: p for p in probes if p.depsgraph == depsgraph and p.begin_sample()}
            found: dict[tuple[bpy.types.Object, bpy.types.Object, int], _Copies] = {}
            for owner, instance in shown_instances(depsgraph, owners, self._options):
                obj, probe = instance.object, owners[owner]
                data = obj.data
                if (key := (owner, obj.original, data.as_pointer())) not in found:
                    found[key] = probe.add_piece(obj, self._drawn(obj, owner), self._content)
                found[key].matrices.append(instance.matrix_world.copy())
                if probe.inputs.may_change:
                    found[key].ids.append(tuple(instance.persistent_id))  # type: ignore[arg-type]
            for probe in owners.values():
                probe.end_sample()

    def _drawn(self, obj: bpy.types.Object, owner: bpy.types.Object) -> bpy.types.ID | None:
        original = obj.original
        is_as_stored = is_plain(original) and has_only_our_points(original)
        if is_as_stored and not (mesh_of(original).shape_keys or mesh_of(original).animation_data):
            # Its points are its mesh's loose vertices over again.
            return original.data if obj.type == "MESH" and original != owner else None
        return obj.data

    def _content(self, obj: bpy.types.Object, data: bpy.types.ID | None) -> Content | None:
        if isinstance(data, Drawn):
            return self._meshes.mesh(obj, data)
        if isinstance(data, bpy.types.Light | bpy.types.Camera):
            return self._carried(obj.original)
        if data and obj.type not in ("ARMATURE", "LATTICE"):
            omit(f"instanced {obj.type.lower()} objects", self._report)
        return None


class InstanceProbe(Probe):
    """Follows one object's instances. An `InstanceReader` feeds it."""

    def __init__(
        self,
        inputs: Inputs,
        node: Node,
        owner: bpy.types.Object,
        depsgraph: bpy.types.Depsgraph,
        freeze: Freeze,
    ) -> None:
        super().__init__(inputs)
        self._node, self.owner, self.depsgraph, self._freeze = node, owner, depsgraph, freeze
        self._worlds: list[Array] = []
        self._pieces: dict[_Identity, _Piece] = {}
        self._seen = Counter[tuple[bpy.types.Object, str]]()
        self._is_frozen, self._matrix_count = False, 0

    def sample(self) -> None:
        """Leave it to the reader."""

    def begin_sample(self) -> bool:
        """Return whether it still wants any."""
        if not self._is_frozen:
            self._worlds.append(world_matrix(self.owner, self.depsgraph))
            self._seen.clear()
        return not self._is_frozen

    def add_piece(
        self,
        obj: bpy.types.Object,
        data: bpy.types.ID | None,
        read: Callable[[bpy.types.Object, bpy.types.ID | None], Content | None],
    ) -> _Copies:
        """Note a thing that is instanced in this sample, and return where to list its copies."""
        copies, sample = _Copies([], []), len(self._worlds) - 1
        if self._is_frozen or (isinstance(data, Drawn) and not _has_points(data)):
            return copies
        self._seen[kind := (obj.original, obj.type)] += 1
        if not (piece := self._pieces.get(identity := (*kind, self._seen[kind]))):
            content = read(obj, data)
            may_deform = self.inputs.may_change and data != obj.original.data
            baker = (
                Baker(content, triangulates(obj.original))
                if isinstance(content, Mesh) and may_deform
                else None
            )
            piece = self._pieces[identity] = _Piece(content, baker)
            for _ in range(sample) if baker else ():
                baker.skip()
        piece.copies[sample] = copies
        try:
            if piece.baker and isinstance(data, Drawn):
                piece.baker.add(data, [], None)
        except CannotBake as reason:
            self._give_up(reason)
        return copies

    def end_sample(self) -> None:
        sample = len(self._worlds) - 1
        world = np.nan_to_num(self._worlds[-1])
        inverse = np.linalg.inv(world) if sampled_matrices.are_invertible(world) else None
        for piece in self._pieces.values():
            if not (copies := piece.copies.get(sample)):
                if piece.baker:
                    piece.baker.skip()
                continue
            local = None if inverse is None else inverse @ np.array(copies.matrices, float)
            if sample == 0:
                piece.first = local
            elif _lie_alike(local, piece.first, world) and copies.ids == piece.copies[0].ids:
                piece.repeats.add(sample)
                del piece.copies[sample]
            else:
                self._matrix_count += len(copies.ids)
        if self._matrix_count > _MOST_MATRICES and not self._is_frozen:
            self._give_up(CannotBake("it has too many instances to key each one"))

    def _give_up(self, reason: CannotBake) -> None:
        self._freeze(self.owner, reason)
        self._is_frozen = True

    def finish(self, scene: Scene) -> None:
        if self._is_frozen:
            self._worlds, self.spans = self._worlds[:1], []
        for piece in self._pieces.values():
            if not piece.content or min(piece.copies) >= len(self._worlds):
                continue
            content, weights = piece.content, None
            if piece.baker and not self._is_frozen:
                content, weights = piece.baker.baked()
            local = self._local_matrices(piece)
            sizes = np.abs(local).max(axis=(1, 2, 3))
            is_still = np.ptp(local, axis=1).max(axis=(1, 2)) <= 1e-5 * sizes.clip(1)
            is_still &= isinstance(content, Mesh)
            nodes = [_node_for(content, self._node) for _ in local[~is_still]]
            for node, series in zip(nodes, local[~is_still], strict=True):
                place(scene, node, series, self.spans if len(series) > 1 else [])
            if isinstance(content, Mesh):
                nodes += self._still_nodes(content, local[is_still, 0])
                if weights is not None:
                    users = [node for node in (self._node, *nodes) if node.mesh is content]
                    set_weights(users, content, weights, self.spans)
            scene.nodes += nodes

    def _local_matrices(self, piece: _Piece) -> Array:
        """Return each copy's in each sample. While a copy does not exist, it has no size."""
        worlds = np.nan_to_num(self._worlds)
        if piece.first is not None and piece.repeats >= set(range(1, len(worlds))):
            return piece.first[:, None]
        copies = {n: (ids, np.array(rows, float)) for n, (ids, rows) in piece.copies.items()}
        copies |= {n: (copies[0][0], worlds[n] @ piece.first) for n in piece.repeats}
        series: dict[object, dict[int, Array]] = defaultdict(dict)
        for sample, (ids, matrices) in sorted(copies.items()):
            repeats = Counter[object]()  # nested instancers can give two copies the same id
            for name, matrix in zip(ids or range(len(matrices)), matrices, strict=True):
                repeats[name] += 1
                if sample < len(worlds):
                    series[name, repeats[name]][sample] = matrix
        found = []
        for placed in series.values():
            exists = np.isin(np.arange(len(worlds)), list(placed))
            given = np.array(list(placed.values()), float)
            known = sampled_matrices.relative_to(worlds[exists], given)
            local = np.zeros_like(worlds)
            local[exists] = np.linalg.pinv(worlds[exists]) @ given if known is None else known
            local = local[sampled_matrices.nearest_where(exists)]
            local[~exists, :3, :3] = 0
            found.append(local)
        return np.array(found)

    def _still_nodes(self, mesh: Mesh, local: Array) -> list[Node]:
        # A viewer does not turn a mirrored instance's faces back out, and does a node's.
        alone = np.linalg.det(local) < 0
        if len(local) == 1:
            alone |= not np.allclose(local, np.eye(4), atol=1e-6)
        else:
            alone |= bool(mesh.morph_names)  # three.js does not morph instances
        made = [Node(mesh.name, self._node, mesh=mesh, parent_inverse=m) for m in local[alone]]
        return made + ([] if alone.all() else attach(self._node, mesh, local[~alone]))


def _lie_alike(local: Array | None, first: Array | None, world: Array) -> bool:
    """Tell whether local matrices differ by no more than float32 leaves of a place in the world."""
    if local is None or first is None or local.shape != first.shape:
        return False
    reach = np.abs(first).max() + np.abs(world[:3, 3]).max() / np.abs(world[:3, :3]).max()
    return bool(np.abs(local - first).max() <= 1e-6 * max(10, reach))


def _has_points(data: Drawn) -> bool:
    return bool(len(data.vertices if isinstance(data, bpy.types.Mesh) else data.points))


def _node_for(content: Content, parent: Node) -> Node:
    if isinstance(content, Mesh):
        return Node(content.name, parent, mesh=content)
    if isinstance(content, Light):
        return Node(content.name, parent, light=content)
    return Node(content.name, parent, camera=content)
