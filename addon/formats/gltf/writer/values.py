"""Numbers and objects as the shortest JSON that loses nothing a viewer could use."""

import functools
from collections.abc import Iterable

import numpy as np

from ....common.records import Json
from ....model.transform import Transform
from .. import axes

_DECIMALS = 7  # of a quaternion
_EMPTY: tuple[object, ...] = (None, "", [], {})
_NEAR = 1e4  # float32 holds a millimetre up to here


@functools.lru_cache(maxsize=1024)  # most meshes share a grid
def short(value: float) -> float:
    """A float32 in the fewest digits that give it back. What is farther keeps all of its own."""
    if abs(value) >= _NEAR:
        return int(value) if float(value).is_integer() and abs(value) < 2**53 else value
    value = float(str(np.float32(value))) if value else 0.0
    return int(value) if value.is_integer() else value


def shorts(values: Iterable[float]) -> list[float]:
    return list(map(short, values))


def present(record: Json, **defaults: object) -> Json:
    """Without what is None, empty or at its default."""
    return {
        key: value
        for key, value in record.items()
        if (value or value not in _EMPTY) and value != defaults.get(key)
    }


def transforms_json(transforms: list[Transform]) -> list[Json]:
    """Return each as a node has it, without the specks that changing axes in float32 leaves."""
    if not transforms:
        return []
    translations, rotations, scales = (
        axes.parts_in_gltf(path, np.array(rows, float))
        for path, rows in zip(Transform._fields, zip(*transforms, strict=True), strict=True)
    )
    specks = 1e-7 * np.abs(translations).max(axis=1, keepdims=True).clip(max=1) + 1e-12
    translations[np.abs(translations) <= specks] = 0
    rotations = np.where(rotations[:, 3:] < 0, -rotations, rotations).round(_DECIMALS)
    scales[np.abs(scales - 1) <= 1e-6] = 1
    records: list[Json] = [{} for _ in transforms]
    for path, rows, usual, written in (
        ("translation", translations, 0, shorts),
        ("rotation", rotations, (0, 0, 0, 1), lambda parts: [part or 0 for part in parts]),
        ("scale", scales, 1, shorts),
    ):
        numbers = np.flatnonzero((rows != usual).any(axis=1))
        for number, parts in zip(numbers.tolist(), rows[numbers].tolist(), strict=True):
            records[number][path] = written(parts)
    return records
