"""Gaussian splats, as the attributes from which Blender 5.3 draws them."""

from collections.abc import Mapping as Named
from dataclasses import replace
from typing import Protocol

import numpy as np

from ..common.arrays import Array
from . import harmonics
from .geometry import KINDS, RADIANCE, SPLAT_SCALE, Attribute, Mapping
from .transform import (
    IDENTITY,
    is_similarity,
    quaternion,
    rotation_matrix,
    sandwich,
    unit_quaternions,
)

ROTATION = "rotation"
# What makes points splats. RADIANCE is the constant harmonic, and then the opacity.
KIND_OF = {SPLAT_SCALE: "FLOAT_VECTOR", ROTATION: "QUATERNION", RADIANCE: "FLOAT4"}
HARMONICS = [f"radiance:sh_{n}" for n in range(harmonics.count_up_to(harmonics.HIGHEST_DEGREE))]


class Described(Protocol):
    """An attribute, or the column that stores one."""

    @property
    def kind(self) -> str: ...

    @property
    def domain(self) -> str: ...


def is_attribute(name: str) -> bool:
    return name in KIND_OF or name.startswith("radiance:")


def are_splats(attributes: Named[str, Described]) -> bool:
    """Tell whether the vertices that have these attributes are splats."""
    return all(_is_like(attributes.get(name), kind) for name, kind in KIND_OF.items())


def degree_of(attributes: Named[str, Described]) -> int:
    """Return the highest degree up to which the splats have every harmonic."""
    present = [_is_like(attributes.get(name), "FLOAT_VECTOR") for name in HARMONICS]
    degrees = range(harmonics.HIGHEST_DEGREE + 1)
    return max(degree for degree in degrees if all(present[: harmonics.count_up_to(degree)]))


def byte_count(count: int, degree: int) -> int:
    """Return what so many splats' shapes and harmonics take in Blender."""
    floats = sum(KINDS[kind][1] for kind in KIND_OF.values()) + 3 * harmonics.count_up_to(degree)
    return 4 * floats * count


def typical_radius(attributes: Named[str, Attribute], sample: Array) -> float:
    """Return the radius of a dot that stands for a typical splat, where none can be drawn."""
    scales = np.abs(np.nan_to_num(attributes[SPLAT_SCALE].take(sample).values()))
    return float(np.median(scales.max(axis=1)))


def diffuse_colors(radiance: Array) -> Array:
    """Return each splat's mean colour, in its own colour space, and its opacity."""
    colors: Array = radiance * np.float32(harmonics.CONSTANT) + np.float32(0.5)
    colors[:, 3] = radiance[:, 3]
    return colors.clip(0, 1)


def transformed(attributes: Named[str, Attribute], linear: Array) -> dict[str, Attribute]:
    """Return the splats' shapes and harmonics after a 3x3 matrix, which may mirror or shear.

    The harmonics follow the nearest rotation or reflection, since no band can be stretched.
    Points that are not splats have nothing to return.
    """
    if not are_splats(attributes):
        return {}
    left, sizes, right = np.linalg.svd(linear)
    turn = left @ right
    rotations, scales = attributes[ROTATION].values(), attributes[SPLAT_SCALE].values()
    if is_similarity(linear):
        # An ellipsoid is its own reflection through its centre, so a mirror acts as a rotation.
        proper = quaternion(turn * np.sign(np.linalg.det(turn)))
        product = sandwich(proper, np.array(IDENTITY.rotation)).astype(np.float32)
        values = {ROTATION: rotations @ product.T, SPLAT_SCALE: scales * np.float32(sizes[0])}
    else:
        ellipsoids = linear @ rotation_matrix(unit_quaternions(rotations)) * scales[:, None]
        axes, scales, _ = np.linalg.svd(np.nan_to_num(ellipsoids))
        axes *= np.sign(np.linalg.det(axes))[:, None, None]
        values = {ROTATION: quaternion(axes), SPLAT_SCALE: scales}
    for degree in range(1, degree_of(attributes) + 1):
        names = HARMONICS[harmonics.band(degree)]
        band = np.stack([attributes[name].values() for name in names])
        values |= zip(
            names, np.tensordot(harmonics.band_matrix(degree, turn), band, 1), strict=True
        )
    return {name: _holding(attributes[name], rows) for name, rows in values.items()}


def _holding(attribute: Attribute, rows: Array) -> Attribute:
    stored = rows.astype(np.float32, copy=False)
    return replace(attribute, stored=stored, mapping=Mapping.scaling(rows.shape[1]), grids=())


def _is_like(attribute: Described | None, kind: str) -> bool:
    """Compare widths alone: before Blender 5.3, four floats are kept as a colour."""
    return bool(attribute and attribute.domain == "POINT" and KINDS[attribute.kind] == KINDS[kind])
