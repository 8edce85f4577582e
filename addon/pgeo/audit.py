"""Read every byte of a cache. Opening it has checked the tables; this checks the pages.

A kernel checks batches of groups, on any thread. Whatever it does not vouch for is read as an
import would read it, which names the fault.
"""

import itertools
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, all_finite, in_range, spans, start_offsets
from ..common.errors import UserError
from ..common.jobs import Job
from ..common.lookahead import Mapper, map_ahead
from ..common.options import thread_count
from ..lod.columns import Column, offsets
from ..lod.graph import SOURCE
from ..lod.surface import vertex_ids
from ..model.geometry import Mapping
from ..native import available, cache_kernels, kernels
from . import assembly
from .meshes import MeshInfo, carried_among
from .reader import Cache

_BATCH_BYTES = 1 << 21
_PORTABLE_BATCH_BYTES = 1 << 16  # progress is shown, and a cancel heard, between batches
_MOST_VERTICES_A_BYTE = 16  # a mesh that claims more gets no marks for them


def audit(cache: Cache, mapper: Mapper = map) -> Job[None]:
    """Raises a UserError that names the first page or mesh at fault."""
    cache.check_sections()
    auditor, vouched = _Auditor(cache), True
    results = map_ahead(mapper, auditor.check_groups, auditor.batches(), 2 * thread_count())
    with closing(results):
        for batch, is_vouched_for in results:
            vouched &= is_vouched_for
            progress = batch.groups.stop / max(1, len(cache.tables.groups))
            if batch.is_last:
                for mesh in auditor.doubtful_meshes(batch):
                    auditor.check_mesh(mesh, batch.marks, vouched)
                    yield progress
                vouched = True
            yield progress


class _Batch(NamedTuple):
    """All the groups of some small meshes, or some of those of a large one."""

    meshes: slice
    groups: slice
    marks: Array  # those meshes', for the triangles and vertices that were found
    is_last: bool  # of those meshes' batches


class _Auditor:
    def __init__(self, cache: Cache) -> None:
        self._cache, infos = cache, cache.meshes
        self._groups = groups = _group_records(cache)
        self._first_groups = np.searchsorted(groups["mesh"], np.arange(len(infos) + 1))
        self._sizes = np.bincount(groups["mesh"], groups["size"], len(infos)).astype(np.int64)
        # Tables and points must fit each other and the triangles.
        self._has_parts = np.array([bool(info.tables) for info in infos], bool)
        self._has_parts[groups["mesh"][groups["triangles"] == 0]] = True

        numbers: dict[tuple[Column, ...], int] = {}
        self._meshes = meshes = np.zeros(len(infos), cache_kernels.AUDITED_MESH)
        meshes["layout"] = [numbers.setdefault(tuple(i.columns), len(numbers)) for i in infos]
        meshes["triangles"] = [info.triangles for info in infos]
        meshes["vertices"] = [info.vertices for info in infos]
        for mesh in np.flatnonzero(self._has_parts).tolist():
            meshes["marks_vertices"][mesh] = _needs_no_assembly(infos[mesh], self._sizes[mesh])
        self._layouts = np.array([_layout(own) for own in numbers], cache_kernels.LAYOUT)

    def batches(self) -> Iterator[_Batch]:
        """Marks last only while their meshes are being checked."""
        for meshes in _spans(self._sizes, 0):
            own = self._meshes[meshes]
            counts = (own["triangles"] + own["vertices"] * own["marks_vertices"]).astype(np.int64)
            own["first_mark"], marks = start_offsets(counts), np.zeros(counts.sum(), bool)
            first, end = self._first_groups[[meshes.start, meshes.stop]].tolist()
            for groups in _spans(self._groups["size"][first:end], first) or [slice(end, end)]:
                yield _Batch(meshes, groups, marks, groups.stop == end)

    def check_groups(self, batch: _Batch) -> tuple[_Batch, bool]:
        """Returns the batch, and whether the kernel vouched for all of it."""
        cache, groups, sound = self._cache, self._groups[batch.groups], 0
        with suppress(UserError):
            chunks = cache.read_chunks(cache.tables.groups["chunk"][batch.groups])
            sound = cache_kernels.count_sound(
                groups, self._meshes, self._layouts, chunks, batch.marks
            )
        for group, mesh in enumerate(groups["mesh"][sound:].tolist(), batch.groups.start + sound):
            numbers = _check_group(cache, mesh, group - self._first_groups[mesh])
            batch.marks[int(self._meshes["first_mark"][mesh]) :][numbers] = True
        return batch, sound == len(groups)

    def doubtful_meshes(self, batch: _Batch) -> list[int]:
        """Those of a last batch that its marks alone do not clear."""
        doubtful = self._has_parts[batch.meshes] | (not batch.marks.all())
        meshes: list[int] = (batch.meshes.start + np.flatnonzero(doubtful)).tolist()
        return meshes

    def check_mesh(self, mesh: int, marks: Array, is_vouched_for: bool) -> None:
        info, record = self._cache.meshes[mesh], self._meshes[mesh]
        triangles, vertices = np.split(marks[int(record["first_mark"]) :], [info.triangles])
        if not triangles.all():
            raise UserError(f"mesh {info.name!r} is damaged: triangles are missing.")
        is_marked = is_vouched_for and record["marks_vertices"]
        if self._has_parts[mesh] and not (is_marked and self._is_whole(mesh, vertices)):
            self._cache.load(mesh)

    def _is_whole(self, mesh: int, marks: Array) -> bool:
        """Whether its loose vertices are sound, and are all that its groups left unmarked."""
        info = self._cache.meshes[mesh]
        with suppress(UserError):
            loose = self._cache.table(mesh, "loose_vertices")
            finite = all(all_finite(own.stored) for own in assembly.carried(info, loose).values())
            if finite and in_range(vertex_ids(loose), info.vertices):
                marks[vertex_ids(loose)] = True
                return bool(marks[: info.vertices].all())
        return False


