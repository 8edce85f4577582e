"""A cache that Save Edits wrote opens as the scene was at full detail."""

import bpy
import numpy as np
import pytest

import looking
from glb import Glb
from looking import count, cracks, drawn_corners, select
from meshopt_gltf.blender import compat
from meshopt_gltf.blender.jobs.save_edits import save_edits
from meshopt_gltf.common.errors import Report
from meshopt_gltf.common.options import CacheOptions, ExportOptions
from meshopt_gltf.common.requests import ExportRequest
from meshopt_gltf.pgeo import Cache
from shapes import Random, grid
from support import SOURCE_TRIANGLES, reported, ring

operators = bpy.ops.object
BOX = {"center": (1, 0, 0), "size": (1.2, 4, 0.7)}


def summary():
    """Each triangle's centre and area vector, which do not depend on its first corner."""
    a, b, c = drawn_corners().astype(float).transpose(1, 0, 2)
    rows = np.hstack([(a + b + c) / 3, 100 * np.cross(b - a, c - a)])
    return np.sort(rows @ Random(0).normal(size=(6, 3)), axis=0)


def save_and_reopen(path):
    """Returns the new scene's mesh objects, having compared them with the old at full detail."""
    operators.select_all(action="SELECT")
    operators.paged_geometry_save_edits(filepath=str(path))
    operators.paged_geometry_full_detail()
    expected = summary()
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.paged_geometry(filepath=str(path), triangle_budget=0)
    found = summary()
    assert found.shape == expected.shape and np.allclose(found, expected, atol=2e-3)
    objects = [obj for obj in bpy.context.scene.objects if obj.type == "MESH"]
    assert not any(obj.data.copy().validate() for obj in objects)
    return objects


def dent(part):
    places = looking.world_positions(part)
    middle = np.linalg.norm(places - BOX["center"] - (0.3, 0.2, 0.1), axis=1).argmin()
    part.data.vertices[middle].co.x += 0.2


def test_an_edited_part_is_joined_again(proxy, path):
    vertices = Cache(path.parent / "shot/ring.pgeo").meshes[0].vertices
    operators.paged_geometry_separate(**BOX)
    dent(bpy.context.object)
    (whole,) = save_and_reopen(path)
    assert (count(whole), len(whole.data.vertices)) == (SOURCE_TRIANGLES, vertices)
    assert [material.name for material in whole.data.materials] == ["Red", "Blue"]
    assert Cache(path).companion.freshness() == "none" and not Cache(path).is_export
    operators.paged_geometry_budget(triangle_budget=1000)
    assert cracks(drawn_corners()) == 0


def test_a_mesh_whose_detail_is_fixed_is_saved_whole(proxy, path):
    operators.paged_geometry_fix_detail(triangle_budget=3000)
    operators.paged_geometry_separate(**BOX)
    operators.select_all(action="SELECT")
    operators.paged_geometry_save_edits(filepath=str(path))
    assert [mesh.triangles for mesh in Cache(path).meshes] == [SOURCE_TRIANGLES]


def test_a_part_that_was_unwrapped_again_leaves_the_uvs_round_it_alone(proxy, path):
    operators.paged_geometry_separate(**BOX)
    part = bpy.context.object.data
    part.uv_layers[0].uv.foreach_set("vector", looking.uvs(part).ravel() + 5)
    moved = len(part.loops)
    (whole,) = save_and_reopen(path)
    assert (looking.uvs(whole.data)[:, 0] > 4).sum() == moved


def test_attributes_come_through(proxy, path):
    def by_corner(mesh):
        places = looking.positions(mesh)[looking.triangles(mesh).ravel()]
        slots = np.repeat([face.material_index for face in mesh.polygons], 3)
        rows = np.column_stack([places, looking.uvs(mesh), looking.normals(mesh), slots])
        return np.sort(rows @ Random(0).normal(size=9))

    operators.paged_geometry_full_detail()
    expected = by_corner(proxy.data)
    operators.paged_geometry_separate(**BOX)
    (whole,) = save_and_reopen(path)
    assert np.allclose(by_corner(whole.data), expected, atol=5e-3)
    assert "CORNER" not in {column.domain for column in Cache(path).meshes[0].columns}


