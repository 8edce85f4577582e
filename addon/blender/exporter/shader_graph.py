"""Questions about a material's nodes that Blender's own exporter does not answer."""

from collections.abc import Iterator
from typing import NamedTuple

import bpy

from ...model.scene import TintFactor

_COLOR_INPUTS = {
    "BSDF_PRINCIPLED": "Base Color",
    **dict.fromkeys(("BSDF_DIFFUSE", "EMISSION", "BACKGROUND"), "Color"),
}
_CUT_OUT = {"ROUND", "LESS_THAN", "GREATER_THAN", "SUBTRACT"}  # how an alpha mask is built


class _Socket(NamedTuple):
    socket: bpy.types.NodeSocket
    groups: tuple[bpy.types.Node, ...] = ()  # the group nodes that it lies inside, outermost first

    @property
    def node(self) -> bpy.types.Node:
        return self.socket.node

    def input(self, key: str | int) -> "_Socket":
        """Return an input of the same node. Of those with one name, only one is in use."""
        inputs = self.node.inputs
        named = (each for each in inputs if each.name == key and each.enabled)
        return _Socket(inputs[key] if isinstance(key, int) else next(named), self.groups)

    def source(self) -> "_Socket | None":
        """Return the output that feeds this input, past reroutes, groups and muted nodes."""
        links = [link for link in self.socket.links if not link.is_muted]
        if not links:
            return None
        node, output, groups = links[0].from_node, links[0].from_socket, self.groups
        if node.mute or node.type == "REROUTE":
            passed = [link.from_socket for link in node.internal_links if link.to_socket == output]
            passed = node.inputs[:] if node.type == "REROUTE" else passed
        elif node.type == "GROUP_INPUT" and groups:
            passed, groups = _matching(groups[-1].inputs[:], output), groups[:-1]
        elif tree := getattr(node, "node_tree", None):
            ends = [n for n in tree.nodes if n.type == "GROUP_OUTPUT" and n.is_active_output]
            passed, groups = _matching(ends[0].inputs[:] if ends else [], output), (*groups, node)
        else:
            return _Socket(output, groups)
        return _Socket(passed[0], groups).source() if passed else None


def _matching(
    sockets: list[bpy.types.NodeSocket], other: bpy.types.NodeSocket
) -> list[bpy.types.NodeSocket]:
    return [socket for socket in sockets if socket.identifier == other.identifier]


def nodes_in(tree: bpy.types.NodeTree | None) -> Iterator[bpy.types.Node]:
    """Yield the tree's nodes, and those inside its groups."""
    for node in tree.nodes if tree else ():
        yield node
        yield from nodes_in(getattr(node, "node_tree", None))


def uv_map_of(image_node: bpy.types.Node) -> str:
    """Return the name of the UV map that it reads, which is empty for the default."""
    source = _Socket(image_node.inputs["Vector"]).source()
    return (
        getattr(source.node, "uv_map", "") or getattr(source.node, "attribute_name", "")
        if source
        else ""
    )


def tint_of(material: bpy.types.Material) -> tuple[TintFactor, ...]:
    """Return the attributes that multiply the base colour and the alpha."""
    tree = material.node_tree
    outputs = (tree.get_output_node(target) for target in ("EEVEE", "CYCLES")) if tree else ()
    if not (output := next(filter(None, outputs), None)):
        return ()
    colors, alphas = list[_Socket](), list[_Socket]()
    for socket, is_alpha in _surface_inputs(_Socket(output.inputs["Surface"])):
        (alphas if is_alpha else colors).append(socket)
    principled = [socket for socket in colors if socket.node.type == "BSDF_PRINCIPLED"]
    return (
        *(factor for socket in (principled or colors)[:1] for factor in _factors(socket, False)),
        *(factor for socket in alphas for factor in _factors(socket, True)),
    )


def _surface_inputs(shader: _Socket) -> Iterator[tuple[_Socket, bool]]:
    """Yield the inputs that give a shader its colour or its alpha, and which of the two."""
    if not (source := shader.source()):
        return
    kind = source.node.type
    if source.socket.type != "SHADER":
        yield shader, False
    elif kind in _COLOR_INPUTS:
        yield source.input(_COLOR_INPUTS[kind]), False
        if kind == "BSDF_PRINCIPLED":
            yield source.input("Alpha"), True
    elif kind in ("MIX_SHADER", "ADD_SHADER"):
        first = source.input(-2).source()
        if kind == "MIX_SHADER" and first and first.node.type == "BSDF_TRANSPARENT":
            yield source.input(0), True
        yield from _surface_inputs(source.input(-2))
        yield from _surface_inputs(source.input(-1))


def _factors(socket: _Socket, is_alpha: bool, channel: str = "rgb") -> Iterator[TintFactor]:
    """Yield the attributes that the input's value is a product of."""
    if not (source := socket.source()):
        return
    if socket.socket.type == "VALUE" and source.socket.type != "VALUE" and channel == "rgb":
        channel = "gray"
    node, output = source.node, source.socket
    operation = getattr(node, "operation", None) or getattr(node, "blend_type", None)
    if isinstance(node, bpy.types.ShaderNodeVertexColor):
        yield TintFactor(node.layer_name, "a" if output.name == "Alpha" else channel, is_alpha)
    elif isinstance(node, bpy.types.ShaderNodeAttribute) and node.attribute_type == "GEOMETRY":
        channel = "a" if output.name == "Alpha" else "mean" if output.type == "VALUE" else channel
        yield TintFactor(node.attribute_name, channel, is_alpha)
    elif node.type == "SEPARATE_COLOR" and node.mode == "RGB":  # type: ignore[attr-defined]
        yield from _factors(source.input(0), is_alpha, output.name[0].lower())
    elif node.type == "RGBTOBW":
        yield from _factors(source.input(0), is_alpha, "gray")
    elif node.type in ("MATH", "VECT_MATH") and operation == "MULTIPLY":
        yield from (f for n in (0, 1) for f in _factors(source.input(n), is_alpha, channel))
    elif node.type == "MATH" and is_alpha and operation in _CUT_OUT:
        yield from _factors(source.input(int(operation == "SUBTRACT")), is_alpha, channel)
    elif node.type in ("MIX", "MIX_RGB") and output.type == "RGBA":
        mix, first, second = (_Socket(s, source.groups) for s in node.inputs if s.enabled)
        given = mix.socket.default_value  # type: ignore[attr-defined]
        strength = None if mix.source() else min(max(given, 0), 1)
        if operation == "MULTIPLY" or strength == 0:
            yield from _factors(first, is_alpha, channel)
        if strength and (operation == "MULTIPLY" or (operation, strength) == ("MIX", 1)):
            for factor in _factors(second, is_alpha, channel):
                yield factor._replace(strength=factor.strength * strength)
