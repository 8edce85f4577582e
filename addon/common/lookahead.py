"""Keep threads a bounded distance ahead of the one that takes their results."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from typing import Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Mapper(Protocol):
    """`map`, or a thread pool's."""

    def __call__(self, work: Callable[[T], R], items: Iterable[T], /) -> Iterator[R]: ...


def map_ahead(
    mapper: Mapper, work: Callable[[T], R], items: Iterable[T], lead: int
) -> Generator[R, None, None]:
    """The results in order, with at most `lead` more under way, where a pool would take all.

    Closing it drops the items that have not begun, and waits for those that have.
    """
    closed, waiting = threading.Event(), deque[Iterator[list[R]]]()

    def unless_closed(item: T) -> list[R]:
        return [] if closed.is_set() else [work(item)]

    try:
        for item in items:
            waiting.append(mapper(unless_closed, [item]))
            if len(waiting) > lead:
                yield from next(waiting.popleft())
        while waiting:
            yield from next(waiting.popleft())
    finally:
        closed.set()
        for result in waiting:
            with suppress(Exception):  # nobody wants it any more
                next(result)
