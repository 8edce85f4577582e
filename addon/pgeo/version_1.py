"""Read the caches of earlier releases as if this one had written them."""

import struct

import numpy as np

from ..common.arrays import Array
from ..common.errors import UserError
from ..common.records import Record
from ..lod.graph import RUN, WHOLLY, Graph
from ..model.geometry import Geometry
from .meshes import MeshInfo
from .tables import CHUNK, MESH, PAGE, RECORDS, Tables

LAST_FORMAT = 2  # that a release called 1.0 wrote
_FEW_TRIANGLES = 500
_COUNTS = struct.Struct("<8Q")
_TRANSFORM = [("translation", "<f4", 3), ("rotation", "<f4", 4), ("scale", "<f4", 3)]
_OBJECT = np.dtype(
    [
        *((name, "<i4") for name in ("parent", "mesh", "instances", "layer")),
        *_TRANSFORM,
        ("parent_inverse", "<f4", (3, 4)),
    ]
)
_GROUP = np.dtype(
    [
        *((name, "<u4") for name in ("chunk", "vertices", "level")),
        ("error", "<f4"),
        ("centre", "<f4", 3),
        ("radius", "<f4"),
    ]
)
_RECORDS = (_OBJECT, np.dtype(_TRANSFORM), MESH, _GROUP, RUN, CHUNK, PAGE)


def upgrade(front: bytes) -> tuple[Record, Tables]:
    text_size, *counts = _COUNTS.unpack_from(front.ljust(_COUNTS.size))
    sizes = [count * record.itemsize for count, record in zip(counts, _RECORDS, strict=True)]
    if _COUNTS.size + sum(sizes) + text_size != len(front):
        raise UserError("the tables' lengths do not add up to their block's.")
    found, offset = [], _COUNTS.size
    for old, new, count in zip(_RECORDS, RECORDS.values(), counts, strict=True):
        found.append(_widened(np.frombuffer(front, old, count, offset), new))
        offset += count * old.itemsize
    tables = Tables(*found)
    tables.groups["loss"] = tables.groups["error"]
    return _description(Record.parse(front[offset:], "the description")), tables


def complete(description: Record) -> None:
    """Add to a description of either version what the releases called 1.0 did not record."""
    settings, sources = description.child("settings"), description.children("sources", "source")
    if not sources:
        return
    if "reading" in sources[0]:
        images = description.children("images", "image")
        files = (file.data for image in images for file in image.children("files", "image file"))
        sources[0].data["references"] = list(files)
    elif settings.data and sources[0].children("files", "companion file"):
        settings.data["export"] = True  # from a .blend, which Make Proxy never names


def with_estimated_measures(graph: Graph) -> Graph:
    """Estimate what those releases left out: how far borders move, and each group's `change`.

    A collapse moves a border by no more than an edge, so a group is charged its triangles' size.
    One whose triangles are few, or hardly share vertices, is taken for a small part or for leaves.
    """
    groups, triangles = graph.groups.copy(), graph.triangles()
    groups["error"] = np.maximum(groups["error"], graph.triangle_widths())
    is_intricate = (triangles < _FEW_TRIANGLES) | (groups["vertices"] > 1.5 * triangles)
    groups["change"] = np.where(is_intricate & (triangles > 0), WHOLLY, 0)
    return graph._replace(groups=groups)


def numbers_every_level(info: MeshInfo) -> bool:
    """Say whether a mesh's simplified rows have vertex numbers, which then keep them apart."""
    return not info.source_digest


def in_saved_order(geometry: Geometry, numbers: Array) -> Geometry:
    """Sort a cut's vertices by those numbers, as the proxies that release 1.0 saved have them."""
    order = np.argsort(numbers, kind="stable").astype(np.int32)
    return geometry.with_vertices(order, np.argsort(order).astype(np.int32))


def _widened(table: Array, record: np.dtype[np.void]) -> Array:
    wide = np.zeros(len(table), record)
    with np.errstate(invalid="ignore"):
        for name in table.dtype.names or ():
            wide[name] = table[name]
    return wide


def _description(old: Record) -> Record:
    columns = old.data["columns"] = []
    for mesh in old.children("meshes", "mesh"):
        own = [column.data for column in mesh.children("columns", f"{mesh.where}, column")]
        mesh.data["columns"] = list(range(len(columns), len(columns) + len(own)))
        columns += own
    old.data["sources"] = [dict(old.child("companion").data)]
    is_export = "reading" not in old.child("companion")  # there was no Make Proxy
    old.data["settings"] = old.child("settings").data | {"export": is_export}
    return old
