"""Merge Gaussian splats, with the kernels of src/splats.cpp. They have no numpy twins."""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from .library import require

SPLAT = np.dtype([("position", "3f4"), ("scale", "3f4"), ("rotation", "4f4"), ("radiance", "4f4")])


class Merge(NamedTuple):
    splats: Array
    owners: Array  # for each of the source's splats, the one that it went into
    shares: Array  # and its share of that one's weight
    # The sides of the squares that look different after the dearest merge, and after the mean one.
    worst: float
    mean: float


def merge(splats: Array, target: int) -> Merge:
    """Merge SPLAT records, whose positions are finite, into `target` of them."""
    count, merged, sides = len(splats), np.empty(target, SPLAT), np.empty(2, np.float32)
    owners, shares = np.empty(count, np.int32), np.empty(count, np.float32)
    require().call("kernel_merge_splats", merged, target, owners, shares, sides, splats, count)
    return Merge(merged, owners, shares, *sides.tolist())


def blend_rows(rows: Array, is_blended: Array, merged: Merge) -> Array:
    """Make a uint8 row for each merged splat: its heaviest member's, with the marked floats' means.

    `is_blended` has a flag for each four bytes of a row.
    """
    out = np.empty((len(merged.splats), rows.shape[1]), np.uint8)
    require().call(
        "kernel_blend_rows",
        *(out, len(out), rows, len(rows), len(is_blended), is_blended),
        *(merged.owners, merged.shares),
    )
    return out
