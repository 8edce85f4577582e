"""Give images other sizes, by replacing their packed files."""

from collections.abc import Container
from typing import NamedTuple

import bpy

from ....common.errors import Report, UserError
from ....common.jobs import run_to_end
from ...data.gltf.image_origins import SizedImage, sized_images
from ...proxy.stored_images import Loader
from ..plan import ImageLevels, Plan
from ..steps import Steps


class _Before(NamedTuple):
    """What an image was, before an override resized it."""

    level: int
    held: int
    file: bytes


class Images:
    """The sizes that one override has given to images, which are known by `session_uid`."""

    def __init__(self, must_load: bool) -> None:
        self._must_load = must_load  # or a size that cannot be read is only reported
        self._levels: dict[int, int] = {}
        self._before: dict[int, _Before] = {}

    def show(self, plan: Plan, report: Report) -> Steps[None]:
        try:
            self._levels = {image.session_uid: level for image, level in plan.images.items()}
        except ReferenceError:  # deleting an image that is not drawn does not restart the viewport
            return
        self._restore(self._before.keys() - self._levels.keys())
        yield from self._load(failures := Report())
        if self._must_load and failures.lines():
            raise UserError("\n".join(failures.lines()))
        report.warnings += failures.lines()

    def hide(self) -> None:
        self._restore(set(self._before))

    def reveal(self) -> None:
        run_to_end(self._load(Report()))

    def close(self) -> None:
        pass

    def _load(self, report: Report) -> Steps[None]:
        loader = Loader(report)
        for uid, key in _keys(self._levels).items():
            image: bpy.types.Image | None = bpy.data.images.get(key)
            level = self._levels[uid]
            sized = SizedImage.of(image) if image else None  # unless it was edited meanwhile
            if is_changing := bool(sized and sized.loaded != level):
                self._before.setdefault(
                    uid, _Before(sized.loaded, sized.held, image.packed_file.data)
                )
                if loader.load(sized, level) and sized.held < level:  # as it is for a save
                    sized.held = level
                    sized.remember()
            yield is_changing

    def _restore(self, uids: set[int]) -> None:
        for sized in sized_images(i for i in bpy.data.images if uids and i.session_uid in uids):
            level, held, file = self._before[sized.image.session_uid]
            if sized.loaded != level:
                sized.load(level, sized.sizes[level], file)
            if sized.held != held:
                sized.held = held
                sized.remember()
        for uid in uids:
            del self._before[uid]


def _keys(uids: Container[int]) -> dict[int, tuple[str, str | None]]:
    """Map those of the images that still exist to their keys in `bpy.data.images`."""
    found = (image for image in bpy.data.images if image.session_uid in uids)
    return {i.session_uid: (i.name, i.library.filepath if i.library else None) for i in found}


def keep(levels: ImageLevels, report: Report) -> None:
    """Give images the sizes that they go back to after any override."""
    loader = Loader(report)
    for sized in sized_images(levels):
        if loader.load(sized, levels[sized.image]):
            sized.held = sized.loaded
            sized.remember()


def recover(report: Report) -> None:
    """Take back any size that an override had loaded when the file was written."""
    loader = Loader(report)
    for sized in sized_images(bpy.data.images):
        loader.load(sized, sized.held)
