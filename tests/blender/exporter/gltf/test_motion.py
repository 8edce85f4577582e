"""three.js moves things as Blender does, whatever it is that moves them."""

import bpy
import numpy as np
import pytest

import authoring
from authoring import added, bend, blend, cube, instance_of, key, pushed_down, rig, skinned
from support import reported

CLOSE = 0.01


def slide(obj, by=(3, 0, 0)):
    return key(obj, "location", {0: (0, 0, 0), 8: by})


def test_a_curve_that_decides_alone_keeps_its_keys(export):
    slide(cube())
    times, _, interpolation = export().keys("cube", "translation")
    assert (len(times), interpolation) == (2, "CUBICSPLINE")


def test_samples_are_thinned(export, miss):
    cube().driver_add("location", 0).driver.expression = "min(frame, 10) / 2"
    assert export().keys("cube", "translation")[0] * 24 == pytest.approx([0, 10])
    assert miss(0, 7, 24) < CLOSE


@pytest.mark.parametrize("name", ["CYCLES", "NOISE", "LINEAR"])
def test_a_curve_without_an_end_runs_to_the_end_of_the_scene(miss, name):
    blend(curves := slide(cube()), "LINEAR")
    if name == "LINEAR":
        curves[0].extrapolation = name
    else:
        curves[0].modifiers.new(name)
    assert miss(3, 13, 23) < CLOSE


def test_a_manual_frame_range_ends_a_cycle(export):
    slide(obj := cube())[0].modifiers.new("CYCLES")
    action = obj.animation_data.action
    action.use_frame_range, action.frame_end = True, 16
    assert export().keys("cube", "translation")[0][-1] * 24 == pytest.approx(16)


def test_a_step_shows_at_its_own_frame(miss):
    blend(key(cube(), "location", {frame: (frame, 0, 0) for frame in range(12)}), "CONSTANT")
    assert miss(*range(12)) < CLOSE


def test_a_wide_linear_turn(miss):
    (obj := cube(size=6)).rotation_mode = "QUATERNION"
    blend(key(obj, "rotation_quaternion", {0: (1, 0, 0, 0), 12: (0.2, 0.98, 0, 0)}), "LINEAR")
    assert miss(3, 9) < CLOSE


def test_a_turntable_takes_few_keys(export, miss):
    blend(key(cube(), "rotation_euler", {0: (0, 0, 0), 240: (0, 0, 4 * np.pi)}), "LINEAR")
    assert len(export().keys("cube", "rotation")[0]) < 12
    assert miss(7, 100, 239) < CLOSE


def test_a_child_that_keeps_its_size_while_its_parent_has_none(miss):
    key(parent := cube("parent"), "scale", {0: (0, 0, 0), 8: (1, 2, 1)})
    (child := cube(location=(4, 0, 0))).parent = parent
    child.constraints.new("COPY_TRANSFORMS").target = added("anchor", location=(0, 5, 0))
    assert miss(0, 4, 8) < CLOSE


def test_a_character_that_grows_from_nothing(miss):
    skinned(armature := rig())
    bend(armature)
    key(armature, "scale", {0: (0, 0, 0), 8: (1, 1, 1)})
    bpy.context.scene.frame_set(0)
    assert miss(0, 4, 12) < CLOSE


def test_instances_of_an_object_that_has_no_size_now(miss):
    authoring.scatter(obj := authoring.primitive("plane"), cube(size=0.5, location=(0, 0, 4)))
    key(obj, "scale", {1: (0, 0, 0), 8: (1, 1, 1)})
    bpy.context.scene.frame_set(0)
    assert miss(4, 8) < CLOSE


def test_a_rigid_body_falls(miss):
    cube(location=(0, 0, 9))
    bpy.ops.rigidbody.object_add()
    assert miss(*range(1, 20)) < CLOSE
    assert bpy.context.object.matrix_world.translation.z < 7


def test_a_selected_child_moves_with_a_parent_that_is_left_out(export):
    slide(parent := cube("parent"))
    cube().parent = parent
    assert export(use_selection=True).keys("cube", "translation")[1][-1] == pytest.approx([3, 0, 0])


def test_an_object_that_is_hidden_is_sampled_too(export):
    slide(target := added("target"))
    (obj := cube()).constraints.new("COPY_LOCATION").target = target
    obj.hide_viewport = True
    assert export().keys("cube", "translation")[1][-1] == pytest.approx([3, 0, 0])


