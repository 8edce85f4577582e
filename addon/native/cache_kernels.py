"""The loops that reading a cache spends its time in.

They take untrusted bytes, and only say whether those are sound. Their twins in `pgeo` name a fault.
"""

import numpy as np

from ..common.arrays import Array
from .library import available

POSITION_TYPES = "bBhHf"  # numpy's characters for those that the kernels can dequantize
WIDEST_STREAM = 256

# The records of src/audit.cpp.
LAYOUT = np.dtype(
    [("mapping", "f8", 9), ("float_words", "u8"), ("row_size", "u4"), ("position_type", "u4")]
)
AUDITED_MESH = np.dtype(
    [
        *((name, "u8") for name in ("first_mark", "triangles", "vertices")),
        *((name, "u4") for name in ("layout", "marks_vertices")),
    ]
)
AUDITED_GROUP = np.dtype(
    [
        *((name, "u4") for name in ("mesh", "size", "vertices", "triangles", "originals")),
        ("centre", "f4", 3),
        ("radius", "f4"),
    ]
)


def count_sound(groups: Array, meshes: Array, layouts: Array, chunks: bytes, marks: Array) -> int:
    """How many of the groups are surely sound, from the first. They set their meshes' `marks`."""
    if not (library := available()):
        return 0
    arrays = (groups, meshes, layouts, np.frombuffer(chunks, np.uint8), marks)
    return library.call("kernel_audit", *(part for own in arrays for part in (own, len(own))))
