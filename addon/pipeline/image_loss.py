"""Measure what an image loses at each smaller size, so that a render can tell which are safe."""

import numpy as np
from PIL import Image, ImageChops

from ..common.arrays import Array
from ..model.color import linear_to_srgb, srgb_to_linear
from ..model.scene import ImageLoss
from ..native import image_kernels

Bands = dict[str, Image.Image]  # by Pillow's letter for each

_REGION = 16  # texels of the smaller size, along each side
_CELL = 4  # texels along each side, whose mean is kept until the regions are known
_DARK = 0.05  # below this sRGB value, a change of brightness counts as it would here
_STEP = 1 / 255
_LIGHT = srgb_to_linear(np.arange(256) * _STEP).astype(np.float32)
_SQUARES = ((np.arange(256) * _STEP) ** 2).astype(np.float32)
_FINE_STEPS = 2**16 - 1
_SRGB_BYTES = np.rint(255 * linear_to_srgb(np.linspace(0, 1, _FINE_STEPS + 1))).astype(np.uint8)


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
    return Image.fromarray(image_kernels.halved_as_light(np.asarray(band), _LIGHT, _SRGB_BYTES))


class _Cells:
    """The means of a function of a band's values, in squares of a few texels."""

    def __init__(self, band: Image.Image, table: Array, side: int, interpolates: bool) -> None:
        self._box = (0, 0, band.width / side, band.height / side)
        self._means = Image.fromarray(
            image_kernels.cell_means(np.asarray(band), table, side, interpolates)
        )

    def means(self, grid: tuple[int, int]) -> Array:
        """Return the means of this many overlapping regions, which cover the band."""
        return np.asarray(self._means.resize(grid, Image.Resampling.BILINEAR, self._box), float)


def _rendered_light(band: Image.Image, cell: int) -> _Cells:
    """Interpolate sRGB values before making them linear, as Cycles does, which darkens contrast."""
    return _Cells(band, _LIGHT, cell, interpolates=True)


def _squared_error(band: Image.Image, other: Image.Image) -> _Cells:
    return _Cells(ImageChops.difference(band, other), _SQUARES, _CELL, interpolates=False)
