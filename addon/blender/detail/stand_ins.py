"""A library's mesh cannot change, so while it is refined its objects show a local copy of it."""

from collections.abc import Iterable
from typing import cast

import bpy

from ..data.cached_meshes import is_cached, is_from_library, mesh_of, original_of
from ..data.saved_properties import link_of
from ..proxy import edits, links, routine


def identity(mesh: bpy.types.Mesh) -> int:
    """The same for a library's mesh and its stand-in."""
    return int((original_of(mesh) or mesh).session_uid)


def substitute(meshes: Iterable[bpy.types.Mesh]) -> None:
    """Replace those that are a library's."""
    _reassign({mesh: _local_copy(mesh) for mesh in meshes if is_from_library(mesh)})


def dismiss(stand_ins: Iterable[bpy.types.Mesh]) -> None:
    """Give their objects the library's meshes again."""
    if originals := {mesh: link_of(mesh).original for mesh in stand_ins}:
        _reassign(originals)
        bpy.data.batch_remove(list(originals))


def set_aside(objects: list[bpy.types.Object]) -> dict[int, int]:
    """Give these the library's meshes, and return the `session_uid`s to `bring_back`.

    A stand-in that was edited stays with the local objects that have it, as their own mesh.
    """
    users = [obj for obj in objects if obj.type == "MESH" and original_of(mesh_of(obj))]
    edited = {mesh for mesh in set(map(mesh_of, users)) if edits.has_changed(mesh)}
    pairs = {}
    for obj in users:
        if obj.library or (obj.data not in edited and not _was_reworked(mesh_of(obj))):
            pairs[obj.session_uid] = obj.data.session_uid
            obj.data = link_of(mesh_of(obj)).original
    return pairs


def bring_back(pairs: dict[int, int]) -> None:
    meshes = {mesh.session_uid: mesh for mesh in bpy.data.meshes} if pairs else {}
    for obj in bpy.data.objects if pairs else ():
        if stand_in := meshes.get(pairs.get(obj.session_uid, 0)):
            obj.data = stand_in


def remove_unused() -> None:
    if unused := [m for m in bpy.data.meshes if is_cached(m) and original_of(m) and not m.users]:
        bpy.data.batch_remove(unused)


def is_needless(mesh: bpy.types.Mesh, cut: str) -> bool:
    """Whether it is a stand-in, and would at this cut be the same as the library's mesh."""
    original = original_of(mesh)
    return bool(original and link_of(original).shown == cut and not _was_reworked(mesh))


def _was_reworked(stand_in: bpy.types.Mesh) -> bool:
    return routine.Routine.of(stand_in) != routine.Routine.of(link_of(stand_in).original)


def _local_copy(mesh: bpy.types.Mesh) -> bpy.types.Mesh:
    """The copy of an override would be an override too, so that of its reference is taken."""
    source = mesh
    while source.override_library:
        source = cast(bpy.types.Mesh, source.override_library.reference)
    copy = source.copy()
    for index, material in enumerate(mesh.materials if source != mesh else ()):
        copy.materials[index] = material
    link = link_of(copy)
    link.path, link.relative_path, link.original = str(links.locate(mesh)), "", mesh
    copy.use_fake_user = False
    return copy


def _reassign(replacements: dict[bpy.types.Mesh, bpy.types.Mesh]) -> None:
    """`user_remap` leaves linked objects out."""
    for obj in bpy.data.objects if replacements else ():
        if obj.data in replacements:
            obj.data = replacements[mesh_of(obj)]
