"""Import one file: a model, whole or through its cache, or a cache by itself."""

import bpy

from ...common.errors import Report
from ...common.jobs import Job, Progress
from ...common.requests import ImportRequest
from ...formats.registry import format_of
from ..importer.full_import import Imported, import_in_full


def import_model(
    context: bpy.types.Context, request: ImportRequest, report: Report, progress: Progress
) -> Job[Imported]:
    """Yields while it builds a cache. Then it makes the objects in one step, calling `progress`."""
    if request.uses_cache or request.is_cache:
        from . import cached_import  # loading it can take longer than a small import

        if request.is_cache:
            return cached_import.open_cache(context, request, report, progress)
        format = format_of(request.path)
        if (
            request.merged
            or format.blender_importers
            or (format.opens_from_cache and request.has_budget)
        ):
            return (yield from cached_import.open_converted(context, request, report, progress))
        if request.has_budget:
            return (yield from cached_import.open_model(context, request, report, progress))
        yield from cached_import.write_cache(request, report)
    return import_in_full(context, request, report, progress)
