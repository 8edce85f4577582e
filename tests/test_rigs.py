"""Skins, morphs and animation, against the specification's formulas."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix, Quaternion

import looking
from glb import Glb
from meshopt_gltf.blender.switching import stashed_clips
from shapes import rotations, unit
from support import ASSETS, TRIANGLE, one_mesh, z_up


def local(translation, rotation, scale):
    return np.array(Matrix.LocRotScale(translation, Quaternion(np.roll(rotation, 1)), scale))


def worlds(parents, transforms):
    found = []
    for parent, transform in zip(parents, transforms, strict=True):
        found.append((np.eye(4) if parent is None else found[parent]) @ local(*transform))
    return np.array(found)


@pytest.mark.parametrize("kind", ["rigid", "scaled", "stretched", "mirrored", "unrelated binds"])
@pytest.mark.parametrize("seed", range(4))
def test_random_rigs_deform_as_specified(load, kind, seed):
    """Two skins with two joint sets each on one skeleton, and an object on a bone."""
    rng, glb, count = np.random.RandomState(seed), Glb(), 7

    def transforms():
        scales = {"rigid": np.ones((count, 1)), "stretched": rng.uniform(0.5, 2, (count, 3))}
        scale = scales.get(kind, rng.uniform(0.5, 2, (count, 1))) * np.ones(3)
        scale[2] *= (-1, 1, 1) if kind == "mirrored" else 1
        return list(
            zip(rng.normal(size=(count, 3)), unit(rng.normal(size=(count, 4))), scale, strict=True)
        )

    parents, rest, pose = (
        [None] + [rng.randint(n) for n in range(1, count)],
        transforms(),
        transforms(),
    )
    paths = ("translation", "rotation", "scale")
    for n in range(count):
        glb.node(
            f"Joint {n}",
            parents[n],
            **{p: part.tolist() for p, part in zip(paths, rest[n], strict=True)},
        )
    expected = {}
    for name, joints in (("First", [0, 2, 3, 6]), ("Second", [5, 3, 1, 6])):
        space = local(rng.normal(size=3), (0, 0, 0, 1), [rng.uniform(1e-4, 1e-3)] * 3)
        bound = worlds(parents, transforms() if kind == "unrelated binds" else rest)
        inverse_binds = np.linalg.inv(bound[joints]) @ space
        positions, chosen = rng.uniform(0, 2000, (30, 3)), rng.randint(4, size=(30, 8)).astype("u1")
        weights = rng.dirichlet(np.ones(8), 30)
        arrays = {"POSITION": positions, "JOINTS_0": chosen[:, :4], "JOINTS_1": chosen[:, 4:]}
        arrays |= {"WEIGHTS_0": weights[:, :4], "WEIGHTS_1": weights[:, 4:]}
        glb.node(
            name,
            mesh=glb.mesh(name, arrays),
            skin=glb.skin(joints, inverse_binds),
            translation=[9, 9, 9],
        )
        matrices = (worlds(parents, pose)[joints] @ inverse_binds)[chosen]
        expected[name] = np.einsum(
            "vj,vjab,vb->va", weights, matrices, np.c_[positions, np.ones(30)]
        )[:, :3]
    glb.node("Prop", 3, mesh=glb.mesh("Prop", {"POSITION": TRIANGLE}), translation=[1, 2, 3])
    expected["Prop"] = (
        np.c_[TRIANGLE + np.array((1, 2, 3)), np.ones(3)] @ worlds(parents, pose)[3].T
    )[:, :3]
    tracks = {(n, p): [rest[n][k], pose[n][k]] for n in range(count) for k, p in enumerate(paths)}
    glb.clip("Pose", [0, 1], tracks)

    load(glb)
    looking.go_to(1)
    assert len(bpy.data.armatures) == 1
    for name, places in expected.items():
        found = looking.world_positions(bpy.data.objects[name])
        np.testing.assert_allclose(
            found, z_up(places), atol=2e-3 * np.abs(places).max(), err_msg=name
        )
    if kind in ("rigid", "scaled"):
        assert not any("bind" in bone.name for bone in bpy.data.armatures[0].bones)


@pytest.mark.parametrize("name", ["plain/worm", "packed/worm-kept", "packed/worm-transform"])
def test_the_rest_pose_is_where_the_model_is(load, name):
    load(ASSETS / f"{name}.glb")
    rig = bpy.data.objects["Rig"]
    ends = [(bone.head_local, bone.tail_local) for bone in rig.data.bones]
    np.testing.assert_allclose(ends, [[(0, 0, z), (0, 0, z + 1)] for z in range(3)], atol=1e-3)
    rig.data.pose_position = "REST"
    body = bpy.data.objects["Body"]
    body.data.shape_keys.animation_data_clear()
    places = looking.world_positions(body)
    np.testing.assert_allclose(
        [places.min(0), places.max(0)], [(2.7, -0.3, 0), (3.3, 0.3, 3)], atol=0.08
    )
    assert (bpy.data.objects["Hat"].parent, bpy.data.objects["Hat"].parent_bone) == (rig, "Head")


def figure(hip=(), hat_joint=None):
    """Hip, Head and Crown bind at heights 1, 2 and 3, but the nodes are posed."""
    glb = Glb()
    joints = [glb.node("Hip", translation=[0, 1, 0], **dict(hip))]
    joints.append(glb.node("Head", 0, translation=[0, 1, 0], rotation=[0.5, 0, 0, 0.75**0.5]))
    joints.append(glb.node("Crown", 1, translation=[0, 1, 0]))
    arrays = {"POSITION": TRIANGLE * 1000, "JOINTS_0": np.zeros((3, 4), "u1")}
    mesh = glb.mesh("Skin", arrays | {"WEIGHTS_0": np.eye(4)[[0, 0, 0]]})
    for used in ([hat_joint], [0, 1]) if hat_joint else (joints,):
        binds = [local((0, -1 - joint, 0), (0, 0, 0, 1), [0.001] * 3) for joint in used]
        glb.node("Skin", mesh=mesh, skin=glb.skin(used, binds))
    return glb


def assert_rests_upright():
    for bone in bpy.data.armatures[0].bones:
        height = 1 + ["Hip", "Head", "Crown"].index(bone.name)
        np.testing.assert_allclose(bone.head_local, (0, 0, height), atol=1e-4)
    for mesh in bpy.data.meshes:
        np.testing.assert_allclose(looking.positions(mesh), z_up(TRIANGLE), atol=1e-4)


@pytest.mark.parametrize("hat_joint", [1, 2])
def test_a_partial_skin_does_not_tilt_the_rest_pose(load, hat_joint):
    load(figure(hat_joint=hat_joint))
    assert_rests_upright()


@pytest.mark.parametrize("size", [0, 0.001])
def test_a_rig_that_pops_into_view_rests_at_full_size(load, size):
    glb = figure({"scale": [size] * 3})
    glb.clip("Pop", [0, 1, 2], {(0, "scale"): np.outer([size, 1.3, 1], [1, 1, 1])})
    load(glb)
    assert_rests_upright()


def test_bones_reach_for_their_children(load):
    glb = one_mesh({"JOINTS_0": np.zeros((3, 4), "u1"), "WEIGHTS_0": np.eye(4)[[0, 0, 0]]})
    arm = glb.node("Arm")
    hand = glb.node("Hand", arm, translation=[3, 0, 4])
    glb.doc["nodes"][0]["skin"] = glb.skin(
        [arm, hand], [np.eye(4), np.array(Matrix.Translation((-3, 0, -4)))]
    )
    load(glb)
    tails = [bone.tail_local for bone in bpy.data.armatures[0].bones]
    np.testing.assert_allclose(tails, [(3, -4, 0), (6, -8, 0)], atol=1e-5)


@pytest.mark.parametrize("name", ["plain/worm", "packed/worm-kept", "packed/worm-transform"])
def test_shape_keys_have_their_names_weights_and_size(load, name):
    glb = Glb.read(ASSETS / f"{name}.glb")
    del glb.doc["animations"]
    load(glb)
    basis, fat, tall = bpy.data.objects["Body"].data.shape_keys.key_blocks
    assert [(key.name, key.value) for key in (fat, tall)] == [("Fat", 0.25), ("Tall", 0)]
    moves = [(a.co - b.co).length for a, b in zip(fat.data, basis.data, strict=True)]
    assert max(moves) == pytest.approx(0.3, abs=1e-3)


def test_each_node_has_its_own_morph_weights(load):
    glb = one_mesh(targets=[{"POSITION": 0}])
    glb.node("Big", mesh=0, weights=[2])
    glb.node("Same", mesh=0)
    load(glb)
    objects = bpy.data.objects
    assert objects["Thing"].data == objects["Same"].data
    assert [looking.world_positions(objects[name]).max() for name in ("Thing", "Big")] == [1, 3]


@pytest.mark.parametrize("interpolation", ["STEP", "LINEAR", "CUBICSPLINE"])
def test_interpolation(load, interpolation):
    glb, times = one_mesh(), np.array([0.25, 1, 3])
    keys = np.random.RandomState(0).normal(size=(3, 3, 3))  # in-tangent, value, out-tangent
    values = keys.reshape(-1, 3) if interpolation == "CUBICSPLINE" else keys[:, 1]
    glb.clip("Move", times, {(0, "translation"): values}, interpolation)
    load(glb)
    for seconds in (0.4, 0.9, 1.7, 2.9):
        k = np.searchsorted(times, seconds) - 1
        span = times[k + 1] - times[k]
        t = (seconds - times[k]) / span
        (_, a, leaving), (arriving, b, _) = keys[k], keys[k + 1]
        cubic = (2 * t**3 - 3 * t**2 + 1) * a + (3 * t**2 - 2 * t**3) * b
        cubic += span * ((t**3 - 2 * t**2 + t) * leaving + (t**3 - t**2) * arriving)
        expected = {"STEP": a, "LINEAR": a + t * (b - a), "CUBICSPLINE": cubic}[interpolation]
        looking.go_to(seconds)
        np.testing.assert_allclose(bpy.data.objects["Thing"].location, z_up(expected), atol=1e-4)


def test_rotation_takes_the_short_way_at_an_even_speed(load):
    glb = one_mesh()
    keys = rotations((0, 1, 0), np.array([0, 1.5, 3])) * [[1], [-1], [1]]
    glb.clip("Turn", [0, 1, 2], {(0, "rotation"): (keys * 32767).round().astype("i2")})
    glb.doc["accessors"][-1]["normalized"] = True
    load(glb)
    for seconds in np.linspace(0, 2, 17):
        looking.go_to(seconds)
        assert bpy.data.objects["Thing"].matrix_world.to_euler().z == pytest.approx(
            1.5 * seconds, abs=0.003
        )


def test_clips_are_actions_to_switch_between(load, tmp_path):
    load(ASSETS / "packed/worm-kept.glb")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "worm.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "worm.blend"))
    rig = bpy.data.objects["Rig"]
    assert list(stashed_clips(list(bpy.data.objects))) == ["Sway", "Hop"]
    assert rig.animation_data.action.name.startswith("Sway")
    if bpy.app.version >= (4, 4):
        assert [(a.name, len(a.slots)) for a in bpy.data.actions] == [("Hop", 2), ("Sway", 2)]
    looking.go_to(0.5)
    assert abs(rig.pose.bones["Head"].tail.x) > 1

    bpy.ops.object.meshopt_gltf_clip(clip="Hop")
    looking.go_to(0.5)
    np.testing.assert_allclose(rig.pose.bones["Head"].tail, (0, 0, 4), atol=0.01)  # nothing of Sway
    assert [key.value for key in bpy.data.shape_keys[0].key_blocks[1:]] == [0.25, 0]
    with pytest.raises(RuntimeError, match="no clip named"):
        bpy.ops.object.meshopt_gltf_clip(clip="Fly")


def test_switching_clips_follows_the_selection_and_loses_no_action(load):
    for _ in range(2):
        load(ASSETS / "packed/worm-kept.glb")
    first, second = (bpy.data.objects[name].animation_data for name in ("Rig", "Rig.001"))
    first.action = mine = bpy.data.actions.new("Mine")
    bpy.ops.object.meshopt_gltf_clip(clip="Hop")
    assert (first.action, second.action.name[:3]) == (mine, "Hop")
    bpy.ops.object.select_all(action="DESELECT")
    bpy.ops.object.meshopt_gltf_clip(clip="Hop")
    assert (first.action.name[:3], mine.use_fake_user) == ("Hop", True)
    first.action, first.nla_tracks.active = mine, first.nla_tracks[0]
    first.nla_tracks[0].strips[0].select = first.use_tweak_mode = True
    with pytest.raises(RuntimeError, match="Stop tweaking"):
        bpy.ops.object.meshopt_gltf_clip(clip="Sway")


def test_the_morphs_of_instances_switch_too(load):
    glb = Glb()
    mesh = glb.mesh("Bud", {"POSITION": TRIANGLE}, targets=[{"POSITION": 0}])
    glb.instanced("Bed", mesh, {"TRANSLATION": TRIANGLE})
    for name, weight in (("Shut", 0.0), ("Open", 1.0)):
        glb.clip(name, [0, 1], {(0, "weights"): np.array([weight, weight])})
    load(glb, instancing="GEOMETRY_NODES")
    bpy.ops.object.meshopt_gltf_clip(clip="Open")
    looking.go_to(0.5)
    assert bpy.data.shape_keys[0].key_blocks[1].value == 1
