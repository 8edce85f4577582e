"""From where the scene is looked at, and what a frame shows of it. This only reads."""

from collections.abc import Sequence

import bpy

from ....lod import sight
from ....native import library
from ...proxy.cached import CachedMesh
from . import cameras, lights, obstacles
from .drawn import Drawn


def frame_sight(
    depsgraph: bpy.types.Depsgraph,
    meshes: list[CachedMesh],
    pixel_error: float,
    other_cameras: Sequence[bpy.types.Object] = (),
) -> sight.Sight:
    """Trace what a frame shows, directly or not. `meshes` are those that may be reduced.

    The result does not depend on the detail that those hold now, so a frame is the same alone and
    in a sequence.
    """
    taking = cameras.rendering_cameras(depsgraph, other_cameras)
    eyes = cameras.eyes(depsgraph, taking)
    if not (eyes and library.available()):
        return sight.EVERYTHING
    drawn = Drawn(depsgraph, meshes, taking)
    geometries = list(drawn.geometries.values())
    in_the_way = obstacles.of_geometries(geometries, eyes)
    if lights.has_fog(depsgraph):
        obstacles.add_fog(in_the_way, eyes[0])
    sources = [*drawn.lamps, *obstacles.glows(geometries)]
    pixels, image_pixels = sight.trace(eyes, in_the_way, sources, lights.ambient(depsgraph))
    placed = [
        each.placed(each.source) for each in geometries if isinstance(each.source, CachedMesh)
    ]
    return sight.Sight(pixels, image_pixels, sight.tolerance(pixel_error, eyes[0], placed, pixels))
