"""A laser survey as a folder of PLY tiles: `benchmarks.survey build|open FOLDER`."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.worker import empty_blender, finish, in_blender, timed
from glb import Json
from shapes import Random

BUDGET = 2_000_000
_POINT = np.dtype([("position", "<f4", 3), ("color", "u1", 3)])
_PROPERTIES = ("float x", "float y", "float z", "uchar red", "uchar green", "uchar blue")


def write_survey(folder: Path, side: int, points: int) -> None:
    """Rolling ground, in `side` by `side` tiles of 100 m, each of `points`."""
    folder.mkdir(exist_ok=True)
    rng, rows = Random(0), np.empty(points, _POINT)
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {points}"]
    header += [*(f"property {name}" for name in _PROPERTIES), "end_header", ""]
    for corner in np.ndindex(side, side):
        x, y = (100 * (rng.random((points, 2)) + corner)).astype(np.float32).T
        height = np.sin(x / 37) * np.cos(y / 53) + 0.2 * np.sin(x / 5 + y / 7)
        rows["position"] = np.column_stack([x, y, 10 * height])
        rows["color"] = 128 + height[:, None] * (100, 60, 20)
        name = "tile-{}-{}.ply".format(*corner)
        (folder / name).write_bytes("\n".join(header).encode() + rows.tobytes())


def build(folder: str) -> Json:
    from meshopt_gltf.cli import main

    Path(f"{folder}.pgeo").unlink(missing_ok=True)  # or it would be reused
    return timed(lambda: main(["cache", folder, "--merge"]))


def open_cache(folder: str) -> Json:
    bpy = empty_blender()
    opener = bpy.ops.import_scene.paged_geometry
    result = in_blender(bpy, opener, filepath=f"{folder}.pgeo", point_budget=BUDGET)
    return result | {"points": sum(len(mesh.vertices) for mesh in bpy.data.meshes)}


if __name__ == "__main__":
    finish({"build": build, "open": open_cache}[sys.argv[1]](sys.argv[2]))
