"""Animation pointers, visibility and splats, and what glTF says of lights, cameras and weights."""

import sys
import types

import bpy
import numpy as np
import pytest

import looking
from glb import Glb
from meshopt_gltf.blender import compat
from meshopt_gltf.formats import gltf
from packing import Packed
from support import ASSETS, TRIANGLE, one_mesh, z_up

VISIBILITY, LIGHTS, SPLATS = "KHR_node_visibility", "KHR_lights_punctual", "KHR_gaussian_splatting"
PBR, IMAGE = "/materials/0/pbrMetallicRoughness", ASSETS / "images/quadrants.png"


def animate(glb, tracks, name="Clip", interpolation="LINEAR"):
    """`tracks` has two keys, a second apart, for each pointer."""
    glb.clip(name, [0, 1], {(0, p): values for p, values in tracks.items()}, interpolation)
    for channel in glb.doc["animations"][-1]["channels"]:
        pointer = {"KHR_animation_pointer": {"pointer": channel["target"]["path"]}}
        channel["target"] = {"path": "pointer", "extensions": pointer}
    glb.use("KHR_animation_pointer")
    return glb


def painted(textured=False, **fields):
    glb = one_mesh({"TEXCOORD_0": TRIANGLE[:, :2]}, material=0)
    base = {"index": glb.texture("Paint", IMAGE.read_bytes())} if textured else None
    glb.material("Paint", (0.1, 0.2, 0.3), base, **fields)
    return glb


def inputs(kind="BSDF_PRINCIPLED"):
    return next(n for n in bpy.data.materials["Paint"].node_tree.nodes if n.type == kind).inputs


def lit(glb, **fields):
    light = {"type": "spot", "spot": {"innerConeAngle": 0.2, "outerConeAngle": 0.4}}
    glb.doc["extensions"] = {LIGHTS: {"lights": [light]}}
    return glb.node("Spot", extensions={LIGHTS: {"light": 0}}, **fields)


def exported(tmp_path):
    bpy.ops.export_scene.meshopt_gltf(filepath=str(path := tmp_path / "out.glb"))
    bpy.ops.wm.read_homefile(use_empty=True)
    return path


@pytest.mark.parametrize(
    ("pointer", "keys", "socket", "expected"),
    [
        ("pbrMetallicRoughness/roughnessFactor", [1, 0], "Roughness", 0.5),
        ("pbrMetallicRoughness/baseColorFactor", np.eye(4)[:2], "Base Color", (0.5, 0.5, 0, 1)),
        ("emissiveFactor", [[0, 0, 0], [1, 1, 0]], "Emission Color", (0.5, 0.5, 0, 1)),
        (
            "extensions/KHR_materials_emissive_strength/emissiveStrength",
            [0, 8],
            "Emission Strength",
            4,
        ),
        ("extensions/KHR_materials_specular/specularFactor", [0, 1], "Specular IOR Level", 0.25),
        (
            "extensions/KHR_materials_transmission/transmissionFactor",
            [0, 1],
            "Transmission Weight",
            0.5,
        ),
        ("extensions/KHR_materials_ior/ior", [1, 2], "IOR", 1.5),
    ],
)
def test_a_pointer_drives_a_material(load, pointer, keys, socket, expected):
    assert "Not imported" not in load(animate(painted(), {f"/materials/0/{pointer}": keys}))
    looking.go_to(0.5)
    np.testing.assert_allclose(inputs()[socket].default_value, expected, atol=1e-5)


def test_a_mask_follows_its_cutoff(load):
    load(animate(painted(alphaMode="MASK"), {"/materials/0/alphaCutoff": [0, 2]}))
    for seconds, alpha in ((0.25, 1), (0.75, 0)):
        looking.go_to(seconds)
        assert inputs()["Alpha"].default_value == alpha
    assert inputs()["Base Color"].default_value[:3] == pytest.approx((0.1, 0.2, 0.3))


def test_an_unlit_mask_does_too(load):
    glb = painted(alphaMode="MASK", extensions={"KHR_materials_unlit": {}})
    load(animate(glb, {"/materials/0/alphaCutoff": [0, 2]}))
    nodes = bpy.data.materials["Paint"].node_tree.nodes
    (share,) = (n.inputs[0] for n in nodes if n.type == "MIX_SHADER" and not n.inputs[0].is_linked)
    for seconds, alpha in ((0.25, 1), (0.75, 0)):
        looking.go_to(seconds)
        assert share.default_value == alpha