def test_time_remapping(miss):
    slide(cube())
    bpy.context.scene.render.frame_map_new = 200
    assert miss(4, 10, 16) < CLOSE


def test_a_rig_in_rest_position_stays_there(miss, capfd):
    skinned(armature := rig())
    bend(armature)
    armature.data.pose_position = "REST"
    assert miss(0, 12) < CLOSE
    assert "Rest Position" in reported(capfd)


def test_a_rig_in_a_collection_instance_stays_a_rig(export, miss):
    body = skinned(armature := rig())
    bend(armature)
    first = instance_of(armature, body, location=(5, 0, 0))
    added("other", instance_type="COLLECTION", instance_collection=first.instance_collection)
    doc = export().doc
    assert (len(doc["skins"]), len(doc["meshes"])) == (2, 1)
    assert miss(0, 6, 12) < CLOSE


def test_a_character_that_is_linked_from_a_library(miss, tmp_path):
    body = skinned(armature := rig())
    bend(armature)
    armature.pose.bones[0].constraints.new("LIMIT_SCALE")
    key(authoring.shape_key(body), "value", {0: 0, 9: 1})
    body.modifiers.new("Mirror", "MIRROR")
    library = str(tmp_path / "library.blend")
    bpy.data.libraries.write(library, {instance_of(armature, body).instance_collection})
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(library, link=True) as (_, linked):
        linked.collections = ["asset"]
    added("copy", instance_type="COLLECTION", instance_collection=linked.collections[0])
    assert miss(0, 6, 12) < 2 * CLOSE


def test_a_strip_that_is_being_tweaked(export):
    slide(obj := cube())
    pushed_down(obj, 3).select, data = True, obj.animation_data
    data.nla_tracks.active, data.use_tweak_mode = data.nla_tracks[0], True
    assert export().keys("cube", "translation")[0][-1] * 24 == pytest.approx(11)
    assert data.use_tweak_mode


def test_lights_go_wherever_they_are_instanced(export, viewer):
    instance_of(
        added("lamp", bpy.data.lights.new("lamp", "POINT"), location=(0, 0, 1))
    ).location.x = 7
    authoring.scatter(authoring.primitive("plane"), bpy.data.objects["lamp"])
    (pose,) = viewer.poses(export().path)
    corners = [[x, y, 0] for x in (-1, 1) for y in (-1, 1)]
    assert sorted(pose["lights"].round(3).tolist()) == [*corners, [7, 0, 1]]


@pytest.mark.parametrize("space", ["ORIGINAL", "RELATIVE"])
def test_a_scatter_that_is_carried_about_keeps_its_instances(export, miss, space):
    obj, prototype = authoring.primitive("plane"), cube(size=0.3)
    tree, _ = authoring.scatter(obj, prototype)
    tree.nodes["Object Info"].transform_space = space
    obj.parent = prototype.parent = added("carrier")
    key(obj.parent, "rotation_euler", {0: (0, 0, 0), 8: (1, 2, 3)})
    packed = export()
    assert "EXT_mesh_gpu_instancing" in packed.doc["extensionsUsed"]
    assert packed.moved() == {"carrierAction": {"carrier"}}
    assert miss(0, 4, 8) < CLOSE


def test_particles_come_and_go(miss):
    emitter = authoring.primitive("plane")
    settings = emitter.modifiers.new("Sparks", "PARTICLE_SYSTEM").particle_system.settings
    settings.count, settings.frame_end, settings.lifetime, settings.particle_size = 5, 10, 8, 0.3
    settings.render_type, settings.instance_object = "OBJECT", cube(location=(9, 0, 0))
    bpy.context.scene.frame_set(1)
    assert miss(*range(1, 20)) < CLOSE


def test_the_scene_is_given_back_with_its_unkeyed_edits(export):
    skinned(armature := rig())
    bend(armature)
    pushed_down(armature).id_data.animation_data.nla_tracks[0].mute = True
    bend(armature, 0)
    armature.pose.bones[0].constraints.new("LIMIT_SCALE")
    bpy.context.scene.frame_set(5, subframe=0.5)
    armature.pose.bones[0].rotation_quaternion = edit = (0.5, 0.5, 0.5, 0.5)
    action, counts = armature.animation_data.action, [len(bpy.data.objects), len(bpy.data.scenes)]
    export()
    bpy.context.view_layer.update()
    assert (bpy.context.scene.frame_float, armature.animation_data.action) == (5.5, action)
    assert armature.pose.bones[0].rotation_quaternion[:] == edit
    assert [len(bpy.data.objects), len(bpy.data.scenes)] == counts


