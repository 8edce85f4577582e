"""Make steps that produce a cache's chunks, and give the writer what they produce."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...common.arrays import Array
from ...lod import joins
from ...lod.build import REVISION, Goal, Levels, Task
from ...lod.columns import side_by_side
from ...lod.joins import NO_JOINT, Join, Piece, Remainder
from ...lod.parts import row_size_of, to_shared
from ...lod.points import PointGroup, point_levels
from ...lod.runs import LINK, RECORD, Runs
from ...native import kernels
from ...pgeo.chunks import encode_points, encode_rows
from ...pgeo.writer import Writer
from .journal import Journal, key_of
from .products import parts_of, produce
from .workers import Step, Workers

NONE = np.empty(0, np.int32)


@dataclass
class Family:
    """Pieces that are to be joined until one is left: a mesh's sections, or meshes that meet."""

    goal: Goal  # of the last task
    held: Array  # the joints that stay pinned even then
    take_last: Callable[[Piece], object] = lambda _: None
    pieces: list[Piece] = field(default_factory=list)


class Recorder:
    def __init__(self, writer: Writer, journal: Journal, workers: Workers, lz4_level: int) -> None:
        self._writer, self._journal, self._workers = writer, journal, workers
        self._lz4_level = lz4_level
        self.triangles = 0  # in all the groups so far

    def run_task(
        self,
        task: Task,
        meshes: Array,
        inputs: Array,
        joints: Array = NONE,
        take_left: Callable[[Piece], object] = lambda _: None,
    ) -> Callable[[], None]:
        """A step's work. `inputs` are its runs' sources, and `joints` those of its places."""
        description = "levels", REVISION, self._lz4_level, int(task.goal)
        key = key_of(description, task.parts.tobytes(), *map(_bytes, task.runs), task.pinned)
        product = produce(self._journal, key, lambda: self._workers.run_task(task))
        parts, place_count, pins = task.parts, len(joints), np.flatnonzero(task.pinned)
        joints, middle = joints[pins], len(task.runs.wedges) // 2
        owner = task.runs.table["part"][np.cumsum(task.runs.table["wedges"]).searchsorted(middle)]
        centre = to_shared(parts["to_shared"][owner], task.runs.positions[middle])

        def load(numbers: Array) -> Remainder:
            runs, all_joints = product.left(), np.full(place_count, NO_JOINT, np.int64)
            table = runs.table.copy()
            table["source"], all_joints[pins] = numbers[table["source"]], joints
            return Remainder(meshes, parts, runs._replace(table=table), all_joints)

        def finish() -> None:
            numbers = self.add_groups(meshes, *product[:3], inputs)
            if product.left_count:
                facts = joints, product.left_count, centre, row_size_of(parts)
                take_left(Piece(lambda: load(numbers), *facts))

        return finish

    def join_steps(self, family: Family) -> Iterator[Step]:
        """One round of them. The pieces that they leave become the family's."""
        planned, family.pieces = joins.plan_joins(family.pieces, family.held), []
        is_last = len(planned) == 1

        def step(join: Join) -> Callable[[], None]:
            whole = joins.joined(join)
            task = joins.task_of(whole, family.goal if is_last else Goal.SECTION)
            take_left = family.take_last if is_last else family.pieces.append
            sources = whole.runs.table["source"].copy()
            return self.run_task(task, whole.meshes, sources, whole.joints, take_left)

        return (functools.partial(step, join) for join in planned)

    def encode_points(
        self, mesh: int, first: int, groups: Sequence[PointGroup], rows: Array, positions: Array
    ) -> Callable[[], object]:
        """A step's work, for the groups of a cloud from number `first`."""

        def encode(group: PointGroup) -> bytes:
            return encode_points(kernels.gather(rows, group.members))

        def make() -> list[bytes]:
            levels = point_levels(groups, positions, [*self._workers.map(encode, groups)])
            return parts_of(levels, self._lz4_level, self._workers.map)

        key = key_of(("points", self._writer.infos[mesh].recipe, first))
        product = produce(self._journal, key, make)
        return functools.partial(self.add_groups, np.array([mesh]), *product[:3], np.arange(first))

    def encode_tables(self, slices: Sequence[tuple[int, Array]]) -> Callable[[], None]:
        """A step's work, for chunks of tables, each with its mesh."""
        tables = [side_by_side([rows]) for _, rows in slices]

        def make() -> list[bytes]:
            chunks = [encode_rows(table) for table in tables]
            levels = Levels(np.empty(0, RECORD), np.empty(0, LINK), chunks, Runs.joined([]))
            return parts_of(levels, self._lz4_level)

        product = produce(self._journal, key_of(("tables", self._lz4_level), *tables), make)
        meshes = np.array([mesh for mesh, _ in slices])
        return functools.partial(self._writer.add_table_chunks, meshes, product.chunks)

    def add_groups(
        self, meshes: Array, records: Array, links: Array, chunks: Array, inputs: Array
    ) -> Array:
        self.triangles += int(links["triangles"].sum())
        return self._writer.graphs.add(meshes, records, links, chunks, inputs)


def _bytes(table: Array) -> Array:
    return table.view(np.uint8)
