"""A row of square tiles, each with a texture of its own."""

import io

import numpy as np
from PIL import Image

from glb import Glb
from support import QUAD
from tile_files import tile, tileset

SIDE = 512
FULL = [SIDE] * 3


def texture(number):
    """Stripes four texels wide, which smaller sizes blur. They are too faint to darken."""
    pixels = np.full((SIDE, SIDE, 3), 170, np.uint8)
    pixels[:, np.arange(SIDE) % 8 < 4, number % 3] = 240 - number
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def square(number, repeats=1, **fields):
    """It faces -Y in Blender."""
    glb = Glb()
    base = {"index": glb.texture(f"Photo {number}", texture(number))}
    fields = fields or {"extensions": {"KHR_materials_unlit": {}}}
    material = glb.material(f"Ground {number}", base=base, **fields)
    arrays = {"POSITION": QUAD, "TEXCOORD_0": QUAD[:, :2] * repeats}
    mesh = glb.mesh(f"Tile {number}", arrays, [0, 1, 2, 0, 2, 3], material=material)
    glb.node(f"Tile {number}", mesh=mesh)
    return glb


def write_site(folder, **fields):
    """Three tiles, 100 m apart along X."""
    for number in range(3):
        square(number, **fields).write(folder / f"{number}.glb")
    tiles = [tile(f"{number}.glb", at=(100 * number, 0, 0)) for number in range(3)]
    (folder / "tileset.json").write_bytes(tileset(tile(None, *tiles, refine="ADD")))
    return folder / "tileset.json"
