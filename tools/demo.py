"""Import a packed model, then open a large one through its cache: demo.py [FOLDER]."""

import os
import sys
import time
from pathlib import Path
from typing import Any

import bpy
import numpy as np

import meshopt_gltf
import shapes
from glb import Glb
from meshopt_gltf.cli.terminal import muted_output

ROOT = Path(__file__).resolve().parent.parent
TERRAIN_SIDE = 500  # in squares, of two triangles each
BUDGET = 2000
operators: Any = bpy.ops


def show_import(folder: Path) -> None:
    source = ROOT / "assets/packed/still-life-cz.glb"
    import_into_empty_scene(source)
    say("Import", f"{source.name} ({size(source)}) gave {triangles():,} triangles, with materials.")
    save(folder / "still-life.blend")
    render(folder / "still-life.png")
    say("", "Saved still-life.blend, and rendered still-life.png.")


def show_cache(folder: Path) -> None:
    source = terrain().write(folder / "terrain.glb")
    cache = source.with_suffix(".pgeo")
    cache.unlink(missing_ok=True)  # that of an earlier run
    seconds = import_into_empty_scene(source, triangle_budget=BUDGET)
    say("Cache", f"{source.name} ({size(source)}) has {2 * TERRAIN_SIDE**2:,} triangles.")
    say("", f"The first import built {cache.name} ({size(cache)}) in {seconds:.1f} s.")
    seconds = import_into_empty_scene(source, triangle_budget=BUDGET)
    say("", f"The second opened a proxy of {triangles():,} triangles from it in {seconds:.2f} s.")
    save(folder / "terrain.blend")
    render(folder / "terrain-proxy.png", detail="VIEWPORT")
    render(folder / "terrain-full.png")
    say("", "Saved terrain.blend, and rendered terrain-proxy.png and terrain-full.png.")


def terrain() -> Glb:
    """Hills of grass and rock, with a camera and a low sun."""
    glb, (square, faces) = Glb(), shapes.grid(TERRAIN_SIDE)
    positions = np.insert(4 * square - 2, 1, 0, axis=1)
    rng = shapes.Random(4)
    ridges = [(0.15 - abs(shapes.noise(rng, positions * 2**n / 3, 2))) / 2**n for n in range(7)]
    positions[:, 1] = 0.8 * sum(ridges)
    rock = (0.3 + 5 * positions[:, 1:2]).clip(0, 1)
    colors = rock * (0.42, 0.36, 0.3) + (1 - rock) * (0.08, 0.15, 0.04)
    arrays = {"POSITION": positions, "COLOR_0": colors}
    mesh = glb.mesh("Terrain", arrays, faces[:, ::-1], material=glb.material("Ground"))
    glb.node("Terrain", mesh=mesh)

    camera = glb.add("cameras", {"type": "perspective", "perspective": {"yfov": 0.5, "znear": 0.1}})
    tilt = shapes.rotations((1, 0, 0), -0.6)[0].tolist()
    glb.node("Camera", camera=camera, translation=[0, 1.7, 2.9], rotation=tilt)
    glb.doc["extensions"] = {
        "KHR_lights_punctual": {"lights": [{"type": "directional", "intensity": 3500}]}
    }
    slant = shapes.rotations((-0.35, 0.94, 0), 1.6)[0].tolist()
    glb.node("Sun", rotation=slant, extensions={"KHR_lights_punctual": {"light": 0}})
    return glb


def import_into_empty_scene(source: Path, **options: int) -> float:
    """Returns the seconds that the import took."""
    with muted_output():
        operators.wm.read_homefile(use_empty=True)
        start = time.perf_counter()
        operators.import_scene.meshopt_gltf(filepath=str(source), **options)
        seconds = time.perf_counter() - start
    scene: Any = bpy.context.scene
    scene.camera = next(obj for obj in scene.objects if obj.type == "CAMERA")
    scene.world = bpy.data.worlds.new("World")
    scene.render.engine, scene.cycles.samples = "CYCLES", 16
    scene.render.resolution_x, scene.render.resolution_y = 640, 360
    return seconds


def save(path: Path) -> None:
    with muted_output():
        operators.wm.save_as_mainfile(filepath=str(path))


def render(path: Path, detail: str = "FULL") -> None:
    scene: Any = bpy.context.scene
    scene.render.filepath, scene.paged_geometry.render_detail = str(path), detail
    with muted_output():
        operators.render.render(write_still=True)


def triangles() -> int:
    meshes = [obj.data for obj in bpy.data.objects if isinstance(obj.data, bpy.types.Mesh)]
    return sum(len(mesh.loop_triangles) for mesh in meshes)


def size(path: Path) -> str:
    count = path.stat().st_size
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"


def say(heading: str, line: str) -> None:
    print(f"{heading:8}{line}", flush=True)


def main() -> None:
    folder = Path(sys.argv[1]).absolute() if sys.argv[1:] else ROOT / "build" / "demo"
    folder.mkdir(parents=True, exist_ok=True)
    meshopt_gltf.register()
    show_import(folder)
    show_cache(folder)
    say("Files", str(folder))


if __name__ == "__main__":
    main()
    with muted_output():  # on Windows, bpy reports all its memory as leaked
        os._exit(0)  # bpy can crash or hang while the interpreter shuts down
