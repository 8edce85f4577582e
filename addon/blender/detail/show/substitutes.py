"""Give objects another mesh in place of their proxy, which stays as it is.

An output has substitutes for as long as it lasts. A library's mesh cannot be refilled, so the
sidebar's buttons give it a substitute too, which lasts until undo drops it.
"""

from collections.abc import Iterable

import bpy

from ....common.errors import Report
from ...data.cached_meshes import is_cached, is_from_library, mesh_of, original_of
from ...data.saved_properties import link_of
from ...proxy import edits, links, routine, swaps
from ..plan import Plan
from ..steps import Steps
from .far_instances import FarInstances


class Substitutes:
    """The substitutes of one output. With `lend_names`, each goes by the name of its proxy."""

    def __init__(self, lend_names: bool) -> None:
        self._lends_names = lend_names
        self._made: set[int] = set()  # all datablocks are known by their `session_uid`
        self._of_objects: dict[int, int] = {}
        self._far_instances = FarInstances(in_render=True)

    def show(self, plan: Plan, report: Report) -> Steps[None]:
        """Fill only the substitutes whose cuts have changed.

        None is removed before the end, as a render may call this from a thread of its own.
        """
        plan = self._far_instances.with_stand_ins(plan)
        wanted = {mesh: cut for mesh, cut in plan.cuts.items() if not mesh.holds(cut)}
        spares: dict[bpy.types.Mesh, list[bpy.types.Mesh]] = {}
        for substitute in self._existing().values():
            spares.setdefault(link_of(substitute).original, []).append(substitute)

        chosen, orders = {}, {}
        for mesh, cut in wanted.items():
            free = spares.get(mesh.data, [])
            if fitting := [each for each in free if links.holds_cut(each, mesh.cache, cut)]:
                free.remove(fitting[0])
                chosen[mesh] = fitting[0]
            else:
                orders[mesh] = swaps.Order(mesh.paged, cut)
        with swaps.loading(list(orders.values())) as geometries:
            for mesh, geometry in zip(orders, geometries, strict=True):
                free = spares.get(mesh.data)
                substitute = chosen[mesh] = free.pop() if free else self._new(mesh.data)
                link_of(substitute).stamp = ""  # until it is whole, so that nobody adopts it
                links.point_to(substitute, mesh.cache, mesh.link.number)
                swaps.replace(substitute, mesh.cache, geometry, wanted[mesh], report)

        given = {o.session_uid: s.session_uid for mesh, s in chosen.items() for o in mesh.objects}
        if given != self._of_objects:
            self._put_back(self._of_objects.keys() - given.keys())
            self._of_objects = given
            self.reveal()
        self._far_instances.route(plan)
        yield False

    def hide(self) -> None:
        self._far_instances.hide()
        self._put_back(self._of_objects.keys())

    def reveal(self) -> None:
        existing = self._existing()
        for obj in bpy.data.objects:
            if substitute := existing.get(self._of_objects.get(obj.session_uid, 0)):
                if obj.data != substitute:
                    obj.data = substitute
                if self._lends_names:
                    _borrow_name(substitute)
        self._far_instances.reveal()

    def close(self) -> None:
        """Remove the substitutes, but for those that the output wrote to, as a bake may."""
        self._far_instances.close()
        existing, needless = self._existing(), []
        for uid, substitute in existing.items():
            if self._lends_names and link_of(substitute).stamp and edits.has_changed(substitute):
                users = (o for o in bpy.data.objects if self._of_objects.get(o.session_uid) == uid)
                _adopt(substitute, users)
            else:
                needless.append(substitute)
        dismiss(needless)

    def _new(self, mesh: bpy.types.Mesh) -> bpy.types.Mesh:
        substitute = _copy(mesh)
        link_of(substitute).temporary, link_of(substitute).show_levels = True, False
        self._made.add(substitute.session_uid)
        return substitute

    def _existing(self) -> dict[int, bpy.types.Mesh]:
        found = (mesh for mesh in bpy.data.meshes if mesh.session_uid in self._made)
        return {mesh.session_uid: mesh for mesh in found if original_of(mesh)}

    def _put_back(self, objects: Iterable[int]) -> None:
        chosen = set(objects)
        for obj in bpy.data.objects if chosen else ():
            if obj.session_uid in chosen and obj.data.session_uid in self._made:
                _return_name(mesh_of(obj))
                obj.data = original_of(mesh_of(obj)) or obj.data


