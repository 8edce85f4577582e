"""Find which of a scene's meshes meet, before any of them is built."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ...common.jobs import Job
from ...lod.contacts import Border, Contact, find_contacts
from ...model.geometry import Geometry
from ...model.scene import Mesh, Scene
from ...model.transform import is_invertible
from .workers import Step, Workers

_WORTH_A_STEP = 20_000  # triangles
_KEPT_TRIANGLES = 2_000_000  # of small meshes, which take longer to load than to hold


class Survey(NamedTuple):
    contacts: dict[Mesh, Contact]
    matrices: dict[Mesh, Array]  # of those, to the space of the first mesh in their assembly
    loaded: dict[Mesh, Geometry]  # some that need not be loaded again


def survey_contacts(scene: Scene, meshes: Sequence[Mesh], workers: Workers) -> Job[Survey]:
    world, loaded = _placed_once(scene, meshes), {}
    borders: dict[Mesh, Border | None] = {}

    def note_border(mesh: Mesh, geometry: Geometry) -> Callable[[], object]:
        with np.errstate(over="ignore", invalid="ignore"):
            return functools.partial(borders.__setitem__, mesh, Border.of(geometry, world[mesh]))

    def steps() -> Iterator[Step | None]:
        kept = 0
        for mesh in world:
            geometry = mesh.load()
            if mesh.triangle_count >= _WORTH_A_STEP:
                yield functools.partial(note_border, mesh, geometry)
                continue
            note_border(mesh, geometry)()
            if (kept := kept + mesh.triangle_count + geometry.vertex_count) < _KEPT_TRIANGLES:
                loaded[mesh] = geometry
            yield None

    for _ in workers.run(steps()):
        yield len(borders) / len(world)
    opened = {mesh: border for mesh in world if (border := borders[mesh])}
    found = zip(opened, find_contacts([*opened.values()]), strict=True)
    contacts = {mesh: contact for mesh, contact in found if contact}
    firsts: dict[int, Array] = {}
    matrices = {
        mesh: _relative(world[mesh], firsts.setdefault(contact.assembly, world[mesh]))
        for mesh, contact in contacts.items()
    }
    return Survey(contacts, matrices, loaded)


def _relative(matrix: Array, first: Array) -> Array:
    return np.eye(4) if np.array_equal(matrix, first) else np.linalg.solve(first, matrix)


def _placed_once(scene: Scene, meshes: Sequence[Mesh]) -> dict[Mesh, Array]:
    """The world matrices of the meshes that could meet one another."""
    users = scene.users()
    nodes = {
        mesh: users[mesh][0]
        for mesh in meshes
        if mesh.triangle_count and not mesh.deforms and sum(n.copies for n in users[mesh]) == 1
    }
    if len(nodes) < 2:
        return {}
    with np.errstate(over="ignore", invalid="ignore"):
        world = scene.world_matrices()
    placed = {mesh: world[node] for mesh, node in nodes.items() if node.instances is None}
    return {m: w for m, w in placed.items() if np.abs(w).max() < 1e15 and is_invertible(w)}
