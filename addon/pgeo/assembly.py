"""Put decoded patches together into a mesh, and make sure that Blender can trust it."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, all_finite, in_range, non_degenerate, start_offsets
from ..common.errors import UserError
from ..lod.columns import ID_BYTES
from ..lod.graph import Graph
from ..lod.surface import Patch, vertex_ids
from ..model.clouds import POINT_GROWTH
from ..model.geometry import NORMAL, POSITION, PROXY_NORMAL, Attribute, Edges, Geometry
from ..native import cache_kernels, kernels
from . import version_1
from .meshes import TOPOLOGY_WIDTHS, MeshInfo

LEVEL = ".level"  # an attribute of faces: 0 for the source's own
_COVERING_RADIUS = 0.9  # in gaps; more than a half, since a point lies anywhere in its cell
_SPLAT_RADIUS = 0.4  # of a dot that stands for a merged splat, whose error exceeds its gaps
_MOST_GROWTH = 1e6

Tables = Callable[[str], Array]


class Inconsistent(UserError):
    """Chunks that are sound by themselves, and do not make a mesh together."""


def require(holds: bool | np.bool_, problem: str) -> None:
    if not holds:
        raise Inconsistent(problem)


class Drawn(NamedTuple):
    """What some runs of a mesh draw."""

    surface: Patch  # their groups' as one, with only their own triangles
    points: Patch
    point_groups: Array
    runs: Array  # a mask


def assemble(
    info: MeshInfo, graph: Graph, cut: Array, drawn: Drawn, table: Tables, with_levels: bool
) -> Geometry:
    """The mesh at a cut: the source, exactly, if every group is open."""
    unleveled, loose_edges = table("loose_vertices"), _integers(table, "loose_edges")
    loose = np.concatenate([drawn.points.rows, unleveled])
    check_loose_edges(unleveled, loose_edges)
    check_columns(info)

    kept: Array | slice = slice(None)
    if cut.all():
        geometry = _source(info, drawn.surface, loose, loose_edges, table)
    else:
        geometry, kept = _simplified(info, drawn.surface, loose, loose_edges)
        if info.point_slot is not None and graph.points()[~cut].any():
            _close_gaps(info, graph, geometry, drawn, graph.point_gaps(cut), len(unleveled))
    if with_levels:
        _add_levels(graph, geometry, drawn.runs, kept)
    return finished(info, geometry)


def assemble_runs(
    info: MeshInfo, graph: Graph, drawn: Drawn, gaps: Array | None, with_levels: bool
) -> Geometry:
    """Only the triangles and the points of some runs."""
    check_columns(info)
    geometry, kept = _simplified(info, drawn.surface, drawn.points.rows, np.empty((0, 2), np.int32))
    if len(drawn.point_groups) and gaps is not None:
        _close_gaps(info, graph, geometry, drawn, gaps, 0)
    if with_levels:
        _add_levels(graph, geometry, drawn.runs, kept)
    return finished(info, geometry)


def _add_levels(graph: Graph, geometry: Geometry, runs: Array, kept: Array | slice) -> None:
    levels = np.repeat(graph.run_levels()[runs], graph.runs["triangles"][runs])[kept]
    stored = levels[: geometry.face_count, None].astype(np.int32)
    geometry.attributes[LEVEL] = Attribute("INT", "FACE", stored)


def check_loose_edges(vertex_rows: Array, edges: Array) -> None:
    if len(edges):
        require(np.isin(edges, vertex_ids(vertex_rows)).all(), "a loose edge has no vertex.")
        require(non_degenerate(edges).all(), "a loose edge joins a vertex to itself.")


def _close_gaps(
    info: MeshInfo, graph: Graph, geometry: Geometry, drawn: Drawn, gaps: Array, following: int
) -> None:
    """Grow the points, which are the geometry's last vertices but for `following` others."""
    groups = drawn.point_groups
    covering = _SPLAT_RADIUS if info.has_splats else _COVERING_RADIUS
    by_group = covering * gaps[groups] / (info.point_radius or np.inf) - 1
    own = np.repeat(by_group.clip(0, _MOST_GROWTH), graph.groups["vertices"][groups])
    growth = np.pad(own, (geometry.vertex_count - len(own) - following, following))
    geometry.attributes[POINT_GROWTH] = Attribute("FLOAT", "POINT", growth[:, None].astype("f4"))


