"""Blender's materials in glTF's terms, by way of Blender's own exporter and its public operator."""

import functools
import shutil
import tempfile
import weakref
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import bpy

from ...common.errors import Report
from ...common.named_files import NamedFiles
from ...common.records import Json, Record
from ...formats.gltf import ktx2
from ...formats.gltf.images import checked_image, image_bytes, image_name
from ...formats.gltf.material_document import read_materials
from ...formats.gltf.materials import copied, plain_definition, textures_of
from ...formats.gltf.primitives import set_name
from ...model.names import is_numbered_from
from ...model.scene import Image, Material, Texture
from ..data.custom_properties import extras_of
from ..data.gltf.material_digests import Digests, image_path
from ..data.gltf.material_origins import unedited_source
from ..data.scratch_scenes import scratch_scene
from .material_copies import MaterialCopies, tiled_nodes
from .material_rewiring import rewired
from .shader_graph import Coordinates, Socket, coordinates_of, nodes_in
from .surfaces import complete_surface

_DEFAULT = "Meshopt glTF default"  # on a stub, the layer that a node without a name reads
_MAX_UV_MAPS = 8


class _Layers(NamedTuple):
    """The names of those that a material reads. An empty name is a mesh's default."""

    uv_maps: list[str]
    colors: list[str]


class _Folder:
    """A temporary one that lasts for as long as any image needs it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="meshopt-gltf-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def define_materials(
    materials: dict[bpy.types.Material, Material],
    textures: list[Texture],
    report: Report,
    custom_properties: bool = False,
) -> list[str]:
    """Give each its definition, add its textures to `textures`, and return what glTF cannot hold.

    The exporter switches the window's scene, so what was evaluated before is no longer valid.
    """
    reused = _Unedited(textures)
    edited = {s: material for s, material in materials.items() if not reused.define(s, material)}
    with closing(MaterialCopies()) as copies, tempfile.TemporaryDirectory() as folder:
        translated: dict[bpy.types.Material, Material] = {}
        lacking = defaultdict[Material, list[str]](list)
        for source, material in edited.items():
            plain, lacking[material] = rewired(source, lambda each: copies.copy(each)[0])
            if len({(c.uv_map, c.matrix.tobytes()) for c in _tilings(plain)}) > 1:
                lacking[material].append("the UVs of a second UDIM image")
            translated |= _by_tile(plain, material, copies, Path(folder)) or {plain: material}
        _define_anew(translated, textures, report)
        for source, material in translated.items():
            lacking[material] += complete_surface(source, material)
        for path in copies.missing_files:
            report.note("Missing textures", path.name)
    for source, material in materials.items():
        for defined in (material, *material.tiles.values()):
            defined.definition["extras"] = extras_of(source, custom_properties)
    return [f"{part} of material {m.name}" for m in edited.values() for part in lacking[m]]


def _tilings(source: bpy.types.Material) -> list[Coordinates]:
    return [coordinates_of(Socket(node.outputs[0])) for node in tiled_nodes(source)]


def _by_tile(
    source: bpy.types.Material, material: Material, copies: MaterialCopies, folder: Path
) -> dict[bpy.types.Material, Material]:
    """Return a copy for each UDIM tile that the material has. It stands for the first itself."""
    if not (nodes := tiled_nodes(source)):
        return {}
    first, *others = sorted({tile.number for node in nodes for tile in node.image.tiles})
    material.tiles = {first: material} | {n: Material(f"{material.name} {n}") for n in others}
    material.tiled_by, material.tile_mapping, *_ = _tilings(source)[0]
    return {copies.for_tile(source, n, folder): tile for n, tile in material.tiles.items()}


class _Unedited:
    """Materials that are as an import made them go back as they came, with their images' bytes."""

    def __init__(self, textures: list[Texture]) -> None:
        self._textures, self._digests = textures, Digests()
        self._images: dict[int, Image] = {}  # by checksum
        self._seen: set[bpy.types.Image] = set()

    def define(self, source: bpy.types.Material, material: Material) -> bool:
        if not (given := unedited_source(source, self._digests)):
            return False
        for node in nodes_in(source.node_tree):
            self._add_image(getattr(node, "image", None))
        if not self._images.keys() >= set(checksums := given["checksums"]):
            return False
        root = Record(given["document"], "a material")
        (definition,), added = read_materials(
            root, lambda number, _: self._images[checksums[number]]
        )
        for _, info in textures_of(definition):
            info["index"] += len(self._textures)
        self._textures += added
        material.definition = definition
        material.colored, material.attributes = given["colored"], given["attributes"]
        if is_numbered_from(source.name, name := root.data["materials"][0]["name"]):
            material.name = name
        return True

    def _add_image(self, image: bpy.types.Image | None) -> None:
        if image and image not in self._seen:
            self._seen.add(image)
            if image.packed_file:
                data = ktx2.original(image.packed_file.data)
                self._images.setdefault(zlib.crc32(data), Image(image.name, lambda: data))


