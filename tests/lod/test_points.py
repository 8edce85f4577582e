"""The order of a cloud's points."""

import itertools

import numpy as np
import pytest

from meshopt_gltf.lod.points import _z_order, point_groups
from meshopt_gltf.model.clouds import Cloud
from meshopt_gltf.model.geometry import Attribute, Geometry


def test_the_z_order_tells_the_halves_of_the_cube_apart():
    """By the keys' highest bits, although numpy 1 on Windows makes 32-bit integers by default."""
    corners = np.array(list(itertools.product((0, 1), repeat=3)), np.float32)[:, ::-1]
    assert (_z_order(corners)[0] >> 60).tolist() == list(range(8))


@pytest.mark.parametrize("strays", [[500], [0], [0, 7, 9], np.s_[::3]])
def test_stray_points_change_neither_the_coverage_nor_the_radius(strays):
    positions = (np.random.RandomState(0).rand(60_000, 3) * (50, 50, 1)).astype(np.float32)
    geometry = Geometry({"position": Attribute("FLOAT_VECTOR", "POINT", positions)}, np.empty(0))
    radius = Cloud.of(geometry).radius
    positions[strays] = (-540_000, -5_400_000, -120)
    assert Cloud.of(geometry).radius < 4 * radius
    coarsest_first = np.concatenate([group.members for group in point_groups(positions)][::-1])
    shown = positions[coarsest_first[:8000]]
    assert (np.histogram2d(*shown[:, :2].T, 40, [(0, 50)] * 2)[0] > 0).mean() > 0.99
