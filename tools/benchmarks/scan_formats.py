"""LAZ and OBJ, beside their peers and at full size: `benchmarks.scan_formats TASK ARGUMENT...`."""

import argparse
import functools
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import FOLDER, alternating, heading, measure, row
from benchmarks.worker import empty_blender, finish, in_blender, timed
from glb import Array, Json
from shapes import Random

_PEERS = ("libpdal-core==2.10.2", "entwine==3.2.1")  # from conda-forge
_SITE = (512_000, 5_412_000, 300)
_LINE = 2000  # points in a sweep of the scanner, 0.25 m apart
_MEGABYTES = 1024


def _ground(x: Array, y: Array) -> Array:
    heights: Array = 10 * np.sin(x / 37) * np.cos(y / 53) + 2 * np.sin(x / 5 + y / 7)
    return heights


def laz_survey(points: int) -> Path:
    """Write an airborne scan in millimetres, with colours, intensity, classes and times."""
    import laspy

    if (path := FOLDER / f"survey-{points}.laz").exists():
        return path
    header, rng = laspy.LasHeader(point_format=7, version="1.4"), Random(0)
    header.scales, header.offsets = np.full(3, 0.001), np.array(_SITE, float)
    with laspy.open(draft := FOLDER / "draft.laz", "w", header=header) as writer:
        for start in range(0, points, 1_000_000):
            numbers = np.arange(start, min(points, start + 1_000_000))
            strip, line = np.divmod(numbers // _LINE, 10_000)
            x = 0.25 * (strip * _LINE + numbers % _LINE + rng.random(len(numbers)) / 2)
            y = 0.25 * (line + rng.random(len(numbers)) / 2)
            is_tree = (np.sin(x / 9) * np.sin(y / 11) > 0.6) & (rng.random(len(numbers)) < 0.7)
            z = _ground(x, y) + is_tree * 12 * rng.random(len(numbers))
            chunk = laspy.ScaleAwarePointRecord.zeros(len(numbers), header=header)
            chunk.X, chunk.Y, chunk.Z = ((axis * 1000).astype(np.int32) for axis in (x, y, z))
            shade = (120 + 4 * z + 8 * rng.random(len(numbers))).astype(np.uint16)
            chunk.red, chunk.green, chunk.blue = (
                shade // (1 + is_tree) << 8,
                shade << 8,
                shade // 2 << 8,
            )
            chunk.intensity, chunk.classification = shade * 9, np.where(is_tree, 5, 2).astype("u1")
            chunk.return_number = chunk.number_of_returns = np.ones(len(numbers), np.uint8)
            chunk.gps_time = 325_000_000 + numbers * 2e-6
            writer.write_points(chunk)
    return draft.rename(path)


def _lines(keyword: bytes, numbers: Array, digits: int, decimals: int = 0) -> bytes:
    """Spell rows of whole numbers as statements, with a point before their last `decimals`."""
    places = 10 ** np.arange(digits, dtype=np.int32)[::-1]
    values = numbers.astype(np.int32)[..., None]
    text = (values // places % 10 + ord("0")).astype(np.uint8)
    text[(values < places) & (places > 10**decimals)] = 0  # leading zeros, which are dropped below
    text = np.insert(text, digits - decimals, ord(".") if decimals else 0, axis=2)
    words = np.insert(text, 0, ord(" "), axis=2).reshape(len(numbers), -1)
    lines = np.insert(words, [0, words.shape[1]], [ord(keyword), ord("\n")], axis=1)
    return lines[lines > 0].tobytes()


def obj_terrain(triangles: int) -> Path:
    """Write a square of ground with six decimals, as photogrammetry does."""
    if (path := FOLDER / f"terrain-{triangles}.obj").exists():
        return path
    side = round((triangles / 2) ** 0.5)
    across = np.arange(side + 1)
    with (draft := FOLDER / "draft.obj").open("wb") as file:
        for line in across:
            x, y = across / 10.01, np.full(side + 1, line / 10.01)
            file.write(_lines(b"v", np.column_stack([x, 20 + _ground(x, y), y]) * 1e6, 9, 6))
        quad = np.array([[1, side + 2, 2], [2, side + 2, side + 3]])
        for line in across[:-1]:
            corners = (line * (side + 1) + across[:-1])[:, None, None] + quad
            file.write(_lines(b"f", corners.reshape(-1, 3), 9))
    return draft.rename(path)


def _peer_programs() -> Path:
    """Return the folder of PDAL and entwine, which are installed on first use."""
    if not (folder := FOLDER / "peers" / "bin").exists():
        client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if not client:
            raise SystemExit("PDAL and entwine come from conda-forge: install micromamba or conda.")
        options = ["-q", "-y", "-p", str(folder.parent), "--override-channels", "-c", "conda-forge"]
        subprocess.run([client, "create", *options, *_PEERS], check=True)
    return folder


def run_program(output: str, *command: str) -> Json:
    """Time a whole program, which starts without any earlier output."""
    shutil.rmtree(output, ignore_errors=True)
    Path(output).unlink(missing_ok=True)
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    files = [Path(output), *Path(output).rglob("*")]
    size = sum(file.stat().st_size for file in files if file.is_file())
    cpu = used.ru_utime + used.ru_stime
    return {"wall": wall, "cpu": cpu, "peak": used.ru_maxrss / 1024, "size": size / 2**20}


def read_obj(path: str) -> Json:
    from meshopt_gltf.formats import obj

    return timed(lambda: [mesh.load() for mesh in obj.read(Path(path)).users()])


def import_obj(path: str, who: str) -> Json:
    bpy = empty_blender()
    operator = bpy.ops.wm.obj_import if who == "blender" else bpy.ops.import_scene.meshopt_gltf
    return in_blender(bpy, operator, filepath=path)


def scan_formats(arguments: argparse.Namespace) -> None:
    run = functools.partial(functools.partial, measure, worker="scan_formats")
    laz, peers = laz_survey(5_000_000), _peer_programs()
    cache, copc, ept = laz.with_suffix(".pgeo"), FOLDER / "out.copc.laz", FOLDER / "out-ept"
    threads = len(os.sched_getaffinity(0))
    found = alternating(
        arguments.runs,
        ours=run("run_program", cache, sys.executable, "-m", "meshopt_gltf", "cache", laz),
        entwine=run(
            "run_program", ept, peers / "entwine", "build", "-i", laz, "-o", ept, "-t", threads
        ),
        PDAL=run("run_program", copc, peers / "pdal", "translate", laz, copc, "-w", "writers.copc"),
    )
    heading(
        "5M points of LAZ", "wall s", "CPU s", "peak MB", "output MB", "ours / theirs", "in CPU"
    )
    for name, own in found.items():
        ratios = (found["ours"][key] / own[key] for key in ("wall", "cpu"))
        row(name, own["wall"], own["cpu"], own["peak"], own["size"], *ratios)

    model = obj_terrain(2_000_000)
    contenders = {
        "Blender's importer": run("import_obj", model, "blender"),
        "our import": run("import_obj", model, "ours"),
        "our reader": run("read_obj", model),
    }
    found = alternating(arguments.runs, **contenders)
    heading("2M triangles of OBJ", "wall s", "CPU s", "added MB", "times as fast", "in CPU")
    for name, own in found.items():
        ratios = (found["Blender's importer"][key] / own[key] for key in ("wall", "cpu"))
        row(name, own["wall"], own["cpu"], own["peak"] - own["idle"], *ratios)


def huge_scans(arguments: argparse.Namespace) -> None:
    heading(f"--memory {_MEGABYTES}", "source MB", "wall s", "CPU s", "private MB", "cache MB")
    for write, count in ((laz_survey, 1_000_000), (obj_terrain, 500_000)):
        source = write(arguments.millions * count)
        source.with_suffix(".pgeo").unlink(missing_ok=True)
        built = measure("build_under", source, _MEGABYTES, "--memory", _MEGABYTES, worker="builder")
        sizes = source.stat().st_size / 2**20, built["bytes"] / 2**20
        row(source.name, sizes[0], built["wall"], built["cpu"], built["private"], sizes[1])


SUITES = (scan_formats, huge_scans)

if __name__ == "__main__":
    finish(globals()[sys.argv[1]](*sys.argv[2:]))
