"""KHR_animation_pointer: what a JSON pointer leads to in the model."""

import functools
import math
import re
from collections.abc import Collection
from typing import NamedTuple

from ....common.records import Json, Record
from ....model.scene import Camera, Light, Node, Property
from ....model.transform import Vector
from .. import materials
from ..nodes import LIGHTS
from . import visibility

NAME = "KHR_animation_pointer"
UV_TRANSFORM = f"/extensions/{materials.TRANSFORM}/"
# The patterns are compiled on first use, since most files have no pointer.
_POINTER = rf"(?a)/(?:extensions/{LIGHTS}/)?(\w+)/(\d{{1,9}})/(.+)"
_NODE = r"(?a)(translation|rotation|scale|weights)|weights/(\d{1,9})"
_CAMERA = r"perspective/(yfov|znear|zfar)|orthographic/([xy]mag|znear|zfar)"
_LIGHT = {
    "color": 3,
    "intensity": 1,
    "range": 1,
    "spot/innerConeAngle": 1,
    "spot/outerConeAngle": 1,
}
_MATERIAL = (
    rf"(?:(pbrMetallicRoughness)/|extensions/(\w+)/)?(?:(\w+Texture)({UV_TRANSFORM}|/))?(\w+)"
)
_UV_DEFAULTS = {"offset": (0.0, 0.0), "rotation": (0.0,), "scale": (1.0, 1.0)}
_DEFAULTS: dict[str, Vector] = {
    **dict.fromkeys(("baseColorFactor", "diffuseFactor"), (1.0,) * 4),
    **dict.fromkeys(("attenuationColor", "specularColorFactor"), (1.0,) * 3),
    **dict.fromkeys(("emissiveFactor", "sheenColorFactor"), (0.0,) * 3),
    **dict.fromkeys(("metallicFactor", "roughnessFactor", "glossinessFactor"), (1.0,)),
    **dict.fromkeys(("emissiveStrength", "specularFactor", "scale", "strength"), (1.0,)),
    **dict.fromkeys(("anisotropyStrength", "anisotropyRotation", "dispersion"), (0.0,)),
    **dict.fromkeys(("clearcoatFactor", "clearcoatRoughnessFactor", "thicknessFactor"), (0.0,)),
    **dict.fromkeys(("iridescenceFactor", "sheenRoughnessFactor", "transmissionFactor"), (0.0,)),
    "alphaCutoff": (0.5,),
    "attenuationDistance": (math.inf,),
    "ior": (1.5,),
    "iridescenceIor": (1.3,),
    "iridescenceThicknessMinimum": (100.0,),
    "iridescenceThicknessMaximum": (400.0,),
}


class NodeTarget(NamedTuple):
    node: Node
    path: str
    morph: int | None = None  # if only one of its weights is meant


class PropertyTarget(NamedTuple):
    property: Property
    width: int


Target = NodeTarget | PropertyTarget


def pointers_in(root: Record) -> set[str]:
    return {
        extension.text("pointer")
        for clip in root.children("animations", "animation")
        for channel in clip.children("channels", f"{clip.where}, channel")
        if (extension := channel.child("target").extension(NAME))
    }


def materials_with_moving_uvs(pointers: Collection[str]) -> set[int]:
    found = (re.fullmatch(_POINTER, pointer) for pointer in pointers if UV_TRANSFORM in pointer)
    return {int(match[2]) for match in found if match}


class Resolver:
    def __init__(self, root: Record, nodes: list[Node], library: materials.Materials) -> None:
        self._root, self._nodes, self._library = root, nodes, library

    def targets(self, pointer: str) -> list[Target]:
        """None at all for a pointer that leads nowhere, or to nothing that Blender can animate."""
        if not (match := re.fullmatch(_POINTER, pointer)):
            return []
        kind, number, path = match[1], int(match[2]), match[3]
        if kind == "nodes" and number < len(self._nodes):
            return _on_node(self._nodes[number], path)
        if kind == "materials" and number < len(self._library):
            value = material_value(materials.copied(self._library.definitions[number]), path)
            own = (self._library.originals[number], path)
            return [PropertyTarget(own, len(value))] if value else []
        users = self._users.get((kind, number), [])
        if kind == "meshes" and path.startswith("weights"):
            return [t for node in users if node.morph_weights is None for t in _on_node(node, path)]
        carried: Camera | Light | None = None
        if kind == "cameras" and users and re.fullmatch(_CAMERA, path):
            carried = users[0].camera
        elif kind == "lights" and users and path in _LIGHT:
            carried = users[0].light
        name = path.rpartition("/")[2]
        return [PropertyTarget((carried, name), _LIGHT.get(path, 1))] if carried else []

    @functools.cached_property
    def _users(self) -> dict[tuple[str, int], list[Node]]:
        found: dict[tuple[str, int], list[Node]] = {}
        for record, node in zip(self._root.children("nodes", "node"), self._nodes, strict=False):
            holders = (record, record, record.extension(LIGHTS))
            keys = {"meshes": "mesh", "cameras": "camera", "lights": "light"}
            for holder, (kind, key) in zip(holders, keys.items(), strict=True):
                if holder and key in holder:
                    found.setdefault((kind, holder.integer(key)), []).append(node)
        return found


def _on_node(node: Node, path: str) -> list[Target]:
    if path == f"extensions/{visibility.NAME}/visible" and node.visibility:
        return [PropertyTarget((node.visibility, "visible"), 1)]
    if not (match := re.fullmatch(_NODE, path)):
        return []
    return [NodeTarget(node, match[1]) if match[1] else NodeTarget(node, "weights", int(match[2]))]


def material_value(definition: Json, path: str) -> Vector | None:
    """What a definition has at a path, or the default. It gains any extension that it lacks."""
    if not (place := _place(definition, path)):
        return None
    group, key, default = place
    value = group.get(key, default)
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def set_material_value(definition: Json, path: str, value: Vector) -> None:
    place = _place(definition, path)
    assert place
    group, key, _ = place
    group[key] = list(value) if len(value) > 1 else value[0]


def _place(definition: Json, path: str) -> tuple[Json, str, Vector] | None:
    if not (match := re.fullmatch(_MATERIAL, path)):
        return None
    core, extension, texture, within, key = match.groups()
    default = (_UV_DEFAULTS if within == UV_TRANSFORM else _DEFAULTS).get(key)
    if not default or (extension and extension not in materials.EXTENSIONS):
        return None
    group = definition[core] if core else definition
    if extension:
        group = definition["extensions"].setdefault(extension, {})
        if key == "specularFactor" and extension.endswith("Glossiness"):
            default = default * 3
    if texture and not (group := group.get(texture)):
        return None
    if within == UV_TRANSFORM:
        group = group.setdefault("extensions", {}).setdefault(materials.TRANSFORM, {})
    return group, key, default
