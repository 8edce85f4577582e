"""Choose what a cloud's points are coloured by: their own colours, intensity, height or class.

The choice and its ranges are inputs of the modifier that draws the points. The mesh is untouched.
"""

from typing import NamedTuple, Self, cast

import bpy
import numpy as np

from ...common.arrays import Array
from ...model.clouds import Cloud, spelling_of
from ...model.color import srgb_to_linear
from .. import compat
from .node_groups import Group

CHOICES = ("COLOR", "INTENSITY", "HEIGHT", "CLASSIFICATION")
CHOICE, MATERIAL = "Color By", "Scale Material"
INPUTS = {
    CHOICE: "NodeSocketInt",  # a place in CHOICES
    "Intensity Min": "NodeSocketFloat",
    "Intensity Max": "NodeSocketFloat",
    "Height Min": "NodeSocketFloat",
    "Height Max": "NodeSocketFloat",
    "Up": "NodeSocketVector",  # in the object's space
    "Intensity": "NodeSocketString",  # the names of the attributes
    "Classification": "NodeSocketString",
    MATERIAL: "NodeSocketMaterial",
}
_SHOWN = "point_color"  # the attribute that the modifier makes for that material
_MATERIAL_NAME = "Point Scale"
# The stops of each scale, in sRGB.
_GRAYS = (0x1A1A1A, 0x909090, 0xFFFFFF)
_HEIGHTS = (0x30358C, 0x1F8AC0, 0x3DB873, 0xE6D84A, 0xE8772E, 0xB8232B)
_CLASSES = (  # by the numbers of the LAS specification. Higher ones go round again.
    *(0x9A9A9A, 0xBDBDBD),  # never classified, unclassified
    0xA6763F,  # ground
    *(0x9FD66B, 0x4FB04A, 0x1E6F32),  # low, medium and high vegetation
    *(0xE0503A, 0xFF3FD0, 0xF5E6A3, 0x2F7FE0),  # building, low noise, key point, water
    *(0x6B4A7A, 0x505058, 0xE8E070),  # rail, road, overlap
    *(0xF2C230, 0xFF9A1F, 0x8A4BD6, 0x40D8D8),  # guard wire, conductor, tower, insulator
    *(0x6F8FB0, 0xC0208A, 0xD98FB0, 0x70552F),  # bridge, high noise, overhead, ignored ground
    *(0xF0F8FF, 0x2A9A8A),  # snow, temporal exclusion
)


class Ranges(NamedTuple):
    """What the ends of the scales stand for. Clouds that lie side by side share these."""

    heights: tuple[float, float]  # in the world
    intensities: tuple[float, float]

    @classmethod
    def of(cls, placed: list[tuple[Cloud, Array]]) -> Self:
        """Span clouds, each with its world matrix."""
        heights = np.array([np.add(c.heights(world[2, :3]), world[2, 3]) for c, world in placed])
        strengths = [cloud.intensities for cloud, _ in placed if np.ptp(cloud.intensities)]
        return cls(_span(heights), _span(np.array(strengths or [(0, 1)])))

    def inputs(self, mesh: bpy.types.Mesh, world: Array) -> dict[str, object]:
        """Return the modifier's inputs, other than the choice, for one of the clouds."""
        names = mesh.attributes.keys()
        numbers = [*self.intensities, *(height - world[2, 3] for height in self.heights)]
        *ends, x, y, z = np.nan_to_num([*numbers, *world[2, :3]]).clip(-3e38, 3e38).tolist()
        return dict(zip(list(INPUTS)[1:5], ends, strict=True)) | {
            "Up": (x, y, z),
            "Intensity": spelling_of("intensity", names),
            "Classification": spelling_of("classification", names),
        }


def _span(ranges: Array) -> tuple[float, float]:
    return float(ranges.min()), float(ranges.max())


def usual_choice(mesh: bpy.types.Mesh, cloud: Cloud, has_own_look: bool) -> str:
    """Choose a cloud's own colours or material, or else its intensity, or else its height."""
    if has_own_look or mesh.color_attributes:
        return "COLOR"
    return "INTENSITY" if np.ptp(cloud.intensities) else "HEIGHT"


