"""Plan a scene's steps: each mesh by itself, and then together with those that it meets."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ...common.arrays import Array
from ...common.jobs import Job
from ...common.options import CacheOptions
from ...lod import build
from ...lod.build import Goal
from ...lod.joins import Piece, Remainder, in_normal_form
from ...lod.parts import placed, row_size_of, to_shared
from ...lod.points import PointGroup, point_groups
from ...lod.runs import Runs
from ...lod.sections import Sections, is_small, task_of_small
from ...lod.small_surfaces import surfaces_of
from ...lod.splats import REVISION as SPLAT_REVISION
from ...lod.surface import Surface, is_within_reach, quantized, surface_of, vertex_table_width
from ...model.geometry import POSITION, Geometry
from ...model.scene import Mesh, Scene
from ...pgeo.meshes import CHUNK_ROWS
from ...pgeo.writer import Writer
from .batches import Batch, size_of
from .contacts import Survey
from .journal import Journal, key_of
from .meshes import checked_positions, dissect, part_for
from .previous import Previous, PreviousMesh
from .recorder import NONE, Family, Recorder
from .splats import SplatPlanner
from .workers import Step, Workers

_DOMINANT_SHARE = 0.25  # of the scene's triangles: such a mesh gets fine steps, so budgets fill up
_ALL_LEVELS = 2.1  # triangles for each of the source's, about
_SMALL_TRIANGLES = 2000  # a mesh with more is taken apart as quickly by itself
_BATCH_TRIANGLES = 1 << 15
_BATCH_TABLE_BYTES = 1 << 21
_BATCH_POINT_BYTES = 1 << 23  # a step has several copies of them, outside the limit on arrays

_TakeLeft = Callable[[Callable[[], Runs], int], None]  # given their loader and their triangles


def encode_scene(
    scene: Scene,
    writer: Writer,
    options: CacheOptions,
    workers: Workers,
    journal: Journal,
    previous: Previous,
) -> Job[None]:
    """Give the writer the chunks of its meshes."""
    survey = Survey(scene, [*writer.meshes])
    recorder = Recorder(writer, journal, workers, options.lz4_level)
    splats = SplatPlanner(recorder, journal, workers, options.lz4_level)
    planner = _Planner(scene, writer, options, workers, recorder, survey, previous, splats)
    work = _ALL_LEVELS * sum(mesh.triangle_count for mesh in writer.meshes)
    for steps in planner.stages():
        for _ in workers.run(steps):
            # The size of a cloud is not known until it is loaded.
            done = recorder.triangles / work if work else planner.progress
            yield 0.05 * survey.progress + 0.95 * min(1, done)


class _Planner:
    def __init__(
        self,
        scene: Scene,
        writer: Writer,
        options: CacheOptions,
        workers: Workers,
        recorder: Recorder,
        survey: Survey,
        previous: Previous,
        splats: SplatPlanner,
    ) -> None:
        self._splats = splats
        self._writer, self._options, self._workers = writer, options, workers
        self._recorder, self._survey, self._previous = recorder, survey, previous
        self._loaded = Batch(_BATCH_TRIANGLES, self._steps_of_small)
        self._small = Batch(_BATCH_TRIANGLES, self._build_small)
        self._tables = Batch(_BATCH_TABLE_BYTES, recorder.encode_tables)
        self._sectioned: list[Family] = []
        self._meeting: dict[Mesh, Piece] = {}
        self._waiting = dict(writer.meshes)  # those that are not planned yet

        users, self._drawn = scene.users(), Counter[Mesh | int]()  # by mesh, and by assembly
        for mesh in writer.meshes:
            self._drawn[mesh] = mesh.triangle_count * sum(node.copies for node in users[mesh])
        self._dominant = _DOMINANT_SHARE * self._drawn.total()

    @property
    def progress(self) -> float:
        """The share of the meshes that are planned."""
        return 1 - len(self._waiting) / max(1, len(self._writer.meshes))

    def stages(self) -> Iterator[Iterable[Step | None]]:
        """Each is planned when the one before it is finished."""
        yield self._survey.steps(self._plan)
        self._survey.conclude()
        for mesh, contact in self._survey.contacts.items():
            self._drawn[contact.assembly] += self._drawn[mesh]
        yield self._first_steps()
        yield from self._joins(self._sectioned)
        counts = self._writer.graphs.group_counts.tolist()
        for info, count in zip(self._writer.infos, counts, strict=True):
            info.own_groups = count
        yield from self._joins(self._assemblies())

    def _first_steps(self) -> Iterator[Step | None]:
        for mesh in list(self._waiting):
            yield from self._plan(mesh)
            yield None
        if last := self._loaded.rest():
            yield from last()
        yield from (self._small.rest(), self._tables.rest())

    def _joins(self, families: list[Family]) -> Iterator[Iterable[Step]]:
        while families := [family for family in families if family.pieces]:
            yield (step for family in families for step in self._recorder.join_steps(family))

    def _assemblies(self) -> list[Family]:
        families: dict[int, Family] = {}
        for mesh, contact in self._survey.contacts.items():
            if piece := self._meeting.pop(mesh, None):
                fresh = Family(self._goal(contact.assembly), NONE)
                families.setdefault(contact.assembly, fresh).pieces.append(piece)
        return [*families.values()]

    def _goal(self, subject: Mesh | int) -> Goal:
        if isinstance(subject, Mesh) and subject.deforms:
            return Goal.UNSIMPLIFIED
        return Goal.FINE_STEPS if self._drawn[subject] > self._dominant else Goal.COARSEST

    def _copied(self, mesh: Mesh, number: int) -> bool:
        """Copy a mesh that is known to be unchanged, if its levels still suit its neighbours."""
        pins, unchanged = self._survey.pins.get(mesh, NONE), self._previous.unchanged(mesh)
        if not (unchanged and unchanged.can_meet_at(pins)):
            return False
        self._survey.loaded.pop(mesh, None)
        unchanged.describe(info := self._writer.infos[number])
        part = part_for(mesh, info.carried, info.active)
        self._reuse(unchanged, number, self._hand_over(mesh, pins, part))
        return True

    def _plan(self, mesh: Mesh) -> Iterator[Step | None]:
        """Load a mesh, and yield its steps. Those of a small one come with the last of a batch."""
        if not self._copied(mesh, self._waiting[mesh]):
            geometry = self._survey.loaded.pop(mesh, None) or mesh.load()
            if self._options.quantize_bits:
                geometry = quantized(geometry, self._options.quantize_bits)
            if mesh.point_slot is not None or not 0 < geometry.triangle_count <= _SMALL_TRIANGLES:
                yield from self._steps_of(mesh, geometry)
            elif batch := self._loaded.add((mesh, geometry), size_of(geometry)):
                yield from batch()
        del self._waiting[mesh]

    def _steps_of_small(self, batch: list[tuple[Mesh, Geometry]]) -> Iterator[Step | None]:
        surfaces = surfaces_of([geometry for _, geometry in batch])
        for (mesh, geometry), surface in zip(batch, surfaces, strict=True):
            yield from filter(None, self._steps_of(mesh, geometry, surface))

    def _steps_of(
        self, mesh: Mesh, geometry: Geometry, surface: Surface | None = None
    ) -> Iterator[Step | None]:
        """Yield the steps of a loaded mesh, whose `surface` may be known already."""
        number = self._writer.meshes[mesh]
        info, goal = self._writer.infos[number], self._goal(mesh)
        contact = self._survey.contacts.get(mesh)
        # Cutting a large mesh overlaps taking it apart, unless the old cache may have all of it.
        starts_now = geometry.triangle_count > build.TASK_TRIANGLES and self._previous.is_empty
        met = contact.vertices if contact else NONE
        cut = (self._workers.map if starts_now else map)(_sections_of, [(mesh, geometry, met)])
        surface = surface or surface_of(geometry, mesh.point_slot is not None and not mesh.deforms)
        tables, part = dissect(mesh, geometry, surface, info)
        pins = geometry.attributes[POSITION].take(met).values() if contact else NONE
        take_left = self._hand_over(mesh, pins, part)

        settings = build.REVISION, self._options.lz4_level, int(goal), len(surface.points)
        merging = (SPLAT_REVISION,) if info.has_splats else ()
        key = key_of((info.source_digest, settings + merging), part.tobytes(), met)
        info.recipe = key.hex()[:16]
        if unchanged := self._previous.find(info.recipe):
            self._reuse(unchanged, number, take_left)
            yield None
            return
        for rows in tables.values():
            for own in np.split(rows, range(CHUNK_ROWS, len(rows), CHUNK_ROWS)):
                yield self._tables.add((number, own), own.nbytes)
        if len(surface.points):
            yield from self._point_steps(mesh, number, surface)
        if not len(surface.triangles):
            return
        if is_small(surface) and goal == Goal.COARSEST and not (contact or len(surface.points)):
            yield self._small.add((mesh, surface, part), len(surface.triangles))
        else:
            yield from self._section_steps(next(cut), surface, number, part, goal, take_left)

    def _reuse(self, unchanged: PreviousMesh, number: int, take_left: _TakeLeft) -> None:
        chunks = unchanged.table_chunks()
        self._writer.add_table_chunks(np.full(len(chunks), number), chunks)
        self._recorder.add_groups(np.array([number]), *unchanged.groups(), NONE)
        if count := unchanged.left_count():
            take_left(unchanged.left, count)

    def _point_steps(self, mesh: Mesh, number: int, surface: Surface) -> Iterator[Step | None]:
        positions = checked_positions(mesh, surface.positions(surface.points))
        if (info := self._writer.infos[number]).has_splats:
            yield from self._splats.steps(number, info.recipe, surface, positions)
            return

        def encode(groups: list[tuple[int, PointGroup]]) -> Callable[[], object]:
            own = [group for _, group in groups]
            return self._recorder.encode_points(
                number, groups[0][0], own, surface.points, positions
            )

        batch = Batch(min(build.TASK_TRIANGLES, _BATCH_POINT_BYTES // info.row_size), encode)
        for numbered in enumerate(point_groups(positions)):
            yield batch.add(numbered, len(numbered[1].members))
        yield batch.rest()

    def _build_small(self, batch: list[tuple[Mesh, Surface, Array]]) -> Callable[[], None]:
        meshes, surfaces, parts = zip(*batch, strict=True)
        task = task_of_small(surfaces, parts)
        if not is_within_reach(task.runs.positions):
            for mesh, surface, _ in batch:
                checked_positions(mesh, surface.positions(surface.wedges))
        numbers = [self._writer.meshes[mesh] for mesh in meshes]
        return self._recorder.run_task(task, np.array(numbers), task.runs.table["source"])

    def _section_steps(
        self,
        sections: Sections,
        surface: Surface,
        number: int,
        part: Array,
        goal: Goal,
        take_left: _TakeLeft,
    ) -> Iterator[Step]:
        def take_last(piece: Piece) -> None:
            take_left(lambda: piece.load().runs, piece.triangle_count)

        self._sectioned.append(family := Family(goal, sections.held, take_last))
        is_whole = len(sections) == 1 or goal == Goal.UNSIMPLIFIED
        take = take_last if is_whole else family.pieces.append

        def step(section: int) -> Callable[[], None]:
            own_goal = goal if is_whole else Goal.SECTION
            task, joints = sections.task(section, surface, part, own_goal)
            sources = task.runs.table["source"]
            return self._recorder.run_task(task, np.array([number]), sources, joints, take)

        return (functools.partial(step, section) for section in range(len(sections)))

    def _hand_over(self, mesh: Mesh, pins: Array, part: Array) -> _TakeLeft:
        """What puts the runs that a mesh has left with those of the meshes that it meets."""
        if not (contact := self._survey.contacts.get(mesh)):
            return lambda load, count: None
        meshes = np.array([self._writer.meshes[mesh]])
        part = placed(part, self._survey.matrices[mesh])

        def take_left(load: Callable[[], Runs], count: int) -> None:
            self._meeting[mesh] = Piece(
                lambda: Remainder(meshes, part, *in_normal_form(load(), pins, contact.joints)),
                np.unique(contact.joints),
                count,
                to_shared(part["to_shared"][0], pins.mean(axis=0)),
                row_size_of(part),
            )

        return take_left


def _sections_of(given: tuple[Mesh, Geometry, Array]) -> Sections:
    mesh, geometry, met = given
    positions = checked_positions(mesh, geometry.attributes[POSITION])
    return Sections(geometry.triangles(), positions, met, vertex_table_width(geometry))
