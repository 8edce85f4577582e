"""What a glTF holds, from its JSON and the headers of its images."""

from collections import Counter
from pathlib import Path

from ...common.errors import UserError
from ...common.named_files import NamedFiles
from ...common.records import Record
from ...common.totals import Totals
from ..image_headers import count_image
from .binary import uris
from .binary.buffers import Buffers
from .binary.container import Container, open_container
from .extensions import splats
from .images import EXTENSIONS
from .nodes import INSTANCING
from .primitives import POINTS, TRIANGLES


def count(path: Path) -> Totals:
    return count_container(open_container(path), NamedFiles([path]))


def count_container(container: Container, named: NamedFiles) -> Totals:
    root, total = container.root, Totals()
    meshes, accessors = root.children("meshes", "mesh"), root.children("accessors", "accessor")
    for mesh, copies in _copies(root, meshes, accessors).items():
        for primitive in mesh.children("primitives", f"{mesh.where}, primitive"):
            triangles, points = _triangles_and_points(primitive, accessors)
            total += Totals.of_mesh(triangles, points, copies)
            if points:
                total += Totals(splat_bytes=splats.byte_count(primitive, points))
    buffers, views = Buffers(container, named), root.children("bufferViews", "bufferView")
    for image in _used_images(root):
        try:
            if view := image.lookup("bufferView", views):
                total += count_image(*buffers.span(view)[:2])
            else:
                found = uris.resolve(image, container.file.path.parent)
                total += count_image(named.open(found) if isinstance(found, Path) else found)
        except (OSError, UserError):
            continue
    return total


def _copies(root: Record, meshes: list[Record], accessors: list[Record]) -> Counter[Record]:
    """How often each mesh is drawn. In a file without nodes, that is once."""
    nodes = root.children("nodes", "node")
    copies = Counter(() if nodes else meshes)
    for node in nodes:
        if mesh := node.lookup("mesh", meshes):
            columns = (node.extension(INSTANCING) or Record({}, "")).child("attributes")
            first = columns.lookup(next(iter(columns.data), ""), accessors)
            copies[mesh] += first.integer("count") if first else 1
    return copies


def _triangles_and_points(primitive: Record, accessors: list[Record]) -> tuple[int, int]:
    if not (positions := primitive.child("attributes").lookup("POSITION", accessors)):
        return 0, 0
    corners = (primitive.lookup("indices", accessors) or positions).integer("count")
    mode = primitive.choice("mode", range(7), TRIANGLES)
    if mode < TRIANGLES:
        return 0, corners if mode == POINTS else 0
    return corners // 3 if mode == TRIANGLES else max(0, corners - 2), 0


def _used_images(root: Record) -> set[Record]:
    """One for each texture, whatever fallbacks it has."""
    images, used = root.children("images", "image"), set()
    for texture in root.children("textures", "texture") if images else ():
        sources = (texture, *filter(None, map(texture.extension, EXTENSIONS)))
        used.update([s.lookup("source", images) for s in sources if "source" in s][:1])
    return set(filter(None, used))
