"""The nodes that draw an emitter's particles from a table, each with the object for its level.

Blender draws no particles of an object whose nodes make instances. These instances have the IDs
that the particles had, and so their random values. At any other frame there are none.
"""

from typing import NamedTuple

import bpy
import numpy as np

from ....common.arrays import Array
from ...data import stand_ins
from ...data.node_groups import Group
from ..uses.particles import Particles
from .table_nodes import attribute, compare, geometry_of, sample, write_table

_KIND, _MATRIX, _FRAME = ".meshopt_kind", ".meshopt_matrix", ".meshopt_frame"  # attributes


class Kind(NamedTuple):
    """The particles of one system that draw one object."""

    system: int
    obj: bpy.types.Object


def fill_table(table: bpy.types.Object, particles: Particles, kinds: Array) -> None:
    """Write the particles, given the index of each one's kind."""
    columns = {
        "id": particles.numbers,
        _KIND: kinds,
        _MATRIX: particles.matrices,
        _FRAME: np.full(len(kinds), particles.frame),
    }
    write_table(table, columns)


def new_group(table: bpy.types.Object, kinds: list[Kind]) -> bpy.types.NodeTree:
    group = Group(stand_ins.NAME)
    given, rows = group.given["Geometry"], geometry_of(group, table)
    systems: dict[int, list[bpy.types.NodeSocket]] = {}
    for number, (system, obj) in enumerate(kinds):
        inputs = {
            "Points": rows,
            "Selection": compare(group, attribute(group, _KIND), "EQUAL", number),
            "Instance": group.node("ObjectInfo", {"Object": obj, "As Instance": True})["Geometry"],
            "Pick Instance": True,  # which adds no level to the IDs
        }
        systems.setdefault(system, []).append(group.node("InstanceOnPoints", inputs)[0])

    drawn = [given]
    for system, instances in systems.items():
        matrices = attribute(group, _MATRIX, "FLOAT4X4")
        inputs = {"Instances": group.join(instances), "Transform": matrices}
        placed = group.node("SetInstanceTransform", inputs)[0]
        nested = group.node("GeometryToInstance", {"Geometry": placed})[0]
        number_socket = group.node("Switch", {"False": system}, input_type="INT")[0]
        drawn.append(group.node("SetID", {"Geometry": nested, "ID": number_socket})[0])

    frame = sample(group, rows, "POINT", attribute(group, _FRAME, "FLOAT"), 0, "FLOAT")
    inputs = {"A": frame, "B": group.node("InputSceneTime", {})["Frame"]}
    is_now = group.node("FunctionNodeCompare", inputs, operation="EQUAL")[0]
    inputs = {"Switch": is_now, "False": given, "True": group.join(drawn)}
    return group.finish(group.node("Switch", inputs, input_type="GEOMETRY")[0])
