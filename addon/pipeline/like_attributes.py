"""Make the attributes of a cache's mesh and of its edited parts alike, so that they can be joined.

Blender keeps UVs and normals on corners, where a model file has them on vertices.
"""

from dataclasses import replace

import numpy as np

from ..common.arrays import Array, start_offsets
from ..model.geometry import KINDS, NORMAL, PACKED_NORMAL, PROXY_NORMAL, Attribute, Geometry
from ..model.normals import corner_normals
from ..pgeo.paged_mesh import PagedMesh

_SHARP_EDGE = "sharp_edge"
_ROUNDING = 1e-6
_NORMAL_ROUNDING = 0.02  # of Blender's packed normals
_SMOOTH = 0.2  # how far a normal on the border may have turned with an edit beside it


def has_compatible_attributes(mesh: PagedMesh, part: Geometry) -> bool:
    """Tell whether each attribute that both have can become one without losing anything."""
    for column in mesh.cache.meshes[mesh.number].columns:
        if (found := part.attributes.get(column.name)) and column.name != PACKED_NORMAL:
            kinds, domains = {found.kind, column.kind}, {found.domain, column.domain}
            if len({KINDS[kind] for kind in kinds}) > 1 or (
                len(kinds) > 1 and "BYTE_COLOR" in kinds
            ):
                return False
            if len(domains) > 1 and domains != {"POINT", "CORNER"}:
                return False
    return True


def with_like_attributes(pieces: list[Geometry], pairs: Array) -> list[Geometry]:
    """Give the attributes of one name one domain. The first piece is what the cache gave.

    `pairs` are the (2, n) vertices that are to be welded, numbered through all of the pieces.
    """
    pieces = _with_like_normals(pieces)
    for name in {
        n for p in pieces for n, found in p.attributes.items() if found.domain == "CORNER"
    }:
        # The first piece may be huge, and would take six times the memory on its corners.
        if on_vertices := _all_on_vertices(name, pieces, pairs):
            for piece, attribute in zip(pieces, on_vertices, strict=True):
                piece.attributes[name] = attribute
            continue
        for piece in pieces:
            if (found := piece.attributes.get(name)) and found.domain == "POINT":
                piece.attributes[name] = found.take(piece.corners, "CORNER")
    return pieces


def _with_like_normals(pieces: list[Geometry]) -> list[Geometry]:
    """Return copies of the pieces, of which all have custom normals or none has."""
    has_custom = any(NORMAL in piece.attributes for piece in pieces)
    needs_normals = has_custom or PROXY_NORMAL in pieces[0].attributes
    copies = [replace(piece, attributes=dict(piece.attributes)) for piece in pieces]
    for piece in copies:
        piece.attributes.pop(PACKED_NORMAL, None)
        normals = piece.attributes.pop(NORMAL, piece.attributes.pop(PROXY_NORMAL, None))
        if needs_normals and (normals or piece.face_count):
            name = NORMAL if has_custom else PROXY_NORMAL
            piece.attributes[name] = normals or corner_normals(piece)
        if has_custom and _SHARP_EDGE not in pieces[0].attributes:
            piece.attributes.pop(_SHARP_EDGE, None)  # Blender marked them to fit the normals
    return copies


def _all_on_vertices(name: str, pieces: list[Geometry], pairs: Array) -> list[Attribute] | None:
    """Return each piece's attribute on its vertices, unless that or the welding would change it."""
    if not (first := pieces[0].attributes.get(name)) or first.domain != "POINT":
        return None
    is_normal, moved = first.kind == "NORMAL", []
    welded = np.zeros((*pairs.shape, KINDS[first.kind][1]))
    starts = start_offsets(np.array([piece.vertex_count for piece in pieces]))
    for piece, start in zip(pieces, starts, strict=True):
        attribute = piece.attributes.get(name)
        if attribute and attribute.domain == "CORNER":
            attribute = _on_vertices(attribute, piece, _NORMAL_ROUNDING if is_normal else 0)
        if not attribute:
            return None
        moved.append(attribute)
        in_piece = (pairs >= start) & (pairs < start + piece.vertex_count)
        welded[in_piece] = attribute.take(pairs[in_piece] - start).values()
    agree = np.abs(welded[0] - welded[1]).max(initial=0) <= (_SMOOTH if is_normal else _ROUNDING)
    return moved if agree else None


def _on_vertices(attribute: Attribute, piece: Geometry, tolerance: float) -> Attribute | None:
    """Move an attribute from corners to vertices, if the corners of each vertex agree."""
    at_corners = attribute.values()
    values = np.zeros((piece.vertex_count, at_corners.shape[1]), at_corners.dtype)
    values[piece.corners] = at_corners
    if not np.allclose(values[piece.corners], at_corners, rtol=0, atol=tolerance):
        return None
    return Attribute(attribute.kind, "POINT", values)
