"""Find which of a scene's meshes meet, before any that might is built."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from ...common.arrays import Array
from ...lod.contacts import Border, Contact, borders_of, find_contacts
from ...model.geometry import Geometry
from ...model.scene import Mesh, Node, Scene
from ...model.transform import is_invertible
from .batches import Batch, size_of
from .workers import Step

_WORTH_A_STEP = 20_000  # triangles
_KEPT_BYTES = 40 << 20  # of small meshes, which take longer to load than to hold

_Build = Callable[[Mesh], Iterable[Step | None]]


class Survey:
    """Its findings are complete once its `steps` are done and it has been concluded."""

    def __init__(self, scene: Scene, meshes: Sequence[Mesh]) -> None:
        self._scene, self._nodes = scene, _placed_once(scene, meshes)
        self._borders: dict[Mesh, Border | None] = {}
        self._kept = 0  # bytes
        self.contacts: dict[Mesh, Contact] = {}
        self.matrices: dict[Mesh, Array] = {}  # to the space of the first mesh in their assembly
        self.pins: dict[Mesh, Array] = {}  # the positions of their contacts' vertices
        self.loaded: dict[Mesh, Geometry] = {}  # some that need not be loaded again

    @property
    def progress(self) -> float:
        return len(self._borders) / len(self._nodes) if self._nodes else 1

    def steps(self, build: _Build) -> Iterator[Step | None]:
        """Find each mesh's border. A small one with none meets nothing, and goes on to `build`."""
        small = Batch(_WORTH_A_STEP, functools.partial(self._sort_small, build))
        for mesh in self._nodes:
            geometry = mesh.load()
            if mesh.triangle_count >= _WORTH_A_STEP:
                yield functools.partial(self._find_border, mesh, geometry)
            elif batch := small.add((mesh, geometry), size_of(geometry)):
                yield from batch()
            yield None
        if batch := small.rest():
            yield from batch()

    def conclude(self) -> None:
        """Find where the borders meet."""
        opened = {mesh: border for mesh in self._nodes if (border := self._borders[mesh])}
        self._borders = dict.fromkeys(self._borders)  # which frees them
        world = _usable_matrices(self._scene, {mesh: self._nodes[mesh] for mesh in opened})
        with np.errstate(over="ignore", invalid="ignore"):
            in_world = [opened[mesh].transformed(matrix) for mesh, matrix in world.items()]
        firsts: dict[int, Array] = {}
        for (mesh, matrix), contact in zip(world.items(), find_contacts(in_world), strict=True):
            if contact:
                self.contacts[mesh] = contact
                self.matrices[mesh] = _relative(matrix, firsts.setdefault(contact.assembly, matrix))
                self.pins[mesh] = opened[mesh].positions_of(contact.vertices)

    def _sort_small(
        self, build: _Build, batch: list[tuple[Mesh, Geometry]]
    ) -> Iterator[Step | None]:
        borders = borders_of([geometry for _, geometry in batch])
        for (mesh, geometry), border in zip(batch, borders, strict=True):
            self._borders[mesh] = border
            self._kept += _bytes_of(geometry) if border else 0
            if not border or self._kept < _KEPT_BYTES:
                self.loaded[mesh] = geometry
            if not border:
                yield from build(mesh)

    def _find_border(self, mesh: Mesh, geometry: Geometry) -> Callable[[], object]:
        return functools.partial(self._borders.__setitem__, mesh, Border.of(geometry))


def _bytes_of(geometry: Geometry) -> int:
    return geometry.corners.nbytes + sum(a.stored.nbytes for a in geometry.attributes.values())


def _relative(matrix: Array, first: Array) -> Array:
    return np.eye(4) if np.array_equal(matrix, first) else np.linalg.solve(first, matrix)


def _placed_once(scene: Scene, meshes: Sequence[Mesh]) -> dict[Mesh, Node]:
    """The meshes that could meet one another, and the node of each."""
    users = scene.users()
    nodes = {
        mesh: users[mesh][0]
        for mesh in meshes
        if mesh.triangle_count and not mesh.deforms
        if len(users[mesh]) == 1 and users[mesh][0].instances is None
    }
    return nodes if len(nodes) > 1 else {}


def _usable_matrices(scene: Scene, nodes: dict[Mesh, Node]) -> dict[Mesh, Array]:
    with np.errstate(over="ignore", invalid="ignore"):
        world = scene.world_matrices() if nodes else {}
    placed = {mesh: world[node] for mesh, node in nodes.items()}
    return {m: w for m, w in placed.items() if np.abs(w).max() < 1e15 and is_invertible(w)}
