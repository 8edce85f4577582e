"""Meshes: choose their grids, and write their primitives."""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ....common.arrays import Array, row_bytes
from ....common.errors import Report
from ....common.jobs import Job
from ....common.options import PackOptions
from ....common.records import Json
from ....model.names import is_numbered_from
from ....model.normals import smooth_normals
from ....model.scene import Material, Mesh, Scene, Slot
from ....native import kernels
from ....native.pack_kernels import round_to_grid
from ..extensions import splats
from ..material_document import strict_json
from ..meshes import VARIANTS
from ..primitives import TRIANGLES
from . import vertices
from .custom import integer_column, under_custom_names
from .duplicates import DistinctMeshes
from .grids import Grid
from .materials import MaterialWriter, UvSets
from .order import best_order
from .parts import Part, Shape, shapes_of
from .precision import Rounding, roundings, source_type
from .streams import Column, Streams
from .tiles import split_by_tile
from .tolerances import Extent
from .uvs import SourceUvs, UvWriter
from .values import present, shorts

_UNCLAMPED = "Kept colours outside 0 to 1, which viewers draw but glTF's validator rejects, in"


class WrittenMesh(NamedTuple):
    number: int
    grid: Grid | None  # which whatever places the mesh must undo
    extent: Callable[[], Extent]


