"""One primitive's arrays as geometry: checked, and mended where that is harmless."""

import functools
import re
from dataclasses import dataclass, field

import numpy as np

from ...common.arrays import Array, all_finite, in_range, non_degenerate
from ...common.errors import Report
from ...common.records import Record
from ...model.geometry import (
    NORMAL,
    POSITION,
    TANGENT,
    TANGENT_SIGN,
    Attribute,
    Geometry,
    Influences,
    Mapping,
)
from ...native import kernels
from . import axes
from .binary.accessors import SHAPES, Accessor, Accessors
from .custom_attributes import holds_integers, integers_in
from .extensions import splats
from .uv_transforms import UvTransform

POINTS, LINES, LINE_LOOP, LINE_STRIP, TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN = range(7)
STRIPS = (LINE_LOOP, LINE_STRIP, TRIANGLE_STRIP, TRIANGLE_FAN)
SET = re.compile(r"(TEXCOORD|COLOR|JOINTS|WEIGHTS)_(\d{1,3})", re.ASCII)
_CUSTOM_KINDS = {"SCALAR": "FLOAT", "VEC2": "FLOAT2", "VEC3": "FLOAT_VECTOR", "VEC4": "FLOAT_COLOR"}


@dataclass(eq=False, repr=False, slots=True)
class Primitive:
    """A primitive's accessors, and how to interpret them. None has been read yet."""

    record: Record
    mode: int
    indices: Accessor | None
    position: Accessor
    normal: Accessor | None = None
    tangent: Accessor | None = None
    sets: dict[str, dict[int, Accessor]] = field(default_factory=dict)  # by semantic, then number
    custom: dict[str, Accessor] = field(default_factory=dict)
    morphs: list[Accessor | None] = field(default_factory=list)
    uv_bakes: dict[int, UvTransform] = field(default_factory=dict)
    squeezed_uvs: tuple[int, ...] = ()  # quantized by gltfpack, with no texture to say how
    slot: int = 0
    splats: dict[str, Accessor] = field(default_factory=dict)
    draco: Record | None = None
    restarts: bool = False  # whether the largest index of its type begins a new strip

    @property
    def index_count(self) -> int:
        return (self.indices or self.position).length

    @property
    def triangle_count(self) -> int:
        if self.mode < TRIANGLES:
            return 0
        return self.index_count // 3 if self.mode == TRIANGLES else max(0, self.index_count - 2)

    def vertex_accessors(self) -> list[Accessor]:
        numbered = (accessor for group in self.sets.values() for accessor in group.values())
        named = (*self.custom.values(), *self.splats.values())
        return list(filter(None, [self.position, self.normal, *numbered, *named, *self.morphs]))

    def check(self) -> None:
        record, count = self.record, self.position.length
        for accessor in self.vertex_accessors():
            if accessor.length != count:
                record.fail(
                    f"its attributes differ in length: {accessor.record.where} has "
                    f"{accessor.length:,} elements, and POSITION has {count:,}."
                )
        joints = self.sets.get("JOINTS", {})
        if joints.keys() != self.sets.get("WEIGHTS", {}).keys():
            record.fail("each JOINTS set needs a WEIGHTS set of the same number.")
        if self.indices and self.indices.dtype.kind != "u":
            record.fail("indices must be unsigned integers.")
        if any(accessor.dtype.char not in "BH" for accessor in joints.values()):
            record.fail("joints must be unsigned bytes or shorts.")
        if self.splats and (
            missing := [name for name in splats.REQUIRED if name not in self.splats]
        ):
            record.fail(f"its Gaussian splats lack {', '.join(missing)}.")


def read_primitive(primitive: Primitive, accessors: Accessors, report: Report) -> Geometry:
    return _Reader(primitive, accessors, report).geometry()


