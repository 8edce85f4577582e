"""Walk a tileset, and find the contents that make up its finest detail."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...common import files
from ...common.arrays import Array
from ...common.errors import Report, UserError, errors_name_file
from ...common.records import Record, clean_text
from ...common.sources import SourceChanged, SourceFile
from .archives import TileFiles
from .implicit import Cell, Tiling
from .payloads import Payload, locate, uri_of

MAX_DEPTH = 128

# Each tile that is looked at costs a step, and each file earns some when it is first opened. So a
# few small files cannot describe billions of tiles by repeating each other, or by naming none.
_FREE_STEPS = 10_000
_STEPS_PER_FILE = 64

_BINARY = (b"glTF", b"b3dm", b"i3dm", b"pnts", b"cmpt", b"vctr", b"geom", b"voxl")
_IMPLICIT, _MULTIPLE = "3DTILES_implicit_tiling", "3DTILES_multiple_contents"
_SUPPORTED = {
    *(_IMPLICIT, _MULTIPLE, "3DTILES_content_gltf", "3DTILES_metadata"),
    *("3DTILES_bounding_volume_S2", "3DTILES_batch_table_hierarchy", "3DTILES_ellipsoid"),
    "MAXAR_content_3tz",
    "3DTILES_draco_point_compression",  # the tiles that use it say so themselves
}


class Content(NamedTuple):
    payload: Payload  # as it is stored, which may be gzipped
    matrix: Array  # to the coordinates of the whole tileset
    up_axis: str = "Y"  # of its glTF


class Place(NamedTuple):
    """What a tile inherits."""

    tilesets: tuple[SourceFile, ...] = ()  # from the outermost to its own
    matrix: Array = np.eye(4)
    adds: bool = False
    up_axis: str = "Y"
    depth: int = 0


def is_plain_gltf(payload: Payload) -> bool:
    """Say whether a file that is no tileset is for the glTF reader: no tile, and not zipped."""
    start = payload[:4]
    return start not in _BINARY[1:] and not start.startswith(b"\x1f\x8b")


def parse_tileset(payload: Payload) -> Record | None:
    """None for content of any other kind."""
    payload = payload.unzipped()
    if (start := payload[:256])[:4] in _BINARY or b"{" not in start:
        return None
    if problem := files.identify_wrong_download(start):
        raise UserError(problem)
    document = Record.parse(payload[:].rstrip(b"\0"), "the document")
    return document if "root" in document or "geometricError" in document else None


class Walk:
    def __init__(self, folder: Path, named: TileFiles, report: Report) -> None:
        """`folder` is the outermost tileset's."""
        self.folder, self.named, self.report = folder, named, report
        self.opened: dict[Path, SourceFile] = {}
        self.faults: list[str] = []
        self._steps = _FREE_STEPS
        self._listings: set[Path] = set()
        self._real_path = functools.cache(lambda file: files.link_target(file.path))

    def finest(self, document: Record, file: SourceFile) -> list[Content]:
        self.opened[file.path] = file
        self._earn(Payload(file), 1)
        return self._tileset(document, file, Place())

    def name(self, path: Path) -> str:
        """With its folders, since the tiles of a site often share a name."""
        inside = path.is_relative_to(self.folder)
        return clean_text((path.relative_to(self.folder) if inside else path).as_posix())

    @contextmanager
    def leaving_out(self, path: Path) -> Iterator[None]:
        """Turn a fault in one tile into a warning."""
        try:
            with errors_name_file(path):
                yield
        except SourceChanged:
            raise
        except UserError as error:
            reason = str(error).removeprefix(f"{path.name}: ")
            self.faults.append(f"{self.name(path)}: {reason}")
            self.report.note(f"Tiles left out ({reason.rstrip('.')})", self.name(path))

    def _tileset(self, document: Record, file: SourceFile, place: Place) -> list[Content]:
        asset = document.child("asset")
        if (version := asset.text("version", "1.0")).partition(".")[0] not in ("0", "1"):
            raise UserError(f"this is 3D Tiles version {version!r}; 1.0 and 1.1 can be read.")
        if unknown := [n for n in document.texts("extensionsRequired") if n not in _SUPPORTED]:
            raise UserError(f"it requires {', '.join(unknown)}, which this importer cannot read.")
        up_axis = asset.text("gltfUpAxis", place.up_axis).upper()
        place = place._replace(tilesets=(*place.tilesets, file), up_axis=up_axis)
        return self._tile(
            Record(document.data.get("root"), f"{self._inside(place)}the root tile"), place
        )

    def _inside(self, place: Place) -> str:
        """How a message begins that is about an external tileset."""
        return f"{self.name(place.tilesets[-1].path)}, " if len(place.tilesets) > 1 else ""

    def _tile(self, tile: Record, place: Place) -> list[Content]:
        place = self._entered(_inherited(tile, place))
        uris = [uri_of(content) for content in _contents(tile)]
        implicit = tile.child("implicitTiling") if "implicitTiling" in tile else None
        if implicit := implicit or tile.extension(_IMPLICIT):
            root = Tiling.of(implicit, uris, place.tilesets[-1], self._subtree).root()
            return self._cell(root, place) if root else []
        below: list[Content] = []
        for child in tile.children("children", f"{self._inside(place)}level {place.depth}, tile"):
            below += self._tile(child, place)
        return self._refined(uris, below, place)

    def _cell(self, cell: Cell, place: Place) -> list[Content]:
        place, below = self._entered(place), []
        for child in cell.children():
            below += self._cell(child, place)
        return self._refined(cell.contents(), below, place)

    def _entered(self, place: Place) -> Place:
        self._spend_step()
        if place.depth >= MAX_DEPTH:
            raise UserError(f"its tiles are nested too deeply: the limit is {MAX_DEPTH} levels.")
        return place._replace(depth=place.depth + 1)

    def _refined(self, uris: list[str], below: list[Content], place: Place) -> list[Content]:
        """A tile that its children replace still shows if there is nothing of them."""
        if below and not place.adds:
            return below
        own: list[Content] = []
        for uri in uris:
            own += self._content(uri, place)
        return own + below

    def _content(self, uri: str, place: Place) -> list[Content]:
        if (payload := self._open(uri, place.tilesets[-1])) is None:
            return []
        document = None
        with self.leaving_out(payload.path):
            if not (document := parse_tileset(payload)):
                return [Content(payload, place.matrix, place.up_axis)]
        if not document:
            return []
        outer = map(self._real_path, place.tilesets)
        if not payload.is_embedded and self._real_path(payload.file) in outer:
            raise UserError(
                f"its tilesets form a cycle: {self.name(payload.path)} includes itself."
            )
        self._earn(payload, 1)
        return self._tileset(document, payload.file, place)

    def _subtree(self, uri: str, holder: SourceFile) -> Payload | None:
        if (payload := self._open(uri, holder)) is None:
            return None
        payload = payload.unzipped()
        self._earn(payload, 8)
        return payload

    def _earn(self, payload: Payload, steps_per_byte: int) -> None:
        """For the tiles that a file lists, the first time that it is met."""
        if payload.path not in self._listings:
            self._listings.add(payload.path)
            self._steps += steps_per_byte * len(payload)

    def _open(self, uri: str, holder: SourceFile) -> Payload | None:
        self._spend_step()
        try:
            path = locate(uri, holder, "a tile")
        except UserError as error:
            self.faults.append(str(error))
            self.report.note("Tiles left out, since only local files are read", uri[:80])
            return None
        if isinstance(path, Payload):
            return path
        path = Path(os.path.normpath(path))
        if path not in self.opened:
            with self.leaving_out(path):
                self.named.check(path)
                try:
                    self.opened[path] = self.named.open_content(path)
                    self._steps += _STEPS_PER_FILE
                except FileNotFoundError:
                    self.faults.append(f"{self.name(path)} is missing.")
                    self.report.note("Missing tiles", self.name(path))
        return Payload(self.opened[path]) if path in self.opened else None

    def _spend_step(self) -> None:
        self._steps -= 1
        if self._steps < 0:
            raise UserError("it describes far more tiles than its files could hold.")


def _inherited(tile: Record, place: Place) -> Place:
    if "refine" in tile:
        if (refine := tile.text("refine").upper()) not in ("ADD", "REPLACE"):
            tile.fail(f"refine must be ADD or REPLACE, not {refine[:40]!r}.")
        place = place._replace(adds=refine == "ADD")
    if "transform" in tile:
        own = np.array(tile.numbers("transform", 16)).reshape(4, 4).T
        own[3] = (0, 0, 0, 1)
        place = place._replace(matrix=place.matrix @ own)
        if np.abs(place.matrix).max() > 1e30:
            tile.fail("its transform is too large.")
    return place


def _contents(tile: Record) -> list[Record]:
    if "content" in tile:
        return [tile.child("content")]
    holder = tile.extension(_MULTIPLE) or tile
    return holder.children(
        "contents" if "contents" in holder else "content", f"{tile.where}, content"
    )
