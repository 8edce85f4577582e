"""What a cache's description says of a mesh."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..common.records import REQUIRED, Json, Record
from ..lod.columns import Column, offsets
from ..lod.surface import is_carried
from ..model.clouds import Cloud
from ..model.geometry import DOMAINS, KINDS, POSITION, Mapping
from ..model.splats import are_splats, byte_count, degree_of

CHUNK_ROWS = 1 << 14
TOPOLOGY_WIDTHS = {
    "loose_edges": 2,
    "face_starts": 1,
    "triangulation": 3,
    "edges": 2,
    "corner_edges": 1,
}
_TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "b1")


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
    source_digest: str = ""  # of the mesh as it was given; version 1 has none
    digest: int = 0  # of that and of its levels
    former_digest: int | None = None  # that of the version 1 cache which this one replaced
    point_radius: float | None = None  # at full detail, if its points have levels
    recipe: str = ""  # a digest of all that decided its own groups, by which a rebuild reuses them
    own_groups: int = 0  # those before the ones that it shares with meshes that it meets
    metadata: Json = field(default_factory=dict)  # the geometry's
    point_ranges: tuple[float, ...] = ()  # as in `Cloud`
    linear_splats: bool = False  # as in `Packing`

    def json(self, columns: dict[Column, int]) -> Json:
        """`columns` numbers those of all the meshes, and gains the new ones."""
        numbers = [columns.setdefault(column, len(columns)) for column in self.columns]
        tables = {name: table._asdict() for name, table in self.tables.items()}
        plain = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return plain | {"columns": numbers, "tables": tables}

    @property
    def has_splats(self) -> bool:
        """Whether its cloud is of Gaussian splats."""
        return self.point_radius is not None and are_splats({c.name: c for c in self.columns})

    def splat_bytes(self, points: int) -> int:
        """Return what this many of its points take in Blender for being splats, if they are."""
        if not self.has_splats:
            return 0
        return byte_count(points, degree_of({column.name: column for column in self.columns}))

    @property
    def cloud(self) -> Cloud | None:
        mixed = bool(self.triangles or "loose_edges" in self.tables)
        if not self.point_radius:
            return None
        return Cloud(self.point_radius, mixed, self.point_ranges, self.has_splats)

    @functools.cached_property
    def carried(self) -> list[Column]:
        """The columns of the vertex tables."""
        return carried_among(self.columns)

    @functools.cached_property
    def offsets(self) -> list[int]:
        """Where each of those starts in a row, and lastly the row's size."""
        return offsets(self.carried)

    @property
    def row_size(self) -> int:
        return self.offsets[-1]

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


def carried_among(columns: Iterable[Column]) -> list[Column]:
    return [column for column in columns if is_carried(column.name, column.domain)]


class _Look(NamedTuple):
    """What thousands of a scene's meshes may have in common, and so is checked only once."""

    slots: list[int]
    columns: list[Column]
    active: dict[str, str]


def parse_meshes(description: Record, material_count: int) -> list[MeshInfo]:
    records = description.children("meshes", "mesh")
    columns = [_parse_column(record) for record in description.children("columns", "column")]
    looks: dict[str, _Look] = {}
    meshes = []
    for record in records:
        # Unlike the values themselves, this can be hashed, and tells true from 1.
        key = repr([*map(record.data.get, _Look._fields)])
        if key not in looks:
            looks[key] = _parse_look(record, material_count, columns)
        meshes.append(_parse_mesh(record, looks[key]))
    return meshes


def _parse_look(record: Record, material_count: int, columns: list[Column]) -> _Look:
    slots = record.numbers("slots", None)
    if not all(slot.is_integer() and -1 <= slot < material_count for slot in slots):
        record.fail("a slot refers to a material that is not there.")
    own = [columns[number] for number in record.indices("columns", len(columns))]
    if [column[:3] for column in carried_among(own)[:1]] != [(POSITION, "FLOAT_VECTOR", "POINT")]:
        record.fail("its first column is not the position.")
    if len({column.name for column in own}) < len(own):
        record.fail("two of its columns have one name.")
    active = record.child("active")
    return _Look([*map(int, slots)], own, {role: active.text(role) for role in active.data})


def _parse_mesh(record: Record, look: _Look) -> MeshInfo:
    given = record.data.get
    info = MeshInfo(
        record.text("name"),
        record.integer("number"),
        look.slots,
        None if given("point_slot") is None else record.integer("point_slot"),
        record.integer("vertices"),
        record.integer("triangles"),
        look.columns,
        {} if given("tables") == {} else _parse_tables(record.child("tables")),
        look.active,
        record.text("source_digest"),
        record.integer("digest"),
        None if given("former_digest") is None else record.integer("former_digest"),
        None if given("point_radius") is None else record.number("point_radius") or None,
        record.text("recipe"),
        record.integer("own_groups", 0),
        record.child("metadata").data,
        record.numbers("point_ranges", 8) if given("point_ranges") else (),
        record.flag("linear_splats"),
    )
    if info.tables and (unknown := info.tables.keys() - info.table_widths.keys()):
        record.fail(f"it has the unknown table {min(unknown)!r}.")
    return info


def _parse_tables(tables: Record) -> dict[str, Table]:
    return {name: Table(*map(tables.child(name).integer, Table._fields)) for name in tables.data}


def _parse_column(record: Record) -> Column:
    kind, components = record.choice("kind", KINDS), record.choice("components", range(1, 17))
    dtype, width = KINDS[kind]
    stored, mapping = record.choice("type", _TYPES), None
    if "mapping" in record:
        given = record.child("mapping")
        columns = tuple(given.indices("columns", components))
        mapping = Mapping(columns, given.numbers("scale", width), given.numbers("offset", width))
    fits = dtype == "f4" and len(mapping.columns) == width if mapping else components == width
    if not fits or (stored == "f4" and dtype != "f4"):
        record.fail(f"its components do not make a {kind}.")
    name, domain = record.text("name", REQUIRED), record.choice("domain", DOMAINS)
    return Column(name, kind, domain, stored, components, mapping)


def column_json(column: Column) -> Json:
    return column._asdict() | {"mapping": column.mapping and column.mapping._asdict()}
