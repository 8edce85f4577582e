"""Work out the factors of a material's base colour and alpha."""

from collections.abc import Iterable, Mapping

import numpy as np

from ..common.arrays import Array
from ..common.records import Json
from .formulas import constant
from .scene import Material, TintFactor

Tint = tuple[TintFactor, ...]


def attributes_read(material: Material | None) -> set[str]:
    tint = (material and material.tint) or ()
    return {name for factor in tint for name in factor.formula.attributes()}


def product_of(tint: Iterable[TintFactor], attributes: Mapping[str, Array], count: int) -> Array:
    """Return a colour and an alpha for each of `count` vertices or instances."""
    product = np.ones((count, 4), np.float32)
    for formula, is_alpha in tint:
        values = formula.values(attributes)
        if is_alpha:
            product[:, 3] *= values[:, 0]
        else:
            product[:, :3] *= values
    return product


def with_constants_in_definition(definition: Json, tint: Tint) -> tuple[Json, Tint]:
    """Move the constant factors into the base colour factor, as far as its range of 0 to 1 allows.

    Only the vertices can take the rest, and only if something varies between them.
    """
    pbr = definition["pbrMetallicRoughness"]
    varying = [factor for factor in tint if not factor.formula.is_constant]
    constants = (factor for factor in tint if factor.formula.is_constant)
    whole = product_of(constants, {}, 1)[0] * pbr.get("baseColorFactor", 1)
    held = whole.clip(0, 1)
    for is_alpha, part in ((False, np.s_[:3]), (True, np.s_[3:])):
        if (whole[part] > 1).any() and any(factor.is_alpha == is_alpha for factor in varying):
            varying.append(TintFactor(constant(whole[part].clip(1)), is_alpha))
    pbr = pbr | {"baseColorFactor": held.tolist()}
    return definition | {"pbrMetallicRoughness": pbr}, tuple(varying)
