"""A median that does not load numpy's masked arrays, as `np.median` does at its first call."""

import numpy as np

from ...common.arrays import Array


def median(values: Array) -> float:
    """Of one or more finite numbers."""
    ordered = np.sort(values, axis=None)  # with SIMD, sooner than a partition at two places
    return float(ordered[[(values.size - 1) // 2, values.size // 2]].mean())
