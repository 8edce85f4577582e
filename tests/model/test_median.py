import numpy as np
import pytest

from meshopt_gltf.model.passes.median import median


@pytest.mark.parametrize("shape", [1, 2, 7, (5, 3), (10, 3)])
def test_it_is_numpys(shape):
    values = np.random.default_rng(0).normal(size=shape)
    assert median(values) == np.median(values)
