"""A viewer's base colour is the one that Cycles shades with, whichever nodes make it."""

import bpy
import numpy as np
import pytest

import authoring
from authoring import added, instance_of, key, painted
from meshopt_gltf.model.shader_math import BLENDS, MATH
from packing import distinct, pack
from support import reported

PAINT, MASK = (0.2, 0.45, 0.7, 0.8), (0.55, 0.25, 0.1, 0.4)
CLOSE = 0.006


class Canvas:
    """A plane with two colour attributes, and its material's nodes."""

    def __init__(self, place=0):
        self.object = authoring.primitive("plane", size=1, location=(place, 0, 0))
        for name, color in (("mask", MASK), ("paint", PAINT)):
            layer = self.object.data.color_attributes.new(name, "FLOAT_COLOR", "POINT")
            layer.data.foreach_set("color", color * 4)
        self.tree, self.shader = painted(self.object)
        self.paint, self.mask = (
            self.node("VertexColor", layer_name=name)[0] for name in ("paint", "mask")
        )

    def node(self, kind, *inputs, **settings):
        """Add one, link or set its first inputs, and return its outputs."""
        node = self.tree.nodes.new(f"ShaderNode{kind}")
        for name, value in settings.items():
            setattr(node, name, value)
        for socket, given in zip((s for s in node.inputs if s.enabled), inputs, strict=False):
            if isinstance(given, bpy.types.NodeSocket):
                self.tree.links.new(given, socket)
            else:
                socket.default_value = given
        return [socket for socket in node.outputs if socket.enabled]

    def mix(self, mode, share, first, second, **settings):
        settings |= {"data_type": "RGBA", "blend_type": mode}
        return self.node("Mix", share, first, second, **settings)[0]

    def feed(self, output, name="Base Color"):
        self.tree.links.new(output, self.shader.inputs[name])

    def show(self, shader):
        self.tree.links.new(shader, self.tree.nodes["Material Output"].inputs[0])


def rendered(count, folder):
    """The base colour that Cycles finds at x = 0, 1, 2 and so on. It makes the materials glow."""
    for tree in (material.node_tree for material in bpy.data.materials):
        for link in tree.nodes["Principled BSDF"].inputs["Base Color"].links:
            tree.links.new(link.from_socket, tree.nodes["Material Output"].inputs[0])
    scene, camera = bpy.context.scene, bpy.data.cameras.new("camera")
    camera.type, camera.ortho_scale = "ORTHO", count
    scene.camera = added("camera", camera, location=((count - 1) / 2, 0, 5))
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    scene.render.resolution_x, scene.render.resolution_y = 5 * count, 5
    scene.cycles.filter_width, scene.render.image_settings.file_format = 0.01, "OPEN_EXR"
    scene.render.filepath = str(folder / "colors.exr")
    bpy.ops.render.render(write_still=True)
    pixels = bpy.data.images.load(scene.render.filepath).pixels
    return np.reshape(pixels, (5, -1, 4))[2, 2::5, :3]


def drawn(viewer, packed):
    """The base colour that three.js has at x = 0, 1, 2 and so on."""
    (pose,) = viewer.poses(packed.path)
    places = np.rint(pose["places"][:, 0].reshape(-1, 3).mean(axis=1))
    colors = pose["colors"][::3]
    return np.array([colors[places == place].mean(axis=0) for place in np.unique(places)])


def ramp(c, value=None):
    color = c.node("ValToRGB", value or c.paint)[0]
    color.node.color_ramp.elements.new(0.3).color = (0.9, 0.1, 0.2, 1)
    return color


def curves(c):
    color = c.node("RGBCurve", 0.8, c.paint)[0]
    color.node.mapping.curves[0].points.new(0.3, 0.6)
    color.node.mapping.curves[3].points.new(0.5, 0.3)
    color.node.mapping.update()
    return color


def half(c, value):
    """Bring a number from -1 to 3 into the range of a colour."""
    return c.node("Math", value, 0.25, 0.25, operation="MULTIPLY_ADD")[0]


def math(name):
    if name in ("DOT_PRODUCT", "LENGTH"):
        return lambda c: c.node("VectorMath", c.paint, c.mask, operation=name)[0]
    return lambda c: half(c, c.node("Math", c.paint, c.mask, 0.2, operation=name)[0])


def blend(mode):
    return lambda c: c.mix(mode, 0.7, c.paint, c.mask, clamp_result=True)


