"""What a PLY file holds, from its header and its length."""

from pathlib import Path

from ...common.errors import Report
from ...common.named_files import NamedFiles
from ...common.sources import SourceFile
from ...common.totals import Totals
from ..scans.images import count_texture
from .geometry import CORNER_COLORS, CORNER_UVS
from .header import Header, read_header
from .reader import texture_files
from .splats import holds_splats, open_splats


def count(path: Path) -> Totals:
    header = read_header(file := SourceFile(path))
    if holds_splats(header):
        return open_splats(file, header).totals()
    vertices = header.element("vertex").length
    if header.element("face").length:
        total = Totals.of_mesh(_triangles(header, len(file)), 0)
    elif header.element("tristrips").length:
        total = Totals.of_mesh(2 * vertices, 0) + Totals(uncounted=1)  # as on a closed surface
    else:
        return Totals.of_mesh(0, 0 if header.element("edge").length else vertices)
    files = texture_files(header, path, named := NamedFiles([path]), Report())
    return sum((count_texture(each, named) for each in files), total)


def _triangles(header: Header, file_size: int) -> int:
    """A binary file's length tells how many corners its faces have. In text, each counts as one."""
    faces = header.element("face")
    corner_size = sum(
        prop.type.itemsize * {CORNER_UVS: 2, CORNER_COLORS: 3}.get(prop.name, 1)
        for prop in faces.properties
        if prop.size_type
    )
    if not (header.byte_order and corner_size):
        return faces.length
    fixed = header.size + sum(
        element.length * (prop.size_type or prop.type).itemsize
        for element in header.elements
        for prop in element.properties
    )
    return max(faces.length, (file_size - fixed) // corner_size - 2 * faces.length)
