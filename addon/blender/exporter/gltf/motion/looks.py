"""Notice when a modifier animates a mesh's attributes or materials, which are not baked."""

from collections.abc import Callable, Iterable

import bpy
import numpy as np

from .....common.arrays import Array
from .....model.geometry import FLAT, KINDS, MATERIAL, PACKED_NORMAL, POSITION
from ....data import attributes
from ...shader_graph import nodes_in
from ..geometry import Drawn, corners_of, is_exported

# Is told of an object, of what changes on it, and of whether that shows. It warns, or refuses.
KeepStill = Callable[[bpy.types.Object, str, bool], None]
_FOLLOW_THE_SHAPE = (POSITION, PACKED_NORMAL, FLAT, MATERIAL)
TOLERANCE = 0.02  # of a colour or a texture; a bevel's UVs drift about so far as its mesh bends


class LookWatcher:
    """Compares each frame of a mesh with the first that it is shown."""

    def __init__(self, obj: bpy.types.Object, keep_still: KeepStill) -> None:
        self._object, self._keep_still = obj, keep_still
        self._first: dict[str, Array] | None = None
        self._corners = self._materials = np.empty(0)

    def watch(self, data: Drawn) -> None:
        corners, materials = corners_of(data), _face_materials(data)
        if self._first is None:
            self._corners, self._materials = corners, materials
            self._first = {a.name: attributes.read(a) for a in data.attributes if _is_watched(a)}
            return
        if materials.shape == self._materials.shape and (materials != self._materials).any():
            self._keep_still(self._object, "materials", True)
        has_same_corners = np.array_equal(corners, self._corners)  # or it has flipped an edge
        for name, first in list(self._first.items()):
            found: bpy.types.Attribute | None = data.attributes.get(name)
            if found and found.domain == "CORNER" and not has_same_corners:
                continue
            if not found or differ(attributes.read(found), first):
                del self._first[name]
                self._keep_still(self._object, f"attribute {name}", _shows(data, name))


def differ(values: Array, first: Array) -> bool:
    return values.shape != first.shape or not np.allclose(values, first, 0, TOLERANCE, True)


def _is_watched(attribute: bpy.types.Attribute) -> bool:
    name = attribute.name
    return is_exported(name) and name not in _FOLLOW_THE_SHAPE and attribute.data_type in KINDS


def _face_materials(data: Drawn) -> Array:
    """Return a number for each face's material, or one for all."""
    numbers = np.array([m.original.session_uid if m else 0 for m in data.materials] or [0])
    if not isinstance(data, bpy.types.Mesh):
        return numbers[:1]
    slots: bpy.types.Attribute | None = data.attributes.get(MATERIAL)
    chosen = attributes.read(slots).ravel() if slots else np.zeros(len(data.polygons), int)
    return numbers.take(chosen, mode="clip")


def _shows(data: Drawn, name: str) -> bool:
    """Tell whether a viewer would draw the attribute."""
    read = names_read(data.materials)
    if isinstance(data, bpy.types.Mesh):
        colors = data.color_attributes
        if name == colors.default_color_name and not any(data.materials):
            return True
        nodes = (node for m in data.materials if m for node in nodes_in(m.node_tree))
        kinds = {node.type for node in nodes if any(each.is_linked for each in node.outputs)}
        if "TEX_IMAGE" in kinds:
            read |= {layer.name for layer in data.uv_layers if layer.active_render}
        if "VERTEX_COLOR" in kinds and "" in read:
            read.add(colors.default_color_name)
    return name in read


def names_read(materials: Iterable[bpy.types.Material | None]) -> set[str]:
    """Return the attributes that their nodes name. An empty name stands for a default."""
    nodes = (node for material in materials if material for node in nodes_in(material.node_tree))
    return {
        getattr(node, setting)
        for node in nodes
        for setting in ("uv_map", "layer_name", "attribute_name")
        if hasattr(node, setting) and any(each.is_linked for each in node.outputs)
    }