def choice_inputs(choice: str) -> dict[str, object]:
    """Return the modifier's inputs that make it show one of CHOICES."""
    return {CHOICE: CHOICES.index(choice), MATERIAL: None if choice == "COLOR" else _material()}


def _material() -> bpy.types.Material:
    """Return the material that shows the scales, which all clouds of a file share."""
    found: bpy.types.Material | None = bpy.data.materials.get((_MATERIAL_NAME, None))
    nodes = found.node_tree.nodes if found and found.node_tree else ()
    if any(getattr(node, "attribute_name", "") == _SHOWN for node in nodes):
        return found
    made = compat.new_node_material(_MATERIAL_NAME)
    shader = next(node for node in made.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
    colors = cast(bpy.types.ShaderNodeAttribute, made.node_tree.nodes.new("ShaderNodeAttribute"))
    colors.attribute_name, colors.location = _SHOWN, (shader.location.x - 220, shader.location.y)
    made.node_tree.links.new(colors.outputs["Color"], shader.inputs["Base Color"])
    shader.inputs["Roughness"].default_value = 1  # type: ignore[attr-defined]
    return made


def add_nodes(group: Group, points: bpy.types.NodeSocket) -> bpy.types.NodeSocket:
    """Add the nodes that colour the points and give them a material. Return the result."""
    given = group.given
    choice = cast(bpy.types.NodeTreeInterfaceSocketInt, group.tree.interface.items_tree[CHOICE])
    choice.min_value, choice.max_value = 0, len(CHOICES) - 1
    choice.description = "0 is the points' own look, 1 intensity, 2 height and 3 classification"
    intensity, classes = (
        group.node("InputNamedAttribute", {"Name": given[name]})["Attribute"]
        for name in ("Intensity", "Classification")
    )
    dot = {0: group.node("InputPosition", {})[0], 1: given["Up"]}
    height = group.node("ShaderNodeVectorMath", dot, operation="DOT_PRODUCT")["Value"]
    middle = group.math("MULTIPLY_ADD", classes, 1 / len(_CLASSES), 0.5 / len(_CLASSES))
    shown = _ramp(group, group.math("FRACT", middle), _CLASSES, is_stepped=True)
    for name, value, stops in (("Height", height, _HEIGHTS), ("Intensity", intensity, _GRAYS)):
        ends = {0: value, 1: given[f"{name} Min"], 2: given[f"{name} Max"]}
        colors = _ramp(group, group.node("ShaderNodeMapRange", ends)[0], stops)
        is_chosen = group.math("COMPARE", given[CHOICE], CHOICES.index(name.upper()), 0.5)
        options = {"Switch": is_chosen, "False": shown, "True": colors}
        shown = group.node("Switch", options, input_type="RGBA")[0]
    stored = {"Geometry": points, "Name": _SHOWN, "Value": shown}
    colored = group.node("StoreNamedAttribute", stored, data_type="FLOAT_COLOR")[0]
    own_look, scale = (
        group.node("SetMaterial", {"Geometry": geometry, "Material": given[material]})[0]
        for geometry, material in ((points, "Material"), (colored, MATERIAL))
    )
    options = {"Switch": given[CHOICE], "False": own_look, "True": scale}
    return group.node("Switch", options, input_type="GEOMETRY")[0]


def _ramp(
    group: Group, factor: bpy.types.NodeSocket, stops: tuple[int, ...], is_stepped: bool = False
) -> bpy.types.NodeSocket:
    colors = group.node("ShaderNodeValToRGB", {0: factor})[0]
    ramp = cast(bpy.types.ShaderNodeValToRGB, colors.node).color_ramp
    ramp.interpolation = "CONSTANT" if is_stepped else "LINEAR"
    ramp.elements.remove(ramp.elements[1])
    for number, code in enumerate(stops):
        stop = (
            ramp.elements.new(number / (len(stops) - (not is_stepped)))
            if number
            else ramp.elements[0]
        )
        stop.color = srgb_to_linear(np.array([*code.to_bytes(3), 255]) / 255).tolist()
    return colors
