"""LAS and LAZ, against what laspy wrote."""

import random
import struct
import sys

import bpy
import laspy
import numpy as np
import pytest

import looking
from meshopt_gltf.cli import main
from meshopt_gltf.common.errors import UserError
from meshopt_gltf.formats import las
from meshopt_gltf.formats.las import points, totals
from meshopt_gltf.pgeo import Cache
from support import convert
from survey_files import SITE, in_order, in_world, write_las

COUNT = 3000
POINTS = SITE + np.random.RandomState(0).randint(0, 900_000, (COUNT, 3)) / 1000
RAMP = np.arange(COUNT)
WKT = 'PROJCS["ETRS89 / UTM zone 32N",AUTHORITY["EPSG","25832"]]'


def geometry(path):
    return las.read(path).nodes[0].mesh.load()


def column(found, name):
    return found.attributes[name].values().ravel()


@pytest.mark.parametrize("suffix", ["las", "LAZ"])
@pytest.mark.parametrize(
    ("version", "point_format"), [("1.1", 0), ("1.2", 3), ("1.3", 5), ("1.4", 6), ("1.4", 10)]
)
def test_millimetres_and_dimensions_survive(tmp_path, monkeypatch, suffix, version, point_format):
    monkeypatch.setattr(points, "CHUNK_BYTES", 20_000)
    given = {"intensity": RAMP * 20, "classification": RAMP % 19, "return_number": RAMP % 5}
    path = write_las(tmp_path / f"a.{suffix}", POINTS, point_format, version, **given)
    found = geometry(path)
    assert found.attributes.keys() == {"position", *given}
    assert all(np.array_equal(column(found, name), given[name]) for name in given)
    assert totals.count(path).points == COUNT
    for scene in (las.read(path), convert(path).scene()[0]):
        np.testing.assert_allclose(in_order(in_world(scene)), in_order(POINTS), rtol=0, atol=5e-5)
    assert convert(path).load(0).attributes["position"].stored.dtype == np.int32


def test_version_1_0_is_read(tmp_path):
    data = bytearray((path := write_las(tmp_path / "a.las", POINTS, 1, "1.1")).read_bytes())
    data[25], data[96], data[227:227] = 0, 229, b"\xdd\xcc"  # its signature before the points
    path.write_bytes(data)
    np.testing.assert_allclose(in_world(las.read(path)), POINTS, rtol=0, atol=5e-5)


@pytest.mark.parametrize("factor", [1, 256, 257])
def test_colours_of_8_or_16_bits_are_the_same(tmp_path, factor):
    path = write_las(tmp_path / "a.las", POINTS, red=RAMP % 256 * factor)
    reds = geometry(path).attributes["Color"].values()[:, 0]
    np.testing.assert_allclose(reds, RAMP % 256 / 255, atol=1e-6)


def test_times_and_extra_dimensions_are_exact(tmp_path):
    times = 325_000_000.5 + RAMP // 2 * 7.0 + RAMP % 2 * 1e-6
    height = laspy.ExtraBytesParams("height", "i2", scales=np.array([0.01]), offsets=np.zeros(1))
    extra = [height, laspy.ExtraBytesParams("echo", "3u1"), laspy.ExtraBytesParams("id", "u8")]
    given = {"height": RAMP / 100, "echo": np.tile([1, 2, 3], (COUNT, 1)), "id": RAMP + 2**40}
    found = geometry(write_las(tmp_path / "a.laz", POINTS, extra=extra, gps_time=times, **given))
    parts = column(found, "gps_time").astype(float) + column(found, "gps_time_residual")
    assert np.array_equal(parts + found.metadata["gps_time_offset"], times)
    np.testing.assert_allclose(column(found, "height"), RAMP / 100, atol=1e-5)
    assert [column(found, f"echo_{n}")[0] for n in range(3)] == [1, 2, 3]
    assert np.array_equal(
        column(found, "id") + np.array([found.metadata["id_offset"]]), given["id"]
    )


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (laspy.VLR("LASF_Projection", 2112, "", WKT.encode() + b"\0"), WKT),
        (
            laspy.VLR(
                "LASF_Projection", 34735, "", struct.pack("<8H", 1, 1, 0, 1, 3072, 0, 1, 2154)
            ),
            "EPSG:2154",
        ),
    ],
)
def test_the_coordinate_system_goes_wherever_the_points_do(load, tmp_path, record, expected):
    (tmp_path / "site").mkdir()
    path = write_las(tmp_path / "site/a.laz", POINTS, records=[record])
    assert main(["pack", str(path), "-o", str(tmp_path / "a.glb")]) == 0
    for source, options in (
        (path, {}),
        (path, {"point_budget": 500}),
        (path, {"merge": True}),
        (tmp_path / "a.glb", {}),
    ):
        load(source, **options)
        assert bpy.context.object.data["coordinate_system"] == expected
        places = looking.positions(bpy.context.object.data) * np.array(bpy.context.object.scale)
        assert np.abs(places).max() < 1000 > bpy.context.object.location.length


