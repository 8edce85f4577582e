"""What differs between render engines. Any other than Blender's is taken to be like Cycles."""

import bpy


def is_eevee(scene: bpy.types.Scene) -> bool:
    return bool(scene.render.engine.startswith("BLENDER_EEVEE"))


def is_workbench(scene: bpy.types.Scene) -> bool:
    return str(scene.render.engine) == "BLENDER_WORKBENCH"


def is_rasterizer(scene: bpy.types.Scene) -> bool:
    return is_eevee(scene) or is_workbench(scene)


def has_diffuse_bounces(scene: bpy.types.Scene) -> bool:
    """Tell whether light reaches a matt surface from others, which may be out of view."""
    cycles = getattr(scene, "cycles", None)
    return not is_rasterizer(scene) and (
        not cycles or min(cycles.max_bounces, cycles.diffuse_bounces) > 0 or cycles.use_fast_gi
    )
