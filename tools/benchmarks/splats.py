"""Gaussian splats: how their levels look in Cycles, and what building and opening them takes.

The suites run on the files in `--captures`, or else on a generated one. A measurement is
`benchmarks.splats TASK ARGUMENT...`.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import FOLDER, alternating, heading, measure, row
from benchmarks.worker import empty_blender, finish, in_blender
from glb import Array, Json
from shapes import Random

_OPENING_BUDGET = 1_000_000
_NAMES = [*"xyz", "f_dc_0", "f_dc_1", "f_dc_2", "opacity", "scale_0", "scale_1", "scale_2"]
_NAMES += [f"rot_{number}" for number in range(4)]


def splat_looks(arguments: argparse.Namespace) -> None:
    """Print the percentage of covered pixels that differ from a render of all the splats."""
    heading("capture", "splats", "noise alone", "default render", "a tenth", "a random tenth")
    for path in _captures(arguments):
        given = _as_ply(path), arguments.pixels, arguments.samples
        found = measure("looks", *given, worker="splats")
        row(path.name, *(found[key] for key in ("splats", "noise", "default", "tenth", "random")))


def splat_builds(arguments: argparse.Namespace) -> None:
    heading("capture", "splats", "one thread, CPU s a million", "cache bytes a splat")
    for path in _captures(arguments):
        count = len(_rows_of(path))
        found = alternating(arguments.runs, it=partial(_build, _as_ply(path), "--jobs", "1"))["it"]
        row(path.name, count, found["cpu"] / count * 1e6, found["bytes"] / count)


def splats_huge(arguments: argparse.Namespace) -> None:
    """Build and open a field of copies of the first capture."""
    source = _captures(arguments)[0]
    if not (path := FOLDER / f"splats-{source.stem}-{arguments.splats}M.ply").exists():
        rows = _rows_of(source)
        _write_ply(path, rows, -(-arguments.splats * 10**6 // len(rows)))
    built = _build(path, "--memory", "1024")
    found = alternating(arguments.runs, it=partial(measure, "open", path, worker="splats"))["it"]
    heading("build s", "CPU s", "private MB", "cache MB", "open at 1M, s", "CPU s", "splats")
    opened = (found[key] for key in ("wall", "cpu", "splats"))
    row(built["wall"], built["cpu"], built["private"], built["bytes"] / 2**20, *opened)


SUITES = (splat_looks, splat_builds, splats_huge)


def _captures(arguments: argparse.Namespace) -> list[Path]:
    if not (arguments.captures or (FOLDER / "hills.ply").exists()):
        _write_ply(FOLDER / "hills.ply", _hills(500_000))
    return list(arguments.captures or [FOLDER / "hills.ply"])


def _hills(count: int) -> Array:
    """Return the rows of patterned ground, in splats of very different sizes and opacities."""
    random, rows = Random(0), np.empty((count, len(_NAMES) + 45), np.float32)
    x, z = 10 * random.random((2, count))
    rows[:, :3] = np.column_stack([x, np.sin(x) * np.cos(z), z])
    rows[:, 3:6] = np.sign(np.sin(np.outer(x, (2, 3, 5))) * np.sin(np.outer(z, (5, 2, 3))))
    rows[:, 6] = 8 * random.random(count) - 4
    rows[:, 7:10] = np.log(10 / count**0.5) + 3 * random.random((count, 3)) - 2
    rows[:, 10:] = 0.2 * random.random((count, 49)) - 0.1
    return rows


def _rows_of(path: Path) -> Array:
    """Read any capture as the rows of a splat PLY."""
    from meshopt_gltf.common.errors import Report
    from meshopt_gltf.common.options import ReadOptions
    from meshopt_gltf.formats.registry import format_of

    scene = format_of(path).read(path, ReadOptions(), Report())
    ((node, world),) = scene.world_matrices().items()
    y_down = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    attributes = node.mesh.load().transformed(y_down @ world).attributes
    values = {name: attribute.values() for name, attribute in attributes.items()}
    radiance, bands = values["radiance:base"], [v for n, v in values.items() if ":sh_" in n]
    with np.errstate(divide="ignore"):
        logits, logarithms = -np.log(1 / radiance[:, 3] - 1), np.log(values["scale"])
    rest = [band[:, channel] for channel in range(3) for band in bands]
    shape = [logarithms, values["rotation"]]
    return np.column_stack([values["position"], radiance[:, :3], logits, *shape, *rest])


def _write_ply(path: Path, rows: Array, copies: int = 1) -> None:
    """Write the rows, or copies of them side by side."""
    names = _NAMES + [f"f_rest_{number}" for number in range(rows.shape[1] - len(_NAMES))]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {copies * len(rows)}"]
    header += [*(f"property float {name}" for name in names), "end_header", ""]
    moved, step = rows.astype("<f4"), np.ptp(rows[:, :3], axis=0).max()
    with path.open("wb") as file:
        file.write("\n".join(header).encode())
        for copy in range(copies):
            moved[:, [0, 2]] = rows[:, [0, 2]] + step * np.array(divmod(copy, round(copies**0.5)))
            file.write(moved.data)


def _as_ply(path: Path) -> Path:
    """Copy a capture as a plain PLY, so that no cache is left beside it."""
    _write_ply(copy := FOLDER / "splats.ply", _rows_of(path))
    copy.with_suffix(".pgeo").unlink(missing_ok=True)  # it may have an earlier release's levels
    return copy


def _build(path: Path, *flags: str) -> Json:
    path.with_suffix(".pgeo").unlink(missing_ok=True)  # or it would be reused
    return measure("build", path, *flags, worker="builder")


def open_cache(source: str) -> Json:
    bpy, path = empty_blender(), str(Path(source).with_suffix(".pgeo"))
    opener = bpy.ops.import_scene.paged_geometry
    result = in_blender(bpy, opener, filepath=path, point_budget=_OPENING_BUDGET)
    return result | {"splats": len(bpy.data.meshes[0].vertices)}


def looks(source: str, side: str, samples: str) -> Json:
    """Cycles draws splats by chance, so `noise` is what another seed alone makes wrong."""
    bpy, rows = empty_blender(), _rows_of(path := Path(source))
    sampled = path.with_name("splats-sampled.ply")
    _write_ply(sampled, rows[Random(0).random(len(rows)) < 0.1])
    low, high = np.percentile(rows[:, [0, 2, 1]] * (1, 1, -1), (1, 99), axis=0)

    def photograph(file: Path, budget: int = 0, detail: str = "PIXELS", seed: int = 0) -> Array:
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.ops.import_scene.meshopt_gltf(filepath=str(file), point_budget=budget)
        scene = _staged(bpy, low, high)
        scene.render.resolution_x = scene.render.resolution_y = int(side)
        scene.cycles.samples, scene.cycles.seed = int(samples), seed
        scene.paged_geometry.render_detail = detail
        bpy.ops.render.render(write_still=True)
        pixels = np.reshape(bpy.data.images.load(scene.render.filepath).pixels[:], (-1, 4))
        pixels[:, :3] *= pixels[:, 3:]
        return pixels

    truth, tenth = photograph(path), len(rows) // 10
    pictures = {
        "noise": photograph(path, seed=1),
        "default": photograph(path, tenth),
        "tenth": photograph(path, tenth, "VIEWPORT"),
        "random": photograph(sampled),
    }
    return {"splats": len(rows)} | {
        name: float(
            100 * (np.abs(truth - pixels).max(axis=1) > 0.1).sum() / (truth[:, 3] > 0).sum()
        )
        for name, pixels in pictures.items()
    }


def _staged(bpy: Any, low: Array, high: Array) -> Any:
    """Give the scene a camera that sees this box from above its front."""
    from mathutils import Vector

    scene, direction = bpy.context.scene, Vector((0.5, -1, 0.4)).normalized()
    scene.camera = camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    scene.collection.objects.link(camera)
    camera.location = Vector((low + high) / 2) + direction * 1.4 * float(np.linalg.norm(high - low))
    camera.rotation_euler = direction.to_track_quat("Z", "Y").to_euler()
    render, scene.view_settings.view_transform = scene.render, "Standard"
    render.engine, render.film_transparent, scene.cycles.use_denoising = "CYCLES", True, False
    render.filepath = str(FOLDER / "splats.png")
    return scene


if __name__ == "__main__":
    tasks: dict[str, Callable[..., Json]] = {"looks": looks, "open": open_cache}
    finish(tasks[sys.argv[1]](*sys.argv[2:]))
