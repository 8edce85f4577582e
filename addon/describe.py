"""What `info` says of a file."""

from pathlib import Path

from . import gltf, native
from .errors import Report, counted
from .gltf import meshopt
from .gltf.container import open_container
from .model.scene import Json
from .options import ReadOptions
from .terminal import printable


def gltf_facts(path: Path, options: ReadOptions) -> Json:
    """Decodes every mesh, so a file that is described here also imports."""
    report = Report()
    scene = gltf.read(path, options, report)
    root, meshes = open_container(path).root, scene.users()
    sizes = [(g.vertex_count, g.triangle_count) for g in (mesh.load() for mesh in meshes)]
    for image in {texture.image for texture in scene.textures if texture.image}:
        image.load()
    views = root.children("bufferViews", "bufferView")
    streams = [e for view in views for n in (meshopt.KHR, meshopt.EXT) if (e := view.extension(n))]
    return {
        "generator": root.child("asset").text("generator"),
        "extensions": root.texts("extensionsUsed"),
        "decoder": native.describe(),
        "compressed_views": len(streams),
        "compressed_bytes": sum(stream.integer("byteLength") for stream in streams),
        "decoded_bytes": sum(s.integer("count") * s.integer("byteStride") for s in streams),
        **{
            kind: len(root.children(kind, kind))
            for kind in ("nodes", "materials", "images", "skins")
        },
        "meshes": len(meshes),
        "instances": sum(len(node.instances or ()) for node in scene.nodes),
        "vertices": sum(vertices for vertices, _ in sizes),
        "triangles": sum(triangles for _, triangles in sizes),
        "animations": [clip.name for clip in scene.clips],
        "warnings": report.lines(),
    }


def as_text(facts: Json) -> str:
    lines = []
    for key, value in facts.items():
        if key != "levels" and value not in (None, "", []):
            text = ", ".join(value) if isinstance(value, list) else value
            lines.append(
                f"{key.replace('_', ' '):<18}{f'{text:,}' if isinstance(text, int) else text}"
            )
    if "levels" in facts:
        lines += ["", f"{'level':>5} {'groups':>8} {'triangles':>14} {'error':>10}"]
        row = "{level:>5} {groups:>8,} {triangles:>14,} {error:>10.3g}"
        lines += [row.format(**level) for level in facts["levels"]]
    return "\n".join(map(printable, lines))


def one_line(facts: Json) -> str:
    """Of a cache."""
    counts = {"triangle": facts["triangles"], "page": facts["pages"], "level": len(facts["levels"])}
    sizes = f"{facts['stored_bytes']:,} bytes stored, {facts['decoded_bytes']:,} decoded"
    return ", ".join([*(counted(count, noun) for noun, count in counts.items()), sizes])
