"""Have meshes hold their full detail for as long as the open scene itself needs it.

The link records the cut to go back to, so that undo keeps the two together.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import bpy

from ....common.errors import Report, UserError
from ...data.cached_meshes import any_cached, is_cached, own_mesh
from ...data.saved_properties import link_of, settings_of
from ...proxy import provenance
from .. import notices, overrides
from ..plan import Plan
from ..uses.survey import builds_on_its_surface, is_simulated, possible_readers, survey
from . import follower

if TYPE_CHECKING:
    from ...proxy.cached import CachedMesh

Need = Literal["before_editing", "before_use"]  # the property of the link that records it


@dataclass
class _Scene:
    has_changed: bool = True


_scene = _Scene()


def hold(meshes: "list[CachedMesh]", need: Need, report: Report) -> None:
    from ..plan import cuts

    before = {mesh: mesh.link.shown for mesh in meshes}
    for mesh in overrides.keep(Plan(cuts.for_full_detail(meshes)), report):
        if mesh in before:
            setattr(mesh.link, need, before[mesh])


def held(need: Need) -> list[bpy.types.Mesh]:
    return [mesh for mesh in bpy.data.meshes if is_cached(mesh) and getattr(link_of(mesh), need)]


def release(meshes: list[bpy.types.Mesh], need: Need) -> bool:
    """Go back to the cuts that were recorded, but for edited meshes. Tell whether any did."""
    from ...proxy import cached, links, routine
    from ..plan import cuts

    recorded = {mesh: getattr(link_of(mesh), need) for mesh in meshes}
    for mesh in meshes:
        setattr(link_of(mesh), need, "")
        routine.absorb(mesh)
    found = cuts.unedited(cached.look_up(o for o in bpy.data.objects if o.data in recorded)[0])
    plan = Plan({m: links.unpack_cut(recorded[m.data], m.cache, m.link.number) for m in found})
    with notices.reporting() as report:
        overrides.keep(plan, report)
    return bool(found)


def note_change() -> None:
    _scene.has_changed = True


def follow_changes(scene: bpy.types.Scene) -> None:
    """Do as `follow_uses` does, if anything has changed since the last time."""
    if _scene.has_changed and bpy.context.mode == "OBJECT":
        follow_uses(scene)
        _scene.has_changed = False


def follow_uses(scene: bpy.types.Scene) -> None:
    """Hold the meshes that the scene computes from, and release those that it no longer does."""
    if any_cached() and not overrides.has_output():
        with notices.reporting() as report:
            hold_used(scene, report)


def restart_simulations(scene: bpy.types.Scene) -> None:
    """Hold what is simulated, and have Blender drop whatever it has cached from the proxies.

    A render would take that as it is, since only a view layer's own evaluation resets a cache.
    """
    before = held("before_use")
    follow_uses(scene)
    if held("before_use") != before:
        for layer in scene.view_layers:
            layer.update()


def hold_used(scene: bpy.types.Scene, report: Report) -> None:
    """Hold what is simulated, or refuse, since a simulation's cache goes into renders as it is.

    While the viewport follows the view, also hold the surfaces that things are put on, as far as
    its limit allows. A scatter then looks there as it will in a render.
    """
    simulated = [obj for obj in scene.objects if is_simulated(obj)]
    required = _read_through(simulated)
    wanted = _surfaces_in_use(scene) if not bpy.app.background else []
    needed = {own_mesh(obj) for obj in (*required, *wanted)}
    if needless := [mesh for mesh in held("before_use") if mesh not in needed]:
        follower.clear()
        release(needless, "before_use")

    coarse = [obj for obj in (*required, *wanted) if provenance.lacks_detail(own_mesh(obj))]
    if coarse:
        from ..plan import cuts, outputs
        from .actions import Action

        meshes = cuts.unedited(Action(coarse, report, with_instances=False).meshes())
        if report.warnings:
            raise UserError("\n".join(report.warnings))
        outputs.require_memory(dict.fromkeys(meshes, "a simulation or a scatter uses it"))
        if meshes:
            follower.clear()
            hold(meshes, "before_use", report)


def _read_through(objects: list[bpy.types.Object]) -> list[bpy.types.Object]:
    """Return the proxies among these objects, and those whose surfaces they read."""
    uses, given = survey(objects), set(objects)
    return [obj for obj in uses.objects if obj in uses.readers or obj in given]


def _surfaces_in_use(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    settings = settings_of(scene)
    uses = survey(possible_readers(scene) if settings.follow_view else ())
    room, found = settings.triangle_limit or float("inf"), []
    for obj in uses.objects:
        link = link_of(own_mesh(obj))
        size = link.source_triangles + link.source_points
        if (obj in uses.readers or builds_on_its_surface(obj)) and size <= room:
            found.append(obj)
            room -= size
    return found
