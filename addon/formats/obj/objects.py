"""Divide an OBJ file into objects as Blender's importer does, and make the geometry of each."""

from dataclasses import dataclass, field

import numpy as np

from ...common.arrays import Array, non_degenerate
from ...common.errors import Report
from ...common.records import clean_text
from ...model.geometry import FLAT, MATERIAL, NORMAL, POSITION, Attribute, Geometry
from ...native import kernels
from ...native.obj_kernels import Counts, Tables
from ..scans.attributes import COLOR, UV, color_attribute, vector_attribute, without_nan
from ..scans.faces import Faces, finished
from .text import Outline

_SPARSE = (
    8  # vertices in its range for each corner, from which an object's own are found by sorting
)


@dataclass
class Object:
    """The statements from one `o` to the next."""

    name: str
    start: Counts
    end: Counts
    # The material from each face on, by that face's number in the file. "" is none.
    runs: dict[int, str] = field(default_factory=dict)

    @property
    def materials(self) -> list[str]:
        """The names of its slots, in order of first use."""
        return list(dict.fromkeys(self.runs.values()))

    @property
    def triangles(self) -> int:
        faces = self.end.faces - self.start.faces
        return max(0, self.end.corners - self.start.corners - 2 * faces)

    @property
    def is_cloud(self) -> bool:
        return (self.start.faces, self.start.edges) == (self.end.faces, self.end.edges)

    @property
    def has_vertices(self) -> bool:
        return self.end.positions > self.start.positions


def objects_in(outline: Outline, report: Report) -> list[Object]:
    """List the objects that have anything to show. What comes before any `o` has no name."""
    objects, material = [Object("", Counts(), outline.totals, {0: ""})], ""
    for keyword, argument, before in outline.statements:
        if keyword == "o":
            objects[-1].end = before
            objects.append(Object(argument, before, outline.totals))
        material = argument if keyword == "usemtl" else material
        objects[-1].runs[before.faces] = material
    for each in objects:
        each.runs.pop(each.end.faces, None)  # which no face uses
    if not (outline.totals.faces or outline.totals.edges):
        return [each for each in objects if each.has_vertices]
    for each in objects[1:]:  # the first may list the vertices of all
        if each.is_cloud and each.has_vertices:
            report.note("Left out, since they have no faces or lines", clean_text(each.name))
    return [each for each in objects if not each.is_cloud]


def geometry_of(part: Object, tables: Tables, colored: bool, report: Report) -> Geometry:
    """Return an object with the vertices that it uses, in the file's order."""
    start, end = part.start, part.end
    at_corners, at_faces = np.s_[start.corners : end.corners], np.s_[start.faces : end.faces]
    given, edges = tables.corners[at_corners], tables.edges[start.edges : end.edges]
    edges = edges[non_degenerate(edges)]
    if part.is_cloud:
        vertices: Array | slice = np.s_[start.positions : end.positions]
        corners = given
    else:
        vertices, indices = _renumbered(np.append(given, edges) if len(edges) else given)
        corners, edges = indices[: len(given)], indices[len(given) :].reshape(-1, 2)
    positions = tables.positions[vertices]
    attributes = {POSITION: Attribute("FLOAT_VECTOR", "POINT", positions)}
    if colored and tables.colors is not None:
        attributes[COLOR] = _colors(tables.colors[vertices])
    if part.is_cloud and len(tables.normals) == len(tables.positions):
        normals = without_nan(NORMAL, tables.normals[vertices], report)
        attributes[NORMAL] = vector_attribute("NORMAL", normals, "POINT")

    faces, flat = Faces(corners, tables.face_sizes[at_faces]), tables.flat_faces[at_faces]
    for name, kind, rows, numbers in (
        (UV, "UV", tables.uvs, tables.corner_uvs),
        (NORMAL, "NORMAL", tables.normals, tables.corner_normals),
    ):
        if numbers is None or (numbers := numbers[at_corners]).max(initial=-1) < 0:
            continue
        if len(rows) >= len(tables.positions) and np.array_equal(numbers, given):
            domain, rows = "POINT", rows[vertices]
        else:
            domain, rows = "CORNER", _at_corners(rows, numbers)
        attribute = vector_attribute(kind, without_nan(name, rows, report), domain)
        (attributes if domain == "POINT" else faces.attributes)[name] = attribute
        if name == NORMAL:  # which decide the shading, wherever a face has them
            flat = _without_normals(flat, faces, numbers)
    if flat.any():
        faces.attributes[FLAT] = Attribute("BOOLEAN", "FACE", flat[:, None])
    if len(part.materials) > 1:
        faces.attributes[MATERIAL] = Attribute("INT", "FACE", _slot_numbers(part)[:, None])
    if len(faces.sizes):
        faces.mend(report)
    return finished(Geometry(attributes, corners, edges), faces, report)


def _renumbered(indices: Array) -> tuple[Array | slice, Array]:
    """Return the vertices that are used, and the indices among just those."""
    if not len(indices):
        return np.s_[:0], indices
    first, end = int(indices.min()), int(indices.max()) + 1
    if end - first > _SPARSE * len(indices):
        used, inverse = np.unique(indices, return_inverse=True)
        return used, inverse.astype(np.int32)
    local = indices - np.int32(first) if first else indices
    if not len(local) % 3 and kernels.is_valid_and_compact(local.reshape(-1, 3), end - first):
        return np.s_[first:end], local
    is_used = np.zeros(end - first, bool)
    is_used[local] = True
    if is_used.all():
        return np.s_[first:end], local
    numbers = np.cumsum(is_used, dtype=np.int32) - np.int32(1)
    return first + np.flatnonzero(is_used), kernels.gather(numbers, local)


def _colors(rows: Array) -> Attribute:
    """Make the colour attribute, which is white at a vertex that has none."""
    is_absent = np.isnan(rows)
    attribute = color_attribute(np.where(is_absent, np.float32(0), rows), "POINT")
    attribute.stored[:, :3][is_absent] = 1
    return attribute


def _at_corners(rows: Array, numbers: Array) -> Array:
    """Return each corner's row, which is zero if it has none."""
    if numbers.min() >= 0:
        return kernels.gather(rows, numbers)
    found = kernels.gather(rows, numbers.clip(min=0))
    found[numbers < 0] = 0
    return found


def _without_normals(flat: Array, faces: Faces, normals: Array) -> Array:
    """Narrow a mask of faces down to those that lack a normal at some corner."""
    lacks_one = np.zeros(len(flat), bool)
    if normals.min() < 0:
        lacks_one[faces.owners()[normals < 0]] = True
    narrowed: Array = flat & lacks_one
    return narrowed


def _slot_numbers(part: Object) -> Array:
    slots = {name: number for number, name in enumerate(part.materials)}
    numbers = np.array([slots[name] for name in part.runs.values()], np.int32)
    return np.repeat(numbers, np.diff([*part.runs, part.end.faces]))
