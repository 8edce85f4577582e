"""The values that a table gives for each feature id, as a mesh keeps them for looking up.

A tile of 3D Tiles 1.0 has them in a batch table, and a glTF in EXT_structural_metadata.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...common.arrays import Array
from ...common.errors import Report, UserError
from ...common.records import Record, clean_text
from ...common.sources import SourceChanged
from ...model.geometry import Geometry
from ...model.scene import Mesh
from .binary.views import Views

NAME = "EXT_structural_metadata"
BATCH_TABLE = "batch_table"  # in a geometry's metadata
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT2": 4, "MAT3": 9, "MAT4": 16}
_INTEGERS = {f"{s}INT{8 * n}": f"<{k}{n}" for s, k in (("", "i"), ("U", "u")) for n in (1, 2, 4, 8)}
_COMPONENTS = _INTEGERS | {"FLOAT32": "<f4", "FLOAT64": "<f8"}

Columns = dict[str, Sequence[object]]  # each property's values, by feature id


def ids_in(geometry: Geometry, attribute: str) -> list[int]:
    """List the feature ids that a geometry has in an attribute."""
    found = geometry.attributes.get(attribute)
    ids = np.unique(np.nan_to_num(found.values()).clip(-1, 2**30).round()) if found else ()
    return [int(each) for each in ids if each >= 0]


def with_values(geometry: Geometry, columns: Columns, ids: Iterable[int]) -> Geometry:
    """Return the geometry with these features' values in its metadata, under each id as text."""
    rows = {
        str(feature): {
            name: _plain(values[feature])
            for name, values in columns.items()
            if feature < len(values) and values[feature] is not None
        }
        for feature in ids
    }
    if not any(rows.values()):
        return geometry
    return replace(geometry, metadata=geometry.metadata | {BATCH_TABLE: rows})


def _plain(value: object, depth: int = 8) -> object:
    """Return a value that both strict JSON and a custom property can hold."""
    if isinstance(value, dict) and depth:
        return {key: _plain(item, depth - 1) for key, item in value.items() if item is not None}
    if isinstance(value, list) and depth:
        return [_plain(item, depth - 1) for item in value]
    if isinstance(value, int | float) and abs(value) < (2**31 if isinstance(value, int) else 1e308):
        return value
    return "" if isinstance(value, dict | list) or value is None else clean_text(str(value))


def as_values(rows: Array) -> Sequence[object]:
    """Return a number for each row of one, and a list for each wider row."""
    values: list[object] = (rows[:, 0] if rows.shape[1] == 1 else rows).tolist()
    return values


def attach_property_tables(
    root: Record, views: Views, meshes: list[Mesh | None], report: Report
) -> None:
    """Make each mesh load with the values of its first set of feature ids that has a table."""
    if not (extension := root.extension(NAME)):
        return
    if "propertyTextures" in extension or "propertyAttributes" in extension:
        report.skip(f"the property textures and attributes of {NAME}")
    tables = extension.children("propertyTables", "property table")
    columns_of = functools.cache(lambda table: _columns(table, extension, views, report))
    for record, mesh in zip(root.children("meshes", "mesh"), meshes, strict=True):
        primitives = record.children("primitives", f"{record.where}, primitive")
        owners = filter(None, (each.extension("EXT_mesh_features") for each in primitives))
        sets = (ids for owner in owners for ids in owner.children("featureIds", owner.where))
        ids = next((each for each in sets if "attribute" in each and "propertyTable" in each), None)
        if mesh and ids and (table := ids.lookup("propertyTable", tables)):
            attribute = f"_FEATURE_ID_{ids.integer('attribute')}"
            look_up = functools.partial(_looked_up, functools.partial(columns_of, table), attribute)
            mesh.load = replace(mesh).changed(look_up).load


def _looked_up(columns: Callable[[], Columns], attribute: str, geometry: Geometry) -> Geometry:
    return with_values(geometry, columns(), ids_in(geometry, attribute))


def _columns(table: Record, extension: Record, views: Views, report: Report) -> Columns:
    """Read a property table. A property that cannot be read costs only itself."""
    columns, stored, schema = {}, table.child("properties"), extension.child("schema")
    for name in stored.data:
        try:
            kind = (
                schema.child("classes").child(table.text("class")).child("properties").child(name)
            )
            columns[name] = _column(stored.child(name), kind, schema, table.integer("count"), views)
        except SourceChanged:
            raise
        except UserError:
            report.skip(f"the features' property {clean_text(name)}")
    return columns


def _column(
    stored: Record, kind: Record, schema: Record, count: int, views: Views
) -> Sequence[object]:
    def numbers(key: str, dtype: str, length: int) -> Array:
        data = views[stored.index(key, len(views.sizes))].tobytes()
        if len(data) < length * np.dtype(dtype).itemsize:
            stored.fail(f"its {key} are too few.")
        return np.frombuffer(data, dtype, length)

    if kind.flag("array"):
        kind.fail("it is an array.")
    match kind.choice("type", (*WIDTHS, "STRING", "BOOLEAN", "ENUM")):
        case "STRING":
            offsets = _INTEGERS[stored.choice("stringOffsetType", _INTEGERS, "UINT32")]
            ends = numbers("stringOffsets", offsets, count + 1).tolist()
            text = numbers("values", "u1", max(0, ends[-1])).tobytes()
            values = [text[a:b].decode(errors="replace") for a, b in itertools.pairwise(ends)]
            return [None if value == kind.data.get("noData") else value for value in values]
        case "BOOLEAN":
            bits = np.unpackbits(numbers("values", "u1", -(-count // 8)), bitorder="little")
            return as_values(bits[:count, None] > 0)
        case "ENUM":
            enum = schema.child("enums").child(kind.text("enumType"))
            entries = enum.children("values", enum.where)
            names = {each.number("value"): each.text("name") for each in entries}
            codes = numbers(
                "values", _INTEGERS[enum.choice("valueType", _INTEGERS, "UINT16")], count
            )
            return [names.get(code) for code in codes.tolist()]
        case shape:
            dtype, width = _COMPONENTS[kind.choice("componentType", _COMPONENTS)], WIDTHS[shape]
            rows = numbers("values", dtype, count * width).reshape(count, width)
            pairs = zip(as_values(rows), as_values(_scaled(rows, stored, kind)), strict=True)
            return [None if raw == kind.data.get("noData") else value for raw, value in pairs]


def _scaled(rows: Array, stored: Record, kind: Record) -> Array:
    if kind.flag("normalized") and rows.dtype.kind != "f":
        rows = (rows / np.iinfo(rows.dtype).max).clip(min=-1)
    for key, operation in (("scale", np.multiply), ("offset", np.add)):
        if key in (owner := stored if key in stored else kind):
            by = owner.number(key) if rows.shape[1] == 1 else owner.numbers(key, rows.shape[1])
            with np.errstate(over="ignore", invalid="ignore"):
                rows = operation(rows.astype(float), by)
    return rows
