"""Colours, tiles, tangents and lights, and the animation of such properties."""

import io

import bpy
import numpy as np
import pytest
from PIL import Image

import authoring
from authoring import added, blend, cube, key, painted
from meshopt_gltf.blender.data.gltf.photometry import blackbody
from packing import Packed, pack
from support import reported

LIGHTS = "KHR_lights_punctual"
PAINT, MASK = (0.2, 0.4, 0.6, 0.8), (0.5, 0.25, 1, 0.4)


@pytest.fixture
def valid(export, viewer):
    def valid(**options):
        packed = export(**options)
        assert viewer.answer(packed.path)["errors"] == []
        return packed

    return valid


@pytest.fixture
def canvas(blender):
    """The tree and the shader of a plane that has two colour attributes."""
    obj = authoring.primitive("plane")
    for name, color in (("mask", MASK), ("paint", PAINT)):
        obj.data.color_attributes.new(name, "FLOAT_COLOR", "POINT").data.foreach_set(
            "color", color * 4
        )
    return painted(obj)


def layer(tree, name):
    (node := tree.nodes.new("ShaderNodeVertexColor")).layer_name = name
    return node.outputs


def tint(packed):
    return packed.attribute("COLOR_0")[0] / 255


def textured(tree, image, socket):
    (node := tree.nodes.new("ShaderNodeTexImage")).image = image
    tree.links.new(node.outputs["Color"], socket)
    return node


def test_the_colour_and_the_alpha_may_come_from_different_attributes(canvas, valid):
    tree, shader = canvas
    tree.links.new(layer(tree, "paint")["Color"], shader.inputs["Base Color"])
    assert tint(valid()) == pytest.approx((*PAINT[:3], 1), abs=0.003)
    tree.links.new(layer(tree, "mask")["Alpha"], shader.inputs["Alpha"])
    assert tint(packed := valid()) == pytest.approx((*PAINT[:3], MASK[3]), abs=0.003)
    assert packed.doc["materials"][0]["alphaMode"] == "BLEND"


def test_a_product_of_attributes_inside_a_group(canvas, valid, tmp_path):
    tree, shader = canvas
    group = bpy.data.node_groups.new("Shade", "ShaderNodeTree")
    for side in ("INPUT", "OUTPUT"):
        group.interface.new_socket("Color", in_out=side, socket_type="NodeSocketColor")
    given, mix, result = map(
        group.nodes.new, ("NodeGroupInput", "ShaderNodeMix", "NodeGroupOutput")
    )
    mix.data_type, mix.blend_type, mix.inputs[0].default_value = "RGBA", "MULTIPLY", 1
    group.links.new(given.outputs[0], mix.inputs[6])
    group.links.new(layer(group, "mask")["Color"], mix.inputs[7])
    group.links.new(mix.outputs[2], result.inputs[0])
    (user := tree.nodes.new("ShaderNodeGroup")).node_tree = group
    tree.links.new(layer(tree, "paint")["Color"], user.inputs[0])
    tree.links.new(user.outputs[0], shader.inputs["Base Color"])
    bpy.ops.export_scene.paged_geometry(filepath=str(tmp_path / "scene.pgeo"))
    for packed in (valid(), pack(tmp_path / "scene.pgeo")):
        assert tint(packed) == pytest.approx((0.1, 0.1, 0.6, 1), abs=0.003)


def test_colours_that_tint_nothing_come_back_under_their_names(canvas, valid, reload):
    tree, shader = canvas
    tree.links.new(layer(tree, "mask")["Color"], shader.inputs["Roughness"])
    packed = valid()
    assert "COLOR_0" not in packed.primitives[0]["attributes"]
    reload(packed.path)
    found = bpy.data.meshes[0].color_attributes
    assert found["mask"].data[0].color[:] == pytest.approx(MASK, abs=0.003)
    assert found["paint"].data[0].color[:] == pytest.approx(PAINT, abs=0.003)


@pytest.mark.parametrize("factor, shown", [(0, PAINT), (1, MASK)])
def test_a_mix_that_is_all_on_one_side_passes_that_side_on(canvas, valid, factor, shown):
    tree, shader = canvas
    mix = tree.nodes.new("ShaderNodeMix")
    mix.data_type, mix.inputs[0].default_value = "RGBA", factor
    tree.links.new(layer(tree, "paint")["Color"], mix.inputs[6])
    tree.links.new(layer(tree, "mask")["Color"], mix.inputs[7])
    tree.links.new(mix.outputs[2], shader.inputs["Base Color"])
    assert tint(valid()) == pytest.approx((*shown[:3], 1), abs=0.003)


