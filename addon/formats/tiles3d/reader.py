"""From a tileset to one scene of its finest tiles."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...common.errors import Report, UserError
from ...common.options import ReadOptions
from ...common.records import Json
from ...common.scratch import Scratch
from ...model.geometry import POSITION, Attribute, Geometry
from ...model.scene import Scene
from .. import gltf
from ..combine import Combination, combine
from .archives import TileFiles
from .contents import ContentReader
from .payloads import Payload, on_disk
from .tileset import Content, Walk, is_plain_gltf, parse_tileset


def read(
    path: Path,
    options: ReadOptions = ReadOptions(),  # noqa: B008 - frozen
    report: Report | None = None,
    scratch: Scratch | None = None,
) -> Scene:
    """Read a tileset, or one tile by itself. A tile that cannot be read is left out."""
    report = Report() if report is None else report
    named = TileFiles([path], options.allowed_folders)
    payload, reader = Payload(named.open_content(path)), ContentReader(named, options, report)
    if document := parse_tileset(payload):
        walk, combination = Walk(path.parent, named, report), Combination()
        for content in walk.finest(document, payload.file):
            _add_or_leave_out(combination, reader, content, walk)
        if walk.faults and not combination.scene.nodes:
            raise UserError(f"none of its tiles can be read. {walk.faults[0]}")
        scene = combination.scene
        scene.sources = on_disk(walk.opened.values()) | scene.sources
    elif is_plain_gltf(payload):
        return gltf.read(path, options, report, scratch)
    else:
        scene = combine(reader.readers(Content(payload, np.eye(4))))
    scene.files, scene.references = list(scene.sources), list(named.paths)
    return scene


def describe(path: Path, options: ReadOptions) -> Json:
    named = TileFiles([path], options.allowed_folders)
    payload = Payload(named.open_content(path))
    if not (document := parse_tileset(payload)):
        return gltf.describe(path, options) if is_plain_gltf(payload) else {}
    walk = Walk(path.parent, named, Report())
    return {
        "tileset_version": document.child("asset").text("version"),
        "extensions": document.texts("extensionsUsed"),
        "tiles": len(walk.finest(document, payload.file)),
    }


def _add_or_leave_out(
    combination: Combination, reader: ContentReader, content: Content, walk: Walk
) -> None:
    path, parts = content.payload.path, []
    with walk.leaving_out(path):
        parts = reader.readers(content)
    for part in parts:
        with walk.leaving_out(path):
            for mesh in combination.add(part).users():
                mesh.load = functools.partial(_load_or_leave_out, mesh.load, path, walk)


def _load_or_leave_out(load: Callable[[], Geometry], path: Path, walk: Walk) -> Geometry:
    """Some damage shows only when a mesh is decoded. Its object then stays, empty."""
    with walk.leaving_out(path):
        return load()
    nowhere = Attribute("FLOAT_VECTOR", "POINT", np.empty((0, 3), np.float32))
    return Geometry({POSITION: nowhere}, np.empty(0, np.int32))
