"""PLY as the programs of scanning really write it."""

import struct

import bpy
import numpy as np
import pytest
from PIL import Image

from meshopt_gltf.common.errors import Report
from meshopt_gltf.formats import ply as reader
from meshopt_gltf.formats.ply import body, totals
from ply_files import ENCODINGS, INDICES, XYZ, ply
from support import convert

TRIANGLE = [(0, 0, 0), (1, 0, 0), (0, 1, 0)]
SALMON = (248, 159, 153)


@pytest.fixture
def read(tmp_path):
    def read(data, report=None):
        (tmp_path / "scan.ply").write_bytes(data)
        return reader.read(tmp_path / "scan.ply", report=report).nodes[0].mesh.load()

    return read


def srgb(geometry):
    colors = geometry.attributes["Color"]
    values = colors.values()
    if colors.kind == "FLOAT_COLOR":
        values[:, :3] = 1.055 * values[:, :3] ** (1 / 2.4) - 0.055
    return np.rint(values.clip(0) * 255).tolist()


@pytest.mark.parametrize(
    ("kind", "factor"),
    [("ushort", 1), ("ushort", 256), ("ushort", 257), ("int", 1), ("uint", 257), ("double", 257)],
)
def test_colours_are_the_same_in_a_field_of_any_size(read, kind, factor):
    properties = [*XYZ, *(f"{kind} {name}" for name in ("red", "green", "blue"))]
    data = ply(vertex=(properties, [(0, 0, 0, *(factor * value for value in SALMON))]))
    assert srgb(read(data)) == [[*SALMON, 255]]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("kind", ["float", "uint"])
def test_a_packed_colour_is_unpacked(read, encoding, kind):
    packed = bytes([0, *SALMON])
    (value,) = struct.unpack(">f" if kind == "float" else ">I", packed)
    for name in ("rgb", "rgba"):
        data = ply(encoding, vertex=([*XYZ, f"{kind} {name}"], [(0, 0, 0, value)]))
        assert srgb(read(data)) == [[*SALMON, 255]]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_corners_keep_their_colours(read, encoding):
    face = ([INDICES, "list uchar float color"], [((0, 1, 2), (1, 0, 0, 0, 1, 0, 0, 0, 1))])
    found = read(ply(encoding, vertex=(XYZ, TRIANGLE), face=face))
    assert found.attributes["Color"].domain == "CORNER"
    assert srgb(found) == [[255, 0, 0, 255], [0, 255, 0, 255], [0, 0, 255, 255]]


@pytest.mark.parametrize(
    "word", ["-nan(ind)", "nan(snan)", "1.#QNAN", "-1.#IND00", "1.#INF", "-1.#INF00e+000", "NaN"]
)
def test_what_is_not_finite_may_be_spelled_as_on_windows(read, word):
    rows = [(0, 0, 0, 0.5), (1, 0, 0, word), (word, 0, 0, 2)]
    found = read(ply(vertex=([*XYZ, "float distance"], rows)))
    assert found.attributes["distance"].values().ravel().tolist() == [0.5, 0]


def test_values_beyond_the_header_are_left_out(read, monkeypatch):
    monkeypatch.setattr(body, "CHUNK", 16)
    points, report = [(*point, 7) for point in [*TRIANGLE, (1, 1, 0)]], Report()
    data = ply(vertex=([*XYZ, "int more"], points)).replace(b"property int more\n", b"")
    data = data.replace(b"end_h", f"element face 2\nproperty {INDICES}\nend_h".encode())
    found = read(data + b"3 0 1 2 9 9\n4 0 1 3 2 5\n", report)
    assert found.attributes["position"].values().tolist() == [list(p[:3]) for p in points]
    assert found.corners.tolist() == [0, 1, 2, 0, 1, 3, 2]
    assert "more values than its header" in report.lines()[0]


def test_doubles_keep_their_differences_through_a_cache(read, tmp_path):
    times = 325_000_000.25 + np.array([0, 1e-6, 3600, 3600 + 1e-6])
    columns = {"gps_time": times, "northing": 5_400_000 + np.arange(4) / 1000}
    columns["gain"] = np.array([0.1, 0.2, 0.7, 0.9])
    rows = np.column_stack([np.eye(4)[:, :3], *columns.values()]).tolist()
    whole = read(ply(ENCODINGS[1], vertex=([*XYZ, *(f"double {n}" for n in columns)], rows)))
    for found in (whole, convert(tmp_path / "scan.ply").load(0)):
        assert found.metadata == {"gps_time_offset": 325_000_000, "northing_offset": 5_400_000}
        for name, expected in columns.items():
            parts = (found.attributes.get(name + suffix) for suffix in ("", "_residual"))
            total = sum(part.values().astype(float) for part in parts if part)
            total += found.metadata.get(f"{name}_offset", 0)
            np.testing.assert_allclose(np.sort(total.ravel()), expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize("name", ["scan.tif", "scan.bmp", "scan.tga"])
@pytest.mark.parametrize("budget", [0, 10])
def test_a_texture_of_a_kind_that_gltf_lacks_is_kept(load, tmp_path, name, budget):
    Image.new("RGB", (8, 4), (255, 0, 255)).save(tmp_path / name)
    face = ([INDICES, "list uchar float texcoord"], [((0, 1, 2), (0, 0, 1, 0, 0, 1))])
    comments = [f"TextureFile {name.upper()}"]
    (path := tmp_path / "a.ply").write_bytes(
        ply("ascii", comments, vertex=(XYZ, TRIANGLE), face=face)
    )
    assert totals.count(path).pixels == 32
    assert "Warning" not in load(path, triangle_budget=budget)
    (image,) = bpy.data.images
    assert (tuple(image.size), image.pixels[:4]) == ((8, 4), (1, 0, 1, 1))