def _needs_no_assembly(info: MeshInfo, size: int) -> bool:
    """Whether marks can do for a load at full detail, which takes memory for the whole mesh."""
    return (
        info.tables.keys() <= {"loose_vertices"}
        and info.carried == info.columns
        and all(column.domain != "EDGE" for column in info.columns)
        and info.row_size <= cache_kernels.WIDEST_STREAM
        and info.vertices <= _MOST_VERTICES_A_BYTE * int(size)
    )


def _spans(sizes: Array, first: int) -> list[slice]:
    """Consecutive items, numbered from `first`, that fill a batch; or one that overfills it."""
    room = _BATCH_BYTES if available() else _PORTABLE_BATCH_BYTES
    return [slice(first + span.start, first + span.stop) for span in spans(sizes, room)]


def _group_records(cache: Cache) -> Array:
    groups, runs, counts = cache.tables.groups, cache.tables.runs, cache.tables.meshes
    owners = runs["group"] + np.repeat(start_offsets(counts["groups"]), counts["runs"])
    records = np.empty(len(groups), cache_kernels.AUDITED_GROUP)
    for name in ("vertices", "centre", "radius"):
        records[name] = groups[name]
    records["mesh"] = np.repeat(np.arange(len(counts)), counts["groups"])
    records["size"] = cache.tables.chunks["size"][groups["chunk"]]
    records["triangles"] = np.bincount(owners, runs["triangles"], len(groups))
    originals = runs["triangles"] * (runs["source"] == SOURCE)
    records["originals"] = np.bincount(owners, originals, len(groups))
    return records


def _layout(columns: tuple[Column, ...]) -> tuple[list[float], int, int, int]:
    carried = carried_among(columns)
    position, starts = carried[0], offsets(carried)
    float_words = sum(
        ((1 << column.components) - 1) << start // 4
        for column, start in zip(carried, starts, strict=False)
        if column.type == "f4"
    )
    kind = np.dtype(position.type).char
    return (
        [*itertools.chain(*(position.mapping or Mapping.scaling(3)))],
        float_words % 2**64,
        starts[-1],
        ord(kind) if kind in cache_kernels.POSITION_TYPES else 0,
    )


def _check_group(cache: Cache, mesh: int, group: int) -> Array:
    """Returns the numbers of its original triangles."""
    patch, record = cache.patch(mesh, group), cache.graphs[mesh].groups[group]
    positions = patch.positions(cache.meshes[mesh].carried[0])
    if (
        kernels.farthest_distance(record["centre"], positions)
        <= float(record["radius"]) * 1.0001 + 1e-18
    ):
        return patch.numbers
    page = cache.tables.chunks["page"][record["chunk"]]
    raise UserError(f"page {page} is damaged: a vertex lies outside its group's sphere.")
