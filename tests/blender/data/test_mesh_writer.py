"""Normals and points in Blender."""

import bpy
import numpy as np
import pytest

import looking
from looking import thing
from scene_sums import read
from shapes import Random, box, torus
from support import one_mesh, z_up


@pytest.mark.parametrize(
    ("choice", "triangles", "morphs", "fast"),
    [
        ("AUTOMATIC", 200, False, False),
        ("AUTOMATIC", 102_000, False, False),
        ("EDITABLE", 200, False, False),
        ("FAST", 200, True, True),
    ],
)
def test_kinds_of_normals(load, choice, triangles, morphs, fast):
    arrays, faces = torus(Random(0), triangles, 1)
    load(one_mesh(arrays, faces, targets=[{"POSITION": 1}] * morphs), normals=choice)
    stored = thing().attributes.get("custom_normal")
    assert bool(stored and stored.data_type == "FLOAT_VECTOR") == (
        fast and bpy.app.version >= (4, 5)
    )
    np.testing.assert_allclose(
        looking.normals(thing()), z_up(arrays["NORMAL"][faces.ravel()]), atol=0.02
    )


def test_ignored_normals_keep_a_welded_cube_sharp(load):
    load(one_mesh(*box()), normals="IGNORE", weld=True)
    assert not thing().has_custom_normals
    np.testing.assert_allclose(np.abs(looking.normals(thing())).max(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize("material", [None, "plain", "unlit"])
def test_a_point_cloud_renders_in_its_colours(load, tmp_path, material):
    x, y = np.random.RandomState(0).uniform(-1, 1, (2, 4000))
    glb = one_mesh(
        {
            "POSITION": np.column_stack([x, y, 0 * x]),
            "COLOR_0": np.column_stack([x < 0, 0 * x, x > 0]),
        },
        mode=0,
    )
    if material:
        extensions = {"KHR_materials_unlit": {}} if material == "unlit" else {}
        glb.doc["meshes"][0]["primitives"][0]["material"] = glb.material(
            "Dots", extensions=extensions
        )
    load(glb)
    looking.add_camera((0, -3, 0))
    image = looking.render(tmp_path / "cloud.png")
    left, right = image[16:32, 8:20].mean(axis=(0, 1)), image[16:32, 28:40].mean(axis=(0, 1))
    assert left[3] > 0.8
    assert left[0] > 2 * left[2]
    assert right[2] > 2 * right[0]


def test_a_large_mesh_is_written_in_place_with_the_edges_that_blender_finds(load, decoder):
    arrays, faces = torus(Random(0), 40_000, 1)
    load(one_mesh(arrays, faces))
    mesh = thing()
    found = {frozenset(edge.vertices) for edge in mesh.edges}
    assert [tuple(face.vertices) for face in mesh.polygons] == list(map(tuple, faces.tolist()))
    assert found == {frozenset(key) for face in mesh.polygons for key in face.edge_keys}
    assert (len(found), mesh.validate()) == (len(mesh.edges), False)
    uvs = read(mesh.uv_layers[0].uv, "vector", 2) * (1, -1) + (0, 1)
    np.testing.assert_allclose(uvs, arrays["TEXCOORD_0"][faces.ravel()], atol=1e-6)
