"""Turn surfaces into tasks: one for each section of a large one, and one for many small ones."""

from collections.abc import Sequence

import numpy as np

from ..common.arrays import Array, end_to_end, start_offsets
from ..native import build_kernels
from ..native.build_kernels import compact
from ..native.kernels import gather
from . import build
from .build import Goal, Task
from .graph import SOURCE
from .joins import NO_JOINT
from .runs import HEADER, Runs, stacked, wedges_of
from .surface import Surface, vertex_ids

_GROUP_TRIANGLES = 8192


class Sections:
    """A mesh in compact pieces. Their *joints* are the numbers of the places that they share.

    `held` are the joints at the vertices `met`, where the mesh meets others.
    """

    def __init__(self, triangles: Array, positions: Array, met: Array, row_size: int) -> None:
        """These are of vertices, so it need not wait for the mesh's surface."""
        self._positions = positions
        self._places = places = build_kernels.first_at_each_position(positions)
        self.held = np.unique(places[met])
        self._sections = build_kernels.split(triangles, positions, build.task_triangles(row_size))
        self._is_joint = build_kernels.shared_places(places, triangles, self._sections)
        self._is_joint[self.held] = True

    def __len__(self) -> int:
        return len(self._sections)

    def task(self, number: int, surface: Surface, part: Array, goal: Goal) -> tuple[Task, Array]:
        """And the joint that each of the task's places is, or NO_JOINT."""
        section = self._sections[number]
        triangles = gather(surface.triangles, section)
        of_vertices = gather(vertex_ids(surface.wedges), triangles.ravel()).reshape(-1, 3)
        cells = build_kernels.split(of_vertices, self._positions, _GROUP_TRIANGLES)
        used, corners = zip(*(compact(gather(triangles, cell)) for cell in cells), strict=True)
        rows = gather(surface.wedges, np.concatenate(used))
        vertices = np.ascontiguousarray(vertex_ids(rows))
        places, own_places = compact(gather(self._places, vertices))
        wedges = wedges_of(own_places, gather(self._positions, vertices), rows)
        runs = _originals(
            wedges, [*map(len, used)], corners, gather(section, np.concatenate(cells))
        )
        pinned = self._is_joint[places]
        return Task(goal, part, runs, pinned), np.where(pinned, places, NO_JOINT)


def is_small(surface: Surface) -> bool:
    """Whether all its levels are of one group each."""
    return 0 < len(surface.triangles) <= build.LARGEST_GROUPS[0]


def task_of_small(surfaces: Sequence[Surface], parts: Sequence[Array]) -> Task:
    """Their positions have not been checked."""
    sizes = [len(surface.wedges) for surface in surfaces]
    counts = np.array([len(surface.triangles) for surface in surfaces])
    rows, all_parts = stacked([surface.wedges for surface in surfaces]), end_to_end(parts)
    positions = build_kernels.read_positions(rows, np.array(sizes, np.int32), all_parts)
    wedges = wedges_of(build_kernels.first_at_each_position(positions), positions, rows)
    numbers = np.arange(counts.sum()) - np.repeat(start_offsets(counts), counts)
    runs = _originals(wedges, sizes, [surface.triangles for surface in surfaces], numbers)
    runs.table["part"] = np.arange(len(surfaces))
    return Task(Goal.EACH_COARSEST, all_parts, runs, np.zeros(0, bool))


def _originals(wedges: Array, sizes: list[int], corners: Sequence[Array], numbers: Array) -> Runs:
    """A run for each table of `corners`, with the next of the `sizes` wedges."""
    table = np.zeros(len(sizes), HEADER)
    table["source"], table["wedges"], table["triangles"] = SOURCE, sizes, [*map(len, corners)]
    return Runs.of(wedges, np.concatenate(corners), numbers)._replace(table=table)