def test_parts_that_meet_are_joined_with_what_was_added_to_them(proxy, path):
    operators.paged_geometry_separate(**BOX)
    part = bpy.context.object
    part.data.materials[0] = bpy.data.materials.new("Gold")
    part.data.attributes.new("crease_edge", "FLOAT", "EDGE").data[0].value = 1
    gilded = sum(face.material_index == 0 for face in part.data.polygons)
    operators.mode_set(mode="EDIT")
    bpy.ops.mesh.primitive_cube_add(size=0.1, location=(2, 0, 0))
    operators.mode_set(mode="OBJECT")
    select(proxy)
    operators.paged_geometry_separate(center=(1, 0, 0.5), size=(2, 4, 0.7))
    (whole,) = save_and_reopen(path)
    source = Cache(path.parent / "shot/ring.pgeo").meshes[0]
    assert count(whole) == source.triangles + 6 and cracks(drawn_corners()) == 0
    # A vertex stays double where a UV seam runs through a corner at which two pieces only touch.
    assert 0 <= len(whole.data.vertices) - (source.vertices + 8) <= 2
    gold = whole.data.materials.find("Gold")
    assert sum(face.material_index == gold for face in whole.data.polygons) == gilded + 6
    assert sum(each.value for each in whole.data.attributes["crease_edge"].data) == 1


def test_a_part_that_was_carried_off_stays_an_object(proxy, path):
    operators.paged_geometry_separate(**BOX)
    bpy.context.object.location.x += 3
    assert len(save_and_reopen(path)) == 2


@pytest.mark.parametrize("scale", [(2, 1, 3), (2, -1, 3)])
def test_applied_transforms_and_shading_are_kept(proxy, path, scale):
    proxy.location, proxy.rotation_euler, proxy.scale = (0.1, 0, 0), (0, 0.2, 0), scale
    operators.transform_apply()
    operators.shade_flat()
    proxy.rotation_euler.x = 0.3
    operators.paged_geometry_separate(center=(2, 0, 0), size=(3, 9, 1))
    operators.origin_set(type="ORIGIN_GEOMETRY")
    operators.empty_add()
    bpy.context.object.parent = proxy
    whole, *others = save_and_reopen(path)
    if min(scale) > 0 or compat.applying_a_mirror_flips_faces():  # or else it is inside out
        vertices = Cache(path.parent / "shot/ring.pgeo").meshes[0].vertices
        assert (len(whole.data.vertices), others) == (vertices, [])
    assert not any(face.use_smooth for face in whole.data.polygons)


def test_modifiers_act_on_the_full_detail(proxy, path):
    operators.paged_geometry_erase(**BOX)
    proxy.modifiers.new("Array", "ARRAY")
    (whole,) = save_and_reopen(path)
    assert count(whole) > SOURCE_TRIANGLES


def write_tiles(path, tiles, first=0):
    glb, (uv, faces) = Glb(), grid(90)
    for tile in range(first, first + tiles):
        x, z = (uv + (tile, 0)).T  # noqa: RUF005 - arrays
        places = np.c_[x, 0.05 * np.sin(9 * x) * np.cos(7 * z), z].astype("f4")
        glb.node(f"Tile{tile}", mesh=glb.mesh(f"Tile{tile}", {"POSITION": places}, faces))
    return glb.write(path)


def test_unchanged_tiles_are_copied_and_still_meet(load, tmp_path, path):
    load(write_tiles(tmp_path / "tiles.glb", 4), triangle_budget=2000)
    operators.paged_geometry_erase(center=(3.5, -0.5, 0), size=(1, 2, 2))  # all of the last
    operators.paged_geometry_separate(center=(0.5, -0.5, 0), size=(0.3, 0.3, 2))
    assert len(save_and_reopen(path)) == 3
    old, new = Cache(tmp_path / "tiles.pgeo"), Cache(path)
    recipes = {info.name: info.recipe for info in old.meshes}
    assert [info.name for info in new.meshes if info.recipe == recipes[info.name]] == [
        "Tile1",
        "Tile2",
    ]
    operators.paged_geometry_budget(triangle_budget=600)
    corners = drawn_corners()
    edges = np.stack([corners, np.roll(corners, -1, axis=1)], axis=2).reshape(-1, 2, 3)
    on_a_joint = (np.abs(edges[..., :1] - (1, 2)) < 1e-6).all(axis=1).any(axis=1)
    assert len(corners) <= 600 and cracks(corners) < 200 and on_a_joint.sum() % 2 == 0


