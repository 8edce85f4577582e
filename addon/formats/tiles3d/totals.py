"""What a tileset's finest tiles hold, from their headers."""

from pathlib import Path

from ...common.errors import Report, UserError
from ...common.sources import SourceFile
from ...common.totals import Totals, sum_quickly
from ..gltf.binary.container import open_container
from ..gltf.totals import count_container
from .contents import inner_tiles, linked_model
from .feature_table import open_tile
from .payloads import Payload
from .tileset import Content, Place, Walk, parse_tileset

_MODELS = (".glb", ".gltf", ".b3dm", ".i3dm", ".pnts", ".cmpt")


class _QuickWalk(Walk):
    """It believes a content's name, since looking inside may mean unzipping all of it."""

    def _content(self, uri: str, place: Place) -> list[Content]:
        if not uri.lower().endswith(_MODELS):
            return super()._content(uri, place)
        payload = self._open(uri, place.tilesets[-1])
        return [] if payload is None else [Content(payload, place.matrix)]


def count(path: Path) -> Totals:
    payload = Payload(SourceFile(path))
    if not (document := parse_tileset(payload)):
        return _count_content(payload)
    contents = _QuickWalk(path.parent, Report()).finest(document, payload.file)
    return sum_quickly([content.payload for content in contents], _count_or_leave_out)


def _count_or_leave_out(payload: Payload) -> Totals:
    try:
        return _count_content(payload)
    except (OSError, UserError):
        return Totals()


def _count_content(payload: Payload) -> Totals:
    return sum(map(_count_tile, inner_tiles(payload.unzipped())), Totals())


def _count_tile(payload: Payload) -> Totals:
    if (magic := payload[:4]) not in (b"b3dm", b"i3dm", b"pnts"):
        return count_container(open_container(payload))
    tile = open_tile(payload)
    if magic == b"pnts":
        return Totals.of_mesh(0, tile.features.count_of("POINTS_LENGTH"))
    if magic == b"b3dm":
        return count_container(open_container(tile.body))
    is_embedded = payload.header("6I")[-1]
    model = count_container(open_container(tile.body if is_embedded else linked_model(tile)))
    return model.instanced(tile.features.count_of("INSTANCES_LENGTH"))
