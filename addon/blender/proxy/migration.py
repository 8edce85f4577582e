"""Read the links that the two releases 1.0 saved, which lack some of today's properties.

A link is read through these rather than converted once, since a mesh can arrive at any time by
being appended, and a library's cannot be changed.
"""

import base64
import zlib

import bpy
import numpy as np

from ...model.geometry import KINDS, PACKED_NORMAL
from ..data import attributes
from ..data.saved_properties import CacheLink

_ONCE_FAST_ABOVE = 100_000  # triangles
_STAMPED_HIDDEN_ATTRIBUTES = (".corner_vert", ".sculpt_mask", ".sculpt_face_set")


def was_reduced(link: CacheLink) -> bool:
    """Look for a closed group in the cut. The last is always open, so trailing 0s are padding."""
    return "01" in "".join(f"{byte:08b}" for byte in base64.b64decode(link.shown))


def had_fast_by_default(link: CacheLink) -> bool:
    """Guess whether Fast normals were the default for this mesh, and not the user's choice.

    Both releases recorded Fast for every large mesh that was left at Automatic.
    """
    is_large = link.source_triangles > _ONCE_FAST_ABOVE
    return bool(link.normals == "FAST" and not link.fast_by_choice and is_large)


def has_old_stamp(link: CacheLink) -> bool:
    return not link.stamp.startswith("{")


def matches_old_stamp(mesh: bpy.types.Mesh, stamp: str) -> bool:
    """Compare a mesh with its stamp. That leaves out marks, so a mesh that has any differs."""
    is_same = all(then == now for then, now in zip(stamp.split(), _checksums(mesh), strict=False))
    marks = (found for found in mesh.attributes if found.name.startswith((".pn.", ".hide_")))
    is_marked = any(attributes.read(mark).any() for mark in marks)
    return is_same and not (is_marked or attributes.has_freestyle_marks(mesh))


def _checksums(mesh: bpy.types.Mesh) -> list[str]:
    """Sum up the geometry, and then the custom normals if they are an attribute."""
    geometry = 2 * (len(mesh.vertices) + len(mesh.edges)) + attributes.has_custom_normals(mesh)
    normals = []
    for attribute in mesh.attributes:
        name = attributes.name_of(attribute)
        if name.startswith(".") and name not in _STAMPED_HIDDEN_ATTRIBUTES:
            continue
        values = attributes.read(attribute) if attribute.data_type in KINDS else np.empty(0)
        checksum = zlib.crc32(values.tobytes(), zlib.crc32(name.encode()))
        if name == PACKED_NORMAL:
            normals = [checksum]
        elif name not in attributes.DROPPED_WHEN_ZERO or values.any():
            geometry ^= checksum
    return [f"{checksum:08x}" for checksum in (geometry, *normals)]