GRAPHS = {
    **{f"blend {mode}": blend(mode) for mode in BLENDS},
    **{f"math {name}": math(name) for name in MATH},
    "gamma": lambda c: c.node("Gamma", c.paint, 2.2)[0],
    "contrast": lambda c: c.node("BrightContrast", c.paint, 0.1, 0.4)[0],
    "hue": lambda c: c.node("HueSaturation", 0.8, 0.7, 1.2, 0.9, c.paint)[0],
    "invert": lambda c: c.node("Invert", 0.9, c.paint)[0],
    "grey": lambda c: c.node("RGBToBW", c.paint)[0],
    "ramp": ramp,
    "curves": curves,
    "range": lambda c: c.node("MapRange", c.paint, 0.1, 0.6, 0.9, 0.2)[0],
    "clamp": lambda c: c.node("Clamp", c.paint, 0.5, 0.9)[0],
    "swizzle": lambda c: c.node("CombineColor", *c.node("SeparateColor", c.paint)[::-1])[0],
    "hsv": lambda c: c.node(
        "CombineColor", 0.9, *c.node("SeparateColor", c.paint, mode="HSV")[:2], mode="HSV"
    )[0],
    "masked": lambda c: c.mix("MIX", c.mask, (1, 0, 0, 1), (0, 0.5, 1, 1)),
    "brightened": lambda c: c.mix("MULTIPLY", 1, c.mask, (1.5, 3, 0.5, 1)),
    "constant": lambda c: c.node("Gamma", c.node("RGB")[0], 2)[0],
    "muted": lambda c: c.node("Gamma", c.paint, 2, mute=True)[0],
    "missing": lambda c: c.mix("MIX", c.node("Attribute", attribute_name="no")[2], PAINT, MASK),
}


def test_nodes_between_the_attributes_and_the_base_colour(export, viewer, tmp_path, capfd):
    for place, graph in enumerate(GRAPHS.values()):
        (canvas := Canvas(place)).feed(graph(canvas))
    bpy.ops.export_scene.paged_geometry(filepath=str(cache := tmp_path / "scene.pgeo"))
    found = [drawn(viewer, packed) for packed in (export(), pack(cache))]
    assert "Not exported" not in reported(capfd)
    misses = np.abs(found - rendered(len(GRAPHS), tmp_path)).max(axis=(0, 2))
    assert [name for name, miss in zip(GRAPHS, misses, strict=True) if miss > CLOSE] == []


OF_OBJECTS = {
    "colour": lambda c: c.node("ObjectInfo")[1],
    "product": lambda c: c.mix("MULTIPLY", 1, c.paint, c.node("ObjectInfo")[1]),
    "mixture": lambda c: c.mix("MIX", c.mask, c.paint, c.node("ObjectInfo")[1]),
    "random": lambda c: ramp(c, c.node("ObjectInfo")[-1]),
    "location": lambda c: ramp(c, half(c, c.node("ObjectInfo")[0])),
    "property": lambda c: c.node("Attribute", attribute_type="OBJECT", attribute_name="wear")[0],
}


@pytest.mark.parametrize("graph", OF_OBJECTS)
def test_objects_that_share_a_mesh_have_their_own_colours(export, viewer, tmp_path, graph):
    (canvas := Canvas()).feed(OF_OBJECTS[graph](canvas))
    twin = added("twin é", canvas.object.data, location=(1, 0, 0), color=MASK)
    canvas.object.color, canvas.object["wear"], twin["wear"] = PAINT, 0.3, [0.1, 0.9, 0.5]
    assert drawn(viewer, export()) == pytest.approx(rendered(2, tmp_path), abs=CLOSE)


@pytest.mark.parametrize("has_shape_key", [False, True])
@pytest.mark.parametrize("kind", ["OBJECT", "INSTANCER"])
def test_a_property_of_a_collection_instance_or_its_member(
    export, viewer, tmp_path, kind, has_shape_key
):
    canvas = Canvas()
    canvas.feed(canvas.node("Attribute", attribute_type=kind, attribute_name="wear")[0])
    if has_shape_key:
        authoring.shape_key(canvas.object)
    bpy.context.scene.collection.objects.link(twin := (first := instance_of(canvas.object)).copy())
    canvas.object["wear"], first["wear"], twin.location.x = 0.2, 0.6, 1
    assert drawn(viewer, export()) == pytest.approx(rendered(2, tmp_path), abs=CLOSE)


def scattered(canvas):
    """Instance it at x = 0, 1 and 2, from points that have a colour."""
    bpy.context.scene.collection.objects.unlink(canvas.object)
    (points := bpy.data.meshes.new("points")).from_pydata([(x, 0, 0) for x in range(3)], [], [])
    shades = points.color_attributes.new("shade", "FLOAT_COLOR", "POINT")
    shades.data.foreach_set("color", (*PAINT, *MASK, 1, 0, 0, 1))
    return authoring.scatter(added("field", points, color=MASK), canvas.object)


