"""How long following the view holds the interface, on a flight over a large scene.

`python -m benchmarks.viewport MODEL` needs no window, and so leaves drawing out. In a window, run
`blender --python viewport.py -- MODEL` with the package and tools/ on Blender's path.
"""

import sys
import time
from collections.abc import Generator
from statistics import quantiles

import bpy
from mathutils import Matrix, Vector

from benchmarks.worker import finish
from glb import Json

BUDGET, HEIGHT = 1_000_000, 1080
LENS = Matrix([(1.39, 0, 0, 0), (0, 2.47, 0, 0), (0, 0, -1, -0.02), (0, 0, -1, 0)])
# Where the view rests, and what it looks at.
STOPS = [((-3, -4, 3), (4, 4, 0)), ((-1.5, -1.5, 1), (0, 0, 0)), ((12, 10, 2), (6, 6, 0))]


def look(eye: tuple[float, ...], target: tuple[float, ...]) -> Matrix:
    """Returns the view matrix, which any 3D viewport now has."""
    away = Vector(eye) - Vector(target)
    turn = away.to_track_quat("Z", "Y")
    for area in bpy.data.window_managers[0].windows[0].screen.areas:
        if view := getattr(area.spaces.active, "region_3d", None):
            view.view_location, view.view_rotation, view.view_distance = target, turn, away.length
    return Matrix.LocRotScale(eye, turn, None).inverted()


def flight(model: str) -> Generator[float, None, Json]:
    """Takes the steps in place of the add-on's timer. Yields the seconds to wait for the next."""
    from meshopt_gltf.blender.detail import timer
    from meshopt_gltf.blender.detail.purposes import follower

    timer.unregister()
    bpy.data.batch_remove(list(bpy.data.objects))
    bpy.ops.import_scene.meshopt_gltf(filepath=model, triangle_budget=BUDGET)  # type: ignore[attr-defined]
    wall, cpu, settling, added = [], [], [], []
    for stop in STOPS:
        regions = [(look(*stop), LENS, HEIGHT)]
        yield 0 if bpy.app.background else 1  # for the viewport to take up the view
        rested = time.perf_counter()
        while True:
            start = time.perf_counter(), time.thread_time()
            delay = follower.step(bpy.context, regions) if bpy.app.background else timer.tick()
            wall.append(time.perf_counter() - start[0])
            cpu.append(time.thread_time() - start[1])
            if follower.is_settled():
                break
            yield delay
        settling.append(time.perf_counter() - rested)
        added.append(follower.added_triangles())
    return {
        "steps": len(wall),
        "longest wall": max(wall),
        "longest cpu": max(cpu),
        "99% wall": quantiles(wall, n=100, method="inclusive")[-1],
        "settling": max(settling),
        "added": max(added),
    }


def main() -> None:
    import meshopt_gltf

    meshopt_gltf.register()
    steps = flight(sys.argv[-1])

    def advance() -> float:
        try:
            return next(steps)
        except StopIteration as end:
            finish(end.value)
            raise

    bpy.app.timers.register(advance)
    while bpy.app.background:
        time.sleep(advance())


if __name__ == "__main__":
    main()
