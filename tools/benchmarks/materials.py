"""A town whose every wall has a textured material. `bench.py materials` opens it."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from glb import Glb

DIFFERENCES = ("images", "tints", "roughness")
_WALLS = 50  # of each building, which is one mesh
_WALL = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]], np.float32)


def write_town(path: Path, count: int, differences: int) -> Path:
    """Write `count` materials, which differ in the first so many of `DIFFERENCES`."""
    glb, random = Glb(), np.random.default_rng(0)
    primitives = []
    for number in range(count):
        pixels = random.integers(0, 256, (16, 16, 3), np.uint8)
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG")
        base = {"index": glb.texture(f"Photo {number % _WALLS}", file.getvalue(), "image/jpeg")}
        tint = random.random(3) if differences > 1 else (1, 1, 1)
        material = glb.material(f"Wall {number % _WALLS}", tint, base)
        if differences > 2:
            glb.doc["materials"][material]["pbrMetallicRoughness"]["roughnessFactor"] = (
                random.random()
            )
        arrays = {"POSITION": np.add(_WALL, (0, 0, number)), "TEXCOORD_0": _WALL[:, :2]}
        primitives.append({"attributes": glb.attributes(arrays), "material": material})
    for first in range(0, count, _WALLS):
        name = f"Building {first // _WALLS}"
        mesh = glb.add("meshes", {"name": name, "primitives": primitives[first : first + _WALLS]})
        glb.node(name, mesh=mesh)
    return glb.write(path)
