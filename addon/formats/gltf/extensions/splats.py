"""KHR_gaussian_splatting, as the attributes from which Blender 5.3 draws splats."""

import numpy as np

from ....common.arrays import Array
from ....common.errors import Report
from ....common.records import Json, Record
from ....model import harmonics
from ....model.color import srgb_to_linear
from ....model.geometry import RADIANCE, SPLAT_SCALE, Attribute, Mapping
from ....model.splats import HARMONICS, ROTATION, are_splats, degree_of, diffuse_colors
from ....model.splats import is_attribute as is_attribute
from ....model.transform import Y_UP_TO_Z_UP, unit_quaternions
from .. import axes

NAME = "KHR_gaussian_splatting"
_BANDS = [[f"{NAME}:SH_DEGREE_{d}_COEF_{n}" for n in range(2 * d + 1)] for d in range(4)]
REQUIRED = _ROTATION, _SCALE, _OPACITY, _BASE = (
    *(f"{NAME}:ROTATION", f"{NAME}:SCALE", f"{NAME}:OPACITY"),
    _BANDS[0][0],
)
TYPES = {name: "VEC3" for band in _BANDS for name in band}
TYPES |= {_ROTATION: "VEC4", _SCALE: "VEC3", _OPACITY: "SCALAR"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}


def attributes(
    values: dict[str, Array], primitive: Record, with_color: bool
) -> dict[str, Attribute]:
    """`with_color` adds the diffuse colour, for whatever draws them as plain points."""
    found = {
        ROTATION: ("QUATERNION", axes.parts("rotation", values[_ROTATION])),
        SPLAT_SCALE: ("FLOAT_VECTOR", axes.parts("scale", values[_SCALE])),
        RADIANCE: ("FLOAT4", np.hstack([values[_BASE], values[_OPACITY]])),
    }
    for degree, band in enumerate(_BANDS[1:], 1):
        if not all(name in values for name in band):
            break
        turned = np.tensordot(_turn(degree), np.stack([values[name] for name in band]), 1)
        for name, rows in zip(HARMONICS[harmonics.band(degree)], turned, strict=True):
            found[name] = ("FLOAT_VECTOR", rows)
    if with_color:
        colors = diffuse_colors(found[RADIANCE][1])
        if not is_linear(primitive):
            colors[:, :3] = srgb_to_linear(colors[:, :3])
        found["Color"] = ("FLOAT_COLOR", colors)
    return {
        name: Attribute(kind, "POINT", rows.astype(np.float32), Mapping.scaling(rows.shape[1]))
        for name, (kind, rows) in found.items()
    }


def semantics(given: dict[str, Attribute], report: Report) -> dict[str, Array]:
    """The reverse of `attributes`. There are none unless these are splats."""
    if not are_splats(given):
        return {}
    if degree_of(given) >= len(_BANDS):
        report.warn("glTF has no harmonics of degree 4, so those of the splats were left out.")
    radiance = given[RADIANCE].values()
    found = {
        _ROTATION: axes.parts_in_gltf("rotation", unit_quaternions(given[ROTATION].values())),
        _SCALE: np.abs(axes.parts_in_gltf("scale", given[SPLAT_SCALE].values())),
        _OPACITY: radiance[:, 3:].clip(0, 1),
        _BASE: radiance[:, :3],
    }
    for degree, band in enumerate(_BANDS[1 : degree_of(given) + 1], 1):
        rows = np.stack([given[name].values() for name in HARMONICS[harmonics.band(degree)]])
        found |= zip(band, np.tensordot(_turn(degree).T, rows, 1), strict=True)
    return found


def byte_count(primitive: Record, count: int) -> int:
    """Return what a primitive's points take in Blender for being splats, if they are."""
    named = primitive.child("attributes").data
    return 4 * count * sum(_WIDTHS[kind] for name, kind in TYPES.items() if name in named)


def is_linear(primitive: Record) -> bool:
    extension = primitive.extension(NAME)
    return bool(extension and extension.text("colorSpace").startswith("lin_"))


def extension_json(linear: bool) -> Json:
    return {
        NAME: {"kernel": "ellipse", "colorSpace": f"{'lin' if linear else 'srgb'}_rec709_display"}
    }


def _turn(degree: int) -> Array:
    """Return the matrix that gives a band's coefficients in Blender's axes."""
    return harmonics.band_matrix(degree, Y_UP_TO_Z_UP[:3, :3])
