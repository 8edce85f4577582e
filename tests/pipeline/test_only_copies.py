"""No route replaces a cache that cannot be built again, unless the user confirms the loss."""

import shutil
from contextlib import suppress

import bpy
import pytest

from exporting import export
from meshopt_gltf.cli import main
from meshopt_gltf.pgeo import Cache
from support import ASSETS, ROOT, convert, one_mesh, reported, ring, textured

RELEASED = ROOT / "tests/data/release-1.0-format-2/sphere.pgeo"  # from Make Proxy


def make_proxy(path, **options):
    bpy.ops.object.paged_geometry_make_proxy(filepath=str(path), triangle_budget=20, **options)


def new_scene_with_a_grid(size=2):
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.mesh.primitive_grid_add(size=size)


@pytest.fixture(params=["proxy", "released", "cut short", "newer", "model gone", "not a cache"])
def only_copy(request, blender, tmp_path, monkeypatch):
    """site.pgeo, beside site.glb and a folder, site. It must be the same after the test."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site").mkdir()
    path, released = tmp_path / "site.pgeo", RELEASED.read_bytes()
    if request.param == "proxy":
        new_scene_with_a_grid()
        make_proxy(path)
    elif request.param == "model gone":
        convert(gone := ring(200).write(tmp_path / "gone.glb"), path)
        gone.unlink()
    else:
        kinds = {"cut short": released[:-9], "newer": released[:8] + b"\x09" + released[9:]}
        path.write_bytes((kinds | {"not a cache": b"notes " * 20}).get(request.param, released))
    for name in ("site.glb", "site/site.glb"):
        one_mesh().write(tmp_path / name)
    new_scene_with_a_grid(size=3)
    before = path.read_bytes()
    yield path
    assert path.read_bytes() == before


def test_a_name_that_we_choose_gives_way(only_copy, tmp_path):
    assert main(["cache", "site", "--merge"]) == 0
    assert main(["cache", "site/site.glb", "-o", "."]) == 0
    assert Cache(tmp_path / "site.glb.pgeo").companion.path == tmp_path / "site/site.glb"
    (tmp_path / "site.glb.pgeo").unlink()
    assert main(["cache", "site.glb"]) == 0
    importer = bpy.ops.import_scene.meshopt_gltf
    for options in ({"triangle_budget": 9}, {"write_cache": True}):
        assert importer(filepath=str(tmp_path / "site.glb"), **options) == {"FINISHED"}
    assert importer(directory=str(tmp_path / "site"), merge=True, write_cache=True) == {"FINISHED"}
    assert len(list(tmp_path.rglob("*.pgeo"))) == 3


def test_a_name_that_the_user_gives_is_refused(only_copy, capsys):
    for words in (["site.glb"], ["site", "--merge"]):
        assert main(["cache", *words, "-o", "site.pgeo"]) == 1
        assert "--overwrite" in capsys.readouterr().err
    for write in (export, make_proxy):
        with pytest.raises(RuntimeError, match=r"site\.pgeo: .*Overwrite Only Copy"):
            write(only_copy)


@pytest.mark.parametrize("route", ["command", "export", "proxy"])
def test_the_user_can_confirm_the_loss(path, route):
    shutil.copy(RELEASED, path)
    new_scene_with_a_grid()
    if route == "command":
        assert main(["cache", str(one_mesh().write(path.with_suffix(".glb"))), "--overwrite"]) == 0
    else:
        (export if route == "export" else make_proxy)(path, overwrite=True)
    assert Cache(path).meshes[0].name in ("Thing", "Grid")


def test_a_merge_spares_the_cache_of_a_tile_that_has_gone(tmp_path, capsys):
    (site := tmp_path / "site").mkdir()
    tiles = [ring(200, seed).write(site / f"{seed}.glb") for seed in range(3)]
    command = ["cache", str(site), "--merge", "-o", str(tmp_path / "site.pgeo")]
    tiles[2].rename(tmp_path / "later.glb")
    assert main(command) == 0
    (tmp_path / "later.glb").rename(tiles[2])
    assert main(command) == 0
    tiles[1].unlink()
    assert main(command) == 1
    assert "site/1.glb" in capsys.readouterr().err
    assert len(Cache(tmp_path / "site.pgeo").sources) == 3


def test_the_only_copy_of_a_texture_survives(load, tmp_path):
    photo = shutil.copy(ASSETS / "images/quadrants.png", tmp_path / "photo.png")
    load(source := textured("photo.png").write(tmp_path / "a.glb"), triangle_budget=9)
    original = photo.read_bytes()
    photo.unlink()
    bpy.ops.object.paged_geometry_rebuild()
    load(source, write_cache=True)
    assert main(["cache", str(source), "-o", str(tmp_path / "a.pgeo")]) == 1
    assert Cache(tmp_path / "a.pgeo").image(0) == original


def test_a_cache_whose_model_can_build_it_again_is_replaced(tmp_path):
    first, other = (ring(200, seed).write(tmp_path / f"{seed}.glb") for seed in range(2))
    target = convert(first).path
    assert convert(moved := first.rename(tmp_path / "moved.glb"), target).companion.path == moved
    assert convert(other, target).companion.path == other


def test_an_export_replaces_only_its_own_scene_s(path):
    for _ in range(2):  # as a script that is run twice
        new_scene_with_a_grid()
        export(path)
    bpy.data.objects.remove(bpy.context.object)
    bpy.ops.mesh.primitive_cube_add()
    assert export(path).meshes[0].name == "Cube"
    new_scene_with_a_grid()
    with pytest.raises(RuntimeError, match="only copy"):
        export(path)


def test_nor_one_that_another_blend_has_come_to_rely_on(path):
    new_scene_with_a_grid()
    bpy.ops.wm.save_as_mainfile(filepath=str(path.with_suffix(".blend")))
    export(path)
    bpy.data.objects.remove(bpy.context.object)
    bpy.ops.import_scene.paged_geometry(filepath=str(path), triangle_budget=20)
    bpy.ops.wm.save_mainfile()
    new_scene_with_a_grid()
    for write in (export, make_proxy):
        with pytest.raises(RuntimeError, match="only copy"):
            write(path)


def test_a_collection_s_exporter_spares_it(path, capfd):
    shutil.copy(RELEASED, path)
    layer = bpy.context.view_layer
    bpy.context.scene.collection.children.link(bpy.data.collections.new("Set"))
    layer.active_layer_collection = layer.layer_collection.children["Set"]
    bpy.ops.mesh.primitive_uv_sphere_add()
    bpy.ops.collection.exporter_add(name="IO_FH_paged_geometry")
    bpy.context.collection.exporters[0].export_properties.filepath = str(path)
    with suppress(RuntimeError):  # which only some versions of Blender pass on
        bpy.ops.collection.exporter_export()
    assert "only copy" in reported(capfd)
    assert path.read_bytes() == RELEASED.read_bytes()
