"""Take a scene's chunks as they are made, and write them out as a cache."""

import itertools
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from ...common.arrays import Array, end_to_end
from ...common.files import flush_to_disk, replacing
from ...common.jobs import Job, as_stage
from ...common.lookahead import Mapper
from ...common.options import CacheOptions
from ...common.records import Json
from ...lod.columns import Column
from ...model.scene import Mesh, Scene
from .. import hierarchy
from ..audit import audit
from ..companion import Companion
from ..images import ImageFile
from ..layout import DESCRIPTION, IMAGES, MATERIALS, json_bytes, pack_front
from ..meshes import MeshInfo, column_json
from ..reader import Cache
from ..tables import Tables
from .graphs import GraphRecorder, Graphs
from .pages import FULL_DETAIL_RANK, STORED, ChunkReader, Pages, Spool, Spooled

_BLOCK_RECORDS = 1 << 16
_BLOCK_BYTES = 1 << 18  # of JSON, so that threads can share the work of compressing it
_NEEDED_AT_EVERY_LEVEL = ("loose_vertices", "loose_edges")


class Writer:
    """Meshes are known by their place in `meshes`, and their chunks stay with whoever made them.

    Other blocks wait in `spool`, an empty temporary file, until their order is known.
    """

    def __init__(
        self, scene: Scene, meshes: Sequence[Mesh], options: CacheOptions, spool: IO[bytes]
    ) -> None:
        self._scene, self._options, self._spool = scene, options, Spool(spool, options.lz4_level)
        self.materials = {m: number for number, m in enumerate(hierarchy.materials_of(scene))}
        self.meshes = {mesh: number for number, mesh in enumerate(meshes)}
        in_source = {mesh: number for number, mesh in enumerate(scene.users())}
        self.infos = [self._info_of(mesh, in_source[mesh]) for mesh in meshes]
        self.graphs = GraphRecorder(len(meshes))
        self._table_chunks, self._table_owners = [np.empty(0, STORED)], [np.empty(0, np.int64)]
        self._sections: dict[str, list[Spooled]] = {MATERIALS: [], IMAGES: []}
        self._images: list[Json] = []
        self._quantize_bits, self._skipped = options.quantize_bits, len(in_source) - len(meshes)
        self._sources: list[Json] = []
        self._is_export = False

    def _info_of(self, mesh: Mesh, number: int) -> MeshInfo:
        """Describe a mesh as far as that is possible without loading it."""
        slots = [self.materials[slot.material] if slot.material else -1 for slot in mesh.slots]
        is_linear = mesh.packing.linear_splats
        return MeshInfo(mesh.name, number, slots, mesh.point_slot, linear_splats=is_linear)

    def add_table_chunks(self, meshes: Array, chunks: Array) -> None:
        """With the mesh of each. A mesh's must come in the order of the tables in its info."""
        self._table_owners.append(meshes)
        self._table_chunks.append(chunks)

    def add_material_document(self, document: Json) -> None:
        self._sections[MATERIALS] = [*self._spool.compress(_blocks(json_bytes(document)))]

    def add_image(self, sizes: Sequence[ImageFile], source: Companion) -> None:
        """The next of that document's images, largest first. They are compressed already."""
        blocks, listed = self._sections[IMAGES], []
        for size in sizes:
            listed.append(size.json(len(blocks)))
            blocks.append(self._spool.add(size.data, len(size.data)))
        self._images.append({"sizes": listed, "files": source.json()["files"]})

    def note_replaced(self, former: Cache) -> None:
        """Version 1 has no source digests, so scenes that used it know its meshes only by these."""
        for new, old in zip(self.infos, former.meshes, strict=False):
            if (new.name, new.triangles, new.columns) == (old.name, old.triangles, old.columns):
                new.former_digest = old.former_digest if old.source_digest else old.digest

    def note_copied(self, former: Cache) -> None:
        """The meshes come from that cache, and lack what it lacked."""
        self._quantize_bits, self._is_export = former.quantize_bits, former.is_export
        self._skipped += former.skipped_meshes
        self._sources = [source.json() for source in former.sources]

    def add_sources(
        self, companions: Sequence[Companion], models: Sequence[Scene], is_export: bool
    ) -> None:
        """Record each model's files, and how many of the meshes come from it."""
        self._is_export = is_export
        for companion, model in zip(companions, models, strict=True):
            count = sum(mesh in self.meshes for mesh in model.users())
            self._sources.append(replace(companion, mesh_count=count).json())

    def save(self, path: Path, read: ChunkReader, mapper: Mapper) -> Job[Cache]:
        """Write a draft, audit it, and only then replace the file at `path`."""
        graphs = self.graphs.graphs()
        self._finish_digests(graphs)
        chunks, ranks = self._place_tables(len(graphs.groups))
        pages = Pages(
            end_to_end([graphs.chunks, chunks]), np.append(graphs.ranks, ranks), read, self._spool
        )
        yield from as_stage(pages.compress_shared(mapper), 0, 0.1)
        sections = self._all_sections(graphs, pages, mapper)
        entries = {name: [block.entry for block in own] for name, own in sections.items()}
        blocks = [*itertools.chain(*sections.values())]
        with replacing(path) as (draft, file):
            file.write(pack_front(entries, self._options.lz4_level))
            everything = itertools.chain(map(self._spool.read, blocks), pages.stored())
            for number, block in enumerate(everything):
                file.write(block)
                yield 0.1 + 0.2 * number / (len(blocks) + len(pages.page_table))
            file.flush()
            synced = mapper(flush_to_disk, [file.fileno()])
            yield from as_stage(audit(cache := Cache(draft), mapper), 0.3, 1)
            next(synced)
        return cache.moved_to(path)

    def _finish_digests(self, graphs: Graphs) -> None:
        """Each then covers the mesh's levels too, but not where in this file they lie."""
        groups = graphs.groups.copy()
        groups["chunk"], groups["tie"] = graphs.chunks["size"], groups["tie"] > 0
        for table, counts in (
            (groups, graphs.meshes["groups"]),
            (graphs.runs, graphs.meshes["runs"]),
        ):
            data, ends = table.tobytes(), (np.cumsum(counts) * table.itemsize).tolist()
            for info, start, end in zip(self.infos, [0, *ends], ends, strict=False):
                info.digest = zlib.crc32(data[start:end], info.digest)

    def _place_tables(self, first_chunk: int) -> tuple[Array, Array]:
        """Number the chunks of the meshes' tables, and return them with their ranks."""
        ranks: list[int] = []
        for info in self.infos:
            for name, table in info.tables.items():
                info.tables[name] = table._replace(first_chunk=first_chunk + len(ranks))
                rank = 0 if name in _NEEDED_AT_EVERY_LEVEL else FULL_DETAIL_RANK
                ranks += (rank for _ in table.pieces())
        order = np.argsort(np.concatenate(self._table_owners), kind="stable")
        return end_to_end(self._table_chunks)[order], np.array(ranks, int)

    def _all_sections(
        self, graphs: Graphs, pages: Pages, mapper: Mapper
    ) -> dict[str, list[Spooled]]:
        names, objects, instances = hierarchy.to_tables(self._scene, self.meshes)
        tables = Tables(objects, instances, *graphs[:3], pages.chunk_table, pages.page_table)
        # The tables are compressed while the description is written.
        begun = {
            name: self._spool.compress(_blocks(t.tobytes(), _BLOCK_RECORDS * t.itemsize), mapper)
            for name, t in tables._asdict().items()
        }
        description = self._spool.compress(_blocks(json_bytes(self._description(names))), mapper)
        sections = {DESCRIPTION: description, **begun}
        return {name: [*blocks] for name, blocks in sections.items()} | self._sections

    def _description(self, names: list[str]) -> Json:
        columns: dict[Column, int] = {}
        meshes = [info.json(columns) for info in self.infos]
        return {
            "settings": {
                "lz4_level": self._options.lz4_level,
                "quantize_bits": self._quantize_bits,
                "skipped_meshes": self._skipped,
                "export": self._is_export,
            },
            "sources": self._sources,
            "origin": [0.0, 0.0, 0.0],
            "units_per_metre": self._scene.units_per_metre,
            "layers": [layer.name for layer in self._scene.layers],
            "objects": names,
            "materials": [
                {"name": m.name, "colored": m.colored, "identity": m.identity}
                for m in self.materials
            ],
            "images": self._images,
            "columns": [column_json(column) for column in columns],
            "meshes": meshes,
        }


def _blocks(data: bytes, size: int = _BLOCK_BYTES) -> list[bytes]:
    return [data[at : at + size] for at in range(0, len(data), size)]
