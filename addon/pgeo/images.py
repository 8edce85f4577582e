"""The sizes in which a cache holds each image."""

from pathlib import Path
from typing import NamedTuple, Self

from ..common.errors import UserError
from ..common.records import Json, Record
from ..model.scene import ImageLoss, ImageSize
from .companion import Companion
from .layout import IMAGES, Sections


class ImageFile(NamedTuple):
    data: bytes
    width: int  # 0 if it is not known
    height: int
    loss: ImageLoss = ImageLoss()

    def json(self, block: int) -> Json:
        """Describe the file, which is that block of the section."""
        measured = {name: loss for name, loss in self.loss._asdict().items() if loss < 1}
        record = {"block": block, "width": self.width, "height": self.height}
        return record | ({"loss": measured} if measured else {})


class StoredImage(NamedTuple):
    sizes: tuple[ImageSize, ...]  # largest first; none if the image was missing
    blocks: tuple[int, ...]
    source: Companion  # the file that it was read from, unless it lay inside a model

    @classmethod
    def parse(cls, record: Record, sections: Sections, folder: Path, written: int) -> Self:
        listed, entries = record.children("sizes", "size"), sections.blocks.get(IMAGES, [])
        blocks = tuple(size.integer("block") for size in listed)
        if blocks and max(blocks) >= len(entries):
            raise UserError(f"the section {IMAGES!r} has no block {max(blocks)}.")
        sizes = tuple(
            ImageSize(
                size.integer("width", 0),
                size.integer("height", 0),
                entries[n][1].checksum,
                ImageLoss(*(size.child("loss").number(name, 1.0) for name in ImageLoss._fields)),
            )
            for size, n in zip(listed, blocks, strict=True)
        )
        return cls(sizes, blocks, Companion.parse(record, folder, written))
