"""Shape keys, modifiers and simulations become morph targets, or the export is refused."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix

import authoring
from authoring import bend, cube, key, rig, shape_key, skinned
from support import reported

CLOSE = 0.015


def grid(side=4):
    return authoring.primitive("grid", x_subdivisions=side, y_subdivisions=side)


def normal_miss(pose):
    """The widest angle in degrees between a corner's normal and the nearest of Blender's there."""
    mesh = bpy.context.object.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    places = np.array([mesh.vertices[loop.vertex_index].co for loop in mesh.loops])
    is_there = np.linalg.norm(pose["places"][:, None] - places, axis=2) < 0.02
    cosines = pose["normals"] @ np.array([normal.vector for normal in mesh.corner_normals]).T
    return np.degrees(np.arccos(np.where(is_there, cosines, -1).max(axis=1).min().clip(max=1)))


def test_a_shape_key_keeps_to_its_vertex_group_and_its_slider(export, miss):
    block = shape_key(obj := cube())
    obj.vertex_groups.new(name="Half").add([1, 3], 0.5, "REPLACE")
    key(block, "value", {0: 0, 12: 1})
    block.vertex_group, block.slider_max = "Half", 0.6
    assert miss(0, 5, 9, 12) < CLOSE
    assert export().doc["meshes"][0]["extras"] == {"targetNames": [block.name]}


@pytest.mark.parametrize("kind", ["MIRROR", "SUBSURF", "SOLIDIFY", "TRIANGULATE", "BEVEL"])
def test_shape_keys_pass_through_modifiers(miss, kind):
    (obj := cube()).data.transform(Matrix.Translation((2, 0, 0)))
    obj.modifiers.new(kind, kind)
    key(shape_key(obj, (0.5, 0, 1)), "value", {0: 0, 12: 1})
    assert miss(0, 6, 12) < CLOSE


@pytest.mark.parametrize("smooth", [False, True])
def test_a_morph_has_the_normals_that_blender_shows(export, viewer, smooth):
    (obj := grid()).data.polygons.foreach_set("use_smooth", [smooth] * 16)
    block = shape_key(obj, where=lambda co: abs(co.x) < 0.1)
    for point in block.data:  # which turns the sheet nearly upside down
        point.co.rotate(Matrix.Rotation(2.8, 3, "X"))
    block.value = 1
    assert normal_miss(viewer.poses(export().path)[0]) < 2


def test_absolute_shape_keys_keep_their_names(export, miss):
    obj = cube()
    names = [shape_key(obj, by).name for by in ((0, 0, 1), (2, 0, 0))]
    obj.data.shape_keys.use_relative = False
    key(obj.data.shape_keys, "eval_time", {0: 0, 12: 20})
    assert export().doc["meshes"][0]["extras"] == {"targetNames": names}
    assert miss(0, 4, 8, 12) < CLOSE


def test_a_wave_is_baked_with_its_normals(export, viewer, miss):
    grid(8).modifiers.new("Wave", "WAVE")
    bpy.ops.object.shade_smooth()
    assert miss(1, 7, 24) < CLOSE
    assert normal_miss(viewer.poses(export().path, [1])[0]) < 8


def test_a_bend_takes_far_fewer_targets_than_frames(export, miss):
    key(grid().modifiers.new("Bend", "SIMPLE_DEFORM"), "angle", {0: 0, 100: 1.5})
    assert len(export().primitives[0]["targets"]) < 10
    assert miss(10, 50, 100) < CLOSE


def test_cloth(miss):
    (obj := grid()).vertex_groups.new(name="Pins").add([0, 4], 1, "REPLACE")
    obj.modifiers.new("Cloth", "CLOTH").settings.vertex_group_mass = "Pins"
    assert miss(*range(1, 16)) < CLOSE
    assert obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices[-1].co.z < -0.3


@pytest.mark.parametrize("parent_type", ["LATTICE", "ARMATURE"])
def test_a_parent_that_deforms(miss, parent_type):
    if parent_type == "LATTICE":
        parent, obj = authoring.added("cage", bpy.data.lattices.new("cage")), cube(size=0.8)
        key(parent.data.points[0], "co_deform", {0: (-0.5, -0.5, -0.5), 12: (-2, -1, 0)})
    else:
        (obj := skinned(parent := rig())).modifiers.clear()
        bend(parent)
    obj.parent = parent
    obj.parent_type = parent_type
    assert miss(0, 6, 12) < CLOSE


def test_a_plain_skin_gets_no_targets_and_any_other_gets_corrections(export, miss):
    body = skinned(armature := rig())
    bend(armature)
    assert "targets" not in export().primitives[0]
    body.modifiers[0].use_deform_preserve_volume = True
    assert {"JOINTS_0"} < export().primitives[0]["attributes"].keys()
    assert miss(0, 6, 12) < CLOSE


def test_a_skin_that_cannot_be_baked_stays_a_plain_skin_under_freeze(export):
    body = skinned(armature := rig())
    bend(armature)
    body.modifiers.new("Fewer", "DECIMATE").ratio = 0.5
    packed = export(moving_geometry="FREEZE")
    assert packed.moved() == {"rigAction": {"b1"}}
    assert "JOINTS_0" in packed.primitives[0]["attributes"]


@pytest.mark.parametrize("choice", [{"moving_geometry": "BAKE_OR_FREEZE"}, {"animation": "NONE"}])
def test_a_skin_whose_faces_change_with_the_pose_is_refused_or_frozen(export, miss, choice):
    body = skinned(armature := rig())
    bend(armature)
    key(shape_key(body, (0.3, 0, 0)), "value", {0: 0, 12: 1})
    body.modifiers.new("Fewer", "DECIMATE").ratio = 0.5
    bpy.context.scene.frame_set(9)
    with pytest.raises(RuntimeError, match=r"body cannot be animated.*current frame.*plain skin"):
        export()
    assert miss(9, **choice) < CLOSE


def test_a_skin_gets_as_many_corrections_as_it_needs(export, miss):
    body = skinned(armature := rig(6))
    body.modifiers[0].use_deform_preserve_volume = True
    turns = np.random.RandomState(0).normal((1, 0, 0, 0), 0.2, (6, 70, 4))
    for posed, series in zip(armature.pose.bones, turns, strict=True):
        key(posed, "rotation_quaternion", dict(enumerate(series)))
    assert len(export().primitives[0]["targets"]) > 48
    assert miss(3, 40, 69) < 3 * CLOSE


def test_keys_on_the_vertices_themselves(miss):
    key(cube().data.vertices[0], "co", {0: (-1, -1, -1), 12: (-3, -1, -1)})
    assert miss(0, 5, 12) < CLOSE


def test_a_rig_that_geometry_nodes_instance(miss):
    body = skinned(armature := rig())
    bend(armature)
    authoring.scatter(authoring.primitive("plane", size=6), body)
    assert miss(0, 6, 12) < CLOSE


def test_a_modifier_that_keeps_still_is_not_baked(export):
    (obj := cube()).modifiers.new("Smooth", "SUBSURF")
    key(obj, "location", {0: (0, 0, 0), 12: (1, 0, 0)})
    assert "targets" not in export().primitives[0]


@pytest.mark.parametrize("carrier", ["the object", "an empty"])
def test_a_cutter_that_moves_with_its_object_changes_nothing(export, miss, carrier):
    obj, cutter = cube(), cube("cutter", size=1, location=(1, 1, 1))
    obj.modifiers.new("Cut", "BOOLEAN").object = cutter
    cutter.parent = obj
    if carrier == "an empty":
        cutter.parent = obj.parent = authoring.added("carrier")
    key(cutter.parent, "rotation_euler", {0: (0, 0, 0), 9: (1, 2, 3)})
    assert miss(0, 4, 9) < CLOSE
    key(cutter, "location", {0: (1, 1, 1), 9: (5, 1, 1)})
    with pytest.raises(RuntimeError, match="cube cannot be animated"):
        export()


@pytest.fixture(params=["empty at first", "whole at first", "shape keys", "curve"])
def unbakeable(request, blender):
    if request.param == "curve":
        (obj := authoring.path()).data.bevel_depth = 0.1
        key(obj.data, "bevel_factor_end", {0: 0.2, 12: 1})
    elif request.param == "shape keys":
        (obj := grid()).data.transform(Matrix.Translation((1, 0, 0)))
        obj.modifiers.new("Mirror", "MIRROR")
        shape_key(obj, (1, 0, 0), lambda _: True).value = 1
    else:
        build = (obj := grid()).modifiers.new("Build", "BUILD")
        build.use_reverse = request.param == "whole at first"
        cube(location=(5, 0, 0))
    obj.name = "Ivy"


def test_a_changing_topology_is_refused_by_name(unbakeable, export, tmp_path):
    with pytest.raises(RuntimeError, match=r"Ivy cannot be animated.*Bake or Freeze"):
        export()
    assert not list(tmp_path.iterdir())
    assert (bpy.context.scene.frame_current, len(bpy.data.scenes)) == (1, 1)


@pytest.mark.parametrize(
    "choice",
    [{"moving_geometry": "BAKE_OR_FREEZE"}, {"moving_geometry": "FREEZE"}, {"animation": "NONE"}],
)
def test_the_current_frame_can_be_chosen_instead(unbakeable, miss, choice):
    bpy.context.scene.frame_set(20)
    assert miss(20, **choice) < CLOSE


def test_what_is_frozen_is_named(unbakeable, export, capfd):
    export(moving_geometry="BAKE_OR_FREEZE")
    assert "at the current frame: Ivy" in reported(capfd)


def test_hair_curves_are_lines(export):
    (hair := bpy.data.hair_curves.new("Hair")).add_curves([3, 2])
    hair.attributes["position"].data.foreach_set("vector", np.arange(15, dtype="f4"))
    authoring.added("Hair", hair)
    packed = export()
    (primitive,) = packed.primitives
    assert (primitive["mode"], len(packed.values(primitive["indices"]))) == (1, 6)


def test_one_mesh_on_two_rigs_with_different_bones(miss):
    body = skinned(short := rig(2))
    (tall := rig(3, "tall")).location.x = 4
    bend(short), bend(tall, 0)
    bpy.context.scene.collection.objects.link(twin := body.copy())
    twin.parent = twin.modifiers[0].object = tall
    assert miss(0, 6, 12) < CLOSE


def test_a_vertex_with_almost_no_weight_stays_behind(miss):
    body = skinned(armature := rig())
    bend(armature, 0)
    for group in body.vertex_groups:
        group.add([16, 17], 1e-5, "REPLACE")
    assert miss(6, 12) < CLOSE


def test_a_skin_that_keys_switch_on(miss):
    body = skinned(armature := rig())
    bend(armature)
    key(body.modifiers[0], "show_viewport", {0: False, 8: True})
    bpy.context.scene.frame_set(1)
    assert miss(5, 12) < CLOSE


def test_a_fifth_weight_is_kept_until_it_would_show_in_three_js(export, miss):
    body = skinned(armature := rig(6))
    for group in body.vertex_groups:
        group.add(range(len(body.data.vertices)), 0.3, "ADD")
    assert "JOINTS_1" in export().primitives[0]["attributes"]
    for bone in range(3):
        bend(armature, bone)
    assert "JOINTS_1" not in export().primitives[0]["attributes"]
    assert miss(0, 6, 12) < 3 * CLOSE


@pytest.mark.parametrize("children", ["NONE", "INTERPOLATED"])
@pytest.mark.parametrize("is_instanced", [False, True])
def test_particle_hair_is_lines_that_follow_their_emitter(export, reload, children, is_instanced):
    (emitter := grid(1)).location.x = 5
    key(shape_key(emitter, where=lambda co: co.x > 0), "value", {0: 0, 12: 1})
    settings = emitter.modifiers.new("Fur", "PARTICLE_SYSTEM").particle_system.settings
    settings.type, settings.count, settings.hair_length = "HAIR", 3, 2
    settings.child_type, settings.child_percent = children, 2
    bpy.context.scene.frame_set(12)
    evaluated = emitter.evaluated_get(bpy.context.evaluated_depsgraph_get())
    system, shown = evaluated.particle_systems[0], range(3) if children == "NONE" else range(3, 9)
    points = [system.co_hair(evaluated, particle_no=n, step=k) for n in shown for k in range(5)]
    bpy.context.scene.frame_set(1)
    if is_instanced:
        authoring.instance_of(emitter)
    reload(export().path)
    bpy.context.scene.frame_set(12)
    (hair,) = (o for o in bpy.data.objects if o.type == "MESH" and not o.data.polygons)
    hair = hair.evaluated_get(bpy.context.evaluated_depsgraph_get())
    found = np.array([hair.matrix_world @ vertex.co for vertex in hair.data.vertices])
    assert len(hair.data.edges) == 4 * len(shown)
    assert np.linalg.norm(found[:, None] - np.array(points), axis=2).min(axis=0).max() < CLOSE


def test_particle_hair_on_what_geometry_nodes_instance(export, reload):
    (emitter := grid(1)).location.x = 50
    settings = emitter.modifiers.new("Fur", "PARTICLE_SYSTEM").particle_system.settings
    settings.type, settings.count, settings.hair_length = "HAIR", 3, 2
    authoring.scatter(authoring.primitive("plane", size=6), emitter)
    evaluated = emitter.evaluated_get(bpy.context.evaluated_depsgraph_get())
    tips = [
        evaluated.particle_systems[0].co_hair(evaluated, particle_no=n, step=4) for n in range(3)
    ]
    shown = [np.add(tip, (x - 50, y, 0)) for tip in tips for x in (-3, 3) for y in (-3, 3)]
    reload(export().path)
    found = [
        each.matrix_world @ vertex.co
        for each in bpy.context.evaluated_depsgraph_get().object_instances
        if each.object.type == "MESH" and not each.object.data.polygons
        for vertex in each.object.data.vertices
    ]
    assert np.linalg.norm(np.array(found)[:, None] - shown, axis=2).min(axis=0).max() < CLOSE


def scroll_uvs(obj):
    key(obj.modifiers.new("Scroll", "UV_WARP"), "offset", {0: (0, 0), 12: (1, 0)})


def after_half_a_second(tree):
    later = tree.nodes.new("ShaderNodeMath")
    later.operation = "GREATER_THAN"
    tree.links.new(tree.nodes.new("GeometryNodeInputSceneTime").outputs[0], later.inputs[0])
    return later.outputs[0]


@pytest.fixture(params=["attribute UVMap", "materials"])
def restyled(request, blender):
    """The part that a modifier animates on a textured sheet, which also waves."""
    tree, shader = authoring.painted(obj := grid())
    (image := tree.nodes.new("ShaderNodeTexImage")).image = bpy.data.images.new("belt", 4, 4)
    tree.links.new(image.outputs[0], shader.inputs["Base Color"])
    obj.modifiers.new("Wave", "WAVE")
    if request.param == "materials":
        tree, given, result = authoring.geometry_nodes(obj)
        node = tree.nodes.new("GeometryNodeSetMaterial")
        node.inputs["Material"].default_value = bpy.data.materials.new("burnt")
        tree.links.new(after_half_a_second(tree), node.inputs["Selection"])
        tree.links.new(given, node.inputs[0])
        tree.links.new(node.outputs[0], result)
    else:
        scroll_uvs(obj)
    return request.param


def test_looks_that_a_modifier_animates_are_refused_or_kept_still(restyled, export, miss, capfd):
    with pytest.raises(RuntimeError, match=rf"grid cannot be animated.*{restyled}.*Bake or Freeze"):
        export()
    assert miss(1, 20, moving_geometry="BAKE_OR_FREEZE") < CLOSE
    assert f"at the current frame: grid ({restyled})" in reported(capfd)


def test_uvs_that_move_where_nothing_shows_them_are_a_warning(export, capfd):
    scroll_uvs(grid())
    export()
    assert "at the current frame: grid (attribute UVMap)" in reported(capfd)


@pytest.mark.parametrize("pose", ["twisted", "mirrored"])
def test_a_skin_that_would_collapse_is_baked_without_it(export, miss, capfd, pose):
    body = skinned(armature := rig())
    (bone := armature.pose.bones[1]).rotation_mode = "XYZ"
    if pose == "twisted":
        body.modifiers[0].use_deform_preserve_volume = True
        key(bone, "rotation_euler", {0: (0, 0, 0), 12: (0, 3.14, 0)})
    else:
        bend(armature, 0)
        bone.scale.x = -1
        body.modifiers.new("Thick", "SOLIDIFY").thickness = 0.3
    assert miss(0, 6, 11, 12) < CLOSE
    assert "Baked with no skin, as glTF's would collapse: body" in reported(capfd)


def test_shape_keys_go_through_a_subdivision_that_the_scene_simplifies(miss):
    (obj := cube()).modifiers.new("Smooth", "SUBSURF").levels = 3
    key(shape_key(obj), "value", {0: 0, 12: 1})
    bpy.context.scene.render.use_simplify, bpy.context.scene.render.simplify_subdivision = True, 1
    assert miss(0, 12) < CLOSE


@pytest.mark.parametrize("by", ["faces", "particles"])
def test_a_hidden_instancer_gives_only_its_instances(miss, by):
    prototype, obj = cube(size=0.2), authoring.primitive("plane", size=4)
    if by == "faces":
        prototype.parent, obj.instance_type = obj, "FACES"
    else:
        settings = obj.modifiers.new("Grass", "PARTICLE_SYSTEM").particle_system.settings
        settings.type, settings.count, settings.render_type = "HAIR", 3, "OBJECT"
        settings.instance_object = prototype
    obj.show_instancer_for_viewport = obj.show_instancer_for_render = False
    assert miss(1) < CLOSE


def test_halo_particles_are_a_warning(export, capfd):
    grid().modifiers.new("Dust", "PARTICLE_SYSTEM")
    bpy.context.scene.frame_end = 2
    export()
    assert "the halo particles of grid" in reported(capfd)
