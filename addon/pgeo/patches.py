"""Make one patch of those of several groups: natively, or in numpy, which names any fault."""

import numpy as np

from ..common.arrays import Array, in_range, start_offsets
from ..common.errors import UserError
from ..lod.graph import SOURCE
from ..lod.surface import Patch
from ..native import kernels, require
from .meshes import MeshInfo

_MOST_EXPANSION = 1024  # of the attribute codec
_DAMAGED, _MOVED = 0, 2  # what the kernel returns


def check(info: MeshInfo, patch: Patch) -> None:
    originals = kernels.gather(patch.vertex_ids, patch.triangles[: len(patch.numbers)])
    if not (in_range(originals, info.vertices) and in_range(patch.numbers, info.triangles)):
        raise UserError("it numbers a vertex or a triangle that its mesh does not have.")


def empty(info: MeshInfo) -> Patch:
    triangles = np.empty((0, 3), np.int32)
    return Patch(np.empty((0, info.row_size), np.uint8), triangles, triangles[:, 0])


def join(patches: list[Patch], runs: Array, drawn: Array) -> Patch:
    """`runs` are all of theirs. Only the triangles of the `drawn` ones are kept."""
    first_rows = start_offsets(np.array([len(patch.rows) for patch in patches])).tolist()
    triangles = np.concatenate(
        [patch.triangles + first for patch, first in zip(patches, first_rows, strict=True)]
    )
    is_moved = any(patch.moved is not None for patch in patches)
    return Patch(
        np.concatenate([patch.rows for patch in patches]),
        triangles.compress(np.repeat(drawn, runs["triangles"]), 0),
        np.concatenate([patch.numbers for patch in patches]),
        np.concatenate([_moved(patch) for patch in patches]) if is_moved else None,
    )


def _moved(patch: Patch) -> Array:
    return np.full((len(patch.rows), 3), np.nan, np.float32) if patch.moved is None else patch.moved


def decode_joined(
    info: MeshInfo, data: Array, sizes: Array, vertex_counts: Array, runs: Array, drawn: Array
) -> Patch | None:
    """Decode, check and join the chunks in `data` in one call. None if one may be damaged."""
    row_count = sum(vertex_counts.tolist())
    if row_count * info.row_size > _MOST_EXPANSION * len(data):
        return None
    groups = np.column_stack([vertex_counts, sizes]).astype(np.uint32)
    counts = runs["triangles"].astype(np.int64)
    rows, moved = np.empty((row_count, info.row_size), np.uint8), np.empty((row_count, 3), "f4")
    triangles = np.empty((counts[drawn].sum(), 3), np.int32)
    numbers = np.empty(counts[runs["source"] == SOURCE].sum(), np.int32)
    outcome = require().call(
        "kernel_join_patches",
        *(rows, moved, row_count, info.row_size),
        *(triangles, triangles.size, numbers, len(numbers)),
        *(groups, len(groups), runs, drawn, len(runs)),
        *(data, len(data), info.vertices, info.triangles),
    )
    if outcome == _DAMAGED:
        return None
    return Patch(rows, triangles, numbers, moved if outcome == _MOVED else None)
