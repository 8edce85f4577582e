"""The invariants of a cache's tables. Each table is checked before anything uses it.

A kernel checks the graphs. What it does not vouch for is checked again here, which names the fault.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..codec import lz4
from ..common.arrays import Array, end_to_end, in_range, spans, start_offsets
from ..common.errors import UserError
from ..lod.graph import SOURCE, UNTIED, Graph, renumbered
from ..native import cache_kernels
from .meshes import CHUNK_ROWS, MeshInfo, Table
from .tables import MAX_GROUP_TRIANGLES, MAX_PAGE_BYTES, Tables

_MAX_LEVELS = 256
_RUNS_A_BATCH = 1 << 16  # so that temporary arrays stay in the processor's cache


class _Batch(NamedTuple):
    """Consecutive meshes, and their part of each table."""

    meshes: slice
    groups: slice
    runs: slice


def check_tables(tables: Tables, meshes: list[MeshInfo]) -> None:
    """Check the meshes' graphs, and where their chunks lie."""
    if len(meshes) != len(tables.meshes):
        raise UserError("the description and the tables list different meshes.")
    _check_directory(tables, meshes)
    counts = tables.meshes["groups"], tables.meshes["runs"]
    group_starts, run_starts = (np.append(0, np.cumsum(each, dtype=np.int64)) for each in counts)
    if (group_starts[-1], run_starts[-1]) != (len(tables.groups), len(tables.runs)):
        raise UserError("the meshes' groups and runs do not add up to their tables.")
    triangles = np.array([mesh.triangles for mesh in meshes], float)
    sizes = tables.chunks["size"][tables.groups["chunk"]]
    sound = cache_kernels.count_sound_graphs(
        tables.meshes, triangles, tables.groups, sizes, tables.runs
    )
    for span in spans(tables.meshes["runs"], _RUNS_A_BATCH) if sound < len(meshes) else ():
        groups, runs = (slice(*at[[span.start, span.stop]]) for at in (group_starts, run_starts))
        with np.errstate(invalid="ignore", over="ignore"):
            _check_graph(tables, meshes[span], _Batch(span, groups, runs))


def _require(holds: Array, problem: str, name: Callable[[int], str]) -> None:
    if not holds.all():
        raise UserError(f"{name(int(holds.argmin()))}: {problem}.")


