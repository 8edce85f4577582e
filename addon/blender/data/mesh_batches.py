"""Work out the arrays of many small meshes at once, which leaves `mesh_writer.fill` only copying.

A call to numpy or to the library costs more than its work on a mesh of a few hundred triangles.
"""

import itertools
from collections import defaultdict

import numpy as np

from ...common.arrays import Array, all_finite, spans
from ...common.options import Normals
from ...model.geometry import FLAT, NORMAL, PACKED_NORMAL, POSITION, Attribute, Edges, Geometry
from ...model.join import join
from ...native import kernels
from . import editable_normals

_BATCH = 1 << 16  # vertices and corners: enough to share the cost of calls, and few for the cache
_SIZES = {"POINT": lambda mesh: mesh.vertex_count, "CORNER": lambda mesh: len(mesh.corners)}


def batches(meshes: list[Geometry]) -> list[slice]:
    """Divide the meshes into runs to prepare together. A large one is by itself."""
    return spans(np.array([mesh.vertex_count + len(mesh.corners) for mesh in meshes]), _BATCH)


def prepared(meshes: list[Geometry], normals: Normals) -> list[Geometry]:
    """Return for each mesh one that fills a Blender mesh in just the same way, but sooner."""
    alike, found = defaultdict(list), list(meshes)
    for number, mesh in enumerate(meshes):
        if _is_plain_surface(mesh):
            alike[*((name, a.kind, a.domain) for name, a in mesh.attributes.items())].append(number)
    for numbers in (numbers for numbers in alike.values() if len(numbers) > 1):
        ready = _prepared_together([meshes[number] for number in numbers], normals)
        for number, mesh in zip(numbers, ready, strict=True):
            found[number] = mesh
    return found


def _is_plain_surface(mesh: Geometry) -> bool:
    """Tell whether it has only triangles, with edges yet to be found and nothing that deforms."""
    has_more = len(mesh.loose_edges) or mesh.edges or mesh.morphs or mesh.influences
    return mesh.face_starts is None and len(mesh.corners) > 0 and not has_more


def _prepared_together(meshes: list[Geometry], normals: Normals) -> list[Geometry]:
    whole = join(meshes)
    converted = {
        name: _converted(attribute, whole.corners)
        for name, attribute in whole.attributes.items()
        if attribute.kind in ("FLOAT_VECTOR", "FLOAT_COLOR", "UV") and attribute.domain in _SIZES
    }
    if not all(all_finite(attribute.stored) for attribute in converted.values()):
        return meshes  # and `fill` names the one at fault
    edges = whole.all_edges()
    is_editable = normals not in ("FAST", "IGNORE")
    if is_editable and editable_normals.can_encode() and _has_only_vertex_normals(whole):
        positions, vectors = converted[POSITION].stored, whole.attributes[NORMAL].values()
        codes = editable_normals.codes_of(positions, whole.corners, edges, vectors)
        converted[PACKED_NORMAL] = Attribute("INT16_2D", "CORNER", codes)

    rows = {domain: _slices([*map(size, meshes)]) for domain, size in _SIZES.items()}
    found = []
    for number, local in enumerate(_edges_of_each(edges, rows["POINT"], rows["CORNER"])):
        mesh = meshes[number]
        attributes = mesh.attributes | {
            name: Attribute(each.kind, each.domain, each.stored[rows[each.domain][number]])
            for name, each in converted.items()
        }
        found.append(Geometry(attributes, mesh.corners, edges=local, active=mesh.active))
    return found


def _converted(attribute: Attribute, corners: Array) -> Attribute:
    """Return it as Blender stores it: in floats, and at the corners if it is a UV map."""
    if attribute.kind == "UV" and attribute.domain == "POINT":
        return Attribute("UV", "CORNER", kernels.gather(attribute.values(), corners))
    return Attribute(attribute.kind, attribute.domain, attribute.values())


def _has_only_vertex_normals(mesh: Geometry) -> bool:
    given = mesh.attributes.get(NORMAL)
    return (
        given is not None
        and (given.kind, given.domain) == ("NORMAL", "POINT")
        and mesh.attributes.keys().isdisjoint((FLAT, PACKED_NORMAL, editable_normals.SHARP))
    )


def _slices(sizes: list[int]) -> list[slice]:
    ends = itertools.accumulate(sizes, initial=0)
    return list(itertools.starmap(slice, itertools.pairwise(ends)))


def _edges_of_each(edges: Edges, vertices: list[slice], corners: list[slice]) -> list[Edges]:
    """Share out the edges of joined meshes. They are sorted by vertex, and so also by mesh."""
    starts = edges.vertices[:, 0].searchsorted([run.start for run in vertices]).tolist()
    return [
        Edges(edges.vertices[start:end] - points.start, edges.of_corners[loops] - start)
        for start, end, points, loops in zip(
            starts, [*starts[1:], None], vertices, corners, strict=True
        )
    ]
