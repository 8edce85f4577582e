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


class Accessor(NamedTuple):
    record: Record
    length: int
    type: str
    dtype: np.dtype[np.generic]
    unit: float  # what a stored 1 stands for: less than 1 if the accessor is normalized
    view: int | None
    decoded: Array | None = None  # its rows, where a codec gives them in place of a view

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
        accessor = Accessor(record, record.integer("count"), kind, dtype, unit, view)
        if view is None:
            self.allowance.check(accessor.length * accessor.width, record.where)
        else:
            self._layout(record, view, accessor)
        return accessor

    def stored(self, accessor: Accessor) -> Array:
        """The (count, width) components as the file has them; a matrix goes column by column."""
        record, count, _, dtype, unit, view, decoded = accessor
        if decoded is not None:
            rows = decoded
        elif view is None:
            rows = np.zeros((count, accessor.width), dtype)
        else:
            rows = self._rows(record, view, accessor)
        if "sparse" in record:
            rows = self._substituted(rows if view is None else rows.copy(), accessor)
        if unit != 1 and dtype.kind == "i" and _has_lowest(rows):
            rows = np.maximum(rows, -_LARGEST[dtype.char])  # the two lowest values both mean -1
        return rows

    def floats(self, accessor: Accessor) -> Array:
        """The values in doubles."""
        self.allowance.spend(accessor.length * accessor.width, accessor.record.where)
        with np.errstate(invalid="ignore"):
            values: Array = np.multiply(self.stored(accessor), accessor.unit, dtype=np.float64)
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

    def _layout(self, record: Record, view: int, accessor: Accessor) -> tuple[int, int, int, int]:
        """The offset, the end, the stride, and the step between a matrix's columns."""
        columns, rows = SHAPES[accessor.type]
        column = rows * accessor.dtype.itemsize
        step = column if columns == 1 else column + -column % 4
        offset = record.integer("byteOffset", 0)
        stride = self.views.strides[view] or columns * step
        if stride < columns * step:
            record.fail(f"its elements take {columns * step} bytes, and byteStride is {stride}.")
        end = offset + max(0, accessor.length - 1) * stride
        end += (columns - 1) * step + column if accessor.length else 0
        if end > (size := self.views.sizes[view]):
            record.fail(f"it ends at byte {end:,}, and bufferView {view} has {size:,}.")
        return offset, end, stride, step

    def _rows(self, record: Record, view: int, accessor: Accessor) -> Array:
        offset, end, stride, step = self._layout(record, view, accessor)
        shape = (accessor.length, *SHAPES[accessor.type])
        strides = (stride, step, accessor.dtype.itemsize)
        data = self.views.shared(view, offset, end)
        rows: Array = np.ndarray(shape, accessor.dtype, data.data, 0, strides)
        return rows.reshape(accessor.length, accessor.width)

    def _substituted(self, rows: Array, accessor: Accessor) -> Array:
        sparse = accessor.record.child("sparse")
        indices, values = sparse.child("indices"), sparse.child("values")
        changed = accessor._replace(length=sparse.integer("count"))
        dtype = COMPONENTS[indices.choice("componentType", (5121, 5123, 5125))]
        views = len(self.views.sizes)
        listed = changed._replace(type="SCALAR", dtype=dtype)
        where = self._rows(indices, indices.index("bufferView", views), listed).ravel()
        if not in_range(where, len(rows)):
            sparse.fail(f"index {where.max():,} is out of range: the count is {len(rows):,}.")
        rows[where] = self._rows(values, values.index("bufferView", views), changed)
        return rows


def _has_lowest(rows: Array) -> bool:
    lowest = -_LARGEST[rows.dtype.char] - 1
    if len(rows) < 1000:
        return bool(rows.min(initial=0) == lowest)
    return any(column.min() == lowest for column in rows.T)  # numpy is slow along short rows
