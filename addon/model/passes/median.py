"""A median that does not load numpy's masked arrays, as `np.median` does at its first call."""

import numpy as np

from ...common.arrays import Array


def median(values: Array) -> float:
    """Of one or more finite numbers."""
    middles = [(values.size - 1) // 2, values.size // 2]
    return float(np.partition(values, middles, axis=None)[middles].mean())
