"""A primitive's UV sets, on the grid that they came on or on one that their material shares."""

import functools
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ....common.arrays import Array
from ....common.errors import Report
from ....common.options import PackOptions
from ....model.scene import Mesh, Slot
from ... import omit
from ..uv_transforms import UvTransform
from . import grids, vertices
from .grids import LARGEST
from .materials import MaterialWriter, UvSets, uv_maps_read
from .parts import Part, Shape
from .precision import source_type
from .streams import Column


class SourceUvs(NamedTuple):
    """A UV set on the grid that it came on."""

    grid: UvTransform
    column: Column


class UvWriter:
    """Every part must pass through `source_grids` before any does through `columns`."""

    def __init__(self, materials: MaterialWriter, options: PackOptions, report: Report) -> None:
        self._materials, self._options, self._report = materials, options, report
        self._sharing: dict[tuple[Slot, str], list[Array]] = defaultdict(list)  # UVs for new grids
        self._new_uv_grids: dict[tuple[Slot, str], UvTransform | None] = {}
        self._maps_read = functools.cache(uv_maps_read)

    def source_grids(self, mesh: Mesh, shape: Shape, part: Part) -> dict[str, SourceUvs]:
        """Return the UV sets that are still on theirs. Others, if a texture reads them, wait."""
        found = {}
        read = self._maps_read(part.slot, tuple(part.uvs), shape.default_uv_map)
        # A moving texture transform cannot undo a grid as well.
        are_floats = self._options.lossless or self._materials.moves_uvs(part.slot)
        for name, uvs in {}.items() if are_floats else part.uvs.items():
            given = shape.uv_grids[name] if self._options.keep_precision else []
            if source := grids.source_uv_grid(given, uvs, may_turn=not read.get(name, True)):
                grid, rounded = source
                found[name] = SourceUvs(grid, vertices.uvs(rounded))
            elif name in read and source_type(mesh, "TEXCOORD", self._options) != "f":
                self._sharing[part.slot, name].append(uvs)
        return found

    def columns(
        self, mesh: Mesh, part: Part, default: str, given: dict[str, SourceUvs]
    ) -> tuple[dict[str, Column], UvSets]:
        uvs = part.uvs
        if not uvs and self._maps_read(part.slot, ("",), ""):  # a texture must have some to read
            uvs, default = {"": np.zeros((len(part.positions), 2), np.float32)}, ""
        read, columns = self._maps_read(part.slot, tuple(uvs), default), []
        used: dict[str, UvTransform] = {}
        for name, values in uvs.items():
            grid: UvTransform | None
            column: Column | None
            if name in read and name in given:
                grid, column = given[name]
            elif name in read:
                grid = self._new_uv_grid(mesh, part.slot, name)
                column = vertices.uvs(grids.rounded_uvs(grid, values)) if grid else None
            elif values[0].tolist() == [0, 1] and (values == (0, 1)).all():
                continue  # another of the mesh's primitives has this set
            elif self._options.unused_uvs or source_type(mesh, "TEXCOORD", self._options):
                grid, column = None, _unread_uvs(mesh, values, given.get(name))
            else:
                omit("UV maps that no texture reads", self._report)
                continue
            columns.append(column or self._float_uvs(mesh, values))
            used[name] = grid or UvTransform()
        numbered = {f"TEXCOORD_{number}": column for number, column in enumerate(columns)}
        return numbered, UvSets(tuple(used.items()), default)

    def _new_uv_grid(self, mesh: Mesh, slot: Slot, name: str) -> UvTransform | None:
        key = (slot, name)
        if source_type(mesh, "TEXCOORD", self._options) == "f":
            return None
        if key in self._sharing:
            self._new_uv_grids[key] = grids.new_uv_grid(
                self._sharing.pop(key), self._options.uv_bits
            )
        return self._new_uv_grids.get(key)

    def _float_uvs(self, mesh: Mesh, values: Array) -> Column:
        source = source_type(mesh, "TEXCOORD", self._options)
        if self._options.lossless or source == "f":
            return vertices.exact_floats(values)
        return vertices.rounded_floats(values, 16 if source else self._options.uv_bits)


def _unread_uvs(mesh: Mesh, values: Array, source: SourceUvs | None) -> Column | None:
    """On their grid if that needs no transform, since they have no texture to hold one."""
    if not (source and (bits := _bits_of_plain(source.grid))):
        return None
    if bits < 16 and mesh.packing.squeezed_uvs:
        return source.column._replace(uv_bits=bits)
    if bits in (8, 16) and values.max() <= 1:
        return vertices.uvs(grids.rounded_uvs(UvTransform(), values))
    return None


@functools.lru_cache(maxsize=16)  # a file's meshes tend to share theirs
def _bits_of_plain(grid: UvTransform) -> int:
    """Return the bits of a grid that spans exactly from 0 to 1, or 0 for any other."""
    steps = [LARGEST / part for part in grid.scale]
    bits = round(abs(steps[0])).bit_length()
    spans_one = all(math.isclose(count, 2**bits - 1, rel_tol=1e-6) for count in steps)
    return bits if spans_one and not (any(grid.offset) or grid.rotation) else 0
