"""The kernels that only a build uses."""

import numpy as np
import pytest

from meshopt_gltf.native import build_kernels
from shapes import Random, grid


def sheet(side):
    uv, faces = grid(side)
    return faces.astype(np.int32), np.column_stack([uv, np.zeros(len(uv))]).astype(np.float32)


@pytest.mark.parametrize("seed", range(30))
def test_a_split_has_each_triangle_once_in_parts_of_about_one_size(seed):
    rng = Random(seed)
    faces, positions = sheet(rng.randint(1, 150))
    faces = [faces, rng.permutation(faces)][seed % 2]
    positions = [positions, positions * 0, rng.randn(*positions.shape).astype("f4")][seed % 3]
    parts = build_kernels.split(faces, positions, 1000)
    assert (np.sort(np.concatenate(parts)) == np.arange(len(faces))).all()
    assert len(parts) == max(1, round(len(faces) / 1000))
    sizes = np.array([*map(len, parts)]) / (len(faces) / len(parts))
    assert sizes.min() > 0.5 and sizes.max() < 1.5


def test_the_parts_of_a_sheet_are_compact():
    faces, positions = sheet(128)
    faces = Random(0).permutation(faces)
    parts = build_kernels.split(faces, positions, len(faces) // 16)
    areas = [np.ptp(positions[faces[part]].reshape(-1, 3), axis=0)[:2].prod() for part in parts]
    assert sum(areas) < 1.2
