"""Import a packed asset, and leave a .blend and a render of it in build/demo."""

import os
from pathlib import Path
from typing import Any

import bpy

import meshopt_gltf

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    folder = ROOT / "build" / "demo"
    folder.mkdir(parents=True, exist_ok=True)
    operators: Any = bpy.ops
    operators.wm.read_homefile(use_empty=True)
    meshopt_gltf.register()
    operators.import_scene.meshopt_gltf(filepath=str(ROOT / "assets/packed/still-life-cz.glb"))

    scene: Any = bpy.context.scene
    scene.camera = next(obj for obj in scene.objects if obj.type == "CAMERA")
    scene.world = bpy.data.worlds.new("World")
    scene.render.engine, scene.cycles.samples = "CYCLES", 32
    scene.render.resolution_x, scene.render.resolution_y = 800, 450
    scene.render.filepath = str(folder / "still-life.png")
    operators.wm.save_as_mainfile(filepath=str(folder / "still-life.blend"))
    operators.render.render(write_still=True)
    print(f"Wrote still-life.blend and still-life.png in {folder}", flush=True)


if __name__ == "__main__":
    main()
    os._exit(0)  # bpy can crash or hang while the interpreter shuts down
