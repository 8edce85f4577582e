"""Find which of a scene's meshes meet, before any of them is built."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ...common.jobs import Job
from ...lod.contacts import Border, Contact, find_contacts
from ...model.geometry import Geometry
from ...model.scene import Mesh, Node, Scene
from ...model.transform import is_invertible
from .workers import Step, Workers

_WORTH_A_STEP = 20_000  # triangles
_KEPT_BYTES = 40 << 20  # of small meshes, which take longer to load than to hold


class Survey(NamedTuple):
    contacts: dict[Mesh, Contact]
    matrices: dict[Mesh, Array]  # of those, to the space of the first mesh in their assembly
    pins: dict[Mesh, Array]  # the positions of their contacts' vertices
    loaded: dict[Mesh, Geometry]  # some that need not be loaded again


def survey_contacts(scene: Scene, meshes: Sequence[Mesh], workers: Workers) -> Job[Survey]:
    nodes, loaded = _placed_once(scene, meshes), {}
    borders: dict[Mesh, Border | None] = {}

    def note_border(mesh: Mesh, geometry: Geometry) -> Callable[[], object]:
        return functools.partial(borders.__setitem__, mesh, Border.of(geometry))

    def steps() -> Iterator[Step | None]:
        kept = 0
        for mesh in nodes:
            geometry = mesh.load()
            if mesh.triangle_count >= _WORTH_A_STEP:
                yield functools.partial(note_border, mesh, geometry)
                continue
            note_border(mesh, geometry)()
            if (kept := kept + _size_of(geometry)) < _KEPT_BYTES:
                loaded[mesh] = geometry
            yield None

    for _ in workers.run(steps()):
        yield len(borders) / len(nodes)
    opened = {mesh: border for mesh in nodes if (border := borders[mesh])}
    world = _usable_matrices(scene, {mesh: nodes[mesh] for mesh in opened})
    with np.errstate(over="ignore", invalid="ignore"):
        in_world = [opened[mesh].transformed(matrix) for mesh, matrix in world.items()]
    found = zip(world, find_contacts(in_world), strict=True)
    contacts = {mesh: contact for mesh, contact in found if contact}
    firsts: dict[int, Array] = {}
    matrices = {
        mesh: _relative(world[mesh], firsts.setdefault(contact.assembly, world[mesh]))
        for mesh, contact in contacts.items()
    }
    pins = {mesh: opened[mesh].positions_of(contact.vertices) for mesh, contact in contacts.items()}
    return Survey(contacts, matrices, pins, loaded)


def _size_of(geometry: Geometry) -> int:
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
