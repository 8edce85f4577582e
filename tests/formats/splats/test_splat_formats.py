"""Splat PLY, compressed PLY, SPZ and SOG, against their specifications and splat-transform."""

import gzip
import json
import struct
from contextlib import suppress

import numpy as np
import pytest

import node_tools
import splat_files as files
from meshopt_gltf.cli import main
from meshopt_gltf.common.errors import Report, UserError
from meshopt_gltf.common.options import ReadOptions
from meshopt_gltf.formats.registry import format_of
from meshopt_gltf.model.geometry import Geometry
from mutation import ODD_VALUES, places_in
from splat_files import Y_DOWN, Y_UP, Splats, assert_alike, random_splats

# Each one's suffix, writer, axes, highest degree and precision.
FORMATS = {
    "PLY": (".ply", files.ply, Y_DOWN, 4, 1e-4),
    "text PLY": (".ply", lambda s: files.ply(s, "ascii"), Y_DOWN, 3, 1e-4),
    "big doubles": (".ply", lambda s: files.ply(s, "binary_big_endian", "double"), Y_DOWN, 3, 1e-4),
    "compressed PLY": (".ply", files.compressed_ply, Y_DOWN, 3, 0.02),
    **{f"SPZ {v}": (".spz", lambda s, v=v: files.spz(s, v), Y_UP, 4, 0.04) for v in (1, 2, 3, 4)},
    "SOG 1": (".sog", lambda s: files.zipped(files.sog_files(s, 1)), Y_DOWN, 3, 0.02),
    "SOG 2": (".sog", lambda s: files.zipped(files.sog_files(s), "scan/"), Y_DOWN, 3, 0.02),
}


def in_world(path, report=None, **options) -> Geometry:
    scene = format_of(path).read(path, ReadOptions(**options), report or Report())
    ((node, matrix),) = ((n, m) for n, m in scene.world_matrices().items() if n.mesh)
    return node.mesh.load().transformed(matrix)


def assert_finite(path):
    scene = format_of(path).read(path, ReadOptions(), Report())
    attributes = scene.nodes[0].mesh.load().attributes
    assert all(np.isfinite(attribute.values()).all() for attribute in attributes.values())


def splats_in(path, report=None, **options):
    return Splats.in_geometry(in_world(path, report, **options))


@pytest.fixture
def write(tmp_path):
    def write(name, data):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", FORMATS)
def test_random_splats_are_read_upright_with_every_harmonic(name, write, rounds):
    suffix, writer, axes, highest, tolerance = FORMATS[name]
    for seed in range(rounds(5)):
        count, degree = (1, 256, 257, 40, 300)[seed % 5] + seed // 5, seed % (highest + 1)
        path = write(f"scan{suffix}", writer(splats := random_splats(count, degree, seed)))
        assert_alike(splats_in(path), splats, axes, tolerance)
        assert format_of(path).totals(path).points == count
        assert format_of(path).describe(path, ReadOptions())["harmonics_degree"] == degree


@pytest.mark.parametrize("name", ["compressed PLY", "SPZ 2", "SPZ 3", "SPZ 4", "SOG 1", "SOG 2"])
def test_values_are_those_that_splat_transform_reads(name, write, tmp_path):
    suffix, writer, *_ = FORMATS[name]
    splats = random_splats(300)
    data = files.zipped(files.sog_files(splats)) if name == "SOG 2" else writer(splats)
    node_tools.splat_transform(path := write(f"scan{suffix}", data), tmp_path / "plain.ply")
    assert_alike(splats_in(path), splats_in(tmp_path / "plain.ply"))


