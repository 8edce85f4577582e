"""Colours as files store them."""

import numpy as np

from ..common.arrays import Array
from .geometry import Attribute, Mapping


def srgb_to_linear(values: Array) -> Array:
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(light: Array) -> Array:
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def byte_colors(rows: Array, domain: str) -> Attribute:
    """From uint8 rows of sRGB, with alpha or without."""
    unit = 1 / 255
    opaque = Mapping((0, 1, 2, 0), (unit, unit, unit, 0.0), (0.0, 0.0, 0.0, 1.0))
    mapping = opaque if rows.shape[1] == 3 else Mapping.scaling(4, unit)
    return Attribute("BYTE_COLOR", domain, rows, mapping)
