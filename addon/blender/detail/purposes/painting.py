"""Load the originals for Texture Paint, since an image that has been painted keeps its size."""

import bpy

from ...data.cached_meshes import any_reduced_images
from .. import notices, overrides
from ..overrides import Purpose
from ..plan import Plan


def follow_mode(context: bpy.types.Context) -> None:
    if context.mode != "PAINT_TEXTURE":
        overrides.pop(Purpose.PAINT)
    elif not overrides.has(Purpose.PAINT) and any_reduced_images():
        from ..plan import images

        with notices.reporting() as report:
            plan = Plan(images=images.originals([context.view_layer.objects.active]))
            overrides.push(Purpose.PAINT, plan, report)
