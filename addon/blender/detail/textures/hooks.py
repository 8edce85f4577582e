"""What the handlers need to know of images. It imports nothing heavy."""

import bpy

from ...data.cached_meshes import any_cached
from ...data.gltf.origins import origin_of
from ...proxy.session import Purpose, session


def any_reduced() -> bool:
    return any(origin_of(image).get("proxy") for image in bpy.data.images)


def any_detail() -> bool:
    """Whether a cache has more of anything than the open file has."""
    return any_cached() or any_reduced()


def follow_mode(context: bpy.types.Context) -> None:
    """Paint goes on the originals, since an image that has been painted keeps its size."""
    if context.mode != "PAINT_TEXTURE":
        restore("paint")
    elif session.images_for != "paint":
        session.images_for = "paint"
        if any_reduced():
            from ..temporary.cuts import warnings_shown
            from .temporary import load_originals

            with warnings_shown() as report:
                load_originals([context.view_layer.objects.active], "paint", report)


def restore(purpose: Purpose) -> None:
    """Take back the sizes that were loaded for this, unless others have replaced them."""
    if session.images_for != purpose:
        return
    session.images_for = None
    if any_reduced():
        from . import temporary

        temporary.restore()
