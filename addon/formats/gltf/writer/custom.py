"""Attributes that mean nothing to a viewer, in forms that glTF allows and an import can undo."""

import numpy as np

from ....common.arrays import Array
from ....model.names import Namespace
from ..custom_attributes import IS_INTEGER, IS_PAIR, ORIGINAL_NAME
from .streams import Column
from .vertices import exact_floats

_EXACT_IN_FLOAT = 2**24


def integer_column(values: Array, low: int, high: int) -> Column:
    """Store integers or pairs from this range exactly. glTF allows 32 bits only for indices."""
    if values.shape[1] == 2:
        fits = low >= -(2**15) and high < 2**15
        rows = values.astype("<i2") if fits else values.astype("<i4").view("<u2")
        return Column(rows, rows.shape[1], extras=((IS_PAIR, True),))
    for dtype in (np.uint8, np.uint16, np.int16):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return Column(values.astype(dtype), 1)
    if low >= -_EXACT_IN_FLOAT and high <= _EXACT_IN_FLOAT:
        column = exact_floats(values)
    else:
        shorts = values.astype("<i4" if low >= -(2**31) and high < 2**31 else "<i8").view("<u2")
        column = Column(shorts, shorts.shape[1])
    return column._replace(extras=((IS_INTEGER, True),))


def under_custom_names(columns: dict[str, Column]) -> dict[str, Column]:
    """Put an underscore before each name that lacks one, and note what it was."""
    named = {name: column for name, column in columns.items() if name[:1] == "_"}
    if len(named) < len(columns):
        names = Namespace(*named)
        for name, column in columns.items():
            if name[:1] != "_":
                extras = (*column.extras, (ORIGINAL_NAME, name))
                named[names.claim(f"_{name}")] = column._replace(extras=extras)
    return named