def test_a_bright_colour_is_not_clipped(canvas, export, capfd):
    tree, shader = canvas
    bpy.context.object.data.color_attributes["paint"].data[0].color = (3, 0, 0, 1)
    tree.links.new(layer(tree, "paint")["Color"], shader.inputs["Base Color"])
    assert export().attribute("COLOR_0").max() == 3
    assert "validator rejects, in: Plane" in reported(capfd)


@pytest.mark.parametrize("kept", ["in files", "packed", "generated"])
def test_each_udim_tile_gets_its_faces_and_a_face_across_two_is_cut(valid, tmp_path, kept):
    colors = {1001: (255, 0, 0), 1002: (0, 0, 255)}
    if kept == "generated":
        image = bpy.data.images.new("skin", 4, 4, tiled=True)
        image.generated_color = (1, 0, 0, 1)
        with bpy.context.temp_override(edit_image=image):
            bpy.ops.image.tile_add(number=1002, width=4, height=4, color=(0, 0, 1, 1))
    else:
        for number, color in colors.items():
            Image.new("RGB", (4, 4), color).save(tmp_path / f"skin.{number}.png")
        bpy.ops.image.open(filepath=str(tmp_path / "skin.1001.png"), use_udim_detecting=True)
        image = bpy.data.images[0]
    if kept == "packed":
        image.pack()
        for file in tmp_path.glob("*.png"):
            file.unlink()
    tree, shader = painted(obj := authoring.primitive("plane"))
    textured(tree, image, shader.inputs["Base Color"])
    for corner in obj.data.uv_layers[0].data:
        corner.uv.x *= 2
    packed, found = valid(lossless=True), {}
    for primitive in packed.primitives:
        texture = packed.doc["materials"][primitive["material"]]["pbrMetallicRoughness"]
        file = packed.images()[
            packed.doc["textures"][texture["baseColorTexture"]["index"]]["source"]
        ]
        along = packed.values(primitive["attributes"]["POSITION"])[:, 0]
        found[Image.open(io.BytesIO(file)).getpixel((0, 0))[:3]] = (along.min(), along.max())
    assert found == {colors[1001]: (-1, 0), colors[1002]: (0, 1)}
    assert len(bpy.data.materials) == len(bpy.data.images) == 1


@pytest.mark.parametrize("kind", ["POINT", "TEXTURE"])
def test_a_udim_tile_is_chosen_after_the_mapping_node(valid, tmp_path, kind):
    for number, color in ((1001, "red"), (1011, "blue")):
        Image.new("RGB", (4, 4), color).save(tmp_path / f"skin.{number}.png")
    bpy.ops.image.open(filepath=str(tmp_path / "skin.1001.png"), use_udim_detecting=True)
    tree, shader = painted(obj := authoring.primitive("plane"))
    image = textured(tree, bpy.data.images[0], shader.inputs["Base Color"])
    mapping, uvs = map(tree.nodes.new, ("ShaderNodeMapping", "ShaderNodeUVMap"))
    uvs.uv_map, mapping.vector_type = obj.data.uv_layers.new(name="Tiles").name, kind
    for corner in obj.data.uv_layers[0].data:
        corner.uv = (0, 0)
    mapping.inputs["Location"].default_value[1] = 0.75 if kind == "POINT" else -0.75
    tree.links.new(uvs.outputs[0], mapping.inputs[0])
    tree.links.new(mapping.outputs[0], image.inputs[0])
    packed, found = valid(lossless=True), {}
    for primitive in packed.primitives:
        along = -packed.values(primitive["attributes"]["POSITION"])[:, 2].round(4)
        found[packed.doc["materials"][primitive["material"]]["name"]] = (along.min(), along.max())
    assert found == {"paint": (-1, -0.5), "paint 1011": (-0.5, 1)}


def test_a_normal_map_gets_the_tangents_of_the_stock_exporter(valid, tmp_path):
    tree, shader = painted(authoring.primitive("uv_sphere", segments=8, ring_count=4))
    bpy.ops.object.shade_smooth()
    assert "TANGENT" not in valid().primitives[0]["attributes"]
    bumps = tree.nodes.new("ShaderNodeNormalMap")
    textured(tree, bpy.data.images.new("bumps", 4, 4), bumps.inputs["Color"])
    tree.links.new(bumps.outputs[0], shader.inputs["Normal"])
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "stock.glb"), export_tangents=True)
    ours, stock = valid(), Packed(tmp_path / "stock.glb").attribute("TANGENT")
    assert (
        np.abs(ours.attribute("TANGENT")[:, None] / 127 - stock).max(axis=2).min(axis=1).max()
        < 0.03
    )


