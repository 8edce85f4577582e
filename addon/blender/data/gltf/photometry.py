"""The units of cameras and lights that the stock importer and exporter use."""

import math

import bpy
import numpy as np

from ....common.arrays import Array
from ....common.options import Lighting

NO_FAR_PLANE = 1e6
_LUMENS_PER_WATT = 683
_RADIATION_CONSTANT = 1.4388e7  # the second, in nanometre kelvins
# The CIE 1931 observer as sums of Gaussians, after Wyman, Sloan and Shirley (2013).
_COLOR_MATCHING_LOBES = (
    (0, 1.056, 599.8, 37.9, 31.0),
    (0, 0.362, 442.0, 16.0, 26.7),
    (0, -0.065, 501.1, 20.4, 26.2),
    (1, 0.821, 568.8, 46.9, 40.5),
    (1, 0.286, 530.9, 16.3, 31.1),
    (2, 1.217, 437.0, 11.8, 36.0),
    (2, 0.681, 459.0, 26.0, 13.8),
)
_XYZ_TO_SRGB = np.array(
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
)


def watts_per_unit(kind: str, lighting: Lighting = "SPEC") -> float:
    """For a candela, or for a lux if the light is directional."""
    spread = 1 if kind == "directional" or lighting == "RAW" else 4 * math.pi
    return spread / _LUMENS_PER_WATT if lighting == "SPEC" else spread


def blackbody(kelvins: float) -> Array:
    """Return the linear sRGB colour of a black body, at a luminance of 1, as Blender has it."""
    nanometres = np.arange(380.0, 781, 5)
    spectrum = nanometres**-5 / np.expm1(
        _RADIATION_CONSTANT / (nanometres * np.clip(kelvins, 800, 12000))
    )
    xyz = np.zeros(3)
    for channel, height, centre, below, above in _COLOR_MATCHING_LOBES:
        offsets = (nanometres - centre) / np.where(nanometres < centre, below, above)
        xyz[channel] += height * np.exp(-(offsets**2) / 2) @ spectrum
    color: Array = (_XYZ_TO_SRGB @ xyz / xyz[1]).clip(0)
    return color


def aspect_ratio(render: bpy.types.RenderSettings) -> float:
    return (
        render.resolution_x * render.pixel_aspect_x / (render.resolution_y * render.pixel_aspect_y)
    )
