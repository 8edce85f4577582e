"""A mesh's geometry as primitives: one material each, a row for each vertex, in glTF's axes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ....common.arrays import Array, non_degenerate
from ....common.errors import Report
from ....model.color import srgb_to_linear
from ....model.geometry import (
    FLAT,
    MATERIAL,
    NORMAL,
    PACKED_NORMAL,
    POSITION,
    PROXY_NORMAL,
    TANGENT,
    TANGENT_SIGN,
    Attribute,
    Geometry,
    GridMatrix,
    Influences,
)
from ....model.normals import corner_normals, smooth_normals, uv_tangents
from ....model.scene import Mesh, Slot
from ....model.tints import attributes_read
from ....native import build_kernels, kernels
from ... import omit
from .. import axes
from ..extensions import splats
from ..materials import ANISOTROPY
from ..primitives import LINES, POINTS, TRIANGLES
from .colors import tint_and_others
from .wedges import Unsplit, Wedges, wedges_of

Change = Callable[[Array], Array]
_MORPH_NORMAL = ".morph_normal."  # and the number
_BATCH = 1 << 17  # vertices and corners: enough to share the cost of calls, and few for the cache
_ABOUT_SHADING = {MATERIAL, FLAT, PACKED_NORMAL, PROXY_NORMAL, "sharp_edge", "uv_seam"}


@dataclass
class Part:
    mode: int
    slot: Slot
    elements: Array | None  # a row of vertices for each line or triangle
    positions: Array
    is_ordered: bool  # a packer has put it in this order
    normals: Array | None = None
    uvs: dict[str, Array] = field(default_factory=dict)
    tangents: Array | None = None  # with the bitangent's sign
    colors: list[Array] = field(default_factory=list)  # the first tints the material
    named_colors: dict[str, Array] = field(default_factory=dict)  # where none does
    custom: dict[str, Array] = field(default_factory=dict)
    splats: dict[str, Array] = field(default_factory=dict)
    morphs: list[Array] = field(default_factory=list)
    morph_normals: list[Array] = field(default_factory=list)  # if they were measured
    influences: Influences | None = None

    def arrays(self) -> list[Array]:
        """Return all that have a row for each vertex."""
        found: list[Array] = []
        self.with_rows(lambda rows: found.append(rows) or rows)  # type: ignore[func-returns-value]
        return found

    def with_rows(self, change: Change, of_influences: Change | None = None) -> "Part":
        """Return a copy in which each array with a row for each vertex has been changed."""
        return replace(
            self,
            positions=change(self.positions),
            normals=None if self.normals is None else change(self.normals),
            tangents=None if self.tangents is None else change(self.tangents),
            uvs={name: change(rows) for name, rows in self.uvs.items()},
            colors=list(map(change, self.colors)),
            named_colors={name: change(rows) for name, rows in self.named_colors.items()},
            custom={name: change(rows) for name, rows in self.custom.items()},
            splats={name: change(rows) for name, rows in self.splats.items()},
            morphs=list(map(change, self.morphs)),
            morph_normals=list(map(change, self.morph_normals)),
            influences=self.influences
            and Influences(*map(of_influences or change, self.influences)),
        )


@dataclass
class Shape:
    """A mesh's parts, and the grids that its source had, as matrices from integers."""

    parts: list[Part]
    position_grids: list[GridMatrix]
    uv_grids: dict[str, list[GridMatrix]]
    default_uv_map: str


def shapes_of(meshes: Iterable[Mesh], report: Report) -> Iterator[tuple[Mesh, Shape]]:
    """Load each mesh, and yield it with its shape. Small meshes are worked on in batches."""
    batch, size = {}, 0
    for mesh in meshes:
        mesh.adopt_metadata(geometry := mesh.load())
        batch[mesh] = _unsplit(mesh, geometry, report)
        if (size := size + geometry.vertex_count + len(geometry.corners)) >= _BATCH:
            yield from _shapes(batch)
            batch, size = {}, 0
    yield from _shapes(batch)


def _shapes(batch: dict[Mesh, Unsplit]) -> list[tuple[Mesh, Shape]]:
    shapes = []
    for (mesh, unsplit), wedges in zip(batch.items(), wedges_of([*batch.values()]), strict=True):
        geometry, attributes = unsplit.geometry, unsplit.attributes
        uv_grids = {name: a.source_grids() for name, a in attributes.items() if a.kind == "UV"}
        default = geometry.active.get("render_uv", next(iter(uv_grids), ""))
        parts = list(_Splitter(mesh, unsplit, wedges).parts())
        if mesh.only_slots:
            parts = [part for part in parts if part.slot in mesh.only_slots]
        shapes.append((mesh, Shape(parts, attributes[POSITION].source_grids(), uv_grids, default)))
    return shapes


