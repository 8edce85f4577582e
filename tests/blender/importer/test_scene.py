"""Nodes, scenes, names, extras, cameras, lights and instances."""

import math
import shutil
import sys

import bpy
import numpy as np
import pytest
from mathutils import Vector

import looking
from glb import Glb
from shapes import rotations
from support import ASSETS, TRIANGLE, one_mesh, z_up

AWKWARD_NAMES = [
    'say "hi"',
    "back\\slash",
    "a.b[0]",
    "名前🦊",
    "é" * 300,
    "é" * 300,
    "",
    "",
    "nul\0\ud800",
]


def test_a_deep_hierarchy(load):
    glb, parent = Glb(), None
    for depth in range(3000):
        parent = glb.node(f"n{depth}", parent, translation=[0, 1, 0])
    glb.node("Leaf", parent, mesh=glb.mesh("Leaf", {"POSITION": TRIANGLE}))
    load(glb)
    assert bpy.data.objects["Leaf"].matrix_world.translation[:] == (0, 0, 3000)


def test_a_mirroring_matrix(load):
    glb, matrix = one_mesh(), np.array([[0, 2, 0, 1], [3, 0, 0, 2], [0, 0, 4, 3], [0, 0, 0, 1.0]])
    glb.doc["nodes"][0]["matrix"] = matrix.T.ravel().tolist()
    load(glb)
    expected = z_up(TRIANGLE @ matrix[:3, :3].T + matrix[:3, 3])
    np.testing.assert_allclose(
        looking.world_positions(bpy.data.objects["Thing"]), expected, atol=1e-5
    )


def test_other_scenes_become_scenes(load):
    glb = Glb()
    first, both, second, _ = (glb.node(name) for name in ("First", "Both", "Second", "Stray"))
    glb.doc["scenes"] = [
        {"name": "Day", "nodes": [first, both]},
        {"nodes": [both, second], "extras": {"hour": 23}},
    ]
    glb.doc["scene"] = 1
    load(glb)
    names = {scene.name: sorted(scene.objects.keys()) for scene in bpy.data.scenes}
    assert names == {
        "Scene": ["Both", "Second"],
        "Day": ["Both", "First"],
        "Unused Nodes": ["Stray"],
    }
    assert bpy.context.scene["hour"] == 23


def test_objects_go_to_the_active_collection_selected(load):
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.scene.collection.children.link(props := bpy.data.collections.new("Props"))
    layer = bpy.context.view_layer
    layer.active_layer_collection = layer.layer_collection.children["Props"]
    report = load(ASSETS / "packed/cube-transform.glb")
    assert list(props.objects) == list(layer.objects.selected) == [layer.objects.active]
    assert "Imported cube-transform.glb: 1 object, 12 triangles" in report
    assert (len(bpy.data.scenes), len(bpy.data.collections), len(bpy.data.meshes)) == (1, 1, 2)


def test_a_linked_collection_is_passed_over(load, tmp_path):
    bpy.data.libraries.write(str(tmp_path / "set.blend"), {bpy.data.collections.new("Set")})
    bpy.ops.wm.read_homefile(use_empty=True)
    place = str(tmp_path / "set.blend/Collection")
    bpy.ops.wm.link(directory=place, filename="Set", instance_collections=False)
    layer = bpy.context.view_layer
    layer.active_layer_collection = layer.layer_collection.children["Set"]
    load(one_mesh())
    assert bpy.context.scene.collection.objects.keys() == ["Thing"]


def test_a_mode_that_cannot_be_left_is_an_error(load):
    bpy.ops.object.armature_add()
    bpy.ops.object.mode_set(mode="POSE")
    bpy.context.object.hide_viewport = True
    with pytest.raises(RuntimeError, match="Armature cannot enter Object Mode"):
        load(one_mesh())


