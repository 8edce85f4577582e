"""The command line's `import`: a model or a cache in, a .blend out."""

from dataclasses import replace
from pathlib import Path

import bpy

from ..common.errors import Report, UserError, errors_name_file
from ..common.files import check_output
from ..common.jobs import Progress, run_to_end
from ..common.requests import ImportRequest
from ..formats.registry import CACHE, format_of
from . import registration
from .importer.full_import import Imported
from .jobs.import_files import import_files


def import_to_blend(
    request: ImportRequest, target: Path, report: Report, progress: Progress
) -> Imported:
    with errors_name_file(target):
        check_output(target, ".blend", [request.path])
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    if not hasattr(bpy.types.Mesh, "paged_geometry"):
        registration.register()
    request = replace(request, is_cache=format_of(request.path) is CACHE)
    outcome = run_to_end(import_files(bpy.context, [request], progress, True), progress)
    if outcome.failures:
        raise UserError(outcome.failures[0])
    for line in outcome.reports[request.path].lines():
        report.warn(line)
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(target.absolute()))
    except RuntimeError as error:
        raise UserError(f"{target.name}: {str(error).removeprefix('Error: ').strip()}") from None
    return Imported(outcome.objects, outcome.triangles)
