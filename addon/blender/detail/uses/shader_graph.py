"""A material's nodes as a renderer sees them: with no groups or reroutes, and none that is idle."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import bpy
import numpy as np

from ....common.arrays import Array

_OUTPUTS = ("OUTPUT_MATERIAL", "OUTPUT_AOV", "OUTPUT_WORLD")


class Node(NamedTuple):
    """One use of a node. A group that is used twice has each of its nodes twice."""

    data: bpy.types.Node
    groups: tuple[bpy.types.Node, ...] = ()  # that it lies in, outermost first

    @property
    def kind(self) -> str:
        return "MUTED" if self.data.mute else str(self.data.type)


class Link(NamedTuple):
    """Where an input of a node gets its value."""

    target: Node
    input: bpy.types.NodeSocket
    source: Node | None  # None for a constant
    socket: bpy.types.NodeSocket  # the source's output, or the input that holds the constant
    types: frozenset[str]  # of all sockets on the way, to each of which the value is converted

    def constant(self) -> Array | None:
        """Return the value, if it is a constant that arrives as it was typed."""
        if self.source or len(self.types) > 1 or self.socket.node.type == "REROUTE":
            return None
        value = getattr(self.socket, "default_value", None)
        return None if value is None else np.array(value, float)


class ShaderGraph:
    def __init__(self, tree: bpy.types.NodeTree) -> None:
        self.inputs: dict[Node, list[Link]] = {}  # of each node that leads to an output
        self.outputs: dict[Node, list[Link]] = defaultdict(list)
        self._feeders: dict[bpy.types.NodeSocket, bpy.types.NodeSocket] = {}
        pending = [node for node in self._index(tree, ()) if node.data.type in _OUTPUTS]
        while pending:
            if (node := pending.pop()) not in self.inputs:
                sockets = (socket for socket in node.data.inputs if socket.enabled)
                self.inputs[node] = [self._follow(node, socket) for socket in sockets]
                for link in self.inputs[node]:
                    if link.source:
                        self.outputs[link.source].append(link)
                        pending.append(link.source)

    def input(self, node: Node, name: str) -> Link:
        return next(link for link in self.inputs[node] if link.input.name == name)

    def upstream(self, link: Link) -> set[Node]:
        """Return every node that the link's value depends on."""
        found, pending = set(), [link.source]
        while pending:
            if (node := pending.pop()) and node not in found:
                found.add(node)
                pending += [earlier.source for earlier in self.inputs[node]]
        return found

    def _index(
        self, tree: bpy.types.NodeTree, groups: tuple[bpy.types.Node, ...]
    ) -> Iterator[Node]:
        """Note the links of a tree and of its groups, and yield all their nodes."""
        for link in tree.links:
            if link.is_valid and not link.is_muted and link.from_socket.enabled:
                self._feeders[link.to_socket] = link.from_socket
        for node in tree.nodes:
            yield Node(node, groups)
            if inner := getattr(node, "node_tree", None):
                yield from self._index(inner, (*groups, node))

    def _follow(self, target: Node, start: bpy.types.NodeSocket) -> Link:
        socket, groups, types = start, target.groups, {start.type}
        while output := self._feeders.get(socket):
            types.add(output.type)
            source = Node(output.node, groups)
            if not (passage := _passage(source, output)):
                return Link(target, start, source, output, frozenset(types))
            socket, groups = passage
            types.add(socket.type)
        return Link(target, start, None, socket, frozenset(types))


def _passage(
    node: Node, output: bpy.types.NodeSocket
) -> tuple[bpy.types.NodeSocket, tuple[bpy.types.Node, ...]] | None:
    """Return the input whose value an output merely hands on, and the groups that it lies in."""
    groups = node.groups
    if node.kind == "REROUTE":
        return node.data.inputs[0], groups
    if node.kind == "GROUP_INPUT" and groups:
        sockets, groups = groups[-1].inputs[:], groups[:-1]
    elif not node.data.mute and (tree := getattr(node.data, "node_tree", None)):
        exits = (n for n in tree.nodes if n.type == "GROUP_OUTPUT" and n.is_active_output)
        sockets = [socket for exit_ in exits for socket in exit_.inputs]
        groups = (*groups, node.data)
    else:
        return None
    return next(((s, groups) for s in sockets if s.identifier == output.identifier), None)
