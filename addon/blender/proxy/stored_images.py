"""Read the sizes of images from whichever cache holds them."""

import functools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import bpy

from ...common.errors import Report, UserError, errors_name_file
from ...formats.gltf import ktx2
from ...model.scene import ImageSize
from ...pgeo import Cache
from ..data.cached_meshes import is_cached
from ..data.gltf.image_origins import SizedImage, sized_images
from . import caches, links


def needs_cache(path: Path) -> bool:
    """Whether it has the original of an image that is in use at a smaller size."""
    reduced = [s for s in sized_images(bpy.data.images) if s.held and s.image.users]
    return bool(reduced and _contents(path).keys() & {sized.sizes[0] for sized in reduced})


def require_originals(images: Iterable[bpy.types.Image]) -> None:
    """Refuse to go on unless a cache has the original of each of these images that is reduced."""
    loader = Loader(Report())
    for sized in (sized for sized in sized_images(images) if sized.held):
        try:
            loader.find(sized, 0)
        except UserError as error:
            name = sized.image.name
            raise UserError(f"{name} cannot load its sizes: {error}. Use Relink.") from None


class Loader:
    """An image is found by its checksums, so it follows a cache that is relinked or rebuilt."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._contents = functools.cache(_contents)

    def load(self, sized: SizedImage, level: int) -> bool:
        if level != sized.loaded:
            try:
                sized.load(level, *self.read(sized, level))
            except UserError as error:
                self._report.note(f"Textures keep their size, because {error}", sized.image.name)
        return level == sized.loaded

    def read(self, sized: SizedImage, level: int) -> tuple[ImageSize, bytes]:
        cache, number = self.find(sized, level)
        with errors_name_file(cache.path):
            file = cache.image(number, level)
            file = ktx2.to_png(file) if file.startswith(ktx2.SIGNATURE) else file
        return cache.images[number].sizes[level], file

    def find(self, sized: SizedImage, level: int) -> tuple[Cache, int]:
        """Return a cache that holds this size of an image, and the image's number in it."""
        for path in self._places(sized):
            cache, number = self._contents(path).get(sized.sizes[0], (None, 0))
            if cache and level < len(cache.images[number].sizes):
                return cache, number
        raise UserError(f"{Path(sized.cache).name} is missing or no longer has them")

    def _places(self, sized: SizedImage) -> Iterator[Path]:
        yield Path(sized.cache)
        yield from self._linked

    @functools.cached_property
    def _linked(self) -> list[Path]:
        return list(links.locate_all(filter(is_cached, bpy.data.meshes)).values())


def _contents(path: Path) -> dict[ImageSize, tuple[Cache, int]]:
    """By each image's original."""
    with suppress(OSError, UserError):
        cache = caches.open_cache(path)
        return {own.sizes[0]: (cache, n) for n, own in enumerate(cache.images) if own.sizes}
    return {}