def check_columns(info: MeshInfo) -> None:
    require(all(c.domain != "EDGE" for c in info.carried), "a vertex table has an edge column.")


def finished(info: MeshInfo, geometry: Geometry) -> Geometry:
    geometry.active = dict(info.active)
    for name, attribute in geometry.attributes.items():
        require(all_finite(attribute.stored), f"a value of {name} is not finite.")
    return geometry


def carried(info: MeshInfo, rows: Array) -> dict[str, Attribute]:
    """The columns of the vertex table, with a value for each row."""
    columns = zip(info.carried, info.offsets, strict=False)
    return {column.name: column.read(rows, start) for column, start in columns}


def distribute(
    columns: dict[str, Attribute], geometry: Geometry, vertex_rows: Array, corner_rows: Array
) -> dict[str, Attribute]:
    """The same columns, with a value for each element of their domains."""
    picks = {"POINT": vertex_rows, "CORNER": corner_rows}
    if any(column.domain == "FACE" for column in columns.values()):
        picks["FACE"] = corner_rows[geometry.starts()]
    return {name: column.take(picks[column.domain]) for name, column in columns.items()}


def all_rows(surface: Patch, loose: Array) -> Array:
    return np.concatenate([surface.rows, loose]) if len(loose) else surface.rows


def _moved_positions(info: MeshInfo, surface: Patch, loose: Array) -> Attribute:
    column = info.carried[0]
    values = np.concatenate([surface.positions(column), column.read(loose, ID_BYTES).values()])
    return Attribute(column.kind, column.domain, values)


def _simplified(
    info: MeshInfo, surface: Patch, loose: Array, loose_edges: Array
) -> tuple[Geometry, Array]:
    """A valid triangle mesh, and a mask of the triangles that it has.

    Rows that agree in all that a vertex holds become one, whichever page they come from.
    """
    rows, first_loose = all_rows(surface, loose), len(surface.rows)
    columns = carried(info, rows)
    if surface.moved is not None:
        columns[POSITION] = _moved_positions(info, surface, loose)
    keys = _vertex_keys(info, surface, columns[POSITION])
    vertex_rows, corners, corner_rows, kept = cache_kernels.weld(keys, surface.triangles)
    ends = len(vertex_rows) + places_in(vertex_ids(loose), loose_edges)
    vertex_rows = np.append(vertex_rows, np.arange(first_loose, len(rows), dtype=np.int32))
    geometry = Geometry({}, corners.ravel(), ends.astype(np.int32))
    columns = {NORMAL if name == PROXY_NORMAL else name: own for name, own in columns.items()}
    geometry.attributes = distribute(columns, geometry, vertex_rows, corner_rows.ravel())
    if version_1.numbers_every_level(info):
        geometry = version_1.in_saved_order(geometry, vertex_ids(rows)[vertex_rows])
    return geometry, kept


