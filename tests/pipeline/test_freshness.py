"""A cache is built again whenever one of its files has changed, and only then."""

import os
import shutil

import bpy
import numpy as np
import pytest

import looking
from meshopt_gltf.blender.proxy import freshness
from meshopt_gltf.cli import main
from meshopt_gltf.common import checksums
from meshopt_gltf.common.sources import SourceFile
from meshopt_gltf.formats.gltf.ktx2 import encode_png
from meshopt_gltf.pgeo import Cache
from support import ASSETS, ROOT, convert, one_mesh, ring, textured
from systems import WINDOWS, symlink

FACE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl a\nf 1/1 2/1 3/1\n"


def rewrite_in_disguise(path, data):
    before = path.stat()
    assert len(data) == before.st_size
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def photo(shade):
    return encode_png(np.full((4, 4, 3), shade, np.uint8))


@pytest.fixture
def reads(monkeypatch, tmp_path):
    """The names of the files that are read whole."""
    names, checksum = [], SourceFile.checksum
    monkeypatch.setattr(SourceFile, "checksum", lambda f: names.append(f.path.name) or checksum(f))
    monkeypatch.setattr(checksums, "_folder", lambda: tmp_path / "checksums")
    return names


@pytest.mark.parametrize("changed", ["a.gltf", "a.bin", "photo.png"])
def test_a_change_that_keeps_the_size_and_date(tmp_path, changed):
    (tmp_path / "photo.png").write_bytes(photo(9))
    cache = convert(textured("photo.png").write(tmp_path / "a.gltf"))
    assert freshness.check(cache) == "fresh"
    rewrite_in_disguise(tmp_path / changed, (tmp_path / changed).read_bytes()[::-1])
    assert (freshness.at_a_glance(cache), freshness.check(cache)) == (None, "changed")


def test_an_unchanged_source_is_not_read_and_a_copy_only_once(tmp_path, reads, monkeypatch):
    monkeypatch.setattr(checksums, "_WORTH_SAVING", 0)
    (here := tmp_path / "here").mkdir()
    cache = convert(one_mesh().write(here / "a.glb"))
    reads.clear()
    assert (freshness.check(cache), reads) == ("fresh", [])
    copy = Cache(shutil.copytree(here, tmp_path / "there") / "a.pgeo")
    for _ in range(2):
        checksums._known.clear()  # as in a new process
        assert (freshness.check(copy), reads) == ("fresh", ["a.glb"])


@pytest.mark.parametrize("release", ["release-1.0", "release-1.0-format-2"])
def test_the_caches_of_earlier_releases(load, tmp_path, reads, release):
    folder = shutil.copytree(ROOT / "tests/data" / release, tmp_path / "shot")
    source, path = folder / "ring.glb", folder / "ring.pgeo"
    os.utime(source, ns=(0, Cache(path).companion.fingerprints[0].modified))
    SourceFile(source)  # which waits for the clock's next tick
    path.touch()
    before = path.read_bytes()
    load(source, triangle_budget=300)
    assert path.read_bytes() == before
    assert reads == (
        ["ring.glb"] if WINDOWS else []
    )  # which cannot hold that date to the nanosecond
    rewrite_in_disguise(source, source.read_bytes()[::-1])
    assert freshness.check(Cache(path)) == "changed"


@pytest.mark.parametrize("suffix", ["glb", "obj"])
def test_a_texture_that_arrives_or_changes(load, tmp_path, suffix):
    textured("photo.png").write(tmp_path / "a.glb")
    (tmp_path / "a.obj").write_text(f"mtllib a.mtl\n{FACE}")
    (tmp_path / "a.mtl").write_text("newmtl a\nmap_Kd photo.png\n")
    load(tmp_path / f"a.{suffix}", triangle_budget=9)
    for shade in (9, 200):
        bpy.ops.wm.read_homefile(use_empty=True)
        (tmp_path / "photo.png").write_bytes(photo(shade))
        load(tmp_path / f"a.{suffix}", triangle_budget=9)
        assert Cache(tmp_path / "a.pgeo").image(0) == photo(shade)


def test_a_damaged_texture_causes_no_rebuild(tmp_path):
    (tmp_path / "photo.png").write_bytes(photo(9)[:20])
    assert freshness.check(convert(textured("photo.png").write(tmp_path / "a.glb"))) == "fresh"


def test_a_material_library_of_any_name_that_arrives_or_changes(load, tmp_path):
    (source := tmp_path / "a.obj").write_bytes(f"mtllib my paints.mtl \r\n{FACE}".encode())
    load(source, triangle_budget=9)
    for color in ((1, 0, 0), (0, 0, 1)):
        bpy.ops.wm.read_homefile(use_empty=True)
        (tmp_path / "my paints.mtl").write_text("newmtl a\nKd {} {} {}\n".format(*color))
        load(source, triangle_budget=9)
        shader = bpy.context.object.data.materials[0].node_tree.nodes["Principled BSDF"]
        assert shader.inputs["Base Color"].default_value[:3] == color


@pytest.mark.parametrize("is_binary", [False, True])
def test_a_usd_file_s_layer(load, tmp_path, is_binary):
    (source := tmp_path / "a.usd").write_text("#usda 1.0\n(\nsubLayers = [@./part.usdc@]\n)\n")
    if is_binary:
        shutil.copy(ROOT / "tests/data/usd/names-a-layer.usdc", source)
    for add, triangles in (("plane", 2), ("cube", 12)):
        getattr(bpy.ops.mesh, f"primitive_{add}_add")()
        bpy.ops.wm.usd_export(filepath=str(tmp_path / "part.usdc"))
        bpy.ops.wm.read_homefile(use_empty=True)
        load(source, triangle_budget=99)
        assert looking.drawn_triangles() == triangles
        bpy.ops.wm.read_homefile(use_empty=True)


def test_a_merge_names_every_file_that_it_cannot_read(blender, tmp_path, capsys):
    (site := tmp_path / "site").mkdir()
    ring(200).write(site / "good.glb")
    (site / "page.glb").write_text("<html>")
    (site / "survey.xyz").write_text("0 0 0")
    for name, target in (("broken.glb", "gone.glb"), ("loop.ply", "loop.ply"), ("north", "gone")):
        symlink(site / name, target)
    assert main(["cache", str(site), "--merge"]) == 1
    said = capsys.readouterr().err
    assert all(n in said for n in ("page.glb", "broken.glb", "loop.ply", "north", "survey.xyz"))
    with pytest.raises(RuntimeError, match=r"(?s)broken\.glb.*loop\.ply.*page\.glb"):
        bpy.ops.import_scene.meshopt_gltf(directory=str(site), merge=True)
    assert not list(tmp_path.rglob("*.pgeo"))


def test_it_names_every_file_whose_damage_shows_only_in_decoding(tmp_path, capsys):
    for name in ("a.glb", "b.glb"):
        one_mesh(indices=[0, 1, 7]).write(tmp_path / name)
    shutil.copy(ASSETS / "plain/grove.glb", tmp_path)
    assert main(["cache", str(tmp_path), "--merge", "-o", str(tmp_path / "all.pgeo")]) == 1
    assert [line[:12] for line in capsys.readouterr().err.splitlines()] == [
        "error: a.glb",
        "error: b.glb",
    ]
