"""How a material reads its images: at which coordinates, and what it makes of their values.

Only what is listed here is understood. Any other node, before or after an image, makes the lookup
one that needs the original.
"""

from typing import NamedTuple, cast

import bpy
import numpy as np
from mathutils import Euler, Matrix

from ....common.arrays import Array
from .shader_graph import Link, Node, ShaderGraph

# The inputs to which shading is proportional, so that the mean colour gives the mean light.
_COLORS = {
    ("BSDF_PRINCIPLED", "Base Color"),
    ("BSDF_PRINCIPLED", "Emission Color"),
    *((kind, "Color") for kind in ("BSDF_DIFFUSE", "BSDF_TRANSLUCENT", "EMISSION", "BACKGROUND")),
}
# Those with which it changes gradually.
_FACTORS = {"Roughness", "Metallic", "Alpha", "Specular IOR Level", "Coat Weight", "Coat Roughness"}
_MASKS = {"Alpha", "Metallic", "Emission Strength", "Strength"}  # they weigh a colour input
_NONLINEAR_LAYERS = ("Subsurface Weight", "Transmission Weight")  # in their base colour
_SHADER_SUMS = ("MIX_SHADER", "ADD_SHADER")
_CONTINUOUS_TYPES = {"RGBA", "VECTOR", "VALUE", "SHADER"}
_GRADUAL_ERROR = 0.02  # of a factor between 0 and 1
_NORMAL_ERROR = 0.04  # of a normal map's values, on the roughest surface
_SHARPEST_HIGHLIGHT = 0.1  # roughness squared; the error allowed falls no further


class Coordinates(NamedTuple):
    uv_map: str  # empty for the one that the mesh renders with
    matrix: Array  # (4, 4), from that map to the image
    is_clamped: bool = False  # the image's border is stretched over all that lies outside it


class Tolerance(NamedTuple):
    """What may be done to an image's values without changing the picture."""

    averages: bool  # they may be replaced with their mean as light, however much they vary
    error: float  # or they may be off by this much

    @classmethod
    def strictest(cls, tolerances: list["Tolerance"]) -> "Tolerance":
        errors = (tolerance.error for tolerance in tolerances)
        return cls(all(each.averages for each in tolerances), min(errors, default=1.0))


_EXACT = Tolerance(False, 0.0)
_GRADUAL = Tolerance(False, _GRADUAL_ERROR)
_LINEAR = Tolerance(True, _GRADUAL_ERROR)


class Lookup(NamedTuple):
    image: bpy.types.Image
    coordinates: Coordinates | None  # None if they are not understood
    color: Tolerance
    alpha_error: float


def lookups_of(material: bpy.types.Material | None, depsgraph: bpy.types.Depsgraph) -> list[Lookup]:
    """Return each use of an image that has a say in the material's look, at the current frame."""
    tree = material.evaluated_get(depsgraph).node_tree if material else None
    if not tree:
        return []
    graph = ShaderGraph(tree)
    links = [link for inputs in graph.inputs.values() for link in inputs if link.source]
    is_displaced = any(link.input.name == "Displacement" for link in links)  # and so stretched
    masks = {node for link in filter(_is_mask, links) for node in graph.upstream(link)}
    patterns = {node for node in masks if node.kind.startswith("TEX_") and node.kind != "TEX_COORD"}
    found = []
    for node in graph.inputs:
        if image := getattr(node.data, "image", None):
            color, alpha = (_tolerance_after(graph, node, name) for name in ("Color", "Alpha"))
            # A mean ignores how another texture weighs each colour. Its own alpha is measured.
            color = color._replace(averages=color.averages and patterns <= {node})
            coordinates = None if is_displaced else _coordinates_of_image(graph, node)
            found.append(
                Lookup(image.original, coordinates, color, min(alpha.error, _GRADUAL_ERROR))
            )
    return found


def _is_mask(link: Link) -> bool:
    is_weight = link.target.kind == "MIX_SHADER" and link.input.type == "VALUE"
    return is_weight or link.input.name in _MASKS


def _coordinates_of_image(graph: ShaderGraph, node: Node) -> Coordinates | None:
    texture = cast(bpy.types.ShaderNodeTexImage, node.data)
    if node.kind != "TEX_IMAGE" or texture.projection != "FLAT":
        return None
    if texture.interpolation not in ("Linear", "Closest") or _has_own_mapping(texture):
        return None
    link = graph.input(node, "Vector")
    found = Coordinates("", np.eye(4)) if link.socket == link.input else _coordinates(graph, link)
    return found and found._replace(is_clamped=texture.extension == "EXTEND")


def _has_own_mapping(texture: bpy.types.ShaderNodeTexImage) -> bool:
    """Tell whether the Texture Mapping panel in the node editor's sidebar was used."""
    mapping = texture.texture_mapping
    is_moved = any(mapping.translation[:] + mapping.rotation[:]) or mapping.scale[:] != (1, 1, 1)
    axes = mapping.mapping_x, mapping.mapping_y
    return is_moved or mapping.use_min or mapping.use_max or axes != ("X", "Y")


