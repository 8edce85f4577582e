"""Bring the links up to date with what the user has done, before an output is planned."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import bpy

from ...data.cached_meshes import own_mesh

if TYPE_CHECKING:
    from ..uses.survey import Survey


def surveyed(roots: Iterable[bpy.types.ID]) -> "Survey":
    """Survey what these objects or scenes use, and record any routine work on those meshes."""
    from ...proxy import provenance, routine
    from ..uses.survey import survey

    uses = survey(roots)
    for mesh in filter(provenance.is_reduced, {own_mesh(obj) for obj in uses.objects}):
        routine.absorb(mesh)
    return uses
