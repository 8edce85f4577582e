"""Compare the definitions of one material at several moments, to find what is animated."""

import json
from collections.abc import Iterator

import numpy as np

from ...common.arrays import Array
from ...common.records import Json
from .extensions.pointers import material_value, set_material_value
from .materials import copied, textures_of

_EMISSION, _STRENGTH = (
    "emissiveFactor",
    "extensions/KHR_materials_emissive_strength/emissiveStrength",
)
_FAR = 1e6  # stands for an attenuation distance without end


def fullest(states: list[Json]) -> int:
    """Return the number of the state that lacks least. What has no effect is left out of each."""
    sizes = [(len(list(textures_of(state))), len(json.dumps(state))) for state in states]
    return sizes.index(max(sizes))


def animated_values(states: list[Json]) -> dict[str, Array]:
    """Return a row for each state, by the path of each property that changes."""
    states, usual = list(map(copied, states)), copied(states[fullest(states)])
    values = {}
    for path in sorted({_EMISSION, _STRENGTH}.union(*map(_paths, states))):
        if fallback := material_value(usual, path):
            rows = [material_value(state, path) or fallback for state in states]
            values[path] = np.nan_to_num(np.array(rows, float), posinf=_FAR)
    emission = values.pop(_EMISSION) * values.pop(_STRENGTH)
    changing = {path: rows for path, rows in values.items() if np.ptp(rows, axis=0).any()}
    return changing | (_emission_values(emission) if np.ptp(emission, axis=0).any() else {})


def _paths(group: Json, prefix: str = "") -> Iterator[str]:
    for key, value in group.items():
        if isinstance(value, dict) and key != "extras":
            yield from _paths(value, f"{prefix}{key}/")
        else:
            yield prefix + key


def _emission_values(emission: Array) -> dict[str, Array]:
    """Change the colour or the strength but never both, whose product would not blend evenly."""
    peaks = emission.max(axis=1, keepdims=True)
    if peaks.max() <= 1:
        return {_EMISSION: emission}
    color = emission[peaks.argmax()] / peaks.max()
    if np.allclose(peaks * color, emission, atol=1e-4 * peaks.max()):
        return {_EMISSION: np.tile(color, (len(peaks), 1)), _STRENGTH: peaks}
    return {_EMISSION: emission / peaks.max(), _STRENGTH: np.full_like(peaks, peaks.max())}


def rest_definition(definition: Json, states: list[Json], values: dict[str, Array]) -> Json:
    """Return the definition with the first state's values, and an alpha mode that suits all."""
    definition, modes = copied(definition), {state["alphaMode"] for state in states}
    definition["alphaMode"] = next(mode for mode in ("BLEND", "MASK", "OPAQUE") if mode in modes)
    for path, rows in values.items():
        if material_value(definition, path):
            set_material_value(definition, path, tuple(rows[0].tolist()))
    return definition
