"""Watch transforms being applied to meshes whose vertices cannot tell of it: flat or empty ones.

Splats are watched too, since their shapes must follow at once.

It runs at each update of the scene, so it imports nothing heavy until there is one.
"""

from collections.abc import Iterable

import bpy
from mathutils import Matrix

from ..data.cached_meshes import is_cached, mesh_of

_FEW = 1000  # vertices
_RADIANCE = "radiance:base"  # as in model/geometry.py, which imports numpy

_last_seen: dict[int, Matrix] = {}  # each watched object's transform, by its `session_uid`


def start_over() -> None:
    """Watch the objects of a file that has just been loaded, or brought back by undo."""
    _last_seen.clear()
    remember(bpy.data.objects)


def remember(objects: Iterable[bpy.types.Object]) -> None:
    for obj in objects:
        if obj.type == "MESH" and is_cached(mesh := mesh_of(obj)) and _needs_watching(mesh):
            _last_seen[obj.session_uid] = obj.matrix_basis.copy()


def _needs_watching(mesh: bpy.types.Mesh) -> bool:
    return len(mesh.vertices) < _FEW or _RADIANCE in mesh.attributes


def notice(objects: list[bpy.types.Object], meshes: set[bpy.types.Mesh]) -> None:
    """These objects, and the geometry of these meshes, have just been updated."""
    applied = {}
    for obj in objects:
        before = _last_seen.pop(obj.session_uid, None)
        if before and obj.data in meshes and _looks_applied(before, obj):
            applied[mesh_of(obj)] = obj.matrix_basis.inverted_safe() @ before
    remember(objects)
    for mesh, matrix in applied.items():
        from . import routine

        if is_cached(mesh):
            routine.absorb_transform(mesh, matrix)


def _looks_applied(before: Matrix, obj: bpy.types.Object) -> bool:
    """Whether some part of its transform has just been reset, or its origin put at the cursor."""
    now, rest = obj.matrix_basis, Matrix.Identity(4)
    parts = zip(before.decompose(), now.decompose(), rest.decompose(), strict=True)
    at_cursor = (obj.matrix_world.translation - bpy.context.scene.cursor.location).length < 1e-5
    return bool(before != now and (at_cursor or any(old != new == no for old, new, no in parts)))
