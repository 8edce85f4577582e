"""Opening a model at a budget."""

import shutil

import bpy
import pytest

import looking
from looking import count
from meshopt_gltf.blender.data import user_preferences
from scene_sums import differences
from shapes import Random, torus
from support import ASSETS, SOURCE_TRIANGLES, TRUTH, convert, reported, ring
from systems import WINDOWS

operators = bpy.ops.object


def test_a_gltf_opens_at_a_budget_with_all_else_that_it_has(load, tmp_path):
    source = shutil.copy(ASSETS / "packed/still-life-kept.glb", tmp_path / "still.glb")
    load(source, triangle_budget=1500)
    assert 1050 <= looking.drawn_triangles() <= 1500
    assert (len(bpy.data.cameras), len(bpy.data.lights), len(bpy.data.images)) == (1, 2, 2)
    operators.paged_geometry_budget(triangle_budget=0)
    assert differences(TRUTH["packed/still-life-kept.glb"]) == []


def test_skinned_meshes_stay_whole_and_an_impossible_budget_is_reported(load, tmp_path):
    source = shutil.copy(ASSETS / "packed/worm-cc.glb", tmp_path / "worm.glb")
    assert "Even the coarsest proxy has 224 triangles" in load(source, triangle_budget=100)
    operators.paged_geometry_budget(triangle_budget=0)
    assert differences(TRUTH["packed/worm-cc.glb"]) == []


@pytest.mark.parametrize("instancing", ["OBJECTS", "GEOMETRY_NODES"])
def test_instances_count_against_the_budget(load, instancing):
    glb = ring(2000)
    glb.instanced(
        "Many",
        glb.mesh("Small", *torus(Random(0), 2000, 2)),
        {"TRANSLATION": Random(0).rand(40, 3)},
    )
    load(glb, triangle_budget=20_000, instancing=instancing)
    assert 14_000 <= looking.drawn_triangles() <= 20_000
    operators.paged_geometry_budget(triangle_budget=50_000)
    assert 35_000 <= looking.drawn_triangles() <= 50_000


def test_the_cache_is_built_only_when_there_is_no_fresh_one(load, tmp_path):
    source, cache = ring(2000).write(tmp_path / "ring.glb"), tmp_path / "ring.pgeo"
    load(source, write_cache=True, lz4_level=3)
    assert looking.drawn_triangles() == 2048
    built = cache.read_bytes()
    load(source, triangle_budget=500)
    assert cache.read_bytes() == built
    load(ring(2000, seed=1).write(source), triangle_budget=500)
    assert cache.read_bytes() != built


def test_another_files_cache_is_left_alone(load, tmp_path):
    theirs = convert(ring(200).write(tmp_path / "ring.gltf")).path.read_bytes()
    load(ring(2000).write(tmp_path / "ring.glb"), triangle_budget=500)
    assert (tmp_path / "ring.pgeo").read_bytes() == theirs
    assert (tmp_path / "ring.glb.pgeo").exists()


def test_a_cache_that_read_the_file_otherwise_is_left_alone(proxy, load, tmp_path):
    load(tmp_path / "shot/ring.glb", triangle_budget=500, weld=True)
    proxy.select_set(True)
    operators.paged_geometry_full_detail()
    assert count(proxy) == SOURCE_TRIANGLES


def test_a_rounded_or_partial_cache_says_so(load, tmp_path, capfd):
    source = ring(2000).write(tmp_path / "ring.glb")
    convert(source, quantize_bits=8)
    assert "rounds positions to 8 bits" in load(source, triangle_budget=500)
    bpy.ops.import_scene.paged_geometry(filepath=str(convert(source, max_triangles=9).path))
    assert "built without 1 mesh" in reported(capfd)


@pytest.mark.skipif(WINDOWS, reason="a folder there is locked by its access list, not its mode")
def test_a_read_only_folder_sends_the_cache_elsewhere(load, tmp_path, monkeypatch):
    (folder := tmp_path / "locked").mkdir()
    source = ring(2000).write(folder / "ring.glb")
    monkeypatch.setattr(user_preferences, "cache_folder", lambda: tmp_path / "caches")
    folder.chmod(0o555)
    assert "read-only" in load(source, triangle_budget=500)
    assert (len(list((tmp_path / "caches").iterdir())), list(folder.iterdir())) == (1, [source])
    folder.chmod(0o755)


def test_files_that_are_imported_together_share_the_budget(blender, tmp_path, capfd):
    files = [{"name": ring(8000, n).write(tmp_path / f"{n}.glb").name} for n in range(3)]
    bpy.ops.import_scene.meshopt_gltf(directory=str(tmp_path), files=files, triangle_budget=6000)
    assert 4200 <= (drawn := looking.drawn_triangles()) <= 6000
    assert f"{drawn:,} triangles" in reported(capfd)


def test_each_of_a_files_scenes_has_the_budget(load):
    glb = ring(8000)
    other = glb.node("Other", mesh=glb.mesh("Other", *torus(Random(0), 8000, 2, 50)))
    glb.doc["scenes"].append({"nodes": [glb.roots.pop(other)]})
    load(glb, triangle_budget=3000)
    assert 2100 <= looking.drawn_triangles() <= 3000
