"""Read the valid points of a scan, a chunk at a time."""

from collections import defaultdict
from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np

from ...common.arrays import Array, joined
from ...common.errors import Report, UserError
from ...common.records import Json
from ...common.sources import SourceFile
from ...model.clouds import POINT_GROWTH
from ...model.geometry import FLAT, MATERIAL, NORMAL, POSITION, Attribute, Geometry
from ...model.names import Namespace
from ..scans.attributes import COLOR, color_attribute, measurements, vector_attribute, without_nan
from .document import CARTESIAN, CHANNELS, SPHERICAL, Scan, library, opened

if TYPE_CHECKING:
    from pye57.libe57 import ImageFile

CHUNK = 1 << 17  # records
_NORMALS = ("nor:normalX", "nor:normalY", "nor:normalZ")
_STATES: dict[tuple[str, ...], str] = {
    CARTESIAN: "cartesianInvalidState",
    SPHERICAL: "sphericalInvalidState",
}
_FLAGS = {  # that mark a field's value as meaningless
    "intensity": "isIntensityInvalid",
    "timeStamp": "isTimeStampInvalid",
    **dict.fromkeys(CHANNELS, "isColorInvalid"),
}
_NO_ATTRIBUTES = {*CARTESIAN, *SPHERICAL, *CHANNELS, *_STATES.values(), *_FLAGS.values()}
_NO_ATTRIBUTES |= {*_NORMALS, "rowIndex", "columnIndex"}


def read_chunks(
    image: "ImageFile", scan: Scan, step: int
) -> Generator[tuple[Array, dict[str, Array]], None, None]:
    """Yield the places of valid points in the scanner's frame, with all their fields as doubles."""
    libe57, step = library(), min(step, scan.records)
    columns = {name: np.empty(step) for name in scan.fields}
    buffers = libe57.VectorSourceDestBuffer()
    for name, column in columns.items():
        buffers.append(libe57.SourceDestBuffer(image, name, column, step, True, True))
    done = 0
    with closing(image.root()["data3D"][scan.number]["points"].reader(buffers)) as reader:
        while count := reader.read():
            done += count
            fields = {name: column[:count] for name, column in columns.items()}
            places = _places(scan, fields)
            is_valid = (np.abs(places) < 3e38).all(axis=1)
            if _STATES[scan.axes] in fields:
                is_valid &= fields[_STATES[scan.axes]] == 0
            for name in fields.keys() & _FLAGS.keys():
                if _FLAGS[name] in fields:
                    fields[name][fields[_FLAGS[name]] != 0] = scan.limits.get(name, (0,))[0]
            yield places[is_valid], {name: values[is_valid] for name, values in fields.items()}
    if done < scan.records:
        raise UserError(f"scan {scan.number} counts {scan.records:,} points, and has {done:,}.")


def _places(scan: Scan, fields: dict[str, Array]) -> Array:
    if scan.axes == CARTESIAN:
        return np.column_stack([fields[axis] for axis in CARTESIAN])
    distance, azimuth, elevation = (fields[name] for name in SPHERICAL)
    with np.errstate(invalid="ignore"):
        level = distance * np.cos(elevation)
        return np.column_stack(
            [level * np.cos(azimuth), level * np.sin(azimuth), distance * np.sin(elevation)]
        )


def read_geometry(
    file: SourceFile, scan: Scan, shift: Array, metadata: Json, report: Report
) -> Geometry:
    """Read a scan, whose positions come out less `shift`."""
    pieces = defaultdict[str, list[Array]](list)
    with opened(file) as image, closing(read_chunks(image, scan, CHUNK)) as chunks:
        for places, fields in chunks:
            pieces[POSITION].append((places - shift).astype(np.float32))
            for name, rows in _columns(scan, fields).items():
                pieces[name].append(rows)
    attributes = {POSITION: Attribute("FLOAT_VECTOR", "POINT", joined(pieces.pop(POSITION)))}
    if COLOR in pieces:
        colors = without_nan(COLOR, joined(pieces.pop(COLOR)), report)
        if colors.any():
            white = {"B": 255, "H": 65535}.get(colors.dtype.char)
            attributes[COLOR] = color_attribute(colors, "POINT", white)
    if NORMAL in pieces:
        normals = without_nan(NORMAL, joined(pieces.pop(NORMAL)), report)
        attributes[NORMAL] = vector_attribute("NORMAL", normals, "POINT")
    metadata, names = dict(metadata), Namespace(POSITION, COLOR, MATERIAL, FLAT, POINT_GROWTH)
    for field, chunks_of_field in pieces.items():
        name = names.claim(field.rpartition(":")[2])  # without an extension's prefix
        attributes |= measurements(name, joined(chunks_of_field), "POINT", metadata, report)
    return Geometry(attributes, np.empty(0, np.int32), metadata=metadata)


def _columns(scan: Scan, fields: dict[str, Array]) -> dict[str, Array]:
    """Narrow a chunk's fields to the types that they are kept in."""
    with np.errstate(over="ignore", invalid="ignore"):
        columns = {
            name: values.astype(np.int64) if scan.fields[name] else values
            for name, values in fields.items()
            if name not in _NO_ATTRIBUTES
        }
        if "intensity" in scan.limits:
            columns["intensity"] = _fraction(scan, fields, "intensity").astype(np.float32)
        if fields.keys() >= set(_NORMALS):
            columns[NORMAL] = np.column_stack([fields[n] for n in _NORMALS]).astype(np.float32)
        if scan.limits.keys() >= set(CHANNELS):
            fractions = np.column_stack([_fraction(scan, fields, name) for name in CHANNELS])
            is_bytes = all(scan.limits[name] == (0, 255) for name in CHANNELS)
            kind = np.uint8 if is_bytes else np.uint16
            columns[COLOR] = np.rint(np.nan_to_num(fractions) * np.iinfo(kind).max).astype(kind)
        elif fields.keys() >= set(CHANNELS):
            columns[COLOR] = np.column_stack([fields[n] for n in CHANNELS]).astype(np.float32)
    return columns


def _fraction(scan: Scan, fields: dict[str, Array], name: str) -> Array:
    """Return where a field's values lie between its limits, from 0 to 1."""
    least, most = scan.limits[name]
    fractions: Array = ((fields[name] - least) / (most - least)).clip(0, 1)
    return fractions
