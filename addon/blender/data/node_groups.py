"""Write a Geometry Nodes group as code."""

from collections.abc import Callable, Iterable, Mapping
from typing import cast

import bpy


class Group:
    """A modifier's node group, laid out from left to right as it is written."""

    def __init__(self, name: str, **inputs: str) -> None:
        self.tree = cast(
            bpy.types.GeometryNodeTree, bpy.data.node_groups.new(name, "GeometryNodeTree")
        )
        self.tree.is_modifier = True
        new_socket: Callable[..., object] = self.tree.interface.new_socket
        new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
        for label, kind in {"Geometry": "NodeSocketGeometry", **inputs}.items():
            new_socket(label, socket_type=kind)
        self.given = self._new("NodeGroupInput").outputs

    def node(
        self, kind: str, inputs: Mapping[str, object] | Mapping[int, object], **settings: str
    ) -> bpy.types.NodeOutputs:
        """Add a node, link or set its inputs, and return its outputs."""
        is_whole_name = kind.startswith(("ShaderNode", "FunctionNode"))
        node = self._new(kind if is_whole_name else f"GeometryNode{kind}")
        for setting, choice in settings.items():
            setattr(node, setting, choice)
        for name, value in inputs.items():
            if isinstance(value, bpy.types.NodeSocket):
                self.tree.links.new(value, node.inputs[name])
            else:
                node.inputs[name].default_value = value  # type: ignore[attr-defined]
        return node.outputs

    def join(self, geometries: Iterable[bpy.types.NodeSocket]) -> bpy.types.NodeSocket:
        """Add a Join Geometry node, and return its result."""
        node = self._new("GeometryNodeJoinGeometry")
        for geometry in geometries:
            self.tree.links.new(geometry, node.inputs[0])
        return node.outputs[0]

    def math(self, operation: str, *operands: bpy.types.NodeSocket | float) -> bpy.types.NodeSocket:
        """Add a Math node, and return its result."""
        return self.node("ShaderNodeMath", dict(enumerate(operands)), operation=operation)[0]

    def finish(self, result: bpy.types.NodeSocket) -> bpy.types.NodeTree:
        self.tree.links.new(result, self._new("NodeGroupOutput").inputs[0])
        return self.tree

    def _new(self, kind: str) -> bpy.types.Node:
        place = len(self.tree.nodes)
        node = self.tree.nodes.new(kind)
        node.location = (200 * place, -120 * (place % 3))
        return node
