"""The calls that build a cache: encoders, the simplifier and its helpers. They have no numpy twin.

Triangles are contiguous (count, 3) int32 arrays, and positions contiguous (count, 3) float32.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from .binding import Argument
from .library import require

USUAL_EFFORT = 2  # meshoptimizer's level of compression, from 0 to 3


class Step(NamedTuple):
    """How far, and how carefully, to simplify."""

    keep: float  # the share of the triangles to aim for
    tries: int  # neighbours to assess for each vertex
    ceiling: float = math.inf  # on the cost of a triangle


def encode_attributes(rows: Array, effort: int = USUAL_EFFORT, version: int = 1) -> bytes:
    """Encode an ATTRIBUTES stream of a uint8 table, 4 to 256 bytes wide in steps of 4."""
    library, rows = require(), np.ascontiguousarray(rows)
    out = np.empty(library.call("meshopt_encodeVertexBufferBound", *rows.shape), np.uint8)
    size = library.call(
        "meshopt_encodeVertexBufferLevel", out, len(out), rows, *rows.shape, effort, version
    )
    return out[:size].tobytes()


def encode_triangles(triangles: Array, vertex_count: int) -> bytes:
    """A version 1 TRIANGLES stream. It keeps the triangles' order, but may rotate each."""
    library = require()
    out = np.empty(
        library.call("meshopt_encodeIndexBufferBound", triangles.size, vertex_count), np.uint8
    )
    size = library.call("meshopt_encodeIndexBuffer", out, len(out), triangles, triangles.size)
    return out[:size].tobytes()


def compact(indices: Array) -> tuple[Array, Array]:
    """The values in `indices` in order of first use, and `indices` renumbered to match."""
    bits = max(indices.size, 1).bit_length()
    local, used = np.empty_like(indices), np.empty(indices.size, np.int32)
    table = np.zeros(1 << bits, np.int32)
    count = require().call("kernel_compact", local, used, indices, indices.size, table, bits)
    return used[:count].copy(), local


def split(triangles: Array, positions: Array, size: float) -> list[Array]:
    """The triangle numbers of each compact part, of about `size` triangles."""
    if (count := len(triangles)) < 1.5 * size:
        return [np.arange(count, dtype=np.int32)]
    order, sizes = np.empty(count, np.int32), np.empty(round(count / size), np.int32)
    require().call(
        "kernel_split", order, sizes, len(sizes), triangles, count, positions, len(positions)
    )
    return np.split(order, np.cumsum(sizes[:-1]))


def read_positions(rows: Array, counts: Array, parts: Array) -> Array:
    """Those in a uint8 vertex table, of which each part has the next of the `counts` rows."""
    positions, counts = np.empty((len(rows), 3), np.float32), np.ascontiguousarray(counts)
    require().call("kernel_read_positions", positions, rows, *rows.shape, counts, parts, len(parts))
    return positions


def first_at_each_position(positions: Array) -> Array:
    """For each position, the number of the first that is equal to it."""
    firsts = np.empty(len(positions), np.int32)
    require().call("kernel_first_positions", firsts, positions, len(positions))
    return firsts


def open_vertices(positions: Array, triangles: Array) -> Array | None:
    """The same for the vertices on open edges, with -1 for all others. None if there are none."""
    firsts = np.empty(len(positions), np.int32)
    arguments = firsts, positions, len(positions), triangles, len(triangles)
    return firsts if require().call("kernel_open_vertices", *arguments) else None


def open_meshes(positions: Sequence[Array], triangles: Sequence[Array]) -> Array:
    """Return a mask of the meshes that have an open edge, given the two arrays of each."""
    sizes = np.array([(len(p), t.size) for p, t in zip(positions, triangles, strict=True)], "i4")
    points, corners = np.concatenate(positions, dtype="f4"), np.concatenate(triangles)
    is_open = np.empty(len(sizes), bool)
    require().call(
        "kernel_open_meshes", is_open, sizes, len(sizes), points, len(points), corners, corners.size
    )
    return is_open


def shared_places(places: Array, triangles: Array, parts: Sequence[Array]) -> Array:
    """A mask of the vertices' places that several parts touch. Each lists triangle numbers."""
    owners = np.full(len(places), -1, np.int32)
    for owner, part in enumerate(parts if len(parts) > 1 else (), 1):
        mesh = places, len(places), triangles, len(triangles)
        require().call("kernel_claim_places", owners, *mesh, part, len(part), owner)
    shared: Array = owners == 0
    return shared


# These three take the arrays of lod/runs.py, and return the bytes of src/reduce.cpp's `Results`.


def reduce_group(
    runs: Sequence[Array], parts: Array, locked: Array, step: Step, first_number: int
) -> tuple[list[Array], float]:
    """And the highest cost of a triangle. The results are empty unless it shrank enough."""
    rate = np.empty(1, np.float32)
    results = _results("kernel_reduce_group", runs, parts, locked, *step, first_number, rate)
    return results, float(rate[0])


def close_group(runs: Sequence[Array], parts: Array, error: float) -> list[Array]:
    return _results("kernel_close_group", runs, parts, error)


def reduce_meshes(runs: Sequence[Array], parts: Array, step: Step) -> list[Array]:
    return _results("kernel_reduce_meshes", runs, parts, step.keep, step.tries)


def _results(name: str, runs: Sequence[Array], *others: Argument) -> list[Array]:
    (table, wedges, triangles), sizes = runs, np.empty(6, np.int32)
    require().call(name, sizes, table, len(table), wedges, 4 * wedges.shape[1], triangles, *others)
    ends = list(itertools.accumulate(sizes.tolist()))
    results = np.empty(ends[-1], np.uint8)
    require().call("kernel_collect", results, len(results))
    return [results[start:end] for start, end in itertools.pairwise([0, *ends])]


def enclose(positions: Array) -> tuple[Array, float]:
    """A sphere round at least one position: its centre and its radius."""
    centre = np.empty(3, np.float32)
    radius = require().call_float("kernel_enclose", centre, positions, len(positions))
    return centre, radius
