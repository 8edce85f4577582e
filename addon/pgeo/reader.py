"""Open a cache, and read from it only the pages that a cut needs."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import compress, pairwise
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from ..common import files
from ..common.arrays import Array, in_range, start_offsets
from ..common.errors import UserError, errors_name_file
from ..common.named_files import NamedFiles
from ..common.records import Record
from ..lod.graph import SOURCE, Graph
from ..lod.surface import Patch
from ..model.geometry import Geometry
from ..model.names import Namespace
from ..model.scene import Layer, Material, Mesh, Packing, Scene, Slot
from ..native import available
from . import assembly, chunks, hierarchy, patches, version_1
from .companion import Companion
from .images import StoredImage
from .layout import (
    DESCRIPTION,
    IMAGES,
    MATERIALS,
    Entry,
    Sections,
    check_length,
    read_front,
)
from .meshes import CHUNK_ROWS, Table, parse_meshes
from .page_cache import recent_pages
from .tables import Tables, read_tables
from .validate import check_objects, check_tables


class Cache:
    """Opening reads the description and the objects, and `tables` the rest when it is first used.

    The file is not kept open.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.size = path, files.regular_file_size(path)
        self.modified = path.stat().st_mtime_ns
        description = self._read_front()
        self.is_outdated = self.version <= version_1.LAST_FORMAT
        if self.is_outdated:
            version_1.complete(description)
        settings = description.child("settings")
        self.is_export = settings.flag("export")  # of a scene that kept its meshes
        self.lz4_level = settings.integer("lz4_level")
        self.quantize_bits = settings.integer("quantize_bits")
        self.skipped_meshes = settings.integer("skipped_meshes")
        self._origin = description.numbers("origin", 3, (0.0, 0.0, 0.0))
        self._units_per_metre = description.number("units_per_metre", 1)
        if not self._units_per_metre > 0:
            description.fail("its unit of length is not positive.")
        sources = description.children("sources", "source") or [Record({}, "source")]
        folder = files.link_target(path).parent
        self.sources = [Companion.parse(record, folder, self.modified) for record in sources]
        self.companion, self.is_merged = Companion.joined(self.sources), len(self.sources) > 1
        self.materials = [
            Material(
                record.text("name"),
                colored=record.flag("colored"),
                identity=record.text("identity"),
            )
            for record in description.children("materials", "material")
        ]
        self.meshes = parse_meshes(description, len(self.materials))
        self._images = description.children("images", "image")
        self._layers, self._names = description.texts("layers"), description.texts("objects")
        self.objects, self.instances = self._read_table("objects"), self._read_table("instances")
        counts = len(self._names), len(self.meshes), len(self._layers)
        check_objects(self.objects, self.instances, *counts)
        self._identity = object()  # in the page cache, which must not keep the tables alive

    def _read_front(self) -> Record:
        with self.path.open("rb") as file:
            self.version, front = read_front(file, self.size)
            self._bytes_read = file.tell()
        directory = Record({}, "") if self.version == 1 else Record.parse(front, "the directory")
        self._sections = Sections(self.path, directory, self._bytes_read)
        check_length(self._sections.end, self.size)
        if self.version == 1:
            description, tables = version_1.upgrade(front)
            self._read_table: Callable[[str], Array] = tables._asdict().__getitem__
        else:
            description = Record.parse(self._sections.whole(DESCRIPTION), "the description")
            self._read_table = functools.cache(self._sections.table)
        stored = self._read_table("pages")["stored"]
        check_length(self._sections.end + int(stored.sum(dtype=np.int64)), self.size)
        self._page_starts = self._sections.end + start_offsets(stored)
        return description

    def trusting(self, *sources: Path, allowed: tuple[Path, ...] = ()) -> Self:
        """Note the models through which the user reached the cache, and the folders allowed."""
        self.companion = self.companion.trusting(*sources, allowed=allowed)
        return self

    def named_files(self) -> NamedFiles:
        """Return the rule for the paths that it stores, since a cache too may be a download."""
        return NamedFiles([self.path, *self.companion.opened], self.companion.allowed)

    def moved_to(self, path: Path) -> Self:
        """The same cache, whose file has been given another name in its folder."""
        self.path = self._sections.path = path
        self._bytes_read = self._sections.bytes_read = 0
        vars(self).pop("graphs", None)
        return self

    @functools.cached_property
    def tables(self) -> Tables:
        """All of them, checked. A large cache has tens of megabytes of groups, runs and chunks."""
        with errors_name_file(self.path):
            tables = read_tables(self._read_table, len(self._page_starts))
            check_tables(tables, self.meshes)
        return tables

    def checked(self) -> Self:
        """Read and check the tables now, for a caller that could not handle a fault later."""
        _ = self.tables
        return self

    @functools.cached_property
    def graphs(self) -> list[Graph]:
        groups, runs, counts = self.tables.groups, self.tables.runs, self.tables.meshes
        spans = (pairwise([0, *np.cumsum(counts[name]).tolist()]) for name in ("groups", "runs"))
        return [
            Graph(groups[slice(*own_groups)], runs[slice(*own_runs)], self.path)
            for own_groups, own_runs in zip(*spans, strict=True)
        ]

    @property
    def bytes_read(self) -> int:
        return self._bytes_read + self._sections.bytes_read

    def material_document(self) -> Record | None:
        """The glTF document that defines `materials`, in order, if the cache has one."""
        text = self._sections.whole(MATERIALS)
        return Record.parse(text, "its materials") if text else None

    @functools.cached_property
    def images(self) -> list[StoredImage]:
        """That document's, in order."""
        folder, sections = self.companion.folder, self._sections
        return [StoredImage.parse(r, sections, folder, self.modified) for r in self._images]

    def image(self, number: int, level: int = 0) -> bytes | None:
        """The file of one of them, halved `level` times, if the cache has it."""
        blocks = self.images[number].blocks if number < len(self.images) else ()
        return self._sections.block(IMAGES, blocks[level]) if level < len(blocks) else None

    def check_sections(self) -> None:
        """Read those that opening does not, the unknown ones too."""
        for name in self._sections.blocks.keys() - {DESCRIPTION, *Tables._fields}:
            for number in range(len(self._sections.blocks[name])):
                self._sections.block(name, number)

    @functools.cached_property
    def labels(self) -> list[str]:
        """The meshes' names. One that repeats is numbered, with the count of its repeats."""
        names = [info.name for info in self.meshes]
        total, seen, labels = Counter(names), Counter[str](), []
        for name in names:
            seen[name] += 1
            labels.append(name if total[name] == 1 else f"{name} ({seen[name]} of {total[name]})")
        return labels

    def slot_labels(self, mesh: int) -> list[str]:
        """The names of its slots' materials, numbered where they repeat."""
        names = (self.materials[slot].name if slot >= 0 else "" for slot in self.meshes[mesh].slots)
        return list(map(Namespace().claim, names))

    def scene(self) -> tuple[Scene, list[Mesh]]:
        """The objects, and their meshes in the cache's order. These load at full detail."""
        meshes = [
            Mesh(
                info.name,
                functools.partial(self.load, index),
                info.triangles,
                tuple(Slot(self.materials[slot] if slot >= 0 else None) for slot in info.slots),
                point_slot=info.point_slot,
                packing=Packing(linear_splats=info.linear_splats),
            )
            for index, info in enumerate(self.meshes)
        ]
        nodes = hierarchy.from_tables(self._names, self.objects, self.instances, meshes)
        if any(self._origin):
            hierarchy.translate_roots(nodes, self._origin)
        layers = [Layer(name) for name in self._layers] or [Layer("")]
        return Scene(nodes, layers, units_per_metre=self._units_per_metre), meshes

    def load(
        self,
        mesh: int,
        cut: Array | None = None,
        with_levels: bool = False,
        runs: Array | None = None,
    ) -> Geometry:
        """Load one mesh at a cut; by default the source itself. `with_levels` adds assembly.LEVEL.

        `runs` narrows down those that are drawn by a cut of less than full detail.
        """
        info, graph = self.meshes[mesh], self.graphs[mesh]
        cut = graph.everything() if cut is None else cut
        with self.drawn(mesh, graph.drawn(cut) if runs is None else runs) as drawn:
            table = functools.partial(self.table, mesh)
            geometry = assembly.assemble(info, graph, cut, drawn, table, with_levels)
        geometry.metadata = info.metadata
        return geometry

    def load_runs(
        self, mesh: int, runs: Array, gaps: Array | None = None, with_levels: bool = False
    ) -> Geometry:
        """A part of a cut: what the runs in this mask draw. `gaps` are the cut's `point_gaps`."""
        with self.drawn(mesh, runs) as drawn:
            return assembly.assemble_runs(
                self.meshes[mesh], self.graphs[mesh], drawn, gaps, with_levels
            )

    @contextmanager
    def drawn(self, mesh: int, runs: Array) -> Iterator[assembly.Drawn]:
        """What the runs in this mask draw. An error in assembling that names the mesh."""
        graph = self.graphs[mesh]
        is_used = np.zeros(len(graph.groups), bool)
        is_used[graph.runs["group"][runs]] = True
        has_cloud = self.meshes[mesh].point_slot is not None
        of_points = is_used & (has_cloud and graph.triangles() == 0)
        with errors_name_file(self.path):
            surface = self._joined(mesh, is_used & ~of_points, runs)
            points = self._joined(mesh, of_points, runs)
            try:
                yield assembly.Drawn(surface, points, of_points.nonzero()[0], runs)
            except assembly.Inconsistent as error:
                raise UserError(f"mesh {self.meshes[mesh].name!r} is damaged: {error}") from None

    def _joined(self, mesh: int, wanted: Array, drawn: Array) -> Patch:
        """Join the patches of a mask of groups, with only the triangles of the `drawn` runs."""
        info, graph, (groups,) = self.meshes[mesh], self.graphs[mesh], wanted.nonzero()
        if not len(groups):
            return patches.empty(info)
        (theirs,) = wanted.take(graph.runs["group"]).nonzero()
        runs, drawn, records = graph.runs.take(theirs), drawn[theirs], graph.groups.take(groups)
        if available():
            data, sizes = self._end_to_end(records["chunk"])
            if joined := patches.decode_joined(info, data, sizes, records["vertices"], runs, drawn):
                return joined
        return patches.join([self.patch(mesh, group) for group in groups.tolist()], runs, drawn)

    def _end_to_end(self, numbers: Array) -> tuple[Array, Array]:
        """These chunks' bytes, and their sizes. One array can go to a file under a memory limit."""
        sizes = self.tables.chunks["size"][numbers]
        data, end = np.empty(sum(sizes.tolist()), np.uint8), 0
        for number in numbers.tolist():
            with self._chunk(number) as chunk:
                data.data[end : end + len(chunk)] = chunk
            end += len(chunk)
        return data, sizes

    def patch(self, mesh: int, group: int) -> Patch:
        info, (groups, runs, _) = self.meshes[mesh], self.graphs[mesh]
        own = runs[slice(*np.searchsorted(runs["group"], (group, group + 1)))]
        with self._chunk(groups["chunk"][group]) as chunk:
            patch = chunks.decode_patch(
                chunk,
                int(groups["vertices"][group]),
                info.row_size,
                int(own["triangles"].sum()),
                int(own["triangles"][own["source"] == SOURCE].sum()),
            )
            patches.check(info, patch)
        return patch

    def table(self, mesh: int, name: str, numbers: Array | None = None) -> Array:
        """Read a table's uint8 rows, or those with these numbers. An absent table has none."""
        info = self.meshes[mesh]
        width = info.table_widths[name]
        if numbers is None and name not in info.tables:
            return np.empty((0, width), np.uint8)
        table = info.tables.get(name, Table(0, 0))
        pieces = list(table.pieces())
        if numbers is not None:
            assembly.require(in_range(numbers, table.rows), f"{name} has the wrong length.")
            is_needed = np.bincount(numbers // CHUNK_ROWS, minlength=len(pieces)) > 0
            pieces = list(compress(pieces, is_needed))
            numbers = numbers - CHUNK_ROWS * np.cumsum(~is_needed)[numbers // CHUNK_ROWS]
        whole, end = np.empty((sum(rows for _, rows in pieces), width), np.uint8), 0
        for number, rows in pieces:
            with self._chunk(number) as chunk:
                whole[end : end + rows] = chunks.decode_rows(chunk, rows, width)
            end += rows
        return whole if numbers is None else whole[numbers]

    def read_chunks(self, numbers: Array) -> bytes:
        """Many, end to end, past the page cache. An error does not say which page is at fault."""
        wanted = self.tables.chunks[numbers]
        order, found = np.argsort(wanted["page"], kind="stable"), [b""] * len(wanted)
        last, data = -1, b""
        with self.path.open("rb") as file:
            for place, (page, at, size) in zip(order.tolist(), wanted[order].tolist(), strict=True):
                if page != last:
                    last, data = page, self._read_page(page, file)
                found[place] = data[at : at + size]
        return b"".join(found)

    @contextmanager
    def _chunk(self, number: int) -> Iterator[memoryview]:
        """The chunk's bytes. An error that is raised about them names their page."""
        page, offset, size = self.tables.chunks[number].tolist()
        try:
            yield memoryview(self.page(page))[offset : offset + size]
        except UserError as error:
            raise UserError(f"page {page} is damaged: {error} Build the cache again.") from None

    def stored_page(self, page: int) -> bytes:
        """As the file has it, unchecked."""
        with self.path.open("rb") as file:
            file.seek(self._page_starts[page])
            return file.read(self.tables.pages["stored"][page])

    def page(self, page: int) -> bytes:
        def read() -> bytes:
            with self.path.open("rb") as file:
                return self._read_page(page, file)

        return recent_pages.get((self._identity, page), read)

    def _read_page(self, page: int, file: BinaryIO) -> bytes:
        entry = Entry(*self.tables.pages[page].tolist())
        self._bytes_read += entry.stored
        return entry.read(file, self._page_starts[page])
