"""A batch of small meshes gives what each would give by itself."""

import numpy as np

from meshopt_gltf.lod.contacts import Border, borders_of
from meshopt_gltf.lod.small_surfaces import surfaces_of
from meshopt_gltf.lod.surface import surface_of
from meshopt_gltf.model.geometry import FLAT, POSITION, Attribute, Geometry, Mapping
from shapes import Random, torus


def random_mesh(rng, may_be_loose):
    """A ring that may be open, quantized, of quads, or have corner values or loose parts."""
    arrays, faces = torus(rng, rng.randint(32, 200), 1)
    faces, stored = faces.astype(np.int32), arrays["POSITION"].astype(np.float32)
    if rng.rand() < 0.3:
        faces = np.delete(faces, len(faces) // 2 + 3, axis=0)
    if may_be_loose and rng.rand() < 0.2:
        stored = np.vstack([stored, stored[:2] + 5])
    mapping = None
    if rng.rand() < 0.5:
        stored, mapping = (stored * 1000).astype(np.int16), Mapping.scaling(3, rng.rand() + 0.1)
    attributes = {POSITION: Attribute("FLOAT_VECTOR", "POINT", stored, mapping)}
    if rng.rand() < 0.5:
        attributes["UV"] = Attribute(
            "UV", "CORNER", rng.randint(0, 2, (faces.size, 2)).astype("f4")
        )
    if rng.rand() < 0.5:
        attributes[FLAT] = Attribute("BOOLEAN", "FACE", rng.rand(len(faces), 1) < 0.5)
    geometry = Geometry(attributes, faces.ravel())
    if rng.rand() < 0.1:
        geometry.loose_edges = np.int32([[0, len(stored) - 1]])
    elif rng.rand() < 0.1:
        geometry.face_starts = geometry.starts()
        geometry.triangulation = np.arange(faces.size, dtype=np.int32).reshape(-1, 3)[:, ::-1]
    return geometry


def test_surfaces_are_those_of_each_mesh(rounds):
    for seed in range(rounds(10)):
        rng = Random(seed)
        meshes = [random_mesh(rng, may_be_loose=seed % 2) for _ in range(40)]
        before = [mesh.corners.copy() for mesh in meshes]
        for mesh, corners, found in zip(meshes, before, surfaces_of(meshes), strict=True):
            expected = surface_of(mesh, has_points=False)
            assert found.columns == expected.columns and np.array_equal(mesh.corners, corners)
            for name in ("wedges", "triangles", "loose", "points"):
                ours, theirs = getattr(found, name), getattr(expected, name)
                assert ours.dtype == theirs.dtype and np.array_equal(ours, theirs), (seed, name)


def test_borders_are_those_of_each_mesh():
    rng = Random(0)
    meshes = [random_mesh(rng, may_be_loose=True) for _ in range(100)]
    found, expected = (
        [border and border.vertices.tolist() for border in borders]
        for borders in (borders_of(meshes), map(Border.of, meshes))
    )
    assert found == expected and 10 < found.count(None) < 90
