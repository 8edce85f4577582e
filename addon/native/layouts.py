"""Describe a record as the compiler laid it out and as numpy does, to compare the two."""

import ctypes
import functools
import itertools
from typing import NamedTuple

import numpy as np


class Member(NamedTuple):
    name: str
    offset: int
    size: int
    kind: str  # "i" for integers of either sign, "f" for floats and "V" for records


class Layout(NamedTuple):
    members: tuple[Member, ...]
    size: int


class _Entry(ctypes.Structure):
    """`LayoutEntry` of src/layout.h."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("offset", ctypes.c_size_t),
        ("size", ctypes.c_size_t),
        ("kind", ctypes.c_char),
    )


def layout_in_library(library: ctypes.CDLL, record: str) -> Layout:
    """Return the layout that the library's `LAYOUT(record, ...)` describes."""
    entries = ctypes.CFUNCTYPE(ctypes.POINTER(_Entry))((f"layout_of_{record}", library))()
    named = itertools.takewhile(lambda entry: entry.name, entries)
    members = tuple(Member(e.name.decode(), e.offset, e.size, e.kind.decode()) for e in named)
    return Layout(members, entries[len(members)].size)


@functools.cache
def layout_of(dtype: np.dtype[np.generic]) -> Layout:
    """Return a dtype's layout, which has no members unless it is structured."""
    members = (
        Member(name, offset, member.itemsize, member.base.kind.replace("u", "i"))
        for name, (member, offset, *_) in (dtype.fields or {}).items()
    )
    return Layout(tuple(members), dtype.itemsize)
