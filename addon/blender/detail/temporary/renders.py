"""Detail for a render, and stopping one that cannot have it."""

import os
import sys

import bpy

from ....common.errors import Report, UserError
from ...data.cached_meshes import evaluated_objects
from ...data.saved_properties import settings_of
from ...proxy import freshness
from ...proxy.session import Cameras, session
from .. import plans
from ..placement import camera_view
from ..textures import temporary as images
from ..textures.hooks import any_reduced
from . import cuts


def refine_for_layer(depsgraph: bpy.types.Depsgraph) -> None:
    scene = depsgraph.scene.original
    settings, faults = settings_of(scene), Report()
    with cuts.warnings_shown() as report:
        meshes = _usable(evaluated_objects(depsgraph), faults)
        try:
            if settings.render_detail == "FULL":
                plan = {mesh: mesh.graph.everything() for mesh in meshes}
            else:
                view = camera_view(depsgraph)
                plan = plans.for_refinement(
                    meshes, depsgraph, view.pixels, settings.render_pixels, 0, report
                )
            cuts.apply(plan, session.before_render, report)
            if any_reduced():
                images.for_render(depsgraph, unloaded := Report())
                faults.warnings += unloaded.lines()
        except UserError as error:
            faults.warn(str(error))
        report.warnings += faults.warnings
    if faults.warnings and settings.render_strict and bpy.app.background:  # else it is too late
        _stop(scene)


def require_caches(scene: bpy.types.Scene) -> None:
    """Stop the render unless all that it shows has a fresh cache."""
    objects = [obj for layer in scene.view_layers if layer.use for obj in layer.objects]
    background = scene
    while background := background.background_set:
        objects += background.objects
    with cuts.warnings_shown() as faults:
        _usable([obj for obj in objects if not obj.hide_render], faults, switch=False)
    if faults.warnings:
        _stop(scene)


def _usable(
    objects: list[bpy.types.Object], faults: Report, switch: bool = True
) -> list[plans.CachedMesh]:
    """Those whose cache is there. Without `switch`, no mesh changes to a rebuilt one."""
    meshes = []
    try:
        meshes = (plans.cached_meshes if switch else plans.with_caches)(objects, faults)
    except UserError as error:
        faults.warn(str(error))
    for cache in {mesh.cache for mesh in meshes}:
        if freshness.check(cache) == "changed":
            faults.warn(f"The source file of {cache.path.name} has changed since it was built.")
    return meshes


def _stop(scene: bpy.types.Scene) -> None:
    """A handler can neither cancel a render nor set Blender's exit status.

    So in the background the process ends. In a window the scene loses its cameras until the
    render has failed for lack of one.
    """
    with cuts.warnings_shown() as report:
        report.warn("The render was stopped, because Require Caches is on.")
    if bpy.app.background:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)
    holders: list[bpy.types.Scene | bpy.types.TimelineMarker] = [scene, *scene.timeline_markers]
    session.withheld = session.withheld or Cameras(
        scene.session_uid, [holder.camera.session_uid if holder.camera else 0 for holder in holders]
    )
    for holder in holders:
        holder.camera = None


def return_cameras() -> None:
    withheld, session.withheld = session.withheld, None
    objects = {obj.session_uid: obj for obj in bpy.data.objects}
    for scene in bpy.data.scenes:
        if withheld and scene.session_uid == withheld.scene:
            holders: list[bpy.types.Scene | bpy.types.TimelineMarker]
            holders = [scene, *scene.timeline_markers]
            for holder, camera in zip(holders, withheld.cameras, strict=False):
                holder.camera = objects.get(camera)
