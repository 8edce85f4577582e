"""Meshes: everything about them is read and checked at once, except their arrays."""

import functools
from dataclasses import dataclass

import numpy as np

from ...common import limits
from ...common.errors import Report
from ...common.options import ReadOptions
from ...common.records import Record, clean_text
from ...model.geometry import FLAT, MATERIAL, NORMAL, Attribute, Geometry
from ...model.join import join
from ...model.names import Namespace
from ...model.scene import Grid, Mesh, Packing, Slot
from . import axes
from .binary.accessors import Accessor, Accessors
from .custom_attributes import holds_integers, original_name
from .extensions import draco, splats
from .materials import Materials
from .primitives import POINTS, SET, STRIPS, TRIANGLES, Primitive, read_primitive

VARIANTS = "KHR_materials_variants"
RESTART = "EXT_mesh_primitive_restart"
_SET_TYPES = {
    "TEXCOORD": ("VEC2",),
    "COLOR": ("VEC3", "VEC4"),
    "JOINTS": ("VEC4",),
    "WEIGHTS": ("VEC4",),
}
_DERIVED = {"NORMAL": "morph target normals", "TANGENT": "tangents"}


@dataclass(eq=False, repr=False)
class MeshReader:
    """Reads the meshes of one file."""

    accessors: Accessors
    materials: Materials
    variant_count: int
    options: ReadOptions
    by_gltfpack: bool
    restarts: bool
    report: Report

    def read(self, record: Record) -> Mesh | None:
        """None for a mesh with nothing to draw."""
        found = record.children("primitives", f"{record.where}, primitive")
        primitives = list(filter(None, map(self._primitive, found)))
        if not primitives:
            return None
        slots: dict[Slot, int] = {}
        for primitive in primitives:
            primitive.slot = slots.setdefault(self._slot(primitive), len(slots))
        clouds = {primitive.slot for primitive in primitives if primitive.mode == POINTS}
        if len(clouds) > 1 or any(slot.variants for slot in slots if slots[slot] in clouds):
            self.report.skip("all but the first material of a point cloud")
        targets = max(len(primitive.morphs) for primitive in primitives)
        for primitive in primitives:
            primitive.morphs += [None] * (targets - len(primitive.morphs))
        mesh = Mesh(
            record.text("name"),
            functools.partial(self._load, primitives),
            self._check_size(record, primitives),
            () if list(slots) == [Slot(None)] else tuple(slots),
            record.data.get("extras"),
            next((p.slot for p in primitives if p.mode == POINTS), None),
            _grid(primitives),
            line_slot=next((p.slot for p in primitives if POINTS < p.mode < TRIANGLES), 0),
            packing=self._packing(primitives),
            is_splats=all(primitive.splats for primitive in primitives),
        )
        for primitive in (primitive for primitive in primitives if primitive.tangent):
            if not self.options.tangents:
                self._skip("TANGENT", "tangents")
            if not (self.options.tangents and _has_usable_tangents(primitive)):
                primitive.tangent = None
        if targets:
            mesh.morph_names, mesh.extras = _morph_names(mesh.extras, targets)
            mesh.morph_weights = (record.numbers("weights", None, ()) + (0.0,) * targets)[:targets]
        return mesh

    def _packing(self, primitives: list[Primitive]) -> Packing:
        found = [("POSITION", p.position) for p in primitives]
        found += [("NORMAL", p.normal) for p in primitives if p.normal]
        found += [("TANGENT", p.tangent) for p in primitives if p.tangent]
        found += [(n, a) for p in primitives for n, group in p.sets.items() for a in group.values()]
        found.sort(key=lambda each: each[1].dtype.itemsize)  # so that the widest is the one kept
        targets = (t for p in primitives for t in p.record.data.get("targets") or ())
        return Packing(
            any(p.position.is_integer or self.accessors.is_packed(p.position) for p in primitives),
            {semantic: accessor.dtype.char for semantic, accessor in found},
            morph_normals=not any(p.morphs for p in primitives)
            or any("NORMAL" in target for target in targets),
            squeezed_uvs=any(primitive.squeezed_uvs for primitive in primitives),
            linear_splats=any(p.splats and splats.is_linear(p.record) for p in primitives),
        )

    def _primitive(self, record: Record) -> Primitive | None:
        at, attributes = self.accessors.at, record.child("attributes")
        if "POSITION" not in attributes:
            self.report.skip("primitives without positions")
            return None
        indices = at(record, "indices", ("SCALAR",)) if "indices" in record else None
        mode = record.choice("mode", range(7), TRIANGLES)
        primitive = Primitive(record, mode, indices, at(attributes, "POSITION", ("VEC3",)))
        for name in attributes.data:
            if name == "NORMAL":
                primitive.normal = at(attributes, name, ("VEC3",))
            elif name == "TANGENT":
                primitive.tangent = at(attributes, name)
            elif numbered := SET.fullmatch(name):
                accessor = at(attributes, name, _SET_TYPES[numbered[1]])
                primitive.sets.setdefault(numbered[1], {})[int(numbered[2])] = accessor
            elif name.startswith("_"):
                accessor = at(attributes, name)
                primitive.custom[original_name(name, accessor)] = accessor
            elif mode == POINTS and name in splats.TYPES:
                primitive.splats[name] = at(attributes, name, (splats.TYPES[name],))
            elif name != "POSITION":
                self._skip(name, f"attribute {clean_text(name)}")
        for target in record.children("targets", f"{record.where}, target"):
            primitive.morphs.append(
                at(target, "POSITION", ("VEC3",)) if "POSITION" in target else None
            )
            for name in target.data.keys() - {"POSITION"}:
                self._skip(name, f"morph targets of {clean_text(name)}")
        primitive.draco = draco.stream_of(primitive, self.accessors)
        primitive.restarts = self.restarts and mode in STRIPS
        primitive.check()
        return primitive

    def _skip(self, name: str, description: str) -> None:
        if name in _DERIVED:
            self.report.note("Not imported, because Blender computes its own", _DERIVED[name])
        else:
            self.report.skip(description)

    def _slot(self, primitive: Primitive) -> Slot:
        """The primitive's materials. What they need of its UVs is noted in the primitive."""
        record, materials = primitive.record, self.materials
        default = record.index("material", len(materials)) if "material" in record else None
        default = None if primitive.splats else default  # as their specification says
        extension = record.extension(VARIANTS)
        variants = [
            (m.index("material", len(materials)), tuple(m.indices("variants", self.variant_count)))
            for m in (
                extension.children("mappings", f"{extension.where}, mapping") if extension else ()
            )
        ]
        uv_sets = primitive.sets.get("TEXCOORD", {}) if self.options.unpack else {}
        quantized = sorted(number for number, accessor in uv_sets.items() if accessor.is_integer)
        indices = [index for index in (default, *(i for i, _ in variants)) if index is not None]
        bakes = materials.bakes(indices, quantized)
        primitive.uv_bakes = dict(bakes)
        unread = [number for number in quantized if number not in primitive.uv_bakes]
        if self.by_gltfpack and bakes:  # it puts all of a material's UV sets on one grid
            primitive.uv_bakes |= dict.fromkeys(unread, bakes[0][1])
        else:
            primitive.squeezed_uvs = tuple(
                n for n in unread if self.by_gltfpack or self.accessors.squeezed_bits(uv_sets[n])
            )

        colored = 0 in primitive.sets.get("COLOR", ()) or bool(primitive.splats)
        return Slot(
            materials.get(default, colored, bakes) if default is not None or colored else None,
            tuple((materials.get(index, colored, bakes), names) for index, names in variants),
        )

    def _check_size(self, record: Record, primitives: list[Primitive]) -> int:
        """Refuse a mesh that is too large, and return its number of triangles."""
        triangles = sum(primitive.triangle_count for primitive in primitives)
        vertices = sum(min(p.position.length, p.index_count) for p in primitives)
        if triangles > limits.MESH_TRIANGLES or vertices > limits.MESH_VERTICES:
            record.fail(
                f"it has {triangles:,} triangles and {vertices:,} vertices; the limits are "
                f"{limits.MESH_TRIANGLES:,} and {limits.MESH_VERTICES:,}."
            )
        names = {name for p in primitives for name in p.record.data["attributes"]}
        columns = 4 * len(names) + 3 * len(primitives[0].morphs)
        indices = sum(primitive.index_count for primitive in primitives)
        self.accessors.allowance.spend(indices + vertices * columns, record.where)
        types: dict[str, str] = {}
        for name, accessor in (item for p in primitives for item in p.custom.items()):
            kind = "integers" if holds_integers(accessor) else accessor.type
            if types.setdefault(name, kind) != kind:
                record.fail(f"its primitives give {name} different types.")
        return triangles

    def _load(self, primitives: list[Primitive]) -> Geometry:
        needed = [a for p in primitives for a in (p.indices, *p.vertex_accessors()) if a]
        self.accessors.views.prepare(a.view for a in needed if a.view is not None)
        parts = [
            read_primitive(draco.decoded(primitive, self.accessors), self.accessors, self.report)
            for primitive in primitives
        ]
        for primitive, part in zip(primitives, parts, strict=True):
            if primitive.slot and part.face_count:
                slots = np.full((part.face_count, 1), primitive.slot, np.int32)
                part.attributes[MATERIAL] = Attribute("INT", "FACE", slots)
            if NORMAL not in part.attributes and part.face_count:
                flat = np.ones((part.face_count, 1), bool)
                part.attributes[FLAT] = Attribute("BOOLEAN", "FACE", flat)
        return join(parts)


