"""Measure what an image loses at each smaller size, so that a render can tell which are safe."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from ..common.arrays import Array
from ..model.color import linear_to_srgb, srgb_to_linear
from ..model.scene import ImageLoss

Bands = dict[str, Image.Image]  # by Pillow's letter for each

_REGION = 16  # texels of the smaller size, along each side
_CELL = 4  # texels along each side, whose mean is kept until the regions are known
_STRIP = 256  # rows that are held as floats at a time
_DARK = 0.05  # below this sRGB value, a change of brightness counts as it would here
_STEP = 1 / 255
_LIGHT = srgb_to_linear(np.arange(256) * _STEP).tolist()
_SQUARES = ((np.arange(256) * _STEP) ** 2).tolist()
_FINE_STEPS = 2**16 - 1
_SRGB_BYTES = np.rint(255 * linear_to_srgb(np.linspace(0, 1, _FINE_STEPS + 1))).astype(np.uint8)
# Cycles interpolates sRGB values before it makes them linear, which darkens fine contrast. This
# kernel removes as much variance as bilinear interpolation does on average.
_TAPS = (0.1, 0.8, 0.1)
_INTERPOLATION = ImageFilter.Kernel((3, 3), np.outer(_TAPS, _TAPS).ravel().tolist())


class LossMeter:
    """Follows one image down its sizes."""

    def __init__(self, original: Bands, is_color: bool) -> None:
        colors = [name for name in original if is_color and name != "A"]
        self._light = {name: _rendered_light(original[name], _CELL) for name in colors}
        # For each band of data that is not constant, the squared error of each halving so far.
        self._errors: dict[str, list[_Cells]] = {
            name: []
            for name, band in original.items()
            if name not in colors and len(set(band.getextrema())) > 1
        }

    def note_halving(self, before: Bands, after: Bands) -> None:
        for name, errors in self._errors.items():
            enlarged = after[name].resize(before[name].size, Image.Resampling.BILINEAR)
            errors.append(_squared_error(before[name], enlarged))

    def loss_of(self, exact: Bands, stored: Bands) -> ImageLoss:
        """Measure the latest size, given its bands before and after they were encoded."""
        width, height = next(iter(exact.values())).size
        grid = -(-width // _REGION), -(-height // _REGION)

        def worst_error(name: str) -> float:
            if name not in self._errors:
                return 0.0
            steps = [*self._errors[name], _squared_error(exact[name], stored[name])]
            return max(_STEP, float(np.sum([step.means(grid) ** 0.5 for step in steps], 0).max()))

        loss = ImageLoss(alpha=worst_error("A"))
        if self._light:
            before = np.array([light.means(grid) for light in self._light.values()])
            after = np.array([_rendered_light(stored[name], 2).means(grid) for name in self._light])
            old, new = (linear_to_srgb(light.mean(axis=(1, 2))) for light in (before, after))
            loss = loss._replace(
                brightness=abs(new - old).max() / max(old.max(), _DARK),
                local_brightness=abs(linear_to_srgb(after) - linear_to_srgb(before)).max(),
            )
        else:
            loss = loss._replace(values=max(worst_error(name) for name in exact if name != "A"))
        return ImageLoss(*(min(1.0, round(float(measure), 4)) for measure in loss))


def halved_as_light(band: Image.Image) -> Image.Image:
    """Average each four texels of an sRGB band in linear light."""

    def halve(strip: Image.Image) -> Array:
        light = np.asarray(strip.point(_LIGHT, "F").reduce(2))
        encoded: Array = _SRGB_BYTES.take((light * np.float32(_FINE_STEPS)).astype(np.uint16))
        return encoded

    return _by_strips(band, halve)


class _Cells:
    """The means of a function of a band's values, in squares of a few texels."""

    def __init__(self, band: Image.Image, table: list[float], side: int) -> None:
        self._box = (0, 0, band.width / side, band.height / side)
        self._means = _by_strips(band, lambda rows: np.asarray(rows.point(table, "F").reduce(side)))

    def means(self, grid: tuple[int, int]) -> Array:
        """Return the means of this many overlapping regions, which cover the band."""
        return np.asarray(self._means.resize(grid, Image.Resampling.BILINEAR, self._box), float)


def _rendered_light(band: Image.Image, cell: int) -> _Cells:
    return _Cells(band.filter(_INTERPOLATION), _LIGHT, cell)


def _squared_error(band: Image.Image, other: Image.Image) -> _Cells:
    return _Cells(ImageChops.difference(band, other), _SQUARES, _CELL)


def _by_strips(band: Image.Image, convert: Callable[[Image.Image], Array]) -> Image.Image:
    tops = range(0, band.height, _STRIP)
    strips = (band.crop((0, top, band.width, min(top + _STRIP, band.height))) for top in tops)
    return Image.fromarray(np.vstack([convert(strip) for strip in strips]))