@dataclass(eq=False, repr=False, slots=True)
class _Reader:
    """Reads one primitive's arrays."""

    primitive: Primitive
    accessors: Accessors
    report: Report
    kept: Array | None = None  # the vertices in use, unless that is all of them

    def geometry(self) -> Geometry:
        primitive = self.primitive
        positions = self.accessors.stored(primitive.position)
        elements = self._elements(positions)
        attributes = {POSITION: self._vectors("FLOAT_VECTOR", primitive.position, positions)}
        if primitive.normal:
            attributes[NORMAL] = self._vectors("NORMAL", primitive.normal)
        if primitive.tangent:
            rows = self._rows(primitive.tangent)
            attributes[TANGENT] = Attribute("NORMAL", "POINT", rows[:, :3].copy(), axes.VECTOR)
            attributes[TANGENT_SIGN] = Attribute("FLOAT", "POINT", np.sign(rows[:, 3:]))
        for number, accessor in sorted(primitive.sets.get("TEXCOORD", {}).items()):
            attributes[set_name("UVMap", number)] = self._uvs(number, accessor)
        for number, accessor in sorted(primitive.sets.get("COLOR", {}).items()):
            attributes[set_name("Color", number)] = self._colors(accessor)
        for name, accessor in primitive.custom.items():
            attributes[name] = self._custom(accessor)
        if primitive.splats:
            values = {n: self._rows(a) * np.float32(a.unit) for n, a in primitive.splats.items()}
            attributes |= splats.attributes(values, primitive.record, "Color" not in attributes)

        geometry = Geometry(attributes, np.empty(0, np.int32), influences=self._influences())
        if primitive.mode >= TRIANGLES:
            geometry.corners = elements.ravel()
        elif primitive.mode != POINTS:
            geometry.loose_edges = elements
        if primitive.morphs:
            still = Attribute("FLOAT_VECTOR", "POINT", np.zeros((geometry.vertex_count, 3), "f4"))
            geometry.morphs = [
                self._vectors(still.kind, m) if m else still for m in primitive.morphs
            ]
        return geometry

    def _elements(self, positions: Array) -> Array:
        """The sound triangles, edges or points, numbered over the vertices that they use."""
        primitive, count, where = self.primitive, len(positions), self.primitive.record.where
        finite = all_finite(positions)
        if primitive.indices:
            stored = self.accessors.stored(primitive.indices).ravel()
            indices = stored.view(np.int32) if stored.itemsize == 4 else stored.astype(np.int32)
        elif primitive.mode == POINTS and finite:
            return np.empty((0, 1), np.int32)
        else:
            indices = stored = np.arange(count, dtype=np.int32)
        starts = np.zeros(1, int)
        if primitive.restarts:
            breaks = np.flatnonzero(stored == np.iinfo(stored.dtype).max)
            starts = np.append(starts, breaks - np.arange(len(breaks)))
            indices, stored = np.delete(indices, breaks), np.delete(stored, breaks)
        elements = _assemble(indices, primitive.mode, starts)
        if primitive.mode in (LINES, TRIANGLES) and elements.size != len(indices):
            self.report.note("Ignored indices that complete no line or triangle in", where)
        if finite and primitive.mode >= TRIANGLES and kernels.is_valid_and_compact(elements, count):
            return elements

        if not in_range(indices, count):
            primitive.record.fail(f"index {stored.max():,} is out of range for {count:,} vertices.")
        if primitive.mode != POINTS and not (sound := non_degenerate(elements)).all():
            elements = elements[sound]
            if primitive.mode in (LINES, TRIANGLES):  # strips use them to turn corners
                self.report.note("Removed triangles or lines that repeat a vertex from", where)
        if not finite:
            elements = elements[np.isfinite(positions)[elements].all(axis=(1, 2))]
            self.report.note("Removed vertices whose position is not finite from", where)
        used = np.zeros(count, bool)
        used[elements] = True
        if used.all():
            return elements
        self.kept = np.flatnonzero(used)
        return np.searchsorted(self.kept, elements).astype(np.int32)

    def _rows(self, accessor: Accessor, stored: Array | None = None) -> Array:
        rows = self.accessors.stored(accessor) if stored is None else stored
        if self.kept is not None:
            rows = rows[self.kept]
        if not all_finite(rows):
            self.report.note("Set values that are not finite to zero in", accessor.record.where)
            rows = np.where(np.isfinite(rows), rows, np.float32(0))
        return rows

    def _vectors(self, kind: str, accessor: Accessor, stored: Array | None = None) -> Attribute:
        mapping = _in_blenders_axes(axes.VECTOR, accessor.unit)
        return Attribute(kind, "POINT", self._rows(accessor, stored), mapping)

    def _uvs(self, number: int, accessor: Accessor) -> Attribute:
        rows, unit = self._rows(accessor), accessor.unit
        if number in self.primitive.squeezed_uvs:
            bits = self.accessors.squeezed_bits(accessor) or self.accessors.bits_in_view(accessor)
            unit = 1 / (2 ** (bits or _uv_bits(rows)) - 1)
        if not (bake := self.primitive.uv_bakes.get(number)):
            return Attribute("UV", "POINT", rows, _in_blenders_axes(axes.UV, unit))
        uvs = Attribute("UV", "POINT", rows, Mapping.scaling(2, unit))
        return uvs.transformed(bake.linear(), np.array(bake.offset)).mapped(axes.UV)

    def _colors(self, accessor: Accessor) -> Attribute:
        unit = accessor.unit
        opaque = Mapping((0, 1, 2, 0), (unit, unit, unit, 0.0), (0.0, 0.0, 0.0, 1.0))
        mapping = opaque if accessor.width == 3 else Mapping.scaling(4, unit)
        return Attribute("FLOAT_COLOR", "POINT", self._rows(accessor), mapping)

    def _custom(self, accessor: Accessor) -> Attribute:
        rows = self._rows(accessor)
        if holds_integers(accessor):
            if (whole := integers_in(accessor, rows)).shape[1] == 2:
                return Attribute("INT32_2D", "POINT", whole)
            return Attribute(
                "INT", "POINT", whole.astype(np.uint32) if whole.itemsize > 4 else whole
            )
        if kind := _CUSTOM_KINDS.get(accessor.type):
            return Attribute(kind, "POINT", rows, Mapping.scaling(accessor.width, accessor.unit))
        side = SHAPES[accessor.type][0]
        matrices = np.tile(np.eye(4, dtype=np.float32), (len(rows), 1, 1))
        matrices[:, :side, :side] = rows.reshape(-1, side, side) * accessor.unit
        return Attribute("FLOAT4X4", "POINT", matrices.reshape(-1, 16))

    def _influences(self) -> Influences | None:
        joints, weights = (self.primitive.sets.get(name, {}) for name in ("JOINTS", "WEIGHTS"))
        if not joints:
            return None
        shares = np.hstack([self._rows(weights[n]) * np.float32(weights[n].unit) for n in joints])
        shares = shares.clip(0, 1e6)
        shares[~shares.any(axis=1), 0] = 1  # as viewers treat a vertex with no weight at all
        return Influences(np.hstack([self._rows(joints[n]) for n in joints]), shares)


