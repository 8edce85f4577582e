"""What a material takes from the mesh that it is on, beyond its shape and its normals.

Only the nodes that are listed here are known to look alike on a simplified mesh.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import bpy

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
} | {"NodeReroute", "GeometryNodeMenuSwitch"}
# These use generated coordinates unless they are given others.
_PROCEDURAL = {
    f"ShaderNodeTex{name}"
    for name in ("Brick", "Checker", "Gabor", "Gradient", "Magic", "Noise", "Voronoi", "Wave")
}
_OF_EACH_TRIANGLE = ("Parametric", "Pointiness", "Random Per Island", "Tangent")
_MIRROR_ROUGHNESS = 0.15  # below it, a reflection magnifies the least change of a normal

RENDERED = ""  # in place of a name: whichever UV map or colour attribute is the rendered one


@dataclass
class Needs:
    uv_maps: set[str] = field(default_factory=set)
    colors: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)  # of any kind
    generated_coordinates: bool = False
    full_detail: str = ""  # what it does that needs that, if anything


def needs_of(material: bpy.types.Material) -> Needs:
    needs = Needs()
    for node in material.node_tree.nodes if material.node_tree else ():
        if node.bl_idname == "ShaderNodeOutputMaterial":
            if node.inputs["Displacement"].is_linked and material.displacement_method != "BUMP":
                needs.full_detail = "displaces it"
            if node.inputs["Volume"].is_linked:
                needs.full_detail = "fills it with a volume"
    for node, output in _outputs_in_use(material.node_tree):
        _note(node, output, needs)
    return needs


def _outputs_in_use(tree: bpy.types.NodeTree | None) -> Iterator[tuple[bpy.types.Node, str]]:
    """Yield each node that leads to an output, with the name of its socket, also inside groups."""
    feeding: dict[str, list[bpy.types.NodeLink]] = defaultdict(list)
    for link in tree.links if tree else ():
        feeding[link.to_node.name].append(link)
    pending = [node for node in (tree.nodes if tree else ()) if not len(node.outputs)]
    seen = {node.name for node in pending}
    for node in pending:  # the list grows as it is walked
        yield from _outputs_in_use(getattr(node, "node_tree", None))
        for link in feeding[node.name]:
            source = link.from_node
            if not (source.mute or source.bl_idname in ("ShaderNodeGroup", "NodeGroupInput")):
                yield source, link.from_socket.name
            if source.name not in seen:
                seen.add(source.name)
                pending.append(source)


def _note(node: bpy.types.Node, output: str, needs: Needs) -> None:
    has_vector = "Vector" in node.inputs and _is_given(node.inputs["Vector"])
    if node.bl_idname in _PROCEDURAL:
        needs.generated_coordinates |= not has_vector
    elif node.bl_idname not in _SAFE_NODES:
        needs.full_detail = f"has a {node.bl_label} node"
    elif isinstance(node, bpy.types.ShaderNodeNewGeometry) and output in _OF_EACH_TRIANGLE:
        needs.full_detail = f"reads {output}"
    elif isinstance(node, bpy.types.ShaderNodeTexCoord):
        needs.generated_coordinates |= output == "Generated"
        needs.uv_maps |= {RENDERED} if output == "UV" else set()
    elif isinstance(node, bpy.types.ShaderNodeTexImage) and not has_vector:
        needs.uv_maps.add(RENDERED)
    elif isinstance(node, bpy.types.ShaderNodeUVMap | bpy.types.ShaderNodeNormalMap):
        needs.uv_maps.add(node.uv_map)
    elif isinstance(node, bpy.types.ShaderNodeVertexColor):
        needs.colors.add(node.layer_name)
    elif isinstance(node, bpy.types.ShaderNodeAttribute) and node.attribute_type == "GEOMETRY":
        needs.attributes.add(node.attribute_name)
    elif _may_exceed(node, "Transmission Weight", 0):
        needs.full_detail = "refracts"
    elif _is_mirror(node):
        needs.full_detail = "is a mirror"


def _is_given(socket: bpy.types.NodeSocket) -> bool:
    """Tell whether an input has a source. One from a group's input may end there, unconnected."""
    links = socket.links if socket.is_linked else ()
    return any(not (link.is_muted or link.from_node.type == "GROUP_INPUT") for link in links)


def _may_exceed(node: bpy.types.Node, name: str, value: float) -> bool:
    socket: bpy.types.NodeSocket | None = node.inputs.get(name)
    return bool(socket and (socket.is_linked or getattr(socket, "default_value", 0) > value))


def _is_mirror(node: bpy.types.Node) -> bool:
    is_glossy = node.bl_idname in ("ShaderNodeBsdfAnisotropic", "ShaderNodeBsdfMetallic")
    is_metal = is_glossy or _may_exceed(node, "Metallic", 0.5)
    return is_metal and not _may_exceed(node, "Roughness", _MIRROR_ROUGHNESS)
