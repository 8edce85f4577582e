"""Run a build's tasks on a Dask cluster, and say what is wrong with one that cannot run them."""

import asyncio
import importlib.metadata
import importlib.util
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ...common.errors import UserError
from ...lod.build import REVISION, Task

if TYPE_CHECKING:
    import distributed

Work = Callable[[Task, int], list[bytes]]  # given an LZ4 level

_PATIENCE = 30  # seconds, for a scheduler to answer and for a cluster without workers to get one
_LOOK = 1  # seconds between looks at the workers, while a task waits
_INSTALL = "Install the same release of meshopt-gltf on the scheduler and on every worker."


class Cluster:
    def __init__(self, client: "distributed.Client", address: str) -> None:
        self._client, self._address = client, address

    def thread_count(self) -> int:
        return sum(self._client.nthreads().values())

    def check_releases(self) -> None:
        """Ask each machine for its release. The scheduler needs ours too, as it unpickles tasks."""
        try:
            self._check("its scheduler", self._client.run_on_scheduler(_release))
        except ImportError as error:
            self._check("its scheduler", error)
        for answer in self._client.run(_release, on_error="return").values():
            self._check("a worker", answer)

    def run(self, work: Work, task: Task, lz4_level: int) -> list[bytes]:
        """Run a task, which needs no access to the files. A lost worker's task goes to another.

        Dask keeps a task waiting for as long as there is no worker, so that wait is limited here.
        """
        future = self._client.submit(_run_remotely, work, task, lz4_level, _release(), pure=False)
        # A timeout on Dask's own future would cancel the download, which other tasks may share.
        download = asyncio.run_coroutine_threadsafe(
            self._client.gather(future, asynchronous=True), self._client.loop.asyncio_loop
        )
        had_workers_at = time.monotonic()
        while time.monotonic() - had_workers_at < _PATIENCE:
            try:
                parts: list[bytes] = download.result(timeout=_LOOK)
                return parts
            except TimeoutError:
                if self.thread_count():
                    had_workers_at = time.monotonic()
            except (ImportError, RuntimeError) as error:  # from a worker that has joined since
                self.check_releases()
                raise UserError(f"the cluster at {self._address} failed: {error}") from None
        raise UserError(
            f"the cluster at {self._address} lost its last worker, and had none for {_PATIENCE} s."
        )

    def _check(self, machine: str, answer: str | Exception) -> None:
        where = f"in the cluster at {self._address}, {machine}"
        if isinstance(answer, Exception):
            raise UserError(f"{where} cannot load meshopt-gltf ({answer}). {_INSTALL}")
        if answer != _release():
            raise UserError(f"{where} has release {answer}, not {_release()}. {_INSTALL}")


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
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
            (cluster := Cluster(client, address)).check_releases()
            yield cluster
        except TimeoutError:
            raise UserError(f"the scheduler at {address} has no workers.") from None
        except distributed.KilledWorker:
            raise UserError("each worker that took one of its tasks died: out of memory?") from None
        except (distributed.CancelledError, distributed.comm.CommClosedError):
            raise UserError(f"the scheduler at {address} was lost.") from None


def _run_remotely(work: Work, task: Task, lz4_level: int, release: str) -> list[bytes]:
    if _release() != release:
        raise UserError(f"a worker has release {_release()}, not {release}. {_INSTALL}")
    return work(task, lz4_level)


def _release() -> str:
    return f"{importlib.metadata.version('meshopt-gltf')} (levels {REVISION})"
