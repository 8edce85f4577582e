"""Turn surfaces into tasks: one for each section of a large one, and one for many small ones."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..common.arrays import Array, end_to_end, start_offsets
from ..common.lookahead import Mapper
from ..model.geometry import POSITION, Geometry
from ..native import build_kernels, kernels
from . import build
from .build import Goal, Task
from .graph import SOURCE
from .joins import NO_JOINT
from .runs import HEADER, Runs, stacked, wedges_of
from .surface import Surface, vertex_ids

_GROUP_TRIANGLES = 8192


def cut_into_sections(geometry: Geometry) -> list[Array]:
    """The triangle numbers of each compact piece."""
    positions = geometry.attributes[POSITION].values()
    return build_kernels.split(geometry.triangles(), positions, build.TASK_TRIANGLES)


class Sections:
    """A surface in sections. Their *joints* are the numbers of the places that they share.

    `held` are the joints at the vertices `met`, where the mesh meets others.
    """

    def __init__(
        self, surface: Surface, positions: Array, met: Array, cut: Iterable[list[Array]]
    ) -> None:
        """`cut` gives what `cut_into_sections` does, and is asked last: it may be under way."""
        self._surface, self._positions = surface, positions
        self._places = places = build_kernels.first_at_each_position(positions)
        self.held = np.unique(places[np.isin(vertex_ids(surface.wedges), met)]) if len(met) else met
        (self._sections,) = cut
        self._is_joint = build_kernels.shared_places(places, surface.triangles, self._sections)
        self._is_joint[self.held] = True

    def __len__(self) -> int:
        return len(self._sections)

    def task(self, number: int, part: Array, goal: Goal, mapper: Mapper) -> tuple[Task, Array]:
        """And the joint that each of the task's places is, or NO_JOINT."""
        section = self._sections[number]
        triangles = kernels.gather(self._surface.triangles, section)

        def run(cell: Array) -> Runs:
            used, corners = build_kernels.compact(kernels.gather(triangles, cell))
            tables = (self._places, self._positions, self._surface.wedges)
            return Runs.of(
                wedges_of(*(kernels.gather(t, used) for t in tables)), corners, section[cell]
            )

        cells = build_kernels.split(triangles, self._positions, _GROUP_TRIANGLES)
        runs = Runs.joined(list(mapper(run, cells)))
        places, runs.places[:] = build_kernels.compact(np.ascontiguousarray(runs.places))
        pinned = self._is_joint[places]
        return Task(goal, part, runs, pinned), np.where(pinned, places, NO_JOINT)


def is_small(surface: Surface) -> bool:
    """Whether all its levels are of one group each."""
    return 0 < len(surface.triangles) <= build.LARGEST_GROUPS[0]


def task_of_small(surfaces: Sequence[Surface], parts: Sequence[Array]) -> Task:
    """Their positions have not been checked."""
    table, all_parts = np.zeros(len(surfaces), HEADER), end_to_end(parts)
    table["part"], table["source"] = np.arange(len(table)), SOURCE
    table["wedges"] = [len(surface.wedges) for surface in surfaces]
    table["triangles"] = counts = np.array([len(surface.triangles) for surface in surfaces])
    rows = stacked([surface.wedges for surface in surfaces])
    positions = build_kernels.read_positions(rows, table["wedges"], all_parts)
    wedges = wedges_of(build_kernels.first_at_each_position(positions), positions, rows)
    numbers = np.arange(counts.sum()) - np.repeat(start_offsets(counts), counts)
    runs = Runs.of(wedges, np.concatenate([surface.triangles for surface in surfaces]), numbers)
    return Task(Goal.EACH_COARSEST, all_parts, runs._replace(table=table), np.zeros(0, bool))
