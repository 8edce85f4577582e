"""The one route between numpy and Blender's attributes.

`foreach_set` and `foreach_get` are plain copies only when the array has exactly the C type.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import bpy
import numpy as np

from ...common.arrays import Array, all_finite
from ...common.errors import UserError
from ...model.geometry import FLAT, KINDS, MATERIAL, PACKED_NORMAL, Attribute
from ...native import kernels, mesh_kernels
from .. import compat

Item = TypeVar("Item")
Struct = TypeVar("Struct", "bpy.types.bpy_struct[object]", bpy.types.Keyframe)
SEAM = "uv_seam"
# Blender may add or drop these at any time while all their values are zero.
DROPPED_WHEN_ZERO = (MATERIAL, FLAT, "sharp_edge", SEAM, ".sculpt_mask")
SELECTION = (".select_", ".uv_select_", ".vs.", ".es.")  # how the names of its attributes begin
_WORTH_SKIPPING_A_COPY = 50_000  # rows
_WORTH_PEEKING = 10_000  # rows
_STORED_AS_READ = ("FLOAT2", "FLOAT_VECTOR", "FLOAT_COLOR", "INT", "INT32_2D")
_WORTH_SKIPPING_CALLS = 100  # keys
# Blender's BezTriple, which begins with three 3-vectors: a handle, the key and a handle.
_KEY = np.dtype(
    {"names": ["co", "interpolation"], "formats": ["u8", "u1"], "offsets": [12, 48], "itemsize": 72}
)
_FIELDS = {
    "FLOAT2": "vector",
    "FLOAT_VECTOR": "vector",
    "FLOAT4": "vector",
    "FLOAT_COLOR": "color",
    "BYTE_COLOR": "color_srgb",  # which, unlike the linear colour, converts back exactly
}


def _flat(values: Array) -> Array:
    flat = values.reshape(-1)
    return flat.view(np.intc) if flat.dtype == np.int32 else flat


def _ensure(mesh: bpy.types.Mesh, name: str, data_type: str, domain: str) -> bpy.types.Attribute:
    found: bpy.types.Attribute | None = mesh.attributes.get(name)
    return found or mesh.attributes.new(name, data_type, domain)  # type: ignore[arg-type]


def _elements_of(
    attribute: bpy.types.Attribute,
) -> "bpy.types.bpy_prop_collection[bpy.types.bpy_struct[object]]":
    return attribute.data  # type: ignore[attr-defined, no-any-return]


def name_of(attribute: bpy.types.Attribute) -> str:
    """Older Blenders hide the seams' attribute behind a dot."""
    return SEAM if attribute.name == f".{SEAM}" else str(attribute.name)


def write(mesh: bpy.types.Mesh, name: str, data_type: str, domain: str, values: Array) -> None:
    if name == SEAM:
        mesh.edges.foreach_set("use_seam", values.reshape(-1))
        return
    elements = _elements_of(_ensure(mesh, name, data_type, domain))
    if data_type in _STORED_AS_READ:
        memory_of(mesh, name, data_type, domain, len(values))  # which prepares its pages
    if values.size:
        elements.foreach_set(_FIELDS.get(data_type, "value"), _flat(values))


def convert_into(
    mesh: bpy.types.Mesh, name: str, data_type: str, source: Attribute, corners: Array | None = None
) -> None:
    """Write an attribute's values, which must be finite. With `corners`, each gets its vertex's.

    Large ones are dequantized straight into Blender's array, since touching the memory of a
    temporary copy would cost more than the arithmetic.
    """
    domain, count = (
        (source.domain, len(source.stored)) if corners is None else ("CORNER", len(corners))
    )
    is_direct = KINDS[data_type][0] == "f4" and (source.mapping or corners is not None)
    memory = memory_of(mesh, name, data_type, domain, count) if is_direct else None
    values = source.values(memory if corners is None else None)
    if not (source.is_surely_finite or all_finite(values)):
        raise UserError(f"mesh {mesh.name!r} has values of {name} that Blender cannot hold.")
    if corners is not None:
        values = kernels.gather(values, corners, memory)
    if values is not memory:
        write(mesh, name, data_type, domain, values)


