"""The instances that an import made, as the instances that they were."""

import re
from collections import defaultdict

import bpy
import numpy as np

from ....model.geometry import POSITION
from ....model.scene import TRANSFORM_PATHS, Instances, Mesh, Node, Scene
from ....model.transform import unit_quaternions
from ... import compat
from ...data import attributes
from ...data.cached_meshes import mesh_of
from ...data.geometry_nodes import INSTANCER
from ...data.gltf.origins import origin_of
from ...data.gltf.unsigned import with_source_sign
from .geometry import is_exported

_INSTANCER_NODES = 6
_INTEGERS = ("INT", "INT32_2D")
_COLUMNS = {POSITION: "FLOAT_VECTOR", "rotation": "QUATERNION", "scale": "FLOAT_VECTOR"}


def prototype_of(obj: bpy.types.Object) -> bpy.types.Object | None:
    """The mesh object that it instances, if that is all that its one modifier, ours, does."""
    if len(obj.modifiers) != 1 or obj.type != "MESH" or not obj.modifiers[0].show_viewport:
        return None
    group = getattr(obj.modifiers[0], "node_group", None)
    if not (group and group.name.startswith(INSTANCER) and len(group.nodes) == _INSTANCER_NODES):
        return None
    if mesh_of(obj).shape_keys:
        return None
    kinds = {
        each.name: each.data_type for each in mesh_of(obj).attributes if each.domain == "POINT"
    }
    if not _COLUMNS.items() <= kinds.items():
        return None
    return next((other for other in compat.modifier_objects(obj) if other.type == "MESH"), None)


def instances_on(points: bpy.types.Mesh) -> Instances:
    """The reverse of `instance_points`."""
    translation, rotation, scale = (
        np.nan_to_num(attributes.read(points.attributes[name])).astype(float) for name in _COLUMNS
    )
    origin = origin_of(points)
    custom = {
        each.name: with_source_sign(np.nan_to_num(attributes.read(each)), each.name, origin).astype(
            np.int64 if each.data_type in _INTEGERS else np.float32
        )
        for each in points.attributes
        if each.domain == "POINT" and each.data_type != "STRING"
        if is_exported(each.name) and each.name not in _COLUMNS
    }
    return Instances(translation, unit_quaternions(rotation), scale, custom)


def collapse_instances(scene: Scene, instanced: set[Mesh]) -> None:
    """The reverse of `expand_instances`, for the copies of these meshes that are still no more."""
    children, moving = scene.children(), scene.animated(*TRANSFORM_PATHS, "weights")
    families = defaultdict(list)
    for node in scene.nodes:
        is_plain = not (node in children or node in moving or node.instances or node.deformed_by)
        is_plain &= node.is_hidden == bool(node.parent and node.parent.is_hidden)
        is_copy = (
            node.mesh in instanced
            and node.parent_inverse is None
            and re.search(r"\.\d{3,}$", node.name)
        )
        if is_plain and is_copy and node.parent and (shape := _extras_shape(node)) is not None:
            families[node.parent, node.mesh, shape].append(node)
    gone = set()
    for (parent, mesh, shape), copies in families.items():
        if parent.is_empty and not parent.bone:
            translation, rotation, scale = map(
                np.array, zip(*(copy.transform for copy in copies), strict=True)
            )
            extras = [copy.extras for copy in copies if isinstance(copy.extras, dict)]
            custom = {n: np.array([e[n] for e in extras]).reshape(-1, w) for n, w in shape}
            parent.mesh, parent.instances = mesh, Instances(translation, rotation, scale, custom)
            gone.update(copies)
    scene.nodes = [node for node in scene.nodes if node not in gone]


def _extras_shape(node: Node) -> tuple[tuple[str, int], ...] | None:
    """The name and width of each, if all could be an instance's attributes."""
    extras = node.extras if isinstance(node.extras, dict) else {}
    rows = {name: value if isinstance(value, list) else [value] for name, value in extras.items()}
    fit = all(
        (name[:1] == "_" or list(map(type, row)) == [int])
        and len(row) in (1, 2, 3, 4, 16)
        and all(type(v) in (int, float) for v in row)
        for name, row in rows.items()
    )
    return tuple((name, len(row)) for name, row in rows.items()) if fit else None