def _define_anew(
    materials: dict[bpy.types.Material, Material], textures: list[Texture], report: Report
) -> None:
    if not materials:
        return
    if "gltf" not in dir(bpy.ops.export_scene):
        report.warn("Materials are plain colours, because Blender's own glTF add-on is disabled.")
        for source, material in materials.items():
            material.definition = _plain(source)
        return
    try:
        _define_by_stock(materials, textures, report)
    except RuntimeError as error:
        if len(materials) > 1:
            pairs = list(materials.items())
            for half in (pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]):
                _define_anew(dict(half), textures, report)
            return
        ((source, material),) = materials.items()
        material.definition = _plain(source)
        reason = [line for line in str(error).splitlines() if line and line[:8] != "Location"][-1]
        report.warn(
            f"Material {material.name!r} is a plain colour, because Blender's own glTF exporter "
            f"failed: {reason}"
        )


def _plain(source: bpy.types.Material) -> Json:
    values = {"Base Color": source.diffuse_color, "Metallic": source.metallic}
    values["Roughness"] = source.roughness
    shaders = (node for node in nodes_in(source.node_tree) if node.type == "BSDF_PRINCIPLED")
    if shader := next(shaders, None):
        values = {name: shader.inputs[name].default_value for name in values}  # type: ignore[attr-defined]
    color, metallic, roughness = values.values()
    factors = {"baseColorFactor": [min(part, 1.0) for part in color]}  # type: ignore[attr-defined]
    others = {"metallicFactor": metallic, "roughnessFactor": roughness}
    return plain_definition(factors | others, not source.use_backface_culling)


def _define_by_stock(
    materials: dict[bpy.types.Material, Material], textures: list[Texture], report: Report
) -> None:
    folder, layers = _Folder(), {source: _layers_read(source) for source in materials}
    with _stubs(layers) as stubs:
        root = _export(folder.path / "materials.gltf")
    files = defaultdict(list)
    for image in bpy.data.images:
        if image.source == "FILE" and not image.packed_file:
            files[image_path(image).stem].append(image_path(image))

    def image_of(_: int, record: Record) -> Image:
        name = image_name(record)
        return Image(name, functools.partial(_load, record, folder, files[name], report))

    definitions, added = read_materials(root, image_of)
    nodes = {node["name"]: node for node in root.data["nodes"]}
    for source, material in materials.items():
        (primitive,) = root.data["meshes"][nodes[stubs[source]]["mesh"]]["primitives"]
        material.definition = copied(definitions[primitive["material"]])
        for _, info in textures_of(material.definition):
            info["index"] += len(textures)
        uv_maps = layers[source].uv_maps
        material.attributes = {set_name("UVMap", n): name for n, name in enumerate(uv_maps)}
    textures += added


def _layers_read(source: bpy.types.Material) -> _Layers:
    uv_maps, colors = {"": None}, dict[str, None]()
    for node in nodes_in(source.node_tree):
        if not any(socket.is_linked for socket in node.outputs):
            continue
        if isinstance(node, bpy.types.ShaderNodeUVMap):
            uv_maps[node.uv_map] = None
        elif isinstance(node, bpy.types.ShaderNodeVertexColor):
            colors[node.layer_name] = None
        elif isinstance(node, bpy.types.ShaderNodeAttribute) and node.attribute_type == "GEOMETRY":
            (uv_maps if node.outputs["Vector"].is_linked else colors)[node.attribute_name] = None
    return _Layers(list(uv_maps)[:_MAX_UV_MAPS], list(colors))


@contextmanager
def _stubs(layers: dict[bpy.types.Material, _Layers]) -> Iterator[dict[bpy.types.Material, str]]:
    """A scratch scene with a triangle for each material. Yields their objects' names."""
    window = bpy.context.window
    shown = (window.scene, window.view_layer) if window else None
    made: list[bpy.types.ID] = []
    with scratch_scene() as scene:
        try:
            names = {}
            for number, (source, read) in enumerate(layers.items()):
                made.append(mesh := bpy.data.meshes.new(f"Meshopt glTF stub {number:06}"))
                made.append(obj := bpy.data.objects.new(mesh.name, mesh))
                _fill_stub(mesh, source, read)
                scene.collection.objects.link(obj)
                names[source] = obj.name
            yield names
        finally:
            if shown:
                window.scene, window.view_layer = shown
            bpy.data.batch_remove(made)


def _fill_stub(mesh: bpy.types.Mesh, source: bpy.types.Material, layers: _Layers) -> None:
    mesh.from_pydata([(0, 0, 0), (1, 0, 0), (0, 1, 0)], [], [(0, 1, 2)])
    mesh.materials.append(source)
    for name in layers.uv_maps:
        mesh.uv_layers.new(name=name or _DEFAULT)
    for name in layers.colors:
        mesh.color_attributes.new(name or f"{_DEFAULT} colour", "FLOAT_COLOR", "POINT")
    if layers.colors:
        mesh.color_attributes.render_color_index = mesh.color_attributes.active_color_index = 0


def _export(path: Path) -> Record:
    bpy.ops.export_scene.gltf(
        filepath=str(path),
        export_format="GLTF_SEPARATE",
        use_active_scene=True,
        export_current_frame=True,
        export_animations=False,
    )
    return Record.parse(path.read_bytes(), "the exported materials")


def _load(
    record: Record, folder: _Folder, files: list[Path], report: Report
) -> bytes | Path | None:
    """The one of the user's `files` that the exporter copied unchanged, or else what it wrote."""
    data = image_bytes(
        checked_image(record, None, folder.path, NamedFiles((), [folder.path]), report)
    )
    same = (path for path in files if data and image_bytes(path) == data)
    return next(same, data and ktx2.original(data))