def test_the_offset_of_times_survives_editing_and_a_new_cache(load, tmp_path):
    path = write_las(tmp_path / "a.las", POINTS, gps_time=325_000_000.0 + RAMP)
    load(path, point_budget=500)
    cloud, box = bpy.context.object, {"center": (0, 0, 0), "size": (500, 500, 500)}
    bpy.ops.object.paged_geometry_crop(**box)
    looking.select(cloud)
    bpy.ops.object.paged_geometry_erase(**box)
    bpy.ops.object.paged_geometry_save_edits(filepath=str(tmp_path / "edited.pgeo"))
    bpy.ops.export_scene.paged_geometry(filepath=str(tmp_path / "all.pgeo"))
    meshes = [
        mesh for name in ("edited", "all") for mesh in Cache(tmp_path / f"{name}.pgeo").meshes
    ]
    assert [mesh.metadata for mesh in meshes] == [{"gps_time_offset": 325_000_000}] * 3


def test_a_folder_of_tiles_is_merged_in_place(tmp_path):
    (tmp_path / "site").mkdir()
    write_las(tmp_path / "site/a.las", POINTS)
    write_las(tmp_path / "site/b.LAZ", POINTS + 900)
    assert main(["cache", str(tmp_path / "site"), "--merge"]) == 0
    found = in_world(Cache(tmp_path / "site.pgeo").scene()[0])
    expected = np.vstack([POINTS, POINTS + 900])
    np.testing.assert_allclose(in_order(found), in_order(expected), rtol=0, atol=5e-5)


def test_a_point_at_zero_does_not_move_the_origin(tmp_path):
    near = POINTS - (0, 4_000_000, 0)  # so that 32 bits reach zero
    near[0] = 0
    found = in_world(las.read(write_las(tmp_path / "a.las", near)))
    np.testing.assert_allclose(found[1:], near[1:], rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("suffix", "place", "value", "message"),
    [
        ("las", 107, struct.pack("<I", 900_000_000), "counts 900,000,000 points, and the file has"),
        ("las", 107, struct.pack("<I", 10), "counts 10 points, and the file has 3,000"),
        ("laz", 107, struct.pack("<I", 60_000), "its chunks hold 1 to 50,000"),
        ("laz", 107, struct.pack("<I", 4000), "its points cannot be read"),
        ("las", 100, struct.pack("<I", 2**32 - 1), "records do not fit"),
        ("las", 96, struct.pack("<I", 2**31), "before its points"),
        ("las", 104, b"\x21", "its header cannot be read"),
        ("las", 131, bytes(8), "a scale of zero"),
        ("las", 0, b"<html>", "web page"),
    ],
)
def test_a_header_that_lies_is_refused(tmp_path, suffix, place, value, message):
    data = (path := write_las(tmp_path / f"a.{suffix}", POINTS)).read_bytes()
    path.write_bytes(data[:place] + value + data[place + len(value) :])
    with pytest.raises(UserError, match=message):
        geometry(path)


@pytest.mark.parametrize("suffix", ["las", "laz"])
def test_a_file_that_is_cut_short_is_refused_before_it_is_loaded(tmp_path, suffix):
    data = (path := write_las(tmp_path / f"a.{suffix}", POINTS, 6, "1.4")).read_bytes()
    for length in (100, 300, 400, len(data) // 2, len(data) - 20):
        path.write_bytes(data[:length])
        with pytest.raises(UserError, match="incomplete"):
            las.read(path)


def test_a_missing_decompressor_is_named(tmp_path, monkeypatch):
    path = write_las(tmp_path / "a.laz", POINTS)
    monkeypatch.setitem(sys.modules, "lazrs", None)
    with pytest.raises(UserError, match="LAZ files are read with lazrs"):
        las.read(path)


@pytest.mark.parametrize(("suffix", "point_format"), [("las", 7), ("laz", 3), ("laz", 7)])
def test_a_mutated_file_is_refused_or_sound(tmp_path, rounds, suffix, point_format):
    path, extra = tmp_path / f"a.{suffix}", [laspy.ExtraBytesParams("height", "f8")]
    data = write_las(path, POINTS[:40], point_format, "1.4", extra=extra).read_bytes()
    rng, opened = random.Random(point_format), 0
    for _ in range(rounds(40)):
        at = rng.choice(
            [rng.randrange(90, 260), rng.randrange(len(data)), len(data) - rng.randint(1, 14)]
        )
        path.write_bytes(
            data[:at] + rng.choice([b"\0", b"\xff", rng.randbytes(1)]) + data[at + 1 :]
        )
        try:
            found = geometry(path)
        except UserError:
            continue
        opened += 1
        assert all(np.isfinite(each.values()).all() for each in found.attributes.values())
    assert 0 < opened < rounds(40)
