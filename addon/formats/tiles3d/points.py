"""pnts: a point cloud."""

import functools
from dataclasses import replace

import numpy as np

from ...codec import draco
from ...common.arrays import Array
from ...common.errors import Report
from ...common.records import Record
from ...model.color import byte_colors
from ...model.geometry import FLAT, MATERIAL, NORMAL, POSITION, Attribute, Geometry, Mapping
from ...model.names import Namespace
from ...model.passes.recentre import far_offset
from ...model.scene import Mesh, Node, Scene
from ...model.transform import Transform
from ..gltf.feature_values import ids_in, with_values
from ..scans.attributes import measurements, vertex_color_slot
from .batch_table import BatchTable
from .feature_table import BATCH_ID, FeatureTable, Tile

_DRACO = "3DTILES_draco_point_compression"
_DRACO_WIDTHS = {"POSITION": 3, "NORMAL": 3, "RGB": 3, "RGBA": 4, "BATCH_ID": 1}
_COLORS = ("RGBA", "RGB", "RGB565", "CONSTANT_RGBA")  # in order of precedence
_SAMPLE = 256  # points that tell where the tile lies


def read_points(tile: Tile, name: str, report: Report) -> Scene:
    table = tile.features
    if not (count := table.count_of("POINTS_LENGTH")):
        return Scene([])
    if extension := table.record.extension(_DRACO):
        table = _decoded(table, extension, count)
    first, scale, offset = table.positions(min(count, _SAMPLE))
    shift = far_offset(first * scale)
    mapping = Mapping((0, 1, 2), tuple(scale.tolist()), tuple((-shift).tolist()))
    mesh = Mesh(name, functools.partial(_load, table, count, mapping), 0, point_slot=0)
    if values := tile.batch_table:
        mesh = mesh.changed(functools.partial(_with_batch_table, values, table, report))
    if any(semantic in table for semantic in _COLORS):
        mesh.slots = (vertex_color_slot(),)
    return Scene([Node(name, transform=Transform.of(offset + shift), mesh=mesh)])


def _decoded(table: FeatureTable, extension: Record, count: int) -> FeatureTable:
    start, size = extension.integer("byteOffset"), extension.integer("byteLength")
    stream = draco.decode(table.binary.part(start, size, "the Draco stream")[:])
    ids = extension.child("properties")
    found = {n: stream.rows(ids.integer(n), n, w) for n, w in _DRACO_WIDTHS.items() if n in ids}
    if any(len(rows) != count for rows in found.values()):
        extension.fail(f"its stream does not have the tile's {count:,} points.")
    return replace(table, decoded=found)


def _load(table: FeatureTable, count: int, mapping: Mapping) -> Geometry:
    attributes = {POSITION: Attribute("FLOAT_VECTOR", "POINT", table.positions(count)[0], mapping)}
    if (normals := table.directions("NORMAL", "NORMAL_OCT16P", count, "u1")) is not None:
        attributes[NORMAL] = Attribute("NORMAL", "POINT", normals, Mapping.scaling(3))
    if semantic := next((semantic for semantic in _COLORS if semantic in table), None):
        attributes["Color"] = byte_colors(_colors(table, semantic, count), "POINT")
    if "BATCH_ID" in table:
        attributes[BATCH_ID] = Attribute("INT", "POINT", table.batch_ids(count))
    return Geometry(attributes, np.empty(0, np.int32))


def _with_batch_table(
    values: BatchTable, table: FeatureTable, report: Report, geometry: Geometry
) -> Geometry:
    """Add a batch table's values: by feature if the points have ids, and else as attributes."""
    if ids := ids_in(geometry, BATCH_ID):
        count = table.count_of("BATCH_LENGTH") if "BATCH_LENGTH" in table else ids[-1] + 1
        return with_values(geometry, values.columns(count, report), ids)
    names, count = Namespace(POSITION, "Color", MATERIAL, FLAT), geometry.vertex_count
    if table.record.extension(_DRACO):  # which may hold them too
        report.skip("the batch tables of compressed points")
        return geometry
    for name, rows in values.properties(count, report).items():
        if not isinstance(rows, np.ndarray):
            if len(rows) != count or not all(
                isinstance(v, int | float) and abs(v) < 2**63 for v in rows
            ):
                report.skip(f"the points' property {name}")
                continue
            rows = np.array(rows)[:, None]
        for number, column in enumerate(rows.T):
            label = names.claim(name.lstrip(".") + f"_{number}" * (rows.shape[1] > 1))
            geometry.attributes |= measurements(label, column, "POINT", geometry.metadata, report)
    return geometry


def _colors(table: FeatureTable, semantic: str, count: int) -> Array:
    if semantic == "CONSTANT_RGBA":
        return np.tile(table.vector(semantic, "u1", 4).clip(0, 255).astype(np.uint8), (count, 1))
    if semantic != "RGB565":
        return table.rows(semantic, count, "u1", len(semantic))
    whites = np.array([31, 63, 31])
    channels = table.rows(semantic, count, "u2", 1) >> np.array([11, 5, 0]) & whites
    colors: Array = np.rint(channels * (255 / whites)).astype(np.uint8)
    return colors
