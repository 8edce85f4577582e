"""The native loops of reading Wavefront OBJ text. They have no numpy twins.

A `text` is a uint8 array of whole statements that ends with a line feed and then `PADDING` bytes.
"""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from ..common.arrays import Array
from .library import require

PADDING = 8
_PURPOSE = "an OBJ file cannot be read"
_SAMPLE = 16  # positions of each block
_USUAL_STATEMENTS = 256


class Counts(NamedTuple):
    """What a file has had up to some place in it, as `ObjCounts` in src/obj.cpp."""

    byte: int = 0
    positions: int = 0
    colors: int = 0
    uvs: int = 0
    normals: int = 0
    faces: int = 0
    corners: int = 0
    edges: int = 0
    is_smooth: int = 0


_COUNTS = np.dtype([(name, "<i8") for name in Counts._fields])


class Fault(IntEnum):
    NONE = 0
    NOT_A_NUMBER = 1
    TOO_FEW_NUMBERS = 2
    NOT_AN_INDEX = 3
    OUT_OF_RANGE = 4
    MISCOUNTED = 5


class Tables(NamedTuple):
    """All the numbers of a file. An absent colour is NaN, and an absent index is -1."""

    positions: Array
    colors: Array | None
    uvs: Array
    normals: Array
    corners: Array
    corner_uvs: Array | None
    corner_normals: Array | None
    face_sizes: Array
    flat_faces: Array
    edges: Array

    @classmethod
    def empty(cls, totals: Counts) -> Self:
        return cls(
            np.empty((totals.positions, 3), np.float32),
            np.empty((totals.positions, 3), np.float32) if totals.colors else None,
            np.empty((totals.uvs, 2), np.float32),
            np.empty((totals.normals, 3), np.float32),
            np.empty(totals.corners, np.int32),
            np.empty(totals.corners, np.int32) if totals.uvs else None,
            np.empty(totals.corners, np.int32) if totals.normals else None,
            np.empty(totals.faces, np.int32),
            np.empty(totals.faces, bool),
            np.empty((totals.edges, 2), np.int32),
        )


def count(text: Array, before: Counts) -> tuple[Counts, list[Counts], Array]:
    """Return the counts after a block, those at each named statement, and its first positions."""
    library, room, length = require(_PURPOSE), _USUAL_STATEMENTS, len(text) - PADDING
    while True:
        counts, named = np.array([before], _COUNTS), np.empty(room, _COUNTS)
        sample = np.full((_SAMPLE, 3), np.nan)
        found = library.call("kernel_count_obj", counts, named, room, sample, _SAMPLE, text, length)
        if found <= room:
            return Counts(*counts[0].tolist()), [*map(Counts._make, named[:found].tolist())], sample
        room = found


def parse(
    text: Array, before: Counts, after: Counts, totals: Counts, origin: Array, out: Tables
) -> tuple[Fault, int]:
    """Fill a block's rows of the tables. Return any fault, and where its statement starts."""
    span = np.array([before, after, totals], _COUNTS)
    fault = require(_PURPOSE).call(
        "kernel_parse_obj",
        *(span, origin, out.positions, out.colors, totals.positions),
        *(out.uvs, totals.uvs, out.normals, totals.normals),
        *(out.corners, out.corner_uvs, out.corner_normals, totals.corners),
        *(out.face_sizes, out.flat_faces, totals.faces, out.edges, totals.edges),
        *(text, len(text) - PADDING),
    )
    return Fault(fault), int(span["byte"][0])
