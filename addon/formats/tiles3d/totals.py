"""What a tileset's finest tiles hold, from their headers."""

import functools
from pathlib import Path, PurePath

from ...common.errors import Report, UserError
from ...common.named_files import NamedFiles
from ...common.totals import Totals, sum_quickly
from ..gltf.totals import count_container
from ..registry import GLTF, TILE, format_named
from .archives import TileFiles
from .contents import inner_tiles, linked_model
from .feature_table import open_tile
from .gltf_1 import open_model
from .payloads import Payload
from .tileset import Content, Place, Walk, parse_tileset


class _QuickWalk(Walk):
    """It believes a content's name, since looking inside may mean unzipping all of it."""

    def _content(self, uri: str, place: Place) -> list[Content]:
        if format_named(PurePath(uri)) not in (GLTF, TILE):
            return super()._content(uri, place)
        payload = self._open(uri, place.tilesets[-1])
        return [] if payload is None else [Content(payload, place.matrix)]


def count(path: Path) -> Totals:
    named = TileFiles([path])
    payload = Payload(named.open_content(path))
    if not (document := parse_tileset(payload)):
        return _count_content(payload, named)
    contents = _QuickWalk(path.parent, named, Report()).finest(document, payload.file)
    count_one = functools.partial(_count_or_leave_out, named=named)
    return sum_quickly([content.payload for content in contents], count_one)


def _count_or_leave_out(payload: Payload, named: NamedFiles) -> Totals:
    try:
        return _count_content(payload, named)
    except (OSError, UserError):
        return Totals()


def _count_content(payload: Payload, named: NamedFiles) -> Totals:
    return sum((_count_tile(tile, named) for tile in inner_tiles(payload.unzipped())), Totals())


def _count_tile(payload: Payload, named: NamedFiles) -> Totals:
    if (magic := payload[:4]) not in (b"b3dm", b"i3dm", b"pnts"):
        return count_container(open_model(payload, Report()), named)
    tile = open_tile(payload)
    if magic == b"pnts":
        return Totals.of_mesh(0, tile.features.count_of("POINTS_LENGTH"))
    if magic == b"b3dm":
        return count_container(open_model(tile.body, Report()), named)
    is_embedded = payload.header("6I")[-1]
    body = tile.body if is_embedded else linked_model(tile, named)
    model = count_container(open_model(body, Report()), named)
    return model.instanced(tile.features.count_of("INSTANCES_LENGTH"))
