"""Accessors as arrays: views of the decoded bytes wherever the layout allows."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ....common.arrays import Array, in_range
from ....common.limits import Allowance
from ....common.records import Record
from .views import Views

COMPONENTS = {
    code: np.dtype(name)
    for code, name in {
        5120: "i1",
        5121: "u1",
        5122: "i2",
        5123: "u2",
        5125: "u4",
        5126: "f4",
    }.items()
}
# The code of uint32 is "L" on Windows, and "I" elsewhere.
_LARGEST = {"b": 127, "B": 255, "h": 32767, "H": 65535, np.dtype("u4").char: 2**32 - 1}
_SCAN_BYTES = 4 << 20
_Type = np.dtype[np.generic]
# Columns, and components in each.
SHAPES = {
    "SCALAR": (1, 1),
    "VEC2": (1, 2),
    "VEC3": (1, 3),
    "VEC4": (1, 4),
    "MAT2": (2, 2),
    "MAT3": (3, 3),
    "MAT4": (4, 4),
}


class _Layout(NamedTuple):
    """Where an accessor's elements lie in a view."""

    start: int
    end: int
    strides: tuple[int, int, int]  # of an element, a matrix's column and a component


class Accessor(NamedTuple):
    record: Record
    length: int
    type: str
    dtype: _Type
    unit: float  # what a stored 1 stands for: less than 1 if the accessor is normalized
    view: int | None
    decoded: Array | None = None  # its rows, where a codec gives them in place of a view
    layout: _Layout | None = None  # in its view

    @property
    def width(self) -> int:
        columns, rows = SHAPES[self.type]
        return columns * rows

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind != "f"

    def holding(self, rows: Array) -> "Accessor":
        """Floats are the values themselves, whatever type the accessor states."""
        own = self._replace(dtype=np.dtype("f4"), unit=1.0) if rows.dtype.kind == "f" else self
        return own._replace(length=len(rows), view=None, decoded=rows.astype(own.dtype, copy=False))


class Accessors:
    def __init__(self, root: Record, views: Views, allowance: Allowance) -> None:
        self._records = root.children("accessors", "accessor")
        self.views, self.allowance = views, allowance
        self._bits: dict[int, int] = {}

    def at(self, owner: Record, key: str, types: Collection[str] = SHAPES) -> Accessor:
        """The accessor that `owner[key]` refers to, which must have one of `types`."""
        record = self._records[owner.index(key, len(self._records))]
        kind = record.choice("type", SHAPES)
        if kind not in types:
            owner.fail(f"{key} must be {' or '.join(types)}, and {record.where} is {kind}.")
        dtype = COMPONENTS[record.choice("componentType", COMPONENTS)]
        unit = 1 / _LARGEST.get(dtype.char, 1) if record.flag("normalized") else 1.0
        view = record.index("bufferView", len(self.views.sizes)) if "bufferView" in record else None
        count = record.integer("count")
        layout = None if view is None else self._layout(record, view, count, kind, dtype)
        accessor = Accessor(record, count, kind, dtype, unit, view, None, layout)
        if view is None:
            self.allowance.check(count * accessor.width, record.where)
        return accessor

    def stored(self, accessor: Accessor) -> Array:
        """The (count, width) components as the file has them; a matrix goes column by column."""
        record, count, kind, dtype, unit, view, decoded, layout = accessor
        if decoded is not None:
            rows = decoded
        elif view is None or layout is None:
            rows = np.zeros((count, accessor.width), dtype)
        else:
            rows = self._rows(view, layout, count, kind, dtype)
        if "sparse" in record:
            rows = self._substituted(rows if view is None else rows.copy(), accessor)
        if unit != 1 and dtype.kind == "i" and _has_lowest(rows):
            rows = np.maximum(rows, -_LARGEST[dtype.char])  # the two lowest values both mean -1
        return rows

    def floats(self, accessor: Accessor) -> Array:
        """The values in doubles."""
        self.allowance.spend(accessor.length * accessor.width, accessor.record.where)
        with np.errstate(invalid="ignore"):
            values = self.stored(accessor).astype(np.float64)
        if accessor.unit != 1:
            values *= accessor.unit
        return values

    def is_packed(self, accessor: Accessor) -> bool:
        return accessor.view is not None and self.views.is_encoded(accessor.view)

    def squeezed_bits(self, accessor: Accessor) -> int:
        """The bits of UVs that came squeezed from gltfpack, and that we wrote back so; else 0."""
        extras = (
            None if accessor.view is None else self.views.records[accessor.view].data.get("extras")
        )
        bits = extras.get("uvBits") if isinstance(extras, dict) else 0
        return bits if type(bits) is int and 0 < bits < 16 else 0

    def bits_in_view(self, accessor: Accessor) -> int:
        """The bits in use among all the pairs of integers that share its view; 0 if interleaved."""
        view = accessor.view
        if view is None or self.views.strides[view] != 4 or self.views.sizes[view] % 4:
            return 0
        if view not in self._bits:
            size, largest = self.views.sizes[view], 0
            for start in range(0, size, _SCAN_BYTES):
                part = self.views.read(view, start, min(start + _SCAN_BYTES, size))
                largest = max(largest, part.view(accessor.dtype).max())
            self._bits[view] = int(largest).bit_length()
        return self._bits[view]

    def _layout(self, record: Record, view: int, count: int, kind: str, dtype: _Type) -> _Layout:
        columns, rows = SHAPES[kind]
        column = rows * dtype.itemsize
        step = column if columns == 1 else column + -column % 4
        offset = record.integer("byteOffset", 0)
        stride = self.views.strides[view] or columns * step
        if stride < columns * step:
            record.fail(f"its elements take {columns * step} bytes, and byteStride is {stride}.")
        end = offset + ((count - 1) * stride + (columns - 1) * step + column if count else 0)
        if end > (size := self.views.sizes[view]):
            record.fail(f"it ends at byte {end:,}, and bufferView {view} has {size:,}.")
        return _Layout(offset, end, (stride, step, dtype.itemsize))

    def _rows(self, view: int, layout: _Layout, count: int, kind: str, dtype: _Type) -> Array:
        data, (columns, rows) = self.views.shared(view, layout.start, layout.end), SHAPES[kind]
        found: Array = np.ndarray((count, columns, rows), dtype, data.data, 0, layout.strides)
        return found.reshape(count, columns * rows)

    def _substituted(self, rows: Array, accessor: Accessor) -> Array:
        sparse = accessor.record.child("sparse")
        indices, values = sparse.child("indices"), sparse.child("values")
        count = sparse.integer("count")

        def read(record: Record, kind: str, dtype: _Type) -> Array:
            view = record.index("bufferView", len(self.views.sizes))
            layout = self._layout(record, view, count, kind, dtype)
            return self._rows(view, layout, count, kind, dtype)

        index_type = COMPONENTS[indices.choice("componentType", (5121, 5123, 5125))]
        where = read(indices, "SCALAR", index_type).ravel()
        if not in_range(where, len(rows)):
            sparse.fail(f"index {where.max():,} is out of range: the count is {len(rows):,}.")
        rows[where] = read(values, accessor.type, accessor.dtype)
        return rows


def _has_lowest(rows: Array) -> bool:
    lowest = -_LARGEST[rows.dtype.char] - 1
    if len(rows) < 1000:
        return bool(rows.min(initial=0) == lowest)
    return any(column.min() == lowest for column in rows.T)  # numpy is slow along short rows