def test_an_animated_texture_transform_passes_through_the_still_one(load):
    glb, path = painted(True), f"{PBR}/baseColorTexture/extensions/KHR_texture_transform"
    animate(glb, {f"{path}/rotation": [0, 2], f"{path}/scale": [[1, 1], [3, 5]]})
    load(animate(glb, {f"{path}/offset": [[0, 0], [1, 1]]}, "Other"))
    looking.go_to(0.5)
    found = [inputs("MAPPING")[n].default_value[:] for n in (1, 2, 3)]
    bpy.ops.wm.read_homefile(use_empty=True)
    still = {"KHR_texture_transform": {"rotation": 1, "scale": [2, 3]}}
    glb.doc["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]["extensions"] = still
    del glb.doc["animations"]
    load(glb)
    np.testing.assert_allclose(
        found, [inputs("MAPPING")[n].default_value for n in (1, 2, 3)], atol=1e-3
    )


def test_switching_clips_reaches_materials_and_puts_back_what_is_not_animated(load):
    glb = animate(painted(), {f"{PBR}/metallicFactor": [1, 1]}, "Shine")
    load(animate(glb, {f"{PBR}/roughnessFactor": [0.25, 0.25]}, "Smooth"))
    bpy.ops.object.meshopt_gltf_clip(clip="Smooth")
    looking.go_to(0.5)
    assert [inputs()[name].default_value for name in ("Metallic", "Roughness")] == [0, 0.25]


def test_pointers_drive_nodes_morphs_cameras_and_lights(load):
    glb = one_mesh(targets=[{"POSITION": 0}] * 2)
    glb.doc["meshes"][0]["weights"] = [0.75, 0]
    lens = {"type": "perspective", "perspective": {"yfov": 1, "znear": 0.1}}
    glb.node("Eye", camera=glb.add("cameras", lens))
    lit(glb)
    light = f"/extensions/{LIGHTS}/lights/0"
    tracks = {
        "/nodes/0/translation": [[0, 0, 0], [2, 4, 6]],
        "/nodes/0/weights/1": [0, 1],
        "/cameras/0/perspective/yfov": [0.2, 1.8],
        f"{light}/intensity": [0, 2],
        f"{light}/spot/outerConeAngle": [0.4, 1.2],
        f"{light}/extras/flicker": [1, 2],
    }
    assert f"animation of {light}/extras/flicker" in load(animate(glb, tracks), lighting_mode="RAW")
    looking.go_to(0.5)
    thing, eye, spot = (bpy.data.objects[name] for name in ("Thing", "Eye", "Spot"))
    np.testing.assert_allclose(thing.location, z_up([1, 2, 3]))
    assert [key.value for key in thing.data.shape_keys.key_blocks[1:]] == [0.75, 0.5]
    found = (eye.data.angle_y, spot.data.energy, spot.data.spot_size, spot.data.spot_blend)
    assert found == pytest.approx((1, 1, 1.6, 0.75), abs=1e-3)


def test_visibility_is_inherited_animated_and_exported(load, tmp_path):
    glb = one_mesh()
    parent = glb.node("Parent", extensions={VISIBILITY: {"visible": False}})
    glb.node("Child", parent, mesh=0, extensions={VISIBILITY: {"visible": True}})
    load(glb)
    load(exported(tmp_path))
    assert (bpy.data.objects["Child"].hide_render, looking.drawn_triangles()) == (True, 1)
    bpy.ops.wm.read_homefile(use_empty=True)
    pointer = f"/nodes/{parent}/extensions/{VISIBILITY}/visible"
    load(animate(glb, {pointer: np.array([0, 1], "u1")}, interpolation="STEP"))
    for seconds, triangles in ((0.9, 1), (1, 2), (0, 1)):
        looking.go_to(seconds)
        assert looking.drawn_triangles() == triangles


def splats():
    random, glb = np.random.RandomState(0), Glb()
    values = {"ROTATION": np.eye(4), "SCALE": random.rand(4, 3), "OPACITY": random.rand(4)}
    for degree in range(4):
        values |= {
            f"SH_DEGREE_{degree}_COEF_{n}": random.randn(4, 3) for n in range(2 * degree + 1)
        }
    arrays = {f"{SPLATS}:{name}": rows for name, rows in values.items()}
    extension = {SPLATS: {"kernel": "ellipse", "colorSpace": "lin_rec709_display"}}
    arrays["POSITION"] = random.rand(4, 3)
    glb.node("Splats", mesh=glb.mesh("Splats", arrays, mode=0, extensions=extension))
    glb.use(SPLATS)
    return glb, values


def test_splats_keep_every_attribute_and_have_a_colour(load):
    glb, values = splats()
    assert "Not imported" not in load(glb)
    own = bpy.data.objects["Splats"].data.attributes
    assert {"rotation", "scale", "radiance:base", "radiance:sh_14"} <= set(own.keys())
    diffuse = (values["SH_DEGREE_0_COEF_0"] * 0.282095 + 0.5).clip(0, 1)
    np.testing.assert_allclose([c.color[:3] for c in own["Color"].data], diffuse, atol=1e-5)


@pytest.mark.skipif(not compat.GAUSSIAN_SPLATS, reason="this Blender has none")
def test_splats_are_as_the_stock_importer_makes_them(load, tmp_path):
    from meshopt_gltf.blender.data.attributes import read

    load(splats()[0])
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "model.glb"))
    ours, theirs = (bpy.data.objects[name].data for name in ("Splats", "Splats.001"))
    assert ours.type == theirs.type
    for attribute in (a for a in theirs.attributes if not a.name.startswith(".")):
        np.testing.assert_allclose(
            read(ours.attributes[attribute.name]), read(attribute), atol=1e-5
        )


