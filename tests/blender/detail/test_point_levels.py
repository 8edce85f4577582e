"""A point cloud opens at a budget, covers its ground, and refines like triangles."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix

import looking
import meshopt_gltf
from glb import Glb
from meshopt_gltf.blender.detail.purposes import follower
from meshopt_gltf.cli import main
from shapes import Random, torus
from support import convert, z_up
from views import look_at, perspective

COUNT = 60_000


def ground(seed=0, count=COUNT):
    """A square of side 2 that faces the camera, scanned ten times as densely on its left."""
    rng = Random(seed)
    places = rng.uniform(-1, 1, (count, 3)) * (1, 1, 0)
    places[:, 0] = np.abs(places[:, 0]) * np.where(rng.random(count) < 1 / 11, 1, -1)
    return places.astype(np.float32)


def write_cloud(path, places, with_ring=False):
    glb = Glb()
    colors = (places * 0.5 + 0.5).astype(np.float32)
    mesh = glb.mesh("Cloud", {"POSITION": places, "COLOR_0": colors}, mode=0)
    if with_ring:
        ring = glb.mesh("Ring", *torus(Random(0), 4000, 3))
        glb.doc["meshes"][mesh]["primitives"] += glb.doc["meshes"].pop(ring)["primitives"]
    glb.node("Cloud", mesh=mesh)
    return glb.write(path)


@pytest.fixture
def source(tmp_path):
    return write_cloud(tmp_path / "cloud.glb", ground())


def drawn_points(depsgraph=None):
    """Rows of a position and a radius."""
    found = [np.empty((0, 4))]
    for item in (depsgraph or bpy.context.evaluated_depsgraph_get()).object_instances:
        if item.object.type == "POINTCLOUD":
            attributes = item.object.data.attributes
            places, radii = (np.empty((len(item.object.data.points), n), "f4") for n in (3, 1))
            attributes["position"].data.foreach_get("vector", places.ravel())
            attributes["radius"].data.foreach_get("value", radii.ravel())
            found.append(np.hstack([places, radii]))
    return np.concatenate(found)


def covered_share(points):
    spots = Random(1).uniform(-0.95, 0.95, (400, 1, 2))
    return (np.linalg.norm(spots - points[:, [0, 2]], axis=2) <= points[:, 3]).any(1).mean()


@pytest.mark.parametrize("budget", [500, 3000])
def test_a_budget_gives_an_even_cover_without_gaps(load, source, budget):
    load(source, point_budget=budget)
    points = drawn_points()
    assert 0.8 * budget <= len(points) <= budget
    assert 0.35 < (points[:, 0] > 0).mean() < 0.65
    assert covered_share(points) > 0.98
    assert points[:, 3].max() < 4 * 2 / budget**0.5


def test_points_keep_their_places_and_colours(load, source):
    load(source, point_budget=1000)
    mesh = bpy.data.meshes["Cloud"]
    places = looking.positions(mesh)
    assert set(map(tuple, places)) <= set(map(tuple, z_up(ground()).astype(np.float32)))
    colors = np.array([entry.color[:2] for entry in mesh.color_attributes[0].data])
    assert colors == pytest.approx(places[:, [0, 2]] * 0.5 + 0.5, abs=1e-6)


@pytest.mark.parametrize("scale_length", [1, 0.01])
def test_full_detail_is_the_plain_import(load, source, scale_length):
    bpy.context.scene.unit_settings.scale_length = scale_length
    load(source)
    plain = drawn_points()
    bpy.data.objects.remove(bpy.data.objects["Cloud"])
    load(source, point_budget=1)
    bpy.ops.object.paged_geometry_full_detail()
    assert drawn_points() == pytest.approx(plain)


def test_each_budget_leaves_the_other_kind_whole(load, tmp_path):
    path = write_cloud(tmp_path / "mixed.glb", ground(), with_ring=True)
    load(path, triangle_budget=1)
    assert len(drawn_points()) == COUNT
    bpy.ops.object.paged_geometry_budget(triangle_budget=0, point_budget=2000)
    assert looking.drawn_triangles() == convert(path).meshes[0].triangles
    assert 1600 <= len(drawn_points()) <= 2000


def test_files_share_the_budget_and_the_scene_keeps_it(blender, tmp_path):
    files = [{"name": write_cloud(tmp_path / f"{n}.glb", ground(n, 9000)).name} for n in (0, 1)]
    bpy.ops.import_scene.meshopt_gltf(directory=str(tmp_path), files=files, point_budget=4000)
    assert [1500 < len(mesh.vertices) < 2500 for mesh in bpy.data.meshes] == [True, True]
    assert len(drawn_points()) <= bpy.context.scene.paged_geometry.point_budget == 4000


def test_a_render_refines_and_a_save_keeps_the_proxy(load, source, tmp_path):
    load(source, point_budget=500)
    proxy, during = len(drawn_points()), []
    looking.add_camera((0, -3, 0))

    def count(*_):
        during.append(len(bpy.data.objects["Cloud"].data.vertices))

    bpy.app.handlers.render_stats.append(count)
    looking.render(tmp_path / "cloud.png")
    bpy.app.handlers.render_stats.remove(count)
    assert max(during) > 8 * proxy
    assert len(drawn_points()) == proxy
    bpy.ops.object.paged_geometry_refine(target="CAMERA", pixel_error=0.1, triangle_limit=5000)
    assert 4000 < len(drawn_points()) - proxy <= 5000
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert len(drawn_points()) == proxy


def test_blenders_exporters_get_every_point_whatever_the_viewports_limit(load, source):
    load(source, point_budget=500)
    bpy.context.scene.paged_geometry.triangle_limit = 5000
    meshopt_gltf.glTF2_pre_export_callback(None)
    during = len(drawn_points())
    meshopt_gltf.glTF2_post_export_callback(None)
    assert during == 60_000


def test_points_follow_the_view(load, source, monkeypatch):
    def rest_at(distance):
        view = Matrix(look_at(np.array([0, -distance, 0.0]), np.zeros(3)).tolist())
        regions = [(view, Matrix(perspective(1).tolist()), 200)]
        follower.step(bpy.context, regions)
        while not follower.is_settled():
            follower.step(bpy.context, regions)
        return drawn_points()

    monkeypatch.setattr(follower, "REST", 0)
    load(source, point_budget=500)
    proxy, near = drawn_points(), rest_at(4)
    assert len(np.unique(near[:, :3], axis=0)) == len(near) > 4 * len(proxy)
    assert near[:, 3].max() < proxy[:, 3].min() / 1.5
    assert covered_share(near) > 0.95
    assert len(bpy.data.meshes["Cloud"].vertices) == len(proxy) == len(rest_at(900))


@pytest.mark.parametrize("with_ring", [False, True])
def test_a_crop_has_every_point_in_its_box(load, tmp_path, with_ring):
    places = ground(count=9000)
    load(write_cloud(tmp_path / "cloud.glb", places, with_ring), point_budget=300)
    bpy.ops.object.paged_geometry_crop(center=(-0.5, 0, 0.25), size=(0.5, 1, 0.5))
    bpy.data.objects.remove(bpy.data.objects["Cloud"])
    inside = places[(np.abs(places - (-0.5, 0.25, 0)) <= 0.25).all(axis=1)]
    assert sorted(drawn_points()[:, :3].tolist()) == sorted(z_up(inside).tolist())


def test_a_rebuild_keeps_the_number_of_points(load, source):
    load(source, point_budget=3000)
    before = len(drawn_points())
    bpy.ops.object.paged_geometry_rebuild()
    assert len(drawn_points()) == before


def test_the_command_line_takes_a_point_budget(blender, source, tmp_path):
    assert main(["import", str(source), "-o", str(tmp_path / "a.blend"), "--point-budget=900"]) == 0
    assert 700 <= len(drawn_points()) <= 900
    assert main(["audit", str(source.with_suffix(".pgeo"))]) == 0


@pytest.mark.parametrize("places", [[(1, 2, 3)], [(1, 2, 3)] * 500, np.eye(3) * 1e14])
def test_odd_clouds_come_back_whole(tmp_path, places):
    cache = convert(write_cloud(tmp_path / "odd.glb", places := np.array(places, np.float32)))
    assert cache.load(0).attributes["position"].values() == pytest.approx(z_up(places))