def replace_linked(meshes: Iterable[bpy.types.Mesh]) -> dict[bpy.types.Mesh, bpy.types.Mesh]:
    """Give the objects of each library's mesh a local copy of it, and return the copies."""
    copies = {mesh: _copy(mesh) for mesh in meshes if is_from_library(mesh)}
    _reassign(copies)
    return copies


def is_needless(mesh: bpy.types.Mesh, cut: str) -> bool:
    """Tell whether a mesh is a substitute that at this cut would equal the library's mesh."""
    original = original_of(mesh)
    return bool(original and link_of(original).shown == cut and not _was_reworked(mesh))


def set_aside() -> dict[int, int]:
    """Give objects the libraries' meshes again. Return what `bring_back` needs to undo that.

    A substitute that the user has changed stays with the local objects that have it.
    """
    users = [obj for obj in bpy.data.objects if obj.type == "MESH" and original_of(mesh_of(obj))]
    changed = {m for m in set(map(mesh_of, users)) if _was_reworked(m) or edits.has_changed(m)}
    pairs = {}
    for obj in users:
        if obj.library or obj.data not in changed:
            pairs[obj.session_uid] = obj.data.session_uid
            obj.data = link_of(mesh_of(obj)).original
    return pairs


def bring_back(pairs: dict[int, int]) -> None:
    meshes = {mesh.session_uid: mesh for mesh in bpy.data.meshes} if pairs else {}
    for obj in bpy.data.objects if pairs else ():
        if substitute := meshes.get(pairs.get(obj.session_uid, 0)):
            obj.data = substitute


def recover() -> None:
    """Remove every substitute in the open file that the user has not made their own."""
    dismiss([mesh for mesh in _all() if link_of(mesh).temporary])
    if _all():
        set_aside()
        dismiss([mesh for mesh in _all() if not mesh.users])


def _all() -> list[bpy.types.Mesh]:
    return [mesh for mesh in bpy.data.meshes if is_cached(mesh) and original_of(mesh)]


def dismiss(substitutes: list[bpy.types.Mesh]) -> None:
    """Remove substitutes, and give their objects the meshes that they replaced."""
    if substitutes:
        for substitute in substitutes:
            _return_name(substitute)
        _reassign({substitute: link_of(substitute).original for substitute in substitutes})
        bpy.data.batch_remove(substitutes)


def _adopt(substitute: bpy.types.Mesh, objects: Iterable[bpy.types.Object]) -> None:
    """Make a substitute the mesh of these objects for good."""
    _borrow_name(substitute)
    for obj in objects:
        obj.data = substitute
    for name in ("original", "temporary", "lent_name"):
        link_of(substitute).property_unset(name)


def _borrow_name(substitute: bpy.types.Mesh) -> None:
    link = link_of(substitute)
    if not (link.lent_name or link.original.library):  # a library has a name space of its own
        link.lent_name = link.original.name
        link.original.name = f"{link.lent_name[:40]} proxy {substitute.session_uid}"
        substitute.name = link.lent_name


def _return_name(substitute: bpy.types.Mesh) -> None:
    link = link_of(substitute)
    if link.lent_name and link.original:
        substitute.name = f"{link.lent_name[:40]} detail {substitute.session_uid}"
        link.original.name, link.lent_name = link.lent_name, ""


def _was_reworked(substitute: bpy.types.Mesh) -> bool:
    return routine.Routine.of(substitute) != routine.Routine.of(link_of(substitute).original)


def _copy(mesh: bpy.types.Mesh) -> bpy.types.Mesh:
    copy = links.local_copy(mesh)
    link_of(copy).original = mesh
    return copy


def _reassign(replacements: dict[bpy.types.Mesh, bpy.types.Mesh]) -> None:
    """Replace the meshes in all objects. `user_remap` would leave linked objects out."""
    for obj in bpy.data.objects if replacements else ():
        if obj.data in replacements:
            obj.data = replacements[mesh_of(obj)]
