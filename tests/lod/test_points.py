"""The order of a cloud's points."""

import itertools

import numpy as np

from meshopt_gltf.lod.points import _z_order


def test_the_z_order_tells_the_halves_of_the_cube_apart():
    """By the keys' highest bits, although numpy 1 on Windows makes 32-bit integers by default."""
    corners = np.array(list(itertools.product((0, 1), repeat=3)), np.float32)[:, ::-1]
    assert (_z_order(corners)[0] >> 60).tolist() == list(range(8))
