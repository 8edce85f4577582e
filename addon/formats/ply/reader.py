"""From a PLY file to a scene of one object. The axes stay as they are, as in Blender's importer."""

import functools
from pathlib import Path

import numpy as np

from ...common import limits
from ...common.arrays import Array
from ...common.errors import Report, UserError
from ...common.named_files import NamedFiles
from ...common.options import ReadOptions
from ...common.records import Json, clean_text
from ...common.scratch import Scratch
from ...common.sources import SourceFile
from ...model.geometry import POSITION
from ...model.passes.recentre import far_offset
from ...model.passes.up_axis import stand_upright
from ...model.scene import Material, Mesh, Node, Scene, Slot, Texture
from ...model.transform import Transform
from ..gltf.materials import plain_definition
from ..scans.attributes import COLOR, UV, vertex_color_slot
from ..scans.faces import welded
from ..scans.images import texture_file, texture_image
from .body import open_body
from .geometry import CORNER_COLORS, CORNER_UVS, read_geometry, scalar_groups
from .header import Header, read_header
from .records import read_chunks
from .splats import holds_splats, open_splats

_TEXTURE_COMMENT = "texturefile "
_SAMPLE = 1024  # vertices that tell where the file lies


def read(
    path: Path,
    options: ReadOptions = ReadOptions(),  # noqa: B008 - frozen
    report: Report | None = None,
    scratch: Scratch | None = None,
) -> Scene:
    """Read the header and the first vertices. The rest is read when the mesh is loaded."""
    report = Report() if report is None else report
    file, name = SourceFile(path), clean_text(path.stem)
    header = read_header(file)
    faces = _checked_face_count(header, len(file))
    if holds_splats(header):
        scene = open_splats(file, header).scene(name, report)
        if options.up_axis == "AUTOMATIC":
            stand_upright(scene, "NEGATIVE_Y")
        return scene
    named = NamedFiles([path], options.allowed_folders)
    files = texture_files(header, path, named, report) if faces else []
    textures = [Texture(texture_image(each, named, report), {}) for each in files]
    offset = far_offset(_first_positions(file, header))
    load = functools.partial(read_geometry, file, header, offset, len(textures), report)
    mesh = Mesh(name, load, faces, _slots(header, textures))
    if not (faces or header.element("edge").length):
        mesh.point_slot = 0
    if options.weld:
        mesh = mesh.changed(functools.partial(welded, report=report))
    node = Node(name, transform=Transform(tuple(offset.tolist())), mesh=mesh)
    return Scene(
        [node], textures=textures, files=[path], sources={path: file}, references=list(named.paths)
    )


def describe(path: Path, options: ReadOptions) -> Json:
    header = read_header(file := SourceFile(path))
    return {
        **(open_splats(file, header).description() if holds_splats(header) else {}),
        "encoding": header.encoding,
        "comments": header.comments,
        "properties": [f"{e.name} {prop.name}" for e in header.elements for prop in e.properties],
    }


def _checked_face_count(header: Header, file_size: int) -> int:
    """Refuse what is too large or cannot be there. Only loading tells which faces are polygons."""
    vertices, faces = header.element("vertex"), header.element("face").length
    if not vertices.length:
        raise UserError("the file has no vertices.")
    if not (POSITION in scalar_groups(vertices) or holds_splats(header)):
        raise UserError("its vertices have no x, y and z properties.")
    if vertices.length > limits.MESH_VERTICES or faces > limits.MESH_TRIANGLES:
        raise UserError(
            f"it has {faces:,} faces and {vertices.length:,} vertices; the limits are "
            f"{limits.MESH_TRIANGLES:,} and {limits.MESH_VERTICES:,}."
        )
    least = header.size + sum(
        element.length * ((prop.size_type or prop.type).itemsize if header.byte_order else 1)
        for element in header.elements
        for prop in element.properties
    )
    if least > file_size:
        raise UserError(
            f"the header promises at least {least:,} bytes, and the file has {file_size:,}. "
            "The download may be incomplete."
        )
    if header.element("tristrips").length and not faces:
        return 2 * vertices.length  # as on any closed surface
    return faces


def _first_positions(file: SourceFile, header: Header) -> Array:
    """The first that are finite. Depth cameras may begin with many that are not, or are zero."""
    body, vertices = open_body(file, header), header.element("vertex")
    for element in header.elements[: header.elements.index(vertices)]:
        all(read_chunks(body, element))
    axes = scalar_groups(vertices)[POSITION]
    for chunk in read_chunks(body, vertices):
        rows = np.column_stack([chunk.values[axis] for axis in axes])
        with np.errstate(invalid="ignore"):
            rows = rows[(np.abs(rows.astype(float)) < 3e38).all(axis=1) & rows.any(axis=1)]
        if len(rows):
            return np.array(rows[:_SAMPLE], float)
    return np.zeros((1, 3))


def texture_files(
    header: Header, path: Path, named: NamedFiles, report: Report
) -> list[Path | None]:
    """Return the image of each texture number."""
    if CORNER_UVS not in header.element("face").names and UV not in scalar_groups(
        header.element("vertex")
    ):
        return []
    names = [
        comment[len(_TEXTURE_COMMENT) :].strip(' "').replace("<this>", path.stem)
        for comment in header.comments
        if comment.lower().startswith(_TEXTURE_COMMENT)
    ]
    return [texture_file(name, path.parent, named, report) for name in names]


def _slots(header: Header, textures: list[Texture]) -> tuple[Slot, ...]:
    """Colours do not tint a texture: in a scan, both are pictures of the same surface."""
    if textures:
        return tuple(
            Slot(Material(Path(image.name).stem, _textured(number)))
            for number, (image, _) in enumerate(textures)
            if image
        )
    elements = (header.element("vertex"), header.element("face"))
    lists = {prop.name for prop in elements[1].properties if prop.size_type and elements[1].length}
    if CORNER_COLORS in lists or any(e.length and COLOR in scalar_groups(e) for e in elements):
        return (vertex_color_slot(),)
    return ()


def _textured(texture: int) -> Json:
    factors = {"metallicFactor": 0.0, "baseColorTexture": {"index": texture, "texCoord": 0}}
    return plain_definition(factors, double_sided=True)
