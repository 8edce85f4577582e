"""Detail for baking and for Blender's own exporters. Neither has a view, so it is all of it."""

import bpy

from ...data.cached_meshes import evaluated_objects
from ...data.saved_properties import settings_of
from ...proxy.session import session
from .. import plans
from ..textures.temporary import load_originals
from . import cuts


def refine(depsgraph: bpy.types.Depsgraph) -> None:
    """As far as the triangle limit allows, and with a warning for what stays reduced."""
    settings = settings_of(depsgraph.scene.original)
    with cuts.warnings_shown() as report:
        if settings.render_detail != "VIEWPORT":
            load_originals(evaluated_objects(depsgraph), "export", report)
        meshes = plans.cached_meshes(evaluated_objects(depsgraph), report)
        if settings.render_detail != "VIEWPORT":
            plan = {mesh: mesh.graph.everything() for mesh in meshes}
            size = sum(mesh.link.source_triangles + mesh.graph.points().sum() for mesh in meshes)
            if 0 < settings.triangle_limit < size:
                plan = plans.within_limit(meshes, settings.triangle_limit)
            cuts.apply(plan, session.before_export, report)
        for mesh in meshes:
            if not mesh.shown().all():
                report.note("Exported or baked as proxies, not at full detail", mesh.obj.name)
