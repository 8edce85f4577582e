"""An image's smaller sizes, made once: a later build finds them in the cache or the journal."""

import json

from ...pgeo.images import ImageFile
from .journal import Journal, key_of
from .previous import Previous


def remembered_sizes(original: bytes, journal: Journal, previous: Previous) -> list[ImageFile]:
    def make() -> list[bytes]:
        from ..image_sizes import sizes_of  # importing and opening need no Pillow

        sizes = sizes_of(original)
        sides = json.dumps([(size.width, size.height) for size in sizes]).encode()
        return [sides, *(size.data for size in sizes[1:])]

    if not original:
        return []
    if found := previous.image_sizes(original):
        return found
    sides, *smaller = journal.produce(key_of("image", original), make)[1]
    files = zip([original, *smaller], json.loads(sides), strict=True)
    return [ImageFile(file, width, height) for file, (width, height) in files]
