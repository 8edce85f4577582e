"""The native loops of making an image's smaller sizes. They have no numpy twins."""

import numpy as np

from ..common.arrays import Array
from .library import require


def cell_means(band: Array, table: Array, side: int, interpolates: bool) -> Array:
    """Average `table[band]` in squares of 2 or 4 texels, perhaps as interpolation blurs them."""
    height, width = band.shape
    means = np.empty((-(-height // side), -(-width // side)), np.float32)
    require().call("kernel_cell_means", means, band, width, height, table, side, interpolates)
    return means


def halved_as_light(band: Array, light: Array, encoded: Array) -> Array:
    """Average each four texels' `light`, and look the means up in 65,536 `encoded` steps."""
    height, width = band.shape
    half = np.empty((height // 2, width // 2), np.uint8)
    require().call("kernel_halve_as_light", half, band, width, height, light, encoded)
    return half
