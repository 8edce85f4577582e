"""Plan the detail of whatever leaves Blender: a render, a bake or an export.

The result must be what a full import would give. Where it cannot be, the plan is refused.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import bpy

from ....common import memory
from ....common.arrays import Array
from ....common.errors import Report, UserError, counted
from ....common.totals import Totals, fits_in_memory, size_in_words
from ...data.cached_meshes import any_reduced_images, evaluated_objects, own_mesh
from ...data.saved_properties import settings_of
from ...proxy import cached, edits, freshness, provenance, stored_images
from ...proxy.cached import CachedMesh
from .. import views
from ..uses.reducing import reasons_for_full_detail
from ..uses.survey import Survey, rendered_objects
from . import Plan, buckets, cuts, images

FIX_DETAIL = "Select it and use Fix Detail, in the sidebar, to give it a size that fits."


class RenderedMeshes(NamedTuple):
    """What is known of a render's meshes before any frame is evaluated."""

    uses: Survey
    whole: list[CachedMesh]  # they have full detail at every frame
    reducible: list[CachedMesh]
    unchanged: list[CachedMesh]  # they hold their full detail already, or theirs is fixed


def lacking_detail(
    uses: Survey, scene: bpy.types.Scene, is_later_frame: bool = False
) -> list[CachedMesh]:
    """Return the used meshes of which a cache has more, or refuse if any cannot get it."""
    check = freshness.check_again if is_later_frame else freshness.check
    reduced = [obj for obj in uses.objects if provenance.lacks_detail(own_mesh(obj))]
    meshes, problems = cached.look_up(reduced)
    if settings_of(scene).render_strict:
        found = {mesh.cache for mesh in cached.look_up(uses.objects)[0]}
        problems += [
            f"{cache.path.name}: its source file has changed. Import that again and use Relink, "
            "or turn off Require Caches to go on with the old geometry."
            for cache in found
            # A cache that was exported from a .blend does not age as that is worked on.
            if cache.companion.reading and check(cache) == "changed"
        ]
    problems += [
        f"{mesh.name} was edited as a proxy, so it cannot load its detail. Use Make Local to keep "
        "the edit, or Back to Proxy with Discard My Edits to keep the detail."
        for mesh in edits.edited({own_mesh(obj) for obj in reduced})
    ]
    if problems:
        raise UserError("\n".join(problems))
    return meshes


def rendered_meshes(
    uses: Survey, scene: bpy.types.Scene, is_later_frame: bool = False
) -> RenderedMeshes:
    meshes = lacking_detail(uses, scene, is_later_frame)
    if settings_of(scene).render_detail == "FULL":
        reasons = dict.fromkeys(meshes, "the render's detail is Full")
    else:
        reasons = reasons_for_full_detail(meshes, uses)
    require_memory(reasons)
    if any_reduced_images():
        stored_images.require_originals(images.originals([*rendered_objects(scene), *uses.objects]))
    others = [obj for obj in uses.objects if not provenance.lacks_detail(own_mesh(obj))]
    reducible = [mesh.for_render() for mesh in meshes if mesh not in reasons]
    return RenderedMeshes(uses, list(reasons), reducible, cached.look_up(others)[0])


def before_frame(meshes: RenderedMeshes) -> Plan:
    """Plan what no view decides. A frame that only composites images evaluates no view layer."""
    composited = images.composited(meshes.uses.scenes) if any_reduced_images() else {}
    return Plan(cuts.everything(meshes.whole), composited)


def for_frame(
    meshes: RenderedMeshes,
    depsgraph: bpy.types.Depsgraph,
    report: Report,
    other_cameras: Sequence[bpy.types.Object] = (),
) -> Plan:
    """Plan one view layer of one frame, which other cameras than the scene's may be taking."""
    settings, whole = settings_of(depsgraph.scene.original), cuts.everything(meshes.whole)
    if settings.render_detail == "FULL":
        return for_unknown_view(meshes, depsgraph)
    sight = views.frame_sight(depsgraph, meshes.reducible, settings.render_pixels, other_cameras)
    settled = whole | {mesh: mesh.shown() for mesh in meshes.unchanged}
    if str(depsgraph.scene.render.engine) == "CYCLES":  # it pays for what it holds, not for copies
        seen = cuts.for_refinement(
            meshes.reducible, depsgraph, sight.pixels, sight.tolerance, 0, report
        )
        plan = Plan(cuts.closed_against(seen, settled))
    else:
        plan = buckets.for_frame(meshes.reducible, settled, depsgraph, sight)
    plan.cuts |= whole
    size = sum((_size_at(mesh, cut) for mesh, cut in plan.cuts.items()), Totals())
    if not fits_in_memory(size.memory()):
        raise UserError(f"This frame needs {_excess(size)}. Raise the render's Pixel Error.")
    if any_reduced_images():
        plan.images = images.for_render(depsgraph, sight.image_pixels)
    return plan


def for_unknown_view(meshes: RenderedMeshes, depsgraph: bpy.types.Depsgraph) -> Plan:
    """Plan a frame that is right wherever its cameras and objects are."""
    reasons = dict.fromkeys(meshes.reducible, "a script moves things after each frame change")
    require_memory(reasons, "Turn off Persistent Data, or move them in frame_change_pre.")
    everything = cuts.everything([*meshes.whole, *meshes.reducible])
    return Plan(everything, images.originals(evaluated_objects(depsgraph)))


def for_export(meshes: list[CachedMesh], objects: Iterable[bpy.types.Object]) -> Plan:
    """Plan a bake or an export of these objects. Neither has a view, so it gets all the detail."""
    require_memory(dict.fromkeys(meshes, "it is exported or baked"))
    return Plan(cuts.everything(meshes), images.originals(objects))


def require_memory(reasons: dict[CachedMesh, str], remedy: str = FIX_DETAIL) -> None:
    """Refuse to load these meshes whole, each for its reason, unless they fit together."""
    sizes = {mesh: _totals(mesh, *mesh.full_size()) for mesh in reasons}
    total = sum(sizes.values(), Totals())
    if not fits_in_memory(total.memory()):
        largest = max(sizes, key=lambda mesh: sizes[mesh].memory())
        others = f" With {counted(len(sizes) - 1, 'other')}, it" if len(sizes) > 1 else " It"
        raise UserError(
            f"{largest.objects[0].name} needs full detail, because {reasons[largest]}."
            f"{others} would take {_excess(total)}. {remedy}"
        )


def _size_at(mesh: CachedMesh, cut: Array) -> Totals:
    return _totals(mesh, mesh.graph.triangle_count(cut), mesh.graph.point_count(cut))


def _totals(mesh: CachedMesh, triangles: int, points: int) -> Totals:
    info = mesh.cache.meshes[mesh.link.number]
    return Totals(triangles, points, splat_bytes=info.splat_bytes(points))


def _excess(size: Totals) -> str:
    installed = size_in_words(memory.installed_bytes())
    return f"about {size_in_words(size.memory())} of memory, and this computer has {installed}"
