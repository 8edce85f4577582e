"""Unsigned integers of 2^31 or more, which Blender's signed attributes hold only as bits."""

import numpy as np

from ....common.arrays import Array
from ....common.records import Json
from ....model.geometry import Geometry


def unsigned_note(geometry: Geometry) -> Json:
    """Name the integers that reach 2^31. Blender keeps their bits, and shows them as negative."""
    integers = {name: a.stored for name, a in geometry.attributes.items() if a.kind == "INT"}
    names = [name for name, rows in integers.items() if rows.max(initial=0) >= 2**31]
    return {"unsigned": names} if names else {}


def with_source_sign(values: Array, name: str, origin: Json) -> Array:
    """Return an attribute's values, as unsigned integers if an import noted that they are."""
    is_unsigned = values.dtype == np.int32 and name in origin.get("unsigned", ())
    return values.view(np.uint32) if is_unsigned else values
