"""Run a build's steps on threads, and its tasks there too or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from ...common.lookahead import Mapper
from ...common.options import CacheOptions
from ...lod.build import Task
from ...native.memory_limit import use_allocator
from .products import run_task
from .resources import Resources

# The work for another thread. It returns what is then left to do on the caller's.
Step = Callable[[], Callable[[], object]]

_HEARTBEAT = 0.01  # seconds, between a waiting caller's chances to show progress or to cancel


@dataclass(frozen=True)
class Workers:
    """Steps have threads of their own, which mostly wait for those of `map` or for the cluster.

    So one large task, or many small ones, keep the processors equally busy.
    """

    map: Mapper
    run_task: Callable[[Task], list[bytes]]
    _steps: ThreadPoolExecutor
    _lead: int

    def run(self, steps: Iterable[Step | None]) -> Iterator[None]:
        """Finish the steps in order. They are made on this thread, where Blender's meshes load.

        None is a pause between them.
        """
        waiting: deque[Future[Callable[[], object]]] = deque()

        def finish(leaving: int) -> Iterator[None]:
            while len(waiting) > leaving:
                if wait([waiting[0]], _HEARTBEAT).done:
                    waiting.popleft().result()()
                yield

        for step in steps:
            if step:
                waiting.append(self._steps.submit(step))
                yield from finish(self._lead)
            yield
        yield from finish(0)


@contextmanager
def start_workers(options: CacheOptions, resources: Resources) -> Iterator[Workers]:
    with ExitStack() as stack:
        # A spare step has work ready while the others are between rounds.
        wanted = resources.most_tasks if options.scheduler else resources.threads + 1
        steps = ThreadPoolExecutor(min(wanted, resources.most_tasks), initializer=use_allocator)
        others = ThreadPoolExecutor(resources.threads, initializer=use_allocator)
        for pool in (steps, others):  # stopping the others first makes the steps give up
            stack.callback(pool.shutdown, cancel_futures=True)
        mapper: Mapper = others.map if resources.threads > 1 else map
        if not options.scheduler:
            lead = 2 * resources.threads if resources.threads > 1 else 0
            yield Workers(mapper, lambda t: run_task(t, options.lz4_level, mapper), steps, lead)
            return
        from .cluster import connected

        cluster = stack.enter_context(connected(options.scheduler))
        lead = min(resources.most_tasks, max(8, 3 * cluster.thread_count()))
        yield Workers(mapper, lambda t: cluster.run(_run_alone, t, options.lz4_level), steps, lead)


def _run_alone(task: Task, lz4_level: int) -> list[bytes]:
    """Run a task on one thread, as a worker of a cluster does."""
    return run_task(task, lz4_level)
