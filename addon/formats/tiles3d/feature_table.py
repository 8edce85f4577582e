"""The layout that b3dm, i3dm and pnts share: a header, a feature table, a batch table, a body."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array, all_finite
from ...common.errors import UserError
from ...common.records import Record
from .batch_table import BatchTable
from .payloads import Payload

BATCH_ID = "_BATCHID"  # the attribute, as a b3dm's glTF names it
_ID_TYPES = {"UNSIGNED_BYTE": "u1", "UNSIGNED_SHORT": "u2", "UNSIGNED_INT": "u4"}
_HEADER = 28
_TEXT = 0x22000000  # a length from here up is really the start of JSON or of a GLB


@dataclass(frozen=True)
class FeatureTable:
    record: Record
    binary: Payload
    decoded: dict[str, Array] = field(default_factory=dict)  # semantics that were compressed

    def __contains__(self, semantic: object) -> bool:
        return semantic in self.record.data

    def rows(self, semantic: str, count: int, dtype: str, width: int) -> Array:
        if semantic in self.decoded:
            rows = self.decoded[semantic][:count].astype(dtype)
        else:
            stored = self.stored(semantic, count, dtype, width)
            data = stored.read_into(np.empty(len(stored), np.uint8), 0)
            rows = data.view(f"<{dtype}").reshape(count, width)
        if not all_finite(rows):
            self.record.fail(f"{semantic} has values that are not finite.")
        return rows

    def stored(self, semantic: str, count: int, dtype: str, width: int) -> Payload:
        start = self.record.child(semantic).integer("byteOffset")
        return self.binary.part(start, count * width * int(dtype[1]), semantic)

    def count_of(self, semantic: str) -> int:
        if isinstance(self.record.data.get(semantic), dict):
            return int(self.rows(semantic, 1, "u4", 1)[0, 0])
        return self.record.integer(semantic)

    def vector(self, semantic: str, dtype: str = "f4", width: int = 3) -> Array:
        """A value of the whole tile, which may be in the JSON or in the binary."""
        if isinstance(self.record.data.get(semantic), dict):
            return self.rows(semantic, 1, dtype, width).ravel().astype(float)
        return np.array(self.record.numbers(semantic, width))

    def centre(self) -> Array:
        return self.vector("RTC_CENTER") if "RTC_CENTER" in self else np.zeros(3)

    def positions(self, count: int) -> tuple[Array, Array, Array]:
        """The first `count` as they are stored, and their scale and offset, with RTC_CENTER."""
        if "POSITION" in self or "POSITION_QUANTIZED" not in self:
            return self.rows("POSITION", count, "f4", 3), np.ones(3), self.centre()
        scale, offset = map(self.vector, ("QUANTIZED_VOLUME_SCALE", "QUANTIZED_VOLUME_OFFSET"))
        return (
            self.rows("POSITION_QUANTIZED", count, "u2", 3),
            scale / 65535,
            offset + self.centre(),
        )

    def directions(self, semantic: str, encoded: str, count: int, dtype: str) -> Array | None:
        """Unit vectors, from floats or else from the octahedral encoding."""
        if semantic in self:
            return self.rows(semantic, count, "f4", 3)
        if encoded not in self:
            return None
        square = self.rows(encoded, count, dtype, 2) * np.float32(2 / np.iinfo(dtype).max) - 1
        z = 1 - np.abs(square).sum(axis=1, keepdims=True)
        vectors = np.hstack([square + np.copysign(1, square) * z.clip(max=0), z])
        unit: Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return unit

    def batch_ids(self, count: int) -> Array:
        kind = self.record.child("BATCH_ID").choice("componentType", _ID_TYPES, "UNSIGNED_SHORT")
        return self.rows("BATCH_ID", count, _ID_TYPES[kind], 1)


class Tile(NamedTuple):
    features: FeatureTable
    batch_table: BatchTable | None
    body: Payload


def open_tile(payload: Payload) -> Tile:
    magic = payload[:4]
    size, *lengths = payload.header("5I")
    payload, at = payload.part(0, size, "the tile"), _HEADER + 4 * (magic == b"i3dm")
    if magic == b"b3dm" and lengths[2] >= _TEXT:  # the two headers from before 1.0
        at, lengths = 20, [0, 0, lengths[1], 0]
    elif magic == b"b3dm" and lengths[3] >= _TEXT:
        at, lengths = 24, [0, 0, *lengths[:2]]
    if (start := at + sum(lengths)) > size:
        raise UserError("its tables are longer than the tile.")
    text = payload[at : at + lengths[0]].rstrip(b"\0 ") or b"{}"
    binary = payload.part(at + lengths[0], lengths[1], "the feature table")
    features = FeatureTable(Record.parse(text, "the feature table"), binary)
    at += lengths[0] + lengths[1]
    batch_text = payload.part(at, lengths[2], "the batch table")
    batch_table = BatchTable(
        batch_text, payload.part(at + lengths[2], lengths[3], "the batch table")
    )
    return Tile(
        features, batch_table if lengths[2] else None, payload.part(start, size - start, "the tile")
    )