def test_anisotropy_has_tangents_without_uvs_and_with_ngons(valid):
    for has_uvs in (False, True):
        _, shader = painted(authoring.primitive("cylinder", calc_uvs=has_uvs))
        shader.inputs["Anisotropic"].default_value = 0.8
    packed = valid()
    for primitive in packed.primitives:
        extensions = packed.doc["materials"][primitive["material"]].get("extensions", ())
        assert ("KHR_materials_anisotropy" in extensions) == ("TANGENT" in primitive["attributes"])


def lamp(kind="POINT", **settings):
    data = bpy.data.lights.new("lamp", kind)
    for name, value in settings.items():
        if not hasattr(data, name):
            pytest.skip(f"this Blender's lights have no {name}")
        setattr(data, name, value)
    return added("lamp", data)


def radiance(packed):
    (light,) = packed.doc["extensions"][LIGHTS]["lights"]
    return np.multiply(light.get("color", (1, 1, 1)), light["intensity"])


def lit_floor(tmp_path):
    """What Cycles makes of a white floor under the scene's lights."""
    scene = bpy.context.scene
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 64, False
    scene.render.resolution_x = scene.render.resolution_y = 4
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.render.filepath = str(tmp_path / "floor.exr")
    authoring.primitive("plane", location=(0, 0, -9))
    scene.camera = added("camera", bpy.data.cameras.new("camera"), location=(0, 0, -8))
    bpy.ops.render.render(write_still=True)
    return np.reshape(bpy.data.images.load(scene.render.filepath).pixels, (-1, 4)).mean(axis=0)[:3]


@pytest.mark.parametrize(
    "settings",
    [
        {"color": (3, 1, 0.5)},
        {"use_temperature": True, "temperature": 2500, "exposure": 2},
        {"normalize": False, "shadow_soft_size": 0.2},
        {"kind": "SUN", "normalize": False, "angle": 0.3},
        {"kind": "SPOT", "normalize": False, "shadow_soft_size": 0},
        {"nodes": True},
    ],
    ids=str,
)
def test_a_light_comes_back_as_bright_and_in_the_same_colour(valid, reload, tmp_path, settings):
    data = lamp(energy=100, **{name: v for name, v in settings.items() if name != "nodes"}).data
    if "nodes" in settings:
        if not data.node_tree:
            data.use_nodes = True
        emission, glow = (
            data.node_tree.nodes["Emission"],
            data.node_tree.nodes.new("ShaderNodeBlackbody"),
        )
        emission.inputs["Strength"].default_value, glow.inputs[0].default_value = 3, 4000
        data.node_tree.links.new(glow.outputs[0], emission.inputs["Color"])
    bpy.context.scene.render.engine = "CYCLES"
    path, before = valid().path, lit_floor(tmp_path)
    reload(path)
    assert lit_floor(tmp_path) == pytest.approx(before, rel=0.04)


def test_daylight_is_white():
    assert blackbody(6500) == pytest.approx((1, 1, 1), abs=0.05)


def test_a_light_keeps_its_range_in_metres(valid):
    bpy.context.scene.unit_settings.scale_length = 0.5
    lamp(use_custom_distance=True, cutoff_distance=12)
    assert valid().doc["extensions"][LIGHTS]["lights"][0]["range"] == 6


def at_frame(track, frame):
    times, values = track
    return [np.interp(frame / 24, times, column) for column in values.T]


def test_lights_and_cameras_are_animated(valid):
    blend(key(lamp().data, "energy", {0: 10, 12: 30}), "LINEAR")
    key(camera := added("camera", bpy.data.cameras.new("camera")).data, "lens", {0: 20, 12: 90})
    bpy.context.scene.frame_set(0)
    packed = valid(animation="SCENE")
    tracks = packed.pointers()
    assert "KHR_animation_pointer" in packed.doc["extensionsUsed"]
    assert tracks.pop(f"/extensions/{LIGHTS}/lights/0/intensity")[1].ravel() == pytest.approx(
        radiance(packed)[0] * np.array([1, 3])
    )
    bpy.context.scene.frame_set(5)
    assert at_frame(tracks.pop("/cameras/0/perspective/yfov"), 5) == pytest.approx(
        [2 * np.arctan(36 * 9 / 16 / 2 / camera.lens)], 1e-3
    )
    assert not tracks