def _has_usable_tangents(primitive: Primitive) -> bool:
    """Viewers ignore those that come without normals."""
    shape = primitive.tangent and (primitive.tangent.type, primitive.tangent.length)
    return bool(primitive.normal) and shape == ("VEC4", primitive.position.length)


def _grid(primitives: list[Primitive]) -> Grid | None:
    if not all(primitive.position.is_integer for primitive in primitives):
        return None
    ends = [_bound(primitive.position, key) for primitive in primitives for key in ("min", "max")]
    step = min(primitive.position.unit for primitive in primitives)
    columns = list(zip(*ends, strict=True))
    return Grid(tuple(map(min, columns)), tuple(map(max, columns)), step)


def _bound(position: Accessor, key: str) -> tuple[float, ...]:
    stored = position.record.numbers(key, 3, (0.0, 0.0, 0.0))
    return axes.part("translation", tuple([value * position.unit for value in stored]))


def _morph_names(extras: object, count: int) -> tuple[tuple[str, ...], object]:
    """The names that exporters agree to put in the extras, and the extras without them."""
    given: object = None
    if isinstance(extras, dict):
        given = extras.get("targetNames")
        extras = {key: value for key, value in extras.items() if key != "targetNames"}
    listed = [*(given if isinstance(given, list) else ()), *[""] * count][:count]
    names = Namespace("Basis")
    wanted = (clean_text(name) if isinstance(name, str) else "" for name in listed)
    return tuple(names.claim(name or f"target_{i}") for i, name in enumerate(wanted)), extras
