"""A mesh's arrays."""

import functools
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from ..common.arrays import Array
from ..common.records import Json
from ..native import kernels

# Attributes with a fixed meaning. Those without a dot have the name that Blender gives them.
POSITION = "position"
NORMAL = ".normal"
PROXY_NORMAL = ".proxy_normal"  # stands in for sharp edges, which a simplified mesh cannot keep
TANGENT = ".tangent"  # of the kind NORMAL
TANGENT_SIGN = ".tangent_sign"  # of the bitangent
PACKED_NORMAL = "custom_normal"  # the custom normals as Blender stores them
MATERIAL = "material_index"
FLAT = "sharp_face"
RADIANCE = "radiance:base"  # which only Gaussian splats have
SPLAT_SCALE = "scale"

# The type and width of each kind's values. The kinds are Blender's data types, plus UV and NORMAL.
KINDS: dict[str, tuple[str, int]] = {
    "FLOAT": ("f4", 1),
    "FLOAT2": ("f4", 2),
    "FLOAT_VECTOR": ("f4", 3),
    "FLOAT4": ("f4", 4),
    "FLOAT_COLOR": ("f4", 4),
    "BYTE_COLOR": ("f4", 4),  # in sRGB
    "QUATERNION": ("f4", 4),
    "FLOAT4X4": ("f4", 16),
    "INT": ("i4", 1),
    "INT8": ("i4", 1),
    "INT16_2D": ("i2", 2),
    "INT32_2D": ("i4", 2),
    "BOOLEAN": ("?", 1),
    "UV": ("f4", 2),
    "NORMAL": ("f4", 3),
}
DOMAINS = ("POINT", "EDGE", "FACE", "CORNER")
# The rows of a matrix that takes a source's integers, and a 1, to their values.
GridMatrix = tuple[tuple[float, ...], ...]


def is_metadata(name: str) -> bool:
    """Say whether a name is one of those that readers use in `Geometry.metadata`."""
    return name in ("coordinate_system", "geotiff_keys", "batch_table") or name.endswith("_offset")


class Mapping(NamedTuple):
    """Value `c` of a row is `row[columns[c]] * scale[c] + offset[c]`."""

    columns: tuple[int, ...]
    scale: tuple[float, ...]
    offset: tuple[float, ...]

    @classmethod
    def scaling(cls, width: int, factor: float = 1.0) -> Self:
        return cls(tuple(range(width)), (factor,) * width, (0.0,) * width)

    @functools.lru_cache(maxsize=64)  # noqa: B019 - a file's meshes tend to share theirs
    def then(self, outer: "Mapping") -> "Mapping":
        """This mapping, followed by `outer`."""
        steps = [
            (self.columns[c], self.scale[c] * factor, self.offset[c] * factor + shift)
            for c, factor, shift in zip(*outer, strict=True)
        ]
        return Mapping(*zip(*steps, strict=True))

    @functools.lru_cache(maxsize=64)  # noqa: B019
    def after(self, grid: GridMatrix) -> GridMatrix:
        """Return the matrix that does what `grid` does, and then this mapping."""
        return tuple(
            (*(factor * part + 0 for part in grid[column][:-1]), factor * grid[column][-1] + shift)
            for column, factor, shift in zip(*self, strict=True)
        )


@functools.cache
def _unit_grid(width: int) -> GridMatrix:
    return tuple(map(tuple, np.eye(width, width + 1).tolist()))