@functools.cache
def _in_blenders_axes(change: Mapping, unit: float) -> Mapping:
    return change._replace(scale=tuple(sign * unit for sign in change.scale))


def _uv_bits(rows: Array) -> int:
    """One primitive need not reach the end of the grid, so assume at least gltfpack's default."""
    return max(12, int(rows.max(initial=0)).bit_length())


def set_name(stem: str, number: int) -> str:
    """The names that the stock importer's materials expect."""
    return f"{stem}.{number:03}" if number else stem


def _assemble(indices: Array, mode: int, starts: Array) -> Array:
    """A row for each point, line or triangle. Strips, loops and fans begin anew at `starts`."""
    if mode in (POINTS, LINES, TRIANGLES):
        width = {POINTS: 1, LINES: 2, TRIANGLES: 3}[mode]
        return indices[: len(indices) - len(indices) % width].reshape(-1, width)
    lengths = np.diff(starts, append=len(indices))
    at, first = np.arange(len(indices)), np.repeat(starts, lengths)
    left = first + np.repeat(lengths, lengths) - at  # in its strip, itself included
    if mode == LINE_LOOP:
        return np.column_stack([indices, indices[np.where(left > 1, at + 1, first)]])
    if mode == LINE_STRIP:
        return indices.take(at[left > 1, None] + (0, 1))
    at, first = at[left > 2], first[left > 2]
    if mode == TRIANGLE_STRIP:
        odd = (at - first) % 2
        return indices.take(np.column_stack([at, at + 1 + odd, at + 2 - odd]))
    return indices.take(np.column_stack([at + 1, at + 2, first]))
