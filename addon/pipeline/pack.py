"""Write a model file, a cache or a scene as a packed model."""

from dataclasses import replace
from pathlib import Path

from ..common.errors import Report, UserError, errors_name_file
from ..common.files import check_output
from ..common.jobs import Job, as_stage
from ..common.options import PackOptions
from ..common.requests import PackRequest
from ..formats import Written, omit, writer_for
from ..formats.registry import format_of
from ..model.passes.units import convert_units
from ..model.scene import Mesh, Scene
from ..pgeo import Cache
from .cache_materials import scene_with_materials
from .describe import is_cache
from .simplify_scene import Levels, levels_in, simplify_scene


def pack_file(request: PackRequest, report: Report) -> Job[Written]:
    source, target = request.source, request.target
    check_target(target, [source])
    with errors_name_file(source):
        if is_cache(source):
            cache = Cache(source).trusting(allowed=request.reading.allowed_folders)
            scene, levels = _read_cache(cache, report)
        else:
            reading = replace(request.reading, tangents=True)
            scene, levels = format_of(source).read(source, reading, report), {}
        try:
            return (yield from pack_scene(scene, target, request.packing, levels, report))
        except OSError as error:
            raise UserError(f"{target.name} could not be written: {error.strerror}.") from error


def check_target(path: Path, inputs: list[Path]) -> None:
    """Before the work, and in the target's own name."""
    with errors_name_file(path):
        writer_for(path)
        check_output(path, path.suffix.lower(), inputs)


def pack_scene(
    scene: Scene, path: Path, options: PackOptions, levels: dict[Mesh, Levels], report: Report
) -> Job[Written]:
    """`levels` are those of the meshes that come from a cache."""
    scene.copyright = options.copyright or scene.copyright
    if options.texture_size or options.texture_format != "KEEP":
        from .texture_encoding import reencode_textures  # which loads Pillow

        reencode_textures(scene, options)
    start = 0.8 if options.triangle_budget else 0
    if options.triangle_budget:
        yield from as_stage(
            simplify_scene(scene, options.triangle_budget, levels, report), 0, start
        )
    return (yield from as_stage(writer_for(path).write(scene, path, options, report), start, 1))


def _read_cache(cache: Cache, report: Report) -> tuple[Scene, dict[Mesh, Levels]]:
    scene, meshes = scene_with_materials(cache, report)
    if any(slot.material and not slot.material.definition for m in meshes for slot in m.slots):
        omit("materials, of which a version 1 cache has only the names", report)
    if cache.skipped_meshes:
        omit("the meshes that the cache was built without", report)
    levels = levels_in(cache, meshes)
    if (factor := 1 / scene.units_per_metre) != 1:
        convert_units(scene, {}, factor)
        for mesh in meshes:
            mesh.load = mesh.changed(lambda geometry: geometry.scaled(factor)).load
    return scene, {mesh: own.scaled(factor) for mesh, own in levels.items()}
