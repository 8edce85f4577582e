"""How much of a model looks wrong as a proxy and in a render. `bench.py looks` runs it.

Each picture is held against one of the whole model, from the same camera and in the same light.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import node_tools
from benchmarks.worker import empty_blender, finish
from glb import Array, Json

_SHARE = 0.05  # of the triangles
_PIXELS = 512
_BLUR = 32  # pixels


class Studio:
    """A camera on the first model that it opens, and shadowless suns, which leave little noise."""

    def __init__(self, pictures: Path) -> None:
        self._bpy, self._pictures = empty_blender(), pictures
        self._box: Array | None = None

    def open(self, path: Path, budget: int = 0) -> int:
        """Returns the number of triangles that are drawn."""
        bpy = self._bpy
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.ops.import_scene.meshopt_gltf(filepath=str(path), triangle_budget=budget)
        drawn = bpy.context.evaluated_depsgraph_get().object_instances
        count = sum(len(i.object.data.loop_triangles) for i in drawn if i.object.type == "MESH")
        self._stage(bpy.context.scene)
        return count

    def photograph(self, name: str, detail: str = "PIXELS") -> Array:
        self._bpy.context.scene.paged_geometry.render_detail = detail
        return photograph(self._bpy, f"{self._pictures}-{name}.png")

    def _stage(self, scene: Any) -> None:
        from mathutils import Vector

        data = self._bpy.data
        if self._box is None:
            meshes = [obj for obj in scene.objects if obj.type == "MESH"]
            self._box = np.array([o.matrix_world @ Vector(c) for o in meshes for c in o.bound_box])
        low, high = self._box.min(axis=0), self._box.max(axis=0)
        size = float(np.linalg.norm(high - low))
        data.batch_remove([obj for obj in scene.objects if obj.type == "LIGHT"])

        def aim(block: Any, direction: tuple[float, float, float]) -> Any:
            obj, away = data.objects.new(block.name, block), Vector(direction).normalized()
            obj.location = (low + high) / 2 + 1.15 * size * np.array(away)
            obj.rotation_euler = away.to_track_quat("Z", "Y").to_euler()
            scene.collection.objects.link(obj)
            return obj

        scene.camera = aim(data.cameras.new("View"), (0.3, -1, 0.35))
        scene.camera.data.clip_start, scene.camera.data.clip_end = size / 100, size * 10
        for direction in ((1, -1, 1), (-1, -0.6, 0.1)):
            sun = aim(data.lights.new("Sun", "SUN"), direction).data
            sun.energy, sun.angle, sun.use_shadow = 1.8, 0, False
        scene.world, scene.render.engine, scene.render.film_transparent = None, "CYCLES", True
        scene.render.resolution_x = scene.render.resolution_y = _PIXELS
        scene.view_settings.view_transform = "Standard"
        cycles = scene.cycles
        cycles.samples, cycles.max_bounces = 16, 0
        cycles.use_denoising = cycles.use_adaptive_sampling = cycles.use_light_tree = False


def photograph(bpy: Any, path: str) -> Array:
    """Render to a file, and return its premultiplied sRGB and its alpha."""
    bpy.context.scene.render.filepath = path
    bpy.ops.render.render(write_still=True)
    image = bpy.data.images.load(path)
    pixels = np.empty((image.size[1], image.size[0], 4), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    pixels[..., :3] *= pixels[..., 3:]
    return pixels


def wrong(truth: Array, picture: Array, blur: int = 1) -> float:
    """The percentage of covered pixels that are off by over a tenth, in squares of `blur`."""
    shape = (len(truth) // blur, blur, -1, blur, 4)
    a, b = (pixels.reshape(shape).mean(axis=(1, 3)) for pixels in (truth, picture))
    return float(100 * (np.abs(a - b).max(axis=-1) > 0.1).sum() / max(1, (a[..., 3] > 0).sum()))


def compare(source: Path, pictures: Path) -> Json:
    """`source` must be self-contained: it is copied, so that its cache is built afresh."""
    with tempfile.TemporaryDirectory() as folder:
        path, studio = Path(shutil.copy(source, folder)), Studio(pictures / source.stem)
        total, truth = studio.open(path), studio.photograph("full")
        ours = studio.open(path, int(total * _SHARE))
        render, proxy = studio.photograph("render"), studio.photograph("proxy", "VIEWPORT")
        flags = ("-si", str(_SHARE), "-se", "1", "-sp", "-noq")
        theirs = studio.open(node_tools.gltfpack(path, Path(folder, "peer.glb"), *flags))
        return {
            "triangles": total,
            "render wrong, %": wrong(truth, render),
            "proxy triangles, %": 100 * ours / total,
            "proxy wrong, %": wrong(truth, proxy),
            "when blurred, %": wrong(truth, proxy, _BLUR),
            "gltfpack triangles, %": 100 * theirs / total,
            "gltfpack wrong, %": wrong(truth, studio.photograph("gltfpack")),
        }


if __name__ == "__main__":
    finish(compare(Path(sys.argv[1]), Path(sys.argv[2])))
