"""What Blender's shader nodes compute, for many vertices at once.

Each array has a row for each vertex, or one for all, and one column or three.
"""

import functools
from collections.abc import Callable

import numpy as np

from ..common.arrays import Array

Operation = Callable[..., Array]
LUMINANCE = (0.2126, 0.7152, 0.0722)


def _rgb(values: Array) -> Array:
    return np.broadcast_to(values, (len(values), 3))


def _combine(*columns: Array) -> Array:
    return np.hstack(np.broadcast_arrays(*(column[:, :1] for column in columns)))


def _dot(a: Array, b: Array) -> Array:
    products: Array = (_rgb(a) * b).sum(axis=1, keepdims=True)
    return products


def _divide(a: Array, b: Array) -> Array:
    return np.where(b == 0, 0, a / b)


def _between(share: Array, a: Array, b: Array) -> Array:
    mixed: Array = a + share * (b - a)
    return mixed


def _to_hsv(color: Array) -> Array:
    red, green, blue = np.hsplit(color := _rgb(color), 3)
    value, spread = color.max(axis=1, keepdims=True), np.ptp(color, axis=1, keepdims=True)
    sixths = np.select(
        [red == value, green == value],
        [green - blue, 2 * spread + blue - red],
        4 * spread + red - green,
    )
    return _combine(_divide(sixths, 6 * spread) % 1, _divide(spread, value), value)


def _from_hsv(color: Array) -> Array:
    hue, saturation, value = np.hsplit(_rgb(color), 3)
    pure = (np.abs((6 * hue + (0, 4, 2)) % 6 - 3) - 1).clip(0, 1)
    mixed: Array = value * (1 + saturation * (pure - 1))
    return mixed


def _hue_saturation(hue: Array, saturation: Array, value: Array, share: Array, a: Array) -> Array:
    h, s, v = np.hsplit(_to_hsv(a), 3)
    changed = _combine((h + hue + 0.5) % 1, (s * saturation).clip(0, 1), v * value)
    return _between(share, a, _from_hsv(changed)).clip(0)


def _blend_hsv(taken: tuple[bool, bool, bool], share: Array, a: Array, b: Array) -> Array:
    """Take the hue, the saturation or the value from `b`. A grey has no hue to give or to keep."""
    first, second = _to_hsv(a), _to_hsv(b)
    if taken[0]:
        mixed = _between(share, a, _from_hsv(np.where(taken, second, first)))
        return np.where(second[:, 1:2] == 0, a, mixed)
    mixed = _from_hsv(np.where(taken, _between(share, first, second), first))
    return np.where(taken[1] & (first[:, 1:2] == 0), a, mixed)


def _look_up(table: Array, places: Array) -> Array:
    """Read each channel from a table whose rows are evenly spread from 0 to 1."""
    steps = np.linspace(0, 1, len(table))
    pairs = zip(_rgb(places).T, _rgb(table).T, strict=True)
    return np.column_stack([np.interp(column, steps, entries) for column, entries in pairs])


def _towards(blend: Operation) -> Operation:
    return lambda share, a, b: _between(share, a, blend(a, b))


# By the Math node's names, which the Vector Math node shares.
MATH: dict[str, Operation] = {
    "ADD": lambda a, b: a + b,
    "SUBTRACT": lambda a, b: a - b,
    "MULTIPLY": lambda a, b: a * b,
    "DIVIDE": _divide,
    "MULTIPLY_ADD": lambda a, b, c: a * b + c,
    "POWER": lambda a, b: a**b,
    "SQRT": lambda a: np.sqrt(a),
    "EXPONENT": lambda a: np.exp(a),
    "ABSOLUTE": lambda a: np.abs(a),
    "MINIMUM": lambda a, b: np.minimum(a, b),
    "MAXIMUM": lambda a, b: np.maximum(a, b),
    "LESS_THAN": lambda a, b: 1.0 * (a < b),
    "GREATER_THAN": lambda a, b: 1.0 * (a > b),
    "COMPARE": lambda a, b, c: 1.0 * (np.abs(a - b) <= np.maximum(c, 1e-5)),
    "SIGN": lambda a: np.sign(a),
    "ROUND": lambda a: np.floor(a + 0.5),
    "FLOOR": lambda a: np.floor(a),
    "CEIL": lambda a: np.ceil(a),
    "FRACT": lambda a: a % 1,
    "MODULO": lambda a, b: np.fmod(a, b),
    "SINE": lambda a: np.sin(a),
    "COSINE": lambda a: np.cos(a),
    "DOT_PRODUCT": _dot,
    "LENGTH": lambda a: np.sqrt(_dot(a, a)),
}
# By the Mix node's names. Each takes the factor and the two colours.
BLENDS: dict[str, Operation] = {
    "MIX": _between,
    **{name: _towards(MATH[name]) for name in ("ADD", "SUBTRACT", "MULTIPLY")},
    "DARKEN": _towards(np.minimum),
    "LIGHTEN": _towards(np.maximum),
    "SCREEN": _towards(lambda a, b: a + b - a * b),
    "DIFFERENCE": _towards(lambda a, b: np.abs(a - b)),
    "EXCLUSION": lambda f, a, b: _between(f, a, a + b - 2 * a * b).clip(0),
    "DIVIDE": _towards(lambda a, b: np.where(b == 0, a, a / b)),
    "OVERLAY": _towards(lambda a, b: np.where(a < 0.5, 2 * a * b, 1 - 2 * (1 - a) * (1 - b))),
    "SOFT_LIGHT": _towards(lambda a, b: a * (a + 2 * b * (1 - a))),
    "LINEAR_LIGHT": _towards(lambda a, b: a + 2 * b - 1),
    "DODGE": lambda f, a, b: np.minimum(a / (1 - f * b).clip(1e-20), 1),
    "BURN": lambda f, a, b: (1 - (1 - a) / (1 - f + f * b).clip(1e-20)).clip(0, 1),
    "HUE": functools.partial(_blend_hsv, (True, False, False)),
    "COLOR": functools.partial(_blend_hsv, (True, True, False)),
    "SATURATION": functools.partial(_blend_hsv, (False, True, False)),
    "VALUE": functools.partial(_blend_hsv, (False, False, True)),
}
OPERATIONS: dict[str, Operation] = {
    **MATH,
    **{f"BLEND_{name}": blend for name, blend in BLENDS.items()},
    "CLAMP": lambda a, low, high: np.minimum(np.maximum(a, low), high),
    "GAMMA": lambda a, gamma: np.where(a > 0, a**gamma, a),
    "BRIGHTCONTRAST": lambda a, bright, contrast: (a + contrast * (a - 0.5) + bright).clip(0),
    "HUE_SAT": _hue_saturation,
    "INVERT": lambda share, a: _between(share, a, 1 - a),
    "COMBINE": lambda first, second, third: _combine(first, second, third),
    "TO_HSV": _to_hsv,
    "FROM_HSV": _from_hsv,
    "LOOK_UP": _look_up,
}


def operand_count(operation: str) -> int:
    return 3 if operation.startswith("BLEND_") else OPERATIONS[operation].__code__.co_argcount
