"""Turn an OBJ file into a scene with an object for each `o`, in the file's own axes."""

import functools
from pathlib import Path

from ...common.errors import Report
from ...common.named_files import NamedFiles
from ...common.options import ReadOptions, thread_count
from ...common.records import Json, clean_text
from ...common.scratch import Scratch
from ...common.sources import SourceFile
from ...model.geometry import Geometry
from ...model.passes.recentre import FAR
from ...model.scene import Mesh, Node, Scene
from ...model.transform import Transform
from ..scans.faces import welded
from .libraries import read_libraries
from .materials import Materials
from .objects import Object, geometry_of, objects_in
from .text import Outline, read_outline, read_tables

_HIGHEST_GROUND = 9000  # metres


def read(
    path: Path,
    options: ReadOptions = ReadOptions(),  # noqa: B008 - frozen
    report: Report | None = None,
    scratch: Scratch | None = None,
) -> Scene:
    """Outline the file and read its materials. Its numbers are parsed when a mesh is loaded."""
    report = Report() if report is None else report
    file, named = SourceFile(path), NamedFiles([path], options.allowed_folders)
    outline = read_outline(file)
    entries, libraries = read_libraries(path, _libraries_in(outline), named, report)
    materials, objects = Materials(entries, named, report), objects_in(outline, report)
    _warn(outline, options, report)
    tables = functools.partial(read_tables, file, outline, thread_count(options.threads))
    shared_tables = functools.cache(tables) if len(objects) > 1 else tables

    def load(part: Object, colored: bool) -> Geometry:
        file.check_unchanged()
        geometry = geometry_of(part, shared_tables(), colored, report)
        return welded(geometry, report) if options.weld else geometry

    nodes = []
    for part in objects:
        name = clean_text(part.name or path.stem)
        colors = part.end.colors - part.start.colors if part.has_vertices else outline.totals.colors
        slots = tuple(materials.slot(each, bool(colors)) for each in part.materials or [""])
        mesh = Mesh(name, functools.partial(load, part, bool(colors)), part.triangles)
        mesh.slots = slots if any(slot.material for slot in slots) else ()
        mesh.point_slot = 0 if part.is_cloud else None
        nodes.append(Node(name, transform=Transform.of(outline.origin), mesh=mesh))
    sources = {path: file} | libraries
    return Scene(
        nodes,
        textures=materials.textures,
        files=list(sources),
        sources=sources,
        references=list(named.paths),
    )


def _libraries_in(outline: Outline) -> list[str]:
    return [argument for keyword, argument, _ in outline.statements if keyword == "mtllib"]


def _warn(outline: Outline, options: ReadOptions, report: Report) -> None:
    if any(statement.keyword == "cstype" for statement in outline.statements):
        report.skip("free-form curves and surfaces")
    _, northing, height = map(abs, outline.origin)
    if options.up_axis == "AUTOMATIC" and northing > FAR and height < _HIGHEST_GROUND:
        report.warn(
            "It was read with Y up, as Blender does, but its Y looks like a map's northing. "
            "If it lies on its side, choose Z as Up Axis (up_axis, --up-axis)."
        )


def describe(path: Path, options: ReadOptions) -> Json:
    outline = read_outline(SourceFile(path))
    used = (argument for keyword, argument, _ in outline.statements if keyword == "usemtl")
    return {
        "faces": outline.totals.faces,
        "material_libraries": list(dict.fromkeys(map(clean_text, _libraries_in(outline)))),
        "materials": len(set(used)),
    }
