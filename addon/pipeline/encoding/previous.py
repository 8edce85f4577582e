"""The cache that a build is to replace, from which it takes the meshes that have not changed."""

import functools
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np

from ...common.arrays import Array
from ...common.errors import UserError
from ...lod.graph import SOURCE
from ...lod.runs import BOUNDS, LINK, RECORD, Runs, wedges_of
from ...pgeo import Cache
from ...pgeo.images import ImageFile
from ...pgeo.writer.pages import OWN_PAGE_BYTES, STORED


class Previous:
    """Its chunks have negative addresses. Their bytes are not read until the new cache is saved."""

    def __init__(self, cache: Cache | None = None) -> None:
        self._cache, self.is_used = cache, False
        self._meshes = {info.recipe: n for n, info in enumerate(cache.meshes)} if cache else {}

    @classmethod
    def at(cls, path: Path) -> Self:
        with suppress(OSError, UserError):
            return cls(Cache(path))
        return cls()

    @property
    def is_empty(self) -> bool:
        return not self._meshes

    def find(self, recipe: str) -> "PreviousMesh | None":
        if not self._cache or recipe not in self._meshes:
            return None
        self.is_used = True
        return PreviousMesh(self._cache, self._meshes[recipe], self._chunks)

    def read(self, address: int, stored: int) -> bytes:
        assert self._cache
        page, offset, size = self._cache.tables.chunks[~address].tolist()
        if size >= OWN_PAGE_BYTES:
            return self._cache.stored_page(page)
        return self._cache.page(page)[offset : offset + size]

    def image_sizes(self, original: bytes) -> list[ImageFile] | None:
        with suppress(OSError, UserError):
            if self._cache and (number := self._images.get(zlib.crc32(original))) is not None:
                sizes = [
                    ImageFile(self._cache.image(number, level) or b"", *size[:2], size.loss)
                    for level, size in enumerate(self._cache.images[number].sizes)
                ]
                return sizes if sizes[0].data == original else None
        return None

    @functools.cached_property
    def _images(self) -> dict[int, int]:
        images = self._cache.images if self._cache else ()
        return {image.sizes[0].checksum: n for n, image in enumerate(images) if image.sizes}

    @functools.cached_property
    def _chunks(self) -> Array:
        assert self._cache
        sizes, pages = self._cache.tables.chunks["size"], self._cache.tables.pages
        chunks, pages = np.empty(len(sizes), STORED), pages[self._cache.tables.chunks["page"]]
        chunks["address"], chunks["size"] = ~np.arange(len(sizes)), sizes
        chunks["stored"] = np.where(sizes >= OWN_PAGE_BYTES, pages["stored"], sizes)
        chunks["checksum"] = pages["checksum"]
        return chunks


class PreviousMesh:
    """A mesh's own groups and its tables, as if they had just been built."""

    def __init__(self, cache: Cache, number: int, chunks: Array) -> None:
        self._cache, self._number, self._chunks = cache, number, chunks
        self._info, self._graph = cache.meshes[number], cache.graphs[number]

    def table_chunks(self) -> Array:
        tables = self._info.tables.values()
        return self._chunks[[number for table in tables for number, _ in table.pieces()]]

    def groups(self) -> tuple[Array, Array, Array]:
        """Their records, links and chunks."""
        groups = self._graph.groups[: self._info.own_groups]
        runs = self._graph.runs[self._graph.runs["group"] < len(groups)]
        records, links = np.zeros(len(groups), RECORD), np.empty(len(runs), LINK)
        records["vertices"], records["tie"] = groups["vertices"], groups["tie"]
        records["links"], records["bounds"] = np.bincount(runs["group"]), _bounds(groups)
        links["source"], links["triangles"] = runs["source"], runs["triangles"]
        return records, links, self._chunks[groups["chunk"]]

    def left_count(self) -> int:
        return int(self._graph.runs["triangles"][self._is_left].sum())

    def left(self) -> Runs:
        """The runs that those left, taken out of the groups that it shared with other meshes."""
        runs, found = self._graph.runs, []
        for group in np.unique(runs["group"][self._is_left]).tolist():
            patch, start = self._cache.patch(self._number, group), 0
            wedges = wedges_of(
                0, patch.positions(self._info.carried[0]) + np.float32(0), patch.rows
            )
            for source, count in runs[runs["group"] == group][["source", "triangles"]].tolist():
                own, start = slice(start, start + count), start + count
                if source == SOURCE:
                    found.append(Runs.of(wedges, patch.triangles[own], patch.numbers[own]))
                elif source < self._info.own_groups:
                    found.append(run := Runs.of(wedges, patch.triangles[own]))
                    run.table["source"] = source
                    run.table["below"] = _bounds(self._graph.groups[source : source + 1])
        return Runs.joined(found)

    @property
    def _is_left(self) -> Array:
        runs, count = self._graph.runs, self._info.own_groups
        mask: Array = (runs["group"] >= count) & (runs["source"] < count)
        return mask


def _bounds(groups: Array) -> Array:
    bounds: Array = groups[[*(BOUNDS.names or ())]].astype(BOUNDS)
    return bounds
