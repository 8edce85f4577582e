"""Choose the images' sizes: for a budget, a view, a render or an export."""

from collections.abc import Iterable

import bpy
import numpy as np

from ....common.jobs import run_to_end
from ....lod import select
from ....pipeline.texture_budget import level_for, levels_within, megabytes
from ... import compat
from ...data.gltf.image_origins import SizedImage, sized_images
from ...data.saved_properties import settings_of
from ..steps import Steps
from ..uses import image_spans
from ..uses.images import images_at_stake, images_in, images_of
from . import ImageLevels
from .render_images import safe_levels

Objects = Iterable[bpy.types.Object]


def local_images(objects: Objects) -> list[SizedImage]:
    """Return the objects' images that a button may resize. A library's cannot keep a size."""
    return sized_images(image for image in images_of(objects) if not image.library)


def originals(objects: Objects) -> ImageLevels:
    """Choose the original of every image that an output of these objects may use."""
    return {sized.image: 0 for sized in sized_images(images_at_stake(objects))}


def composited(scenes: Iterable[bpy.types.Scene]) -> ImageLevels:
    """Choose the original of every image in these scenes' compositors."""
    found = (image for scene in scenes for image in images_in(compat.compositor_of(scene)))
    return {sized.image: 0 for sized in sized_images(found)}


def proxies(images: list[SizedImage]) -> ImageLevels:
    return {sized.image: sized.proxy for sized in images}


def for_budget(images: list[SizedImage], budget: float, shrink: bool = True) -> ImageLevels:
    levels = zip(images, levels_within([sized.sizes for sized in images], budget), strict=True)
    return {sized.image: level for sized, level in levels if shrink or level < sized.proxy}


def for_refinement(
    images: list[SizedImage], depsgraph: bpy.types.Depsgraph, pixels: select.Urgency
) -> ImageLevels:
    """Choose sizes that look sharp, given how large lengths appear."""
    reduced = [sized for sized in images if sized.proxy]
    spans = run_to_end(image_spans.measure(depsgraph, pixels)) if reduced else {}
    return {s.image: min(s.proxy, level_for(s.sizes, spans.get(s.image, 0))) for s in reduced}


def for_render(depsgraph: bpy.types.Depsgraph, pixels: select.Urgency) -> ImageLevels:
    """Choose the sizes that a frame needs. No budget holds, as none does for its triangles."""
    return safe_levels(depsgraph, pixels)


def for_viewport(depsgraph: bpy.types.Depsgraph, pixels: select.Urgency) -> Steps[ImageLevels]:
    """Choose sizes that look sharp, and that add no more than the scene's budget."""
    spans = yield from image_spans.measure(depsgraph, pixels)
    wanted: dict[SizedImage, int] = {}
    for image in bpy.data.images[:]:
        sized = SizedImage.of(image)
        if sized and (level := _sharp_level(sized, spans.get(image, 0))) < sized.held:
            wanted[sized] = level
        yield False

    budget = settings_of(depsgraph.scene.original).texture_budget
    levels = levels_within(
        [sized.sizes[: sized.held + 1] for sized in wanted],
        budget and budget + sum(megabytes(sized.sizes[sized.held]) for sized in wanted),
        list(wanted.values()),
    )
    return {sized.image: level for sized, level in zip(wanted, levels, strict=True)}


def wherever(near: select.Urgency) -> select.Urgency:
    """Make lengths appear without bound wherever `near` is positive, which asks for originals."""
    return lambda *spheres: np.where(near(*spheres) > 0, np.inf, 0)


def _sharp_level(sized: SizedImage, pixels: float) -> int:
    return min(sized.held, level_for(sized.sizes, pixels))
