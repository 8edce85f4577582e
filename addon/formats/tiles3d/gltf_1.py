"""Rewrite the binary glTF 1.0 of an old tile as the glTF 2.0 document that draws the same.

The two differ mostly in that 1.0 names its parts, where 2.0 numbers them.
"""

import struct

from ...common.errors import Report, UserError
from ...common.records import Json, Record
from ..gltf.binary.container import Container, open_container
from ..gltf.extensions import techniques
from .payloads import Payload

_HEADER = struct.Struct("<4s4I")
_BINARY = "KHR_binary_glTF"
_BINARY_BUFFERS = ("binary_glTF", _BINARY)
_SEMANTICS = {"TEXCOORD": "TEXCOORD_0", "COLOR": "COLOR_0"}
_QUANTIZED = "WEB3D_quantized_attributes"
_FLOAT, _BLEND, _CULL_FACE = 5126, 3042, 2884


def open_model(payload: Payload, report: Report) -> Container:
    """Open a tile's glTF, of either version."""
    if payload[:8] != b"glTF\1\0\0\0":
        return open_container(payload)
    _, _, length, text_size, _ = _HEADER.unpack(payload.part(0, _HEADER.size, "the glTF")[:])
    text = payload.part(0, length, "the glTF").part(_HEADER.size, text_size, "the glTF's JSON")
    root = Record.parse(text[:].rstrip(b"\0 "), "the glTF document")
    if _QUANTIZED in root.texts("extensionsUsed"):
        raise UserError(f"the file requires {_QUANTIZED}, which this importer cannot read.")
    for feature in ("animations", "skins"):
        if root.data.get(feature):
            report.skip(f"{feature} of glTF 1.0")
    binary = slice(_HEADER.size + text_size, length)
    document = _Upgrade(root).document(binary.stop - binary.start)
    return Container(payload, Record(document, root.where), binary)


