"""Plan the detail of whatever leaves Blender: a render, a bake or an export."""

import bpy

from ....common.errors import Report
from ...data.cached_meshes import any_reduced_images, evaluated_objects
from ...data.saved_properties import settings_of
from ...proxy import cached, freshness
from ...proxy.cached import CachedMesh
from .. import views
from . import Plan, cuts, images


def usable(objects: list[bpy.types.Object], faults: Report) -> list[CachedMesh]:
    """Return the objects' cached meshes, and report each cache that is missing or outdated."""
    meshes, problems = cached.look_up(objects)
    faults.warnings += problems
    for cache in {mesh.cache for mesh in meshes}:
        if freshness.check(cache) == "changed":
            faults.warn(f"The source file of {cache.path.name} has changed since it was built.")
    return meshes


def for_frame(meshes: list[CachedMesh], depsgraph: bpy.types.Depsgraph, report: Report) -> Plan:
    """Plan one view layer of one frame."""
    settings = settings_of(depsgraph.scene.original)
    if settings.render_detail == "FULL":
        return Plan(cuts.everything(meshes), images.originals(evaluated_objects(depsgraph)))
    pixels = views.camera_view(depsgraph).pixels
    return Plan(
        cuts.for_refinement(meshes, depsgraph, pixels, settings.render_pixels, 0, report),
        images.for_render(depsgraph, pixels) if any_reduced_images() else {},
    )


def for_export(meshes: list[CachedMesh], depsgraph: bpy.types.Depsgraph) -> Plan:
    """Plan a bake or an export. Neither has a view, so it gets all the detail."""
    return Plan(cuts.everything(meshes), images.originals(evaluated_objects(depsgraph)))