class TestClips:
    def test_each_keys_only_what_it_moves(self, export):
        skinned(armature := rig())
        armature.pose.bones[0].constraints.new("LIMIT_SCALE")
        for bone in (0, 1):
            armature.animation_data_create().action = None
            bend(armature, bone)
            action = armature.animation_data.action
            action.name, action.use_fake_user = f"bend {bone}", True
        slide(cube("door"))
        moved = export().moved()
        assert moved == {"bend 0": {"b0"}, "bend 1": {"b1"}, "doorAction": {"door"}}

    def test_a_target_plays_with_what_follows_it(self, export):
        bend(armature := rig(), 0)
        slide(target := added("target"))
        armature.pose.bones[1].constraints.new("DAMPED_TRACK").target = target
        assert export().moved() == {"rigAction": {"b0", "b1", "target"}}

    def test_tracks_of_one_name_are_one_clip(self, export):
        for name in ("left", "right"):
            slide(obj := cube(name))
            pushed_down(obj, track="Open")
        assert export().moved() == {"Open": {"left", "right"}}

    def test_the_whole_scene_can_be_one_clip_or_none(self, export, miss):
        slide(cube("left"))
        cube("right").driver_add("location", 2).driver.expression = "frame"
        assert export(animation="SCENE").moved() == {"Scene": {"left", "right"}}
        bpy.context.scene.frame_set(4)
        assert "animations" not in export(animation="NONE").doc
        assert miss(4, animation="NONE") < CLOSE

    def test_actions_stacked_on_a_character_stay_apart(self, export):
        armature = rig()
        for name in ("idle", "run"):
            bend(armature)
            armature.animation_data.action.name = name
            pushed_down(armature)
        assert list(export().moved()) == ["run", "idle"]

    def test_strips_play_as_they_are_laid_out(self, miss):
        slide(obj := cube())
        pushed_down(obj, 2).repeat = 1.5
        slide(obj, (0, 0, 4))
        pushed_down(obj, 16).extrapolation = "HOLD_FORWARD"
        assert miss(*range(0, 25, 3)) < CLOSE

    def test_a_kept_action_goes_only_to_a_rig_that_it_fits(self, export):
        bend(tall := rig(3, "tall"))
        tall.animation_data.action.use_fake_user = True
        tall.animation_data_clear()
        rig(2, "short")
        assert export().moved() == {"tallAction": {"b2"}}
        assert not tall.animation_data

    def test_those_before_frame_zero_are_delayed_together(self, export):
        key(cube("early"), "location", {-12: (0, 0, 0), 0: (1, 0, 0)})
        slide(cube("late"))
        assert export().keys("late", "translation", 1)[0][0] == 0.5


def test_a_driver_that_reads_a_material(miss):
    authoring.painted(obj := cube())
    key(material := obj.data.materials[0], "roughness", {0: 0, 12: 1})
    driver = obj.driver_add("location", 0).driver
    driver.type, target = "SUM", driver.variables.new().targets[0]
    target.id_type, target.id, target.data_path = "MATERIAL", material, "roughness"
    assert miss(0, 5, 12) < CLOSE


@pytest.fixture
def backdrop(blender):
    """A cube, before a background scene with a moving wall, which has a hill as its background."""
    cube()
    scene, wall, hill = bpy.context.scene, cube("wall"), cube("hill", location=(0, 9, 0))
    key(wall, "location", {0: (4, 0, 0), 12: (4, 0, 3)})
    hill.modifiers.new("Smooth", "SUBSURF")
    for obj in (wall, hill):
        obj.users_collection[0].objects.unlink(obj)
        scene.background_set = bpy.data.scenes.new(obj.name)
        (scene := scene.background_set).collection.objects.link(obj)
    return wall


@pytest.mark.parametrize("options", [{}, {"use_visible": True}], ids=str)
def test_background_scenes_go_out(backdrop, miss, options):
    assert miss(0, 6, 12, **options) < 0.015


def test_a_background_scene_is_in_no_selection_and_keeps_what_it_hides(backdrop, export):
    bpy.data.objects["cube"].select_set(True)
    assert export(use_selection=True).triangles() == 12
    backdrop.hide_viewport = True
    names = {node.get("name") for node in export(use_visible=True).doc["nodes"]}
    assert names - {None} == {"cube", "hill"}
