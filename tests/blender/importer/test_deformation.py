"""Vertex groups."""

import numpy as np
import pytest

from meshopt_gltf.blender.importer.deformation import _runs
from meshopt_gltf.model.geometry import Influences


@pytest.mark.parametrize(("joint_count", "vertices"), [(3, 50), (65_536, 140_000)])
def test_runs_hold_each_weight_exactly(joint_count, vertices):
    rng = np.random.default_rng(0)
    joints = (joint_count - 1 - rng.integers(3, size=(vertices, 4))).astype("u2")
    weights = rng.integers(3, size=(vertices, 4)).astype("f4")
    shares = weights / weights.sum(axis=1, keepdims=True).clip(1)
    used = np.nonzero(weights)
    expected = zip(joints[used].tolist(), shares[used].tolist(), used[0].tolist(), strict=True)
    runs = _runs(Influences(joints, weights), joint_count)
    found = [(joint, weight, vertex) for joint, weight, own in runs for vertex in own]
    assert sorted(found) == sorted(expected)
