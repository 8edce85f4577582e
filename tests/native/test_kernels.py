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


@pytest.mark.parametrize("count", [10, 700, 3000])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2"])
def test_dequantizing_rounds_each_value_once(decoder, dtype, count):
    rows = np.frombuffer(Random(0).bytes(8 * count), dtype).reshape(count, -1)[:, :3]
    columns, scale, offset = (2, 0, 1), (1 / 255, -0.3, 1e-3), (0.0, 7.1, -1e4)
    expected = (rows[:, columns].astype(float) * scale + offset).astype(np.float32)
    assert np.array_equal(kernels.dequantize(rows, columns, scale, offset), expected)