@pytest.mark.parametrize("name", ["still-life-kept", "worm-kept"])
@pytest.mark.parametrize("budget", [0, 1500])
def test_the_scenes_unit_of_length_is_used(load, tmp_path, name, budget):
    def seen(scale_length):
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.context.scene.unit_settings.scale_length = scale_length
        load(shutil.copy(ASSETS / f"packed/{name}.glb", tmp_path / "a.glb"), triangle_budget=budget)
        if budget:
            bpy.ops.object.paged_geometry_budget(triangle_budget=0)
        looking.go_to(0.5)
        places = [looking.world_positions(obj) for obj in bpy.data.objects if obj.type == "MESH"]
        places += [[obj.matrix_world.translation] for obj in bpy.data.objects]
        return np.vstack(places) * scale_length, [obj.scale[:] for obj in bpy.data.objects]

    for in_centimetres, in_metres in zip(seen(0.01), seen(1), strict=True):
        np.testing.assert_allclose(in_centimetres, in_metres, atol=1e-4)


def test_the_scene_keeps_its_own_properties(load):
    (glb := one_mesh()).doc["scenes"][0]["extras"] = {"shot": "theirs", "take": 2}
    (scene := bpy.context.scene)["shot"] = "mine"
    assert "keeps its own custom properties: shot" in load(glb)
    assert (scene["shot"], scene["take"]) == ("mine", 2)


def test_extras_become_custom_properties(load):
    glb = one_mesh(material=0)
    glb.material("Paint", extras={"gloss": 0.5})
    glb.doc["meshes"][0]["extras"] = "note"
    extras = {
        "n": 3,
        "list": [1, 2.5],
        "nested": {"a": "b"},
        "mixed": [1, "x"],
        "big": 2**40,
        "k" * 99: None,
    }
    glb.doc["nodes"][0]["extras"] = extras
    load(glb)
    obj = bpy.data.objects["Thing"]
    assert (obj["n"], list(obj["list"]), obj["nested"]["a"]) == (3, [1, 2.5], "b")
    assert (obj["mixed"], obj["big"], obj["k" * 63]) == ('[1, "x"]', "1099511627776", "null")
    assert (obj.data["extras"], obj.active_material["gloss"]) == ("note", 0.5)


def test_cameras_and_lights_point_the_right_way(load):
    glb = one_mesh()
    lens = glb.add(
        "cameras", {"type": "perspective", "perspective": {"yfov": 0.6, "znear": 0.2, "zfar": 50}}
    )
    flat = glb.add(
        "cameras",
        {"type": "orthographic", "orthographic": {"xmag": 3, "ymag": 2, "znear": 1, "zfar": 9}},
    )
    spot = {"name": "Spot", "type": "spot", "intensity": 683, "color": [1, 0.5, 0], "range": 4}
    spot["spot"] = {"innerConeAngle": 0.1, "outerConeAngle": 0.4}
    glb.doc["extensions"] = {"KHR_lights_punctual": {"lights": [spot]}}
    turn = rotations((0, 1, 0), math.pi / 2)[0].tolist()
    eye = glb.node(
        "Eye", camera=lens, rotation=turn, extensions={"KHR_lights_punctual": {"light": 0}}
    )
    glb.node("Ahead", eye, translation=[0, 0, -2])
    glb.node("Plan", camera=flat)
    load(glb)

    objects = bpy.data.objects
    for name in ("Eye", "Spot"):
        turned = objects[name].matrix_world.to_3x3()
        np.testing.assert_allclose(turned @ Vector((0, 0, -1)), (-1, 0, 0), atol=1e-6)
        np.testing.assert_allclose(turned @ Vector((0, 1, 0)), (0, 0, 1), atol=1e-6)
    np.testing.assert_allclose(objects["Ahead"].matrix_world.translation, (-2, 0, 0), atol=1e-6)
    camera, light = objects["Eye"].data, objects["Spot"].data
    assert (camera.angle_y, camera.clip_start, camera.clip_end) == pytest.approx((0.6, 0.2, 50))
    assert (objects["Plan"].data.type, objects["Plan"].data.ortho_scale) == ("ORTHO", 4)
    assert (light.use_custom_distance, light.cutoff_distance) == (True, 4)
    assert (light.energy, light.spot_size, light.spot_blend) == pytest.approx(
        (4 * math.pi, 0.8, 0.75)
    )


