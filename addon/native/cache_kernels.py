"""The loops that reading a cache spends its time in.

Those that take untrusted bytes only say whether they are sound. Their twins in `pgeo` name a fault.
The others have theirs here.
"""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, non_degenerate, row_bytes
from . import kernels
from .library import available

POSITION_TYPES = "bBhHif"  # numpy's characters for those that the kernels can dequantize
WIDEST_STREAM = 256

# The records of src/audit.cpp.
LAYOUT = np.dtype(
    [("mapping", "f8", 9), ("float_words", "u8"), ("row_size", "u4"), ("position_type", "u4")]
)
AUDITED_MESH = np.dtype(
    [
        *((name, "u8") for name in ("first_mark", "triangles", "vertices")),
        *((name, "u4") for name in ("layout", "marks_vertices")),
    ]
)
AUDITED_GROUP = np.dtype(
    [
        *((name, "u4") for name in ("mesh", "size", "vertices", "triangles", "originals")),
        ("centre", "f4", 3),
        ("radius", "f4"),
    ]
)
TRIANGLE_TOTALS = np.dtype([("owned", "i8"), ("made", "i8")])  # of src/graph.cpp


def count_sound_graphs(
    meshes: Array, triangles: Array, groups: Array, chunk_sizes: Array, runs: Array
) -> int:
    """Count the meshes, from the first, whose graphs surely keep every invariant.

    `triangles` has each mesh's originals, and `chunk_sizes` a uint32 for each group.
    """
    if not (library := available()):
        return 0
    return library.call(
        "kernel_check_graphs",
        *(meshes, triangles, len(meshes)),
        *(groups, chunk_sizes.view(np.int32), len(groups)),
        *(runs, len(runs)),
    )


def triangle_totals(runs: Array, group_count: int) -> Array:
    """Return the triangles that each group has, and those of the runs that were made from it."""
    totals, library = np.zeros(group_count, TRIANGLE_TOTALS), available()
    arguments = totals, group_count, np.ascontiguousarray(runs), len(runs)
    if not (library and library.call("kernel_triangle_totals", *arguments)):
        totals["owned"] = np.bincount(runs["group"], runs["triangles"], group_count)
        totals["made"] = np.bincount(runs["source"] + 1, runs["triangles"], group_count + 1)[1:]
    return totals


def count_sound(groups: Array, meshes: Array, layouts: Array, chunks: bytes, marks: Array) -> int:
    """How many of the groups are surely sound, from the first. They set their meshes' `marks`."""
    if not (library := available()):
        return 0
    arrays = (groups, meshes, layouts, np.frombuffer(chunks, np.uint8), marks)
    return library.call("kernel_audit", *(part for own in arrays for part in (own, len(own))))


class Welded(NamedTuple):
    vertex_rows: Array  # the row that each vertex is
    corners: Array  # (kept triangles, 3) vertices
    corner_rows: Array  # and rows
    kept: Array  # a mask of the triangles that still have three vertices


def weld(keys: Array, triangles: Array) -> Welded:
    """Make one vertex of the rows of a uint8 table that are equal, and drop those of no triangle.

    Blender deletes a face that has the same vertices as another, so it gets three of its own.
    """
    if not (library := available()):
        return _weld_in_numpy(keys, triangles)
    rows, kept = np.empty(len(keys) + triangles.size, np.int32), np.empty(len(triangles), bool)
    corners, corner_rows = np.empty_like(triangles), np.empty_like(triangles)
    vertex_count = library.call(
        "kernel_weld_cut", rows, corners, corner_rows, kept, triangles, len(kept), keys, *keys.shape
    )
    count = np.count_nonzero(kept)
    return Welded(rows[:vertex_count], corners[:count], corner_rows[:count], kept)


def _weld_in_numpy(keys: Array, triangles: Array) -> Welded:
    first, vertex_of_row = kernels.distinct_rows(keys)
    corners = vertex_of_row[triangles]
    kept = non_degenerate(corners)
    corners, corner_rows = corners.compress(kept, 0), triangles.compress(kept, 0)
    used = np.zeros(len(first), bool)
    used[corners] = True
    corners, vertex_rows = (np.cumsum(used, dtype=np.int32) - 1)[corners], first[used]
    again = repeated(corners)
    corners[again] = len(vertex_rows) + np.arange(3 * len(again)).reshape(-1, 3)
    return Welded(np.append(vertex_rows, corner_rows[again]), corners, corner_rows, kept)


def repeated(triangles: Array) -> Array:
    """The numbers of the triangles whose vertices an earlier one has too, in any order."""
    first, kinds = kernels.distinct_rows(row_bytes(np.sort(triangles, axis=1)))
    return np.flatnonzero(first[kinds] != np.arange(len(kinds)))


def open_nodes(priorities: Array, costs: Array, links: Array, budget: float) -> Array | None:
    """A mask of the nodes to open, or None if the int32 (parent, child) links form a cycle.

    Those of infinite priority are open whatever they cost. Then, by priority, so is each that fits
    the budget, has only open parents, and has a priority above minus infinity. A parent takes its
    children's if that is higher.
    """
    if not (library := available()):
        return _open_nodes_in_numpy(priorities.copy(), costs, links, budget)
    is_open, limit = np.empty(len(costs), bool), np.array([budget], float)
    is_acyclic = library.call(
        "kernel_open_nodes", is_open, priorities, costs, len(costs), links, len(links), limit
    )
    return is_open if is_acyclic else None


def _open_nodes_in_numpy(priority: Array, costs: Array, links: Array, left: float) -> Array | None:
    (parents, children), count = links.T.astype(np.intp), len(costs)
    height = np.zeros(count, int)  # among equals, parents go first
    while (
        late := (priority[parents] < priority[children]) | (height[parents] <= height[children])
    ).any():
        if height.max() > count:
            return None
        np.maximum.at(priority, parents[late], priority[children[late]])
        np.maximum.at(height, parents[late], height[children[late]] + 1)

    is_open: Array = priority == np.inf
    wanted = np.flatnonzero((priority > -np.inf) & ~is_open)
    wanted = wanted[np.lexsort((-height[wanted], -priority[wanted]))]
    left -= costs[is_open].sum()
    fitting = int(np.searchsorted(np.cumsum(costs[wanted]), left, "right"))
    is_open[wanted[:fitting]] = True
    left -= costs[wanted[:fitting]].sum()

    # The next node does not fit. Spend what is left on later ones that do.
    later, order = wanted[fitting:], np.argsort(children)
    parents, firsts = parents[order], np.searchsorted(children[order], np.arange(count + 1))
    for node in later[costs[later] <= left].tolist():
        if costs[node] <= left and is_open[parents[firsts[node] : firsts[node + 1]]].all():
            is_open[node] = True
            left -= costs[node]
    return is_open
