"""See that unpacking or saving an image writes its original, and never a reduced size."""

import os
import zlib
from collections.abc import Iterable
from pathlib import Path

import bpy

from ....common.errors import Report, UserError, errors_name_file
from ....common.records import Json
from ...data.gltf.origins import origin_of, set_origin
from .. import notices, overrides
from ..plan import Plan
from . import follower


def load_originals(images: Iterable[bpy.types.Image], purpose: overrides.Purpose) -> None:
    """Give the images their originals until the purpose is popped, or refuse."""
    if reduced := [image for image in images if origin_of(image).get("proxy")]:
        for image in (image for image in reduced if image.is_dirty):
            if tuple(image.size) != tuple(origin_of(image)["sizes"][0][:2]):  # type: ignore[arg-type]
                raise UserError(
                    f"{image.name} was changed at a reduced size. Reload it, use Full Detail, and "
                    "change it again. Packing it keeps the change at this size."
                )
        follower.clear()
        overrides.push(purpose, Plan(images=dict.fromkeys(reduced, 0)), Report())


def mend_unpacked() -> None:
    """Replace each reduced size that Blender's own menus have unpacked with its original."""
    for image in bpy.data.images:
        if not image.packed_file and (origin := origin_of(image)).get("proxy"):
            with notices.reporting():
                _mend(image, Path(bpy.path.abspath(image.filepath, library=image.library)), origin)


def _mend(image: bpy.types.Image, path: Path, origin: Json) -> None:
    from ....model.scene import ImageSize
    from ...data.gltf.image_origins import SizedImage
    from ...proxy.stored_images import Loader

    sizes = tuple(ImageSize(*size) for size in origin["sizes"])
    sized = SizedImage(image, sizes, origin["cache"], 0, 0, 0)
    reduced = {size.checksum for size in sized.sizes[1:]}
    with errors_name_file(path):
        if os.path.isfile(path) and zlib.crc32(path.read_bytes()) in reduced:
            try:
                path.write_bytes(Loader(Report()).read(sized, 0)[1])
            except UserError as error:
                raise UserError(f"this is only a reduced size, because {error}.") from None
            image.reload()
    set_origin(image, {})
