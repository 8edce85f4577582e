"""The attributes of the instances that Geometry Nodes make, which a depsgraph does not list."""

from contextlib import ExitStack
from typing import NamedTuple

import bpy
import numpy as np

from ....common.arrays import Array
from ....formats.gltf.custom_attributes import RESERVED_BY_INSTANCES
from ....model.color import srgb_to_linear
from ....model.geometry import MATERIAL, PACKED_NORMAL, POSITION
from ... import compat
from ...data import attributes
from ...data.cached_meshes import mesh_of
from ...data.scratch_scenes import scratch_depsgraph
from .geometry import Drawn, is_exported

Columns = dict[str, Array]  # by name, a row for each instance
_PLACE_OR_SHADE = {POSITION, MATERIAL, PACKED_NORMAL, *RESERVED_BY_INSTANCES}
# The others, such as UVs and flags, mostly come unasked from the surface that was scattered on.
_KINDS = {
    "INT",
    "INT8",
    "INT16_2D",
    "INT32_2D",
    "FLOAT",
    "FLOAT_VECTOR",
    "FLOAT_COLOR",
    "BYTE_COLOR",
}


class Table(NamedTuple):
    """The attributes of an object's outermost instances."""

    columns: Columns
    ids: Array  # by which a depsgraph knows each, unless it repeats an earlier one

    def rows_of(self, ids: Array) -> Array:
        """Return the row of each of these, which are in Blender's order, or -1 if it has none."""
        known, firsts = np.unique(self.ids, return_index=True)
        places = np.searchsorted(known, ids).clip(max=len(known) - 1)
        rows = np.where(known[places] == ids, firsts[places], -1)
        # Blender makes up another id for each repeat.
        repeats = np.setdiff1d(np.arange(len(self.ids)), firsts)
        _, seen, which = np.unique(ids[rows < 0], return_index=True, return_inverse=True)
        if len(seen) == len(repeats):
            rows[rows < 0] = repeats[np.argsort(np.argsort(seen))[which]]
        return rows


def tables_of(
    owners: list[bpy.types.Object], depsgraph: bpy.types.Depsgraph
) -> dict[bpy.types.Object, Table]:
    """Read the table of each that has instances."""
    if compat.HAS_GEOMETRY_SETS:
        sets = {obj: obj.evaluated_get(depsgraph).evaluated_geometry() for obj in owners}
        tables = {obj: _table(each.instances_pointcloud()) for obj, each in sets.items()}
    else:
        tables = _tables_from_vertices(owners, depsgraph.scene) if owners else {}
    return {obj: table for obj, table in tables.items() if len(table.ids)}


def _table(points: Drawn | None) -> Table:
    columns, count = {}, 0
    for each in points.attributes if points else ():
        name, kind = each.name, each.data_type
        if name == POSITION:
            count = len(each.data)  # type: ignore[attr-defined]
        is_wanted = kind in _KINDS or (name[:1] == "_" and kind not in ("STRING", "FLOAT4X4"))
        if is_wanted and is_exported(name) and name not in _PLACE_OR_SHADE:
            rows = np.nan_to_num(attributes.read(each))
            if kind == "BYTE_COLOR":
                rows[:, :3] = srgb_to_linear(rows[:, :3])
            columns[name] = rows if rows.dtype.kind == "f" else rows.astype(np.int64)
    ids = columns.get("id", np.empty(0))
    return Table(columns, ids[:, 0] if ids.dtype.kind == "i" else np.arange(count))


def _tables_from_vertices(
    owners: list[bpy.types.Object], scene: bpy.types.Scene
) -> dict[bpy.types.Object, Table]:
    """Have temporary objects turn the instances into vertices, whose attributes can be read."""
    with ExitStack() as undo:
        made: list[bpy.types.ID] = []
        undo.callback(bpy.data.batch_remove, made)
        readers = {}
        for owner in owners:
            made.append(mesh := bpy.data.meshes.new("Meshopt glTF scratch"))
            made.append(reader := bpy.data.objects.new(mesh.name, mesh))
            made.append(tree := bpy.data.node_groups.new(mesh.name, "GeometryNodeTree"))
            _read_instances_of(owner, tree)
            reader.modifiers.new("Vertices", "NODES").node_group = tree  # type: ignore[attr-defined]
            readers[owner] = reader
        depsgraph = undo.enter_context(scratch_depsgraph(scene, set(readers.values())))
        return {o: _table(mesh_of(each.evaluated_get(depsgraph))) for o, each in readers.items()}


def _read_instances_of(owner: bpy.types.Object, tree: bpy.types.NodeTree) -> None:
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")  # type: ignore[arg-type]
    kinds = ("ObjectInfo", "InstancesToPoints", "PointsToVertices")
    info, points, vertices = (tree.nodes.new(f"GeometryNode{kind}") for kind in kinds)
    info.inputs["Object"].default_value = owner  # type: ignore[attr-defined]
    tree.links.new(info.outputs["Geometry"], points.inputs[0])
    tree.links.new(points.outputs[0], vertices.inputs[0])
    tree.links.new(vertices.outputs[0], tree.nodes.new("NodeGroupOutput").inputs[0])
