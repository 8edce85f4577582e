"""A wrong array never reaches the library."""

import numpy as np
import pytest

from meshopt_gltf import native

VECTORS = np.ones((4, 3), np.float32)


@pytest.mark.parametrize(
    ("vectors", "fault"),
    [
        (VECTORS.astype(float), "is float64, not float32"),
        (np.ones((4, 6), np.float32)[:, ::2], "is not contiguous"),
        (VECTORS[:3], "has 9 elements, and needs 12"),
        (np.frombuffer(VECTORS.tobytes(), np.float32), "is read-only"),
    ],
)
def test_a_wrong_array_is_refused_by_name(vectors, fault):
    with pytest.raises(TypeError, match=f"kernel_normalize: vectors {fault}"):
        native.require().call("kernel_normalize", vectors, 4)


def test_strided_rows_may_lie_apart_but_not_their_items():
    out, picks = np.empty((1, 2), np.float32), np.array([2], np.int32)
    rows = np.arange(12, dtype=np.float32).reshape(3, 4)
    native.require().call("kernel_gather", out, rows[:, 1:3], 3, 8, 16, picks, 1)
    assert out.tolist() == [[9, 10]]
    with pytest.raises(TypeError, match="each contiguous"):
        native.require().call("kernel_gather", out, rows[:, ::2], 3, 8, 16, picks, 1)


def test_a_misaligned_array_is_copied_to_be_read_and_refused_to_be_written():
    vectors = np.zeros(25, np.uint8)[1:].view(np.float32)
    vectors[:] = 0, 0, 0, 3, 4, 0
    assert native.require().call_float("kernel_farthest_distance", vectors, vectors, 2) == 5
    with pytest.raises(TypeError, match="kernel_normalize: vectors is not aligned"):
        native.require().call("kernel_normalize", vectors, 2)