def test_tiles_that_meet_only_now_are_built_again(load, tmp_path, path):
    for shift in (0, 3):
        load(write_tiles(tmp_path / f"from{shift}.glb", 3, shift), triangle_budget=2000)
    save_and_reopen(path)
    recipes = {i.recipe for shift in (0, 3) for i in Cache(tmp_path / f"from{shift}.pgeo").meshes}
    assert sum(info.recipe in recipes for info in Cache(path).meshes) == 4


def test_unchanged_meshes_are_not_built_again(load, tmp_path, path):
    load(ring().write(tmp_path / "a.glb"), triangle_budget=2000, threads=1)
    load(ring(9000, 1).write(tmp_path / "b.glb"), triangle_budget=2000)
    bpy.context.object.scale = 3, 3, 3
    operators.transform_apply()
    save_and_reopen(path)
    digests = [Cache(tmp_path / f"{name}.pgeo").meshes[0].source_digest for name in "ab"]
    assert sorted(info.source_digest for info in Cache(path).meshes) == sorted(digests)


def test_polygons_are_joined(blender, tmp_path):
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=100, y_subdivisions=100)
    operators.paged_geometry_make_proxy(filepath=str(tmp_path / "grid.pgeo"), triangle_budget=500)
    operators.paged_geometry_separate(center=(0, 0, 0), size=(1, 1, 1))
    (whole,) = save_and_reopen(tmp_path / "edited.pgeo")
    assert (count(whole), len(whole.data.vertices)) == (100**2, 101**2)


def test_a_cloud_is_saved_with_its_part(load, path):
    glb, places = Glb(), Random(0).uniform(0, 1, (30_000, 3)).astype("f4")
    glb.node("Cloud", mesh=glb.mesh("Cloud", {"POSITION": places, "COLOR_0": places}, mode=0))
    load(glb, point_budget=2000)
    operators.paged_geometry_erase(center=(1, 0, 0), size=(0.5, 9, 9))
    operators.paged_geometry_separate(center=(0, 0, 0), size=(0.5, 9, 9))
    operators.select_all(action="SELECT")
    operators.paged_geometry_save_edits(filepath=str(path))
    cache = Cache(path)
    saved = {name: each.values() for name, each in cache.load(0).attributes.items()}
    assert len(cache.meshes) == 1 and cache.meshes[0].cloud
    assert np.array_equal(np.sort(saved["position"][:, 0]), np.sort(places[places[:, 0] < 0.75, 0]))
    assert np.allclose(saved["Color"][:, 0], saved["position"][:, 0])


def test_no_cache_is_lost(proxy, path, capfd):
    operators.paged_geometry_separate(**BOX)
    select(proxy)
    with pytest.raises(RuntimeError, match="proxies in this file use it"):
        operators.paged_geometry_save_edits(
            filepath=str(path.parent / "shot/ring.pgeo"), overwrite=True
        )
    operators.paged_geometry_save_edits(filepath=str(path))
    assert "not selected: Ring Part 1" in reported(capfd)
    operators.select_all(action="SELECT")
    with pytest.raises(RuntimeError, match="only copy"):
        operators.paged_geometry_save_edits(filepath=str(path))
    operators.paged_geometry_save_edits(filepath=str(path), overwrite=True)
    assert Cache(path).meshes[0].triangles == SOURCE_TRIANGLES


def test_an_edited_proxy_is_refused(proxy, path):
    proxy.data.vertices[0].co.z += 0.1
    with pytest.raises(RuntimeError, match="edited as a proxy"):
        operators.paged_geometry_save_edits(filepath=str(path))


def test_it_needs_no_scene_once_it_has_begun_and_can_be_cancelled(proxy, path):
    operators.paged_geometry_separate(**BOX)
    objects, request = list(bpy.data.objects), ExportRequest(path, ExportOptions(), CacheOptions())
    cancelled, finished = (save_edits(bpy.context, objects, request, Report()) for _ in range(2))
    for _ in range(3):
        next(cancelled)
    cancelled.close()
    assert [each.name for each in path.parent.iterdir()] == ["shot"]
    progress = [next(finished)]
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.meshes])
    progress += finished
    assert progress == sorted(progress) and Cache(path).meshes[0].triangles == SOURCE_TRIANGLES