@dataclass(frozen=True, slots=True)
class Attribute:
    """One row for each element of a domain, kept as the source had it.

    Changes of axes and units only change the mapping, so quantized data stays small and exact
    until `values` is called.
    """

    kind: str
    domain: str
    stored: Array
    mapping: Mapping | None = None
    # If `stored` are floats that were integers once: `source_grids` before the mapping.
    grids: tuple[GridMatrix, ...] = ()

    def source_grids(self) -> list[GridMatrix]:
        """Return the grids that the values were quantized to in their source."""
        is_float = self.stored.dtype.kind == "f"
        grids = self.grids if is_float else (_unit_grid(KINDS[self.kind][1]),)
        return list(map(self.mapping.after, grids) if self.mapping else grids)

    def values(self, out: Array | None = None) -> Array:
        """`out` is memory that the result may use: contiguous, and of its type and shape."""
        if self.mapping is None:
            return np.ascontiguousarray(self.stored, KINDS[self.kind][0])
        values = kernels.dequantize(self.stored, *self.mapping, out)
        return kernels.normalize(values) if self.kind == "NORMAL" else values

    @property
    def is_surely_finite(self) -> bool:
        """Integers are, unless their mapping is absurd."""
        if self.stored.dtype.kind == "f":
            return False
        return not self.mapping or max(map(abs, self.mapping.scale + self.mapping.offset)) < 1e20

    def take(self, indices: Array, domain: str | None = None) -> "Attribute":
        rows = kernels.gather(self.stored, indices)
        return Attribute(self.kind, domain or self.domain, rows, self.mapping, self.grids)

    def mapped(self, outer: Mapping) -> "Attribute":
        mapping = self.mapping.then(outer) if self.mapping else outer
        return Attribute(self.kind, self.domain, self.stored, mapping, self.grids)

    def transformed(self, linear: Array, offset: Array | float = 0.0) -> "Attribute":
        """Each value v as `linear @ v + offset`."""
        width = len(linear)
        rows, columns = np.arange(width), np.abs(linear).argmax(axis=1)
        shift = np.broadcast_to(offset, width)
        if np.abs(linear).sum() <= np.abs(linear[rows, columns]).sum() * (1 + 1e-6):
            parts = (columns, linear[rows, columns], shift)
            return self.mapped(Mapping(*(tuple(part.tolist()) for part in parts)))
        with np.errstate(over="ignore", invalid="ignore"):
            values = (np.einsum("ij,nj->ni", linear, self.values()) + shift).astype(np.float32)
        grids = [linear @ grid for grid in self.source_grids()]
        for grid in grids:
            grid[:, -1] += shift
        moved = tuple(tuple(map(tuple, grid.tolist())) for grid in grids)
        return Attribute(self.kind, self.domain, values, Mapping.scaling(width), moved)

    def quantized(self, bits: int) -> "Attribute":
        """Floats rounded to a grid of `bits` bits over their range. Integers stay as they are."""
        if self.stored.dtype.kind != "f" or not len(self.stored):
            return self
        values = self.values().astype(np.float64)
        low = values.min(axis=0)
        step = float((values.max(axis=0) - low).max()) / (2**bits - 1) or 1.0
        mapping = Mapping.scaling(len(low), step)._replace(offset=tuple(low.tolist()))
        stored = np.rint((values - low) / step).astype(np.uint16)
        return replace(self, stored=stored, mapping=mapping)


class Edges(NamedTuple):
    vertices: Array  # (edges, 2)
    of_corners: Array  # the edge that leaves each corner


class Influences(NamedTuple):
    joints: Array  # (vertices, 4n) integers
    weights: Array  # (vertices, 4n) float32


