"""Where one build's CPU time goes, and how much of it no other thread can share.

Each thread's own clock is read, so other processes do not disturb this as they do wall times.
"""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import lz4.block

from benchmarks.builder import build
from benchmarks.worker import Json, finish
from meshopt_gltf import native
from meshopt_gltf.pipeline.encoding.workers import Step, Workers


class Clocks(NamedTuple):
    """CPU seconds so far."""

    main: float
    others: float  # all other threads

    @classmethod
    def now(cls) -> "Clocks":
        main = time.thread_time()
        return cls(main, time.process_time() - main)


class Stopwatch:
    """Follows the stages of a build, each of which starts when the one before it has finished."""

    def __init__(self) -> None:
        self.first_step: Clocks | None = None
        self.last_stage_end = Clocks.now()
        self.stages: list[list[float]] = []  # each step's time on its own thread

    def follow(self, steps: Iterable[Step | None]) -> Iterator[Step | None]:
        self.stages.append(times := list[float]())
        for step in steps:
            if step and not self.first_step:
                self.first_step = Clocks.now()
            yield step and partial(_timed, step, times)


def _timed(step: Step, times: list[float]) -> Callable[[], object]:
    start = time.thread_time()
    rest: Callable[[], object] = step()
    times.append(time.thread_time() - start)
    return rest


class Released:
    """Adds up the CPU time of the calls that are known to run without the GIL."""

    def __init__(self, patches: ExitStack) -> None:
        self.times: list[float] = []
        calls = [(function, "_native") for function in native.require()._functions.values()]
        for owner, name in [*calls, (lz4.block, "compress"), (lz4.block, "decompress")]:
            timed = partial(self._timed, getattr(owner, name))
            patches.enter_context(patch.object(owner, name, timed))

    def _timed(self, call: Callable[..., object], *arguments: object, **named: object) -> object:
        start = time.thread_time()
        result = call(*arguments, **named)
        self.times.append(time.thread_time() - start)
        return result


def phases(source: str) -> Json:
    """Return the CPU seconds of each phase of a build on two threads."""
    watch, run = Stopwatch(), Workers.run

    def followed(workers: Workers, steps: Iterable[Step | None]) -> Iterator[None]:
        yield from run(workers, watch.follow(steps))
        watch.last_stage_end = Clocks.now()

    Path(source).with_suffix(".pgeo").unlink(missing_ok=True)
    start = Clocks.now()
    with patch.object(Workers, "run", followed), ExitStack() as patches:
        released = Released(patches)
        total = build(source, "--jobs", "2")["cpu"]
    end, first_step = Clocks.now(), watch.first_step or start
    return {
        "total": total,
        "opening": max(first_step.main - start.main, first_step.others - start.others),
        "last levels": sum(times[0] for times in watch.stages if len(times) == 1),
        "writing": end.main - watch.last_stage_end.main,
        "main thread": end.main - start.main,
        "holding the GIL": total - sum(released.times),
    }


if __name__ == "__main__":
    finish(phases(sys.argv[1]))