@pytest.mark.parametrize("name", FORMATS)
def test_mutated_files_give_sound_splats_or_a_clear_error(name, write, rounds):
    suffix, writer, *_ = FORMATS[name]
    data, random = writer(random_splats(20, 1)), np.random.RandomState(0)
    for _ in range(rounds(30)):
        is_inside_gzip = data[:2] == b"\x1f\x8b" and random.rand() < 0.5
        changed = bytearray(gzip.decompress(data) if is_inside_gzip else data)
        for place in random.randint(0, random.choice([32, len(changed)]), random.randint(1, 4)):
            changed[place] = random.choice([0, 255, 127, random.randint(256)])
        with suppress(UserError):
            path = write(f"scan{suffix}", gzip.compress(changed) if is_inside_gzip else changed)
            assert_finite(path)


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "text PLY"])
def test_a_file_that_is_cut_short_is_refused(name, write):
    suffix, writer, *_ = FORMATS[name]
    data = writer(random_splats(20, 1))
    for length in [*range(0, 40, 3), *range(40, len(data), len(data) // 20), len(data) - 1]:
        with pytest.raises(UserError):
            splats_in(write(f"scan{suffix}", data[:length]))


@pytest.mark.parametrize("version", [1, 2])
def test_a_mutated_meta_json_gives_sound_splats_or_a_clear_error(version, write, rounds):
    parts, random = files.sog_files(random_splats(20, 1), version), np.random.RandomState(0)
    for _ in range(rounds(60)):
        meta = json.loads(parts["meta.json"])
        places = [(h, key) for h, key in places_in(meta) if isinstance(key, str) or key < 2]
        holder, key = places[random.randint(len(places))]
        holder[key] = ODD_VALUES[random.randint(len(ODD_VALUES))]
        with suppress(UserError):
            path = write("scan.sog", files.zipped(parts | {"meta.json": json.dumps(meta)}))
            assert_finite(path)


def test_a_sog_folder_opens_by_its_meta_json_and_depends_on_its_images(write, tmp_path):
    splats = random_splats(50)
    paths = [write(*item) for item in files.sog_files(splats).items()]
    meta = tmp_path / "meta.json"
    assert_alike(splats_in(meta), splats, Y_DOWN, 0.02)
    assert set(format_of(meta).read(meta, ReadOptions(), Report()).files) == set(paths)
    (tmp_path / "quats.webp").unlink()
    with pytest.raises(UserError, match=r"quats\.webp is missing"):
        splats_in(meta)


def test_a_sog_folder_may_not_name_other_files(write, tmp_path):
    for folder in ("scan", "Pictures"):
        (tmp_path / folder).mkdir()
    for name, data in files.sog_files(random_splats(5)).items():
        write(f"scan/{name}", data.replace(b'"sh0.webp', b'"../Pictures/sh0.webp'))
        write(f"Pictures/{name}", data)
    with pytest.raises(UserError, match="not among the model's own files"):
        splats_in(tmp_path / "scan/meta.json")
    assert len(splats_in(tmp_path / "scan/meta.json", allowed_folders=(tmp_path,)).scales) == 5


@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize(
    ("system", "axes"),
    [
        (6, Y_DOWN),  # right, down, forward
        (8, [[1, 0, 0], [0, 0, 1], [0, 1, 0]]),  # right, up, forward: a mirror
        (12, np.eye(3)),  # right, forward, up
        (13, -np.eye(3)),  # left, back, down
    ],
)
def test_an_spz_may_name_its_axes(version, system, axes, write):
    path = write("scan.spz", files.spz(splats := random_splats(30), version, system))
    assert_alike(splats_in(path), splats, np.array(axes, float), 0.04)


def test_archives_that_expand_too_far_are_refused(write):
    plain = gzip.decompress(files.spz(random_splats(5), 3))
    parts = files.sog_files(random_splats(5))
    bombs = {
        "500,000,000 splats": gzip.compress(plain[:8] + struct.pack("<I", 5 * 10**8) + plain[12:]),
        "more than its header states": gzip.compress(plain + bytes(2 << 20)),
        "sh0.webp takes": files.zipped(parts | {"sh0.webp": bytes(6 << 20)}),
        "pixels": files.zipped(parts | {"sh0.webp": files.webp(np.zeros((1100**2, 4)), 1100)}),
    }
    for problem, data in bombs.items():
        with pytest.raises(UserError, match=problem):
            splats_in(write("scan.sog" if data[:2] == b"PK" else "scan.spz", data))


def test_infinite_logits_are_valid_and_broken_splats_are_left_out(write):
    splats, report = random_splats(5), Report()
    splats.opacities[:2] = 1, 0
    splats.positions[2, 0], splats.harmonics[3, 7, 1] = np.inf, np.nan
    assert_alike(
        splats_in(write("a.ply", files.ply(splats)), report), splats.take([0, 1, 4]), Y_DOWN
    )
    assert report.lines() == ["Left out 2 splats with values that are not finite."]


@pytest.mark.parametrize("name", ["PLY", "SOG 2"])
def test_another_axis_may_be_up(name, write):
    suffix, writer, _, _, tolerance = FORMATS[name]
    path = write(f"scan{suffix}", writer(splats := random_splats(20)))
    assert_alike(splats_in(path, up_axis="Z"), splats, np.eye(3), tolerance)
    assert_alike(splats_in(path, up_axis="Y"), splats, Y_UP, tolerance)


def test_a_ply_may_have_flat_splats_and_further_properties(write):
    data = files.ply(random_splats(4), without=["scale_2"], label=[1, 2, 3, 4])
    found = in_world(write("a.ply", data)).attributes
    assert found["label"].values().ravel().tolist() == [1, 2, 3, 4]
    assert (found["scale"].values()[:, 2] < found["scale"].values()[:, 0] / 100).all()


def test_a_ply_with_part_of_a_band_is_refused(write):
    with pytest.raises(UserError, match="44 f_rest properties"):
        splats_in(write("a.ply", files.ply(random_splats(4), without=["f_rest_44"])))


def test_a_ply_in_map_coordinates_keeps_its_shape(write):
    splats = random_splats(50)
    far = splats._replace(positions=splats.positions + np.array([500_000, -300, 5_400_000]))
    path = write("a.ply", files.ply(far, kind="double"))
    (node,) = format_of(path).read(path, ReadOptions(), Report()).nodes
    local = Splats.in_geometry(node.mesh.load()).positions
    world = local @ Y_DOWN.T + node.transform.translation
    np.testing.assert_allclose(world, far.positions @ Y_DOWN.T, atol=1e-5, rtol=0)


@pytest.mark.parametrize("matrix", [np.diag([2, -2, 2]), [[1, 0.5, 0], [0, 2, 0.3], [1, 0, -1]]])
def test_a_matrix_moves_shapes_and_harmonics_with_the_positions(matrix, write):
    whole, splats = np.eye(4), random_splats(30, 4)
    whole[:3, :3] = matrix
    moved = in_world(write("a.ply", files.ply(splats))).transformed(whole)
    assert_alike(Splats.in_geometry(moved), splats, matrix @ Y_DOWN)


@pytest.mark.parametrize("name", ["PLY", "compressed PLY", "SPZ 4", "SOG 2"])
def test_the_commands_take_each_format(name, write, tmp_path, capfd):
    suffix, writer, *_ = FORMATS[name]
    path = write(f"scan{suffix}", writer(random_splats(300)))
    assert not main(["info", str(path), "--json"])
    assert '"splats": 300' in capfd.readouterr().out
    assert not main(["cache", str(path)])
    expected = splats_in(path)
    for source in (path, path.with_suffix(".pgeo")):
        packed = tmp_path / f"{source.name}.glb"
        assert not main(["pack", str(source), "-o", str(packed)])
        found = splats_in(packed)
        orders = (each.positions.round(3) @ (1, 1e2, 1e4) for each in (found, expected))
        assert_alike(*map(Splats.take, (found, expected), map(np.argsort, orders)))
