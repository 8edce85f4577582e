"""Routine work on a whole mesh: applying a transform, setting the origin, shading smooth or flat.

Blender announces none of it. It is recognized afterwards, by doing the same to what the cache gave
and comparing. The link then records it, and it is done again to every cut that is loaded.
"""

import json
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Self

import bpy
import numpy as np
from mathutils import Matrix

from ...common.arrays import Array
from ...common.errors import UserError
from ...common.options import Normals
from ...model import splats
from ...model.geometry import FLAT, POSITION, RADIANCE, Geometry
from .. import compat
from ..data import attributes, mesh_writer
from ..data.saved_properties import link_of
from . import caches, links, stamps

_ROUNDING = 2e-6  # of a float32 position that was transformed a few times, relative to the largest
_NORMAL_TOLERANCE = 2e-3
_INEXACT = {"positions", "normals", stamps.COMPUTED_NORMALS}


class Routine(NamedTuple):
    """Its fields are those of a mesh's link."""

    transform: str
    flipped: bool
    shading: str

    @classmethod
    def of(cls, mesh: bpy.types.Mesh) -> Self:
        return cls(*(getattr(link_of(mesh), name) for name in cls._fields))

    def matrix(self) -> Array:
        return np.array(json.loads(self.transform), float) if self.transform else np.eye(4)

    def repeat_on(self, mesh: bpy.types.Mesh) -> None:
        if self.transform:
            mesh.transform(Matrix(self.matrix().tolist()))
        if self.flipped:
            mesh.flip_normals()
        if self.shading:
            (mesh.shade_flat if self.shading == "FLAT" else mesh.shade_smooth)()


def cache_to_mesh(mesh: bpy.types.Mesh) -> Array:
    """The matrix from the cache's coordinates to the mesh's."""
    matrix: Array = Routine.of(mesh).matrix() @ np.diag([*[link_of(mesh).units] * 3, 1])
    return matrix


def fill(
    target: bpy.types.Mesh, geometry: Geometry, like: bpy.types.Mesh, normals: Normals | None = None
) -> None:
    """Fill an empty mesh with geometry from the cache of the mesh `like`, as that has it."""
    mesh_writer.fill(target, _prepared(geometry, like), normals or links.normals_of(like))
    Routine.of(like).repeat_on(target)


def normals_for_parts(mesh: bpy.types.Mesh) -> Normals:
    """Return the cheapest kind of normals that makes the viewport's parts look like the mesh.

    Parts are neither edited nor deformed, so plain vectors do, which Blender need not decode to
    draw. Routine work changes the two kinds differently, so after any they need the mesh's own.
    """
    normals = links.normals_of(mesh)
    return normals if normals == "IGNORE" or any(Routine.of(mesh)) else "FAST"


def absorb_transform(mesh: bpy.types.Mesh, applied: Matrix) -> None:
    """Record a transform that seems to have been applied, unless the vertices say otherwise."""
    link, matrix = link_of(mesh), np.array(applied, float) @ Routine.of(mesh).matrix()
    if len(mesh.vertices):
        absorb(mesh, matrix)
    else:
        link.transform = json.dumps(matrix.tolist())
        link.flipped ^= applied.is_negative and compat.applying_a_mirror_flips_faces()


def absorb_shading(mesh: bpy.types.Mesh, shading: str) -> None:
    """Record Shade Smooth or Flat, which may have changed none of the few faces that it has now."""
    link_of(mesh).shading = shading
    absorb(mesh)


def absorb(mesh: bpy.types.Mesh, likely: Array | None = None) -> None:
    """Record the routine work that was done to the mesh, if that is all that was done.

    `likely` is the matrix to try first.
    """
    changed = set() if mesh.is_editmode else stamps.changed_aspects(mesh)
    if changed and (found := _explanation(mesh, changed, likely)):
        for name, value in found._asdict().items():
            setattr(link_of(mesh), name, value)
        _turn_splats(mesh)
        stamps.renew(mesh)


def explains_all_changes(mesh: bpy.types.Mesh) -> bool:
    """Tell whether the mesh is what its cache gave, but for routine work."""
    changed = stamps.changed_aspects(mesh)
    return not changed or _explanation(mesh, changed, None) is not None


def _explanation(mesh: bpy.types.Mesh, changed: set[str], likely: Array | None) -> Routine | None:
    """Return the routine work that accounts for the changed aspects of a mesh, if any does."""
    if not changed <= _INEXACT | {"shading", "topology", "attributes"}:
        return None
    if "attributes" in changed and "topology" not in changed:  # flipping reorders the corners
        return None
    with suppress(UserError):
        return _find_by_repeating(mesh, changed, likely)
    return None


