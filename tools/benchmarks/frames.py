"""What one Cycles frame of 1080p costs, and how it differs from a full import's.

`bench.py frames` has the table, and this module is also its worker.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import building
from benchmarks.giants import write_terrain
from benchmarks.harness import FOLDER, heading, measure, row
from benchmarks.looks import photograph, wrong
from benchmarks.shots import SHOTS
from benchmarks.worker import CORNER_CAMERA, empty_blender, finish, peak_megabytes
from glb import Glb, Json
from make_ruins import ruins
from shapes import Random

_PROXY_BUDGET = 20_000


def frames(arguments: argparse.Namespace) -> None:
    """Each shot and its cache are made once. The pictures stay in the benchmarks' folder."""
    heading(
        *("shot", "triangles, M", "held", "drawn", "wrong, %"),
        *("planning, CPU s", "peak MB", "with a full import"),
    )
    for path in arguments.models or [_written(name, arguments.seed) for name in ("ruins", *SHOTS)]:
        if not path.with_suffix(".pgeo").exists():
            building.build(path)
        pictures = [FOLDER / f"{path.stem}-{who}.png" for who in ("full", "ours")]
        full, ours = (
            measure(path, budget, picture, worker="frames")
            for budget, picture in zip((0, _PROXY_BUDGET), pictures, strict=True)
        )
        counts = (count / 1e6 for count in (full["held"], ours["held"], ours["drawn"]))
        share = wrong(*(np.load(picture.with_suffix(".npy")) for picture in pictures))
        row(path.stem, *counts, share, ours["planning"], ours["peak"], full["peak"])


def huge_frame(arguments: argparse.Namespace) -> None:
    """The landscape of `huge`, from the same camera. It is too large for a full import."""
    if not (path := FOLDER / f"terrain-{arguments.millions}M.gltf").exists():
        write_terrain(path, arguments.millions // 2)
    if not path.with_suffix(".pgeo").exists():
        building.build(path, is_fresh=False)
    ours = measure(path, 1_000_000, path.with_suffix(".png"), worker="frames")
    heading("triangles, M", "held", "planning, CPU s", "peak MB")
    row(arguments.millions, ours["held"] / 1e6, ours["planning"], ours["peak"])


SUITES = (frames, huge_frame)


def _written(name: str, seed: int) -> Path:
    if (path := FOLDER / f"{name}-{seed}.glb").exists():
        return path
    if name == "ruins":
        return ruins(1).write(path)
    SHOTS[name](glb := Glb(), Random(seed))
    return glb.write(path)


def _stage(bpy: Any) -> None:
    """Light the scene with a sun's hard shadows and a shadowless headlight, for little noise."""
    from mathutils import Vector

    scene = bpy.context.scene
    if not any(obj.type == "CAMERA" for obj in scene.objects):
        bpy.ops.object.camera_add(**CORNER_CAMERA)
    scene.camera = next(obj for obj in scene.objects if obj.type == "CAMERA")
    bpy.data.batch_remove([obj for obj in scene.objects if obj.type == "LIGHT"])
    bpy.context.view_layer.update()
    for direction, energy, has_shadows in (
        ((0.5, 0.6, 1), 2.5, True),
        (scene.camera.matrix_world.col[2].xyz, 1.5, False),
    ):
        sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
        sun.data.energy, sun.data.angle, sun.data.use_shadow = energy, 0, has_shadows
        sun.rotation_euler = Vector(direction).to_track_quat("Z", "Y").to_euler()
        scene.collection.objects.link(sun)
    scene.world, scene.view_settings.view_transform = None, "Standard"
    render, cycles = scene.render, scene.cycles
    render.engine, render.film_transparent = "CYCLES", True
    render.resolution_x, render.resolution_y = 1920, 1080
    cycles.samples, cycles.diffuse_bounces = 4, 0
    cycles.glossy_bounces, cycles.transmission_bounces = 1, 4
    cycles.use_denoising = cycles.use_adaptive_sampling = cycles.use_light_tree = False


def _counts(bpy: Any) -> Json:
    """Count the triangles that an engine is given, and time planning the frame."""
    from meshopt_gltf.blender.data.cached_meshes import triangle_count
    from meshopt_gltf.blender.detail.plan import outputs
    from meshopt_gltf.blender.detail.purposes.upkeep import surveyed
    from meshopt_gltf.common.errors import Report

    counts: list[tuple[int, int]] = []

    def count(_: object, depsgraph: Any) -> None:
        meshes = (i.object.data for i in depsgraph.object_instances if i.object.type == "MESH")
        counts.extend((mesh.as_pointer(), triangle_count(mesh)) for mesh in meshes)

    fields = {"bl_idname": "COUNTER", "bl_label": "Counter", "render": count}
    bpy.utils.register_class(type("Counter", (bpy.types.RenderEngine,), fields))
    bpy.context.scene.render.engine = "COUNTER"
    bpy.ops.render.render()
    meshes = outputs.rendered_meshes(surveyed([bpy.context.scene]), bpy.context.scene)
    depsgraph, start = bpy.context.evaluated_depsgraph_get(), time.process_time()
    outputs.for_frame(meshes, depsgraph, Report())
    return {
        "held": sum(dict(counts).values()),
        "drawn": sum(triangles for _, triangles in counts),
        "planning": time.process_time() - start,
    }


def _shoot(model: str, budget: str, picture: str) -> Json:
    bpy = empty_blender()
    bpy.ops.import_scene.meshopt_gltf(filepath=model, triangle_budget=int(budget))
    _stage(bpy)
    np.save(Path(picture).with_suffix(".npy"), photograph(bpy, picture))
    return {"peak": peak_megabytes()} | _counts(bpy)


if __name__ == "__main__":
    finish(_shoot(*sys.argv[1:]))
