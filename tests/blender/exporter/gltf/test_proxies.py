"""A cached mesh is never silently exported as its proxy."""

import bpy
import numpy as np
import pytest

import exporting
from authoring import added, key
from packing import distinct, pack
from support import SOURCE_TRIANGLES, one_mesh, reported


def test_a_proxy_that_a_constraint_moves_goes_out_whole(proxy, export):
    proxy.constraints.new("COPY_LOCATION").target = target = added("target")
    key(target, "location", {0: (0, 0, 0), 8: (3, 0, 0)})
    shown = len(proxy.data.polygons)
    packed = export()
    assert packed.moved() == {"targetAction": {"Ring", "target"}}
    assert packed.triangles() > 10 * shown == 10 * len(proxy.data.polygons)


def test_a_proxy_goes_at_full_detail_or_at_a_budget(proxy, export):
    assert export().triangles() == SOURCE_TRIANGLES
    assert 7000 < export(triangle_budget=10_000).triangles() <= 10_000
    assert len(proxy.data.polygons) <= 2000


def test_modifiers_work_on_full_detail(proxy, export):
    proxy.modifiers.new("Array", "ARRAY")
    mesh, meshes = proxy.data, len(bpy.data.meshes)
    assert export().triangles() == 2 * SOURCE_TRIANGLES
    assert (proxy.data, len(bpy.data.meshes)) == (mesh, meshes)


def test_an_applied_transform_reaches_full_detail(proxy, export):
    before = np.ptp(export(lossless=True).attribute("POSITION"), axis=0)
    proxy.scale = (3, 3, 3)
    bpy.ops.object.select_all(action="DESELECT")
    proxy.select_set(True)
    bpy.ops.object.transform_apply()
    packed = export(lossless=True)
    assert packed.triangles() == SOURCE_TRIANGLES
    assert np.ptp(packed.attribute("POSITION"), axis=0) == pytest.approx(3 * before, 1e-4)


def test_without_its_cache_the_old_file_stays(proxy, export, tmp_path):
    (tmp_path / "out.glb").write_bytes(b"old")
    (tmp_path / "shot/ring.pgeo").unlink()
    with pytest.raises(RuntimeError, match="Use Relink"):
        export()
    assert (tmp_path / "out.glb").read_bytes() == b"old"


def instance_twice(obj):
    (asset := bpy.data.collections.new("Asset")).objects.link(obj)
    bpy.context.collection.objects.unlink(obj)
    for x in (0, 9):
        bpy.ops.object.collection_instance_add(collection=asset.name, location=(x, 0, 0))


def test_an_instanced_proxy_whose_modifier_is_off_goes_at_full_detail(proxy, export):
    proxy.modifiers.new("Array", "ARRAY").show_viewport = False
    instance_twice(proxy)
    assert len(export().attribute("POSITION")) > SOURCE_TRIANGLES / 2


@pytest.mark.parametrize("apply_modifiers", [False, True])
def test_an_instanced_duplicate_with_a_modifier_goes_at_full_detail(proxy, export, apply_modifiers):
    instance_twice(proxy)
    bpy.data.collections["Asset"].objects.link(twin := proxy.copy())
    twin.modifiers.new("Displace", "DISPLACE")
    assert export(apply_modifiers=apply_modifiers).triangles() == 2 * SOURCE_TRIANGLES


@pytest.fixture
def cloud(load):
    places = np.random.RandomState(0).rand(3000, 3).astype("f4")
    load(one_mesh({"POSITION": places}, mode=0), point_budget=200)
    return bpy.data.objects["Thing"]


def test_an_instanced_cloud_goes_with_all_of_its_points(cloud, export):
    instance_twice(cloud)
    assert len(export().attribute("POSITION")) == 3000


@pytest.mark.parametrize("is_instanced", [False, True])
def test_a_cloud_goes_into_a_cache_without_a_warning(cloud, path, capfd, is_instanced):
    bpy.ops.object.paged_geometry_make_local(full_detail=True)
    if is_instanced:
        instance_twice(cloud)
    assert [mesh.vertices for mesh in exporting.export(path).meshes] == [3000]
    assert "pointcloud" not in reported(capfd)
    exporting.reopen(path)
    shown = bpy.context.evaluated_depsgraph_get().object_instances
    assert sum(item.object.type == "POINTCLOUD" for item in shown) == 1 + is_instanced


@pytest.fixture
def quads(blender):
    bpy.ops.mesh.primitive_monkey_add()
    bpy.ops.object.shade_smooth()
    bpy.context.object.data.set_sharp_from_angle(angle=0.7)


def test_quads_go_at_a_budget(quads, export):
    assert 300 < export(triangle_budget=500).triangles() <= 500


def test_quads_and_sharp_edges_come_out_of_a_cache_as_they_went_in(quads, export, path):
    def shape(packed):
        rows = np.hstack([packed.attribute("POSITION"), packed.attribute("NORMAL")])
        return distinct(rows[packed.values(packed.primitives[0]["indices"])].reshape(-1, 18))

    expected = shape(export())
    bpy.ops.object.paged_geometry_make_proxy(filepath=str(path), triangle_budget=100)
    assert shape(export()) == shape(pack(path)) == expected
    bpy.ops.object.paged_geometry_rebuild()
    assert shape(export()) == expected
