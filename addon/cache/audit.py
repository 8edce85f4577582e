"""Read every byte of a cache. Opening it has checked the tables; this checks the pages."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..arrays import Array, all_finite
from ..errors import UserError
from ..jobs import Job
from ..options import thread_count
from .columns import ID_BYTES
from .reader import Cache


def audit(cache: Cache, threads: int = 0) -> Job[None]:
    """Raises a UserError that names the first page or mesh at fault."""
    done, total = 0, len(cache.tables.groups) + 1
    pool = ThreadPoolExecutor(thread_count(threads))
    try:
        for mesh, (info, graph) in enumerate(zip(cache.meshes, cache.graphs, strict=True)):
            covered = np.zeros(info.triangles, bool)
            groups = range(len(graph.groups))
            mapper = pool.map if len(groups) > 16 else map
            for numbers in mapper(
                _check_group, [cache] * len(groups), [mesh] * len(groups), groups
            ):
                covered[numbers] = True
                done += 1
                yield done / total
            if not covered.all():
                raise UserError(f"mesh {info.name!r} is damaged: triangles are missing.")
            if info.tables:  # these are checked against each other, and against the triangles
                cache.load(mesh)
    finally:
        pool.shutdown(cancel_futures=True)


def _check_group(cache: Cache, mesh: int, group: int) -> Array:
    """Returns the numbers of its original triangles."""
    patch, record = cache.patch(mesh, group), cache.graphs[mesh].groups[group]
    positions = cache.meshes[mesh].carried[0].read(patch.rows, ID_BYTES).values()
    if all_finite(positions):
        offsets = positions.T - record["centre"].astype(float)[:, None]
        if (
            np.einsum("ij,ij->j", offsets, offsets).max() ** 0.5
            <= record["radius"] * 1.0001 + 1e-18
        ):
            return patch.numbers
    page = cache.tables.chunks["page"][record["chunk"]]
    raise UserError(f"page {page} is damaged: a vertex lies outside its group's sphere.")
