"""What a material takes from the mesh that it is on, beyond its shape and its normals.

Only the nodes that are listed here are known to look alike on a simplified mesh.
"""

from dataclasses import dataclass, field

import bpy

from .shader_graph import Link, Node, ShaderGraph

_SAFE_NODES = {
    f"ShaderNode{name}"
    for name in (
        *("AddShader", "MixShader", "Emission", "Holdout", "ShaderToRGB", "EeveeSpecular"),
        *("BsdfDiffuse", "BsdfSheen", "BsdfToon", "BsdfTranslucent", "BsdfTransparent"),
        *("BsdfPrincipled", "BsdfAnisotropic", "BsdfMetallic", "SubsurfaceScattering"),
        *("Blackbody", "Wavelength", "BrightContrast", "Gamma", "HueSaturation", "Invert"),
        *("Clamp", "MapRange", "Math", "Mix", "MixRGB", "FloatCurve", "RGBCurve", "ValToRGB"),
        *("RGB", "RGBToBW", "Value", "CombineColor", "SeparateColor", "CombineRGB", "SeparateRGB"),
        *("CombineXYZ", "SeparateXYZ", "Mapping", "Normal", "VectorCurve", "VectorMath"),
        *("VectorRotate", "VectorTransform", "Bump", "Displacement", "Fresnel", "LayerWeight"),
        *("CameraData", "LightPath", "ObjectInfo", "ParticleInfo", "AmbientOcclusion"),
        *("NormalMap", "UVMap", "VertexColor", "Attribute", "TexCoord", "NewGeometry"),
        *("TexImage", "TexEnvironment", "TexWhiteNoise"),
    )
} | {"GeometryNodeMenuSwitch"}
# These use generated coordinates unless they are given others.
_PROCEDURAL = {
    f"ShaderNodeTex{name}"
    for name in ("Brick", "Checker", "Gabor", "Gradient", "Magic", "Noise", "Voronoi", "Wave")
}
_OF_EACH_TRIANGLE = {"Parametric", "Pointiness", "Random Per Island", "Tangent"}
_COMPUTED = {"pointiness", "random_per_island"}  # by Cycles, for an Attribute node
# These pass a colour on without making much more of its small errors. So do shaders.
_GENTLE = {
    *("MIX", "MIX_RGB", "HUE_SAT", "BRIGHTCONTRAST", "GAMMA", "INVERT", "CURVE_RGB", "CLAMP"),
    *("RGBTOBW", "SEPARATE_COLOR", "COMBINE_COLOR", "MUTED", "OUTPUT_AOV", "OUTPUT_MATERIAL"),
}
_GLOSSY = ("ShaderNodeBsdfAnisotropic", "ShaderNodeBsdfMetallic")
_MIRROR_ROUGHNESS = 0.15  # below it, a reflection magnifies the least change of a normal

RENDERED = ""  # in place of a name: whichever UV map or colour attribute is the rendered one
ACTIVE = "\0"  # likewise, the one that is being edited


@dataclass
class Needs:
    uv_maps: set[str] = field(default_factory=set)
    colors: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)  # of any kind
    exact_colors: set[str] = field(default_factory=set)  # whose small errors would show
    generated_coordinates: bool = False
    full_detail: str = ""  # what it does that needs that, if anything


def needs_of_scene(scene: bpy.types.Scene) -> Needs:
    """Return what a render takes from every mesh, whatever its materials."""
    needs, shading = Needs(), scene.display.shading
    is_workbench = str(scene.render.engine) == "BLENDER_WORKBENCH"
    if scene.render.use_freestyle:
        needs.full_detail = "draws its edges with Freestyle"
    if any(layer.use_pass_uv for layer in scene.view_layers):
        needs.uv_maps.add(RENDERED)
    if is_workbench and shading.color_type == "VERTEX":
        needs.colors |= {RENDERED, ACTIVE}
    return needs


