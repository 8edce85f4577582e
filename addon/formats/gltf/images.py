"""Textures and their images. A bad image is a warning: the rest of the file is still of use."""

import functools
from pathlib import Path

from ...common import files
from ...common.errors import Report, UserError
from ...common.named_files import NamedFiles
from ...common.records import Record, clean_text
from ...common.sources import SourceChanged, SourceFile
from ...model.scene import Image, Texture
from . import ktx2
from .binary import uris
from .binary.views import Views

EXTENSIONS = ("EXT_texture_webp", "KHR_texture_basisu")
_OTHER_FORMATS = ("MSFT_texture_dds", "EXT_texture_avif", "EXT_texture_astc")
_SIGNATURES = {
    "image/png": b"\x89PNG\r\n\x1a\n",
    "image/jpeg": b"\xff\xd8\xff",
    "image/ktx2": ktx2.SIGNATURE,
}
_SAMPLER = {
    "magFilter": (9728, 9729),
    "minFilter": (9728, 9729, 9984, 9985, 9986, 9987),
    "wrapS": (10497, 33071, 33648),
    "wrapT": (10497, 33071, 33648),
}


def read_images(
    root: Record, views: Views, model: SourceFile, named: NamedFiles, report: Report
) -> list[Image]:
    images = []
    for record in root.children("images", "image"):
        if path := uris.file_named(record, model.path.parent):
            named.note(path)
        load = functools.partial(_load, record, views, model, named, report)
        images.append(Image(image_name(record), load))
    return images


def read_textures(root: Record, images: list[Image]) -> list[Texture]:
    samplers = [
        {
            key: record.integer(key)
            for key, known in _SAMPLER.items()
            if record.data.get(key) in known
        }
        for record in root.children("samplers", "sampler")
    ]
    textures = []
    for record in root.children("textures", "texture"):
        # In order of fidelity: where there is a plain image, the others were made from it.
        # Tools that strip a file of its images may leave its textures behind.
        sources = [record, *filter(None, map(record.extension, EXTENSIONS))] if images else []
        image = next(filter(None, (source.lookup("source", images) for source in sources)), None)
        textures.append(Texture(image, record.lookup("sampler", samplers) or {}))
    return textures


def undecodable_formats(root: Record, report: Report) -> set[str]:
    """The extensions that only offer images in other formats. They cost a texture at most."""
    images, found = root.children("images", "image"), set(_OTHER_FORMATS)
    for record in root.children("textures", "texture"):
        has_fallback = "source" in record or any(map(record.extension, EXTENSIONS))
        for name, offer in record.child("extensions").data.items():
            if name not in EXTENSIONS and isinstance(offer, dict) and "source" in offer:
                found.add(name)
                if not has_fallback and (
                    image := Record(offer, record.where).lookup("source", images)
                ):
                    warn_left_out(
                        image_name(image), f"{clean_text(name)} cannot be decoded.", report
                    )
    return found


def image_name(record: Record) -> str:
    if name := record.text("name"):
        return name
    uri = record.text("uri")
    external = uri and not uri.startswith("data:")
    return clean_text(uris.file_name(uri)) if external else record.where.replace("image ", "Image_")


def _load(
    record: Record, views: Views, model: SourceFile, named: NamedFiles, report: Report
) -> bytes | Path | None:
    embedded = None
    model.check_unchanged()  # or the image might be another version's
    if "bufferView" in record:  # a fault in a view is the file's, not the image's
        embedded = views[record.index("bufferView", len(views.sizes))].tobytes()
    return checked_image(record, embedded, model.path.parent, named, report)


def checked_image(
    record: Record, embedded: bytes | None, folder: Path, named: NamedFiles, report: Report
) -> bytes | Path | None:
    """`embedded`, or else what the record's URI names, as `Image.load` gives it."""
    source: bytes | Path | None = embedded
    try:
        if source is None:
            source = uris.resolve(record, folder)
        if isinstance(source, Path):
            named.check(source)
            _check_whole(file := named.open(source))
            return source if file.on_disk is file else file[:]
        _check_whole(source)
    except SourceChanged:
        raise
    except FileNotFoundError:
        assert isinstance(source, Path)
        report.note("Missing textures", source.name)
    except (OSError, UserError) as error:
        warn_left_out(image_name(record), str(error).removeprefix(f"{record.where}: "), report)
        return None
    return source


def warn_left_out(name: str, reason: str, report: Report) -> None:
    report.warn(f"Texture {name!r} was left out: {reason}")


def image_bytes(source: bytes | Path | None) -> bytes | None:
    """The file that `Image.load` stands for, unless it is missing."""
    if isinstance(source, Path):
        return SourceFile(source)[:] if source.is_file() else None
    return source


def media_type(start: bytes) -> str | None:
    """Of an image that begins with these bytes, if it is of a kind that glTF allows."""
    if start[:4] + start[8:12] == b"RIFFWEBP":
        return "image/webp"
    return next((kind for kind, mark in _SIGNATURES.items() if start.startswith(mark)), None)


def _check_whole(data: bytes | SourceFile) -> None:
    """Blender reports success for an image that it cannot read, so look at both ends first."""
    start = data[:256]
    match media_type(start):
        case "image/png":
            whole = b"IEND" in data[-4096:] or b"IEND" in data[:]
        case "image/jpeg":
            whole = b"\xff\xd9" in data[-4096:] or b"\xff\xd9" in data[:]
        case "image/webp":
            whole = len(data) >= 8 + int.from_bytes(start[4:8], "little")
        case "image/ktx2":
            ktx2.check_sizes(data[:])
            whole = True
        case _:
            raise UserError(
                files.identify_wrong_download(start) or "it is not a PNG, JPEG, WebP or KTX2 image."
            )
    if not whole:
        raise UserError("the image is cut short.")