def _unsplit(mesh: Mesh, geometry: Geometry, report: Report) -> Unsplit:
    attributes = _in_gltf_axes(mesh, geometry, report)
    noisy = {name for name in attributes if name == TANGENT or name.startswith(_MORPH_NORMAL)}
    noisy |= {NORMAL} if mesh.packing.is_packed else set()
    draws_others = mesh.point_slot is not None or len(geometry.loose_edges)
    return Unsplit(
        geometry, attributes, frozenset(noisy), geometry.face_count > 0 and not draws_others
    )


def _in_gltf_axes(mesh: Mesh, geometry: Geometry, report: Report) -> dict[str, Attribute]:
    """The attributes that glTF can hold."""
    found, given = {}, dict(geometry.attributes)
    if NORMAL not in given and geometry.face_count:
        flat = given.get(FLAT)
        if PROXY_NORMAL in given:
            given[NORMAL] = given[PROXY_NORMAL]
        elif not (flat and flat.stored.all()):  # or else a viewer shades it flat by itself
            given[NORMAL] = corner_normals(geometry)
    if mesh.point_slot is not None and (semantics := splats.semantics(given, report)):
        given = {name: a for name, a in given.items() if not splats.is_attribute(name)}
        kinds = {1: "FLOAT", 3: "FLOAT_VECTOR", 4: "FLOAT4"}
        found = {n: Attribute(kinds[rows.shape[1]], "POINT", rows) for n, rows in semantics.items()}
    if NORMAL in given and len(geometry.morph_normals) == len(geometry.morphs):
        given |= {f"{_MORPH_NORMAL}{n}": each for n, each in enumerate(geometry.morph_normals)}
    for name, attribute in given.items():
        if (
            attribute.kind == "FLOAT"
            and attribute.stored.dtype.kind != "f"
            and not attribute.mapping
        ):
            attribute = replace(attribute, kind="INT")  # as a PLY file had them
        is_data = name == TANGENT_SIGN or (name[:1] != "." and name not in _ABOUT_SHADING)
        if name in (POSITION, NORMAL, TANGENT) or name.startswith(_MORPH_NORMAL):
            found[name] = attribute.mapped(axes.VECTOR_IN_GLTF)
        elif attribute.kind == "UV":
            found[name] = attribute.mapped(axes.UV)
        elif attribute.domain != "EDGE" and is_data:
            found[name] = attribute
        elif name not in _ABOUT_SHADING:
            omit(f"attribute {name}", report)
    return found


class _Splitter:
    def __init__(self, mesh: Mesh, unsplit: Unsplit, wedges: Wedges) -> None:
        geometry, attributes = unsplit.geometry, unsplit.attributes
        self._mesh, self._geometry = mesh, geometry
        self._kinds = {name: attribute.kind for name, attribute in attributes.items()}
        self._morphs = [morph.mapped(axes.VECTOR_IN_GLTF).values() for morph in geometry.morphs]
        self._of_faces = {name for name, a in attributes.items() if a.domain != "POINT"}
        self._rows, self._vertices, self._corners = wedges

    def parts(self) -> Iterator[Part]:
        geometry, corners = self._geometry, self._corners
        if geometry.face_count:
            triangulation = geometry.triangulation
            triangles = corners.reshape(-1, 3) if triangulation is None else corners[triangulation]
            for slot, own in self._by_slot(triangles):
                if count := np.count_nonzero(sound := non_degenerate(own)):
                    yield self._part(TRIANGLES, slot, own if count == len(own) else own[sound])
        loose = self._mesh.point_slot or 0
        if len(geometry.loose_edges):
            yield self._part(LINES, self._mesh.line_slot, geometry.loose_edges)
        if self._mesh.point_slot is None and (geometry.face_count or len(geometry.loose_edges)):
            return  # its other vertices are left over, and not drawn
        unused = np.ones(geometry.vertex_count, bool)
        unused[geometry.corners] = unused[geometry.loose_edges] = False
        if unused.any():
            yield self._part(POINTS, loose, self._vertices[: len(unused)][unused])

    def _by_slot(self, triangles: Array) -> Iterator[tuple[int, Array]]:
        given = self._geometry.attributes.get(MATERIAL)
        if not given or len(self._mesh.slots) < 2:
            yield 0, triangles
            return
        slots = given.values().ravel().clip(0, len(self._mesh.slots) - 1)
        slots = np.repeat(slots, self._geometry.face_sizes() - 2)
        order, counts = np.argsort(slots, kind="stable"), np.bincount(slots)
        yield from enumerate(np.split(triangles[order], np.cumsum(counts)[:-1]))

    def _part(self, mode: int, number: int, elements: Array) -> Part:
        """`elements` are wedges."""
        mesh, influences = self._mesh, self._geometry.influences
        slot = mesh.slots[number] if number < len(mesh.slots) else Slot(None)
        if mode == POINTS:
            used, local = elements, None
        elif mode == LINES:
            used, places = np.unique(elements, return_inverse=True)
            local = places.reshape(-1, 2).astype(np.int32)
        else:
            used, local = build_kernels.compact(np.ascontiguousarray(elements))
        is_all = mode == POINTS and len(used) == len(self._vertices)
        vertices = used if is_all else self._vertices.take(used)
        rows = {
            name: values if is_all else kernels.gather(values, used)
            for name, values in self._rows.items()
            if mode == TRIANGLES or name not in self._of_faces
        }
        is_ordered = mesh.packing.is_packed and (mode != TRIANGLES or _mostly_ascends(vertices))
        part = Part(mode, slot, local, rows.pop(POSITION), is_ordered)
        part.normals = _usable_normals(rows.pop(NORMAL, None))
        part.uvs = {name: rows.pop(name) for name in list(rows) if self._kinds[name] == "UV"}
        part.tangents = _usable_tangents(
            rows.pop(TANGENT, None), rows.pop(TANGENT_SIGN, None), part.normals
        )
        part.morph_normals = [rows.pop(n) for n in list(rows) if n.startswith(_MORPH_NORMAL)]
        own = {name: rows.pop(name) for name in list(rows) if name in splats.TYPES}
        part.splats = own if mode == POINTS else {}
        self._add_colors_and_data(part, rows)
        part.morphs = [kernels.gather(morph, vertices) for morph in self._morphs]
        if influences and mesh.joint_names:
            part.influences = Influences(*(kernels.gather(each, vertices) for each in influences))
        is_lacking = part.tangents is None and mode == TRIANGLES and _lacks_a_tangent_space(slot)
        return _with_tangents(part) if is_lacking else part

    def _add_colors_and_data(self, part: Part, rows: dict[str, Array]) -> None:
        kinds, material = self._kinds, part.slot.material
        part.custom = {n: rows[n] for n in rows if n[:1] == "_" or not kinds[n].endswith("_COLOR")}
        colors = [n for n in rows if kinds[n].endswith("_COLOR") and n not in part.custom]
        read = sorted(attributes_read(material) & rows.keys())
        if not (colors or (material and material.tint)):
            return
        layers = {
            n: _linear(rows[n]) if kinds[n] == "BYTE_COLOR" else rows[n] for n in (*colors, *read)
        }
        default = self._geometry.active.get("render_color", "")
        default = default if default in colors else next(iter(colors), "")
        tint, others = tint_and_others(material, layers, default, len(part.positions))
        others = {name: values for name, values in others.items() if name in colors}
        if tint is None:
            part.named_colors = others
        else:
            part.colors = [tint, *others.values()]


