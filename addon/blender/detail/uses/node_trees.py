"""Follow objects and collections through Geometry Nodes, to tell drawing them from reading them.

An instance is only drawn if every path from it leads to the output through nodes that are known to
pass instances on unopened.
"""

from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum

import bpy

from ... import compat


class Flow(IntEnum):
    NOWHERE = 0
    TO_OUTPUT = 1
    INTO_NODES = 2


Callers = tuple[bpy.types.Node, ...]  # the group nodes that lead to a tree, outermost first

# The nodes whose first output is what came in, and the inputs for which that holds. None is any.
_PASSING: dict[str, tuple[str, ...] | None] = {
    "NodeReroute": None,
    "GeometryNodeSwitch": None,
    "GeometryNodeIndexSwitch": None,
    "GeometryNodeMenuSwitch": None,
    "GeometryNodeJoinGeometry": None,
    "GeometryNodeGeometryToInstance": None,
    "GeometryNodeTransform": ("Geometry",),
    "GeometryNodeInstanceOnPoints": ("Instance",),
    "GeometryNodeTranslateInstances": ("Instances",),
    "GeometryNodeRotateInstances": ("Instances",),
    "GeometryNodeScaleInstances": ("Instances",),
    "GeometryNodeSetInstanceTransform": ("Instances",),
}
_ON_ONE_DOMAIN = ("GeometryNodeStoreNamedAttribute", "GeometryNodeDeleteGeometry")
_REMEMBERING = ("GeometryNodeSimulationOutput", "GeometryNodeBake")


def remembers_results(tree: bpy.types.NodeTree | None) -> bool:
    """Tell whether a tree has a simulation or a bake, whose results outlast their evaluation."""
    return any(
        node.bl_idname in _REMEMBERING or remembers_results(getattr(node, "node_tree", None))
        for node in (tree.nodes if tree else ())
    )


class NodeModifier:
    """One modifier's tree. `following` is the next such modifier, which gets its output."""

    def __init__(self, modifier: bpy.types.NodesModifier, following: "NodeModifier | None") -> None:
        self._modifier, self._following = modifier, following
        self._links: dict[bpy.types.NodeTree, dict[int, list[bpy.types.NodeLink]]] = {}
        self._flows: dict[tuple[int, Callers], Flow] = {}

    def references(self) -> Iterator[tuple[bpy.types.ID, Flow]]:
        """Yield each object and collection that the modifier names, and where it goes."""
        if tree := self._modifier.node_group:
            for identifier, block in compat.modifier_datablocks(self._modifier).items():
                yield block, self._from_group_input(tree, identifier, ())
            yield from self._named_in(tree, ())

    def _named_in(
        self, tree: bpy.types.NodeTree, callers: Callers
    ) -> Iterator[tuple[bpy.types.ID, Flow]]:
        for node in tree.nodes:
            for socket in node.inputs:
                is_unlinked = socket.type in ("OBJECT", "COLLECTION") and not socket.is_linked
                if is_unlinked and (block := getattr(socket, "default_value", None)):
                    yield block, self._into(node, socket, callers)
            for name in ("object", "collection"):
                if isinstance(block := getattr(node, name, None), bpy.types.ID):
                    yield block, self._out_of(node.outputs[0], callers)
            if group := getattr(node, "node_tree", None):
                yield from self._named_in(group, (*callers, node))

    def _into(self, node: bpy.types.Node, socket: bpy.types.NodeSocket, callers: Callers) -> Flow:
        """Follow what arrives at a node's input."""
        kind = node.bl_idname
        if node.mute:
            passed = (link.to_socket for link in node.internal_links if link.from_socket == socket)
            return max((self._out_of(output, callers) for output in passed), default=Flow.NOWHERE)
        if kind == "GeometryNodeViewer":
            return Flow.NOWHERE
        if kind == "NodeGroupOutput":
            return self._out_of_group(socket.identifier, callers)
        if group := getattr(node, "node_tree", None):
            return self._from_group_input(group, socket.identifier, (*callers, node))
        if kind == "GeometryNodeObjectInfo":
            return self._from_object_info(node, callers)
        inputs = _PASSING.get(kind, ())
        if (
            inputs is None
            or socket.identifier in inputs
            or kind == "GeometryNodeCollectionInfo"
            or (kind in _ON_ONE_DOMAIN and getattr(node, "domain", None) == "INSTANCE")
        ):
            return self._out_of(node.outputs[0], callers)
        return Flow.INTO_NODES

    def _from_object_info(self, node: bpy.types.Node, callers: Callers) -> Flow:
        """Follow an object, which must be taken as an instance or go straight into one."""
        geometry, as_instance = node.outputs["Geometry"], node.inputs["As Instance"]
        is_instance = not as_instance.is_linked and getattr(as_instance, "default_value", False)
        is_instanced_at_once = getattr(node, "transform_space", None) == "ORIGINAL" and all(
            (link.to_node.bl_idname, link.to_socket.identifier)
            == ("GeometryNodeInstanceOnPoints", "Instance")
            for link in self._links_from(geometry)
        )
        flow = self._out_of(geometry, callers)
        return flow if is_instance or is_instanced_at_once or not flow else Flow.INTO_NODES

    def _out_of(self, output: bpy.types.NodeSocket, callers: Callers) -> Flow:
        if (key := (output.as_pointer(), callers)) not in self._flows:
            self._flows[key] = Flow.INTO_NODES  # which stands if the links form a cycle
            links = self._links_from(output)
            flows = (self._into(link.to_node, link.to_socket, callers) for link in links)
            self._flows[key] = max(flows, default=Flow.NOWHERE)
        return self._flows[key]

    def _from_group_input(
        self, tree: bpy.types.NodeTree, identifier: str | None, callers: Callers
    ) -> Flow:
        """Follow one of a group's inputs, or with None the geometry that a modifier is given."""
        flows = (
            self._out_of(output, callers)
            for node in tree.nodes
            if node.bl_idname == "NodeGroupInput"
            for output in node.outputs
            if (output.identifier == identifier if identifier else output.type == "GEOMETRY")
        )
        return max(flows, default=Flow.NOWHERE)

    def _out_of_group(self, identifier: str, callers: Callers) -> Flow:
        if callers:
            outputs = (each for each in callers[-1].outputs if each.identifier == identifier)
            return max((self._out_of(each, callers[:-1]) for each in outputs), default=Flow.NOWHERE)
        if not (following := self._following):
            return Flow.TO_OUTPUT
        tree = following._modifier.node_group
        through = following._from_group_input(tree, None, ()) if tree else Flow.NOWHERE
        return max(through, following._out_of_group(identifier, ()))  # as it may be turned off

    def _links_from(self, output: bpy.types.NodeSocket) -> list[bpy.types.NodeLink]:
        """Look them up in an index, since a socket's own `links` searches the whole tree."""
        tree: bpy.types.NodeTree = output.id_data  # type: ignore[assignment]
        if tree not in self._links:
            self._links[tree] = defaultdict(list)
            for link in tree.links:
                self._links[tree][link.from_socket.as_pointer()].append(link)
        return self._links[tree][output.as_pointer()]
