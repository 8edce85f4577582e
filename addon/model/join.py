"""Put several meshes into one."""

import numpy as np

from ..common.arrays import Array, start_offsets
from .geometry import KINDS, Attribute, Edges, Geometry, Influences


def join(parts: list[Geometry]) -> Geometry:
    """Join meshes whose attributes of one name have one kind and one domain.

    A part that lacks an attribute gets white for a colour, and zero for anything else.
    """
    if len(parts) == 1:
        return parts[0]
    firsts = np.cumsum([0] + [part.vertex_count for part in parts[:-1]]).tolist()
    placed = list(zip(parts, firsts, strict=True))
    models = {name: model for part in parts for name, model in part.attributes.items()}
    whole = Geometry(
        attributes={
            name: _joined([p.attributes.get(name) or _blank(model, p) for p in parts])
            for name, model in models.items()
        },
        corners=np.concatenate([part.corners + first for part, first in placed]),
        loose_edges=np.concatenate([part.loose_edges + first for part, first in placed]),
        morphs=[_joined(list(each)) for each in zip(*(p.morphs for p in parts), strict=True)],
        influences=_joined_influences(parts),
        active=parts[0].active,
    )
    if any(part.face_starts is not None for part in parts):
        sizes = [len(part.corners) for part in parts]
        whole.face_starts = _renumbered([part.starts() for part in parts], sizes)
        whole.triangulation = _renumbered([*map(_triangulation, parts)], sizes)
    if any(model.domain == "EDGE" for model in models.values()):
        vertices, of_corners = zip(*(part.all_edges() for part in parts), strict=True)
        whole.edges = Edges(
            _renumbered([*vertices], [part.vertex_count for part in parts]),
            _renumbered([*of_corners], [*map(len, vertices)]),
        )
    return whole


def _renumbered(indices: list[Array], counts: list[int]) -> Array:
    """Join the parts' indices, given how many elements each part has for them to refer to."""
    firsts = start_offsets(np.array(counts)).tolist()
    return np.concatenate([each + first for each, first in zip(indices, firsts, strict=True)])


def _triangulation(part: Geometry) -> Array:
    if part.triangulation is None:
        return np.arange(len(part.corners), dtype=np.int32).reshape(-1, 3)
    return part.triangulation


def _blank(model: Attribute, part: Geometry) -> Attribute:
    dtype, width = KINDS[model.kind]
    counts = {"POINT": part.vertex_count, "FACE": part.face_count, "CORNER": len(part.corners)}
    count = len(part.all_edges().vertices) if model.domain == "EDGE" else counts[model.domain]
    stored = np.full((count, width), model.kind.endswith("_COLOR"), dtype)
    return Attribute(model.kind, model.domain, stored)


def _joined(pieces: list[Attribute]) -> Attribute:
    first = pieces[0]
    if len({(p.mapping, p.stored.dtype, p.stored.shape[1]) for p in pieces}) == 1 and not any(
        piece.grids for piece in pieces
    ):
        stored = np.concatenate([piece.stored for piece in pieces])
        return Attribute(first.kind, first.domain, stored, first.mapping)
    placed = first.kind in ("UV", "FLOAT_VECTOR")
    grids = dict.fromkeys(grid for piece in pieces if placed for grid in piece.source_grids())
    values = np.concatenate([piece.values() for piece in pieces])
    return Attribute(first.kind, first.domain, values, None, tuple(grids))


def _joined_influences(parts: list[Geometry]) -> Influences | None:
    width = max(part.influences.joints.shape[1] if part.influences else 0 for part in parts)
    if not width:
        return None
    shape = (sum(part.vertex_count for part in parts), width)
    joined, first = Influences(np.zeros(shape, np.uint16), np.zeros(shape, np.float32)), 0
    for part in parts:
        for target, rows in zip(joined, part.influences or (), strict=False):
            target[first : first + len(rows), : rows.shape[1]] = rows
        first += part.vertex_count
    return joined