@contextmanager
def filling(
    mesh: bpy.types.Mesh, name: str, data_type: str, domain: str, count: int
) -> Iterator[Array]:
    """Yield the array in which to put an attribute's values. A large one is Blender's own."""
    if (memory := memory_of(mesh, name, data_type, domain, count)) is not None:
        yield memory
        return
    dtype, width = KINDS[data_type]
    yield (values := np.empty((count, width), dtype))
    write(mesh, name, data_type, domain, values)


def memory_of(
    mesh: bpy.types.Mesh, name: str, data_type: str, domain: str, count: int
) -> Array | None:
    """Return Blender's array of a large attribute, to be filled before the mesh next changes."""
    if count < _WORTH_SKIPPING_A_COPY:
        return None
    dtype, width = KINDS[data_type]
    elements = _elements_of(_ensure(mesh, name, data_type, domain))
    memory = _rows_of(elements, count, np.dtype((dtype, (width,))))
    if memory is not None:
        mesh_kernels.prepare_to_fill(memory)
    return memory


def _rows_of(
    items: "bpy.types.bpy_prop_collection[Struct]",
    count: int,
    row: np.dtype[np.generic],
) -> Array | None:
    """Their memory, if there are `count` of this size, end to end."""
    start, size = items[0].as_pointer(), row.itemsize
    if len(items) != count or items[-1].as_pointer() != start + size * (count - 1):
        return None
    return np.frombuffer((ctypes.c_char * (size * count)).from_address(start), row)


def write_keys(keys: bpy.types.FCurveKeyframePoints, points: Array, interpolation: int) -> None:
    """Set each key's `co`, from rows of two float32, and its interpolation.

    Many are written in place, since `foreach_set` would make a call for each.
    """
    rows = _rows_of(keys, len(points), _KEY) if len(points) >= _WORTH_SKIPPING_CALLS else None
    if rows is None:
        keys.foreach_set("co", points.reshape(-1))
        keys.foreach_set("interpolation", np.full(len(points), interpolation, np.uint8))
    else:
        rows["co"], rows["interpolation"] = points.view(np.uint64)[:, 0], interpolation


def read(attribute: bpy.types.Attribute) -> Array:
    """A row for each element."""
    dtype, width = KINDS[attribute.data_type]
    return read_field(
        _elements_of(attribute), _FIELDS.get(attribute.data_type, "value"), dtype, width
    )


def peek(attribute: bpy.types.Attribute) -> Array:
    """As `read`, but a large one is not copied, and is good only until the mesh next changes."""
    elements, rows = _elements_of(attribute), None
    if len(elements) >= _WORTH_PEEKING and attribute.data_type in _STORED_AS_READ:
        dtype, width = KINDS[attribute.data_type]
        rows = _rows_of(elements, len(elements), np.dtype((dtype, (width,))))
    return read(attribute) if rows is None else rows


def face_starts(mesh: bpy.types.Mesh) -> Array:
    return read_field(mesh.polygons, "loop_start", "I", 1).view(np.int32).ravel()


def corner_normals(mesh: bpy.types.Mesh) -> Array:
    return read_field(mesh.corner_normals, "vector", "f4", 3)


def has_custom_normals(mesh: bpy.types.Mesh) -> bool:
    return bool(mesh.has_custom_normals or PACKED_NORMAL in mesh.attributes)


def has_freestyle_marks(mesh: bpy.types.Mesh) -> bool:
    """Look for the marks that are not attributes, as they are before Blender 5.0."""
    return not compat.FREESTYLE_AS_ATTRIBUTE and bool(
        read_field(mesh.edges, "use_freestyle_mark", "?", 1).any()
        or read_field(mesh.polygons, "use_freestyle_mark", "?", 1).any()
    )


def read_field(
    items: "bpy.types.bpy_prop_collection[Item]", field: str, dtype: str, width: int
) -> Array:
    values = np.empty((len(items), width), dtype)
    if values.size:
        items.foreach_get(field, _flat(values))
    return values