def _lacks_a_tangent_space(slot: Slot) -> bool:
    """Anisotropy needs one, and viewers compute tangents only for a normal map."""
    definitions = (m.definition for m in (slot.material, *(v for v, _ in slot.variants)) if m)
    return any(
        ANISOTROPY in d.get("extensions", ()) and "normalTexture" not in d for d in definitions
    )


def _with_tangents(part: Part) -> Part:
    assert part.elements is not None
    if part.normals is None:  # each face is flat, and a viewer takes tangents only with normals
        corners = part.elements.ravel()
        part = part.with_rows(lambda rows: rows[corners])
        part.is_ordered = False
        part.elements = np.arange(len(corners), dtype=np.int32).reshape(-1, 3)
        part.normals = _usable_normals(smooth_normals(part.positions, part.elements))
    if part.normals is not None and part.elements is not None:
        uvs = next(iter(part.uvs.values()), part.positions[:, :2])
        found = uv_tangents(part.positions, part.elements, part.normals, uvs)
        part.tangents = _usable_tangents(*found, part.normals)
    return part


def _mostly_ascends(vertices: Array) -> bool:
    """Whether the triangles meet the vertices in their own order, as they do after packing."""
    return bool(np.count_nonzero(vertices[1:] - vertices[:-1] == 1) >= 0.9 * (len(vertices) - 1))


def _usable_normals(normals: Array | None) -> Array | None:
    """Those of zero length come from a primitive that had none."""
    if normals is None:
        return None
    if np.count_nonzero(is_zero := np.einsum("ij,ij->i", normals, normals) < 0.5):
        if not normals.any():
            return None
        normals[is_zero] = (0, 1, 0)
    return normals


def _usable_tangents(
    tangents: Array | None, signs: Array | None, normals: Array | None
) -> Array | None:
    if tangents is None or signs is None or normals is None or not signs.any():
        return None
    lacking = np.flatnonzero(np.einsum("ij,ij->i", tangents, tangents) < 0.5)
    across = np.eye(3, dtype=np.float32)[np.abs(normals[lacking]).argmin(axis=1)]
    tangents[lacking] = kernels.normalize(np.cross(normals[lacking], across))
    return np.column_stack([tangents, np.where(signs < 0, -1, 1).astype(np.float32)])


def _linear(colors: Array) -> Array:
    return np.column_stack([srgb_to_linear(colors[:, :3]), colors[:, 3]])
