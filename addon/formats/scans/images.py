"""Find the texture files that a scan names, and convert those of a kind that glTF lacks."""

import functools
import io
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING
from urllib.parse import quote

from ...common import limits
from ...common.errors import Report, UserError
from ...common.named_files import NamedFiles
from ...common.records import Record, clean_text
from ...common.sources import SourceChanged, SourceFile
from ...common.totals import Totals
from ...model.scene import Image
from ..gltf.binary import uris
from ..gltf.images import checked_image, image_bytes, media_type, warn_left_out
from ..image_headers import count_image

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

# What Pillow raises for a damaged file.
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, TypeError, IndexError, OverflowError)


def locate(name: str, folder: Path) -> Path:
    """Return the file that a name in a model stands for, which may be missing.

    Names are often as the machine that saved the model had them: in another case than the file's,
    or with folders that did not travel with it. The file is then looked for beside the model.
    """
    beside = _in_any_case(folder, [PureWindowsPath(name).name])
    if beside and (PureWindowsPath(name).anchor or PureWindowsPath(name).name == name):
        return beside
    uri = quote(name, "/\\:", errors="surrogateescape")
    uris.resolve(Record({"uri": uri.replace("data:", "data%3A")}, "its name"), folder)
    path = folder / name.replace("\\", "/")
    if os.path.exists(path) or PureWindowsPath(name).anchor:
        return path
    return _in_any_case(folder, PureWindowsPath(name).parts) or beside or path


def _in_any_case(folder: Path, steps: Sequence[str]) -> Path | None:
    for step in steps:
        if not os.path.exists(found := folder / step):
            try:
                found = min(p for p in folder.iterdir() if p.name.casefold() == step.casefold())
            except (OSError, ValueError):
                return None
        folder = found
    return folder if os.path.isfile(folder) else None


def texture_file(name: str, folder: Path, named: NamedFiles, report: Report) -> Path | None:
    """Locate a texture and record it as named. Return None, with a warning, if it is not local."""
    try:
        named.note(path := locate(name, folder))
    except UserError as error:
        warn_left_out(PureWindowsPath(name).name, str(error).removeprefix("its name: "), report)
        return None
    return path


def texture_image(path: Path | None, named: NamedFiles, report: Report) -> Image:
    """Return the image of a `texture_file`. TIFF, BMP and TGA load as PNG."""
    if not path:
        return Image("Missing", lambda: None)
    return Image(clean_text(path.name), functools.partial(_load, path, named, report))


def _load(path: Path, named: NamedFiles, report: Report) -> bytes | Path | None:
    try:
        named.check(path)
        if os.path.isfile(path) and _needs_converting(file := SourceFile(path)):
            with file.opened() as stream:
                if picture := _opened(stream, path):
                    return as_png(_decoded(picture))
    except SourceChanged:
        raise
    except (OSError, UserError) as error:
        warn_left_out(path.name, str(error), report)
        return None
    record = Record({"uri": f"./{quote(path.name, errors='surrogateescape')}"}, path.name)
    return checked_image(record, None, path.parent, named, report)


def _needs_converting(file: SourceFile) -> bool:
    return not media_type(file[:16])


def _opened(stream: io.FileIO | io.BytesIO, path: Path) -> "Picture | None":
    """Read an image's header. `Image.open` would refuse the 16,384-pixel squares of scans."""
    from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin, TgaImagePlugin, TiffImagePlugin
    from PIL.WebPImagePlugin import WebPImageFile

    decoders: list[Callable[[io.FileIO | io.BytesIO], Picture]] = [WebPImageFile]
    decoders += [TiffImagePlugin.TiffImageFile, BmpImagePlugin.BmpImageFile]
    decoders += [PngImagePlugin.PngImageFile, JpegImagePlugin.JpegImageFile]
    if path.suffix.lower() == ".tga":  # which has no signature
        decoders.append(TgaImagePlugin.TgaImageFile)
    for decoder in decoders:
        with suppress(*_DAMAGE):
            stream.seek(0)
            return decoder(stream)
    return None


def _decoded(picture: "Picture") -> "Picture":
    """Decode an image into a mode that PNG has."""
    import PIL.Image

    if max(picture.size) > limits.IMAGE_SIDE:
        raise UserError(f"it is more than {limits.IMAGE_SIDE:,} pixels wide or high.")
    # The TIFF decoder applies Pillow's own limit, unless it is given its memory.
    picture.im = PIL.Image.new(picture.mode, picture.size).im
    try:
        picture.load()
        if picture.mode in ("L", "LA", "RGB", "RGBA", "I;16", "I;16B"):
            return picture
        return picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    except _DAMAGE:
        raise UserError("the image is damaged or cut short.") from None


def as_png(picture: "Picture") -> bytes:
    """Encode an image without loss, and quickly."""
    picture.save(encoded := io.BytesIO(), "PNG", compress_level=1, icc_profile=None)
    return encoded.getvalue()


def decode(image: Image, report: Report) -> "Picture | None":
    """Return an image's pixels, or None if it is missing or damaged."""
    try:
        data = image_bytes(image.load())
        picture = _opened(io.BytesIO(data), Path()) if data else None
        return picture and _decoded(picture)
    except SourceChanged:
        raise
    except UserError as error:
        warn_left_out(image.name, str(error), report)
        return None


def count_texture(path: Path | None, named: NamedFiles) -> Totals:
    """Count the pixels of a `texture_file` from its header."""
    with suppress(OSError, UserError):
        if path and named.allows(path):
            if not _needs_converting(file := SourceFile(path)):
                return count_image(file)
            with file.opened() as stream:
                if picture := _opened(stream, path):
                    return Totals(images=1, pixels=picture.width * picture.height)
    return Totals()
