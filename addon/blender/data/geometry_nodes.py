"""Geometry Nodes that show loose vertices as points, instance an object, or show view detail."""

import functools
from collections.abc import Iterable, Mapping
from typing import cast

import bpy
import numpy as np

from ...model.clouds import POINT_GROWTH, Cloud, spelling_of
from ...model.geometry import POSITION, Attribute, Geometry
from ...model.scene import Instances
from .. import compat
from . import attributes, point_colors
from .cached_meshes import mesh_of
from .node_groups import Group
from .point_colors import Ranges
from .view_modifier import POINTS as POINTS

INSTANCER = "Meshopt Instances"


class Modifiers:
    """Each node group is made once for an import, when it is first needed."""

    def __init__(self) -> None:
        self._splats_group = functools.cache(_splats_group)

    def add_points(self, obj: bpy.types.Object, cloud: Cloud, inputs: Mapping[str, object]) -> None:
        if (
            cloud.is_splats and compat.GAUSSIAN_SPLATS
        ):  # with no material, they give their own light
            _add(obj, POINTS, self._splats_group(cloud.mixed), {})
        else:
            _add(obj, POINTS, self.points_group(cloud.mixed), {"Radius": cloud.radius, **inputs})

    def points_group(self, mixed: bool) -> bpy.types.NodeTree:
        return self._mixed_points if mixed else self._only_points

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
        group = Group(INSTANCER, Object="NodeSocketObject")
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
    names = {"Radius", "Material", *point_colors.INPUTS}
    names &= set(modifier.node_group.interface.items_tree.keys())
    inputs = {name: compat.modifier_input(modifier, name) for name in sorted(names)}
    if "Up" in inputs:
        inputs["Up"] = tuple(cast(Iterable[float], inputs["Up"]))
    return inputs


def draws_dots(obj: bpy.types.Object) -> bool:
    """Tell whether it shows its loose vertices as points, and not as splats."""
    return "Radius" in points_inputs(obj)


def color_choice(obj: bpy.types.Object) -> str:
    """Return what a cloud is coloured by, as one of `point_colors.CHOICES`."""
    number = cast(int, points_inputs(obj).get(point_colors.CHOICE, 0))
    return point_colors.CHOICES[min(max(0, number), len(point_colors.CHOICES) - 1)]


def color_choices(obj: bpy.types.Object) -> list[str]:
    """List what a cloud can be coloured by."""
    names = mesh_of(obj).attributes.keys()
    return [
        choice
        for choice in point_colors.CHOICES
        if choice in ("COLOR", "HEIGHT") or spelling_of(choice.lower(), names)
    ]


def color_points(clouds: list[bpy.types.Object], choice: str) -> None:
    """Colour clouds by one of `point_colors.CHOICES`."""
    _renew([obj for obj in clouds if point_colors.CHOICE not in points_inputs(obj)])
    for obj in clouds:
        _set(
            cast(bpy.types.NodesModifier, obj.modifiers[POINTS]), point_colors.choice_inputs(choice)
        )
        obj.update_tag()


def _renew(clouds: list[bpy.types.Object]) -> None:
    """Give today's node group, with fitting ranges, to clouds that an earlier release imported."""
    placed = {obj: (_cloud_in(mesh_of(obj)), np.array(obj.matrix_world)) for obj in clouds}
    modifiers, ranges = Modifiers(), Ranges.of(list(placed.values())) if placed else None
    for obj, (_, world) in placed.items():
        modifier, kept = cast(bpy.types.NodesModifier, obj.modifiers[POINTS]), points_inputs(obj)
        modifier.node_group = modifiers.points_group(mixed=bool(mesh_of(obj).edges))
        _set(modifier, kept | ranges.inputs(mesh_of(obj), world))


def _cloud_in(mesh: bpy.types.Mesh) -> Cloud:
    names = filter(None, (POSITION, spelling_of("intensity", mesh.attributes.keys())))
    found = (mesh.attributes[name] for name in names)
    columns = {a.name: Attribute(a.data_type, a.domain, attributes.peek(a)) for a in found}
    return Cloud.of(Geometry(columns, np.empty(0, np.int32)))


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
        name: Attribute("INT" if rows.shape[1] == 1 else "INT32_2D", "POINT", rows)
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
    _set(modifier, inputs)


def _set(modifier: bpy.types.NodesModifier, inputs: Mapping[str, object]) -> None:
    for socket, value in inputs.items():
        if value is not None:
            compat.set_modifier_input(modifier, socket, value)


def _points_group(mixed: bool) -> bpy.types.NodeTree:
    group = Group(
        POINTS, Radius="NodeSocketFloat", Material="NodeSocketMaterial", **point_colors.INPUTS
    )
    mesh, rest = _loose_vertices(group, mixed)
    growth = group.node("InputNamedAttribute", {"Name": POINT_GROWTH})["Attribute"]
    radius = group.math("MULTIPLY_ADD", growth, group.given["Radius"], group.given["Radius"])
    points = group.node("MeshToPoints", {"Mesh": mesh, "Radius": radius})[0]
    return _finish_with(group, point_colors.add_nodes(group, points), rest)


def _splats_group(mixed: bool) -> bpy.types.NodeTree:
    group = Group("Meshopt Splats", Material="NodeSocketMaterial")
    mesh, rest = _loose_vertices(group, mixed)
    points = group.node("MeshToPoints", {"Mesh": mesh})[0]
    splats = group.node("PointsSetType", {"Points": points, "Type": "3D Gaussian Splat"})[0]
    shaded = group.node("SetMaterial", {"Geometry": splats, "Material": group.given["Material"]})[0]
    return _finish_with(group, shaded, rest)


def _loose_vertices(
    group: Group, mixed: bool
) -> tuple[bpy.types.NodeSocket, bpy.types.NodeSocket | None]:
    """Return the mesh's loose vertices, and the rest of it if it is `mixed` with faces or edges."""
    mesh = group.given["Geometry"]
    if not mixed:
        return mesh, None
    connected = group.node("InputMeshVertexNeighbors", {})["Vertex Count"]
    rest, loose = group.node("SeparateGeometry", {"Geometry": mesh, "Selection": connected})
    return loose, rest


def _finish_with(
    group: Group, cloud: bpy.types.NodeSocket, rest: bpy.types.NodeSocket | None
) -> bpy.types.NodeTree:
    return group.finish(group.join([rest, cloud]) if rest else cloud)


def view_detail_group(name: str, mark: str) -> bpy.types.NodeTree:
    """Instances a collection, with the object's own mesh or in its place.

    Blender takes an object's dimensions from its mesh alone. So what is left of that is the faces
    of its box, each shrunk to a point, whose attribute `mark` has the input Mesh.
    """
    group = Group(name, Parts="NodeSocketCollection", Proxy="NodeSocketBool", Mesh="NodeSocketInt")
    proxy = group.given["Geometry"]
    box = group.node("BoundBox", {"Geometry": proxy})[0]
    sides = group.node("SplitEdges", {"Mesh": box})[0]
    points = group.node("ScaleElements", {"Geometry": sides, "Scale": 0})[0]
    inputs = {"Geometry": points, "Name": mark, "Value": group.given["Mesh"]}
    marked = group.node("StoreNamedAttribute", inputs, data_type="INT")[0]
    choice = {"Switch": group.given["Proxy"], "False": marked, "True": proxy}
    mesh = group.node("Switch", choice, input_type="GEOMETRY")[0]
    parts = group.node("CollectionInfo", {"Collection": group.given["Parts"]})[0]
    return group.finish(group.join([mesh, parts]))
