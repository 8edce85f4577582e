"""Which vertex colours a primitive gets. Every viewer multiplies the base colour by the first."""

import numpy as np

from ....common.arrays import Array
from ....model.formulas import OF_OBJECT, Formula
from ....model.scene import Material
from ....model.tints import product_of


def tint_and_others(
    material: Material | None, layers: dict[str, Array], default: str, count: int
) -> tuple[Array | None, dict[str, Array]]:
    """Return COLOR_0 if any layer tints the material, and the layers that it does not hold."""
    if material and material.tint is not None:
        given = layers | ({"": layers[default]} if default in layers else {})
        factors = [factor for factor in material.tint if _applies(factor.formula, given)]
        tint = product_of(factors, given, count) if factors else None
        if tint is not None and any(factor.formula.operands for factor in factors):
            tint = tint.clip(0, (np.inf, np.inf, np.inf, 1), out=tint)  # as a shader does
    elif material is None or material.colored:
        name = material.attributes.get("Color", "Color") if material else default
        tint = layers.get(name, layers.get(default))
    else:
        tint = None
    if tint is None:
        return None, {name: rows for name, rows in layers.items() if (rows != 1).any()}
    return tint, {
        n: rows for n, rows in layers.items() if rows is not tint and not np.array_equal(rows, tint)
    }


def _applies(formula: Formula, given: dict[str, Array]) -> bool:
    """Tell whether it counts. A missing attribute that is a whole factor leaves it white."""
    missing = formula.attributes() - given.keys()
    return not any(name.startswith(OF_OBJECT) or not formula.operands for name in missing)
