"""What objects generate: instances, particles, and the meshes of curves and text."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import bpy
import numpy as np
from mathutils import Matrix

from .....common.arrays import Array
from .....common.records import Json
from .....model import sampled_matrices
from .....model.scene import Camera, Light, Mesh, Node, Scene
from .....model.transform import is_sheared
from ...evaluation import attach
from ...shader_formulas import OBJECT_RANDOM
from ..geometry import Drawn
from ..instance_attributes import Columns
from ..shape_keys import CannotBake, triangulates
from .deformation import Baker, Freeze, set_weights
from .dependencies import Inputs
from .looks import KeepStill, LookWatcher
from .probes import Probe, place, world_matrix

Content = Mesh | Light | Camera
Kind = tuple[bpy.types.Object, str]  # an original object, and a type of data or a particle system
_Identity = tuple[bpy.types.Object, str, int]  # a kind, and a number among those of that kind
_MOST_MATRICES = 5_000_000  # of one instancer, over all frames


@dataclass
class Copies:
    """The instances of one thing at one frame."""

    ids: list[tuple[int, ...]] = field(default_factory=list)
    matrices: list[Matrix] = field(default_factory=list)  # in the world
    attributes: Columns = field(default_factory=dict)


@dataclass
class _Piece:
    """One thing that an object instances, through all the samples."""

    content: Content | None
    baker: Baker | None
    looks: LookWatcher
    copies: dict[int, Copies] = field(default_factory=dict)  # by sample
    repeats: set[int] = field(default_factory=set)  # the samples in which they lie as in the first
    first: Array | None = None  # the copies' local matrices in that one, if they can be known


class InstanceProbe(Probe):
    """Follows one object's instances. An `InstanceReader` feeds it."""

    def __init__(
        self,
        inputs: Inputs,
        node: Node,
        owner: bpy.types.Object,
        depsgraph: bpy.types.Depsgraph,
        freeze: Freeze,
        keep_still: KeepStill,
    ) -> None:
        super().__init__(inputs)
        self._node, self.owner, self.depsgraph, self._freeze = node, owner, depsgraph, freeze
        self.keep_still = keep_still
        self.prototypes: dict[Mesh, bpy.types.Object] = {}  # once it has finished
        self._worlds: list[Array] = []
        self._pieces: dict[_Identity, _Piece] = {}
        self._seen = Counter[Kind]()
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
        kind: Kind,
        copies: Copies,
        shape: bpy.types.ID | Array | None,
        read: Callable[[], Content | None],
    ) -> None:
        """Note a thing that is instanced in this sample. Its `shape` is data, or hair's points."""
        sample = len(self._worlds) - 1
        if self._is_frozen or (isinstance(shape, Drawn) and not _has_points(shape)):
            return
        self._seen[kind] += 1
        if not (piece := self._pieces.get(identity := (*kind, self._seen[kind]))):
            content, original, baker = read(), kind[0], None
            is_stored = isinstance(shape, bpy.types.ID) and shape == original.data
            if isinstance(content, Mesh) and self.inputs.may_change and not is_stored:
                baker = Baker(content, triangulates(original))
                for _ in range(sample):
                    baker.skip()
            looks = LookWatcher(self.owner, self.keep_still)
            piece = self._pieces[identity] = _Piece(content, baker, looks)
        piece.copies[sample] = copies
        try:
            if piece.baker and isinstance(shape, Drawn):
                piece.baker.add(shape, [], None)
                piece.looks.watch(shape)
            elif piece.baker and isinstance(shape, np.ndarray):
                piece.baker.add_positions(shape)
        except CannotBake as reason:
            self._give_up(reason)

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
        for (original, *_), piece in self._pieces.items():
            if not piece.content or min(piece.copies) >= len(self._worlds):
                continue
            content, weights = piece.content, None
            if piece.baker and not self._is_frozen:
                content, weights = piece.baker.baked()
            local, columns = self._local_matrices(piece)
            sizes = np.abs(local).max(axis=(1, 2, 3))
            is_still = np.ptp(local, axis=1).max(axis=(1, 2)) <= 1e-5 * sizes.clip(1)
            is_still &= isinstance(content, Mesh)
            nodes = [_node_for(content, self._node) for _ in local[~is_still]]
            for node, number in zip(nodes, np.flatnonzero(~is_still).tolist(), strict=True):
                node.extras = _extras(columns, number)
                place(scene, node, local[number], self.spans if local.shape[1] > 1 else [])
            if isinstance(content, Mesh):
                nodes += self._still_nodes(content, local[is_still, 0], _rows(columns, is_still))
                if weights is not None:
                    users = [node for node in (self._node, *nodes) if node.mesh is content]
                    set_weights(users, content, weights, self.spans)
                self.prototypes |= {n.mesh: original for n in nodes if n.mesh} | {content: original}
            scene.nodes += nodes

    def _local_matrices(self, piece: _Piece) -> tuple[Array, Columns]:
        """Return each copy's in each sample, and the attributes that it first has.

        While a copy does not exist, it has no size.
        """
        worlds = np.nan_to_num(self._worlds)
        if piece.first is not None and piece.repeats >= set(range(1, len(worlds))):
            return piece.first[:, None], piece.copies[0].attributes
        copies = {n: (c.ids, np.array(c.matrices, float)) for n, c in piece.copies.items()}
        copies |= {n: (copies[0][0], worlds[n] @ piece.first) for n in piece.repeats}
        series: dict[object, dict[int, Array]] = defaultdict(dict)
        births = defaultdict(list)  # by sample, the numbers of the copies that are new in it
        for sample, (ids, matrices) in sorted(copies.items()):
            repeats = Counter[object]()  # nested instancers can give two copies the same id
            for number, name in enumerate(ids if sample < len(worlds) else ()):
                repeats[name] += 1
                if (name, repeats[name]) not in series:
                    births[sample].append(number)
                series[name, repeats[name]][sample] = matrices[number]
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
        born = [_rows(piece.copies[n].attributes, np.array(new)) for n, new in births.items()]
        names = (name for name in born[0] if all(name in each for each in born))
        return np.array(found), {name: np.vstack([each[name] for each in born]) for name in names}

    def _still_nodes(self, mesh: Mesh, local: Array, columns: Columns) -> list[Node]:
        # A viewer does not turn a mirrored instance's faces back out, and does a node's.
        alone = (np.linalg.det(local) < 0) | is_sheared(local)
        if len(local) == 1:
            has_attributes = bool(columns.keys() - {OBJECT_RANDOM})
            alone |= has_attributes or not np.allclose(local, np.eye(4), atol=1e-6)
        else:
            alone |= bool(mesh.morph_names)  # three.js does not morph instances
        made = [
            Node(
                mesh.name,
                self._node,
                mesh=mesh,
                parent_inverse=local[n],
                extras=_extras(columns, n),
            )
            for n in np.flatnonzero(alone).tolist()
        ]
        if alone.all():
            return made
        holders = attach(self._node, mesh, local[~alone])
        if instances := (holders or [self._node])[-1].instances:
            instances.attributes = _rows(columns, ~alone)
        return made + holders


def _rows(columns: Columns, chosen: Array) -> Columns:
    return {name: rows[chosen] for name, rows in columns.items()}


def _extras(columns: Columns, number: int) -> Json | None:
    """Return one instance's attributes, for a node of its own."""
    return {name: rows[number].squeeze().tolist() for name, rows in columns.items()} or None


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
