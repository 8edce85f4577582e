"""Geometry Nodes that show loose vertices as points, instance an object, or show view detail."""

import functools
from collections.abc import Callable, Mapping
from typing import cast

import bpy
import numpy as np

from ...model.clouds import POINT_GROWTH, Cloud
from ...model.geometry import POSITION, Attribute, Geometry
from ...model.scene import Instances
from .. import compat
from .view_modifier import POINTS as POINTS

INSTANCER = "Meshopt Instances"


class Modifiers:
    """Each node group is made once for an import, when it is first needed."""

    def add_points(
        self, obj: bpy.types.Object, cloud: Cloud, material: bpy.types.Material | None
    ) -> None:
        group = self._mixed_points if cloud.mixed else self._only_points
        _add(obj, POINTS, group, {"Radius": cloud.radius, "Material": material})

    def add_instancer(self, obj: bpy.types.Object, prototype: bpy.types.Object) -> None:
        _add(obj, INSTANCER, self._instancer, {"Object": prototype})

    @functools.cached_property
    def _only_points(self) -> bpy.types.NodeTree:
        return _points_group(mixed=False)

    @functools.cached_property
    def _mixed_points(self) -> bpy.types.NodeTree:
        return _points_group(mixed=True)

    @functools.cached_property
    def _instancer(self) -> bpy.types.NodeTree:
        group = _Group(INSTANCER, Object="NodeSocketObject")
        prototype = group.node("ObjectInfo", {"Object": group.given["Object"], "As Instance": True})
        rotation = group.node("InputNamedAttribute", {"Name": "rotation"}, data_type="QUATERNION")
        scale = group.node("InputNamedAttribute", {"Name": "scale"}, data_type="FLOAT_VECTOR")
        inputs = {
            "Points": group.given["Geometry"],
            "Instance": prototype["Geometry"],
            "Rotation": rotation["Attribute"],
            "Scale": scale["Attribute"],
        }
        return group.finish(group.node("InstanceOnPoints", inputs)[0])


def points_inputs(obj: bpy.types.Object) -> dict[str, object]:
    """Those of the modifier that shows its loose vertices, if it has one that is on."""
    modifier = cast(bpy.types.NodesModifier | None, obj.modifiers.get(POINTS))
    if not (modifier and modifier.node_group and modifier.show_viewport):
        return {}
    names = {"Radius", "Material"}.intersection(modifier.node_group.interface.items_tree.keys())
    return {name: compat.modifier_input(modifier, name) for name in sorted(names)}


def copy_points(source: bpy.types.Object, target: bpy.types.Object) -> None:
    """Make the target show its loose vertices as the source does."""
    if inputs := points_inputs(source):
        modifier = cast(bpy.types.NodesModifier, source.modifiers[POINTS])
        _add(target, POINTS, modifier.node_group, inputs)


def instance_points(instances: Instances) -> Geometry:
    """A vertex for each instance, with the attributes that the instancer reads."""
    kinds = {1: "FLOAT", 2: "FLOAT2", 3: "FLOAT_VECTOR", 4: "FLOAT_COLOR", 16: "FLOAT4X4"}
    columns = {POSITION: instances.translation, "scale": instances.scale} | instances.attributes
    attributes = {
        name: Attribute("INT", "POINT", rows)
        if rows.dtype.kind == "i"
        else Attribute(kinds[rows.shape[1]], "POINT", rows.clip(-3e38, 3e38))
        for name, rows in columns.items()
    }
    attributes["rotation"] = Attribute("QUATERNION", "POINT", instances.rotation)
    return Geometry(attributes, np.empty(0, np.int32))


def _add(
    obj: bpy.types.Object, name: str, group: bpy.types.NodeTree, inputs: Mapping[str, object]
) -> None:
    modifier = cast(bpy.types.NodesModifier, obj.modifiers.new(name, "NODES"))
    modifier.node_group = group
    for socket, value in inputs.items():
        if value is not None:
            compat.set_modifier_input(modifier, socket, value)


def _points_group(mixed: bool) -> bpy.types.NodeTree:
    group = _Group(POINTS, Radius="NodeSocketFloat", Material="NodeSocketMaterial")
    mesh, rest = group.given["Geometry"], None
    if mixed:
        connected = group.node("InputMeshVertexNeighbors", {})["Vertex Count"]
        rest, mesh = group.node("SeparateGeometry", {"Geometry": mesh, "Selection": connected})
    growth = group.node("InputNamedAttribute", {"Name": POINT_GROWTH})["Attribute"]
    radius = group.multiply_add(growth, group.given["Radius"], group.given["Radius"])
    points = group.node("MeshToPoints", {"Mesh": mesh, "Radius": radius})[0]
    result = group.node("SetMaterial", {"Geometry": points, "Material": group.given["Material"]})[0]
    if rest:
        joined = group.node("JoinGeometry", {"Geometry": rest})[0]
        group.tree.links.new(result, joined.node.inputs[0])
        result = joined
    return group.finish(result)


def view_detail_group(name: str, mark: str) -> bpy.types.NodeTree:
    """Instances a collection, with the object's own mesh or in its place.

    Blender takes an object's dimensions from its mesh alone. So what is left of that is the faces
    of its box, each shrunk to a point, with the attribute `mark`.
    """
    group = _Group(name, Parts="NodeSocketCollection", Proxy="NodeSocketBool")
    proxy = group.given["Geometry"]
    box = group.node("BoundBox", {"Geometry": proxy})[0]
    sides = group.node("SplitEdges", {"Mesh": box})[0]
    points = group.node("ScaleElements", {"Geometry": sides, "Scale": 0})[0]
    marked = group.node("StoreNamedAttribute", {"Geometry": points, "Name": mark})[0]
    choice = {"Switch": group.given["Proxy"], "False": marked, "True": proxy}
    own = group.node("Switch", choice, input_type="GEOMETRY")[0]
    parts = group.node("CollectionInfo", {"Collection": group.given["Parts"]})[0]
    joined = group.node("JoinGeometry", {"Geometry": own})[0]
    group.tree.links.new(parts, joined.node.inputs[0])
    return group.finish(joined)


class _Group:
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
        self, kind: str, inputs: Mapping[str, object], **settings: str
    ) -> bpy.types.NodeOutputs:
        """Add a node, link or set its inputs, and return its outputs."""
        node = self._new(f"GeometryNode{kind}")
        for setting, choice in settings.items():
            setattr(node, setting, choice)
        for name, value in inputs.items():
            if isinstance(value, bpy.types.NodeSocket):
                self.tree.links.new(value, node.inputs[name])
            else:
                node.inputs[name].default_value = value  # type: ignore[attr-defined]
        return node.outputs

    def multiply_add(self, *operands: bpy.types.NodeSocket) -> bpy.types.NodeSocket:
        node = cast(bpy.types.ShaderNodeMath, self._new("ShaderNodeMath"))
        node.operation = "MULTIPLY_ADD"
        for operand, socket in zip(operands, node.inputs, strict=True):
            self.tree.links.new(operand, socket)
        return node.outputs[0]

    def finish(self, result: bpy.types.NodeSocket) -> bpy.types.NodeTree:
        self.tree.links.new(result, self._new("NodeGroupOutput").inputs[0])
        return self.tree

    def _new(self, kind: str) -> bpy.types.Node:
        place = len(self.tree.nodes)
        node = self.tree.nodes.new(kind)
        node.location = (200 * place, -120 * (place % 3))
        return node
