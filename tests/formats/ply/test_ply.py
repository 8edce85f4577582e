import itertools
import random
import shutil

import bpy
import numpy as np
import pytest

import looking
from meshopt_gltf.cli import main
from meshopt_gltf.common.errors import Report, UserError
from meshopt_gltf.common.options import ReadOptions
from meshopt_gltf.formats import ply as reader
from meshopt_gltf.formats.ply import body
from meshopt_gltf.pipeline.describe import describe
from mutation import assert_sound
from ply_files import ENCODINGS, INDICES, XYZ, ply
from support import ASSETS, contents, convert

POINTS = [(0, 0, 0), (1, 0, 0), (1, 1, 0.5), (0, 1, 0), (2, 0.5, 0.25), (-1, 0.5, 0)]
FACES = [(0, 1, 2, 3), (1, 4, 2), (0, 3, 5)]
RGB = ["uchar red", "uchar green", "uchar blue"]


def mesh(encoding="ascii", points=POINTS, faces=FACES, **more):
    return ply(encoding, vertex=(XYZ, points), face=([INDICES], [(f,) for f in faces]), **more)


def scan(encoding):
    properties = [
        *XYZ,
        "float nx",
        "float ny",
        "float nz",
        *RGB,
        "float s",
        "float t",
        "short gain",
    ]
    records = [
        (*p, 0, 0.6, 0.8, 40 * i, 128, 255 - i, i / 8, 1 - i / 4, i - 2)
        for i, p in enumerate(POINTS)
    ]
    return ply(encoding, vertex=(properties, records), face=([INDICES], [(f,) for f in FACES]))


@pytest.fixture
def write(tmp_path):
    def write(data):
        (tmp_path / "scan.ply").write_bytes(data)
        return tmp_path / "scan.ply"

    return write


@pytest.fixture
def read(write):
    return lambda data, report=None: reader.read(write(data), report=report).nodes[0].mesh.load()


def faces_of(geometry):
    return [tuple(face) for face in np.split(geometry.corners, geometry.starts()[1:])]


def colors_of(data):
    return np.array([element.color for element in data.color_attributes[0].data])


@pytest.mark.parametrize("budget", [0, 1000])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_scan_is_what_blender_s_own_importer_makes_of_it(load, write, encoding, budget):
    path = write(scan(encoding))
    bpy.ops.wm.ply_import(filepath=str(path))
    stock = bpy.context.object
    load(path, triangle_budget=budget)
    ours = bpy.context.object
    assert ours != stock and ours.matrix_world == stock.matrix_world
    assert looking.faces(ours.data) == looking.faces(stock.data) == FACES
    for values in (looking.positions, looking.uvs, looking.normals, colors_of):
        np.testing.assert_allclose(values(ours.data), values(stock.data), atol=2e-3)
    assert [item.value for item in ours.data.attributes["gain"].data] == [-2, -1, 0, 1, 2, 3]


@pytest.mark.parametrize("chunk", [7, 100, 1 << 20])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_faces_of_any_sizes_are_found_across_chunks(read, monkeypatch, encoding, chunk):
    monkeypatch.setattr(body, "CHUNK", chunk)
    rng = random.Random(chunk)
    points = [(i, i * i % 7, i % 3) for i in range(40)]
    sizes = [3] * 50 + [rng.choice([3, 3, 4, 5, 30]) for _ in range(100)] + [4] * 50
    faces = [tuple(rng.sample(range(40), size)) for size in sizes]
    records = [(i, face, [0.5] * (i % 3), -i) for i, face in enumerate(faces)]
    properties = ["uchar before", "list ushort uint vertex_index", "list int double x", "int after"]
    grid = (["list uchar int cell"], [([],), ([1],), ([],)])
    found = read(ply(encoding, grid=grid, face=(properties, records), vertex=(XYZ, points)))
    assert faces_of(found) == faces
    assert found.attributes["after"].values().ravel().tolist() == [-i for i in range(200)]
    np.testing.assert_array_equal(found.attributes["position"].values(), points)


def test_a_scan_is_packed_with_its_colours(load, write, tmp_path):
    assert main(["pack", str(write(scan("ascii"))), "-o", str(tmp_path / "a.glb")]) == 0
    load(tmp_path / "a.glb")
    assert looking.drawn_triangles() == 4
    np.testing.assert_allclose(colors_of(bpy.context.object.data)[:, 1], 0.2159, atol=4e-3)


