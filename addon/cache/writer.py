"""Write a scene's cache, one mesh in memory at a time."""

import os
import secrets
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .. import native
from ..errors import Report, UserError
from ..files import check_output
from ..jobs import Job, within
from ..model.scene import Mesh, Scene
from ..options import CacheOptions, ReadOptions, thread_count
from . import hierarchy, levels
from .audit import audit
from .companion import Companion
from .format import GROUP, MESH, RUN, Tables, pack_front
from .meshes import MeshInfo, MeshRecorder, Piece, encode
from .pages import PageStore
from .reader import Cache

_ONE_THREAD_TRIANGLES = 50_000  # a smaller mesh is one task; a larger one is a task for each group
_DOMINANT_SHARE = 0.25  # of the scene's triangles: such a mesh gets fine steps, so budgets fill up

Chunks = Iterable[Piece | levels.Group]


def write(
    scene: Scene,
    path: Path,
    options: CacheOptions,
    report: Report,
    reading: ReadOptions | None = None,
) -> Job[Cache]:
    """Build, audit and only then replace the cache at `path`. `reading` is how a glTF was read."""
    native.require()
    check_output(path, ".pgeo", scene.files)
    materials = {material: n for n, material in enumerate(hierarchy.materials_of(scene))}
    infos = {}
    for number, mesh in enumerate(scene.users()):
        if 0 < options.max_triangles < mesh.triangle_count:
            heading = f"Skipped meshes of more than {options.max_triangles:,} triangles"
            report.note(heading, f"{mesh.name} ({mesh.triangle_count:,})")
        else:
            slots = [materials[slot.material] if slot.material else -1 for slot in mesh.slots]
            infos[mesh] = MeshInfo(mesh.name, number, slots, mesh.point_slot)

    with ExitStack() as stack:
        spool = stack.enter_context(tempfile.TemporaryFile(dir=path.parent))
        pool = ThreadPoolExecutor(thread_count(options.threads))
        stack.callback(pool.shutdown, cancel_futures=True)
        store = PageStore(spool, options.lz4_level)
        companion = pool.submit(Companion.of, scene.files, path.parent, reading)
        recorders, done = [], 0
        work = 2.05 * sum(mesh.triangle_count for mesh in infos) + 1
        for mesh, chunks in _encoded(scene, infos, options, pool):
            recorders.append(recorder := MeshRecorder(infos[mesh], store))
            for chunk in chunks:
                done += recorder.add(chunk)
                yield 0.9 * min(1, done / work)

        graphs = [recorder.records() for recorder in recorders]
        names, objects, instances = hierarchy.to_tables(scene, {m: n for n, m in enumerate(infos)})
        tables = Tables(
            objects,
            instances,
            np.array([tuple(map(len, graph)) for graph in graphs], MESH),
            np.concatenate([np.empty(0, GROUP), *(groups for groups, _ in graphs)]),
            np.concatenate([np.empty(0, RUN), *(runs for _, runs in graphs)]),
            *store.tables(),
        )
        description = {
            "settings": {
                "lz4_level": options.lz4_level,
                "quantize_bits": options.quantize_bits,
                "skipped_meshes": len(scene.users()) - len(infos),
            },
            "companion": companion.result().json(),
            "layers": [layer.name for layer in scene.layers],
            "objects": names,
            "materials": [{"name": m.name, "colored": m.colored} for m in materials],
            "meshes": [info.json() for info in infos.values()],
        }
        with _replacing(path) as (draft, file):
            file.write(pack_front(description, tables, options.lz4_level))
            for number, page in enumerate(store.stored_pages()):
                file.write(page)
                yield 0.9 + 0.02 * number / len(tables.pages)
            file.flush()
            os.fsync(file.fileno())
            yield from within(audit(Cache(draft)), 0.92, 1)
    return Cache(path)


def _encoded(
    scene: Scene, infos: dict[Mesh, MeshInfo], options: CacheOptions, pool: ThreadPoolExecutor
) -> Iterator[tuple[Mesh, Chunks]]:
    """Each mesh's chunks, in order. Meshes load on the calling thread, as Blender's must."""
    drawn = {
        m: m.triangle_count * sum(n.copies for n in nodes) for m, nodes in scene.users().items()
    }
    dominant = _DOMINANT_SHARE * sum(drawn[mesh] for mesh in infos)
    waiting: deque[tuple[Mesh, Future[Chunks]]] = deque()

    def chunks(mesh: Mesh, mapper: levels.Mapper) -> Chunks:
        fine = drawn[mesh] > dominant
        return _naming(mesh, encode(infos[mesh], mesh, mesh.load(), options, fine, mapper))

    def finished(leaving: int) -> Iterator[tuple[Mesh, Chunks]]:
        while len(waiting) > leaving:
            mesh, future = waiting.popleft()
            yield mesh, future.result()

    for mesh in infos:
        if 0 < mesh.triangle_count < _ONE_THREAD_TRIANGLES:
            waiting.append((mesh, pool.submit(list, chunks(mesh, map))))
            yield from finished(4 * thread_count(options.threads))
        else:
            yield from finished(0)
            yield mesh, chunks(mesh, pool.map)
    yield from finished(0)


def _naming(mesh: Mesh, chunks: Chunks) -> Chunks:
    try:
        yield from chunks
    except UserError as error:
        raise UserError(f"mesh {mesh.name!r}: {error}") from None


@contextmanager
def _replacing(path: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """A new file beside `path`, which takes its place if all goes well and vanishes if not."""
    draft = path.with_name(f".{secrets.token_hex(8)}.pgeo.tmp")
    try:
        with draft.open("xb") as file:
            yield draft, file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
