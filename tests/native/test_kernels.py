"""The kernels that an import uses, against plain Python."""

import numpy as np
import pytest

from meshopt_gltf.native import kernels
from shapes import Random


@pytest.mark.parametrize("size", [1, 2, 3, 5, 6, 12, 13, 300])
def test_rows_of_any_size_are_numbered_as_they_first_appear(decoder, size):
    rng, numbers = Random(size), {}
    rows = rng.randint(0, 3, (40, size)).astype(np.uint8)[rng.randint(0, 40, 200)]
    expected = [numbers.setdefault(row.tobytes(), len(numbers)) for row in rows]
    first, kinds = kernels.distinct_rows(rows)
    assert kinds.tolist() == expected
    assert first.tolist() == [expected.index(kind) for kind in range(len(numbers))]