class MeshWriter:
    def __init__(
        self, streams: Streams, materials: MaterialWriter, options: PackOptions, report: Report
    ) -> None:
        self._streams, self._materials = streams, materials
        self._options, self._report = options, report
        self._uvs = UvWriter(materials, options, report)
        self.records: list[Json] = []
        self.is_quantized = False
        self.triangles = 0  # of each mesh once
        self._shapes: dict[Mesh, Shape] = {}

    def write_all(self, scene: Scene) -> Job[dict[Mesh, WrittenMesh]]:
        """Write those that draw anything, and let the nodes share those that are identical.

        Grids are shared, so all are read before any is written.
        """
        meshes, written, distinct = scene.users(), {}, DistinctMeshes()
        for done, (mesh, shape) in enumerate(shapes_of(meshes, self._report)):
            shape.parts = [
                t for part in shape.parts for t in split_by_tile(part, shape.default_uv_map)
            ]
            for part in shape.parts:
                part.slot = self._materials.shared_slot(part.slot)
            if shape.parts:
                self._shapes.setdefault(first := distinct.first_like(mesh, shape), shape)
                for node in meshes[mesh] if first is not mesh else ():
                    node.mesh, node.morph_weights = first, node.morph_weights or mesh.morph_weights
            yield 0.3 * done / len(meshes)
        del distinct
        chosen = roundings(scene, self._shapes, self._options)
        source_uvs = {
            m: [self._uvs.source_grids(m, s, p) for p in s.parts] for m, s in self._shapes.items()
        }
        for done, (mesh, rounding) in enumerate(chosen.items()):
            shape = self._shapes.pop(mesh)
            primitives = [
                self._primitive(mesh, shape, part, rounding, given)
                for part, given in zip(shape.parts, source_uvs.pop(mesh), strict=True)
            ]
            extent = functools.partial(self._extent, primitives, rounding.grid)
            written[mesh] = WrittenMesh(len(self.records), rounding.grid, extent)
            self.records.append(_mesh_json(mesh, primitives))
            yield 0.3 + 0.7 * done / len(chosen)
        return written

    def _extent(self, primitives: list[Json], grid: Grid | None) -> Extent:
        def corners(holders: Iterable[Json]) -> Array:
            accessors = [self._streams.accessors[holder["POSITION"]] for holder in holders]
            return np.array([each[end] for each in accessors for end in ("min", "max")], float)

        matrix = grid.matrix() if grid else np.eye(4)
        places = corners(p["attributes"] for p in primitives) @ matrix[:3, :3].T + matrix[:3, 3]
        targets = zip(*(primitive.get("targets", ()) for primitive in primitives), strict=True)
        moves = tuple(
            float(np.abs(corners(each)).max()) * (grid.step if grid else 1) for each in targets
        )
        reach = float(np.linalg.norm(np.abs(places).max(axis=0)))
        return Extent(float(np.ptp(places, axis=0).max()), reach, moves)

    def _primitive(
        self,
        mesh: Mesh,
        shape: Shape,
        part: Part,
        rounding: Rounding,
        source_uvs: dict[str, SourceUvs],
    ) -> Json:
        uv_columns, uv_sets = self._uvs.columns(mesh, part, shape.default_uv_map, source_uvs)
        columns = self._columns(mesh, part, rounding) | uv_columns | self._data(mesh, shape, part)
        grid, morphs = rounding.grid, [_morph(offsets, rounding) for offsets in part.morphs]
        turns = [self._morph_normals(grid.turned(t) if grid else t) for t in part.morph_normals]
        turns = turns if "NORMAL" in columns else []
        kept, elements = best_order(part, [*columns.values(), *morphs, *turns])
        if kept is not None:
            columns = {name: _taken(column, kept) for name, column in columns.items()}
            morphs, turns = ([_taken(column, kept) for column in each] for each in (morphs, turns))
        add = self._streams.add_attribute
        record: Json = {
            "attributes": {name: add(name, c, name == "POSITION") for name, c in columns.items()},
            "mode": part.mode,
            "targets": [{"POSITION": add("MORPH", morph, bounded=True)} for morph in morphs],
        }
        if elements is not None:
            mode = "TRIANGLES" if part.mode == TRIANGLES else "INDICES"
            count = len(columns["POSITION"].rows)
            record["indices"] = self._streams.add_indices(elements, mode, count)
            self.triangles += len(elements) * (part.mode == TRIANGLES)
            if part.mode == TRIANGLES and "NORMAL" in columns and mesh.packing.morph_normals:
                turns = turns or list(
                    map(self._morph_normals, _normal_offsets(columns, morphs, elements))
                )
        for target, turn in zip(record["targets"], turns, strict=False):
            target["NORMAL"] = add("MORPH_NORMAL", turn)
        self.is_quantized |= bool(grid) or ("NORMAL" in columns and not self._options.lossless)
        record |= self._material_json(part.slot, uv_sets, grid.step if grid else 1)
        if part.splats:
            record |= {
                "material": None,
                "extensions": splats.extension_json(mesh.packing.linear_splats),
            }
        return present(record, mode=TRIANGLES)

    def _columns(self, mesh: Mesh, part: Part, rounding: Rounding) -> dict[str, Column]:
        options, lossless, grid = self._options, self._options.lossless, rounding.grid
        columns = {"POSITION": rounding.positions or _positions(part.positions, rounding)}
        needs_normals = lossless or mesh.packing.is_packed or not _is_unlit(part.slot)
        if part.normals is not None and needs_normals:
            normals, source = grid.turned(part.normals) if grid else part.normals, "NORMAL"
            columns["NORMAL"] = (
                vertices.floats(normals)
                if lossless
                else vertices.normals(
                    normals, options.normal_bits, source_type(mesh, source, self._options)
                )
            )
            if part.tangents is not None:
                tangents = part.tangents.copy()
                tangents[:, :3] = grid.turned(tangents[:, :3]) if grid else tangents[:, :3]
                columns["TANGENT"] = (
                    vertices.floats(tangents)
                    if lossless
                    else vertices.tangents(
                        tangents, options.normal_bits, source_type(mesh, "TANGENT", self._options)
                    )
                )
        for number, colors in enumerate(part.colors):
            columns[f"COLOR_{number}"] = self._colors(
                mesh, colors.clip(0, 1) if part.splats else colors
            )
        if part.colors and not part.splats and vertices.exceed_their_range(part.colors[0]):
            self._report.note(_UNCLAMPED, mesh.name)
        if part.influences:
            bits = 8 if source_type(mesh, "WEIGHTS", self._options) in ("", "B") else 16
            columns |= vertices.influences(part.influences, 0 if lossless else bits)
        return columns | {name: vertices.exact_floats(rows) for name, rows in part.splats.items()}

    def _colors(self, mesh: Mesh, colors: Array) -> Column:
        if self._options.lossless:
            return vertices.floats(colors)
        source = source_type(mesh, "COLOR", self._options)
        bits = {"": self._options.color_bits, "B": 8}.get(source, 16)
        return vertices.colors(colors, bits, self._options.khr, bool(source))

    def _data(self, mesh: Mesh, shape: Shape, part: Part) -> dict[str, Column]:
        """Return the attributes that mean nothing to a viewer."""
        columns = {}
        for name, rows in part.custom.items():
            if rows.dtype.kind == "f" or rows.shape[1] > 2:
                columns[name] = vertices.custom(rows)
            else:  # in one type for all of the mesh
                alike = [other.custom[name] for other in shape.parts if name in other.custom]
                column = integer_column(
                    rows, min(r.min() for r in alike), max(r.max() for r in alike)
                )
                columns[name] = column.aligned()
        columns |= {name: self._colors(mesh, rows) for name, rows in part.named_colors.items()}
        return under_custom_names(columns)

    def _morph_normals(self, offsets: Array) -> Column:
        if self._options.lossless:
            return vertices.floats(offsets)
        if np.abs(offsets).max() > 1:
            return vertices.rounded_floats(offsets, 7)
        return Column.padded(np.rint(offsets * 127), "i1", normalized=True)

    def _material_json(self, slot: Slot, uv_sets: UvSets, step: float) -> Json:
        def number(material: Material | None) -> int | None:
            return self._materials.number(material, uv_sets, step)

        mappings = [
            {"material": number(m), "variants": list(own)} for m, own in slot.variants if own
        ]
        return {
            "material": number(slot.material),
            "extensions": {VARIANTS: {"mappings": mappings}} if mappings else None,
        }


