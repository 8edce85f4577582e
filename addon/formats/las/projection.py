"""Keep a LAS file's own description of its coordinate system. Nothing is converted."""

import math
import struct

from ...common.records import Json, clean_text

_WKT, _KEYS, _DOUBLES, _TEXTS = 2112, 34735, 34736, 34737  # the ids of the records
_PROJECTED, _GEOGRAPHIC, _VERTICAL = "3072", "2048", "4096"  # GeoTIFF keys that hold EPSG codes
_CITATIONS = ("3073", "1026", "2049")
_USER_DEFINED = 32767


def coordinate_system(records: dict[int, bytes]) -> Json:
    """Return `coordinate_system` as WKT or EPSG codes, and any `geotiff_keys` by their numbers."""
    keys = _geotiff_keys(records)
    codes = [keys.get(_PROJECTED, keys.get(_GEOGRAPHIC)), keys.get(_VERTICAL)]
    known = [str(code) for code in codes if type(code) is int and 0 < code < _USER_DEFINED]
    name = (
        _text(records.get(_WKT, b""))
        or (f"EPSG:{'+'.join(known)}" if known[:1] == [str(codes[0])] else "")
        or next((str(keys[key]) for key in _CITATIONS if key in keys), "")
    )
    return {k: v for k, v in {"coordinate_system": name, "geotiff_keys": keys}.items() if v}


def _geotiff_keys(records: dict[int, bytes]) -> dict[str, int | str | list[float]]:
    directory, doubles = records.get(_KEYS, b"")[8:], records.get(_DOUBLES, b"")
    numbers = [number for (number,) in struct.iter_unpack("<d", doubles[: len(doubles) & ~7])]
    keys: dict[str, int | str | list[float]] = {}
    for key, place, count, value in struct.iter_unpack("<4H", directory[: len(directory) & ~7]):
        if place == _TEXTS:
            keys[str(key)] = _text(records.get(_TEXTS, b"")[value : value + count]).rstrip("|")
        elif place == _DOUBLES:
            keys[str(key)] = [*filter(math.isfinite, numbers[value : value + count])]
        elif key:
            keys[str(key)] = value
    return keys


def _text(data: bytes) -> str:
    return clean_text(data.decode(errors="replace")).strip()
