"""The largest step that a grid may have, for a mesh's own details to survive rounding to it."""

import numpy as np

from ....common.arrays import Array, row_bytes
from ....native import kernels
from ..primitives import LINES, POINTS
from .parts import Part

STEPS_ACROSS_A_LEDGE = 8  # or a gap, or the move of a morph target
_STEPS_ACROSS_A_FACE = 4
_SPECKS = 2e-4  # the share of a part's triangles that may be too small to keep, if they are short
_MERGED_POINTS = 0.01
_FINEST = 2.0**-22  # of the greatest coordinate: float32 holds no more


def detail_step(part: Part, step: float, rounded: Array | None = None) -> float:
    """Return `step`, or less. `rounded` marks the vertices that it would move, if not all."""
    noise = _FINEST * float(np.abs(part.positions).max())
    if part.mode == POINTS:
        return _point_step(part.positions, step, noise) if rounded is None else step
    moves = [float(np.abs(offsets).max()) / STEPS_ACROSS_A_LEDGE for offsets in part.morphs]
    needs = [step, _surface_step(part, step, noise, rounded), *(moves if rounded is None else ())]
    return min(need for need in needs if need > noise or need == step)


def _surface_step(part: Part, step: float, noise: float, rounded: Array | None) -> float:
    """A sliver among sound faces can collapse unseen. A vertex with only thin ones is a detail."""
    assert part.elements is not None
    elements, count = part.elements, len(part.positions)
    widths, lengths = _widths_and_lengths(part)
    margins = np.where(lengths > 8 * widths, STEPS_ACROSS_A_LEDGE, _STEPS_ACROSS_A_FACE)
    needs = widths / margins
    if not (thin := needs < step).any():
        return step
    is_safe = np.zeros(count, bool) if rounded is None else ~rounded
    if count > 2.5 * len(elements) > 2500 and rounded is None:  # a flat-shaded scan
        elements = kernels.distinct_rows(row_bytes(part.positions))[1][elements]
    is_safe[elements[~thin]] = True
    elements, needs, lengths = elements[thin], needs[thin], lengths[thin]
    widest = np.zeros(count)
    np.maximum.at(widest, elements.ravel(), np.repeat(needs, elements.shape[1]))
    needs = np.where(is_safe | (widest <= noise), step, widest)[elements].min(axis=1)
    is_short = lengths < _STEPS_ACROSS_A_FACE * step
    specks = np.sort(needs[is_short])[int(_SPECKS * len(thin)) :]
    return float(min(specks.min(initial=step), needs[~is_short].min(initial=step)))


def _widths_and_lengths(part: Part) -> tuple[Array, Array]:
    """Return each triangle's least height and longest edge. A line is as wide as it is long."""
    assert part.elements is not None
    first, *others = (kernels.gather(part.positions, column) for column in part.elements.T)
    edges = [other - first for other in others]
    if part.mode == LINES:
        return _lengths(edges[0]), _lengths(edges[0])
    lengths = np.maximum.reduce([_lengths(edge) for edge in (*edges, edges[0] - edges[1])])
    return _lengths(np.cross(edges[0], edges[1])) / lengths.clip(1e-30), lengths


def _lengths(vectors: Array) -> Array:
    lengths: Array = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=float))
    return lengths


def _point_step(positions: Array, step: float, noise: float) -> float:
    def distinct(rows: Array) -> int:
        return len(kernels.distinct_rows(row_bytes(rows))[0])

    if distinct(np.rint(positions / step) + 0) < (1 - _MERGED_POINTS) * len(positions):
        wanted = (1 - _MERGED_POINTS) * distinct(positions + 0)
        while step > noise and distinct(np.rint(positions / step) + 0) < wanted:
            step /= 2
    return step
