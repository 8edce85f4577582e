"""Scale a scene's images down and encode them anew, each according to what its channels mean."""

import functools
import io
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image as Pillow

from ..common import limits
from ..common.arrays import Array
from ..common.errors import UserError
from ..common.options import PackOptions
from ..formats.gltf import ktx2
from ..formats.gltf.images import image_bytes, media_type
from ..formats.gltf.materials import COLOR_TEXTURES, textures_of
from ..model.color import linear_to_srgb, srgb_to_linear
from ..model.scene import Image, Scene
from .image_sizes import opened

_FORMATS = {"image/jpeg": "JPEG", "image/webp": "WEBP"}  # and any other stays lossless, as a PNG
_BASE_COLORS = {"baseColorTexture", "diffuseTexture"}
_DATA_IN_ALPHA = {"specularTexture", "sheenRoughnessTexture", "specularGlossinessTexture"}
_QUALITY = 80
_DATA_ERROR = 4  # of 255, as a root mean square: beyond it a WebP of data is tried without loss
_LOSSLESS_COST = 2  # times the size, at most
_LONGEST_WEBP = 16383


class _Use(NamedTuple):
    is_color: bool  # in sRGB, and nothing else
    has_alpha: bool  # that a material reads
    is_cut_out: bool  # its colours do not matter where it is transparent


def reencode_textures(scene: Scene, options: PackOptions) -> None:
    """Make each image load in the size and the format that the options ask for."""
    slots = [slot for mesh in scene.users() for slot in mesh.slots]
    materials = {m for s in slots for m in (s.material, *(v for v, _ in s.variants)) if m}
    roles: dict[Image, set[tuple[str, bool]]] = defaultdict(set)
    for material in materials.union(*(material.tiles.values() for material in materials)):
        is_opaque = material.definition.get("alphaMode", "OPAQUE") == "OPAQUE"
        for name, info in textures_of(material.definition):
            if image := scene.textures[info["index"]].image:
                roles[image].add((name, name in _BASE_COLORS and not is_opaque))
    encode = functools.cache(functools.partial(_encoded, options=options))  # equal files only once
    for image, found in roles.items():
        names, is_opacity = {name for name, _ in found}, [flag for _, flag in found]
        is_color = names <= COLOR_TEXTURES | _DATA_IN_ALPHA
        use = _Use(is_color, any(is_opacity) or bool(names & _DATA_IN_ALPHA), all(is_opacity))
        image.load = functools.partial(_load, image.name, image.load, use, encode)


def _load(
    name: str,
    load: Callable[[], bytes | Path | None],
    use: _Use,
    encode: Callable[[bytes, _Use], bytes],
) -> bytes | None:
    file = image_bytes(load())
    try:
        return file and encode(file, use)
    except (OSError, SyntaxError, ValueError, EOFError) as error:  # Pillow raises all of these
        raise UserError(f"texture {name!r} could not be converted: {error}") from error


def _encoded(file: bytes, use: _Use, options: PackOptions) -> bytes:
    kind = media_type(file[:16]) or ""
    with opened(ktx2.to_png(file) if kind == "image/ktx2" else file) as source:
        if max(source.size) > limits.IMAGE_SIDE:
            raise ValueError(f"it has more than {limits.IMAGE_SIDE:,} pixels a side.")
        given = _FORMATS.get(kind, "PNG")
        wanted = given if options.texture_format == "KEEP" else options.texture_format
        longest = min(
            options.texture_size or limits.IMAGE_SIDE,
            _LONGEST_WEBP if wanted == "WEBP" else limits.IMAGE_SIDE,
        )
        if max(source.size) <= longest and wanted == given:
            return file
        factor = min(1, longest / max(source.size))
        size = (max(1, round(source.width * factor)), max(1, round(source.height * factor)))
        image = _in_bytes(source, use.has_alpha)
    return _saved(_resized(image, size, use) if size != image.size else image, wanted, use)


def _in_bytes(source: Pillow.Image, with_alpha: bool) -> Pillow.Image:
    """Return it as RGB, or as RGBA if its alpha is wanted and is not all ones."""
    if source.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
        source = Pillow.fromarray(np.rint(np.asarray(source) / 257).astype(np.uint8))
    image = source.convert("RGBA" if source.has_transparency_data else "RGB")
    is_opaque = image.mode == "RGB" or image.getchannel("A").getextrema()[0] == 255
    return image if image.mode == "RGB" or (with_alpha and not is_opaque) else image.convert("RGB")


def _resized(image: Pillow.Image, size: tuple[int, int], use: _Use) -> Pillow.Image:
    """Average colours as light, and without those that are hidden behind a cut-out."""

    def scaled(values: Array) -> Array:
        band = Pillow.fromarray(values).resize(size, Pillow.Resampling.HAMMING)
        return np.asarray(band).clip(0, 1)

    ramp = np.arange(256, dtype=np.float32) / 255
    decoding = srgb_to_linear(ramp) if use.is_color else ramp
    alpha = ramp[np.asarray(image.getchannel("A"))] if image.mode == "RGBA" else None
    # Never zero, so that transparent areas keep colours for a viewer's own filtering.
    weights = alpha.clip(1e-3) if alpha is not None and use.is_cut_out else None
    total, bands = 1 if weights is None else scaled(weights), []
    for name in "RGB":
        values = decoding[np.asarray(image.getchannel(name))]
        values = scaled(values if weights is None else values * weights) / total
        bands.append(linear_to_srgb(values) if use.is_color else values)
    bands += [] if alpha is None else [scaled(alpha)]
    return Pillow.fromarray(np.rint(np.dstack(bands).clip(0, 1) * 255).astype(np.uint8))


def _saved(image: Pillow.Image, kind: str, use: _Use) -> bytes:
    def save(kind: str, **settings: object) -> bytes:
        image.save(file := io.BytesIO(), kind, **settings)
        return file.getvalue()

    if kind == "JPEG" and image.mode == "RGB":
        return save(kind, quality=_QUALITY, subsampling=2 if use.is_color else 0, optimize=True)
    if kind != "WEBP":
        return save("PNG")
    lossy = save(kind, quality=_QUALITY, exact=True)
    if use.is_color:
        return lossy
    with opened(lossy) as decoded:  # it halves the resolution of colour, which mixes unrelated data
        errors = np.asarray(decoded.convert(image.mode), np.float32) - np.asarray(image)
    if np.square(errors).mean(axis=(0, 1)).max() <= _DATA_ERROR**2:
        return lossy
    lossless = save(kind, lossless=True, exact=True, quality=25)
    return lossless if len(lossless) <= _LOSSLESS_COST * len(lossy) else lossy
