"""What the description says of a mesh, and turning a mesh into chunks."""

import functools
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Array
from ..model.geometry import POSITION, Geometry
from ..model.scene import Json, Mesh
from ..options import CacheOptions
from ..schema import Record
from . import chunks, levels
from .columns import Column, offsets, side_by_side
from .format import GROUP, RUN
from .pages import FULL_DETAIL_RANK, Block, PageStore
from .surface import is_carried, quantized, surface_of, topology_of

CHUNK_ROWS = 1 << 14
TOPOLOGY_WIDTHS = {
    "loose_edges": 2,
    "face_starts": 1,
    "triangulation": 3,
    "edges": 2,
    "corner_edges": 1,
}
_NEEDED_AT_EVERY_LEVEL = ("loose_vertices", "loose_edges")


class Table(NamedTuple):
    """Rows that belong to no group, in consecutive chunks of CHUNK_ROWS."""

    rows: int
    first_chunk: int

    def pieces(self) -> Iterator[tuple[int, int]]:
        """Each chunk's number, and its number of rows."""
        for piece, first in enumerate(range(0, self.rows, CHUNK_ROWS)):
            yield self.first_chunk + piece, min(CHUNK_ROWS, self.rows - first)


@dataclass
class MeshInfo:
    name: str
    number: int  # among the source's meshes
    slots: list[int]  # indices into the materials; -1 is an empty slot
    point_slot: int | None
    vertices: int = 0
    triangles: int = 0
    columns: list[Column] = field(default_factory=list)  # in the order of the mesh's attributes
    tables: dict[str, Table] = field(default_factory=dict)  # an attribute's is under "@" + its name
    active: dict[str, str] = field(default_factory=dict)
    digest: int = 0  # of the columns, the materials' names and the chunks

    @classmethod
    def parse(cls, record: Record, material_count: int) -> Self:
        slots = record.numbers("slots", None)
        if not all(slot in range(-1, material_count) for slot in slots):
            record.fail("a slot refers to a material that is not there.")
        tables, active = record.child("tables"), record.child("active")
        info = cls(
            record.text("name"),
            record.integer("number"),
            [int(slot) for slot in slots],
            record.integer("point_slot") if "point_slot" in record else None,
            record.integer("vertices"),
            record.integer("triangles"),
            [Column.parse(r) for r in record.children("columns", f"{record.where}, column")],
            {n: Table(*map(tables.child(n).integer, Table._fields)) for n in tables.data},
            {role: active.text(role) for role in active.data},
            record.integer("digest"),
        )
        if [column[:3] for column in info.carried[:1]] != [(POSITION, "FLOAT_VECTOR", "POINT")]:
            record.fail("its first column is not the position.")
        if len({column.name for column in info.columns}) < len(info.columns):
            record.fail("two of its columns have one name.")
        if unknown := info.tables.keys() - info.table_widths.keys():
            record.fail(f"it has the unknown table {min(unknown)!r}.")
        return info

    def json(self) -> Json:
        tables = {name: table._asdict() for name, table in self.tables.items()}
        plain = {part.name: getattr(self, part.name) for part in fields(self)}
        return plain | {"columns": [c.json() for c in self.columns], "tables": tables}

    @functools.cached_property
    def carried(self) -> list[Column]:
        """The columns of the vertex tables."""
        return [column for column in self.columns if is_carried(column.name, column.domain)]

    @functools.cached_property
    def row_size(self) -> int:
        return offsets(self.carried)[-1]

    @functools.cached_property
    def table_widths(self) -> dict[str, int]:
        """The bytes in a row of each table that this mesh may have."""
        return (
            {"loose_vertices": self.row_size}
            | {name: 4 * width for name, width in TOPOLOGY_WIDTHS.items()}
            | {
                f"@{c.name}": c.padded_size
                for c in self.columns
                if not is_carried(c.name, c.domain)
            }
        )


class Piece(NamedTuple):
    """A chunk of a table."""

    table: str
    rows: int
    block: Block


def encode(
    info: MeshInfo,
    mesh: Mesh,
    geometry: Geometry,
    options: CacheOptions,
    fine: bool,
    mapper: levels.Mapper,
) -> Iterator[Piece | levels.Group]:
    """The mesh's chunks. What they hold is noted in `info`."""
    if options.quantize_bits:
        geometry = quantized(geometry, options.quantize_bits)
    surface = surface_of(geometry)
    attributes = {POSITION: geometry.attributes[POSITION]} | geometry.attributes
    info.vertices, info.triangles = geometry.vertex_count, geometry.triangle_count
    info.columns = [Column.of(name, attribute) for name, attribute in attributes.items()]
    info.active = geometry.active
    meaning = [info.columns, [slot.material and slot.material.name for slot in mesh.slots]]
    info.digest = zlib.crc32(json.dumps(meaning).encode())
    tables = {"loose_vertices": surface.loose} | topology_of(geometry)
    tables |= {f"@{n}": a.stored for n, a in attributes.items() if not is_carried(n, a.domain)}

    def piece(task: tuple[str, Array]) -> Piece:
        chunk = chunks.encode_rows(side_by_side([task[1]]))
        return Piece(task[0], len(task[1]), Block.of(chunk, options.lz4_level))

    tasks = [
        (name, rows[first : first + CHUNK_ROWS])
        for name, rows in tables.items()
        for first in range(0, len(rows), CHUNK_ROWS)
    ]
    yield from mapper(piece, tasks)
    yield from levels.build(surface, options.lz4_level, fine, not mesh.deforms, mapper)


class MeshRecorder:
    """Puts one mesh's chunks in the store, and keeps the records that find them again."""

    def __init__(self, info: MeshInfo, store: PageStore) -> None:
        self.info, self._store = info, store
        self._groups: list[tuple[object, ...]] = []
        self._runs: list[tuple[int, int, int]] = []

    def add(self, item: Piece | levels.Group) -> int:
        """Returns the chunk's number of triangles."""
        self.info.digest = zlib.crc32(item.block.digest.to_bytes(4), self.info.digest)
        if isinstance(item, Piece):
            rank = 0 if item.table in _NEEDED_AT_EVERY_LEVEL else FULL_DETAIL_RANK
            chunk = self._store.add(item.block, rank)
            rows, first_chunk = self.info.tables.get(item.table, (0, chunk))
            self.info.tables[item.table] = Table(rows + item.rows, first_chunk)
            return 0
        self._runs += [(len(self._groups), *run) for run in item.runs]
        self._groups.append(
            (self._store.add(item.block, item.rank), item.vertex_count, *item.bounds)
        )
        return sum(triangles for _, triangles in item.runs)

    def records(self) -> tuple[Array, Array]:
        return np.array(self._groups, GROUP), np.array(self._runs, RUN)
