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
from . import migration, slots

_ASPECTS = {
    POSITION: "positions",
    PACKED_NORMAL: "normals",
    **dict.fromkeys((FLAT, "sharp_edge"), "shading"),
    **dict.fromkeys((".edge_verts", ".corner_vert", ".corner_edge"), "topology"),
}
# Normals that Blender computes may round differently in another build.
COMPUTED_NORMALS = f"normals in {bpy.app.version_string} {sys.platform} {platform.machine()}"


def renew(mesh: bpy.types.Mesh) -> None:
    link_of(mesh).stamp = json.dumps(checksums(mesh))


def changed_aspects(mesh: bpy.types.Mesh) -> set[str]:
    """An aspect counts only if both this Blender and the one that made the stamp can see it."""
    stamp = link_of(mesh).stamp
    if migration.has_old_stamp(link_of(mesh)):
        return set() if migration.matches_old_stamp(mesh, stamp) else {"attributes"}
    then = json.loads(stamp)
    return {aspect for aspect, now in checksums(mesh).items() if then.get(aspect, now) != now}


def upgrade(mesh: bpy.types.Mesh) -> None:
    """Release 1.0's stamp misses some edits, so replace one that still matches."""
    if migration.has_old_stamp(link_of(mesh)) and not (mesh.is_editmode or changed_aspects(mesh)):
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
        if not (name.startswith(".") or name in attributes.DROPPED_WHEN_ZERO) or values.any():
            place = uv_maps.index(name) if name in uv_maps else None
            label = (name, attribute.data_type, attribute.domain, place)
            add(_ASPECTS.get(name, "attributes"), label, values)
    add("topology", "faces", attributes.face_starts(mesh))
    add("shading", "custom normals", np.ones(int(attributes.has_custom_normals(mesh))))
    if compat.hides_custom_normals(mesh):
        add(COMPUTED_NORMALS, "", attributes.corner_normals(mesh))
    sums["attributes"] += attributes.has_freestyle_marks(mesh)
    return sums | {"materials": slots.usage(mesh).checksum}
