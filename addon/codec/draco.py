"""Draco streams, through DracoPy, which has no wheel for some platforms."""

import functools
import importlib.util
import os
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..common.errors import UserError
from .rules import DecodeError

_SIGNED_TYPES = (1, 3, 5)  # Draco's numbers for int8, int16 and int32


class Decoded(NamedTuple):
    attributes: dict[int, Array]  # by unique id, a row for each point
    indices: Array | None  # of triangles; None for a point cloud

    def rows(self, unique_id: int, name: str, width: int) -> Array:
        rows = self.attributes.get(unique_id)
        if rows is None or rows.shape[1] != width:
            raise DecodeError(
                f"its Draco stream has no attribute {unique_id} of width {width} for {name}."
            )
        return rows


@functools.cache
def _add_runtime_folder() -> None:
    """Blender 4.2 and 4.3 leave the C++ runtime of DracoPy's Windows wheel in a subfolder."""
    if sys.platform == "win32" and (spec := importlib.util.find_spec("DracoPy")) and spec.origin:
        for folder in Path(spec.origin).parent.glob("dracopy-*.data/platlib"):
            os.add_dll_directory(str(folder))


def is_available() -> bool:
    _add_runtime_folder()
    try:
        import DracoPy  # noqa: F401 - one that is installed may still fail to load
    except ImportError:
        return False
    return True


def decode(stream: bytes) -> Decoded:
    if not is_available():
        raise UserError("this installation has no Draco decoder.")
    import DracoPy

    try:
        found = DracoPy.decode(stream)
    except (DracoPy.FileTypeException, ValueError, TypeError, RuntimeError):
        raise DecodeError("its Draco stream is damaged or cut short.") from None
    attributes = {
        a["unique_id"]: _rows(a["data"], a["data_type"])
        for a in found.attributes
        if a["data"] is not None
    }
    is_mesh = isinstance(found, DracoPy.DracoMesh)
    return Decoded(
        attributes, np.asarray(found.faces, np.uint32).reshape(-1, 1) if is_mesh else None
    )


def _rows(data: Array, data_type: int) -> Array:
    """DracoPy gives signed integers as floats, which are whole unless they are normalized."""
    is_whole = data_type in _SIGNED_TYPES and np.abs(data).max(initial=0) > 1
    return data.astype(np.int32) if is_whole else data