def needs_of(material: bpy.types.Material) -> Needs:
    needs = Needs()
    graph = ShaderGraph(material.node_tree) if material.node_tree else None
    for node, inputs in graph.inputs.items() if graph else ():
        given = {link.input.name: link for link in inputs}
        if node.kind == "OUTPUT_MATERIAL":
            if _is_linked(given, "Displacement") and material.displacement_method != "BUMP":
                needs.full_detail = "displaces it"
            if _is_linked(given, "Volume"):
                needs.full_detail = "fills it with a volume"
        elif node.kind not in ("MUTED", "OUTPUT_AOV"):
            _note(node.data, given, {link.socket.name for link in graph.outputs[node]}, needs)
            if node.kind in ("VERTEX_COLOR", "ATTRIBUTE") and _is_sharpened(graph, node):
                needs.exact_colors.add(_attribute_read_by(node.data))
    return needs


def _attribute_read_by(node: bpy.types.Node) -> str:
    return str(getattr(node, "layer_name" if node.type == "VERTEX_COLOR" else "attribute_name"))


def _is_sharpened(graph: ShaderGraph, source: Node) -> bool:
    """Tell whether a colour may go through a ramp or a threshold, as a painted mask does."""
    reached = [link.target for link in graph.outputs[source] if link.socket.name != "Alpha"]
    for node in reached:  # the list grows as it is walked
        if not any(output.type == "SHADER" for output in node.data.outputs):
            if node.kind not in _GENTLE:
                return True
            reached += {link.target for link in graph.outputs[node]}.difference(reached)
    return False


def _note(node: bpy.types.Node, inputs: dict[str, Link], outputs: set[str], needs: Needs) -> None:
    """Add what one node needs, given its inputs by name and the names of its outputs in use."""
    if node.bl_idname in _PROCEDURAL:
        needs.generated_coordinates |= not _is_linked(inputs, "Vector")
    elif node.bl_idname not in _SAFE_NODES:
        needs.full_detail = f"has a {node.bl_label} node"
    elif isinstance(node, bpy.types.ShaderNodeNewGeometry) and outputs & _OF_EACH_TRIANGLE:
        needs.full_detail = f"reads {min(outputs & _OF_EACH_TRIANGLE)}"
    elif isinstance(node, bpy.types.ShaderNodeTexCoord):
        needs.generated_coordinates |= "Generated" in outputs
        needs.uv_maps |= {RENDERED} if "UV" in outputs else set()
    elif isinstance(node, bpy.types.ShaderNodeTexImage) and not _is_linked(inputs, "Vector"):
        needs.uv_maps.add(RENDERED)
    elif isinstance(node, bpy.types.ShaderNodeUVMap | bpy.types.ShaderNodeNormalMap):
        needs.uv_maps.add(node.uv_map)
    elif isinstance(node, bpy.types.ShaderNodeVertexColor):
        needs.colors.add(node.layer_name)
    elif isinstance(node, bpy.types.ShaderNodeAttribute) and node.attribute_type == "GEOMETRY":
        _note_attribute(node.attribute_name, needs)
    elif _may_exceed(inputs, "Transmission Weight", 0):
        needs.full_detail = "refracts"
    elif _is_mirror(node, inputs):
        needs.full_detail = "is a mirror"


def _note_attribute(name: str, needs: Needs) -> None:
    needs.attributes.add(name)
    needs.generated_coordinates |= name == "generated"
    needs.uv_maps |= {RENDERED} if name == "uv" else set()
    if name in _COMPUTED:
        needs.full_detail = f"reads {name}"


def _is_mirror(node: bpy.types.Node, inputs: dict[str, Link]) -> bool:
    is_metal = node.bl_idname in _GLOSSY or _may_exceed(inputs, "Metallic", 0.5)
    return is_metal and not _may_exceed(inputs, "Roughness", _MIRROR_ROUGHNESS)


def _is_linked(inputs: dict[str, Link], name: str) -> bool:
    return name in inputs and inputs[name].source is not None


def _may_exceed(inputs: dict[str, Link], name: str, limit: float) -> bool:
    if name not in inputs:
        return False
    value = inputs[name].constant()
    return value is None or bool(value.max() > limit)
