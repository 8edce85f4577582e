"""What a frame shows by way of a shadow, a mirror, glass or another camera has its detail.

In each set the lattice is where the plain view from the camera would leave it coarse.
"""

import sys

import bpy
import numpy as np
import pytest

import staging
from staging import ball, camera, feed, lamp, plane, shade
from support import convert

SETS = {}


def staged(build):
    SETS[build.__name__] = build
    return build


def ground_below():
    """The camera is under the lattice, and sees only the ground."""
    camera((0, 0, -2), lens=35)
    return plane(10, (0, 0, -3))


def flat_light():
    lamp("SUN", use_shadow=False)
    lamp("SUN", to=(0, 0, 10), use_shadow=False)


def mirror_below():
    flat_light()
    camera((0, 0, -5), lens=250)
    return plane(10, (0, 0, -6))


def behind_a_wall():
    flat_light()
    camera((0, 0, 6), lens=200)
    return plane(10, (0, 0, 0.5))


@staged
def sun_shadow():
    ground_below()
    lamp("SUN")


@staged
def low_sun_shadow():
    camera((-8, 0, 0.5))
    plane(30, (0, 0, -1))
    lamp("SUN", (8, 0, 1), (0, 0, 0), energy=20)


@staged
def shadow_that_a_near_lamp_enlarges():
    camera((0, 0, -8), lens=15)
    plane(10, (0, 0, -9))
    lamp("POINT", (0, 0, 0.9), energy=4000, shadow_soft_size=0)


@staged
def shadow_of_one_lamp_among_many():
    ground_below()
    for x in range(40):
        lamp("POINT", (x, 30, -5), energy=1e-6)
    lamp("SPOT", (0, 0, 3), energy=1500, shadow_soft_size=0)
    bpy.context.scene.cycles.use_light_tree = True


@staged
def shadow_of_a_glowing_mesh():
    ground_below()
    shade(plane(0.01, (0, 0, 3), (0, 0, 4)), "Emission", Strength=2e6)


@staged
def shadow_of_a_sun_in_an_image():
    ground_below()
    pixels = np.zeros((256, 512, 4), np.float32)
    pixels[-1] = 2e4
    image = bpy.data.images.new("Sky", 512, 256, float_buffer=True)
    image.pixels.foreach_set(pixels.ravel())
    feed(staging.world(), "Color", "TexEnvironment").image = image


@staged
def shadow_of_the_sky_texture():
    ground_below()
    background = staging.world()
    background.inputs["Strength"].default_value = 0.03
    feed(background, "Color", "TexSky").sun_elevation = np.pi / 2


@staged
def shadow_on_a_catcher():
    ground_below().is_shadow_catcher = bpy.context.scene.render.film_transparent = True
    lamp("SUN")


@staged
def shadow_under_a_roof_that_light_linking_leaves_out():
    ground_below()
    plane(10, (0, 0, -1))
    blockers = lamp("SUN").light_linking.blocker_collection = bpy.data.collections.new("Blockers")
    blockers.objects.link(bpy.data.objects["Thing"])


@staged
def shafts_in_a_volume():
    camera((0, -2, -3), (0, 0, -3), lens=70)
    bpy.ops.mesh.primitive_cube_add(size=1, location=(0, 0, -3))
    bpy.context.object.scale = 1, 0.02, 1
    output = shade(bpy.context.object, "BsdfTransparent").outputs[0].links[0].to_node
    feed(output, "Volume", "VolumeScatter", Density=30)
    lamp("SUN", energy=30)


@staged
def flat_mirror():
    shade(mirror_below(), "BsdfPrincipled", Metallic=1, Roughness=0)


@staged
def polished_black_floor():
    shade(mirror_below(), "BsdfPrincipled", Base_Color=(0, 0, 0, 1), Roughness=0)
    bpy.context.scene.view_settings.exposure = 3


@staged
def mirror_inside_a_node_group():
    output = shade(mirror_below(), "BsdfDiffuse").outputs[0].links[0].to_node
    group = bpy.data.node_groups.new("Mirror", "ShaderNodeTree")
    group.interface.new_socket("Roughness", socket_type="NodeSocketFloat").default_value = 1
    group.interface.new_socket("Shader", in_out="OUTPUT", socket_type="NodeSocketShader")
    metal = feed(group.nodes.new("NodeGroupOutput"), 0, "BsdfPrincipled", Metallic=1, Roughness=1)
    group.links.new(group.nodes.new("NodeGroupInput").outputs[0], metal.inputs["Roughness"])
    user = output.id_data.nodes.new("ShaderNodeGroup")
    user.node_tree = group
    user.inputs[0].default_value = 0
    output.id_data.links.new(user.outputs[0], output.inputs["Surface"])


@staged
def mirror_that_its_normal_turns():
    bpy.data.objects["Thing"].location = 6, 0, 0
    shader = shade(mirror_below(), "BsdfPrincipled", Metallic=1, Roughness=0)
    feed(shader, "Normal", "CombineXYZ", X=np.sin(np.pi / 8), Z=np.cos(np.pi / 8))


@staged
def bumpy_mirror():
    shader = shade(mirror_below(), "BsdfPrincipled", Metallic=1, Roughness=0)
    feed(feed(shader, "Normal", "Bump", Distance=0.05), "Height", "TexNoise", Scale=20, Detail=0)


