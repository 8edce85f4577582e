"""What the import dialog knows of a file without loading it."""

import gzip
import io
import os
import random

import numpy as np
import pytest
from PIL import Image

from meshopt_gltf.common import totals
from meshopt_gltf.common.sources import SourceFile
from meshopt_gltf.common.totals import Totals
from meshopt_gltf.formats.image_headers import count_image
from meshopt_gltf.pipeline.file_totals import count_files
from mutation import ODD_VALUES, places_in
from ply_files import ENCODINGS, INDICES, XYZ, ply
from support import ASSETS, QUAD, ROOT, SOURCE_TRIANGLES, TRIANGLE, convert, one_mesh, ring
from tile_files import composite, tile, tile_file, tileset


def count(*paths):
    found = count_files(paths)
    assert found.problems == ()
    return found.totals


def image(kind="PNG", mode="RGB", **options):
    Image.new(mode, (300, 200)).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def yard():
    """A textured quad, drawn twice and instanced five times; a strip; lines; a cloud."""
    glb = one_mesh({"POSITION": np.zeros((7, 3))}, mode=0)
    material = glb.material("Paint", base={"index": glb.texture("Paint", image())})
    arrays = {"POSITION": QUAD, "TEXCOORD_0": QUAD[:, :2]}
    quad = glb.mesh("Quad", arrays, [0, 1, 2, 0, 2, 3], material=material)
    glb.node("A", mesh=quad)
    glb.node("B", mesh=quad)
    glb.instanced("C", quad, {"TRANSLATION": np.zeros((5, 3))})
    glb.node("Strip", mesh=glb.mesh("Strip", {"POSITION": QUAD}, mode=5))
    glb.node("Lines", mesh=glb.mesh("Lines", {"POSITION": QUAD}, mode=1))
    glb.mesh("Unused", {"POSITION": TRIANGLE})
    return glb


YARD = Totals(4, 7, drawn_triangles=16, drawn_points=7, images=1, pixels=60_000)


@pytest.mark.parametrize("name", ["yard.glb", "yard.gltf"])
def test_a_gltf_and_its_cache(tmp_path, name):
    assert count(source := yard().write(tmp_path / name)) == YARD
    assert count(convert(source).path) == YARD


def test_a_packed_file_and_a_cache_of_the_last_release():
    assert count(ASSETS / "packed/cube-cc.glb").triangles == 12
    assert count(ROOT / "tests/data/release-1.0/ring.pgeo").triangles == 2048


def test_no_geometry_is_read_and_nothing_twice(tmp_path, monkeypatch):
    source, sizes, read = ring().write(tmp_path / "ring.glb"), [], SourceFile.read_into
    monkeypatch.setattr(
        SourceFile, "read_into", lambda file, out, at: sizes.append(len(out)) or read(file, out, at)
    )
    assert count(source).triangles == SOURCE_TRIANGLES
    assert 0 < sum(sizes) < 4096
    sizes.clear()
    assert count(source).triangles == SOURCE_TRIANGLES
    assert sizes == []


def test_a_file_is_counted_again_once_its_date_changes(tmp_path):
    path = one_mesh(mode=4).write(tmp_path / "a.glb")
    assert count(path).triangles == 1
    os.utime(one_mesh(mode=0).write(path), (1, 1))
    assert count(path).points == 3


@pytest.mark.parametrize(
    "data",
    [
        image(),
        image("JPEG", progressive=True, comment=b"\xff\xc0" * 30_000),
        image("JPEG").replace(b"\xff\xdb", b"\xff\xff\xff\xdb", 1),
        image("WEBP"),
        image("WEBP", lossless=True),
        image("WEBP", "RGBA"),
    ],
    ids=["png", "jpeg", "padded jpeg", "webp", "lossless webp", "extended webp"],
)
def test_the_size_of_an_image(data):
    assert count_image(b"before" + data, 6) == Totals(images=1, pixels=60_000)
    assert {count_image(data[:length]).pixels for length in range(30, 200)} <= {0, 60_000}
    assert count_image(data[:10]) == Totals()


