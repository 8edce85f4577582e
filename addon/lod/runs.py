"""Runs: the small pieces of meshes that are gathered into groups and simplified.

The records here are those of native/src/runs.h and reduce.cpp.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from ..common.arrays import Array, end_to_end, start_offsets
from ..native import kernels
from .graph import GROUP, SOURCE

# What a group's parents must exceed: they are coarser, lose more and enclose it.
# `change` is only carried along to its record.
BOUNDS = np.dtype(
    [(name, GROUP[name]) for name in ("level", "change", "error", "loss", "centre", "radius")]
)
# `below` are the bounds of its `source`, the group that it was simplified from.
HEADER = np.dtype(
    [*((name, "<i4") for name in ("part", "source", "wedges", "triangles")), ("below", BOUNDS)]
)
# A group as it is built. It has the next `links` links, and a chunk of `size` bytes.
RECORD = np.dtype(
    [*((name, "<i4") for name in ("part", "vertices", "links", "size", "tie")), ("bounds", BOUNDS)]
)
LINK = np.dtype([("source", "<i4"), ("triangles", "<u4")])  # one of a group's runs

PLACE, POSITION, ROW = 0, slice(1, 4), slice(4, None)  # among a wedge's words


class Runs(NamedTuple):
    """Each run has the next of the wedges and of the triangles.

    A wedge is a row of int32 words: its *place*, a number that it shares with all others at the
    same position; that position, as floats; and its row as in a Surface, padded to the widest.
    Once it has been simplified, its vertex number is negative and its position may have moved
    from the row's. A triangle is three of its run's wedges and its number in the source.
    """

    table: Array
    wedges: Array
    triangles: Array

    @classmethod
    def of(cls, wedges: Array, corners: Array, numbers: Array | int = -1) -> Self:
        """One run of part 0's original triangles."""
        table, triangles = np.zeros(1, HEADER), np.empty((len(corners), 4), np.int32)
        table["source"], table["wedges"], table["triangles"] = SOURCE, len(wedges), len(corners)
        triangles[:, 3] = numbers
        kernels.copy_rows(triangles[:, :3], corners.astype(np.int32, copy=False))
        return cls(table, wedges, triangles)

    @classmethod
    def parse(cls, table: bytes | Array, wedges: bytes | Array, triangles: bytes | Array) -> Self:
        headers, words = np.frombuffer(table, HEADER), np.frombuffer(wedges, np.int32)
        shape = (int(headers["wedges"].sum()), -1) if len(headers) else (0, ROW.start)
        return cls(headers, words.reshape(shape), np.frombuffer(triangles, np.int32).reshape(-1, 4))

    @classmethod
    def joined(cls, many: Sequence[Self]) -> Self:
        if not many:
            return cls.parse(b"", b"", b"")
        tables, wedges, triangles = zip(*many, strict=True)
        return cls(end_to_end(tables), stacked(wedges), np.concatenate(triangles))

    @property
    def places(self) -> Array:
        return self.wedges[:, PLACE]

    @property
    def positions(self) -> Array:
        return self.wedges[:, POSITION].view(np.float32)

    def is_sound(self) -> bool:
        """Whether the kernels can trust its counts and its corners."""
        wedges, triangles = self.table["wedges"], self.table["triangles"]
        if (triangles < 1).any() or triangles.sum() != len(self.triangles):
            return False
        corners = self.triangles[:, :3]
        return bool(((corners >= 0) & (corners < np.repeat(wedges, triangles)[:, None])).all())

    def places_by_run(self) -> list[Array]:
        return np.split(self.places, start_offsets(self.table["wedges"])[1:])

    def each(self) -> Iterator[tuple[Array, Array]]:
        """Each run's wedges and triangles."""
        return zip(
            np.split(self.wedges, start_offsets(self.table["wedges"])[1:]),
            np.split(self.triangles, start_offsets(self.table["triangles"])[1:]),
            strict=True,
        )

    def take(self, numbers: Sequence[int] | Array) -> "Runs":
        def pieces(rows: Array, sizes: Array) -> Iterable[Array]:
            spans = zip(
                start_offsets(sizes)[numbers].tolist(), sizes[numbers].tolist(), strict=True
            )
            return [rows[start : start + size] for start, size in spans]

        return Runs(
            self.table[numbers],
            np.concatenate([*pieces(self.wedges, self.table["wedges"])]),
            np.concatenate([*pieces(self.triangles, self.table["triangles"])]),
        )


def wedges_of(places: Array | int, positions: Array, rows: Array) -> Array:
    """`rows` are a uint8 table."""
    wedges = np.empty((len(rows), ROW.start + rows.shape[1] // 4), np.int32)
    wedges[:, PLACE] = places
    kernels.copy_rows(wedges[:, POSITION], positions)
    kernels.copy_rows(wedges[:, ROW], rows)
    return wedges


def stacked(tables: Sequence[Array]) -> Array:
    """One table of all the rows, which are padded with zeros to the widest."""
    width = max(table.shape[1] for table in tables)
    return np.concatenate(
        [t if t.shape[1] == width else np.pad(t, ((0, 0), (0, width - t.shape[1]))) for t in tables]
    )
