"""A render takes a smaller size of an image only where it looks as a full import's does."""

import io
import json

import bpy
import numpy as np
import pytest
from PIL import Image

import looking
from glb import Glb
from meshopt_gltf.blender.data.gltf.origins import PROPERTY
from meshopt_gltf.blender.detail.plan import images
from meshopt_gltf.blender.detail.purposes.actions import Action
from meshopt_gltf.common.errors import Report

SIDE, SMALL = 512, 128
ROWS, COLUMNS = np.indices((SIDE, SIDE))
BUDGET = {"triangle_budget": 2, "texture_budget": 1}


def photo():
    """Patches eight texels wide, with the contrast of a lawn."""
    noise = np.random.default_rng(0).integers(70, 190, (SIDE // 8, SIDE // 8, 3), np.uint8)
    return np.array(Image.fromarray(noise).resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def grey(values):
    return np.repeat(np.asarray(values, np.uint8)[..., None], 3, axis=2)


def with_alpha(alpha):
    return np.dstack([photo(), np.broadcast_to(alpha, (SIDE, SIDE)).astype(np.uint8)])


def ripples(slope, period):
    tilt = slope * np.sin(2 * np.pi * COLUMNS / period)
    normals = np.dstack([tilt, 0 * tilt, np.sqrt(1 - tilt**2)])
    return np.rint(127.5 * (normals + 1)).astype(np.uint8)


def wall(pixels=None, unwrap=lambda uv: uv, role="base", cells=16, is_split=False, **fields):
    """A square that faces -Y in Blender. With `is_split`, `unwrap` gets each triangle's corners."""
    points = np.mgrid[: cells + 1, : cells + 1].reshape(2, -1).T[:, ::-1] / cells
    first = np.flatnonzero((points < 1).all(axis=1))[:, None]
    corners = (first + np.array([0, 1, cells + 2, 0, cells + 2, cells + 1])).ravel()
    if is_split:
        points, corners = points[corners], np.arange(len(corners))
    Image.fromarray(photo() if pixels is None else pixels).save(file := io.BytesIO(), "PNG")
    glb = Glb()
    material = glb.material(
        "Wall", **{role: {"index": glb.texture("Photo", file.getvalue())}}, **fields
    )
    glb.doc["materials"][material].setdefault("pbrMetallicRoughness", {})["metallicFactor"] = 0
    arrays = {"POSITION": np.c_[points, 0 * points[:, 0]], "TEXCOORD_0": unwrap(points)}
    glb.node("Wall", mesh=glb.mesh("Wall", arrays, corners, material=material))
    return glb


class Shot:
    """The wall as it is open, and the means to change its material."""

    def __init__(self):
        self.obj, self.image = bpy.data.objects["Wall"], bpy.data.images["Photo"]
        self.material, self.scene = bpy.data.materials["Wall"], bpy.context.scene
        self.tree = self.material.node_tree
        self.texture = next(node for node in self.tree.nodes if node.type == "TEX_IMAGE")
        self.shader = next(node for node in self.tree.nodes if node.type == "BSDF_PRINCIPLED")
        self.link = self.tree.links.new

    def node(self, kind, **settings):
        node = self.tree.nodes.new(f"ShaderNode{kind}")
        for name, value in settings.items():
            setattr(node, name, value)
        return node

    def before(self, node):
        self.link(self.node("TexCoord").outputs["UV"], node.inputs[0])
        self.link(node.outputs[0], self.texture.inputs[0])
        return node

    def after(self, node, socket=0):
        self.link(self.texture.outputs["Color"], node.inputs[socket])
        self.link(node.outputs[0], self.shader.inputs["Base Color"])
        return node


@pytest.fixture
def rendered_width(load, tmp_path):
    """Take the steps on a full import and on a proxy, compare them, and return the size used."""

    def shoot(path, steps, **options):
        bpy.ops.wm.read_homefile(use_empty=True)
        load(path, **options)
        if options:
            Action(list(bpy.data.objects), Report()).set_texture_budget(SMALL**2 / 2**18)
        looking.add_camera((0.5, -2.2, 0.5))
        looking.prepare_render(tmp_path / "frame.png", 32)
        steps(shot := Shot())
        assert shot.image.size[0] == (SMALL if options else SIDE)
        widths, handlers = [], bpy.app.handlers.render_post
        handlers.append(record := lambda *_: widths.append(shot.image.size[0]))
        try:
            bpy.ops.render.render(write_still=True)
        finally:
            handlers.remove(record)
        pixels = looking.pixels(bpy.data.images.load(str(tmp_path / "frame.png")))
        return pixels * pixels[..., 3:], widths[0]

    def compare(source, steps=lambda shot: None):
        path = source.write(tmp_path / "wall.glb")
        truth, _ = shoot(path, steps)
        picture, width = shoot(path, steps, **BUDGET)
        assert abs(truth - picture).max() < 0.1
        assert picture.mean(axis=(0, 1)) == pytest.approx(truth.mean(axis=(0, 1)), rel=0.02)
        return width

    return compare


def group(shot, scale):
    """Map the UVs inside a group, by a scale that comes from outside it, and through a reroute."""
    tree = bpy.data.node_groups.new("Group", "ShaderNodeTree")
    for name, side in (("UV", "INPUT"), ("Scale", "INPUT"), ("Mapped", "OUTPUT")):
        tree.interface.new_socket(name, in_out=side, socket_type="NodeSocketVector")
    kinds = "NodeGroupInput", "NodeReroute", "ShaderNodeMapping", "NodeGroupOutput"
    start, reroute, mapping, end = map(tree.nodes.new, kinds)
    tree.links.new(start.outputs["UV"], reroute.inputs[0])
    tree.links.new(reroute.outputs[0], mapping.inputs["Vector"])
    tree.links.new(start.outputs["Scale"], mapping.inputs["Scale"])
    tree.links.new(mapping.outputs[0], end.inputs[0])
    shot.before(shot.node("Group", node_tree=tree)).inputs["Scale"].default_value = scale


def nothing(shot):
    pass


def repeated_in_a_group(shot):
    group(shot, (2, 2, 1))


def tinted(shot):
    mix = shot.node("Mix", data_type="RGBA", blend_type="MULTIPLY")
    shot.link(shot.texture.outputs["Color"], mix.inputs[6])
    shot.link(mix.outputs[2], shot.shader.inputs["Base Color"])


def beside_an_idle_ramp(shot):
    shot.link(shot.texture.outputs["Color"], shot.node("ValToRGB").inputs[0])


def unused_but_by_a_spare_world(shot):
    in_a_world(shot, bpy.data.worlds.new("Spare"))


def hidden(shot):
    enlarged_in_a_group(shot)
    shot.obj.hide_render = True


def on_an_ordinary_mesh(shot):
    bpy.ops.mesh.primitive_plane_add(size=1, location=(0.5, -0.01, 0.5), rotation=(np.pi / 2, 0, 0))
    bpy.context.object.data.materials.append(shot.material)


@pytest.mark.parametrize(
    "steps",
    [
        *(nothing, repeated_in_a_group, tinted, beside_an_idle_ramp),
        *(unused_but_by_a_spare_world, hidden, on_an_ordinary_mesh),
    ],
)
def test_a_distant_photograph_stays_small(rendered_width, steps):
    assert rendered_width(wall(), steps) == SMALL


def enlarged_in_a_group(shot):
    group(shot, (1 / 16, 1 / 16, 1))


def stretched_one_way(shot):
    shot.before(shot.node("Mapping")).inputs["Scale"].default_value = 16, 1 / 16, 1


def mapped_as_a_texture(shot):
    mapping = shot.before(shot.node("Mapping", vector_type="TEXTURE"))
    mapping.inputs["Scale"].default_value = 16, 16, 1


def turned_edge_on(shot):
    shot.before(shot.node("Mapping")).inputs["Rotation"].default_value = 1.52, 0, 0


def driven(shot):
    scale = shot.before(shot.node("Mapping")).inputs["Scale"]
    scale.driver_add("default_value", 0).driver.expression = "1 / 16"


def scaled_by_math(shot):
    shot.before(shot.node("VectorMath", operation="SCALE")).inputs["Scale"].default_value = 1 / 16


def scaled_in_the_sidebar(shot):
    shot.texture.texture_mapping.scale = 1 / 16, 1 / 16, 1


def extended(shot):
    shot.before(shot.node("Mapping")).inputs["Location"].default_value = 0.5, 0, 0
    shot.texture.extension = "EXTEND"


def projected(shot):
    shot.texture.projection = "SPHERE"


def with_other_uvs(shot):
    on_an_ordinary_mesh(shot)
    layer = bpy.context.object.data.uv_layers.new(name="Other")
    layer.uv.foreach_set("vector", looking.uvs(bpy.context.object.data).ravel() / 16)
    layer.active_render = True


def warped(shot):
    shot.obj.modifiers.new("Warp", "UV_WARP").scale = 1 / 16, 1 / 16


def scaled_one_way(shot):
    shot.obj.scale.x = 16


def with_a_narrow_filter(shot):
    shot.scene.cycles.filter_width = 0.01


def scattered(shot):
    bpy.ops.mesh.primitive_plane_add(size=0.1)
    shot.obj.parent, bpy.context.object.instance_type = bpy.context.object, "FACES"
    bpy.context.object.modifiers.new("Wrap", "SHRINKWRAP")


def behind_a_mask(shot):
    shot.link(shot.node("TexChecker").outputs[1], shot.shader.inputs["Alpha"])


def behind_a_threshold(shot):
    shot.after(shot.node("Math", operation="GREATER_THAN")).inputs[1].default_value = 0.3


def behind_a_ramp(shot):
    shot.after(shot.node("ValToRGB")).color_ramp.interpolation = "CONSTANT"


def as_a_bump(shot):
    bump = shot.node("Bump")
    shot.link(shot.texture.outputs["Color"], bump.inputs["Height"])
    shot.link(bump.outputs[0], shot.shader.inputs["Normal"])


def read_as_data(shot):
    shot.image.colorspace_settings.name = "Non-Color"


def in_a_world(shot, world=None):
    world = world or shot.scene.world
    if bpy.app.version < (5, 0):
        world.use_nodes = True
    sky = world.node_tree.nodes.new("ShaderNodeTexEnvironment")
    sky.image = shot.image
    world.node_tree.links.new(sky.outputs[0], world.node_tree.nodes["Background"].inputs[0])


def in_a_modifier(shot):
    bpy.ops.mesh.primitive_grid_add(size=0.2)
    texture = bpy.data.textures.new("Heights", "IMAGE")
    texture.image, bpy.context.object.modifiers.new("Push", "DISPLACE").texture = (
        shot.image,
        texture,
    )


def in_geometry_nodes(shot):
    bpy.ops.mesh.primitive_grid_add(size=0.2)
    bpy.ops.node.new_geometry_nodes_modifier()
    tree = bpy.context.object.modifiers[0].node_group
    tree.nodes.new("GeometryNodeImageTexture").inputs["Image"].default_value = shot.image


def in_the_compositor(shot):
    if bpy.app.version < (5, 0):
        shot.scene.use_nodes = True
        tree = shot.scene.node_tree
    else:
        tree = bpy.data.node_groups.new("Compositing", "CompositorNodeTree")
        shot.scene.compositing_node_group = tree
    tree.nodes.new("CompositorNodeImage").image = shot.image
    shot.scene.render.use_compositing = False


def as_an_override(shot):
    bpy.context.view_layer.material_override = shot.material


def from_an_earlier_release(shot):
    if origin := json.loads(getattr(shot.image, PROPERTY) or "{}"):
        origin.pop("losses", None)
        setattr(shot.image, PROPERTY, json.dumps(origin))


@pytest.mark.parametrize(
    "steps",
    [
        *(enlarged_in_a_group, stretched_one_way, mapped_as_a_texture, turned_edge_on, driven),
        *(scaled_by_math, scaled_in_the_sidebar, extended, projected, with_other_uvs, warped),
        *(scaled_one_way, with_a_narrow_filter, behind_a_threshold, behind_a_ramp, as_a_bump),
        *(read_as_data, in_a_world, in_a_modifier, in_geometry_nodes, in_the_compositor),
        *(scattered, behind_a_mask, as_an_override, from_an_earlier_release),
    ],
)
def test_any_other_use_gets_the_original(rendered_width, steps):
    assert rendered_width(wall(), steps) == SIDE


def test_a_size_that_loses_too_much_gives_way_to_a_smaller_that_does_not(rendered_width):
    def steps(shot):
        shot.scene.camera.location.y = -4
        if origin := json.loads(getattr(shot.image, PROPERTY) or "{}"):
            if "losses" in origin:
                origin["losses"][2:] = [(0.1, 0.1, 1, 0), (0, 0, 1, 0)]
            setattr(shot.image, PROPERTY, json.dumps(origin))

    assert rendered_width(wall(), steps) == SMALL // 2
    assert bpy.data.images["Photo"].size[0] == SMALL


def uneven(uv):
    return np.interp(uv, [0, 0.75, 1], [0, 0.03, 1])


def islands(uv):
    """Shrink each triangle towards its middle."""
    corners = uv.reshape(-1, 3, 2)
    return (0.8 * corners + 0.2 * corners.mean(axis=1, keepdims=True)).reshape(-1, 2)


FENCE = with_alpha(255 * (COLUMNS % 8 == 0))
SOURCES = {
    "uneven UVs": (lambda: wall(unwrap=uneven), SIDE),
    "one texel": (lambda: wall(unwrap=lambda uv: 0 * uv + 0.3), SIDE),
    "many islands": (lambda: wall(unwrap=islands, is_split=True), SIDE),
    "fine checks": (lambda: wall(grey(255 * ((ROWS // 2 + COLUMNS // 2) % 2))), SIDE),
    "a cut-out": (lambda: wall(FENCE, alphaMode="MASK"), SIDE),
    "a blended cut-out": (lambda: wall(FENCE, alphaMode="BLEND"), SIDE),
    "a mask that hides nothing": (lambda: wall(with_alpha(255), alphaMode="MASK"), SMALL),
    "fine ripples": (lambda: wall(ripples(0.6, 4), role="normalTexture"), SIDE),
    "a gentle swell": (lambda: wall(ripples(0.2, 512), role="normalTexture"), SMALL),
    "unread occlusion": (lambda: wall(role="occlusionTexture"), SMALL),
}


@pytest.mark.parametrize("name", SOURCES)
def test_the_image_and_the_uvs_decide(rendered_width, name):
    make, width = SOURCES[name]
    assert rendered_width(make()) == width


def test_an_output_of_other_objects_has_the_original_of_an_image_that_the_world_shares(
    load, tmp_path
):
    load(wall(), **BUDGET)
    looking.prepare_render(tmp_path / "frame.png")
    assert images.originals([]) == {}
    in_a_world(shot := Shot())
    assert images.originals([]) == {shot.image: 0}