def _check_directory(tables: Tables, meshes: list[MeshInfo]) -> None:
    """Chunks tile the pages and each is used once, so the file's size bounds its demands."""
    pages, chunks = tables.pages, tables.chunks
    stored, size = pages["stored"].astype(np.int64), pages["size"]
    plausible = (stored <= size) & (size <= np.minimum(stored * lz4.MAX_EXPANSION, MAX_PAGE_BYTES))
    _require(plausible, "its sizes are impossible", "page {}".format)
    _require(chunks["page"] < len(pages), "its page does not exist", "chunk {}".format)
    filled = np.bincount(chunks["page"], chunks["size"], len(pages))
    _require(filled == size, "its chunks do not fill it", "page {}".format)
    shared = chunks[(chunks["offset"] > 0) | (chunks["size"] < size[chunks["page"]])]
    shared = shared[np.lexsort((shared["offset"], shared["page"]))]
    starts, firsts = start_offsets(shared["size"]), np.searchsorted(shared["page"], shared["page"])
    tiled = starts - starts[firsts] == shared["offset"]
    _require(tiled, "its chunks overlap", lambda n: f"page {shared['page'][n]}")

    loose = [table for mesh in meshes for table in mesh.tables.values()]
    claimed = len(tables.groups) + sum(-(-table.rows // CHUNK_ROWS) for table in loose)
    if claimed != len(chunks) or not _uses_each_chunk(tables, loose):
        raise UserError("the meshes do not use each chunk exactly once.")


def _uses_each_chunk(tables: Tables, loose: list[Table]) -> bool:
    pieces = np.array([number for table in loose for number, _ in table.pieces()], np.uint64)
    used = np.concatenate([tables.groups["chunk"], pieces])
    return in_range(used, len(used)) and bool(np.bincount(used.astype(int), None, len(used)).all())


def check_objects(objects: Array, instances: Array, names: int, meshes: int, layers: int) -> None:
    """Check the hierarchy, given how many names, meshes and layers the description has."""
    if names != len(objects):
        raise UserError("the description and the tables list different objects.")
    name = "object {}".format
    parent, mesh, layer = objects["parent"], objects["mesh"], objects["layer"]
    in_order = (parent >= -1) & (parent < np.arange(len(objects)))
    _require(
        in_order, "its parent does not come before it, so the hierarchy may have a cycle", name
    )
    _require((mesh >= -1) & (mesh < meshes), "its mesh does not exist", name)
    _require((layer >= 0) & (layer < layers), "its layer does not exist", name)
    counts = objects["instances"]
    _require((counts == 0) | ((counts > 0) & (mesh >= 0)), "it cannot have instances", name)
    if counts.sum(dtype=np.int64) != len(instances):
        raise UserError("the objects' instances do not add up to the instance table.")
    for label, table in (("object", objects), ("instance", instances)):
        for part in ("translation", "rotation", "scale"):
            finite = np.isfinite(table[part]).all(axis=1)
            _require(finite, f"its {part} is not finite", f"{label} {{}}".format)
    _require(np.isfinite(objects["parent_inverse"]).all(axis=(1, 2)), "it is not finite", name)


def _check_graph(tables: Tables, meshes: list[MeshInfo], batch: _Batch) -> None:
    groups, runs = tables.groups[batch.groups], tables.runs[batch.runs]
    group_counts, run_counts = (tables.meshes[n][batch.meshes].tolist() for n in ("groups", "runs"))
    own, source = runs["group"], runs["source"]
    inside = (own >= 0) & (own < np.repeat(group_counts, run_counts)) & (source >= SOURCE)
    problem = "it refers to a group that its mesh does not have"
    _require(inside, problem, lambda n: f"run {batch.runs.start + n}")

    def group(number: int) -> str:
        page = tables.chunks["page"][groups["chunk"][number]]
        return f"page {page}, group {batch.groups.start + number}"

    graph = renumbered(groups, end_to_end([runs]), group_counts, run_counts)
    owners, sources = graph.runs["group"], graph.runs["source"]
    _require(
        source < own,
        "it is simplified from itself or a later group: a cycle",
        lambda n: group(owners[n]),
    )
    key = owners.astype(np.int64) << 32 | sources + 1
    _require(key[1:] >= key[:-1], "its runs are out of order", lambda n: group(owners[n]))
    triangles = graph.triangles()
    sizes = tables.chunks["size"][groups["chunk"]]
    most_vertices = np.where(triangles, 3 * triangles, MAX_GROUP_TRIANGLES)  # or else points
    fitting = (groups["vertices"] > 0) & (groups["vertices"] <= most_vertices)
    fitting &= triangles <= np.minimum(sizes, MAX_GROUP_TRIANGLES)
    _require(fitting, "its counts are impossible", group)
    _check_nesting(graph, group)

    mesh_of = np.repeat(np.arange(len(meshes)), run_counts)
    originals = np.bincount(mesh_of, runs["triangles"] * (source == SOURCE), len(meshes))
    whole = originals == [float(mesh.triangles) for mesh in meshes]
    problem = "its original triangles do not add up"
    _require(whole, problem, lambda n: f"mesh {batch.meshes.start + n}")


def _check_nesting(graph: Graph, group: Callable[[int], str]) -> None:
    groups = graph.groups
    finite = np.isfinite(groups["centre"]).all(axis=1) & np.isfinite(groups["radius"])
    sane = (
        finite
        & (groups["error"] >= 0)
        & (groups["loss"] >= 0)
        & (groups["radius"] >= 0)
        & (groups["level"] < _MAX_LEVELS)
    )
    _require(sane, "its bounds are impossible", group)
    above, below = graph.links().T.astype(np.intp, order="C")
    _require(
        ~graph.roots().take(below), "it is a root, and yet simplified", lambda n: group(below[n])
    )
    gains, of_points = graph.additions()[0], graph.points() > 0
    least = (groups["tie"] == UNTIED) & ~of_points  # a mesh may have no share in a tie's saving
    _require(gains >= least, "its simplification is no smaller than itself", group)

    def owner(link: int) -> str:
        return group(above[link])

    def ends(values: Array) -> tuple[Array, Array]:
        packed = np.ascontiguousarray(values)
        return packed.take(above), packed.take(below)

    _require(np.greater(*ends(groups["level"])), "its level is not above its sources'", owner)
    for measure in ("error", "loss"):
        no_less = np.greater_equal(*ends(groups[measure]))
        _require(no_less, f"its {measure} is less than its sources'", owner)
    apart = np.sqrt(sum(np.subtract(*ends(a), dtype=float) ** 2 for a in groups["centre"].T))
    outer, inner = ends(groups["radius"])
    enclosing = apart + inner <= outer.astype(float) * (1 + 1e-6)
    _require(enclosing | of_points.take(above), "its sphere does not enclose its sources'", owner)
