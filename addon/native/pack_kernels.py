"""The native loops of packing a glTF file. They have no numpy twins."""

import numpy as np

from ..common.arrays import Array
from .library import require


def encode_sequence(indices: Array, vertex_count: int) -> bytes:
    """An INDICES stream."""
    library, count = require(), indices.size
    out = np.empty(library.call("meshopt_encodeIndexSequenceBound", count, vertex_count), np.uint8)
    size = library.call("meshopt_encodeIndexSequence", out, len(out), indices, count)
    return out[:size].tobytes()


def strip_order(triangles: Array, vertex_count: int) -> Array:
    """The same triangles, in an order that suits a vertex cache and encodes small."""
    out = np.empty_like(triangles)
    require().call("kernel_strip_order", out, triangles, triangles.size, vertex_count)
    return out


def octahedral(normals: Array, bits: int) -> tuple[Array, Array]:
    """The (count, 2) codes nearest to unit normals, and the square of how far each misses."""
    codes, errors = np.empty((len(normals), 2), np.int32), np.empty(len(normals), np.float32)
    normals = np.ascontiguousarray(normals, np.float32)
    require().call("kernel_octahedral", codes, errors, normals, len(normals), bits)
    return codes, errors
