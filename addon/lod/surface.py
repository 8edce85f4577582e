"""Take a mesh apart: a triangle surface that can be simplified, and the rest, which cannot."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..model.geometry import FLAT, MATERIAL, PACKED_NORMAL, POSITION, Attribute, Geometry
from ..native import kernels
from .columns import ID_BYTES, Column, side_by_side

_LARGEST_COORDINATE = 1e15  # the squares of distances must fit a float
_FEW_VERTICES = 1000
_QUANTIZED_BITS = {"UV": 14, "NORMAL": 10, "FLOAT_COLOR": 10}


@dataclass
class Surface:
    """A *wedge* is a vertex with one set of corner values. Seams are where a vertex has several."""

    columns: list[Column]
    wedges: Array  # the vertex table: a uint8 row each
    triangles: Array  # of wedges
    loose: Array  # rows for the vertices of no face, and those of loose edges
    points: Array  # rows for a point cloud's vertices, which then are not among those

    def positions(self, rows: Array) -> Attribute:
        return self.columns[0].read(rows, ID_BYTES)


def is_within_reach(positions: Array) -> bool:
    return bool(max(positions.max(), -positions.min()) < _LARGEST_COORDINATE)


class Patch(NamedTuple):
    """A group's triangles, with the vertex table that they index."""

    rows: Array  # uint8; each starts with its vertex's number in the source mesh
    triangles: Array
    numbers: Array  # the source's numbers for its original triangles, which come first
    moved: Array | None = None  # positions that replace the rows', or NaN where none does

    @property
    def vertex_ids(self) -> Array:
        return vertex_ids(self.rows)

    def positions(self, column: Column) -> Array:
        stored = column.read(self.rows, ID_BYTES).values()
        return stored if self.moved is None else np.where(np.isnan(self.moved), stored, self.moved)


def vertex_ids(rows: Array) -> Array:
    return rows.view(np.int32)[:, 0]


def is_carried(name: str, domain: str) -> bool:
    """Whether an attribute is at every level. The others come back at full detail only."""
    return name != PACKED_NORMAL and (domain in ("POINT", "CORNER") or name in (MATERIAL, FLAT))


def quantized(geometry: Geometry, position_bits: int) -> Geometry:
    for name, attribute in geometry.attributes.items():
        if bits := position_bits if name == POSITION else _QUANTIZED_BITS.get(attribute.kind):
            geometry.attributes[name] = attribute.quantized(bits)
    return geometry


def carried_attributes(geometry: Geometry) -> dict[str, Attribute]:
    """Return the attributes that are at every level, with the position first."""
    return {POSITION: geometry.attributes[POSITION]} | {
        name: attribute
        for name, attribute in geometry.attributes.items()
        if is_carried(name, attribute.domain)
    }


def vertex_table_width(geometry: Geometry) -> int:
    """Return the bytes in each wedge of the surface that a mesh will have."""
    return ID_BYTES + sum(
        Column.of(*named).padded_size for named in carried_attributes(geometry).items()
    )


def surface_of(geometry: Geometry, has_points: bool) -> Surface:
    carried = carried_attributes(geometry)
    corners, count, loose = geometry.corners, geometry.vertex_count, _loose_vertices(geometry)

    per_corner = {
        name: _per_corner(attribute, geometry)
        for name, attribute in carried.items()
        if attribute.domain != "POINT"
    }
    vertices, wedge_at, own = np.arange(count, dtype=np.int32), corners, {}
    if per_corner:
        first, wedge_at = kernels.distinct_rows(side_by_side([corners, *per_corner.values()]))
        vertices = np.concatenate([corners[first], loose])
        own = {
            name: np.pad(rows[first], ((0, len(loose)), (0, 0)))
            for name, rows in per_corner.items()
        }
    wedges = side_by_side(
        [vertices]
        + [
            own[name] if name in own else (a.take(vertices) if per_corner else a).stored
            for name, a in carried.items()
        ]
    )
    loose_rows = (
        wedges[len(wedges) - len(loose) :]
        if per_corner or len(loose) in (0, count)
        else kernels.gather(wedges, loose)
    )
    triangles = wedge_at if geometry.triangulation is None else wedge_at[geometry.triangulation]
    columns = [Column.of(name, attribute) for name, attribute in carried.items()]
    triangles = np.ascontiguousarray(triangles).reshape(-1, 3)
    if not has_points:
        return Surface(columns, wedges, triangles, loose_rows, loose_rows[:0])
    if not len(geometry.loose_edges):
        return Surface(columns, wedges, triangles, loose_rows[:0], loose_rows)
    is_point = ~np.isin(loose, geometry.loose_edges)
    return Surface(columns, wedges, triangles, loose_rows[~is_point], loose_rows[is_point])


def _loose_vertices(geometry: Geometry) -> Array:
    count, edges = geometry.vertex_count, geometry.loose_edges
    is_worth_a_call = count > _FEW_VERTICES and not len(edges)
    if is_worth_a_call and kernels.is_valid_and_compact(geometry.triangles(), count):
        return np.empty(0, np.int32)
    is_loose = np.ones(count, bool)
    is_loose[geometry.corners], is_loose[edges] = False, True
    return is_loose.nonzero()[0].astype(np.int32)


def _per_corner(attribute: Attribute, geometry: Geometry) -> Array:
    if attribute.domain == "CORNER":
        return attribute.stored
    sizes = geometry.face_sizes()
    return np.repeat(attribute.stored, sizes, axis=0)


def topology_of(geometry: Geometry) -> dict[str, Array]:
    """The int32 tables, if any, that turn the full level's triangles back into the mesh."""
    edges = geometry.edges if geometry.face_starts is None else geometry.all_edges()
    tables = {
        "loose_edges": geometry.loose_edges,
        "face_starts": geometry.face_starts,
        "triangulation": geometry.triangulation,
        "edges": edges and edges.vertices,
        "corner_edges": edges and edges.of_corners,
    }
    return {name: table for name, table in tables.items() if table is not None and len(table)}
