"""Put together what erasures leave of a mesh at full detail, without loading the rest.

It is the source's own vertices, faces and attributes. A polygon that has lost some of its
triangles is replaced by the others.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, in_range, non_degenerate, start_offsets
from ..lod.columns import ID_BYTES, Column
from ..lod.erasures import Erasure, erased_loose, erased_triangles
from ..lod.surface import vertex_ids
from ..model.geometry import PACKED_NORMAL, Attribute, Geometry
from ..native import kernels
from . import assembly
from .assembly import Drawn, require
from .meshes import MeshInfo

# Reads the rows with the given numbers from a table, or all of them.
Rows = Callable[[str, Array | None], Array]


class Extract(NamedTuple):
    geometry: Geometry
    vertices: Array  # the number that each has in the source, in ascending order


class _Faces(NamedTuple):
    corner_rows: Array
    starts: Array | None
    triangulation: Array | None
    source_faces: Array
    source_corners: Array | None  # None if the source has only triangles


def extract(info: MeshInfo, drawn: Drawn, read: Rows, erasures: Sequence[Erasure]) -> Extract:
    """Assemble the source's triangles and points in `drawn` that are not erased."""
    assembly.check_columns(info)
    surface = drawn.surface
    positions = surface.positions(info.carried[0])
    kept = np.flatnonzero(~erased_triangles(erasures, positions, surface.triangles))
    del positions
    kept = kept[np.argsort(surface.numbers[kept])]
    faces = _faces(info, kernels.gather(surface.triangles, kept), surface.numbers[kept], read)
    loose, loose_edges = _loose(info, drawn, read, erasures)

    rows = assembly.all_rows(surface, loose)
    used = np.zeros(len(rows), bool)
    used[faces.corner_rows] = used[len(surface.rows) :] = True
    vertex_of_row = np.zeros(len(rows), np.int32)
    # Asking for the first row of each would take a stable sort, which ignores a memory limit.
    vertices, vertex_of_row[used] = np.unique(vertex_ids(rows)[used], return_inverse=True)
    vertex_rows = np.empty(len(vertices), np.int32)
    vertex_rows[vertex_of_row[used]] = np.flatnonzero(used)
    geometry = Geometry(
        {},
        kernels.gather(vertex_of_row, faces.corner_rows),
        np.searchsorted(vertices, loose_edges).astype(np.int32),
        faces.starts,
        faces.triangulation,
        metadata=info.metadata,
    )
    require(non_degenerate(geometry.triangles()).all(), "a face names a vertex twice.")

    carried = assembly.carried(info, rows)
    spread = assembly.distribute(carried, geometry, vertex_rows, faces.corner_rows)
    geometry.attributes = {
        column.name: spread.get(column.name) or _uncarried(column, read, faces.source_faces)
        for column in info.columns
        # Blender packs a normal relative to the faces round its vertex, which are not all here.
        if column.domain != "EDGE" and column.name != PACKED_NORMAL
    }
    _add_edge_attributes(info, Extract(geometry, vertices), faces, read)
    return Extract(assembly.finished(info, geometry), vertices)


def _integers(read: Rows, name: str, numbers: Array | None = None) -> Array:
    return read(name, numbers).view(np.int32)


def _uncarried(column: Column, read: Rows, elements: Array) -> Attribute:
    return column.read(read(f"@{column.name}", elements))


def _faces(info: MeshInfo, triangles: Array, numbers: Array, read: Rows) -> _Faces:
    """Make faces of triangles of rows, which have these numbers in the source."""
    if "face_starts" not in info.tables:
        return _Faces(triangles.ravel(), None, None, numbers, None)
    source_starts = _integers(read, "face_starts").ravel()
    corner_count = info.triangles + 2 * len(source_starts)
    corners = _integers(read, "triangulation", numbers)
    require(in_range(corners, corner_count), "the triangulation does not fit the faces.")
    owners = np.searchsorted(source_starts, corners[:, 0], "right").clip(1) - 1
    faces, face_of, counts = np.unique(owners, return_inverse=True, return_counts=True)
    ends = source_starts.take(faces + 1, mode="clip")
    sizes = np.where(faces + 1 < len(source_starts), ends, corner_count) - source_starts[faces]
    is_whole = counts == sizes - 2

    whole, broken = np.flatnonzero(is_whole[face_of]), np.flatnonzero(~is_whole[face_of])
    shifts = start_offsets(sizes * is_whole) - source_starts[faces]
    sizes = np.concatenate([sizes[is_whole], np.full(len(broken), 3)])
    total = int(sizes.sum())
    triangulation = np.concatenate(
        [
            corners[whole] + shifts[face_of[whole], None],
            np.arange(total - 3 * len(broken), total).reshape(-1, 3),
        ]
    ).astype(np.int32)
    require(in_range(triangulation, total), "the triangulation does not fit the faces.")
    order, (corner_rows, source_corners) = np.append(whole, broken), np.full((2, total), -1, "i4")
    corner_rows[triangulation], source_corners[triangulation] = triangles[order], corners[order]
    require(corner_rows.min(initial=0) >= 0, "the triangulation misses a corner.")
    source_faces = np.append(faces[is_whole], owners[broken])
    starts = start_offsets(sizes).astype(np.int32)
    return _Faces(corner_rows, starts, triangulation, source_faces, source_corners)


def _loose(
    info: MeshInfo, drawn: Drawn, read: Rows, erasures: Sequence[Erasure]
) -> tuple[Array, Array]:
    """Return the rows of the points and loose vertices that stay, and the loose edges that do."""
    unleveled, edges = read("loose_vertices", None), _integers(read, "loose_edges")
    assembly.check_loose_edges(unleveled, edges)
    rows = np.concatenate([unleveled, drawn.points.rows])
    positions = info.carried[0].read(rows, ID_BYTES).values()
    ends = assembly.places_in(vertex_ids(unleveled), edges)
    erased_vertices, erased_edges = erased_loose(erasures, positions, ends)
    return rows[~erased_vertices], edges[~erased_edges]


def _add_edge_attributes(info: MeshInfo, made: Extract, faces: _Faces, read: Rows) -> None:
    """Give each edge the source's values, or zeros if it crosses one of the source's polygons."""
    if not (columns := [column for column in info.columns if column.domain == "EDGE"]):
        return
    geometry = made.geometry
    geometry.edges = geometry.all_edges()
    if len(geometry.loose_edges):
        candidates = np.arange(len(ends := _integers(read, "edges")))
    else:
        corners = faces.source_corners
        corners = (3 * faces.source_faces[:, None] + np.arange(3)) if corners is None else corners
        candidates = np.unique(_integers(read, "corner_edges", corners.ravel()))
        ends = _integers(read, "edges", candidates)
    pairs = np.concatenate([ends, made.vertices[geometry.edges.vertices]])
    distinct, kinds = kernels.distinct_pairs(*pairs.T)
    of_kinds = np.full(len(distinct), -1)
    of_kinds[kinds[: len(ends)]] = candidates
    sources = of_kinds[kinds[len(ends) :]]
    for column in columns:
        found = read(f"@{column.name}", sources[sources >= 0])
        rows = np.zeros((len(sources), found.shape[1]), np.uint8)
        rows[sources >= 0] = found
        geometry.attributes[column.name] = column.read(rows)
