"""One content of a tile as a scene, in the tileset's coordinates. Its magic tells its format."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...common.arrays import Array
from ...common.errors import Report, UserError
from ...common.named_files import NamedFiles
from ...common.options import ReadOptions
from ...common.records import Record, clean_text
from ...model.geometry import Attribute, Geometry
from ...model.passes.recentre import move
from ...model.scene import TRANSFORM_PATHS, Node, Scene
from ...model.transform import Y_UP_TO_Z_UP, Transform, decompose, is_sheared
from ..gltf.feature_values import ids_in, with_values
from ..gltf.reader import read_container, rtc_centre
from .batch_table import BatchTable
from .feature_table import BATCH_ID, FeatureTable, Tile, open_tile
from .gltf_1 import open_model
from .instances import instantiate
from .payloads import Payload, locate, on_disk
from .points import read_points
from .tileset import Content

MAX_COMPOSITE_DEPTH = 16
_COMPOSITE_HEADER = 16
_X_UP_TO_Z_UP = np.array([[0.0, 0, -1, 0], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
# The glTF reader has turned the model as though Y were up.
_UP_AXES = {"X": _X_UP_TO_Z_UP @ Y_UP_TO_Z_UP.T, "Z": Y_UP_TO_Z_UP.T}


def inner_tiles(payload: Payload, depth: int = 0) -> list[Payload]:
    """The tiles in a cmpt. Any other is its own."""
    if payload[:4] != b"cmpt":
        return [payload]
    if depth >= MAX_COMPOSITE_DEPTH:
        raise UserError(f"its composites are nested more than {MAX_COMPOSITE_DEPTH} deep.")
    size, count = payload.header("2I")
    payload, at, found = payload.part(0, size, "the tile"), _COMPOSITE_HEADER, []
    for number in range(count):
        name = f"inner tile {number}"
        size = int.from_bytes(payload.part(at + 8, 4, name)[:], "little")
        if size < _COMPOSITE_HEADER:
            raise UserError(f"{name} is shorter than a header.")
        found += inner_tiles(payload.part(at, size, name), depth + 1)
        at += size
    return found


class ContentReader:
    def __init__(self, named: NamedFiles, options: ReadOptions, report: Report) -> None:
        self.named, self.options, self.report = named, options, report
        self._parts = functools.lru_cache(maxsize=1)(lambda whole: inner_tiles(whole.unzipped()))

    def readers(self, content: Content) -> list[Callable[[], Scene]]:
        """One for each tile in it."""
        numbers = range(len(self._parts(content.payload)))
        return [functools.partial(self._read, content, number) for number in numbers]

    def _read(self, content: Content, number: int) -> Scene:
        payload = self._parts(content.payload)[number]
        if (magic := payload[:4]) in (b"b3dm", b"i3dm", b"pnts"):
            scene = self._tile(magic, payload, content)
        elif magic in (b"vctr", b"geom", b"voxl"):
            raise UserError(f"{magic.decode()} tiles are not part of 3D Tiles 1.1.")
        else:
            scene = self._model(payload, content.up_axis)
        scene.sources = on_disk([payload, *scene.sources.values()])
        scene.files = list(scene.sources)
        _place(scene, content.matrix, clean_text(payload.path.stem))
        return scene

    def _tile(self, magic: bytes, payload: Payload, content: Content) -> Scene:
        tile = open_tile(payload)
        if magic == b"pnts":
            return read_points(tile, clean_text(payload.path.stem), self.report)
        if magic == b"b3dm":
            scene = self._model(tile.body, content.up_axis)
            move(scene, Transform.of(tile.features.centre()).matrix())
            if table := tile.batch_table:
                _change_meshes(scene, self._look_up(table, tile.features))
            return scene
        is_embedded = payload.header("6I")[-1]
        scene = self._model(
            tile.body if is_embedded else linked_model(tile, self.named), content.up_axis
        )
        instantiate(scene, tile.features, content.matrix, bool(tile.batch_table))
        copies = scene.nodes[0].instances if scene.nodes else None
        if tile.batch_table and copies:
            ids = np.unique(copies.attributes[BATCH_ID]).tolist()
            columns = tile.batch_table.columns(ids[-1] + 1, self.report)
            _change_meshes(scene, functools.partial(with_values, columns=columns, ids=ids))
        return scene

    def _look_up(self, table: BatchTable, features: FeatureTable) -> Callable[[Geometry], Geometry]:
        """Return what gives each mesh of a b3dm the values of the features that it has."""
        columns = functools.cache(functools.partial(table.columns, report=self.report))

        def look_up(geometry: Geometry) -> Geometry:
            ids = ids_in(geometry, BATCH_ID) or [0]  # a tile of one feature may leave them out
            count = features.count_of("BATCH_LENGTH") if "BATCH_LENGTH" in features else ids[-1] + 1
            return with_values(geometry, columns(count), ids)

        return look_up

    def _model(self, payload: Payload, up_axis: str) -> Scene:
        container = open_model(payload, self.report)
        _rename_batch_ids(container.root)
        scene = read_container(container, self.named, self.options, self.report)
        if up_axis in _UP_AXES:
            centre = Transform(rtc_centre(container.root)).matrix()
            move(scene, centre @ _UP_AXES[up_axis] @ np.linalg.inv(centre))
        _change_meshes(scene, _with_whole_ids)
        return scene


def _rename_batch_ids(root: Record) -> None:
    """Give the attribute of feature ids the underscore that it lacks in early tiles."""
    for mesh in root.children("meshes", "mesh"):
        for primitive in mesh.children("primitives", f"{mesh.where}, primitive"):
            if "BATCHID" in (attributes := primitive.child("attributes").data):
                attributes.setdefault(BATCH_ID, attributes.pop("BATCHID"))


def _change_meshes(scene: Scene, change: Callable[[Geometry], Geometry]) -> None:
    for mesh, users in scene.users().items():
        changed = mesh.changed(change)
        for node in users:
            node.mesh = changed


def linked_model(tile: Tile, named: NamedFiles) -> Payload:
    uri = clean_text(tile.body[:].decode(errors="replace")).strip()
    found = locate(uri, tile.body.file, "its model")
    if not isinstance(found, Path):
        return found.unzipped()
    named.check(found)
    try:
        return Payload(named.open(found)).unzipped()
    except FileNotFoundError:
        raise UserError(f"its model {found.name!r} is missing.") from None


def _with_whole_ids(geometry: Geometry) -> Geometry:
    """glTF has no 32-bit integers for vertices, so feature ids often come as floats."""
    for name, attribute in geometry.attributes.items():
        if attribute.kind == "FLOAT" and name.startswith((BATCH_ID, "_FEATURE_ID_")):
            ids = np.rint(attribute.values().clip(-1, 2**30)).astype(np.int32)
            geometry.attributes[name] = Attribute("INT", attribute.domain, ids)
    return geometry


def _place(scene: Scene, matrix: Array, name: str) -> None:
    """Apply a tile's transform: in the scene's own roots if they can hold it, else above them."""
    roots = [node for node in scene.nodes if not node.parent]
    if not roots or np.array_equal(matrix, np.eye(4)):
        return
    placed = matrix @ np.array([root.transform.matrix() for root in roots])
    if not (is_sheared(placed).any() or scene.animated(*TRANSFORM_PATHS).intersection(roots)):
        for root, *parts in zip(roots, *decompose(placed), strict=True):
            root.transform = Transform.of(*parts)
        return
    parents: list[Node] = []
    for factor in _unsheared_factors(matrix):
        parent = parents[-1] if parents else None
        parents.append(Node(name, parent, Transform.of(*decompose(factor))))
    for root in roots:
        root.parent = parents[-1]
    scene.nodes[:0] = parents


def _unsheared_factors(matrix: Array) -> list[Array]:
    """An object cannot be sheared, but a turned child of a stretched one is."""
    if not is_sheared(matrix):
        return [matrix]
    left, sizes, right = np.linalg.svd(matrix[:3, :3])
    outer, inner = matrix.copy(), np.eye(4)
    outer[:3, :3], inner[:3, :3] = left * sizes, right
    return [outer, inner]
