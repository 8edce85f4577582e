"""How finely an image must be sampled to cover a mesh. Lengths in it are in UV units."""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from .select import Urgency

_CELLS = 4  # along a mesh's longest side
_MANY_COPIES = 256  # from which a mesh is one cell
_STEPS_IN_AN_OCTAVE = 4
_OCTAVES = 64  # either side of 1, beyond which all stretches are alike
# Slivers at the edges of islands have any stretch at all, so this much of a surface is overlooked.
_OVERLOOKED_SHARE, _OVERLOOKED_PIXELS = 0.005, 4


class Patches(NamedTuple):
    """Sets of neighbouring triangles that stretch an image alike."""

    centres: Array
    radii: Array
    areas: Array
    stretches: Array  # the longest that a UV unit gets, in any direction on any of its triangles


def stretches_of(positions: Array, uvs: Array) -> Array:
    """Return the largest singular value of each triangle's map from UVs to positions."""
    first, second = (positions[:, n] - positions[:, 0] for n in (1, 2))
    (u1, v1), (u2, v2) = ((uvs[:, n] - uvs[:, 0]).T[:, :, None] for n in (1, 2))
    along_u, along_v = first * v2 - second * v1, second * u1 - first * u2
    uu, vv, uv = (along_u**2).sum(1), (along_v**2).sum(1), (along_u * along_v).sum(1)
    with np.errstate(all="ignore"):
        longest = np.sqrt((uu + vv) / 2 + np.hypot((uu - vv) / 2, uv))
        stretches = longest / abs(u1 * v2 - u2 * v1).ravel()
    return np.where(np.isnan(stretches), np.inf, stretches)


def areas_of(triangles: Array) -> Array:
    """Return each triangle's area, in 2D or 3D."""
    a, b = (triangles[:, corner].astype(float) - triangles[:, 0] for corner in (1, 2))
    areas: Array = np.sqrt(abs((a * a).sum(1) * (b * b).sum(1) - (a * b).sum(1) ** 2)) / 2
    return areas


def border_per_area(positions: Array, uvs: Array) -> float:
    """Return the length of the UV islands' outlines, divided by their area."""
    # A sum with irrational weights tells corners apart, and the sum of its two ends an edge.
    columns = (*np.moveaxis(positions, 2, 0), *np.moveaxis(uvs, 2, 0))
    corners = np.sum([c * p**0.5 for c, p in zip(columns, (2, 3, 5, 7, 11), strict=True)], 0)
    _, edges, counts = np.unique(corners + np.roll(corners, 1, 1), True, return_counts=True)
    lengths = np.linalg.norm(uvs - np.roll(uvs, 1, 1), axis=2).ravel()
    area = areas_of(uvs).sum()
    return float(lengths[edges[counts == 1]].sum() / area) if area > 0 else np.inf


def patches_of(positions: Array, stretches: Array, matrices: Array) -> Patches:
    """Group a mesh's triangles, and place the groups in the world at each of its copies."""
    lows, highs = positions.min(axis=1), positions.max(axis=1)
    start, size = lows.min(axis=0), (highs.max(axis=0) - lows.min(axis=0)).max() or 1.0
    count = _CELLS if len(matrices) < _MANY_COPIES else 1
    cells = (((lows + highs) / 2 - start) / size * count).astype(int).clip(0, count - 1)
    octaves = np.log2(stretches.clip(2.0**-_OCTAVES, 2.0**_OCTAVES))
    keys = np.ceil(octaves * _STEPS_IN_AN_OCTAVE) * count**3 + cells @ (count ** np.arange(3))
    order = np.argsort(keys)
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-np.inf))
    low, high = np.minimum.reduceat(lows[order], firsts), np.maximum.reduceat(highs[order], firsts)

    linear = np.nan_to_num(matrices[:, :3, :3].clip(-1e30, 1e30))
    scales = np.linalg.norm(linear, 2, axis=(1, 2))
    centres = np.einsum("cij,pj->cpi", linear, (low + high) / 2) + matrices[:, None, :3, 3]
    with np.errstate(invalid="ignore"):  # a copy that is scaled to nothing
        longest = np.outer(scales, np.maximum.reduceat(stretches[order], firsts)).ravel()
    return Patches(
        centres.reshape(-1, 3),
        np.outer(scales, np.linalg.norm(high - low, axis=1) / 2).ravel().clip(1e-12),
        np.outer(scales**2, np.add.reduceat(areas_of(positions)[order], firsts)).ravel(),
        longest,
    )


def spans_of(surfaces: list[Patches], pixels: Urgency) -> list[float]:
    """Return the pixels that a UV unit spans on each surface, where it is most magnified."""
    if not surfaces:
        return []
    centres, radii = (np.concatenate([patches[n] for patches in surfaces]) for n in (0, 1))
    ends = np.cumsum([len(patches.radii) for patches in surfaces])
    zooms = np.split(pixels(radii, centres, radii) / radii, ends[:-1])
    return list(map(_span, surfaces, zooms))


def _span(patches: Patches, zooms: Array) -> float:
    """`zooms` are the pixels for a unit of length at each patch."""
    seen = (zooms > 0) & (patches.areas > 0)
    spans, covered = patches.stretches[seen] * zooms[seen], patches.areas[seen] * zooms[seen] ** 2
    order = np.argsort(-spans)
    overlooked = min(_OVERLOOKED_PIXELS, _OVERLOOKED_SHARE * covered.sum())
    return float(spans[order][np.cumsum(covered[order]) > overlooked].max(initial=0))
