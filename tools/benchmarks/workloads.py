"""The benchmark scenes. `scale` multiplies triangles, nodes, instances and points."""

from collections.abc import Callable

import numpy as np

from glb import Array, Glb
from shapes import Random, colors, noise, rotations, torus, unit


def _scaled(count: int, scale: float) -> int:
    return max(1, round(count * scale))


def scan(glb: Glb, rng: Random, scale: float) -> None:
    """One surface of 2M triangles with normals, UVs and colours."""
    arrays, faces = torus(rng, _scaled(2_000_000, scale), 7)
    arrays["COLOR_0"] = colors(rng, arrays["POSITION"])
    glb.node("scan", mesh=glb.mesh("scan", arrays, faces, material=glb.material("scan")))


def city(glb: Glb, rng: Random, scale: float) -> None:
    """3,000 small meshes on 10,000 named nodes, in blocks of 100, with 50 materials."""
    meshes = _scaled(3_000, scale)
    for i in range(min(50, meshes)):
        glb.material(f"paint_{i}", rng.rand(3))
    for i in range(meshes):
        glb.mesh(
            f"shape_{i}",
            *torus(rng, rng.randint(32, 400), 2, rng.uniform(0.5, 3, 3)),
            material=i % 50,
        )
    block = None
    for i in range(_scaled(10_000, scale)):
        if i % 100 == 0:
            block = glb.node(f"block_{i // 100}", translation=[i // 1000 * 100, 0, i % 1000])
        turn = rotations((0, 1, 0), rng.uniform(0, 6, 1))[0].tolist()
        place = [i % 10 * 9, 0, i // 10 % 10 * 9]
        glb.node(f"building_{i}", block, mesh=i % meshes, translation=place, rotation=turn)


def character(glb: Glb, rng: Random, scale: float) -> None:
    """200k triangles, 100 joints, 30 morph targets, 5 clips of 300 TRS keys for every joint."""
    joints, keys = 100, 300
    arrays, faces = torus(rng, _scaled(200_000, scale), 5)
    position = arrays["POSITION"]

    # Cubic B-spline weights round the ring, perturbed so that few vertices share a weight.
    along = arrays["TEXCOORD_0"][:, 0] * joints + noise(rng, position, 3)
    t = along % 1
    spline = [(1 - t) ** 3, 3 * t**3 - 6 * t**2 + 4, 3 * (t + t**2 - t**3) + 1, t**3]
    weights = np.column_stack(spline) + 0.03
    arrays["WEIGHTS_0"] = weights / weights.sum(1, keepdims=True)
    arrays["JOINTS_0"] = ((np.floor(along)[:, None] + (-1, 0, 1, 2)) % joints).astype(np.uint8)

    targets = []
    for centre in position[rng.randint(len(position), size=30)]:
        falloff = np.clip(1 - np.linalg.norm(position - centre, axis=1) / 0.7, 0, 1) ** 2
        targets.append(glb.attributes({"POSITION": arrays["NORMAL"] * 0.1 * falloff[:, None]}))
    mesh = glb.mesh(
        "body", arrays, faces, material=glb.material("skin", rng.rand(3)), targets=targets
    )
    glb.doc["meshes"][mesh]["extras"] = {"targetNames": [f"morph_{i}" for i in range(30)]}

    # Ten chains of ten joints, all under joint 0.
    angles = np.arange(joints) * (2 * np.pi / joints)
    heads = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(joints)])
    parents = [None] + [j - 1 if j % 10 else 0 for j in range(1, joints)]
    rest = [heads[j] - (0 if p is None else heads[p]) for j, p in enumerate(parents)]
    for j, parent in enumerate(parents):
        glb.node(f"joint_{j}", parent, translation=rest[j].tolist())
    inverse_binds = np.tile(np.eye(4), (joints, 1, 1))
    inverse_binds[:, :3, 3] = -heads
    glb.node("body", mesh=mesh, skin=glb.skin(list(range(joints)), inverse_binds))

    seconds = np.arange(keys) / 30
    for clip in range(5):
        tracks: dict[tuple[int, str], Array] = {}
        for j in range(joints):
            wave = np.sin(np.outer(seconds, rng.uniform(1, 4, 7)) + rng.uniform(0, 7, 7))
            tracks[j, "translation"] = rest[j] + 0.01 * wave[:, :3]
            tracks[j, "rotation"] = rotations(unit(rng.normal(size=3)), 0.15 * wave[:, 3])
            tracks[j, "scale"] = 1 + 0.03 * wave[:, 4:]
        glb.clip(f"clip_{clip}", seconds, tracks)


def forest(glb: Glb, rng: Random, scale: float) -> None:
    """50,000 GPU instances of 5 small meshes."""
    count = _scaled(10_000, scale)
    for i in range(5):
        shape = torus(rng, 200, 2, (1, 3, 1))
        mesh = glb.mesh(f"tree_{i}", *shape, material=glb.material(f"leaf_{i}", rng.rand(3)))
        instances = {
            "TRANSLATION": rng.uniform(-500, 500, (count, 3)) * (1, 0.01, 1),
            "ROTATION": rotations((0, 1, 0), rng.uniform(0, 6, count)),
            "SCALE": rng.uniform(0.7, 1.4, (count, 3)),
        }
        glb.instanced(f"grove_{i}", mesh, instances)


def points(glb: Glb, rng: Random, scale: float) -> None:
    """2M coloured points scattered over a terrain."""
    position = rng.uniform(-1, 1, (_scaled(2_000_000, scale), 3)) * (1, 0, 1)
    position[:, 1] = 0.3 * noise(rng, position, 5)
    arrays = {"POSITION": position * 50, "COLOR_0": colors(rng, position)}
    glb.node("points", mesh=glb.mesh("points", arrays, mode=0))


# Each with its flags for gltfpack, after -cc -kv.
WORKLOADS: dict[str, tuple[Callable[[Glb, Random, float], None], tuple[str, ...]]] = {
    "scan": (scan, ()),
    "city": (city, ("-kn", "-km")),
    "character": (character, ()),
    "forest": (forest, ("-mi",)),
    "points": (points, ()),
}