@dataclass(slots=True)
class Geometry:
    """Indices are int32, in range, and no face or edge names a vertex twice."""

    attributes: dict[str, Attribute]
    corners: Array  # the vertex at each corner, face after face
    loose_edges: Array = field(default_factory=lambda: np.empty((0, 2), np.int32))
    face_starts: Array | None = None  # None if every face is a triangle
    triangulation: Array | None = None  # with face_starts: the (triangles, 3) corner numbers
    edges: Edges | None = None  # all edges, loose ones too, where their order is given
    morphs: list[Attribute] = field(default_factory=list)  # offsets from POSITION
    influences: Influences | None = None
    active: dict[str, str] = field(default_factory=dict)  # role -> the attribute that has it
    # Each morph's offsets from NORMAL, if an export has measured them. Only a writer reads these.
    morph_normals: list[Attribute] = field(default_factory=list)
    # What it takes to interpret the arrays, such as their coordinate system. A cache keeps it.
    metadata: Json = field(default_factory=dict)

    @property
    def vertex_count(self) -> int:
        return len(self.attributes[POSITION].stored)

    @property
    def face_count(self) -> int:
        return len(self.corners) // 3 if self.face_starts is None else len(self.face_starts)

    @property
    def triangle_count(self) -> int:
        return len(self.corners) - 2 * self.face_count

    def triangles(self) -> Array:
        """The vertices of each."""
        corners = self.corners if self.triangulation is None else self.corners[self.triangulation]
        return np.ascontiguousarray(corners).reshape(-1, 3)

    def all_edges(self) -> Edges:
        if self.edges is not None:
            return self.edges
        if self.face_starts is None and not len(self.loose_edges):
            return Edges(*kernels.triangle_edges(self.corners, self.vertex_count))
        first = np.concatenate([self.corners, self.loose_edges[:, 0]])
        second = np.concatenate([self.following_corners(), self.loose_edges[:, 1]])
        vertices, which = kernels.distinct_pairs(first, second)
        return Edges(vertices, which[: len(self.corners)])

    def starts(self) -> Array:
        """The first corner of each face."""
        if self.face_starts is None:
            return np.arange(0, len(self.corners), 3, dtype=np.int32)
        return self.face_starts

    def face_sizes(self) -> Array:
        return np.diff(self.starts(), append=len(self.corners))

    def following_corners(self) -> Array:
        """The vertex that comes after each corner, round its face."""
        starts, following = self.starts(), np.roll(self.corners, -1)
        following[np.roll(starts, -1) - 1] = self.corners[starts]
        return following

    def transformed(self, matrix: Array) -> "Geometry":
        """The mesh moved by an invertible 4x4 matrix. Its faces keep their outer side."""
        linear = matrix[:3, :3]
        turned = self._reversed() if np.linalg.det(linear) < 0 else self
        attributes = dict(turned.attributes)
        attributes[POSITION] = attributes[POSITION].transformed(linear, matrix[:3, 3])
        if NORMAL in attributes:
            turn = np.linalg.inv(linear).T
            attributes[NORMAL] = attributes[NORMAL].transformed(turn / np.abs(turn).max())
        if TANGENT in attributes:
            attributes[TANGENT] = attributes[TANGENT].transformed(linear / np.abs(linear).max())
            handedness = Mapping.scaling(1, float(np.sign(np.linalg.det(linear))))
            attributes[TANGENT_SIGN] = attributes[TANGENT_SIGN].mapped(handedness)
        if RADIANCE in attributes:
            from . import splats

            attributes |= splats.transformed(attributes, linear)
        morphs = [morph.transformed(linear) for morph in self.morphs]
        return replace(turned, attributes=attributes, morphs=morphs)

    def _reversed(self) -> "Geometry":
        """Return the mesh with the corners of each face in the opposite order."""
        starts = self.starts()
        lasts = starts + self.face_sizes() - 1
        order = np.repeat(starts + lasts, lasts + 1 - starts) - np.arange(len(self.corners))
        attributes = {
            name: attribute.take(order) if attribute.domain == "CORNER" else attribute
            for name, attribute in self.attributes.items()
        }
        result = replace(self, attributes=attributes, corners=self.corners[order])
        if self.triangulation is not None:
            result.triangulation = order[self.triangulation[:, ::-1]].astype(np.int32)
        if self.edges:
            leaving = order - 1
            leaving[lasts] = lasts
            result.edges = Edges(self.edges.vertices, self.edges.of_corners[leaving])
        return result

    def scaled(self, factor: float, offset: tuple[float, ...] = (0.0, 0.0, 0.0)) -> "Geometry":
        """The special case of `transformed` that touches no array."""
        scaling = Mapping.scaling(3, factor)
        position = self.attributes[POSITION].mapped(scaling._replace(offset=offset))
        morphs = [morph.mapped(scaling) for morph in self.morphs]
        attributes = self.attributes | {POSITION: position}
        if RADIANCE in attributes and SPLAT_SCALE in attributes:
            attributes[SPLAT_SCALE] = attributes[SPLAT_SCALE].mapped(scaling)
        return replace(self, attributes=attributes, morphs=morphs)

    def with_vertices(self, kept: Array, renumbering: Array) -> "Geometry":
        """Only the vertices `kept`, where the old vertex v is now `renumbering[v]`."""
        return replace(
            self,
            attributes={
                name: attribute.take(kept) if attribute.domain == "POINT" else attribute
                for name, attribute in self.attributes.items()
            },
            corners=kernels.gather(renumbering, self.corners),
            loose_edges=renumbering[self.loose_edges],
            morphs=[morph.take(kept) for morph in self.morphs],
            influences=self.influences and Influences(*(rows[kept] for rows in self.influences)),
        )
