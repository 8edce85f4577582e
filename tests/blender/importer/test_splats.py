"""Gaussian splats in Blender: whole and as proxies, through edits, renders and exports."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix

import exporting
import looking
import splat_files as files
from glb import Glb
from meshopt_gltf.blender import compat
from meshopt_gltf.blender.data.attributes import read
from meshopt_gltf.blender.detail.purposes import follower
from meshopt_gltf.cli import main
from meshopt_gltf.formats import gltf
from meshopt_gltf.formats.registry import format_of
from meshopt_gltf.pipeline.cache_summary import totals_of
from shapes import Random, torus
from splat_files import Y_DOWN, Y_UP, Splats, assert_alike, random_splats, wall
from views import look_at, perspective

needs_splats = pytest.mark.skipif(not compat.GAUSSIAN_SPLATS, reason="this Blender has none")
LEFT_HALF = {"center": (0, 0, 0), "size": (1, 9, 9)}


def splats_of(data):
    return Splats.of(lambda n: read(data.attributes[n]) if n in data.attributes else None)


def gltf_arrays(splats):
    name = "KHR_gaussian_splatting"
    return {
        "POSITION": splats.positions,
        f"{name}:SCALE": splats.scales,
        f"{name}:ROTATION": splats.rotations,
        f"{name}:OPACITY": splats.opacities,
        f"{name}:SH_DEGREE_0_COEF_0": splats.constants,
    }


def drawn():
    """The type and the size of each cloud that Blender draws."""
    objects = (item.object for item in bpy.context.evaluated_depsgraph_get().object_instances)
    clouds = (obj.data for obj in objects if obj.type == "POINTCLOUD")
    return [
        (getattr(cloud, "type", "POINTS"), len(read(cloud.attributes["position"])))
        for cloud in clouds
    ]


def assert_exports_as(path, expected, matrix, **options):
    assert bpy.ops.export_scene.meshopt_gltf(filepath=str(path), **options) == {"FINISHED"}
    worlds = gltf.read(path).world_matrices()
    (geometry,) = (node.mesh.load().transformed(at) for node, at in worlds.items() if node.mesh)
    found = Splats.in_geometry(geometry)
    orders = (each.opacities.argsort() for each in (found, expected))
    assert_alike(*map(Splats.take, (found, expected), orders), matrix, 1e-3)


@pytest.fixture
def open_splats(load, tmp_path):
    def open_splats(splats, **options):
        (path := tmp_path / "scan.ply").write_bytes(files.ply(splats))
        load(path, **options)
        looking.select(obj := bpy.data.objects["scan"])
        return obj

    return open_splats


@pytest.fixture
def scattered():
    """Each has an opacity of its own, by which it can be found again."""
    return random_splats(1500)._replace(opacities=np.linspace(0.1, 0.9, 1500))


@needs_splats
@pytest.mark.parametrize("kind", ["ply", "spz2", "spz3"])
def test_values_are_those_of_blender_s_own_importers(kind, load, tmp_path):
    splats, path = random_splats(100), tmp_path / f"scan.{kind[:3]}"
    path.write_bytes(files.ply(splats) if kind == "ply" else files.spz(splats, int(kind[3])))
    load(path)
    getattr(bpy.ops.wm, f"{kind[:3]}_import")(filepath=str(path))
    ours, theirs = (bpy.data.objects[name].data for name in ("scan", "scan.001"))
    assert ours.type == theirs.type
    assert_alike(splats_of(ours), splats_of(theirs))


@pytest.mark.parametrize("budget", [0, 200])
def test_splats_export_as_they_stand_in_the_world(budget, open_splats, scattered, tmp_path):
    obj = open_splats(scattered, point_budget=budget)
    ((kind, count),) = drawn()
    assert (kind == "GAUSSIAN_SPLAT") == compat.GAUSSIAN_SPLATS
    assert 100 < count <= (budget or 1500)
    assert {"Color", "radiance:sh_14"} <= set(obj.data.attributes.keys())
    assert_exports_as(tmp_path / "upright.glb", scattered, Y_DOWN)
    obj.rotation_quaternion, obj.scale = (0.5, 0.1, -0.7, 0.5), (2, -2, 2)
    bpy.context.view_layer.update()
    assert_exports_as(tmp_path / "moved.glb", scattered, np.array(obj.matrix_world)[:3, :3])


@pytest.mark.parametrize("budget", [0, 200])
def test_splats_go_through_a_cache_that_blender_writes(budget, open_splats, scattered, tmp_path):
    open_splats(scattered, point_budget=budget)
    exporting.export(tmp_path / "copy.pgeo")
    exporting.reopen(tmp_path / "copy.pgeo", point_budget=100)
    assert (drawn()[0][0] == "GAUSSIAN_SPLAT") == compat.GAUSSIAN_SPLATS
    assert_exports_as(tmp_path / "out.glb", scattered, Y_DOWN)


def test_applying_a_transform_to_a_proxy_turns_its_splats(open_splats, scattered, tmp_path):
    obj = open_splats(scattered, point_budget=1200)
    before, matrix = splats_of(obj.data), np.eye(3)
    for rotation, scale in (((0.5, 0.1, -0.7, 0.5), 2), ((0.6, 0.8, 0, 0), 0.5)):
        obj.rotation_quaternion, obj.scale = rotation, (scale,) * 3
        bpy.context.view_layer.update()
        matrix = np.array(obj.matrix_world)[:3, :3] @ matrix
        bpy.ops.object.transform_apply()
        bpy.context.view_layer.update()
        assert_alike(splats_of(obj.data), before, matrix)
    assert_exports_as(tmp_path / "out.glb", scattered, matrix)


def test_erase_crop_and_save_edits_keep_splats(open_splats, scattered, tmp_path):
    obj, is_inside = open_splats(scattered, point_budget=200), abs(scattered.positions[:, 0]) < 0.5
    bpy.ops.object.paged_geometry_crop(**LEFT_HALF)
    looking.select(crop := bpy.data.objects["scan Crop"])
    assert {kind == "GAUSSIAN_SPLAT" for kind, _ in drawn()} == {compat.GAUSSIAN_SPLATS}
    assert_alike(splats_of(crop.data), scattered.take(is_inside))
    bpy.data.objects.remove(crop)
    looking.select(obj)
    bpy.ops.object.paged_geometry_erase(**LEFT_HALF)
    assert np.abs(splats_of(obj.data).positions[:, 0]).min() > 0.5
    assert_exports_as(tmp_path / "rest.glb", scattered.take(~is_inside), Y_DOWN)
    bpy.ops.object.paged_geometry_save_edits(filepath=str(tmp_path / "rest.pgeo"))
    exporting.reopen(tmp_path / "rest.pgeo", point_budget=100)
    assert_exports_as(tmp_path / "saved.glb", scattered.take(~is_inside), Y_DOWN)


@needs_splats
def test_a_render_of_a_proxy_is_that_of_all_the_splats(load, tmp_path):
    (path := tmp_path / "wall.spz").write_bytes(files.spz(wall(50), 4))
    pictures = []
    for budget, detail in ((0, "PIXELS"), (20, "PIXELS"), (250, "VIEWPORT")):
        bpy.ops.wm.read_homefile(use_empty=True)
        load(path, point_budget=budget)
        looking.add_camera(Y_UP @ (0.5, 0.5, 1.2))
        bpy.context.scene.paged_geometry.render_detail = detail
        pictures.append(looking.render(tmp_path / f"{budget}.png", 32))
    whole, refined, tenth = pictures
    assert whole[16, 4, 0] > 0.8 > 0.2 > whole[16, 4, 2]
    assert np.abs(refined - whole).mean() < 0.005
    assert np.abs(tenth - whole).mean() < 0.03


def test_splats_follow_the_view(open_splats, monkeypatch):
    def rest_at(distance):
        view = Matrix(look_at(np.array([0.5, -distance, -0.5]), np.array([0.5, 0, -0.5])).tolist())
        regions = [(view, Matrix(perspective(1).tolist()), 500)]
        follower.step(bpy.context, regions)
        while not follower.is_settled():
            follower.step(bpy.context, regions)
        assert all((kind == "GAUSSIAN_SPLAT") == compat.GAUSSIAN_SPLATS for kind, n in drawn() if n)
        return sum(count for _, count in drawn())

    monkeypatch.setattr(follower, "REST", 0)
    proxy = len(open_splats(wall(60), point_budget=100).data.vertices)
    assert (rest_at(1), rest_at(2000)) == (3600, proxy)


@pytest.mark.parametrize("budget", [0, 400])
@pytest.mark.parametrize("instancing", ["OBJECTS", "GEOMETRY_NODES"])
def test_instances_of_splats_beside_triangles_are_splats(instancing, budget, load, tmp_path):
    glb, splats, name = Glb(), random_splats(600, 0), "KHR_gaussian_splatting"
    mesh = glb.mesh("Splats", gltf_arrays(splats), mode=0, extensions={name: {"kernel": "ellipse"}})
    glb.doc["meshes"][mesh]["primitives"].append(glb.primitive(*torus(Random(0), 500, 3)))
    glb.instanced("Copies", mesh, {"TRANSLATION": np.eye(3)[:2], "ROTATION": np.eye(4)[:2]})
    glb.use(name)
    load(glb, instancing=instancing, point_budget=budget)
    (kind, count), other = drawn()
    assert other == (kind, count)
    assert (kind == "GAUSSIAN_SPLAT") == compat.GAUSSIAN_SPLATS
    assert 50 < count <= (budget // 2 or 600)
    assert looking.drawn_triangles() > 800
    bpy.ops.export_scene.meshopt_gltf(filepath=str(path := tmp_path / "out.glb"))
    nodes = [node for node in gltf.read(path).nodes if node.mesh]
    opaque = (Splats.in_geometry(node.mesh.load()).opacities > 0 for node in nodes)
    assert sum(node.copies * mask.sum() for node, mask in zip(nodes, opaque, strict=True)) == 1200


def test_the_memory_that_is_predicted_counts_the_harmonics(open_splats, tmp_path):
    open_splats(random_splats(100))
    assert not main(["pack", str(tmp_path / "scan.ply"), "-o", str(tmp_path / "scan.glb")])
    totals = [format_of(path).totals(path) for path in tmp_path.glob("scan.*")]
    totals.append(totals_of(exporting.export(tmp_path / "copy.pgeo")))
    assert [each.splat_bytes for each in totals] == [100 * 4 * (11 + 45)] * 3


def test_a_saved_proxy_in_other_units_still_changes_its_detail(open_splats, scattered, tmp_path):
    bpy.context.scene.unit_settings.scale_length = 0.5
    open_splats(scattered, point_budget=100)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "scene.blend"))
    looking.select(obj := bpy.data.objects["scan"])
    bpy.ops.object.paged_geometry_rebuild()
    assert 0 < drawn()[0][1] <= 100
    bpy.ops.object.paged_geometry_budget(point_budget=1500)
    assert_alike(splats_of(obj.data), scattered, 2 * np.eye(3))
    assert_exports_as(tmp_path / "out.glb", scattered, Y_DOWN)


def test_a_separated_part_goes_back_into_a_saved_cache(open_splats, scattered, tmp_path):
    open_splats(scattered, point_budget=200)
    bpy.ops.object.paged_geometry_separate(**LEFT_HALF)
    assert [kind == "GAUSSIAN_SPLAT" for kind, _ in drawn()] == [compat.GAUSSIAN_SPLATS] * 2
    looking.select(*bpy.data.objects)
    bpy.ops.object.paged_geometry_save_edits(filepath=str(tmp_path / "whole.pgeo"))
    exporting.reopen(tmp_path / "whole.pgeo", point_budget=100)
    assert_exports_as(tmp_path / "out.glb", scattered, Y_DOWN)


@pytest.mark.parametrize("space", ["lin_rec709_display", "srgb_rec709_display"])
@pytest.mark.parametrize(
    "route", ["pack", "proxy", "whole", "rebuild", "crop", "separate", "save_edits", "export"]
)
def test_the_colour_space_of_splats_outlasts_a_cache(route, space, load, tmp_path):
    glb, splats, name = Glb(), random_splats(300, 0), "KHR_gaussian_splatting"
    extension = {name: {"kernel": "ellipse", "colorSpace": space}}
    glb.node("scan", mesh=glb.mesh("scan", gltf_arrays(splats), mode=0, extensions=extension))
    glb.use(name)
    source, cache, out = glb.write(tmp_path / "a.glb"), tmp_path / "a.pgeo", tmp_path / "out.glb"
    if route == "export":
        load(source)
        exporting.export(cache)
    else:
        assert not main(["cache", str(source)])
    source.unlink()
    exporting.reopen(cache, point_budget=0 if route == "whole" else 100)
    looking.select(*bpy.data.objects)
    if route == "rebuild":
        bpy.ops.object.paged_geometry_rebuild()
    elif route in ("crop", "separate"):
        getattr(bpy.ops.object, f"paged_geometry_{route}")(**LEFT_HALF)
    elif route == "save_edits":
        bpy.ops.object.paged_geometry_save_edits(filepath=str(cache := tmp_path / "saved.pgeo"))
    if route in ("pack", "rebuild", "save_edits"):
        assert not main(["pack", str(cache), "-o", str(out)])
    else:
        bpy.ops.export_scene.meshopt_gltf(filepath=str(out))
    primitives = [each for mesh in Glb.read(out).doc["meshes"] for each in mesh["primitives"]]
    assert {each["extensions"][name]["colorSpace"] for each in primitives} == {space}
