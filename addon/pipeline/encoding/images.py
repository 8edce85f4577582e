"""An image's smaller sizes, made once: a later build finds them in the cache or the journal."""

import json
from typing import NamedTuple

from ...model.scene import ImageLoss
from ...pgeo.images import ImageFile
from .journal import Journal, key_of
from .previous import Previous


class Original(NamedTuple):
    file: bytes
    is_color: bool  # whether a material reads it as sRGB


def remembered_sizes(original: Original, journal: Journal, previous: Previous) -> list[ImageFile]:
    def make() -> list[bytes]:
        from ..image_sizes import sizes_of  # importing and opening need no Pillow

        sizes = sizes_of(*original)
        facts = json.dumps([(size.width, size.height, size.loss) for size in sizes]).encode()
        return [facts, *(size.data for size in sizes[1:])]

    if not original.file:
        return []
    found = previous.image_sizes(original.file)
    if found and all(_is_measured(size.loss, original.is_color) for size in found[1:]):
        return found
    facts, *smaller = journal.produce(key_of(("image", original.is_color), original.file), make)[1]
    files = zip([original.file, *smaller], json.loads(facts), strict=True)
    return [
        ImageFile(file, width, height, ImageLoss(*loss)) for file, (width, height, loss) in files
    ]


def _is_measured(loss: ImageLoss, is_color: bool) -> bool:
    """Tell whether a size was made for this use, and by a release that measures its loss."""
    return (loss.local_brightness if is_color else loss.values) < 1