def shade(c):
    return c.node("Attribute", attribute_type="INSTANCER", attribute_name="shade")[0]


@pytest.mark.parametrize("is_moving", [False, True])
@pytest.mark.parametrize("graph", ["shade", "product", "random", "location"])
def test_instances_have_their_own_colours(export, viewer, tmp_path, graph, is_moving):
    (canvas := Canvas()).feed(OF_OBJECTS.get(graph, shade)(canvas))
    _, node = scattered(canvas)
    if is_moving:
        key(node.inputs["Scale"], "default_value", {1: (1, 1, 1), 9: (2, 2, 2)})
        bpy.context.scene.frame_set(1)
    packed = export()
    assert b".object." not in packed.path.read_bytes()
    assert drawn(viewer, packed) == pytest.approx(rendered(3, tmp_path), abs=CLOSE)


def test_an_instance_is_tinted_only_in_the_material_that_says_so(export, viewer):
    (canvas := Canvas()).feed(shade(canvas))
    canvas.object.modifiers.new("Bark", "SOLIDIFY").material_offset_rim = 1
    painted(canvas.object, "bark")[1].inputs["Base Color"].default_value = (0, 0, 0.5, 1)
    scattered(canvas)
    (pose,) = viewer.poses(export().path)
    colors, counts = np.unique(pose["colors"].round(2), axis=0, return_counts=True)
    assert colors == pytest.approx(np.array([(0, 0, 0.5), PAINT[:3], MASK[:3], (1, 0, 0)]))
    assert counts.tolist() == [72, 12, 12, 12]


def test_an_objects_colour_is_animated(export, viewer):
    (canvas := Canvas()).feed((info := canvas.node("ObjectInfo"))[1])
    canvas.feed(info[2], "Alpha")
    added("twin", canvas.object.data)
    key(canvas.object, "color", {0: PAINT, 12: MASK})
    packed = export()
    ((pointer, (_, values)),) = packed.pointers().items()
    assert pointer.endswith("baseColorFactor")
    assert values[[0, -1]] == pytest.approx(np.array([PAINT, MASK]), abs=CLOSE)
    assert [material["alphaMode"] for material in packed.doc["materials"]] == ["BLEND"] * 2
    assert viewer.answer(packed.path)["errors"] == []


def test_a_glowing_attribute_is_an_unlit_colour(export, viewer):
    (canvas := Canvas()).show(canvas.node("Emission", canvas.paint, 0.5)[0])
    packed = export()
    assert "KHR_materials_unlit" in packed.doc["materials"][0]["extensions"]
    assert drawn(viewer, packed)[0] == pytest.approx(np.array(PAINT[:3]) / 2, abs=CLOSE)


def test_shaders_that_an_attribute_mixes(export, viewer):
    canvas = Canvas()
    sides = [canvas.node("BsdfPrincipled", color)[0] for color in ((1, 0, 0, 1), (0, 0, 1, 1))]
    canvas.show(canvas.node("MixShader", canvas.mask.node.outputs["Alpha"], *sides)[0])
    assert drawn(viewer, export())[0] == pytest.approx((0.6, 0, 0.4), abs=CLOSE)


def test_a_texture_keeps_the_factors_around_it(export, viewer, capfd):
    canvas = Canvas()
    texture = canvas.node("TexImage", image=bpy.data.images.new("wood", 4, 4))
    tinted = canvas.mix("MULTIPLY", 1, texture[0], canvas.node("Gamma", canvas.paint, 2)[0])
    canvas.feed(canvas.mix("MULTIPLY", 0.5, tinted, (0, 1, 1, 1)))
    canvas.feed(canvas.node("Math", texture[1], operation="ROUND")[0], "Alpha")
    packed = export()
    assert "Not exported" not in reported(capfd)
    (material,) = packed.doc["materials"]
    assert material["alphaMode"] == "MASK"
    assert "baseColorTexture" in material["pbrMetallicRoughness"]
    assert drawn(viewer, packed)[0] == pytest.approx((0.02, 0.2025, 0.49), abs=CLOSE)


def picture(c, *vector):
    return c.node("TexImage", *vector, image=bpy.data.images.new("wood", 4, 4, alpha=True))[0]


