"""Erase, Separate and Save Edits on a landscape of tiles that meet, opened at a budget.

`python -m benchmarks.editing STEP CACHE` takes one step, in a fresh process.
"""

import sys
from pathlib import Path

from benchmarks.worker import Json, empty_blender, finish, in_blender

BUDGET = 1_000_000
# Tiles are 4 m wide, with 125,000 triangles to the square metre. Four of them meet at (4, 4).
CORNER = {"center": (4, 4, 0), "size": (2.83, 2.83, 9)}
SPOT = {"center": (2, 2, 0), "size": (0.3, 0.3, 9)}


def measure(step: str, cache: Path) -> Json:
    bpy = empty_blender()
    operators = bpy.ops.object
    bpy.ops.import_scene.paged_geometry(filepath=str(cache), triangle_budget=BUDGET)
    if step == "erase":
        return in_blender(bpy, operators.paged_geometry_erase, **CORNER)
    if step == "keep":
        return in_blender(bpy, operators.paged_geometry_erase, **CORNER, outside=True)
    if step == "separate":
        result = in_blender(bpy, operators.paged_geometry_separate, **CORNER)
        parts = bpy.context.selected_objects
        return result | {"triangles": sum(len(part.data.polygons) for part in parts)}

    operators.paged_geometry_separate(**SPOT)
    vertices = bpy.context.object.data.vertices
    vertices[len(vertices) // 2].co.z += 0.01
    operators.select_all(action="SELECT")
    target = cache.with_stem("edited")
    try:
        return in_blender(bpy, operators.paged_geometry_save_edits, filepath=str(target))
    finally:
        target.unlink(missing_ok=True)


if __name__ == "__main__":
    finish(measure(sys.argv[1], Path(sys.argv[2])))
