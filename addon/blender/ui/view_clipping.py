"""Make the 3D views reach far enough for what was imported. A survey is often kilometres wide."""

import math

import bpy

_FRAMED_REACH = 3  # how many of its diagonals away a model's far side is, once the view frames it
_FARTHEST_START = 1  # so that the user can still walk up to things


def extend_to(context: bpy.types.Context, objects: list[bpy.types.Object]) -> None:
    """Raise the clipping range by powers of ten. Its start follows, or surfaces would flicker."""
    context.view_layer.update()
    sizes = (obj.matrix_world.translation.length + obj.dimensions.length for obj in objects)
    reach = _FRAMED_REACH * max(filter(math.isfinite, sizes), default=0)
    areas = (area for screen in bpy.data.screens for area in screen.areas)
    for view in (area.spaces.active for area in areas):
        if isinstance(view, bpy.types.SpaceView3D) and view.clip_end < reach:
            factor = 10 ** math.ceil(math.log10(reach / view.clip_end))
            view.clip_end *= factor
            view.clip_start = max(view.clip_start, min(view.clip_start * factor, _FARTHEST_START))