@pytest.mark.parametrize(
    "graph, socket, named",
    [
        (lambda c: c.mix("ADD", 1, c.paint, c.node("TexNoise")[1]), "Base Color", "node Noise"),
        (lambda c: c.node("Gamma", picture(c), 2)[0], "Base Color", "node Gamma"),
        (lambda c: c.mix("MIX", c.mask, picture(c), c.paint), "Base Color", "node Mix"),
        (lambda c: c.mix("MULTIPLY", 1, picture(c), picture(c)), "Base Color", "second image"),
        (lambda c: c.mix("MULTIPLY", 1, picture(c), (2, 2, 2, 1)), "Base Color", "above 1"),
        (lambda c: picture(c, c.node("TexCoord")[0]), "Base Color", "coordinates of the node"),
        (lambda c: c.mask, "Roughness", "attribute in the Roughness"),
    ],
)
def test_what_gltf_has_no_form_for_is_named(export, capfd, graph, socket, named):
    (canvas := Canvas()).feed(graph(canvas), socket)
    export()
    assert named in (text := reported(capfd))
    assert "of material paint" in text


def test_an_animated_mixture_of_attributes_is_named(export, capfd):
    (canvas := Canvas()).feed(mixed := canvas.mix("MIX", 0.2, canvas.paint, canvas.mask))
    key(mixed.node.inputs[0], "default_value", {0: 0.2, 9: 0.8})
    key(canvas.shader.inputs["Metallic"], "default_value", {0: 0, 9: 1})
    export()
    assert "some of the animation of material paint" in reported(capfd)


@pytest.mark.parametrize("kind, metallic", [("BsdfDiffuse", 0), ("BsdfAnisotropic", 1)])
def test_a_shader_other_than_principled_keeps_its_texture(export, kind, metallic):
    (canvas := Canvas()).show(canvas.node(kind, picture(canvas))[0])
    pbr = export().doc["materials"][0]["pbrMetallicRoughness"]
    assert ("baseColorTexture" in pbr, pbr.get("metallicFactor", 1)) == (True, metallic)
    assert len(bpy.data.materials) == 1


def test_an_image_that_mixes_in_transparency_is_the_alpha(export):
    (canvas := Canvas()).feed(leaf := picture(canvas))
    sides = canvas.node("BsdfTransparent")[0], canvas.shader.outputs[0]
    canvas.show(canvas.node("MixShader", leaf.node.outputs["Alpha"], *sides)[0])
    assert export().doc["materials"][0]["alphaMode"] == "BLEND"


def test_heights_are_not_taken_for_a_normal_map(export, capfd):
    (canvas := Canvas()).feed(bump := canvas.node("Bump")[0], "Normal")
    canvas.tree.links.new(picture(canvas), bump.node.inputs["Height"])
    assert "normalTexture" not in export().doc["materials"][0]
    assert "the node Bump of material paint" in reported(capfd)


def test_factors_that_nodes_work_out(export):
    (canvas := Canvas()).feed(canvas.node("Math", 0.1, 0.2)[0], "Roughness")
    canvas.feed(canvas.node("Gamma", (2, 0.5, 0, 1), 2)[0], "Emission Color")
    canvas.shader.inputs["Emission Strength"].default_value = 1
    (material,) = export().doc["materials"]
    strength = material["extensions"]["KHR_materials_emissive_strength"]["emissiveStrength"]
    assert np.multiply(material["emissiveFactor"], strength) == pytest.approx((4, 0.25, 0))
    assert material["pbrMetallicRoughness"]["roughnessFactor"] == pytest.approx(0.3)


def stored_uvs(c):
    layer = c.object.data.attributes.new("stored", "FLOAT_VECTOR", "POINT")
    layer.data.foreach_set("vector", [1, 0, 0, 3, 0, 0, 1, 2, 0, 3, 2, 0])
    return c.node("Attribute", attribute_name="stored")[1]


def doubled(c):
    (two := c.node("Value")[0]).default_value = 2
    return c.node("Mapping", c.node("TexCoord")[2], (1, 0, 0), (0, 0, 0), two)[0]


def shifted(c):
    moved = c.node("Mapping", c.node("TexCoord")[2], (0.5, 0, 0))[0]
    return c.node("VectorMath", moved, (2, 2, 2), operation="MULTIPLY")[0]


@pytest.mark.parametrize("vector", [stored_uvs, doubled, shifted])
def test_a_texture_lies_where_its_vector_puts_it(export, vector):
    (canvas := Canvas()).feed(picture(canvas, vector(canvas)))
    packed = export(lossless=True)
    info = packed.doc["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]
    move = info.get("extensions", {}).get("KHR_texture_transform", {})
    uvs = packed.attribute(f"TEXCOORD_{info.get('texCoord', 0)}")
    uvs = uvs * move.get("scale", 1) + move.get("offset", 0)
    assert distinct(uvs.round(4)) == {(1, 1), (3, 1), (1, -1), (3, -1)}
