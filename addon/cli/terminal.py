"""Output for a person at a terminal."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from ..common.errors import Report

_WIDTH = 30


def printable(text: str) -> str:
    """Text from a file must not break the line or steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def print_error(line: str) -> None:
    print(printable(line), file=sys.stderr)


def print_warnings(source: Path, report: Report) -> None:
    for line in report.lines():
        print_error(f"warning: {source.name}: {line}")


class ProgressBar:
    """Draws on standard error, and only if that is a terminal."""

    def __init__(self, label: str) -> None:
        self._label, self._line, self._is_seen = printable(label)[:40], "", sys.stderr.isatty()

    def __enter__(self) -> Callable[[float], None]:
        return self._show

    def __exit__(self, *_: object) -> None:
        self._draw(" " * len(self._line))

    def _show(self, fraction: float) -> None:
        if self._is_seen:
            done = "#" * round(fraction * _WIDTH)
            self._draw(f"{self._label} [{done:<{_WIDTH}}] {fraction:4.0%}")

    def _draw(self, line: str) -> None:
        if line != self._line:
            print(line, end="\r", file=sys.stderr, flush=True)
            self._line = line


@contextmanager
def muted_output() -> Iterator[None]:
    """Standard output is for results, and Blender's own code chatters there."""
    sys.stdout.flush()
    saved = os.dup(1)
    with Path(os.devnull).open("w", encoding="utf-8", errors="replace") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            # On a Windows console, Python's own stream fails once its descriptor is anything else.
            with redirect_stdout(nowhere):
                yield
        finally:
            sys.stdout.flush()
            os.dup2(saved, 1)
            os.close(saved)