def _floats(values: Array, rounding: Rounding) -> Column:
    if rounding.exponent is None:
        return vertices.exact_floats(values)
    return vertices.rounded_floats(values, -rounding.exponent)


def _positions(values: Array, rounding: Rounding) -> Column:
    if rounding.grid:
        return vertices.positions(rounding.grid.rounded(values))
    return _floats(values, rounding)


def _morph(offsets: Array, rounding: Rounding) -> Column:
    if rounding.grid:
        return vertices.integers(round_to_grid(rounding.grid.offsets(offsets)), ("i1", "i2"))
    return _floats(offsets, rounding)


def _is_unlit(slot: Slot) -> bool:
    materials = (slot.material, *(material for material, _ in slot.variants))
    return all(m and "KHR_materials_unlit" in m.definition.get("extensions", ()) for m in materials)


def _taken(column: Column, kept: Array) -> Column:
    return column._replace(rows=kernels.gather(column.rows, kept))


def _normal_offsets(
    columns: dict[str, Column], morphs: list[Column], triangles: Array
) -> list[Array]:
    """How each morph turns the surface. Seams that do not show at rest do not open."""
    if not morphs:
        return []
    rows = [row_bytes(columns[name].rows) for name in ("POSITION", "NORMAL")]
    first, kinds = kernels.distinct_rows(np.hstack(rows))
    base, triangles = columns["POSITION"].values()[first].astype(np.float32), kinds[triangles]
    resting = smooth_normals(base, triangles)
    return [(smooth_normals(base + m.values()[first], triangles) - resting)[kinds] for m in morphs]


def _mesh_json(mesh: Mesh, primitives: list[Json]) -> Json:
    extras = strict_json(mesh.extras)
    generic = tuple(f"target_{number}" for number in range(len(mesh.morph_names)))
    if mesh.morph_names != generic:
        extras = (extras if isinstance(extras, dict) else {}) | {"targetNames": mesh.morph_names}
    record = {
        "name": None if is_numbered_from(mesh.name, mesh.packing.invented_name) else mesh.name,
        "primitives": primitives,
        "weights": shorts(mesh.morph_weights) if any(mesh.morph_weights) else None,
        "extras": extras,
    }
    return present(record)
