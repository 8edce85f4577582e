"""The kernels that packing uses, against numpy."""

import numpy as np
import pytest

from meshopt_gltf.native import pack_kernels
from shapes import Random


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_rounding_to_a_grid_gives_the_bounds_and_counts_the_strays(width):
    rng = Random(width)
    rows = rng.uniform(-50, 50, (200, width)).astype(np.float32)
    scale, offset = (tuple(rng.uniform(-9, 9, width).tolist()) for _ in range(2))
    steps = (rows.astype(float) * scale + offset).astype(np.float32)
    whole, low, high, strays = pack_kernels.round_to_grid(rows, scale, offset)
    assert np.array_equal(whole, np.rint(steps))
    assert (low, high) == (whole.min(axis=0).tolist(), whole.max(axis=0).tolist())
    assert strays == np.count_nonzero(np.abs(steps - whole) > np.float32(0.1))


def test_values_that_are_not_finite_are_on_no_grid():
    assert pack_kernels.round_to_grid(np.array([[1, np.nan], [np.inf, 2]])).strays == 2