def test_a_material_is_animated(valid):
    tree, shader = painted(cube())
    mapping, uvs = map(tree.nodes.new, ("ShaderNodeMapping", "ShaderNodeUVMap"))
    image = textured(tree, bpy.data.images.new("glow", 8, 8), shader.inputs["Emission Color"])
    tree.links.new(uvs.outputs[0], mapping.inputs[0])
    tree.links.new(mapping.outputs[0], image.inputs[0])
    key(shader.inputs["Emission Strength"], "default_value", {1: 0, 12: 5})
    key(shader.inputs["Alpha"], "default_value", {1: 1, 12: 0.2})
    key(mapping.inputs["Location"], "default_value", {1: (0, 0, 0), 12: (2, 0, 0)})
    shader.inputs["Roughness"].driver_add("default_value").driver.expression = "min(frame / 12, 1)"
    bpy.context.scene.frame_set(1)
    packed = valid()
    bpy.context.scene.frame_set(7)
    found = {
        name.rpartition("/")[2]: at_frame(track, 7) for name, track in packed.pointers().items()
    }
    assert found.pop("baseColorFactor")[3] == pytest.approx(
        shader.inputs["Alpha"].default_value, abs=0.005
    )
    assert found.pop("emissiveStrength") == pytest.approx(
        [shader.inputs["Emission Strength"].default_value], abs=0.02
    )
    assert found.pop("offset") == pytest.approx(
        [mapping.inputs["Location"].default_value[0], 0], abs=0.01
    )
    assert found == {"roughnessFactor": pytest.approx([7 / 12], abs=0.005)}
    (material,) = packed.doc["materials"]
    assert (material["name"], material["alphaMode"]) == ("paint", "BLEND")
    assert Image.open(io.BytesIO(packed.images()[0])).size == (8, 8)
    assert packed.attribute("TEXCOORD_0").max() == pytest.approx(1)
    assert len(bpy.data.materials) == len(bpy.data.images) == 1


def test_the_material_of_text_and_a_scattered_light_are_animated(valid):
    bpy.ops.object.text_add()
    key(painted(bpy.context.object)[1].inputs["Metallic"], "default_value", {0: 0, 12: 1})
    key((light := lamp()).data, "color", {0: (1, 0, 0), 12: (0, 0, 1)})
    authoring.scatter(authoring.primitive("plane"), light)
    bpy.context.scene.collection.objects.unlink(light)
    names = {pointer.rpartition("/")[2] for pointer in valid(animation="SCENE").pointers()}
    assert names == {"metallicFactor", "color"}


def test_animation_that_gltf_has_no_form_for_is_a_warning(valid, capfd):
    key(painted(cube())[1].inputs["Subsurface Weight"], "default_value", {0: 0, 12: 1})
    assert "animations" not in valid().doc
    assert "the animation of material paint" in reported(capfd)


@pytest.mark.parametrize("flag", ["hide_render", "hide_viewport"])
def test_visibility_is_animated_without_hiding_the_children(valid, flag):
    (obj := cube("parent")).modifiers.new("Smooth", "SUBSURF")
    cube("child", size=1).parent = obj
    key(obj, flag, {0: True, 6: False, 12: True})
    bpy.context.scene.frame_set(0)
    packed = valid()
    ((pointer, (times, values)),) = packed.pointers().items()
    assert (times * 24, values.ravel().tolist()) == (pytest.approx([0, 6, 12]), [0, 1, 0])
    switched = packed.doc["nodes"][int(pointer.split("/")[2])]
    assert switched["extensions"] == {"KHR_node_visibility": {"visible": False}}
    assert packed.doc["nodes"].index(packed.node("child")) not in switched.get("children", ())
    assert packed.triangles() > 24
    assert getattr(obj, flag)


def test_an_instance_and_its_member_are_hidden_by_one_clip(valid):
    key(member := cube(), "hide_render", {0: True, 3: False})
    key(authoring.instance_of(member), "hide_render", {0: False, 9: True})
    packed = valid()
    (clip,) = packed.doc["animations"]
    tracks = [packed.values(sampler["output"]).ravel().tolist() for sampler in clip["samplers"]]
    assert [0, 1, 0] in tracks