def test_splats_are_exported_as_they_came(load, tmp_path):
    def rows(path):
        attributes = next(iter(gltf.read(path).users())).load().attributes
        table = np.hstack([attributes[n].values() for n in sorted(attributes) if n != "Color"])
        return table[table[:, 0].argsort()]

    load(splats()[0])
    path = exported(tmp_path)
    np.testing.assert_allclose(rows(path), rows(tmp_path / "model.glb"), atol=1e-5)
    extension = Glb.read(path).doc["meshes"][0]["primitives"][0]["extensions"][SPLATS]
    assert extension["colorSpace"] == "lin_rec709_display"


def test_animated_properties_go_back_out(load, tmp_path):
    tracks = {f"/nodes/0/extensions/{VISIBILITY}/visible": [0, 1], f"{PBR}/metallicFactor": [1, 0]}
    load(animate(painted(), tracks))
    written = Packed(exported(tmp_path)).pointers()
    assert {pointer: rows.ravel().tolist() for pointer, (_, rows) in written.items()} == tracks


def test_credits_are_kept_and_exported(load, tmp_path):
    glb = one_mesh()
    glb.doc["extras"], glb.doc["asset"]["extras"] = {"note": 1}, {"license": "CC0"}
    for notice in ("© A", "© B"):
        glb.doc["asset"]["copyright"] = notice
        load(glb)
    assert all(word in bpy.data.texts[0].as_string() for word in ("© A", "CC0", "note"))
    doc = Glb.read(exported(tmp_path)).doc
    found = (doc["asset"]["copyright"], doc["asset"]["extras"], doc["extras"])
    assert found == ("© A; © B", {"license": "CC0"}, {"note": 1})


@pytest.mark.parametrize("instancing", ["OBJECTS", "GEOMETRY_NODES"])
def test_integer_instance_attributes_stay_exact(load, tmp_path, instancing):
    glb, ids = Glb(), [7, 2**24 + 1, 2**31 - 1]
    mesh = glb.mesh("Bud", {"POSITION": TRIANGLE})
    glb.instanced("Bed", mesh, {"TRANSLATION": TRIANGLE, "_ID": np.array(ids, "u4")})
    load(glb, instancing=instancing)
    load(exported(tmp_path), instancing="OBJECTS")
    assert sorted(obj["_ID"] for obj in bpy.data.objects if "_ID" in obj) == ids


def test_morph_weights_go_beyond_ten(load):
    glb = one_mesh(targets=[{"POSITION": 0}])
    glb.clip("Grow", [0, 1], {(0, "weights"): [0, 100]})
    load(glb)
    looking.go_to(0.5)
    assert looking.world_positions(bpy.data.objects["Thing"]).max() == pytest.approx(51)


