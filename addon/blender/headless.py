"""The command line's `import`: a glTF file or a cache in, a .blend out."""

from pathlib import Path
from typing import Any

import bpy

from ..errors import Report, UserError, blaming
from ..files import check_output
from ..jobs import finish
from ..options import BuildOptions, CacheOptions, ReadOptions
from . import opening, ui
from .builder import Progress
from .importing import Imported, import_gltf, select_only
from .ui import preferences


def import_to_blend(
    source: Path,
    target: Path,
    budget: int,
    reading: ReadOptions,
    building: BuildOptions,
    report: Report,
    progress: Progress,
) -> Imported:
    with blaming(target):
        check_output(target, ".blend", [source])
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    if not hasattr(bpy.types.Mesh, "paged_geometry"):
        ui.register()
    context: Any = bpy.context
    if source.suffix.lower() == ".pgeo":
        imported = opening.open_cache(context, source, budget, building, report, progress)
    elif budget:
        job = opening.companion_cache(
            source, reading, CacheOptions(), preferences.cache_folder(), True
        )
        cache = finish(job, progress)
        imported = opening.open_gltf(
            context, source, cache, budget, reading, building, report, progress
        )
    else:
        imported = import_gltf(context, source, reading, building, report, progress)
    select_only(context, imported.objects)
    if budget:
        context.scene.paged_geometry.triangle_budget = budget
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(target.absolute()))
    except RuntimeError as error:
        raise UserError(f"{target.name}: {str(error).removeprefix('Error: ').strip()}") from None
    return imported
