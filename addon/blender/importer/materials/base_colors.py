"""Let materials be copies of one another although their base colours differ.

The stock importer builds the first with a colour that nothing else has. Wherever that is found in
the result, each material then gets its real one.
"""

import math
from dataclasses import replace

import bpy

from ....common.records import Json
from ....model.scene import Material
from ...data.scratch_data import updates_confined

_GROUP, _FACTOR = "pbrMetallicRoughness", "baseColorFactor"
_WHITE = [1.0, 1.0, 1.0]  # for which the stock importer leaves nodes out
_MARK = [0.3141, 0.5926, 0.8979]


def color_of(material: Material) -> list[float]:
    return list(material.definition.get(_GROUP, {}).get(_FACTOR, _WHITE)[:3])


def marked_definition(material: Material) -> Json:
    """Return the material's definition with the mark in place of any base colour but white."""
    definition = material.definition
    if color_of(material) == _WHITE:
        return definition
    factors = definition[_GROUP]
    return definition | {_GROUP: factors | {_FACTOR: [*_MARK, *factors[_FACTOR][3:]]}}


def marked(material: Material) -> Material:
    return replace(material, definition=marked_definition(material))


def replace_marks(built: dict[Material, bpy.types.Material]) -> None:
    """Give their own base colours to new materials that were built with the mark."""
    with updates_confined():
        for material, made in built.items():
            color, nodes = color_of(material), made.node_tree.nodes
            _replace_mark(made, "diffuse_color", color)
            for socket in (each for node in nodes for each in node.inputs if each.type == "RGBA"):
                _replace_mark(socket, "default_value", color)


def _replace_mark(holder: object, name: str, color: list[float]) -> None:
    *held, alpha = getattr(holder, name)
    if math.dist(held, _MARK) < 1e-6:
        setattr(holder, name, (*color, alpha))
