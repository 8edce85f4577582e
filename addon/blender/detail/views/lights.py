"""Where a frame's light comes from."""

import bpy
import numpy as np
from mathutils import Matrix

from ....lod.sight import Ambient, Light
from . import materials
from .engines import has_diffuse_bounces, is_workbench


def _world_of(depsgraph: bpy.types.Depsgraph) -> bpy.types.World | None:
    return depsgraph.view_layer.world_override or depsgraph.scene_eval.world


def has_fog(depsgraph: bpy.types.Depsgraph) -> bool:
    world = _world_of(depsgraph)
    return bool(world and materials.world_has_volume(world, depsgraph.scene_eval))


def ambient(depsgraph: bpy.types.Depsgraph) -> Ambient:
    """Tell what shadows the light from all round can cast. A sky or an image may have a sun."""
    scene, world = depsgraph.scene_eval, _world_of(depsgraph)
    if is_workbench(scene):
        return "SHARP" if scene.display.shading.show_shadows else "NONE"
    if world and not materials.world_is_even(world, scene):
        return "SHARP"
    is_lit = world or has_diffuse_bounces(scene) or depsgraph.view_layer.use_pass_ambient_occlusion
    return "SOFT" if is_lit else "NONE"


def of_lamp(obj: bpy.types.Object, lamp: bpy.types.Light, matrix: Matrix) -> Light:
    """Describe one copy of a light object."""
    is_blocked = not obj.original.light_linking.blocker_collection
    if isinstance(lamp, bpy.types.SunLight):
        radius = float(np.sin(lamp.angle / 2))
        return Light(
            "SUN", matrix.to_3x3().transposed()[2].normalized()[:], radius, radius, is_blocked
        )
    if isinstance(lamp, bpy.types.AreaLight):
        height = lamp.size_y if lamp.shape in ("RECTANGLE", "ELLIPSE") else lamp.size
        radii = np.abs(matrix.to_scale()[:2]) * (lamp.size, height) / 2
        least = radii.min() * (lamp.spread > 3)  # a narrow spread casts sharp shadows
        return Light("LAMP", matrix.translation[:], least, np.hypot(*radii), is_blocked)
    radius = getattr(lamp, "shadow_soft_size", 0)
    return Light("LAMP", matrix.translation[:], radius, radius, is_blocked)
