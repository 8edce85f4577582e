"""A tile's batch table: values for each of its features, or for each of its points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ...common.errors import Report, UserError
from ...common.records import Record, clean_text
from ...common.sources import SourceChanged
from ..gltf.feature_values import WIDTHS, Columns, as_values
from .payloads import Payload

_NAMES = ("BYTE", "UNSIGNED_BYTE", "SHORT", "UNSIGNED_SHORT", "INT", "UNSIGNED_INT")
_COMPONENTS = dict(zip((*_NAMES, "FLOAT", "DOUBLE"), "bBhHiIfd", strict=True))
_NOT_PROPERTIES = ("extensions", "extras", "HIERARCHY")
_HIERARCHY = "3DTILES_batch_table_hierarchy"
_MOST_ANCESTORS = 64


class BatchTable(NamedTuple):
    text: Payload
    binary: Payload

    def properties(self, count: int, report: Report) -> dict[str, Array | Sequence[object]]:
        """Return each property as rows, if it is binary, or else as the list that the JSON has.

        A damaged table is a warning, since the tile can be drawn without it.
        """
        try:
            record = Record.parse(self.text[:].rstrip(b"\0 ") or b"{}", "the batch table")
            hierarchy = record.extension(_HIERARCHY) or record.child("HIERARCHY")
            return {**self._inherited(hierarchy, count), **self._columns(record, count)}
        except SourceChanged:
            raise
        except UserError as error:
            report.warn(f"A batch table was left out: {error}")
            return {}

    def columns(self, count: int, report: Report) -> Columns:
        return _as_lists(self.properties(count, report))

    def _columns(self, record: Record, count: int) -> dict[str, Array | Sequence[object]]:
        return {
            clean_text(name): value if isinstance(value, list) else self._rows(record, name, count)
            for name, value in record.data.items()
            if name not in _NOT_PROPERTIES and isinstance(value, list | dict)
        }

    def _rows(self, owner: Record, name: str, count: int, component: str = "") -> Array:
        record = owner.child(name)
        component = record.choice("componentType", _COMPONENTS, component or "FLOAT")
        dtype, width = (
            np.dtype(_COMPONENTS[component]),
            WIDTHS[record.choice("type", WIDTHS, "SCALAR")],
        )
        stored = self.binary.part(
            record.integer("byteOffset"), count * width * dtype.itemsize, name
        )
        return np.frombuffer(stored[:], dtype).reshape(count, width)

    def _integers(self, record: Record, name: str, count: int) -> list[int]:
        if isinstance(record.data.get(name), dict):
            rows = np.nan_to_num(self._rows(record, name, count, "UNSIGNED_SHORT"))
            return [int(value) for value in rows[:, 0]]
        return [int(value) for value in record.numbers(name, count)]

    def _inherited(self, hierarchy: Record, count: int) -> Columns:
        """Flatten a hierarchy of classes: a feature has its own values, and then its ancestors'."""
        if "classes" not in hierarchy:
            return {}
        length = hierarchy.integer("instancesLength")
        classes = [
            _as_lists(self._columns(each.child("instances"), each.integer("length")))
            for each in hierarchy.children("classes", "batch table class")
        ]
        rows, used = [], [0] * len(classes)
        for number in self._integers(hierarchy, "classIds", length):
            if not 0 <= number < len(classes):
                hierarchy.fail(f"it has no class {number}.")
            at, used[number] = used[number], used[number] + 1
            rows.append(
                {n: values[at] for n, values in classes[number].items() if at < len(values)}
            )
        parents = self._parents(hierarchy, length)
        columns: dict[str, list[object]] = {}
        for feature in range(count := min(count, length)):
            family = [feature]
            for member in family:  # the list grows as it is walked
                if len(family) < _MOST_ANCESTORS:
                    family += [p for p in parents[member] if 0 <= p < length and p not in family]
            for name, value in (
                item for member in reversed(family) for item in rows[member].items()
            ):
                if name not in columns:
                    columns[name] = [None] * count
                columns[name][feature] = value
        return dict(columns)

    def _parents(self, hierarchy: Record, length: int) -> list[list[int]]:
        counts = [int("parentIds" in hierarchy)] * length
        if "parentCounts" in hierarchy:
            counts = [max(0, each) for each in self._integers(hierarchy, "parentCounts", length)]
        ids = iter(self._integers(hierarchy, "parentIds", sum(counts)) if any(counts) else ())
        return [[next(ids) for _ in range(each)] for each in counts]


def _as_lists(properties: dict[str, Array | Sequence[object]]) -> Columns:
    return {
        name: as_values(values) if isinstance(values, np.ndarray) else values
        for name, values in properties.items()
    }
