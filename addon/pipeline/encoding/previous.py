"""Earlier caches, from which a build takes the meshes and the images that have not changed."""

import functools
import zlib
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Self

import numpy as np

from ...common.arrays import Array
from ...common.errors import UserError
from ...lod.graph import SOURCE
from ...lod.runs import BOUNDS, LINK, RECORD, Runs, wedges_of
from ...model.nearest import nearest
from ...model.scene import Mesh
from ...native import build_kernels
from ...pgeo import Cache
from ...pgeo.images import ImageFile
from ...pgeo.meshes import MeshInfo
from ...pgeo.paged_mesh import PagedMesh
from ...pgeo.writer.pages import OWN_PAGE_BYTES, STORED

_LOST_PINS = 3  # in a row, at the end of a contact


class Previous:
    """Their chunks have negative addresses, and are not read until the new cache is saved."""

    def __init__(
        self, caches: Sequence[Cache] = (), unchanged: Mapping[Mesh, PagedMesh] | None = None
    ) -> None:
        """`unchanged` has the meshes that are known to be one of these caches' own."""
        self._caches, self._unchanged, self.is_used = caches, unchanged or {}, False
        self._meshes = {m.recipe: (c, n) for c in caches for n, m in enumerate(c.meshes)}
        self._first_chunks = [0, *accumulate(len(cache.tables.chunks) for cache in caches)]
        self._chunks = functools.cache(self._chunks_of)

    @classmethod
    def at(cls, path: Path, sources: Mapping[Mesh, PagedMesh]) -> Self:
        """Open the cache that a build is to replace, beside those that its meshes come from."""
        caches = list(dict.fromkeys(source.cache for source in sources.values()))
        with suppress(OSError, UserError):
            caches.append(Cache(path).checked())
        return cls(caches, {mesh: each for mesh, each in sources.items() if not each.erasures})

    @property
    def is_empty(self) -> bool:
        return not self._meshes

    def find(self, recipe: str) -> "PreviousMesh | None":
        return self._take(*self._meshes[recipe]) if recipe in self._meshes else None

    def unchanged(self, mesh: Mesh) -> "PreviousMesh | None":
        """Return what a mesh is known to be, unless an earlier release built its levels."""
        source = self._unchanged.get(mesh)
        is_usable = source and not source.cache.is_outdated
        return self._take(source.cache, source.number) if source and is_usable else None

    def read(self, address: int, stored: int) -> bytes:
        index = bisect_right(self._first_chunks, ~address) - 1
        cache = self._caches[index]
        page, offset, size = cache.tables.chunks[~address - self._first_chunks[index]].tolist()
        if size >= OWN_PAGE_BYTES:
            return cache.stored_page(page)
        return cache.page(page)[offset : offset + size]

    def image_sizes(self, original: bytes) -> list[ImageFile] | None:
        with suppress(OSError, UserError):
            if found := self._images.get(zlib.crc32(original)):
                cache, number = found
                sizes = [
                    ImageFile(cache.image(number, level) or b"", *size[:2], size.loss)
                    for level, size in enumerate(cache.images[number].sizes)
                ]
                return sizes if sizes[0].data == original else None
        return None

    @functools.cached_property
    def _images(self) -> dict[int, tuple[Cache, int]]:
        return {
            image.sizes[0].checksum: (cache, number)
            for cache in self._caches
            for number, image in enumerate(cache.images)
            if image.sizes
        }

    def _take(self, cache: Cache, number: int) -> "PreviousMesh":
        self.is_used = True
        return PreviousMesh(cache, number, self._chunks(cache))

    def _chunks_of(self, cache: Cache) -> Array:
        sizes, pages = cache.tables.chunks["size"], cache.tables.pages
        chunks, pages = np.empty(len(sizes), STORED), pages[cache.tables.chunks["page"]]
        first = self._first_chunks[self._caches.index(cache)]
        chunks["address"], chunks["size"] = ~(first + np.arange(len(sizes))), sizes
        chunks["stored"] = np.where(sizes >= OWN_PAGE_BYTES, pages["stored"], sizes)
        chunks["checksum"] = pages["checksum"]
        return chunks


class PreviousMesh:
    """A mesh's own groups and its tables, as if they had just been built."""

    def __init__(self, cache: Cache, number: int, chunks: Array) -> None:
        self._cache, self._number, self._chunks = cache, number, chunks
        self._info, self._graph = cache.meshes[number], cache.graphs[number]

    def describe(self, info: MeshInfo) -> None:
        """Fill in what taking the mesh apart would have."""
        old = self._info
        info.vertices, info.triangles, info.columns = old.vertices, old.triangles, old.columns
        info.tables, info.active, info.point_radius = dict(old.tables), old.active, old.point_radius
        info.point_ranges, info.metadata = old.point_ranges, old.metadata
        info.source_digest, info.recipe = old.source_digest, old.recipe
        info.digest = zlib.crc32(old.source_digest.encode())

    def can_meet_at(self, pins: Array) -> bool:
        """Tell whether its own levels suit a scene in which it meets others at these positions.

        They do if they have kept those vertices, as they have any that were pinned. Only at the end
        of a contact may a pin go, along with the last triangle that has it.
        """
        if not (len(pins) and self.left_count()):
            return not (len(pins) or self.left_count())
        kept = self.left().positions
        firsts = build_kernels.first_at_each_position(np.vstack([kept, pins + np.float32(0)]))
        if (is_kept := firsts[len(kept) :] < len(kept)).all():
            return True
        spacing = nearest(pins[1::2], pins[::2])[1].mean() if len(pins) > 1 else 0
        return bool(nearest(pins[~is_kept], pins[is_kept])[1].max() <= _LOST_PINS * spacing)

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
