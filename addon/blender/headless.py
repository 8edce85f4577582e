"""The command line's `import`: a model or a cache in, a .blend out."""

from pathlib import Path

import bpy

from ..common.errors import Report, UserError, errors_name_file
from ..common.files import check_output
from ..common.jobs import Progress, run_to_end
from ..common.requests import ImportRequest
from . import registration
from .data.saved_properties import keep_budgets, settings_of
from .importer.full_import import Imported, select_only
from .jobs.cached_import import open_cache
from .jobs.import_model import import_model


def import_to_blend(
    request: ImportRequest, target: Path, report: Report, progress: Progress
) -> Imported:
    with errors_name_file(target):
        check_output(target, ".blend", [request.path])
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    if not hasattr(bpy.types.Mesh, "paged_geometry"):
        registration.register()
    context = bpy.context
    if request.path.suffix.lower() == ".pgeo":
        imported = open_cache(context, request, report, progress)
    else:
        imported = run_to_end(import_model(context, request, report, progress), progress)
    select_only(context, imported.objects)
    keep_budgets(context.scene, request)
    settings_of(context.scene).texture_budget = int(request.texture_budget)
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(target.absolute()))
    except RuntimeError as error:
        raise UserError(f"{target.name}: {str(error).removeprefix('Error: ').strip()}") from None
    return imported
