"""Take many small meshes apart together, since each by itself would spend its time on calls."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise

import numpy as np

from ..model.geometry import Attribute, Geometry
from .columns import Column
from .surface import Surface, carried_attributes, surface_of, vertex_ids

_Carried = dict[str, Attribute]


def surfaces_of(geometries: Sequence[Geometry]) -> list[Surface]:
    """Return what `surface_of` gives for each of these meshes, none of which has a point cloud."""
    carried = [*map(carried_attributes, geometries)]
    alike = defaultdict[Hashable, list[int]](list)
    for number, geometry in enumerate(geometries):
        if geometry.face_starts is None and not len(geometry.loose_edges):
            alike[_storage_of(carried[number])].append(number)
    found: dict[int, Surface] = {}
    for numbers in alike.values():
        surfaces = _together([geometries[n] for n in numbers], [carried[n] for n in numbers])
        found.update(zip(numbers, surfaces, strict=False))
    return [found.get(n) or surface_of(each, has_points=False) for n, each in enumerate(geometries)]


def _storage_of(attributes: _Carried) -> Hashable:
    """Return what meshes must have in common for their rows to go in one table."""
    return tuple([(n, a.domain, a.stored.dtype, a.stored.shape[1]) for n, a in attributes.items()])


def _together(geometries: list[Geometry], carried: list[_Carried]) -> list[Surface]:
    """Take triangle meshes apart as one, and divide that. Return none if any vertex is loose."""
    first_vertices = np.cumsum([0, *(each.vertex_count for each in geometries)], dtype=np.int32)
    corner_counts = np.array([len(each.corners) for each in geometries])
    corners = np.concatenate([each.corners for each in geometries])
    corners += first_vertices[:-1].repeat(corner_counts)
    attributes = {
        name: Attribute(a.kind, a.domain, np.concatenate([each[name].stored for each in carried]))
        for name, a in carried[0].items()
    }
    whole = surface_of(Geometry(attributes, corners), has_points=False)
    if len(whole.loose):
        return []

    # Wedges are in order of vertex or of first use, so each mesh's are consecutive.
    owners = first_vertices.searchsorted(vertex_ids(whole.wedges), "right") - 1
    vertex_ids(whole.wedges)[:] -= first_vertices[owners]
    first_wedges = owners.searchsorted(np.arange(len(first_vertices))).astype(np.int32)
    whole.triangles -= first_wedges[:-1].repeat(corner_counts // 3)[:, None]
    wedges = [whole.wedges[start:end] for start, end in pairwise(first_wedges.tolist())]
    ends = np.cumsum(corner_counts // 3).tolist()
    triangles = [whole.triangles[start:end] for start, end in pairwise([0, *ends])]
    empty = whole.loose
    return [
        Surface([Column.of(*named) for named in each.items()], rows, faces, empty, empty)
        for each, rows, faces in zip(carried, wedges, triangles, strict=True)
    ]
