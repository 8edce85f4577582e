"""A file's elements as geometry."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ...common.arrays import Array, joined, non_degenerate
from ...common.errors import Report, UserError
from ...common.records import Json
from ...common.sources import SourceFile
from ...model.geometry import FLAT, MATERIAL, NORMAL, POSITION, Attribute, Geometry
from ..scans.attributes import COLOR, UV
from ..scans.faces import Faces, checked_indices, finished
from .attributes import attributes_of, group_properties, unpacked_colors
from .body import Body, open_body
from .header import Element, Header
from .records import read_chunks

# MeshLab's properties of a face
CORNER_UVS, CORNER_COLORS, TEXTURE_NUMBER = "texcoord", "color", "texnumber"
_INDICES = ("vertex_indices", "vertex_index")
_EDGE_ENDS = ("vertex1", "vertex2")


def scalar_groups(element: Element) -> dict[str, tuple[str, ...]]:
    return group_properties([prop.name for prop in element.properties if not prop.size_type])


@dataclass
class _Table:
    """All of an element."""

    rows: dict[str, Array]  # by attribute
    items: dict[str, Array]  # of each list, end to end
    sizes: dict[str, Array]


def read_geometry(
    file: SourceFile, header: Header, offset: Array, textures: int, report: Report
) -> Geometry:
    """`offset` is taken from the positions before they become float32."""
    body, tables = open_body(file, header), {}
    for element in header.elements:
        if element.length:
            tables[element.name] = _read_table(body, element, offset)
        else:
            all(read_chunks(body, element))
    if header.byte_order is None and (len(body) or (body.extend() and len(body))):
        raise UserError("the file has more lines than its header counts.")

    if body.surplus:
        report.warn("Its lines have more values than its header names. Those were left out.")

    rows, metadata = tables["vertex"].rows, Json()
    positions = rows.pop(POSITION)
    if NORMAL in rows and not rows[NORMAL].any():  # room for normals that were never computed
        del rows[NORMAL]
    attributes = {POSITION: Attribute("FLOAT_VECTOR", "POINT", positions)}
    for name in list(rows):
        attributes |= attributes_of(name, rows.pop(name), "POINT", metadata, report)
    faces = _faces(tables, len(positions), textures, metadata, report)
    if NORMAL not in attributes:
        faces.attributes[FLAT] = Attribute("BOOLEAN", "FACE", np.ones((len(faces.sizes), 1), bool))
    edges = _edges(tables.get("edge"), len(positions))
    return finished(Geometry(attributes, faces.corners, edges, metadata=metadata), faces, report)


def _read_table(body: Body, element: Element, offset: Array) -> _Table:
    groups = scalar_groups(element)
    rows, items, sizes = (defaultdict[str, list[Array]](list) for _ in range(3))
    for chunk in read_chunks(body, element):
        for name, properties in groups.items():
            stacked = np.column_stack([chunk.values[prop] for prop in properties])
            if name == COLOR and len(properties) == 1:
                rows[name].append(unpacked_colors(stacked, properties[0]))
            elif len(properties) == 1 or (name == COLOR and stacked.dtype.kind != "f"):
                rows[name].append(stacked)
            else:
                rows[name].append(_narrowed(stacked, offset if name == POSITION else None))
        for name, lengths in chunk.sizes.items():
            values = chunk.values[name]
            items[name].append(_narrowed(values) if values.dtype.kind == "f" else values)
            sizes[name].append(lengths)
    return _Table(*({k: joined(v) for k, v in part.items()} for part in (rows, items, sizes)))


def _narrowed(values: Array, offset: Array | None = None) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        if offset is not None:
            return (values - offset if offset.any() else values).astype(np.float32, copy=False)
        return values if values.itemsize <= 2 else values.astype(np.float32, copy=False)


def _faces(
    tables: dict[str, _Table], vertex_count: int, textures: int, metadata: Json, report: Report
) -> Faces:
    if table := tables.get("face"):
        faces = Faces(*_index_lists(table, "face"))
        faces.attributes = _face_attributes(table, faces, textures, metadata, report)
    elif table := tables.get("tristrips"):
        faces = Faces.of_strips(*_index_lists(table, "tristrips"))
    else:
        return Faces(np.empty(0, np.int32), np.empty(0, np.uint8))
    faces.corners = checked_indices(faces.corners, vertex_count)
    faces.mend(report)
    return faces


def _index_lists(table: _Table, element: str) -> tuple[Array, Array]:
    if not (name := next((name for name in _INDICES if name in table.items), None)):
        raise UserError(f"its {element} element has no list of {_INDICES[0]}.")
    return table.items[name], table.sizes[name]


def _face_attributes(
    table: _Table, faces: Faces, textures: int, metadata: Json, report: Report
) -> dict[str, Attribute]:
    found: dict[str, Attribute] = {}
    for name, rows in table.rows.items():
        if name == COLOR or rows.shape[1] == 1:
            found |= attributes_of(name, rows, "FACE", metadata, report)
    if COLOR in found:  # Blender has no colours of faces
        found[COLOR] = found[COLOR].take(faces.owners(), "CORNER")
    if (numbers := found.pop(TEXTURE_NUMBER, None)) and textures > 1:
        slots = numbers.values().clip(0, textures - 1).astype(np.int32)
        found[MATERIAL] = Attribute("INT", "FACE", slots)
    if CORNER_UVS in table.items:
        uvs = _corner_uvs(table.items[CORNER_UVS], table.sizes[CORNER_UVS], faces.sizes)
        found |= attributes_of(UV, uvs, "CORNER", metadata, report)
    if len(items := table.items.get(CORNER_COLORS, ())):
        colors = _corner_colors(np.asarray(items), table.sizes[CORNER_COLORS], faces.sizes)
        found |= attributes_of(COLOR, colors, "CORNER", metadata, report)
    return found


def _corner_colors(items: Array, lengths: Array, face_sizes: Array) -> Array:
    """Return a colour for each corner, from lists of one for each corner or for the whole face."""
    for width in (3, 4):
        if (lengths == width * face_sizes.astype(np.int32)).all():
            return items.reshape(-1, width)
        if (lengths == width).all():
            return np.repeat(items.reshape(-1, width), face_sizes.astype(np.int64), axis=0)
    raise UserError(f"a face's {CORNER_COLORS} list must have 3 or 4 numbers for each corner.")


def _corner_uvs(items: Array, lengths: Array, face_sizes: Array) -> Array:
    """A face without a texture may have an empty list."""
    mapped = lengths > 0
    if (mapped & (lengths != 2 * face_sizes.astype(np.int32))).any():
        raise UserError(f"a face's {CORNER_UVS} list must have two numbers for each corner.")
    pairs = items.astype(np.float32, copy=False).reshape(-1, 2)
    if mapped.all():
        return pairs
    uvs = np.zeros((int(face_sizes.sum()), 2), np.float32)
    uvs[np.repeat(mapped, face_sizes.astype(np.int64))] = pairs
    return uvs


def _edges(table: _Table | None, vertex_count: int) -> Array:
    if not (table and table.rows.keys() >= set(_EDGE_ENDS)):
        return np.empty((0, 2), np.int32)
    edges = checked_indices(np.hstack([table.rows[end] for end in _EDGE_ENDS]), vertex_count)
    sound: Array = edges[non_degenerate(edges)]
    return sound