def _prepared(geometry: Geometry, like: bpy.types.Mesh) -> Geometry:
    """Give a cache's geometry the mesh's units, and turn its splats, which Blender would not."""
    if (units := link_of(like).units) != 1:
        geometry = geometry.scaled(units)
    if link_of(like).transform:
        turned = splats.transformed(geometry.attributes, Routine.of(like).matrix()[:3, :3])
        geometry = replace(geometry, attributes=geometry.attributes | turned)
    return geometry


def _shown_geometry(mesh: bpy.types.Mesh) -> Geometry | None:
    """Load again what the mesh was filled with, if its cache still has that."""
    link, cache = link_of(mesh), caches.open_cache(links.locate(mesh))
    if not (links.matches(mesh, cache) and len(mesh.vertices)):
        return None
    cut = links.unpack_cut(link.shown, cache, link.number)
    return _prepared(links.load(mesh, cache, cut, link.show_levels), mesh)


def _turn_splats(mesh: bpy.types.Mesh) -> None:
    """Bring its splats' shapes and harmonics up to date with the transform that its link has."""
    if RADIANCE in mesh.attributes and (geometry := _shown_geometry(mesh)):
        for name in filter(splats.is_attribute, geometry.attributes):
            stored, values = mesh.attributes[name], geometry.attributes[name].values()
            attributes.write(mesh, name, stored.data_type, stored.domain, values)
        mesh.update()


def _find_by_repeating(
    mesh: bpy.types.Mesh, changed: set[str], likely: Array | None
) -> Routine | None:
    found = Routine.of(mesh)
    if not (geometry := _shown_geometry(mesh)):
        return None
    if (geometry.vertex_count, len(geometry.corners)) != (len(mesh.vertices), len(mesh.loops)):
        return None
    positions = attributes.read(mesh.attributes[POSITION])
    if "topology" in changed:
        found = found._replace(flipped=not found.flipped)
    if "positions" in changed:
        before = geometry.attributes[POSITION].values()
        tried = (likely, _best_fit(before, positions, found))
        matrix = next((m for m in tried if m is not None and _maps(m, before, positions)), None)
        if matrix is None:
            return None
        found = found._replace(transform=json.dumps(matrix.tolist()))
    if "shading" in changed:
        flat = FLAT in mesh.attributes and attributes.read(mesh.attributes[FLAT]).any()
        found = found._replace(shading="FLAT" if flat else "SMOOTH")

    expected = bpy.data.meshes.new("Meshopt glTF scratch")
    try:
        normals = "FAST" if mesh_writer.has_fast_normals(mesh) else links.normals_of(mesh)
        mesh_writer.fill(expected, geometry, normals)
        found.repeat_on(expected)
        attributes.write(expected, POSITION, "FLOAT_VECTOR", "POINT", positions)
        expected.update()
        return found if _are_alike(expected, mesh) else None
    finally:
        bpy.data.meshes.remove(expected)


def _are_alike(expected: bpy.types.Mesh, mesh: bpy.types.Mesh) -> bool:
    """Compare all but the materials, which the caller has checked."""
    wanted, found = stamps.checksums(expected), stamps.checksums(mesh)
    if any(wanted[aspect] != found[aspect] for aspect in ("topology", "shading", "attributes")):
        return False
    apart = attributes.corner_normals(expected) - attributes.corner_normals(mesh)
    return bool(np.abs(apart).max(initial=0) <= _NORMAL_TOLERANCE)


def _maps(matrix: Array, before: Array, after: Array) -> bool:
    linear = matrix[:3, :3]
    size = max(np.abs(after).max(), np.abs(before).max() * np.linalg.norm(linear, 2))
    return bool(np.abs(before @ linear.T + matrix[:3, 3] - after).max() <= _ROUNDING * size)


def _best_fit(before: Array, after: Array, known: Routine) -> Array | None:
    """The 4x4 matrix that comes nearest to taking the first points to the second."""
    start, end = before.mean(axis=0, dtype=float), after.mean(axis=0, dtype=float)
    old, new = before - start, after - end
    spreads, axes = np.linalg.eigh(old.T @ old)  # the thinnest first
    spanned = spreads > 1e-10 * spreads[2]
    if not (spanned[1] and np.isfinite(end).all()):
        return None
    images = np.zeros((3, 3))
    images[:, spanned] = new.T @ (old @ axes[:, spanned]) / spreads[spanned]
    if not spanned[0]:  # a flat proxy cannot tell, so its relief is scaled as its area was
        mirrored = known.flipped or np.linalg.det(known.matrix()) < 0
        normal = np.cross(images[:, 1], images[:, 2]) * np.linalg.det(axes)
        images[:, 0] = normal / (np.linalg.norm(normal) ** 0.5 or 1) * (-1 if mirrored else 1)
    linear = images @ axes.T
    return np.vstack([np.column_stack([linear, end - linear @ start]), (0, 0, 0, 1)])