def forest(count):
    glb = Glb()
    arrays = {"TRANSLATION": np.outer(np.arange(count), (1, 0, 0)), "_AGE": np.arange(count) / 2}
    glb.instanced("Trees", glb.mesh("Tree", {"POSITION": TRIANGLE}), arrays)
    return glb


@pytest.mark.parametrize(
    ("count", "choice", "objects"),
    [
        (1000, "AUTOMATIC", 1001),
        (1001, "AUTOMATIC", 1),
        (1001, "OBJECTS", 1002),
        (3, "GEOMETRY_NODES", 1),
    ],
)
def test_instances(load, count, choice, objects):
    load(forest(count), instancing=choice)
    assert len(bpy.context.scene.objects) == objects
    assert looking.drawn_triangles() == count
    if objects > 1:
        assert (bpy.data.objects["Trees.002"]["_AGE"], bpy.data.meshes["Tree"].users) == (1, count)
    else:
        assert bpy.data.objects["Trees"].data.attributes["_AGE"].data[2].value == 1


def test_instances_survive_saving(load, tmp_path):
    load(forest(5), instancing="GEOMETRY_NODES")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "forest.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "forest.blend"))
    assert looking.drawn_triangles() == 5


def test_any_name_works_in_animation_too(load):
    glb, count = Glb(), len(AWKWARD_NAMES)
    joints = [glb.node(name) for name in AWKWARD_NAMES]
    arrays = {
        "POSITION": np.tile(TRIANGLE, (count, 1)),
        "JOINTS_0": np.outer(np.arange(3 * count) // 3, (1, 0, 0, 0)).astype("u1"),
        "WEIGHTS_0": np.tile((1, 0, 0, 0), (3 * count, 1)),
        "_" + "é" * 300: np.zeros(3 * count),
    }
    targets = [glb.attributes({"POSITION": np.tile((0, 0, 1), (3 * count, 1))})] * count
    mesh = glb.mesh(
        AWKWARD_NAMES[4], arrays, targets=targets, material=glb.material(AWKWARD_NAMES[-1])
    )
    glb.doc["meshes"][mesh]["extras"] = {"targetNames": AWKWARD_NAMES}
    body = glb.node("Body", mesh=mesh, skin=glb.skin(joints, [np.eye(4)] * count))
    tracks = {(joint, "translation"): [(0, 0, 0), (joint, 0, 0)] for joint in joints}
    for name in AWKWARD_NAMES:
        glb.clip(name, [0, 1], tracks | {(body, "weights"): [0] * count + [1] * count})
    load(glb)
    looking.go_to(1)
    expected = arrays["POSITION"] + np.outer(np.arange(3 * count) // 3, (1, 0, 0)) + (0, 0, count)
    np.testing.assert_allclose(
        looking.world_positions(bpy.data.objects["Body"]), z_up(expected), atol=1e-4
    )
    assert (
        len({track.name for track in bpy.data.objects["Armature"].animation_data.nla_tracks})
        == count
    )
    assert set(AWKWARD_NAMES[:4]) < set(bpy.data.armatures[0].bones.keys())


def test_what_is_left_out_is_named(load):
    glb = one_mesh({"TANGENT": np.ones((3, 4)), "VENDOR": [1, 2, 3]}, targets=[{"COLOR_0": 0}])
    glb.use("ACME_sparkle")
    report = load(glb)
    assert all(
        name in report
        for name in ("ACME_sparkle", "tangents", "VENDOR", "morph targets of COLOR_0")
    )


def test_without_a_decoder_a_draco_file_goes_to_the_stock_importer(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "DracoPy", None)
    glb = one_mesh()
    glb.doc["extensionsUsed"] = glb.doc["extensionsRequired"] = ["KHR_draco_mesh_compression"]
    assert "Blender's own glTF importer opened it" in load(glb)
    assert looking.drawn_triangles() == 1
