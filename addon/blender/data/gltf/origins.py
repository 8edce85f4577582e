"""What an import notes on a datablock, for an export to write it back as it came.

None of it is trusted to be current: whoever reads it checks it against the data.
"""

import functools
import json
from collections.abc import Callable

import bpy

from ....common.records import Json

PROPERTY = "meshopt_gltf_origin"  # registered for every kind of datablock
IMPORTED_EXTRAS = "meshopt_gltf_extras"  # and for pose bones: which custom properties a file gave


def origin_of(block: bpy.types.ID) -> Json:
    found: Json = json.loads(getattr(block, PROPERTY) or "{}")
    return found


def shared_origin_of(block: bpy.types.ID) -> Json:
    """Return an origin that must not be changed. The meshes of one file tend to have equal ones."""
    return _parsed(getattr(block, PROPERTY) or "{}")


_parsed: Callable[[str], Json] = functools.lru_cache(maxsize=16)(json.loads)


def set_origin(block: bpy.types.ID, origin: Json) -> None:
    setattr(block, PROPERTY, json.dumps(origin))


def has_linear_splats(data: bpy.types.ID) -> bool:
    """Tell whether a mesh or a point cloud came with splats whose radiance is in linear light."""
    origin = origin_of(data.original)
    return bool(origin.get("packing", origin).get("linear_splats"))  # a cloud notes nothing else
