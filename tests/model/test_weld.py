"""Weld Vertices."""

import itertools

import bpy
import numpy as np
import pytest

import looking
from glb import Glb
from looking import thing
from meshopt_gltf.common.options import ReadOptions
from meshopt_gltf.formats import gltf
from meshopt_gltf.model.fans import corner_fans
from meshopt_gltf.model.geometry import Attribute
from meshopt_gltf.model.transform import rotation_matrix, unit_quaternions
from meshopt_gltf.native import mesh_kernels
from shapes import box
from support import ASSETS, QUAD, one_mesh


def test_welding_keeps_both_sides_of_a_sheet(load, decoder):
    front = np.array([0, 1, 2, 0, 2, 3])
    load(one_mesh({"POSITION": QUAD[np.r_[front, front[::-1]]]}), weld=True)
    mesh = bpy.data.meshes[0]
    assert (len(mesh.vertices), len(mesh.polygons), mesh.validate()) == (8, 4, False)


def test_a_packed_cube_welds_to_eight_vertices(load, decoder):
    load(ASSETS / "packed/cube-cc.glb")
    load(ASSETS / "packed/cube-cc.glb", weld=True)
    split, welded = bpy.data.meshes
    assert (len(split.vertices), len(welded.vertices), len(welded.edges)) == (24, 8, 18)
    np.testing.assert_array_equal(looking.uvs(welded), looking.uvs(split))
    np.testing.assert_allclose(looking.normals(welded), looking.normals(split), atol=1e-3)


@pytest.mark.parametrize("differing", ["weights", "morphs", "colors"])
def test_welding_keeps_apart_what_differs(load, differing):
    (arrays, faces), glb, fields = box(), Glb(), {}
    marked = np.zeros((24, 4))
    marked[0] = 0.5
    if differing == "weights":
        arrays["JOINTS_0"] = np.tile(np.array([0, 1, 0, 0], "u1"), (24, 1))
        arrays["WEIGHTS_0"] = (1, 0, 0, 0) + marked * (-1, 1, 0, 0)
        fields["skin"] = glb.skin([glb.node("A"), glb.node("B")], [np.eye(4)] * 2)
    arrays |= {"COLOR_0": marked} if differing == "colors" else {}
    targets = [glb.attributes({"POSITION": marked[:, :3] * (differing == "morphs")})]
    glb.node("Thing", mesh=glb.mesh("Thing", arrays, faces, targets=targets), **fields)
    load(glb, weld=True)
    assert len(thing().vertices) == 9


def welded(glb, folder):
    (mesh,) = gltf.read(glb.write(folder / "a.glb"), ReadOptions(weld=True)).users()
    return mesh.load()


def bricks(cells, style, rng):
    """Unit boxes in these cells, turned together. Each side is cut along either diagonal."""
    (arrays, faces), count = box(), len(cells)
    turn = rotation_matrix(unit_quaternions(rng.normal(size=4)))
    points = np.vstack([arrays["POSITION"] + cell for cell in cells]) @ turn.T
    if style == "quantized":
        points = np.rint(points * 40).astype("i2")
    quads = faces.reshape(-1, 6)[:, [0, 1, 2, 5]] + 24 * np.arange(count)[:, None, None]
    quads = np.array([np.roll(quad, rng.integers(2)) for quad in quads.reshape(-1, 4)])
    triangles = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    if style == "shared vertices":  # as a packer leaves them
        points, places = np.unique(points.astype("f4"), axis=0, return_inverse=True)
        triangles = places.ravel()[triangles]
    if style == "inside out":
        triangles = triangles[:, ::-1]
    glb = Glb()
    shared = glb.attributes({"POSITION": points})
    parts = np.split(triangles, count if style == "primitives" else 1)
    primitives = [glb.primitive(shared, part) for part in parts]
    glb.node("Bricks", mesh=glb.add("meshes", {"primitives": primitives}))
    return glb


@pytest.mark.parametrize(
    "style", ["plain", "quantized", "shared vertices", "primitives", "inside out"]
)
def test_solids_that_touch_stay_closed_and_separate(tmp_path, decoder, style, rounds):
    block = np.array(list(itertools.product(range(3), repeat=3)))
    rng = np.random.default_rng(0)
    layouts = [block[[0, other]] for other in (1, 4, 13)]  # along a face, an edge, at a vertex
    layouts += [block, *(block[rng.random(27) < 0.6] for _ in range(rounds(4)))]
    for cells in layouts:
        geometry = welded(bricks(cells, style, rng), tmp_path)
        assert geometry.vertex_count == 8 * len(cells)
        assert {len(set(brick)) for brick in geometry.corners.reshape(-1, 36)} == {8}
        assert set(np.bincount(geometry.all_edges().of_corners)) == {2}


@pytest.mark.parametrize(
    ("triangles", "split", "vertices"),
    [
        ([0, 1, 2, 0, 3, 4], True, 5),  # borders that meet in a point
        ([0, 1, 2, 0, 3, 2], True, 4),  # faces that are wound against each other
        ([0, 1, 2, 1, 0, 3, 0, 1, 4], False, 5),  # a fin that the file attached
        ([0, 1, 2, 0, 1, 2], False, 6),  # a face that is repeated
    ],
)
def test_open_surfaces(tmp_path, triangles, split, vertices):
    points = np.vstack([QUAD, (0, 0, 1)])
    arrays, indices = (points[triangles], None) if split else (points, triangles)
    assert welded(one_mesh({"POSITION": arrays}, indices), tmp_path).vertex_count == vertices


def test_the_short_cut_is_taken_only_where_each_place_has_one_fan(rounds):
    rng, taken = np.random.default_rng(0), []
    tetrahedron = np.array([[0, 1, 2], [0, 3, 1], [1, 3, 2], [2, 3, 0]])
    for _ in range(rounds(300)):
        solids = [rng.permutation(9)[tetrahedron] for _ in range(rng.integers(1, 4))]
        triangles = rng.permuted(np.vstack(solids), axis=1)
        places = triangles[rng.random(len(triangles)) < 0.8].ravel().astype("i4")
        if mesh_kernels.is_one_surface(places, 9):
            positions = Attribute("FLOAT_VECTOR", "POINT", rng.random((9, 3), "f4"))
            assert len(set(corner_fans(places, places, positions))) == len(set(places))
            taken.append(len(solids))
    assert {1, 2} <= set(taken)
