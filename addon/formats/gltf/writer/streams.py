"""Accessors, and the few buffer views that they share. Data that repeats is stored once."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ....codec import encoder
from ....common.arrays import Array
from ....common.jobs import Job
from ....common.records import Json
from ..binary import meshopt
from ..binary.accessors import COMPONENTS
from .values import present

_CODES = {dtype: code for code, dtype in COMPONENTS.items()}
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
_INDEX_MODES = ("TRIANGLES", "INDICES")
_OF_VERTICES = "vertex "  # begins the role of a vertex attribute
_VIEW_BYTES = 1 << 26  # so that neither we nor a viewer decode everything at once
_WORTH_ENCODING = 160  # bytes: about what a stream's tail and its JSON take


class Column(NamedTuple):
    """An accessor's data. Rows are padded to four bytes, unless they are indices or scalar keys."""

    rows: Array
    width: int
    normalized: bool = False
    filter: str = "NONE"
    uv_bits: int = 0  # see `Accessors.squeezed_bits`
    extras: tuple[tuple[str, object], ...] = ()  # of the accessor

    @classmethod
    def padded(cls, values: Array, dtype: str, normalized: bool = False) -> "Column":
        count, width = values.shape
        rows = np.zeros((count, width + -width % (4 // np.dtype(dtype).itemsize)), dtype)
        rows[:, :width] = values
        return cls(rows, width, normalized)

    @classmethod
    def exponential(cls, values: Array, exponents: Array) -> "Column":
        return cls(encoder.exponential(values, exponents), values.shape[1], filter="EXPONENTIAL")

    def aligned(self) -> "Column":
        """Return it with rows that are padded, as those of vertices must be."""
        return self._replace(rows=Column.padded(self.rows, self.rows.dtype.str).rows)

    def values(self) -> Array:
        """As a viewer gets them, before it normalizes them."""
        rows = self.rows if self.filter == "NONE" else encoder.unfiltered(self.rows, self.filter)
        return rows[:, : self.width]


@dataclass
class _View:
    role: str
    first: Column
    number: int
    parts: list[Array] = field(default_factory=list)
    size: int = 0

    @property
    def stride(self) -> int:
        return int(self.first.rows[0].nbytes)


class Streams:
    """Data of one role, such as an index mode or a track's path, compresses well together."""

    def __init__(self, khr: bool) -> None:
        self._name, self._version = (meshopt.KHR, 1) if khr else (meshopt.EXT, 0)
        self.accessors: list[Json] = []
        self._views: list[_View] = []
        self._open: dict[tuple[object, ...], _View] = {}
        self._known: dict[tuple[object, ...], int] = {}

    def add(self, role: str, column: Column, bounded: bool = False) -> int:
        """The number of an accessor with this data. A `bounded` one has its min and max."""
        rows = np.ascontiguousarray(column.rows)
        dtype = np.dtype("f4") if column.filter == "EXPONENTIAL" else rows.dtype
        kind = (role, rows[0].nbytes, column.filter, column.uv_bits)
        key = (*kind, dtype, *column[1:], bounded, hashlib.sha1(rows.data).digest())
        if key in self._known:
            return self._known[key]
        view = self._open.get(kind)
        if view is None or view.size + rows.nbytes > _VIEW_BYTES:
            view = self._open[kind] = _View(role, column, len(self._views))
            self._views.append(view)
        accessor = {"bufferView": view.number} | ({"byteOffset": view.size} if view.size else {})
        record: Json = {"componentType": _CODES[dtype], "count": len(rows)}
        record |= {"type": _TYPES[column.width]} | (
            {"normalized": True} if column.normalized else {}
        )
        record |= {"extras": dict(column.extras)} if column.extras else {}
        self.accessors.append(accessor | record | (_bounds(column) if bounded else {}))
        view.parts.append(rows)
        view.size += rows.nbytes
        self._known[key] = len(self.accessors) - 1
        return self._known[key]

    def add_attribute(self, semantic: str, column: Column, bounded: bool = False) -> int:
        return self.add(_OF_VERTICES + semantic.rstrip("0123456789"), column, bounded)

    def add_indices(self, indices: Array, mode: str, vertex_count: int) -> int:
        dtype = np.uint16 if vertex_count < 2**16 else np.uint32  # the last value restarts a strip
        return self.add(mode, Column(indices.reshape(-1, 1).astype(dtype), 1))

    def encode(self, binary: "Binary") -> Job[list[Json]]:
        """The views, whose bytes go to `binary`."""
        records, done, total = [], 0, sum(view.size for view in self._views)
        for view in self._views:
            records.append(self._encoded(view, binary))
            done += view.size
            yield done / total
        return records

    def _encoded(self, view: _View, binary: "Binary") -> Json:
        data = np.concatenate([part.reshape(-1).view(np.uint8) for part in view.parts])
        mode = view.role if view.role in _INDEX_MODES else "ATTRIBUTES"
        first, stride = view.first, view.stride
        is_tight = len(view.parts) == 1 and first.width == first.rows.shape[1]
        is_vertex_data = view.role.startswith(_OF_VERTICES)
        record: Json = {"byteStride": stride} if is_vertex_data and not is_tight else {}
        record |= {"extras": {"uvBits": first.uv_bits}} if first.uv_bits else {}
        if (
            len(data) < _WORTH_ENCODING
            and first.filter == "NONE"
            and view.role != f"{_OF_VERTICES}POSITION"
        ):
            return binary.add(data.tobytes()) | record
        if mode == "ATTRIBUTES":
            stride += -stride % 4
            rows = np.pad(data, (0, -len(data) % stride)).reshape(-1, stride)
        else:
            rows = data.view(f"u{stride}")
        stream = binary.add(encoder.encode(rows, mode, self._version))
        stream |= {"byteStride": stride, "mode": mode, "count": len(rows), "filter": first.filter}
        binary.extension = self._name
        extensions = {self._name: present(stream, filter="NONE")}
        return binary.reserve(rows.nbytes) | record | {"extensions": extensions}


class Binary:
    """Buffer 0, which is stored, and buffer 1, which a viewer decodes into."""

    def __init__(self) -> None:
        self.blocks: list[bytes] = []
        self.size = self.decoded_size = 0
        self.extension = ""

    def add(self, data: bytes) -> Json:
        view = present(
            {"buffer": 0, "byteOffset": self.size, "byteLength": len(data)}, byteOffset=0
        )
        self.blocks += [data, bytes(-len(data) % 4)]
        self.size += len(data) + -len(data) % 4
        return view

    def reserve(self, size: int) -> Json:
        view = {"buffer": 1, "byteOffset": self.decoded_size, "byteLength": size}
        self.decoded_size += size + -size % 4
        return present(view, byteOffset=0)

    def buffers(self) -> list[Json]:
        stored: list[Json] = [{"byteLength": self.size}] if self.size else []
        decoded = {
            "byteLength": self.decoded_size,
            "extensions": {self.extension: {"fallback": True}},
        }
        return [*stored, decoded] if self.decoded_size else stored


def bounds_of(values: Array) -> tuple[Array, Array]:
    """The least and the greatest of each column. numpy is slow along many short rows."""
    columns = np.ascontiguousarray(values.T)
    return columns.min(axis=1), columns.max(axis=1)


def _bounds(column: Column) -> Json:
    low, high = bounds_of(column.values())
    if low.dtype.kind == "f":
        return {
            "min": [float(str(part)) for part in low],
            "max": [float(str(part)) for part in high],
        }
    return {"min": low.tolist(), "max": high.tolist()}
