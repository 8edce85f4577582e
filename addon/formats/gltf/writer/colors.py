"""Which vertex colours a primitive gets. Every viewer multiplies the base colour by the first."""

import numpy as np

from ....common.arrays import Array
from ....model.scene import Material, TintFactor

_WEIGHTS = {
    "r": (1, 0, 0, 0),
    "g": (0, 1, 0, 0),
    "b": (0, 0, 1, 0),
    "a": (0, 0, 0, 1),
    "gray": (0.2126, 0.7152, 0.0722, 0),
    "mean": (1 / 3, 1 / 3, 1 / 3, 0),
}


def tint_and_others(
    material: Material | None, layers: dict[str, Array], default: str
) -> tuple[Array | None, dict[str, Array]]:
    """Return COLOR_0 if any layer tints the material, and the layers that it does not hold."""
    if material and material.tint is not None:
        factors = [f for f in material.tint if (f.attribute or default) in layers]
        tint = _product(factors, layers, default) if factors else None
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


def _product(factors: list[TintFactor], layers: dict[str, Array], default: str) -> Array:
    tint = np.ones((len(next(iter(layers.values()))), 4), np.float32)
    for name, channel, is_alpha, strength in factors:
        rows = layers[name or default]
        if rows.shape[1] < 4:  # a number or a vector, as a colour
            rows = np.column_stack([rows[:, np.arange(3) % rows.shape[1]], np.ones(len(rows))])
        values = rows[:, :3] if channel == "rgb" else rows @ np.array(_WEIGHTS[channel])[:, None]
        tint[:, np.s_[3:] if is_alpha else np.s_[:3]] *= (
            values if strength == 1 else 1 + strength * (values - 1)
        )
    return tint
