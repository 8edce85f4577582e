"""Plan the steps that build the levels of a mesh's Gaussian splats."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from ...common.arrays import Array
from ...common.options import DEFAULT_LZ4_LEVEL
from ...lod.runs import RECORD
from ...lod.splats import TASK_BRANCHES, Branch, Layout, Tree, leaves_of
from ...lod.surface import Surface
from ...native import kernels
from ...pgeo.chunks import encode_points
from ...pgeo.writer.pages import UNCOMPRESSED
from .journal import Journal, key_of
from .products import parts_of, produce
from .recorder import Recorder
from .workers import Step, Workers

_encode = functools.partial(encode_points, effort=1)  # more takes half as long again, for 0.3%


class SplatPlanner:
    """Each step merges some leaves into one branch. Those are merged in turn as they gather."""

    def __init__(
        self, recorder: Recorder, journal: Journal, workers: Workers, lz4_level: int
    ) -> None:
        self._recorder, self._journal, self._workers = recorder, journal, workers
        # On splats the fast level saves next to nothing, and the others take as long as the rest.
        self._lz4_level = lz4_level if lz4_level > DEFAULT_LZ4_LEVEL else UNCOMPRESSED

    def steps(self, mesh: int, recipe: str, surface: Surface, positions: Array) -> Iterator[Step]:
        layout, leaves = Layout(surface.columns), leaves_of(positions)
        waiting = defaultdict[int, list[Branch]](list)  # by the number of leaves under each

        def task(load: Callable[[], list[Branch]], span: int, end: int) -> Callable[[], None]:
            """Merge the branches over the `span` leaves that come before leaf `end`."""
            record = self._grow(
                mesh, ("splats", recipe, span, end), layout, load, span == len(leaves)
            )

            def finish() -> None:
                waiting[span].append(record())
                wider = min(span * TASK_BRANCHES, len(leaves))
                if span < wider == span * len(waiting[span]):
                    task(functools.partial(waiting.pop, span), wider, end)()

            return finish

        def load_leaves(first: int, end: int) -> list[Branch]:
            return [Branch(kernels.gather(surface.points, leaf)) for leaf in leaves[first:end]]

        span = min(TASK_BRANCHES, len(leaves))
        for end in range(span, len(leaves) + 1, span):
            yield functools.partial(
                task, functools.partial(load_leaves, end - span, end), span, end
            )

    def _grow(
        self,
        mesh: int,
        description: tuple[object, ...],
        layout: Layout,
        load: Callable[[], list[Branch]],
        is_whole: bool,
    ) -> Callable[[], Branch]:
        """Do a task's work, unless the journal has it. Returns what gives it to the writer."""
        branches, mapper = load(), self._workers.map
        inputs, tree = np.concatenate([b.sources for b in branches]), Tree(layout, mapper)

        @functools.cache
        def make_top() -> list[bytes]:
            rows, children, _ = tree.grow(branches, is_whole)
            return [rows.tobytes(), children.tobytes()]

        def make_groups() -> list[bytes]:
            make_top()
            return parts_of(tree.levels(_encode), self._lz4_level, mapper)

        product = produce(self._journal, key_of(description), make_groups)
        _, (rows, children) = self._journal.produce(key_of((*description, "top")), make_top)
        table = np.frombuffer(rows, np.uint8).reshape(-1, branches[0].rows.shape[1])
        top = Branch(table, np.frombuffer(children, RECORD))

        def record() -> Branch:
            numbers = self._recorder.add_groups(np.array([mesh]), *product[:3], inputs)[:-1]
            return top._replace(sources=numbers[len(numbers) - len(top.children) :])

        return record
