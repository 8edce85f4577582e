"""A stamp is the checksums of a mesh as its cache gave it, one for each aspect of the mesh.

Selecting, saving, rearranging material slots and a visit to Edit Mode leave it as it is.
"""

import json
import platform
import sys
import zlib

import bpy
import numpy as np

from ...common.arrays import Array
from ...model.geometry import FLAT, KINDS, MATERIAL, PACKED_NORMAL, POSITION
from .. import compat
from ..data import attributes
from ..data.saved_properties import link_of
from . import slots

_ASPECTS = {
    POSITION: "positions",
    PACKED_NORMAL: "normals",
    **dict.fromkeys((FLAT, "sharp_edge"), "shading"),
    **dict.fromkeys((".edge_verts", ".corner_vert", ".corner_edge"), "topology"),
}
_DROPPED_WHEN_ZERO = (MATERIAL, FLAT, "sharp_edge", attributes.SEAM, ".sculpt_mask")
_HIDDEN_IN_1_0 = (".corner_vert", ".sculpt_mask", ".sculpt_face_set")
# Normals that Blender computes may round differently in another build.
COMPUTED_NORMALS = f"normals in {bpy.app.version_string} {sys.platform} {platform.machine()}"


def renew(mesh: bpy.types.Mesh) -> None:
    link_of(mesh).stamp = json.dumps(checksums(mesh))


def changed_aspects(mesh: bpy.types.Mesh) -> set[str]:
    """An aspect counts only if both this Blender and the one that made the stamp can see it."""
    stamp = link_of(mesh).stamp
    if _is_from_1_0(stamp):
        pairs = zip(stamp.split(), _checksums_of_1_0(mesh), strict=False)
        changed = any(then != now for then, now in pairs) or _has_marks(mesh)
        return {"attributes"} if changed else set()
    then = json.loads(stamp)
    return {aspect for aspect, now in checksums(mesh).items() if then.get(aspect, now) != now}


def upgrade(mesh: bpy.types.Mesh) -> None:
    """Release 1.0's stamp misses some edits, so replace one that still matches."""
    if _is_from_1_0(link_of(mesh).stamp) and not (mesh.is_editmode or changed_aspects(mesh)):
        slots.record(mesh, slots.current(mesh))
        renew(mesh)


def checksums(mesh: bpy.types.Mesh) -> dict[str, int]:
    sums = dict.fromkeys(("positions", "attributes", "shading", "topology"), 0)

    def add(aspect: str, label: object, values: Array) -> None:
        if values.size:
            start = zlib.crc32(str(label).encode(), sums.get(aspect, 0))
            sums[aspect] = zlib.crc32(values.data, start)

    uv_maps = mesh.uv_layers.keys()
    for attribute in sorted(mesh.attributes, key=attributes.name_of):
        name = attributes.name_of(attribute)
        if name == MATERIAL or name.startswith(attributes.SELECTION):
            continue
        values = attributes.peek(attribute) if attribute.data_type in KINDS else np.ones(1)
        if not (name.startswith(".") or name in _DROPPED_WHEN_ZERO) or values.any():
            place = uv_maps.index(name) if name in uv_maps else None
            label = (name, attribute.data_type, attribute.domain, place)
            add(_ASPECTS.get(name, "attributes"), label, values)
    add("topology", "faces", attributes.face_starts(mesh))
    add("shading", "custom normals", np.ones(int(_has_custom_normals(mesh))))
    if compat.hides_custom_normals(mesh):
        add(COMPUTED_NORMALS, "", attributes.corner_normals(mesh))
    sums["attributes"] += _has_freestyle_marks(mesh)
    return sums | {"materials": slots.usage(mesh).checksum}


def _has_custom_normals(mesh: bpy.types.Mesh) -> bool:
    return bool(mesh.has_custom_normals or PACKED_NORMAL in mesh.attributes)


def _has_freestyle_marks(mesh: bpy.types.Mesh) -> bool:
    """Those that are not attributes. A cache never gives any."""
    return not compat.FREESTYLE_AS_ATTRIBUTE and bool(
        attributes.read_field(mesh.edges, "use_freestyle_mark", "?", 1).any()
        or attributes.read_field(mesh.polygons, "use_freestyle_mark", "?", 1).any()
    )


def _is_from_1_0(stamp: str) -> bool:
    return not stamp.startswith("{")


def _has_marks(mesh: bpy.types.Mesh) -> bool:
    """Whether anything is pinned, hidden or marked, which release 1.0's stamp leaves out."""
    found = (a for a in mesh.attributes if a.name.startswith((".pn.", ".hide_")))
    return any(attributes.read(mark).any() for mark in found) or _has_freestyle_marks(mesh)


def _checksums_of_1_0(mesh: bpy.types.Mesh) -> list[str]:
    """One of the geometry, and one of the custom normals if they are an attribute."""
    geometry = 2 * (len(mesh.vertices) + len(mesh.edges)) + _has_custom_normals(mesh)
    normals = []
    for attribute in mesh.attributes:
        name = attributes.name_of(attribute)
        if name.startswith(".") and name not in _HIDDEN_IN_1_0:
            continue
        values = attributes.read(attribute) if attribute.data_type in KINDS else np.empty(0)
        checksum = zlib.crc32(values.tobytes(), zlib.crc32(name.encode()))
        if name == PACKED_NORMAL:
            normals = [checksum]
        elif name not in _DROPPED_WHEN_ZERO or values.any():
            geometry ^= checksum
    return [f"{checksum:08x}" for checksum in (geometry, *normals)]
