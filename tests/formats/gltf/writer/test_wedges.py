"""Vertices are split just where their corners differ, however many meshes are split at once."""

import numpy as np
import pytest

from meshopt_gltf.formats.gltf.writer.wedges import Unsplit, wedges_of
from meshopt_gltf.model.geometry import POSITION, Attribute, Geometry, Mapping
from shapes import Random


def random_mesh(rng):
    count, faces = rng.randint(3, 12), rng.randint(1, 9)
    corners = np.concatenate([rng.permutation(count)[:3] for _ in range(faces)]).astype(np.int32)
    scaling = Mapping.scaling(2, float(rng.randint(1, 3)))
    attributes = {
        POSITION: Attribute("FLOAT_VECTOR", "POINT", rng.rand(count, 3).astype("f4")),
        "uv": Attribute("UV", "CORNER", rng.randint(0, 2, (3 * faces, 2)).astype("f4"), scaling),
        "_id": Attribute("INT", "FACE", rng.randint(0, 2, (faces, 1)).astype("i2")),
    }
    return Unsplit(Geometry(attributes, corners), attributes, frozenset(), rng.rand() < 0.8)


@pytest.mark.parametrize("seed", range(5))
def test_each_corner_keeps_its_values_and_shares_a_wedge_with_its_equals(seed):
    rng = Random(seed)
    meshes = [random_mesh(rng) for _ in range(20)]
    for mesh, (rows, vertices, of_corners) in zip(meshes, wedges_of(meshes), strict=True):
        corners, given = mesh.geometry.corners, mesh.attributes
        expected = [
            given[POSITION].values()[corners],
            given["uv"].values(),
            given["_id"].values().repeat(3, axis=0),
        ]
        assert vertices[of_corners].tolist() == corners.tolist()
        for name, values in zip(given, expected, strict=True):
            assert np.array_equal(rows[name][of_corners], values)
        assert len(set(of_corners)) == len(np.unique(np.hstack(expected), axis=0))


@pytest.mark.parametrize(
    ("noisy", "difference", "wedges"), [((), -0.0, 4), ((), 1e-3, 5), ("n", 1e-3, 4), ("n", 0.1, 5)]
)
def test_only_noisy_directions_may_differ_a_little(noisy, difference, wedges):
    directions = np.tile(np.float32([0, 0, 1]), (6, 1))
    directions[0, 0] = difference
    attributes = {
        POSITION: Attribute("FLOAT_VECTOR", "POINT", np.eye(4, 3, dtype="f4")),
        "n": Attribute("NORMAL", "CORNER", directions),
    }
    geometry = Geometry(attributes, np.int32([0, 1, 2, 0, 2, 3]))
    (found,) = wedges_of([Unsplit(geometry, attributes, frozenset(noisy), True)])
    assert len(found.vertices) == wedges