def _vertex_keys(info: MeshInfo, surface: Patch, position: Attribute) -> Array:
    """Return a uint8 table of all that a vertex holds, for each of the surface's rows."""
    is_moved, words = surface.moved is not None, [0] if version_1.numbers_every_level(info) else []
    for column, (start, end) in zip(info.carried, pairwise(info.offsets), strict=True):
        if column.domain == "POINT" and not (is_moved and column.name == POSITION):
            words += range(start // 4, end // 4)
    keys = surface.rows.view(np.uint32).take(words, axis=1)
    if is_moved:
        keys = np.concatenate([keys, position.stored[: len(keys)].view(np.uint32)], axis=1)
    return keys.view(np.uint8)


def places_in(ids: Array, wanted: Array) -> Array:
    if not len(wanted):
        return wanted
    order = np.argsort(ids)
    places: Array = order[np.searchsorted(ids, wanted, sorter=order)]
    return places


def _source(
    info: MeshInfo, surface: Patch, loose: Array, loose_edges: Array, table: Tables
) -> Geometry:
    """Rows with one vertex number, from any page, become one vertex."""
    corner_rows, face_starts, triangulation = _source_faces(surface, table)
    rows = all_rows(surface, loose)
    used = np.zeros(len(rows), bool)
    used[corner_rows] = used[len(surface.rows) :] = True
    used_rows = np.flatnonzero(used).astype(np.int32)
    ids = vertex_ids(rows)[used_rows]
    require(info.vertices <= len(ids) and in_range(ids, info.vertices), "vertices are missing.")
    vertex_rows = np.full(info.vertices, -1, np.int32)
    vertex_rows[ids] = used_rows
    require(vertex_rows.min(initial=0) >= 0, "vertices are missing.")

    corners = kernels.gather(vertex_ids(rows), corner_rows)
    geometry = Geometry({}, corners, loose_edges, face_starts, triangulation)
    spread = distribute(carried(info, rows), geometry, vertex_rows, corner_rows)
    for column in info.columns:
        if column not in info.carried:
            geometry.attributes[column.name] = column.read(table(f"@{column.name}"))
        else:
            geometry.attributes[column.name] = spread[column.name]
    _finish_source(geometry, table)
    return geometry


def _integers(table: Tables, name: str) -> Array:
    rows = table(name).view(np.int32)
    return rows.ravel() if TOPOLOGY_WIDTHS[name] == 1 else rows


def _source_faces(surface: Patch, table: Tables) -> tuple[Array, Array | None, Array | None]:
    """The row at each of the source's corners. If it has polygons, their starts and triangles."""
    triangles, numbers = surface.triangles, surface.numbers
    order = np.full(len(triangles), -1, np.int32)
    order[numbers] = np.arange(len(numbers), dtype=np.int32)
    require(order.min(initial=0) >= 0, "triangles are missing.")
    triangles = kernels.gather(triangles, order)
    face_starts, triangulation = _integers(table, "face_starts"), _integers(table, "triangulation")
    if not len(face_starts):
        return triangles.ravel(), None, None

    corner_rows = np.full(len(triangles) + 2 * len(face_starts), -1, np.int32)
    sizes = np.diff(face_starts.astype(np.int64), append=len(corner_rows))
    require(sizes.min() >= 3 and (start_offsets(sizes) == face_starts).all(), "a face has no area.")
    fits = triangulation.shape == triangles.shape and in_range(triangulation, len(corner_rows))
    require(fits, "the triangulation does not fit the faces.")
    corner_rows[triangulation] = triangles
    require(corner_rows.min() >= 0, "the triangulation misses a corner.")
    return corner_rows, face_starts, triangulation


def _finish_source(geometry: Geometry, table: Tables) -> None:
    """Add the source's own edges, if it had them, and check what only the source has."""
    corners = geometry.corners
    vertices, of_corners = _integers(table, "edges"), _integers(table, "corner_edges")
    if not len(vertices):
        sound = geometry.face_starts is None and non_degenerate(corners.reshape(-1, 3)).all()
        require(sound, "a face is neither a proper triangle nor a loop of edges.")
    else:
        following = geometry.following_corners()
        sound = in_range(vertices, geometry.vertex_count) and non_degenerate(vertices).all()
        fits = len(of_corners) == len(corners) and in_range(of_corners, len(vertices))
        require(sound and fits, "an edge is out of range.")
        a, b = kernels.gather(vertices, of_corners).T
        joins = ((a == corners) & (b == following)) | ((b == corners) & (a == following))
        require(joins.all(), "a corner's edge does not lead to the next corner.")
        geometry.edges = Edges(vertices, of_corners)
    counts = {"POINT": geometry.vertex_count, "EDGE": len(vertices), "FACE": geometry.face_count}
    for name, attribute in geometry.attributes.items():
        expected = counts.get(attribute.domain, len(corners))
        require(len(attribute.stored) == expected, f"{name} has the wrong length.")
        require(attribute.domain != "EDGE" or bool(expected), f"{name} has no edges to be on.")
