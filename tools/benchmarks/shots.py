"""Scenes with a camera, in which what the picture needs differs from what lies in view."""

from typing import Any

import numpy as np

from benchmarks.hard_scenes import foliage
from glb import Glb
from shapes import Random, grid, noise, rotations, torus, unit

_UP = np.array([0.0, 1, 0])
_STONE = (0.6, 0.5, 0.4)

Point = tuple[float, float, float]


def _camera(glb: Glb, eye: Point, target: Point) -> None:
    back = unit(np.subtract(eye, target))
    right = unit(np.cross(_UP, back))
    matrix = np.column_stack([np.vstack([right, np.cross(back, right), back, eye]), (0, 0, 0, 1)])
    lens = {"type": "perspective", "perspective": {"yfov": 0.7, "znear": 0.05, "zfar": 5000}}
    glb.node("Camera", camera=glb.add("cameras", lens), matrix=matrix.ravel().tolist())


def _sheet(glb: Glb, name: str, corner: Point, u: Point, v: Point, material: int) -> None:
    uv, faces = grid(1)
    positions = corner + uv @ np.array([u, v], float)
    glb.node(name, mesh=glb.mesh(name, {"POSITION": positions}, faces, material=material))


def _statue(glb: Glb, rng: Random, name: str, triangles: int, material: int) -> int:
    """Add the mesh of a rough ring, 3 m across."""
    arrays, faces = torus(rng, triangles, 7)
    del arrays["TEXCOORD_0"]
    return glb.mesh(name, arrays, faces, material=material)


def rooms(glb: Glb, rng: Random) -> None:
    """A museum of 5 by 5 rooms. Most statues are in the camera's frustum, and behind walls."""
    plaster, stone = glb.material("plaster", (0.7, 0.7, 0.7)), glb.material("stone", _STONE)
    _sheet(glb, "floor", (0, 0, 0), (0, 0, 25), (25, 0, 0), plaster)
    for room in range(25):
        x, z, name = 5 * (room % 5), 5 * (room // 5), f"statue_{room}"
        mesh = _statue(glb, rng, name, 500_000, stone)
        glb.node(name, mesh=mesh, translation=[x + 3.4, 1.1, z + 3.6], scale=[0.7] * 3)
        for start, length in ((0, 1.2), (2, 3)):  # on either side of a doorway
            _sheet(glb, "wall", (x + start, 0, z + 5), (length, 0, 0), (0, 3, 0), plaster)
            _sheet(glb, "wall", (x + 5, 0, z + start), (0, 0, length), (0, 3, 0), plaster)
    _camera(glb, (0.2, 1.6, 0.2), (25, 0.2, 25))


def quarry(glb: Glb, rng: Random) -> None:
    """One scanned landscape, from eye height. Ridges hide most of it."""
    quads = 2449
    uv, faces = grid(quads)
    positions = np.insert(uv, 1, 0, axis=1)
    positions[:, 1] = 0.15 * noise(rng, positions * 4, 8)
    along_x, along_z = np.gradient(positions[:, 1].reshape(quads + 1, -1), 1 / quads)
    normals = unit(np.column_stack([-along_x.ravel(), np.ones(len(uv)), -along_z.ravel()]))
    arrays, rock = {"POSITION": positions * 60, "NORMAL": normals}, glb.material("rock", [0.5] * 3)
    glb.node("quarry", mesh=glb.mesh("quarry", arrays, faces[:, ::-1], material=rock))
    height = 60 * positions[np.hypot(*(uv - 0.05).T) < 0.02, 1].max() + 1.6
    _camera(glb, (3, height, 3), (60, height - 20, 60))


def mirror(glb: Glb, rng: Random) -> None:
    """One statue is behind the camera, and seen in a mirror. Another is behind glass."""

    def polished(name: str, metallic: int, **fields: Any) -> int:
        factors = {"roughnessFactor": 0, "metallicFactor": metallic}
        return glb.material(name, pbrMetallicRoughness=factors, **fields)

    stone, silver = glb.material("stone", _STONE), polished("silver", 1)
    clear = {"KHR_materials_transmission": {"transmissionFactor": 1}}
    glass = polished("glass", 0, extensions=clear)
    _sheet(glb, "mirror", (-3, -2, -1), (3, 0, 0), (0, 4, 0), silver)
    _sheet(glb, "pane", (0, -2, -1), (3, 0, 0), (0, 4, 0), glass)
    _sheet(glb, "pane_back", (0, -2, -1.01), (0, 4, 0), (3, 0, 0), glass)
    for name, place in (("behind", [-1.6, 0, 2.5]), ("beyond", [1.6, 0, -4.5])):
        glb.node(name, mesh=_statue(glb, rng, name, 1_000_000, stone), translation=place)
    _camera(glb, (0, 0, 0), (0, 0, -1))


def shade(glb: Glb, rng: Random) -> None:
    """The camera sees only the ground, with the shadow of a tree's crown on it."""
    foliage(glb, rng, 30_000)
    glb.doc["nodes"][-1] |= {"translation": [3, 6, -3.6], "scale": [3, 0.3, 3]}
    _sheet(glb, "ground", (-9, 0, -9), (0, 0, 18), (18, 0, 0), glb.material("sand", [0.7] * 3))
    _camera(glb, (0, 4, 0.5), (0, 0, 0))


def field(glb: Glb, rng: Random) -> None:
    """20,000 copies of four scanned rocks, from an arm's length to 300 m away."""
    stone, sand = glb.material("stone", _STONE), glb.material("sand", [0.4] * 3)
    _sheet(glb, "ground", (-200, 0, -310), (0, 0, 320), (400, 0, 0), sand)
    for rock in range(4):
        places = rng.uniform((-200, 0, -300), (200, 0, -4), (5000, 3))
        places[0] = (1.4 * rock - 2.1, 0.2, -2.5 - rock % 2)
        turns = rotations(_UP, rng.uniform(0, 6, len(places)))
        copies = {"TRANSLATION": places, "ROTATION": turns, "SCALE": np.full_like(places, 0.5)}
        glb.instanced(f"rock_{rock}", _statue(glb, rng, f"rock_{rock}", 500_000, stone), copies)
    _camera(glb, (0, 1.2, 0), (0, -0.2, -10))


SHOTS = {build.__name__: build for build in (quarry, rooms, mirror, shade, field)}
