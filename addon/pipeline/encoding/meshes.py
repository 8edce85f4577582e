"""Take a loaded mesh apart, and say what it is."""

import functools
import hashlib
import json
import zlib
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ...common.errors import UserError
from ...lod.columns import Column
from ...lod.parts import part_of
from ...lod.surface import Surface, is_carried, is_within_reach, topology_of
from ...model.clouds import Cloud
from ...model.geometry import POSITION, Attribute, Geometry
from ...model.scene import Mesh
from ...pgeo.meshes import MeshInfo, Table


class Dissected(NamedTuple):
    tables: dict[str, Array]  # what belongs to no group; none is empty
    part: Array


def dissect(mesh: Mesh, geometry: Geometry, surface: Surface, info: MeshInfo) -> Dissected:
    """Return what a mesh has besides its surface, and fill in what `info` says of full detail."""
    attributes = {POSITION: geometry.attributes[POSITION]} | geometry.attributes
    tables = {"loose_vertices": surface.loose} | topology_of(geometry)
    tables |= {f"@{n}": a.stored for n, a in attributes.items() if not is_carried(n, a.domain)}
    materials = [slot.material for slot in mesh.slots]

    info.vertices, info.triangles = geometry.vertex_count, geometry.triangle_count
    carried = {column.name: column for column in surface.columns}
    info.columns = [carried.get(n) or Column.of(n, a) for n, a in attributes.items()]
    info.active, info.metadata = geometry.active, geometry.metadata
    if len(surface.points):
        cloud = Cloud.of(geometry)
        info.point_radius, info.point_ranges = cloud.radius, cloud.ranges
    digest = hashlib.sha256(_heading(info.columns, [m.name if m else None for m in materials]))
    for rows in (surface.wedges, surface.triangles, *tables.values()):
        if len(rows):
            digest.update(np.ascontiguousarray(rows))
    info.source_digest, info.digest = digest.hexdigest()[:16], zlib.crc32(digest.digest())

    tables = {name: rows for name, rows in tables.items() if len(rows)}
    info.tables = {name: Table(len(rows), 0) for name, rows in tables.items()}
    return Dissected(tables, part_for(mesh, surface.columns, geometry.active))


def _heading(columns: list[Column], materials: list[str | None]) -> bytes:
    """Return the two lists as JSON, which thousands of meshes may have in common."""
    # Equal mappings may be written differently, as 0.0 and -0.0 are, so they count by identity.
    return _json_of((tuple(columns), tuple(materials)), *[id(each.mapping) for each in columns])


@functools.lru_cache(256)
def _json_of(value: object, *_identities: int) -> bytes:
    return json.dumps(value).encode()


def part_for(mesh: Mesh, carried: list[Column], active: dict[str, str]) -> Array:
    textured = [bool(slot.material and slot.material.reads_uvs) for slot in mesh.slots]
    return part_of(carried, active, textured)


def checked_positions(mesh: Mesh, attribute: Attribute) -> Array:
    values = attribute.values()
    if not is_within_reach(values):
        raise UserError(f"mesh {mesh.name!r}: its coordinates are too large, or not finite.")
    own = None if np.may_share_memory(values, attribute.stored) else values
    positions: Array = np.add(values, np.float32(0), own)  # -0.0 is the same place as 0.0
    return positions