class _Upgrade:
    def __init__(self, root: Record) -> None:
        self._root = root
        self._numbers: dict[str, dict[str, int]] = {}
        self._views: list[Json] = []
        self._view_numbers: dict[tuple[int, int], int] = {}
        self._meshes: dict[tuple[str, ...], int] = {}

    def document(self, binary_size: int) -> Json:
        root = self._root
        external = [n for n in root.child("buffers").data if n not in _BINARY_BUFFERS]
        self._numbers["buffers"] = dict.fromkeys(_BINARY_BUFFERS, 0)
        self._numbers["buffers"] |= {name: number for number, name in enumerate(external, 1)}
        self._plain_views = [
            _only(view, "byteOffset", "byteLength") | self._links(view, buffer="buffers")
            for view in self._all("bufferViews")
        ]
        nodes = [self._node(name) for name in root.child("nodes").data]
        accessors = [self._accessor(accessor) for accessor in self._all("accessors")]
        meshes = [self._mesh(names, accessors) for names in self._meshes]
        scenes = [{"nodes": self._listed(scene, "nodes", "nodes")} for scene in self._all("scenes")]
        centre = root.extension("CESIUM_RTC")
        return {
            "asset": {"version": "2.0"} | _only(root.child("asset"), "copyright"),
            "extensionsUsed": [techniques.NAME, *["CESIUM_RTC"] * bool(centre)],
            "extensions": {"CESIUM_RTC": centre and centre.data},
            "buffers": [{"byteLength": binary_size}]
            + [_only(root.child("buffers").child(name), "uri", "byteLength") for name in external],
            "images": [self._image(image) for image in self._all("images")],
            "samplers": [sampler.data for sampler in self._all("samplers")],
            "textures": [
                self._links(texture, source="images", sampler="samplers")
                for texture in self._all("textures")
            ],
            "materials": [self._material(name) for name in root.child("materials").data],
            "bufferViews": self._views,
            "accessors": accessors,
            "meshes": meshes,
            "nodes": nodes,
            "scenes": scenes,
            **self._links(root, scene="scenes"),
        }

    def _all(self, kind: str) -> list[Record]:
        named = self._root.child(kind)
        return [named.child(name) for name in named.data]

    def _number(self, kind: str, name: object, owner: Record) -> int:
        if kind not in self._numbers:
            self._numbers[kind] = {key: n for n, key in enumerate(self._root.child(kind).data)}
        if not isinstance(name, str) or name not in self._numbers[kind]:
            owner.fail(f"it refers to {str(name)[:40]!r}, which is not among the {kind}.")
        return self._numbers[kind][name]

    def _links(self, record: Record, **kinds: str) -> Json:
        """Return those of the record's references that it has, as numbers."""
        present = (key for key in kinds if key in record)
        return {key: self._number(kinds[key], record.data[key], record) for key in present}

    def _listed(self, record: Record, key: str, kind: str) -> list[int]:
        return [self._number(kind, name, record) for name in record.texts(key)]

    def _view(self, owner: Record, stride: int = 0) -> int:
        """Return the number of a view. The stride is an accessor's in 1.0, and a view's in 2.0."""
        key = self._number("bufferViews", owner.data.get("bufferView"), owner), stride
        if key not in self._view_numbers:
            self._view_numbers[key] = len(self._views)
            self._views.append(self._plain_views[key[0]] | {"byteStride": stride or None})
        return self._view_numbers[key]

    def _accessor(self, record: Record) -> Json:
        view = self._view(record, record.integer("byteStride", 0))
        return _only(record, "byteOffset", "componentType", "count", "type") | {"bufferView": view}

    def _image(self, record: Record) -> Json:
        if embedded := record.extension(_BINARY):
            return _only(record, "name") | {"bufferView": self._view(embedded)}
        return _only(record, "name", "uri")

    def _node(self, name: str) -> Json:
        record = self._root.child("nodes").child(name)
        node = {"name": name} | _only(record, "name", "matrix", "translation", "rotation", "scale")
        if self._listed(record, "meshes", "meshes"):  # which in 2.0 must be one mesh
            node["mesh"] = self._meshes.setdefault(tuple(record.texts("meshes")), len(self._meshes))
        return node | {"children": self._listed(record, "children", "nodes")}

    def _mesh(self, names: tuple[str, ...], accessors: list[Json]) -> Json:
        meshes, primitives = [self._root.child("meshes").child(name) for name in names], []
        for record in (p for mesh in meshes for p in mesh.children("primitives", mesh.where)):
            attributes = {
                _SEMANTICS.get(semantic, semantic): self._number("accessors", name, record)
                for semantic, name in record.child("attributes").data.items()
                if not semantic.startswith(("JOINT", "WEIGHT"))
            }
            if "COLOR_0" in attributes:
                colors = accessors[attributes["COLOR_0"]]
                colors["normalized"] = colors.get("componentType") != _FLOAT
            links = self._links(record, indices="accessors", material="materials")
            primitives.append(_only(record, "mode") | links | {"attributes": attributes})
        return {"name": meshes[0].text("name", names[0]), "primitives": primitives}

    def _material(self, name: str) -> Json:
        record = self._root.child("materials").child(name)
        technique = self._root.child("techniques").child(record.text("technique"))
        parameters, common = technique.child("parameters"), record.extension(techniques.COMMON)
        values = {key: parameters.child(key).data.get("value") for key in parameters.data}
        values |= (common or record).child("values").data
        for key, value in values.items():
            if isinstance(value, str) and value in self._root.child("textures"):
                values[key] = {"index": self._number("textures", value, record)}
        enabled = technique.child("states").numbers("enable", None, ())
        flags = {"doubleSided": _CULL_FACE not in enabled, "transparent": _BLEND in enabled}
        flags |= _only(common, *flags) if common else {}
        extension = {techniques.NAME: flags | {"values": values}}
        return {"name": record.text("name", name), "extensions": extension}


def _only(record: Record, *keys: str) -> Json:
    return {key: record.data[key] for key in keys if key in record}