@staged
def concave_mirror():
    flat_light()
    camera((0, 0, -5), lens=15)
    bowl = ball(18, (0, 0, -2))  # whose image of the camera is just beyond the lattice
    shade(bowl, "BsdfPrincipled", Metallic=1, Roughness=0)
    bpy.context.scene.cycles.glossy_bounces = 1


@staged
def magnifying_glass():
    flat_light()
    camera((0, 0, 12))
    shade(ball(1, (0, 0, 9.2)), "BsdfRefraction", Roughness=0, IOR=1.3)


@staged
def cut_out_wall():
    shader = shade(behind_a_wall(), "BsdfPrincipled")
    feed(shader, "Alpha", "TexChecker", Color1=(0, 0, 0, 1), Color2=(1, 1, 1, 1), Scale=100)


@staged
def wall_that_the_camera_does_not_see():
    behind_a_wall().visible_camera = False


@staged
def wall_whose_back_eevee_culls():
    if sys.platform != "linux":
        pytest.skip("it needs Mesa's software OpenGL")
    staging.prepare(engine="EEVEE")
    wall = behind_a_wall()
    wall.rotation_euler.x = np.pi
    shade(wall, "BsdfDiffuse")
    wall.data.materials[0].use_backface_culling = True


@staged
def wall_that_an_override_makes_clear():
    shade(behind_a_wall(), "BsdfDiffuse")
    shade(spare := plane(0.01, (9, 9, 9)), "BsdfPrincipled", Alpha=0.7)
    bpy.context.view_layer.material_override = spare.data.materials[0]


@staged
def wall_that_sweeps_past():
    wall, scene = behind_a_wall(), bpy.context.scene
    for frame, wall.location.x in ((0, -80), (1, 0), (2, 80)):
        wall.keyframe_insert("location", frame=frame)
    scene.render.use_motion_blur = True


@staged
def card_that_a_wide_lens_sees_round():
    flat_light()
    depth = camera((0, 0, 6), lens=200).data.dof
    depth.use_dof, depth.focus_distance, depth.aperture_fstop = True, 6, 0.2
    plane(0.25, (0, 0, 5))


@staged
def shifted_lens():
    flat_light()
    camera((-2.2, 1.1, 1.5), shift_x=2, shift_y=-1)


@staged
def shifted_orthographic_camera():
    flat_light()
    camera((-3, 0, 50), type="ORTHO", ortho_scale=1, shift_x=3)


@staged
def render_region():
    flat_light()
    camera((-2.2, 2.2, 8))
    render = staging.prepare(480).render
    render.use_border = render.use_crop_to_border = True
    render.border_min_x, render.border_max_y = 0.8, 0.2


@staged
def camera_of_a_marker():
    flat_light()
    bpy.context.scene.timeline_markers.new("Cut", frame=1).camera = camera((0, 0, 6), lens=200)
    camera((0, 0, 90), lens=20, name="Other")


def stereo(mode, apart, at=(-3, 0, 1.5), lens=50, pivot="LEFT"):
    flat_light()
    bpy.context.scene.render.use_multiview = True
    settings = camera(at, lens=lens).data.stereo
    settings.convergence_mode, settings.interocular_distance = mode, apart
    settings.convergence_distance, settings.pivot = 3, pivot


@staged
def parallel_stereo():
    stereo("PARALLEL", 3)


@staged
def off_axis_stereo():
    stereo("OFFAXIS", 6)


@staged
def toed_in_stereo():
    stereo("TOE", 3, (-1.3, 0, 2.3), 150)


@staged
def stereo_that_toes_in_about_its_centre():
    stereo("TOE", 4, (-1, 0, 1.5), 100, "CENTER")


@staged
def multi_view():
    flat_light()
    render = bpy.context.scene.render
    render.use_multiview, render.views_format = True, "MULTIVIEW"
    camera((0, 0, 1.5), name="Rig_R")
    camera((50, 0, 1.5), name="Rig_L")


@staged
def narrow_panorama():
    flat_light()
    lens = camera((-4, 0, 4), type="PANO", panorama_type="EQUIRECTANGULAR").data
    lens.longitude_min, lens.longitude_max = 0.7, 0.87
    lens.latitude_min, lens.latitude_max = -0.1, 0.1


@staged
def fisheye():
    flat_light()
    camera((0, 0, 6), type="PANO", panorama_type="FISHEYE_EQUIDISTANT", fisheye_fov=0.2)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return convert(staging.lattice().write(tmp_path_factory.mktemp("set") / "lattice.glb")).path


@pytest.mark.parametrize("name", SETS)
def test_a_frame_is_that_of_a_full_import(name, blender, model, tmp_path):
    def shoot(budget, detail="PIXELS"):
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.ops.import_scene.paged_geometry(filepath=str(model), triangle_budget=budget)
        settings = staging.prepare().paged_geometry
        # At the default, even what no ray reaches would look nearly right in so small a frame.
        settings.render_detail, settings.render_pixels = detail, 3
        SETS[name]()
        return staging.pictures(tmp_path / f"{budget}-{detail}")

    truth = shoot(0, "VIEWPORT")
    assert staging.wrong_share(truth, shoot(200, "VIEWPORT")) > 0.02, "the set shows no detail"
    assert staging.wrong_share(truth, shoot(200)) < 0.01
