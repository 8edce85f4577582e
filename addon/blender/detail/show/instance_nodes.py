"""The nodes that take each of an object's instances from its stand-in at the right level.

A stand-in runs the same nodes on the same input, so its instances differ only in their detail.
They keep their order, their IDs and their attributes, and a table that is out of date can only
choose the wrong detail.
"""

from collections.abc import Mapping

import bpy

from ....lod.buckets import FINEST
from ...data import stand_ins
from ...data.node_groups import Group
from ..plan import InstanceLevels
from .table_nodes import Socket, attribute, compare, geometry_of, sample, write_table

_KEY, _LEVEL, _ORDER = ".meshopt_key", ".meshopt_level", ".meshopt_order"  # attributes


def fill_table(table: bpy.types.Object, instances: InstanceLevels) -> None:
    write_table(table, {_KEY: instances.ids, _LEVEL: instances.levels})


def new_group(
    table: bpy.types.Object, versions: Mapping[int, bpy.types.Object]
) -> bpy.types.NodeTree:
    """Make the node group for an object with this table, and these stand-ins by level."""
    group = Group(stand_ins.NAME)
    given, index = group.given["Geometry"], group.node("InputIndex", {})[0]
    levelled = _store(group, given, _LEVEL, _looked_up(group, table))
    level = sample(group, levelled, "INSTANCE", attribute(group, _LEVEL), index)
    sources = {FINEST: given} | {
        number: group.node("SeparateComponents", {"Geometry": geometry_of(group, obj)})["Instances"]
        for number, obj in versions.items()
    }
    kept = []
    for number, source in sources.items():
        inputs = {
            "Geometry": _store(group, source, _ORDER, index),
            "Selection": compare(group, level, "NOT_EQUAL", number),
        }
        kept.append(group.node("DeleteGeometry", inputs, domain="INSTANCE")[0])
    inputs = {"Geometry": group.join(kept), "Sort Weight": attribute(group, _ORDER)}
    return group.finish(group.node("SortElements", inputs, domain="INSTANCE")[0])


def _looked_up(group: Group, table: bpy.types.Object) -> Socket:
    """Return each instance's level in the table, or the finest if it is not there.

    An instance is found by its ID, by which motion blur follows it too. Blender renumbers one
    that repeats an earlier ID, so that is found by its index, if the table has all the instances.
    """
    rows, key = geometry_of(group, table), attribute(group, _KEY)
    id_, index = group.node("InputID", {})[0], group.node("InputIndex", {})[0]

    def place_of(number: Socket) -> Socket:
        return group.node("FunctionNodeRandomValue", {"ID": number}, data_type="FLOAT_VECTOR")[
            "Value"
        ]

    def level_if(is_found: Socket, row: Socket) -> Socket:
        level = sample(group, rows, "POINT", attribute(group, _LEVEL), row)
        return _switch(group, is_found, level, FINEST)

    spread = group.node("SetPosition", {"Geometry": rows, "Position": place_of(key)})[0]
    row = group.node("SampleNearest", {"Geometry": spread, "Sample Position": place_of(id_)})[0]
    by_id = level_if(compare(group, sample(group, rows, "POINT", key, row), "EQUAL", id_), row)

    given = {"Geometry": group.given["Geometry"]}
    instance_count = group.node("AttributeDomainSize", given, component="INSTANCES")
    row_count = group.node("AttributeDomainSize", {"Geometry": rows})["Point Count"]
    is_complete = compare(group, instance_count["Instance Count"], "EQUAL", row_count)
    inputs = {"Value": 1, "Group ID": id_}
    repeats = group.node("AccumulateField", inputs, data_type="INT", domain="INSTANCE")["Trailing"]
    return _switch(group, repeats, level_if(is_complete, index), by_id)


def _store(group: Group, geometry: Socket, name: str, value: Socket) -> Socket:
    inputs = {"Geometry": geometry, "Name": name, "Value": value}
    return group.node("StoreNamedAttribute", inputs, data_type="INT", domain="INSTANCE")[0]


def _switch(group: Group, condition: Socket, if_true: Socket, if_false: Socket | int) -> Socket:
    inputs = {"Switch": condition, "True": if_true, "False": if_false}
    return group.node("Switch", inputs, input_type="INT")[0]
