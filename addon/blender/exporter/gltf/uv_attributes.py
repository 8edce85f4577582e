"""Textures that read their UVs from a vector attribute, as Geometry Nodes often store them."""

import numpy as np

from ....model.geometry import Attribute
from ....model.scene import Material, Mesh, Scene


def take_vectors_for_uvs(scene: Scene, materials: list[Material], skipped: set[Mesh]) -> None:
    """Turn the vector attributes that textures read into UV maps."""
    read = {
        m: {name for usual, name in m.attributes.items() if usual != "Color"} for m in materials
    }
    read = {material: names - {""} for material, names in read.items() if material.reads_uvs}
    for mesh in scene.users().keys() - skipped if any(read.values()) else ():
        attributes = mesh.load().attributes
        for name in {
            name for slot in mesh.slots if slot.material for name in read.get(slot.material, ())
        }:
            if (found := attributes.get(name)) and found.kind in ("FLOAT2", "FLOAT_VECTOR"):
                uvs = np.ascontiguousarray(found.values()[:, :2])
                attributes[name] = Attribute("UV", found.domain, uvs)
