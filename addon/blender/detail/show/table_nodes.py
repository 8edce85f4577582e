"""Hand arrays to Geometry Nodes as a *table*: a hidden object with a vertex for each row."""

from collections.abc import Mapping

import bpy
import numpy as np

from ....common.arrays import Array
from ...data import attributes, stand_ins
from ...data.cached_meshes import mesh_of
from ...data.node_groups import Group

Socket = bpy.types.NodeSocket


def new_table() -> bpy.types.Object:
    return bpy.data.objects.new(stand_ins.NAME, bpy.data.meshes.new(stand_ins.NAME))


def write_table(table: bpy.types.Object, columns: Mapping[str, Array]) -> None:
    """Replace a table's rows. A column has integers, floats or 4x4 matrices."""
    mesh = mesh_of(table)
    mesh.clear_geometry()
    mesh.vertices.add(len(next(iter(columns.values()))))
    for name, values in columns.items():
        if values.ndim == 3:  # Blender stores a matrix column by column
            kind, values = "FLOAT4X4", values.transpose(0, 2, 1)
        else:
            kind = "INT" if values.dtype.kind == "i" else "FLOAT"
        exact = np.ascontiguousarray(values, np.int32 if kind == "INT" else np.float32)
        attributes.write(mesh, name, kind, "POINT", exact)
    mesh.update_tag()


def geometry_of(group: Group, obj: bpy.types.Object) -> Socket:
    return group.node("ObjectInfo", {"Object": obj})["Geometry"]


def attribute(group: Group, name: str, data_type: str = "INT") -> Socket:
    return group.node("InputNamedAttribute", {"Name": name}, data_type=data_type)["Attribute"]


def sample(
    group: Group,
    geometry: Socket,
    domain: str,
    value: Socket,
    index: Socket | int,
    data_type: str = "INT",
) -> Socket:
    inputs = {"Geometry": geometry, "Value": value, "Index": index}
    return group.node("SampleIndex", inputs, data_type=data_type, domain=domain)["Value"]


def compare(group: Group, one: Socket, operation: str, other: Socket | int) -> Socket:
    """Compare two integers."""
    return group.node(
        "FunctionNodeCompare", {"A": one, "B": other}, data_type="INT", operation=operation
    )[0]
