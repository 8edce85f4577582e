"""Rebuild, in a material's copy, common arrangements of nodes that Blender's exporter misreads."""

from collections.abc import Callable

import bpy
import numpy as np

from .shader_graph import Coordinates, Socket, coordinates_of, name_of, surface_of, upstream

# The settings that make a Principled BSDF of each, from the one that tells most of a surface.
_AS_PRINCIPLED = {
    "BSDF_DIFFUSE": {"Roughness": 1.0, "Specular IOR Level": 0.0},
    "BSDF_GLASS": {"Transmission Weight": 1.0},
    "BSDF_METALLIC": {"Metallic": 1.0},
    "BSDF_GLOSSY": {"Metallic": 1.0},
}
_SHARED_INPUTS = {"Color": "Base Color"} | {
    name: name for name in ("Base Color", "Roughness", "IOR", "Normal")
}


def rewired(
    source: bpy.types.Material, copy_of: Callable[[bpy.types.Material], bpy.types.Material]
) -> tuple[bpy.types.Material, list[str]]:
    """Return it, or a copy if it needs changes, and its parts that glTF has no form for."""
    outputs = _outputs(source)
    lacking = [name for each in outputs if (name := _without_form(each))]
    if not (_plain_shader(outputs) or any(fix(each) for each in outputs for fix in _FIXES)):
        return source, lacking
    copy = copy_of(source)
    if shader := _plain_shader(_outputs(copy)):
        _replace_by_principled(shader)
    for fix in _FIXES:
        for change in filter(None, [fix(each) for each in _outputs(copy)]):
            change()
    return copy, lacking


def _outputs(material: bpy.types.Material) -> list[Socket]:
    return upstream(surface) if (surface := surface_of(material)) else []


def _without_form(output: Socket) -> str:
    node = output.node
    if node.type == "BUMP":
        return f"the node {name_of(node)}"
    if node.type == "TEX_IMAGE" and not coordinates_of(output).are_uvs:
        return f"the coordinates of the node {name_of(node)}"
    return ""


def _plain_shader(outputs: list[Socket]) -> Socket | None:
    """Return the shader that is to stand for the surface, if that has no Principled BSDF."""
    by_type = {each.node.type: each for each in reversed(outputs)}
    found = (by_type[kind] for kind in _AS_PRINCIPLED if kind in by_type)
    return None if "BSDF_PRINCIPLED" in by_type else next(found, None)


def _replace_by_principled(shader: Socket) -> None:
    tree, settings = _tree_of(shader), _AS_PRINCIPLED[shader.node.type]
    principled = tree.nodes.new("ShaderNodeBsdfPrincipled")
    for name, value in settings.items():
        principled.inputs[name].default_value = value  # type: ignore[attr-defined]
    for given in (each.socket for each in shader.inputs()):
        if (name := _SHARED_INPUTS.get(given.name)) and name not in settings:
            principled.inputs[name].default_value = given.default_value  # type: ignore[attr-defined]
            _feed_alike(tree, given, principled.inputs[name])
    for target in [link.to_socket for link in shader.socket.links]:
        tree.links.new(principled.outputs[0], target)


Change = Callable[[], None]


def _cut_out_as_alpha(output: Socket) -> Change | None:
    """Take an image that mixes in a Transparent BSDF for the other shader's Alpha."""
    if output.node.type != "MIX_SHADER":
        return None
    factor, *sides = output.inputs()
    clear, shader = (side.source() for side in sides)
    kinds = [each and each.node.type for each in (clear, shader)]
    if kinds != ["BSDF_TRANSPARENT", "BSDF_PRINCIPLED"] or not shader:
        return None
    if not any(each.node.type == "TEX_IMAGE" for each in upstream(factor)):
        return None
    if shader.groups != output.groups or (alpha := shader.input("Alpha")).source():
        return None

    def change() -> None:
        _feed_alike(tree := _tree_of(output), factor.socket, alpha.socket)
        for target in [link.to_socket for link in output.socket.links]:
            tree.links.new(shader.socket, target)

    return change if alpha.default == 1 else None


def _without_bump(output: Socket) -> Change | None:
    """Pass on only a Bump node's normal, or its heights would be written as a normal map."""
    if output.node.type != "BUMP":
        return None

    def change() -> None:
        for link in output.socket.links:
            target, tree = link.to_socket, _tree_of(output)
            tree.links.remove(link)
            _feed_alike(tree, output.node.inputs["Normal"], target)

    return change


def _with_one_mapping(output: Socket) -> Change | None:
    """Give an image a UV Map node and one Mapping node, in place of others that do as much."""
    if output.node.type != "TEX_IMAGE":
        return None
    found = coordinates_of(output)
    return (lambda: _map(output, found)) if found.are_uvs and not found.is_plain else None


def _map(image: Socket, coordinates: Coordinates) -> None:
    tree, ((a, b, u), (c, d, v)) = _tree_of(image), coordinates.matrix.tolist()
    uvs, mapping = map(tree.nodes.new, ("ShaderNodeUVMap", "ShaderNodeMapping"))
    uvs.uv_map = coordinates.uv_map  # type: ignore[attr-defined]
    turn = np.arctan2(c, a)
    scale = (np.hypot(a, c), d * np.cos(turn) - b * np.sin(turn), 1)
    for socket, value in zip(mapping.inputs[1:], ((u, v, 0), (0, 0, turn), scale), strict=True):
        socket.default_value = value  # type: ignore[attr-defined]
    tree.links.new(uvs.outputs[0], mapping.inputs[0])
    tree.links.new(mapping.outputs[0], image.node.inputs["Vector"])


_FIXES = (_cut_out_as_alpha, _without_bump, _with_one_mapping)


def _tree_of(socket: Socket) -> bpy.types.NodeTree:
    return socket.node.id_data  # type: ignore[return-value]


def _feed_alike(
    tree: bpy.types.NodeTree, given: bpy.types.NodeSocket, target: bpy.types.NodeSocket
) -> None:
    for link in given.links:
        tree.links.new(link.from_socket, target)
