"""The data after the header, a chunk at a time.

Both encodings are a row of *cells*: bytes in a binary file, numbers in a text file. One parser
then finds the records in either.
"""

import re
from typing import NoReturn, Protocol

import numpy as np

from ...common.arrays import Array
from ...common.errors import UserError
from ...common.sources import SourceFile
from .header import Header

CHUNK = 1 << 20  # bytes
# How Microsoft's C library prints what is not finite: `-nan(ind)`, `1.#QNAN`, `1.#INF00`.
_WINDOWS_NAN = re.compile(
    rb"nan\(\w*\)|1\.#(?:IND|[QS]NAN|[IQS]O?|J)\d*(?:e[+-]0+)?(?!\w)", re.IGNORECASE
)
_WINDOWS_INFINITY = re.compile(rb"1\.#INF\d*(?:e[+-]0+)?", re.IGNORECASE)

Type = np.dtype[np.generic]


class Body(Protocol):
    surplus: set[str]  # the elements whose records have more values than the header names

    def __len__(self) -> int:
        """The number of cells that have been read and not yet dropped."""

    def extend(self) -> bool:
        """Read on, unless the file has ended."""

    def drop(self, cells: int) -> None:
        """Be done with the first cells."""

    def width(self, kind: Type) -> int:
        """How many cells a value takes."""

    def values(self, kind: Type) -> Array:
        """For each cell, the value that would begin there."""

    def typed(self, values: Array, kind: Type, name: str) -> Array:
        """A copy of some `values`, in the type that the header gives them, or a more exact one."""

    def with_surplus(self, ends: Array) -> Array:
        """Move the ends of records past any further values on their lines."""

    def check_records(self, starts: Array, ends: Array, name: str) -> None:
        """Refuse records whose declared values lie between these cells, if they cannot."""


def open_body(file: SourceFile, header: Header) -> Body:
    order = header.byte_order
    return _Binary(file, header.size, order) if order else _Text(file, header.size, header.lines)


class _Binary:
    def __init__(self, file: SourceFile, start: int, order: str) -> None:
        self._file, self._start, self._order = file, start, order
        self._bytes, self.surplus = np.empty(0, np.uint8), set[str]()

    def __len__(self) -> int:
        return len(self._bytes)

    def extend(self) -> bool:
        size = min(CHUNK + 2 * len(self), len(self._file) - self._start)
        if size == len(self):
            return False
        self._bytes = self._file.read_into(np.empty(size, np.uint8), self._start)
        return True

    def drop(self, cells: int) -> None:
        self._start, self._bytes = self._start + cells, self._bytes[cells:]

    def width(self, kind: Type) -> int:
        return kind.itemsize

    def values(self, kind: Type) -> Array:
        count = max(0, len(self) - kind.itemsize + 1)
        return np.ndarray(count, kind.newbyteorder(self._order), self._bytes, strides=(1,))  # type: ignore[arg-type]

    def typed(self, values: Array, kind: Type, name: str) -> Array:
        return values.astype(kind)

    def with_surplus(self, ends: Array) -> Array:
        return ends

    def check_records(self, starts: Array, ends: Array, name: str) -> None:
        """Nothing marks a binary record."""


class _Text:
    def __init__(self, file: SourceFile, start: int, lines_above: int) -> None:
        self._file, self._next, self._next_line = file, start, lines_above + 1
        self._numbers = np.empty(0)
        self._lines = np.empty(0, np.int64)  # that each number is on
        self.surplus, self._begun = set[str](), set[str]()

    def __len__(self) -> int:
        return len(self._numbers)

    def extend(self) -> bool:
        if not (text := self._whole_lines()):
            return False
        codes = np.frombuffer(text, np.uint8)
        blank = (codes == ord(" ")) | ((codes >= ord("\t")) & (codes <= ord("\r")))
        starts = np.flatnonzero(~blank & np.append(True, blank[:-1]))
        breaks = np.flatnonzero(codes == ord("\n" if b"\n" in text else "\r"))
        lines = self._next_line + np.searchsorted(breaks, starts)
        self._numbers = np.concatenate([self._numbers, _numbers(text, lines)])
        self._lines = np.concatenate([self._lines, lines])
        self._next_line += len(breaks)
        return True

    def _whole_lines(self) -> bytes:
        size = CHUNK + 2 * len(self)
        while self._next + size < len(self._file):
            text = self._file[self._next : self._next + size]
            if end := text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1:
                self._next += end
                return text[:end]
            size *= 2
        text, self._next = self._file[self._next :], len(self._file)
        return text.rstrip(b"\0\x1a")

    def drop(self, cells: int) -> None:
        self._numbers, self._lines = self._numbers[cells:], self._lines[cells:]

    def width(self, kind: Type) -> int:
        return 1

    def values(self, kind: Type) -> Array:
        return self._numbers

    def typed(self, values: Array, kind: Type, name: str) -> Array:
        """Floats stay doubles: map coordinates are often declared float and given in full."""
        if kind.kind == "f":
            return values.copy()
        with np.errstate(invalid="ignore"):
            whole = values.astype(kind)
        if len(wrong := values[whole != values]):
            raise UserError(f"{name} is declared as {kind.name}, and cannot be {wrong[0]:g}.")
        return whole

    def with_surplus(self, ends: Array) -> Array:
        if not len(self):
            return ends
        lines = self._lines[(ends - 1).clip(0, len(self) - 1)]
        line_ends: Array = np.maximum(ends, self._lines.searchsorted(lines, "right"))
        return line_ends

    def check_records(self, starts: Array, ends: Array, name: str) -> None:
        """Allow further values on all of an element's lines or on none. An odd one is damage."""
        has_surplus = np.append(self._lines, -1)[ends] == self._lines[ends - 1]
        if name not in self._begun and has_surplus[0]:
            self.surplus.add(name)
        self._begun.add(name)
        took_next_line = has_surplus & (self._lines[starts] != self._lines[ends - 1])
        if len(wrong := starts[took_next_line | (has_surplus != (name in self.surplus))]):
            _fail(self._lines[wrong[0]], f"it does not have the values that a {name} should have.")


def _numbers(text: bytes, lines: Array) -> Array:
    plain = text.replace(b",", b".")  # some programs write their locale's decimal comma
    if b"#" in plain or b"(" in plain:
        plain = _WINDOWS_NAN.sub(b"nan", _WINDOWS_INFINITY.sub(b"inf", plain))
    words = plain.split()
    try:
        return np.array(words, np.float64)
    except ValueError:
        at = next(at for at, word in enumerate(words) if not _is_number(word))
        _fail(lines[at], f"{text.split()[at][:40].decode(errors='replace')!r} is not a number.")


def _is_number(word: bytes) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _fail(line: int, problem: str) -> NoReturn:
    raise UserError(f"line {line:,}: {problem}")