@pytest.mark.parametrize("scale", [(1, 2, 5), (1, 2, -5)])
def test_scale_turns_a_spot_light_and_leaves_its_cone(load, scale):
    glb = one_mesh()
    lit(glb, parent=glb.node("Stretch", scale=scale), rotation=[np.sin(0.3), 0, 0, np.cos(0.3)])
    load(glb)
    axes = np.array(bpy.data.objects["Spot"].matrix_world)[:3, :3]
    direction = z_up(np.array([0, np.sin(0.6), -np.cos(0.6)]) * scale)
    np.testing.assert_allclose(axes.T @ axes, np.eye(3), atol=1e-5)
    np.testing.assert_allclose(-axes[:, 2], direction / np.linalg.norm(direction), atol=1e-5)


def test_an_animated_scale_leaves_a_cone_too(load):
    glb = one_mesh()
    glb.clip("Squash", [0, 1], {(lit(glb), "scale"): [[1, 1, 1], [1, 5, 9]]})
    load(glb)
    looking.go_to(0.5)
    np.testing.assert_allclose(bpy.data.objects["Spot"].matrix_world.to_scale(), 1, atol=1e-5)


@pytest.mark.parametrize(("xmag", "ymag"), [(1, 3), (3, 2), (5, 1)])
def test_an_orthographic_camera_just_frames_its_extent(load, xmag, ymag):
    glb, lens = one_mesh(), {"xmag": xmag, "ymag": ymag, "znear": 0, "zfar": 9}
    glb.node("Eye", camera=glb.add("cameras", {"type": "orthographic", "orthographic": lens}))
    load(glb)
    frame = bpy.data.cameras[0].view_frame(scene=bpy.context.scene)
    assert (np.max(frame, axis=0)[:2] / (xmag, ymag)).min() == pytest.approx(1)


def test_many_small_clips_take_only_their_own_keys_and_still_switch_cleanly(load):
    glb = one_mesh({"JOINTS_0": np.zeros((3, 4), "u2"), "WEIGHTS_0": np.eye(4)[[0, 0, 0]]})
    root = glb.node("Root")
    joints = [glb.node(f"Bone{n}", root, translation=[n, 1, 0]) for n in range(60)]
    glb.doc["nodes"][0]["skin"] = glb.add("skins", {"joints": [root, *joints]})
    for n, joint in enumerate(joints):
        glb.clip(f"Clip{n}", [0, 1], {(joint, "translation"): np.eye(3)[:2]})
    load(glb, bone_shapes=True)
    rig = bpy.data.objects["Armature"]
    assert sum(len(compat.curves_of(action)) for action in bpy.data.actions) == 3 * 60
    top_down = [track.name for track in reversed(rig.animation_data.nla_tracks)]
    assert top_down == [f"Clip{n}" for n in range(60)]
    looking.go_to(0.5)
    bpy.ops.object.meshopt_gltf_clip(clip="Clip1")
    looking.go_to(0.5)
    np.testing.assert_allclose(rig.pose.bones["Bone0"].head, z_up([0, 1, 0]), atol=1e-5)
    assert rig.pose.bones["Bone0"].custom_shape


def test_images_may_stay_outside_and_objects_get_a_collection(load, tmp_path):
    glb = painted(True)
    glb.doc["images"] = [{"uri": "paint.png"}]
    (tmp_path / "paint.png").write_bytes(IMAGE.read_bytes())
    load(glb, pack_images=False, as_collection=True)
    assert [(i.packed_file, i.filepath) for i in bpy.data.images] == [
        (None, str(tmp_path / "paint.png"))
    ]
    assert bpy.context.scene.collection.children["model"].objects.keys() == ["Thing"]


def test_the_hooks_of_other_add_ons_never_see_the_stand_in(load, tmp_path, monkeypatch):
    seen, other = [], types.ModuleType("other")
    other.glTF2ImportUserExtension = lambda: seen.append(True)
    monkeypatch.setitem(sys.modules, "other", other)
    addon = bpy.context.preferences.addons.new()
    addon.module = "other"
    try:
        load(painted(True))
        assert not seen
        bpy.ops.import_scene.gltf(filepath=str(tmp_path / "model.glb"))
        assert seen
    finally:
        bpy.context.preferences.addons.remove(addon)
