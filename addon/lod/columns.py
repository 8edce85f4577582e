"""How an attribute is laid out in the rows of a table."""

from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from ..common.arrays import Array
from ..model.geometry import Attribute, Mapping
from ..native import kernels

ID_BYTES = 4  # a vertex table's rows start with the vertex's number
_BLOCK_BYTES = (
    1 << 21
)  # of a table, which stay in the processor's cache while each column is filled


class Column(NamedTuple):
    name: str
    kind: str
    domain: str
    type: str
    components: int
    mapping: Mapping | None

    @classmethod
    def of(cls, name: str, attribute: Attribute) -> Self:
        kind, domain, stored = attribute.kind, attribute.domain, attribute.stored
        return cls(name, kind, domain, stored.dtype.str[1:], stored.shape[1], attribute.mapping)

    @property
    def size(self) -> int:
        """Its bytes in a row, without the padding."""
        return int(self.type[1]) * self.components

    @property
    def padded_size(self) -> int:
        return self.size + -self.size % 4

    def read(self, rows: Array, offset: int = 0) -> Attribute:
        data = rows[:, offset : offset + self.size]
        stored = data != 0 if self.type == "b1" else data.view(self.type)
        return Attribute(self.kind, self.domain, stored, self.mapping)


def offsets(columns: list[Column]) -> list[int]:
    """Where each column starts in a vertex table's row, and lastly the row's size."""
    return [*accumulate([column.padded_size for column in columns], initial=ID_BYTES)]


def side_by_side(arrays: list[Array]) -> Array:
    """A uint8 table of the arrays' rows, each padded with zeros to a multiple of 4 bytes."""
    parts = [array if array.ndim == 2 else array[:, None] for array in arrays]
    sizes = [part.shape[1] * part.itemsize for part in parts]
    table = np.zeros((len(parts[0]), sum(size + -size % 4 for size in sizes)), np.uint8)
    step = _BLOCK_BYTES // max(1, table.shape[1]) + 1
    for first in range(0, len(table), step):
        at, block = 0, slice(first, first + step)
        for part, size in zip(parts, sizes, strict=True):
            kernels.copy_rows(table[block, at : at + size], part[block])
            at += size + -size % 4
    return table
