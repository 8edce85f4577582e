"""An image's smaller sizes, each half as wide and high as the last."""

import io
import zlib
from collections.abc import Callable, Iterator

from PIL import Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from ..common import limits
from ..common.errors import UserError
from ..formats.gltf import ktx2
from ..formats.gltf.images import media_type
from ..pgeo.images import ImageFile
from .image_loss import Bands, LossMeter, halved_as_light

SMALLEST_SIDE = 64
# Not `Image.open`, which refuses the 16,384-pixel squares that scans have.
_DECODERS: dict[str, Callable[[io.BytesIO], Image.Image]] = {
    "image/png": PngImagePlugin.PngImageFile,
    "image/jpeg": JpegImagePlugin.JpegImageFile,
    "image/webp": WebPImagePlugin.WebPImageFile,
}
_PNG_BIT_DEPTH = 24  # its offset


def sizes_of(file: bytes, is_color: bool = False) -> list[ImageFile]:
    """Return the file and its smaller sizes, each with what it loses as sRGB colour or as data.

    The file stays alone if it is small, or cannot be halved faithfully.
    """
    sizes = [ImageFile(file, 0, 0)]
    try:
        kind = media_type(file[:16])
        plain = ktx2.to_png(file) if kind == "image/ktx2" else file
        with opened(plain) as image:
            sizes = [ImageFile(file, *image.size)]
            is_deep = kind == "image/png" and file[_PNG_BIT_DEPTH] == 16
            fits = SMALLEST_SIDE < max(image.size) <= limits.IMAGE_SIDE
            if fits and not is_deep and image.mode != "CMYK":
                sampling = max(0, JpegImagePlugin.get_sampling(image))
                lossy = sampling if kind in ("image/jpeg", "image/ktx2") else None
                smaller = _smaller_sizes(
                    _bands_of(image), is_color, lossy, f"{zlib.crc32(file):08x}"
                )
                image.close()  # its bands take as much memory again
                sizes += list(smaller)
    except (OSError, SyntaxError, ValueError, EOFError, UserError):  # Pillow raises all but ours
        pass  # whoever opens the original says what is wrong with it
    return sizes


def opened(file: bytes) -> Image.Image:
    """Open a PNG, JPEG or WebP file of any size."""
    return _DECODERS[media_type(file[:16]) or "image/png"](io.BytesIO(file))


def _bands_of(image: Image.Image) -> Bands:
    """Split an image, or Pillow would weigh colours by an alpha that may mean something else."""
    mode = Image.getmodebase(image.mode).replace("P", "RGB") + "A" * image.has_transparency_data
    image = image.convert(mode) if image.mode != mode else image
    return dict(zip(mode, image.split(), strict=True))


def _smaller_sizes(
    bands: Bands, is_color: bool, subsampling: int | None, label: str
) -> Iterator[ImageFile]:
    meter = LossMeter(bands, is_color)
    while max(next(iter(bands.values())).size) > SMALLEST_SIDE:
        halves = {name: _half(band, is_color and name != "A") for name, band in bands.items()}
        meter.note_halving(bands, halves)
        bands = halves
        size = _encoded(Image.merge("".join(bands), list(bands.values())), subsampling, label)
        is_lossy = media_type(size.data[:16]) == "image/jpeg"
        stored = _bands_of(opened(size.data)) if is_lossy else bands
        yield size._replace(loss=meter.loss_of(bands, stored))


def _half(band: Image.Image, is_srgb: bool) -> Image.Image:
    """Average each four texels: as light if they are sRGB, or fine contrast would darken."""
    even = (band.width + band.width % 2, band.height + band.height % 2)
    if even != band.size:  # repeating the middle row or column shifts the others least
        band = band.resize(even, Image.Resampling.NEAREST)
    return halved_as_light(band) if is_srgb else band.reduce(2)


def _encoded(image: Image.Image, subsampling: int | None, label: str) -> ImageFile:
    """A JPEG with the original's `subsampling`, as its channels may be a normal's; None is a PNG.

    The label tells apart the files of two originals that shrink to the same pixels.
    """
    file = io.BytesIO()
    if subsampling is not None and not image.has_transparency_data:
        image.save(file, "JPEG", quality=90, subsampling=subsampling, comment=label)
    else:
        (text := PngImagePlugin.PngInfo()).add_text("Comment", label)
        image.save(file, "PNG", compress_level=1, pnginfo=text)
    return ImageFile(file.getvalue(), *image.size)
