"""Work in steps so short that the interface never waits."""

from collections.abc import Generator
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")
Steps = Generator[bool, None, T]  # each yields whether the interface must have its turn now


def awaited(future: Future[T]) -> Steps[T]:
    """Wait for another thread, a few milliseconds at a time."""
    while not wait([future], 0.004).done:
        yield False
    return future.result()
