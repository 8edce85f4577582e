"""What an import notes on a datablock, for an export to write it back as it came.

None of it is trusted to be current: whoever reads it checks it against the data.
"""

import json

import bpy
import numpy as np

from ....common.arrays import Array
from ....common.records import Json
from ....model.geometry import Geometry

PROPERTY = "meshopt_gltf_origin"  # registered for every kind of datablock
IMPORTED_EXTRAS = "meshopt_gltf_extras"  # and for pose bones: which custom properties a file gave


def origin_of(block: bpy.types.ID) -> Json:
    found: Json = json.loads(getattr(block, PROPERTY) or "{}")
    return found


def set_origin(block: bpy.types.ID, origin: Json) -> None:
    setattr(block, PROPERTY, json.dumps(origin))


def unsigned_note(geometry: Geometry) -> Json:
    """Name the integers that reach 2^31. Blender keeps their bits, and shows them as negative."""
    integers = {name: a.stored for name, a in geometry.attributes.items() if a.kind == "INT"}
    names = [name for name, rows in integers.items() if rows.max(initial=0) >= 2**31]
    return {"unsigned": names} if names else {}


def with_source_sign(values: Array, name: str, origin: Json) -> Array:
    """Return an attribute's values, as unsigned integers if an import noted that they are."""
    is_unsigned = values.dtype == np.int32 and name in origin.get("unsigned", ())
    return values.view(np.uint32) if is_unsigned else values
