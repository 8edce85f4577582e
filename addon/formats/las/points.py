"""Read a LAS file's points, a chunk at a time, into attributes under laspy's names."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ...common.arrays import Array
from ...common.errors import Report, UserError
from ...common.records import clean_text
from ...common.sources import SourceFile
from ...model.clouds import POINT_GROWTH
from ...model.geometry import FLAT, MATERIAL, POSITION, Attribute, Geometry, Mapping
from ...model.names import Namespace
from ..scans.attributes import COLOR, color_attribute, measurements
from .header import Header, damage_as_error
from .projection import coordinate_system

if TYPE_CHECKING:
    from laspy import ScaleAwarePointRecord

AXES, CHANNELS = ("X", "Y", "Z"), ("red", "green", "blue")
CHUNK_BYTES = 1 << 24  # of points, which laspy holds outside the memory limit
_ALWAYS_KEPT = ("intensity", "classification")


def read_chunks(
    file: SourceFile, header: Header, count: int, in_parallel: bool
) -> Iterator["ScaleAwarePointRecord"]:
    """Yield the first `count` points, some at a time."""
    import laspy

    step = max(1, CHUNK_BYTES // header.fields.point_format.size)
    # Each thread decompresses a whole chunk of the file's into memory.
    in_parallel &= 0 < header.largest_chunk <= step
    backend = laspy.LazBackend.LazrsParallel if in_parallel else laspy.LazBackend.Lazrs
    with file.opened() as stream, damage_as_error(file, "its points"):
        reader = laspy.LasReader(stream, closefd=False, laz_backend=backend, read_evlrs=False)
        for start in range(0, count, step):
            wanted = min(step, count - start)
            if len(chunk := reader.read_points(wanted)) < wanted:
                raise UserError(f"the file ends at point {start + len(chunk):,} of {count:,}.")
            yield chunk


def read_geometry(
    file: SourceFile, header: Header, shift: Array, in_parallel: bool, report: Report
) -> Geometry:
    """Read all points. Their positions stay the file's integers, and come out less `shift`."""
    fields, columns = header.fields, _read_columns(file, header, in_parallel)
    offset = fields.offsets - shift
    mapping = Mapping((0, 1, 2), tuple(fields.scales.tolist()), tuple(offset.tolist()))
    attributes = {POSITION: Attribute("FLOAT_VECTOR", "POINT", columns.pop("X"), mapping)}
    if "red" in columns and (colors := columns.pop("red")).any():
        attributes[COLOR] = color_attribute(colors, "POINT")
    metadata = coordinate_system(header.projection)
    names = Namespace(POSITION, COLOR, MATERIAL, FLAT, POINT_GROWTH)
    kept = {*_ALWAYS_KEPT, *fields.point_format.extra_dimension_names}
    for dimension in list(columns):
        rows = columns.pop(dimension)
        # A point format has room for much that a scanner never fills in.
        for number, values in enumerate(rows.T if dimension in kept or rows.any() else ()):
            name = clean_text(dimension).lstrip(".") or "extra"
            name = names.claim(f"{name}_{number}" if rows.shape[1] > 1 else name)
            attributes |= measurements(name, values, "POINT", metadata, report)
    return Geometry(attributes, np.empty(0, np.int32), metadata=metadata)


def _read_columns(file: SourceFile, header: Header, in_parallel: bool) -> dict[str, Array]:
    """Return each dimension's rows, with all axes under "X" and all colours under "red"."""
    dimensions, count = list(header.fields.point_format.dimension_names), header.fields.point_count
    together = [group for group in (AXES, CHANNELS) if set(group) <= set(dimensions)]
    alone = [(name,) for name in dimensions if not any(name in group for group in together)]
    columns: dict[str, Array] = {}
    start = 0
    for chunk in read_chunks(file, header, count, in_parallel):
        for group in (*together, *alone):
            with np.errstate(over="ignore", invalid="ignore"):  # in an extra dimension's scale
                parts = [np.asarray(chunk[name]).reshape(len(chunk), -1) for name in group]
            rows = np.hstack(parts) if len(parts) > 1 else parts[0]
            if not start:
                columns[group[0]] = np.empty((count, rows.shape[1]), rows.dtype)
            columns[group[0]][start : start + len(rows)] = rows
        start += len(chunk)
    return columns
