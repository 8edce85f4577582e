"""What a model file or a cache holds."""

from pathlib import Path

from ..common.errors import Report, errors_name_file
from ..common.options import ReadOptions
from ..common.records import Json
from ..common.sources import SourceFile
from ..formats.registry import CACHE, format_of
from ..pgeo import Cache
from ..pgeo.layout import MAGIC
from .cache_summary import summarize


def describe(path: Path, options: ReadOptions) -> Json:
    with errors_name_file(path):
        if is_cache(path):
            return summarize(Cache(path))
        return _describe_model(path, options)


def is_cache(path: Path) -> bool:
    return SourceFile(path)[: len(MAGIC)] == MAGIC or format_of(path) is CACHE


def _describe_model(path: Path, options: ReadOptions) -> Json:
    """Decodes every mesh, so a file that is described here also imports."""
    reader, report = format_of(path), Report()
    scene = reader.read(path, options, report)
    meshes = scene.users()
    sizes = [(g.vertex_count, g.triangle_count) for g in (mesh.load() for mesh in meshes)]
    for image in {texture.image for texture in scene.textures if texture.image}:
        image.load()
    facts = reader.describe(path, options)
    for source in scene.sources.values():
        source.check_unchanged()
    return facts | {
        "meshes": len(meshes),
        "instances": sum(len(node.instances or ()) for node in scene.nodes),
        "vertices": sum(vertices for vertices, _ in sizes),
        "triangles": sum(triangles for _, triangles in sizes),
        "animations": [clip.name for clip in scene.clips],
        "warnings": report.lines(),
    }
