"""The sizes in which a cache holds each image."""

from pathlib import Path
from typing import NamedTuple, Self

from ..common.errors import UserError
from ..common.records import Record
from ..model.scene import ImageSize
from .companion import Companion
from .layout import IMAGES, Sections


class ImageFile(NamedTuple):
    data: bytes
    width: int  # 0 if it is not known
    height: int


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
            ImageSize(size.integer("width", 0), size.integer("height", 0), entries[n][1].checksum)
            for size, n in zip(listed, blocks, strict=True)
        )
        return cls(sizes, blocks, Companion.parse(record, folder, written))