def _coordinates(graph: ShaderGraph, link: Link) -> Coordinates | None:
    node = link.source
    if not node or link.types != {"VECTOR"} or getattr(node.data, "from_instancer", False):
        return None
    if node.kind == "UVMAP" or (node.kind, link.socket.name) == ("TEX_COORD", "UV"):
        return Coordinates(getattr(node.data, "uv_map", ""), np.eye(4))
    if node.kind == "MAPPING" and (matrix := _mapping_matrix(graph, node)) is not None:
        before = _coordinates(graph, graph.input(node, "Vector"))
        return before and before._replace(matrix=matrix @ before.matrix)
    return None


def _mapping_matrix(graph: ShaderGraph, node: Node) -> Array | None:
    values = {link.input.name: link.constant() for link in graph.inputs[node]}
    location, rotation, scale = (
        values.get("Location", np.zeros(3)),
        values["Rotation"],
        values["Scale"],
    )
    kind = cast(bpy.types.ShaderNodeMapping, node.data).vector_type
    if location is None or rotation is None or scale is None or kind == "NORMAL":
        return None
    matrix = Matrix.LocRotScale(location.tolist(), Euler(rotation.tolist()), scale.tolist())
    if kind == "TEXTURE":
        return np.array(matrix.inverted_safe(), float) if scale.all() else None
    return np.array(matrix, float)


def _tolerance_after(graph: ShaderGraph, node: Node, output: str | None = None) -> Tolerance:
    """Return what all readers of a node's output tolerate, or those of all its outputs."""
    links = (link for link in graph.outputs[node] if output in (None, link.socket.name))
    return Tolerance.strictest([_tolerance_of(graph, link) for link in links])


def _tolerance_of(graph: ShaderGraph, link: Link) -> Tolerance:
    node, name = link.target, link.input.name
    if not link.types <= _CONTINUOUS_TYPES:
        return _EXACT
    if (node.kind, name) == ("OUTPUT_MATERIAL", "Surface"):
        return _LINEAR
    if node.kind == "NORMAL_MAP" and name == "Color":
        return _tolerance_of_normal_map(graph, node)
    if node.kind in _SHADER_SUMS:
        here = _LINEAR if link.input.type == "SHADER" else _GRADUAL
    elif (node.kind, name) in _COLORS:
        layers = (each for each in graph.inputs[node] if each.input.name in _NONLINEAR_LAYERS)
        here = _LINEAR if all(layer.constant() == 0 for layer in layers) else _GRADUAL
    elif node.kind == "BSDF_PRINCIPLED" and name in _FACTORS:
        here = _GRADUAL
    elif _is_scaled_only(graph, link):
        here = _LINEAR
    else:
        return _EXACT
    return Tolerance.strictest([here, _tolerance_after(graph, node)])


def _is_scaled_only(graph: ShaderGraph, link: Link) -> bool:
    """Tell whether a node takes the value apart, or tints it with something that has no pattern."""
    node = link.target
    if node.kind == "SEPARATE_COLOR":
        return bool(cast(bpy.types.ShaderNodeSeparateColor, node.data).mode == "RGB")
    others = (other for other in graph.inputs[node] if other.input != link.input)
    is_operand = link.input.name != "Factor"
    return _is_product(node) and is_operand and all(_is_tint(graph, other) for other in others)


def _is_product(node: Node) -> bool:
    if node.kind == "MIX":
        return cast(bpy.types.ShaderNodeMix, node.data).blend_type in ("MULTIPLY", "MIX")
    return node.kind == "MATH" and cast(bpy.types.ShaderNodeMath, node.data).operation == "MULTIPLY"


def _is_tint(graph: ShaderGraph, link: Link) -> bool:
    if not (node := link.source):
        value = link.constant()
        return value is not None and bool(((value >= 0) & (value <= 1)).all())
    if _is_product(node):
        return all(_is_tint(graph, earlier) for earlier in graph.inputs[node])
    return node.kind in ("VERTEX_COLOR", "RGB")


def _tolerance_of_normal_map(graph: ShaderGraph, node: Node) -> Tolerance:
    """Allow a tilt that is small beside the width of the surface's highlights."""
    strength, tolerances = graph.input(node, "Strength").constant(), []
    for link in graph.outputs[node]:
        shader = link.target
        is_surface = shader.kind in ("BSDF_PRINCIPLED", "BSDF_DIFFUSE")
        if strength is None or not is_surface or link.input.name != "Normal":
            return _EXACT
        roughness = graph.input(shader, "Roughness").constant()
        width = 1.0 if shader.kind == "BSDF_DIFFUSE" else min(1.0, float(roughness or 0) ** 2)
        error = _NORMAL_ERROR * max(width, _SHARPEST_HIGHLIGHT) / max(1.0, abs(float(strength)))
        tolerances += [Tolerance(False, error), _tolerance_after(graph, shader)]
    return Tolerance.strictest(tolerances)