@pytest.mark.parametrize("first", range(4))
def test_a_concave_quad_is_split_through_its_notch(read, first):
    dart = [(0, 0, 0), (2, 1, 0), (0, 2, 0), (1, 1, 0)]
    found = read(mesh(points=dart, faces=[np.roll(range(4), first).tolist()]))
    assert sorted(map(sorted, found.corners[found.triangulation].tolist())) == [
        [0, 1, 3],
        [1, 2, 3],
    ]


def test_polygons_of_any_shape_keep_their_area(read, rounds):
    for seed in range(rounds(20)):
        rng = np.random.RandomState(seed)
        heights = rng.randint(1, 6, rng.randint(2, 12))  # a comb, with corners in line
        top = [(x + side, height) for x, height in enumerate(heights) for side in (0, 1)]
        outline = np.array([(0, 0), *dict.fromkeys(top), (len(heights), 0)])[:: rng.choice((1, -1))]
        points = np.insert(outline, rng.randint(3), 7, axis=1)
        order = np.roll(range(len(points)), seed).tolist()
        found = read(mesh(points=points.tolist(), faces=[order, order[::-1]]))
        a, b, c = points[found.corners[found.triangulation]].transpose(1, 0, 2)
        assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2 == 2 * heights.sum()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_meshlab_s_textures_go_to_their_faces(load, write, tmp_path, encoding):
    for name in ("quadrants.png", "quadrants.jpg"):
        shutil.copy(ASSETS / "images" / name, tmp_path / f"50% of {name}")
    uvs = [[0, 0, 1, 0, 1, 1, 0, 1], [0.25, 0.5, 0.75, 0.5, 0.5, 1], []]
    properties = [INDICES, "list uchar float texcoord", "int texnumber"]
    data = ply(
        encoding,
        ["TextureFile 50% of quadrants.png", r"TextureFile C:\Scans\50% of quadrants.jpg"],
        vertex=(XYZ, POINTS),
        face=(properties, list(zip(FACES, uvs, (0, 1, -1), strict=True))),
    )
    assert "Warning" not in load(write(data))
    found = bpy.context.object.data
    assert looking.uvs(found).ravel().tolist() == [*itertools.chain(*uvs), *[0] * 6]
    assert [face.material_index for face in found.polygons] == [0, 1, 0]
    images = [m.node_tree.nodes["Image Texture"].image for m in found.materials]
    assert [image.filepath[-3:] for image in images] == ["png", "jpg"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_far_doubles_keep_their_millimetres(write, encoding):
    far = np.array(POINTS) / 100 + (512_345.678, 5_412_345.678, 300.001)
    data = ply(encoding, vertex=([f"double {axis}" for axis in "xyz"], far.tolist()))
    path = write(data)
    for scene in (reader.read(path), convert(path).scene()[0]):
        (node,) = scene.nodes
        found = node.mesh.load().attributes["position"].values() + np.array(node.transform[0])
        np.testing.assert_allclose(np.sort(found, axis=0), np.sort(far, axis=0), rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "grey"), [("uchar", 128), ("ushort", 32896), ("float", 128 / 255)]
)
def test_a_cloud_renders_in_its_colours(load, write, tmp_path, kind, grey):
    places = itertools.product(np.linspace(-1, 1, 40).tolist(), repeat=2)
    properties = [*XYZ, *(f"{kind} diffuse_{name}" for name in ("red", "green", "blue"))]
    load(write(ply(vertex=(properties, [(x, 0, z, 0, grey, 0) for x, z in places]))))
    np.testing.assert_allclose(colors_of(bpy.context.object.data)[0], (0, 0.2159, 0, 1), atol=1e-3)
    looking.add_camera()
    red, green, _, _ = looking.render(tmp_path / "a.png", 16)[6:10, 6:10].mean(axis=(0, 1))
    assert green > red + 0.15


