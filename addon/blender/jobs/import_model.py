"""Import a model file: whole, or through its cache."""

import bpy

from ...common.errors import Report
from ...common.jobs import Job, Progress
from ...common.requests import ImportRequest
from ...formats.others import BLENDER_IMPORTERS
from ..importer.full_import import Imported, import_in_full


def import_model(
    context: bpy.types.Context, request: ImportRequest, report: Report, progress: Progress
) -> Job[Imported]:
    """Yields while it builds a cache. Then it makes the objects in one step, calling `progress`."""
    if request.uses_cache:
        from . import cached_import  # loading it can take longer than a small import

        if request.merged or request.path.suffix.lower() in BLENDER_IMPORTERS:
            return (yield from cached_import.open_converted(context, request, report, progress))
        if request.has_budget:
            return (yield from cached_import.open_model(context, request, report, progress))
        yield from cached_import.write_cache(request, report)
    return import_in_full(context, request, report, progress)
