"""Materials that are only a colour, metallic and roughness."""

from typing import cast

import bpy

from ....model.scene import Material
from ... import compat

COLORS = "Color"
_SIMPLE_FACTORS = {"baseColorFactor", "metallicFactor", "roughnessFactor"}
_WHITE = [1.0, 1.0, 1.0, 1.0]


def is_plain(material: Material) -> bool:
    """Whether `plain_material` builds just what the stock importer would."""
    definition = material.definition
    factors = definition.get("pbrMetallicRoughness", {})
    return (
        factors.keys() <= _SIMPLE_FACTORS
        and not any(key.endswith("Texture") for key in definition)
        and not (definition.get("extensions") or any(definition.get("emissiveFactor", ())))
        and definition.get("alphaMode", "OPAQUE") == "OPAQUE"
        and not (material.colored and factors.get("baseColorFactor", _WHITE) != _WHITE)
    )


def plain_material(material: Material) -> bpy.types.Material:
    """Base colour, metallic and roughness. With no definition at all, Blender's default."""
    made = compat.new_node_material(material.name)
    tree = made.node_tree
    shader = next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")
    if material.definition:
        factors = material.definition["pbrMetallicRoughness"]
        color = (*factors.get("baseColorFactor", _WHITE)[:3], 1)
        for socket, viewport_setting, value in (
            ("Base Color", "diffuse_color", color),
            ("Metallic", "metallic", factors.get("metallicFactor", 1)),
            ("Roughness", "roughness", factors.get("roughnessFactor", 1)),
        ):
            shader.inputs[socket].default_value = value  # type: ignore[attr-defined]
            setattr(made, viewport_setting, value)
        made.use_backface_culling = not material.definition["doubleSided"]
    if material.colored:
        colors = cast(bpy.types.ShaderNodeVertexColor, tree.nodes.new("ShaderNodeVertexColor"))
        colors.layer_name = material.attributes.get(COLORS, COLORS)
        colors.location = (shader.location.x - 220, shader.location.y)
        tree.links.new(colors.outputs["Color"], shader.inputs["Base Color"])
    return made