def test_strips_edges_and_the_colours_of_faces(read):
    strips = (["list int int vertex_indices"], [([0, 1, 3, 2, -1, 1, 4, 2],)])
    assert faces_of(read(ply(vertex=(XYZ, POINTS), tristrips=strips))) == [
        (0, 1, 3),
        (3, 1, 2),
        (1, 4, 2),
    ]
    edges = (["int vertex1", "int vertex2"], [(0, 4), (2, 2)])
    assert read(mesh(edge=edges)).loose_edges.tolist() == [[0, 4]]
    painted = ([INDICES, *RGB], [(face, 255 * (len(face) == 4), 0, 0) for face in FACES])
    colors = read(ply(vertex=(XYZ, POINTS), face=painted)).attributes["Color"]
    assert (colors.domain, colors.values()[:, 0].tolist()) == ("CORNER", [1] * 4 + [0] * 6)


def test_unsound_faces_and_vertices_are_mended(read):
    points, report = [(float("nan"), 0, 0), *POINTS], Report()
    found = read(
        mesh(points=points, faces=[(1, 2, 3, 3), (0, 1, 2), (1, 2), (), (2, 5, 3)]), report
    )
    assert (faces_of(found), found.vertex_count) == ([(0, 1, 2), (1, 4, 2)], 6)
    assert len(report.lines()) == 2


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.replace(b"\n", b" \n\n").replace(b" ", b"\t "),
        lambda data: b"\xef\xbb\xbf" + data.rstrip(),
        lambda data: data.replace(b"0.", b"0,"),
        lambda data: data.replace(b"element face", b"obj_info caf\xe9\nelement face"),
    ],
)
def test_text_reads_the_same_however_it_was_saved(read, saved):
    assert contents(read(saved(scan("ascii")))) == contents(read(scan("ascii")))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"solid cube", "not a PLY file"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (mesh()[:60], "no end_header"),
        (mesh().replace(b"float y", b"real y"), "line 5 of the PLY header"),
        (mesh().replace(b"float y", b"float why"), "no x, y and z"),
        (mesh().replace(b"vertex 6", b"vertex 900000000"), "promises at least"),
        (mesh().replace(b"face 3", b"face 2"), "more lines than"),
        (mesh().replace(b"1 1 0.5", b"1 1"), "line 12: .* a vertex"),
        (mesh().replace(b"1 1 0.5", b"1 1 0.5 7"), "line 12: .* a vertex"),
        (mesh().replace(b"0.25", b"1.2.5"), "line 14: '1.2.5' is not a number"),
        (mesh().replace(b"float z", b"float z\nproperty list char int x"), "two vertex properties"),
        (mesh().replace(b"element face", b"element vertex"), "two elements named 'vertex'"),
        (mesh().replace(b"1.0\n", b"1.0\nformat binary_big_endian 1.0\n"), "says both"),
        (mesh().replace(b"3 0 3 5", b"3 0 3 4.5"), "cannot be 4.5"),
        (mesh().replace(b"3 0 3 5", b"3 0 3 6"), "index 6 is out of range"),
        (mesh("binary_big_endian")[:-1], "ends at face 2 of 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(read, data, message):
    with pytest.raises(UserError, match=message):
        read(data)


@pytest.mark.parametrize(
    ("name", "message"), [("a.PCD", "a PCD point cloud.* or PLY"), ("a.fbx", "FBX.* glTF")]
)
def test_another_format_is_refused_by_name(tmp_path, name, message):
    (tmp_path / name).write_text("v 0 0 0")
    with pytest.raises(UserError, match=f"{name}: .*{message}"):
        describe(tmp_path / name, ReadOptions())


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_mutated_file_is_refused_or_sound(load, write, rounds, encoding):
    rng, opened = random.Random(encoding), 0
    words = [
        b"-1",
        b"0",
        b"3",
        b"255",
        b"1e39",
        b"nan",
        b"list",
        b"double",
        b"char",
        b"\n",
        b"\xff",
    ]
    for _ in range(rounds(80)):
        data = scan(encoding)
        at = rng.randrange(rng.choice([0, data.index(b"end_header")]), len(data))
        new = rng.choice([rng.choice(words), rng.randbytes(1), b""])
        data = data[:at] + new + data[at + rng.choice([len(new), len(new), 1, 5]) :]
        try:
            load(write(data))
        except RuntimeError as error:
            assert "scan.ply: " in str(error) and "Traceback" not in str(error)
        else:
            opened += 1
            assert_sound(bpy.context.object.data)
    assert 10 < opened < rounds(80)
