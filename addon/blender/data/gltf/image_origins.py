"""The images that a cache holds in several sizes, and which of those each one has now.

Only an image whose packed file is one of its sizes counts. Any other is the user's own.
"""

import tempfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import bpy

from ....formats.gltf import ktx2
from ....model.scene import Image, ImageLoss, ImageSize
from .origins import origin_of, set_origin


@dataclass(eq=False)
class SizedImage:
    """Its levels are indices into `sizes`, so 0 is the original."""

    image: bpy.types.Image
    sizes: tuple[ImageSize, ...]
    cache: str  # where that was when the image was opened
    proxy: int  # the level that is saved
    held: int  # the one that an action chose, to which a view or a render goes back
    loaded: int

    @classmethod
    def of(cls, image: bpy.types.Image) -> Self | None:
        if "sizes" not in (origin := origin_of(image)):
            return None
        losses = origin.get("losses") or [()] * len(origin["sizes"])  # release 1.0 measured none
        sizes = tuple(
            ImageSize(*size)._replace(loss=ImageLoss(*loss))
            for size, loss in zip(origin["sizes"], losses, strict=True)
        )
        checksums, found = [size.checksum for size in sizes], _checksum(image)
        if found is None or found not in checksums:
            return None
        level = checksums.index(found)
        return cls(image, sizes, origin["cache"], origin["proxy"], origin["held"], level)

    def remember(self) -> None:
        levels = {"proxy": self.proxy, "held": self.held}
        sizes = {"sizes": [s[:3] for s in self.sizes], "losses": [s.loss for s in self.sizes]}
        set_origin(self.image, {"cache": self.cache, **sizes, **levels})

    def load(self, level: int, size: ImageSize, file: bytes) -> None:
        if size != self.sizes[level]:  # a rebuild has encoded it otherwise
            self.sizes = (*self.sizes[:level], size, *self.sizes[level + 1 :])
            self.remember()
        self.image.buffers_free()
        if self.image.library:
            _repack_linked(self.image, file)
        else:
            self.image.pack(data=file, data_len=len(file))
        self.image.update_tag()
        self.loaded = level


def sized_images(images: Iterable[bpy.types.Image]) -> list[SizedImage]:
    return [sized for image in images if (sized := SizedImage.of(image))]


def mark_sized(made: Iterable[bpy.types.Image], sources: Iterable[Image]) -> None:
    """Note on each new image which of the sources it is a size of."""
    known = {size.checksum: (s, level) for s in sources for level, size in enumerate(s.sizes)}
    for image in made if known else ():
        if (checksum := _checksum(image)) in known:
            source, level = known[checksum]
            cache = str(source.cache.absolute())
            SizedImage(image, source.sizes, cache, level, level, level).remember()


def _repack_linked(image: bpy.types.Image, file: bytes) -> None:
    """Replace a library's packed file. Blender refuses to pack it, but reloading packs it again."""
    packed = image.packed_files[0]
    former = packed.filepath
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "image")).write_bytes(file)
        packed.filepath = str(path)
        image.reload()
        packed.filepath = former


def _checksum(image: bpy.types.Image) -> int | None:
    """None if it has unsaved paint, or names a file, which unpacking it would write over."""
    if image.is_dirty or image.filepath_raw or image.source != "FILE" or not image.packed_file:
        return None
    return zlib.crc32(ktx2.original(image.packed_file.data))
