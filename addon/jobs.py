"""Long work as a generator that yields how far along it is, from 0 to 1.

Whoever drives a job decides how to show progress, and cancels it by closing it.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import TypeVar

T = TypeVar("T")
Job = Generator[float, None, T]


def finish(job: Job[T], show: Callable[[float], object] = lambda _: None) -> T:
    """Run a job to its end."""
    with closing(job):
        try:
            while True:
                show(next(job))
        except StopIteration as end:
            result: T = end.value
            return result


def within(job: Job[T], start: float, end: float) -> Job[T]:
    """The job as a part of a larger one."""
    with closing(job):
        try:
            while True:
                yield start + (end - start) * next(job)
        except StopIteration as stop:
            result: T = stop.value
            return result
