"""Run a build's steps on threads, and its tasks there too or on a Dask cluster."""

import importlib.metadata
import importlib.util
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...common.errors import UserError
from ...common.lookahead import Mapper
from ...common.options import CacheOptions
from ...lod.build import REVISION, Task
from ...native.memory_limit import use_allocator
from .products import run_task
from .resources import Resources

if TYPE_CHECKING:
    import distributed

# The work for another thread. It returns what is then left to do on the caller's.
Step = Callable[[], Callable[[], object]]

_HEARTBEAT = 0.01  # seconds, between a waiting caller's chances to show progress or to cancel
_PATIENCE = 30  # seconds, for a scheduler to answer and to have a worker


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
        client = stack.enter_context(_connected(options.scheduler))

        def on_cluster(task: Task) -> list[bytes]:
            """Workers need no access to the files. A lost one's task goes to another."""
            future = client.submit(_run_remotely, task, options.lz4_level, _release(), pure=False)
            parts: list[bytes] = future.result()
            return parts

        lead = min(resources.most_tasks, max(8, 3 * sum(client.nthreads().values())))
        yield Workers(mapper, on_cluster, steps, lead)


def _run_remotely(task: Task, lz4_level: int, release: str) -> list[bytes]:
    if _release() != release:
        raise UserError(f"a worker has release {_release()} of meshopt-gltf, and not {release}.")
    return run_task(task, lz4_level)


def _release() -> str:
    return f"{importlib.metadata.version('meshopt-gltf')} (levels {REVISION})"


@contextmanager
def _connected(address: str) -> Iterator["distributed.Client"]:
    if not importlib.util.find_spec("distributed"):
        raise UserError('a cluster needs Dask. Install with pip install ".[cluster]".')
    import dask.config
    import distributed

    try:
        client = distributed.Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"no Dask scheduler answers at {address}: {error}") from None
    # Geometry travels in its task, because what is scattered is lost with the worker that has it.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        try:
            client.wait_for_workers(1, _PATIENCE)
            yield client
        except TimeoutError:
            raise UserError(f"the scheduler at {address} has no workers.") from None
        except distributed.KilledWorker:
            raise UserError("each worker that took one of its tasks died: out of memory?") from None
        except distributed.CancelledError:
            raise UserError(f"the scheduler at {address} was lost.") from None
