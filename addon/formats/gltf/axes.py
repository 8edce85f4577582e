"""Between glTF's axes (Y up) and quaternions (x, y, z, w) and Blender's (Z up; w, x, y, z)."""

from ...common.arrays import Array
from ...model.geometry import Mapping
from ...model.transform import Y_UP_TO_Z_UP, Vector

VECTOR = Mapping((0, 2, 1), (1.0, -1.0, 1.0), (0.0, 0.0, 0.0))
VECTOR_IN_GLTF = Mapping((0, 2, 1), (1.0, 1.0, -1.0), (0.0, 0.0, 0.0))
UV = Mapping((0, 1), (1.0, -1.0), (0.0, 1.0))  # V runs down in glTF
_PARTS = {
    "translation": VECTOR,
    "rotation": Mapping((3, 0, 2, 1), (1.0, 1.0, -1.0, 1.0), (0.0,) * 4),
    "scale": Mapping((0, 2, 1), (1.0, 1.0, 1.0), (0.0, 0.0, 0.0)),
}
_PARTS_IN_GLTF = _PARTS | {
    "translation": VECTOR_IN_GLTF,
    "rotation": Mapping((1, 3, 2, 0), (1.0, 1.0, -1.0, 1.0), (0.0,) * 4),
}


def part(path: str, values: Vector) -> Vector:
    """One translation, rotation or scale."""
    if path == "rotation":
        x, y, z, w = values
        return (w, x, 0.0 - z, y)
    x, y, z = values
    return (x, z if path == "scale" else 0.0 - z, y)


def parts(path: str, rows: Array) -> Array:
    """A stack of translations, rotations or scales, in doubles."""
    return _converted(rows, _PARTS[path])


def matrices(rows: Array) -> Array:
    """4x4 matrices from rows of 16, column by column."""
    matrix = rows.reshape(-1, 4, 4).transpose(0, 2, 1).copy()
    matrix[:, 3] = (0, 0, 0, 1)
    converted: Array = Y_UP_TO_Z_UP @ matrix @ Y_UP_TO_Z_UP.T
    return converted


def parts_in_gltf(path: str, rows: Array) -> Array:
    return _converted(rows, _PARTS_IN_GLTF[path])


def _converted(rows: Array, change: Mapping) -> Array:
    """Reorder the columns, and negate them one by one, since numpy is slow along short rows."""
    converted: Array = rows.take(change.columns, axis=-1).astype(float, copy=False)
    for column, sign in enumerate(change.scale):
        if sign < 0:
            converted[..., column] *= sign
    return converted


def matrices_in_gltf(stack: Array) -> Array:
    converted: Array = Y_UP_TO_Z_UP.T @ stack @ Y_UP_TO_Z_UP
    return converted
