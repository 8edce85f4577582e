"""Bring the links up to date with what the user has done, before an output is planned."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import bpy

from ...data.cached_meshes import is_cached, is_from_library, own_mesh

if TYPE_CHECKING:
    from ..uses.survey import Survey


def note_shading(operator: str, options: Mapping[str, object]) -> None:
    """Record on the selected proxies that one of `operators.SHADING` has just run."""
    from ...proxy import routine

    if options.get("use_auto_smooth", True):  # without it, Shade Auto Smooth removes its modifier
        selected = bpy.context.selected_editable_objects
        for mesh in filter(is_cached, {own_mesh(obj) for obj in selected if obj.type == "MESH"}):
            if not is_from_library(mesh):
                routine.absorb_shading(mesh, "FLAT" if operator.endswith("flat") else "SMOOTH")


def surveyed(roots: Iterable[bpy.types.ID]) -> "Survey":
    """Survey what these objects or scenes use, and record any routine work on those meshes."""
    from ...proxy import provenance, routine
    from ..uses.survey import survey

    uses = survey(roots)
    for mesh in filter(provenance.is_reduced, {own_mesh(obj) for obj in uses.objects}):
        routine.absorb(mesh)
    return uses
