"""Give images other sizes for a view, a render, an export or a save, and then go back."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager

import bpy
import numpy as np

from ....common.errors import Report
from ....common.jobs import run_to_end
from ....lod import select
from ....pipeline.texture_budget import level_for, levels_within, megabytes
from ... import compat
from ...data.cached_meshes import evaluated_objects
from ...data.gltf.image_origins import SizedImage, sized_images
from ...data.saved_properties import settings_of
from ...proxy.session import Purpose, session
from ..placement import camera_view
from ..temporary.cuts import warnings_shown
from . import loading, screen_sizes
from .usage import images_at_stake


def for_render(depsgraph: bpy.types.Depsgraph, report: Report) -> None:
    """No limit holds, as none does for a render's triangles."""
    images = sized_images(images_at_stake(evaluated_objects(depsgraph)))
    plan = dict.fromkeys(images, 0)
    scene = depsgraph.scene.original
    may_change = compat.CYCLES_RELOADS_IMAGES or not scene.render.use_persistent_data
    if settings_of(scene).render_detail != "FULL" and may_change:
        spans = run_to_end(screen_sizes.measure(depsgraph, camera_view(depsgraph).pixels))
        plan |= {s: _level(s, spans[s.image]) for s in images if s.image in spans}
    session.images_for = "render"
    loading.load(plan, report)


def for_views(
    depsgraph: bpy.types.Depsgraph, views: list[select.View]
) -> Generator[bool, None, None]:
    """In short steps. What the views add to the images stays within the scene's budget."""
    spans = yield from screen_sizes.measure(
        depsgraph, lambda *spheres: np.max([view.pixels(*spheres) for view in views], axis=0)
    )
    plan: loading.Plan = {}
    for image in bpy.data.images[:]:
        if sized := SizedImage.of(image):
            plan[sized] = _level(sized, spans.get(image, 0))
        yield False
    growing = [sized for sized, level in plan.items() if level < sized.held]
    budget = settings_of(depsgraph.scene.original).texture_budget
    levels = levels_within(
        [sized.sizes[: sized.held + 1] for sized in growing],
        budget and budget + sum(megabytes(sized.sizes[sized.held]) for sized in growing),
        [plan[sized] for sized in growing],
    )
    plan |= zip(growing, levels, strict=True)
    session.images_for = "view"
    loader = loading.Loader(Report())  # the sidebar tells of a cache that is missing
    for sized, level in plan.items():
        if level != sized.loaded and SizedImage.of(sized.image):  # or it was edited meanwhile
            loader.load(sized, level)
            yield True


def load_originals(objects: Iterable[bpy.types.Object], purpose: Purpose, report: Report) -> None:
    session.images_for = purpose
    loading.load(dict.fromkeys(sized_images(images_at_stake(objects)), 0), report)


@contextmanager
def originals(objects: Iterable[bpy.types.Object], report: Report) -> Iterator[None]:
    """For our own exports, which go back by themselves."""
    try:
        load_originals(objects, "job", report)
        yield
    finally:
        restore()


def restore() -> None:
    session.images_for = None
    with warnings_shown() as report:
        loading.load({sized: sized.held for sized in sized_images(bpy.data.images)}, report)


def prepare_to_save() -> None:
    with warnings_shown() as report:
        proxies = {sized: sized.proxy for sized in sized_images(bpy.data.images)}
        for sized in loading.load(proxies, report):
            if sized.held != sized.proxy:
                session.images_before_save[sized.image.session_uid] = sized.held
                sized.held = sized.proxy
                sized.remember()


def finish_saving() -> None:
    held = session.images_before_save
    for sized in sized_images(image for image in bpy.data.images if image.session_uid in held):
        sized.held = held[sized.image.session_uid]
        sized.remember()
    held.clear()
    restore()


def _level(sized: SizedImage, pixels: float) -> int:
    return min(sized.held, level_for(sized.sizes, pixels))