def test_the_size_of_a_ktx2_image():
    with Image.open(ASSETS / "images/quadrants.png") as original:
        pixels = original.width * original.height
    assert count_image(ASSETS / "images/quadrants-etc1s.ktx2").pixels == pixels


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_ply(tmp_path, encoding):
    (tmp_path / "skin.png").write_bytes(image())
    vertex = ([*XYZ, "float s", "float t"], [(*corner, 0, 0) for corner in QUAD.tolist()])
    face = ([INDICES], [([0, 1, 2, 3],), ([0, 1, 2],)])
    (mesh := tmp_path / "mesh.ply").write_bytes(
        ply(encoding, ["TextureFile skin.png"], vertex=vertex, face=face)
    )
    (cloud := tmp_path / "cloud.ply").write_bytes(ply(encoding, vertex=vertex))
    triangles = 2 if encoding == "ascii" else 3
    assert count(mesh, cloud) == Totals(triangles, 4, triangles, 4, images=1, pixels=60_000)


@pytest.fixture
def site(tmp_path):
    model = yard().write(tmp_path / "coarse.glb").read_bytes()
    cloud = tile_file(b"pnts", {"POINTS_LENGTH": 3, "POSITION": TRIANGLE})
    trees = tile_file(b"i3dm", {"INSTANCES_LENGTH": 3, "POSITION": TRIANGLE}, model)
    (tmp_path / "a.b3dm").write_bytes(gzip.compress(tile_file(b"b3dm", {}, model)))
    (tmp_path / "b.cmpt").write_bytes(composite(cloud, trees))
    (tmp_path / "bad.glb").write_bytes(b"damaged")
    (tmp_path / "more.json").write_bytes(tileset(tile("b.cmpt")))
    root = tile("coarse.glb", *map(tile, ("a.b3dm", "more.json", "bad.glb", "missing.glb")))
    (tmp_path / "tileset.json").write_bytes(tileset(root))
    return tmp_path / "tileset.json"


def test_a_tileset_counts_its_finest_tiles(site):
    assert count(site) == Totals(8, 17, 16 * 4, 7 * 4 + 3, images=2, pixels=120_000)


def test_too_many_files_are_estimated(tmp_path, monkeypatch):
    monkeypatch.setattr(totals, "_PATIENCE", -1)
    found = count(*(yard().write(tmp_path / f"{number}.glb") for number in range(5)))
    assert (found.triangles, found.pixels, found.uncounted) == (20, 300_000, 4)


def test_a_bad_file_is_named_and_the_others_are_counted(tmp_path):
    (tmp_path / "bad.ply").write_bytes(b"not one")
    found = count_files([tmp_path / "bad.ply", yard().write(tmp_path / "good.glb"), tmp_path])
    assert found.totals == YARD
    assert [problem[:31] for problem in found.problems] == ["bad.ply: this is not a PLY file"]
    assert count_files([tmp_path, tmp_path / "absent.glb", tmp_path / ("long" * 99)]) is None


def test_mutated_documents_never_raise(tmp_path, rounds):
    for seed in range(rounds(150)):
        rng, glb = random.Random(seed), yard()
        holder, key = rng.choice(list(places_in(glb.doc)))
        holder[key] = rng.choice(ODD_VALUES)
        found = count_files([glb.write(tmp_path / f"{seed}.glb")])
        assert min(vars(found.totals).values()) >= 0


def test_mutated_bytes_never_raise(site, rounds):
    (mesh := site.with_name("mesh.ply")).write_bytes(
        ply(ENCODINGS[1], vertex=(XYZ, QUAD.tolist()), face=([INDICES], [([0, 1, 2],)]))
    )
    originals = [site, mesh, site.with_name("b.cmpt"), convert(site.with_name("coarse.glb")).path]
    for seed in range(rounds(200)):
        rng = random.Random(seed)
        data = bytearray((original := rng.choice(originals)).read_bytes())
        data[rng.randrange(min(len(data), 300))] = rng.randrange(256)
        (path := original.with_stem(str(seed))).write_bytes(data[: rng.choice([None, seed])])
        assert min(vars(count_files([path]).totals).values()) >= 0
