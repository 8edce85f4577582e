"""A frame loads what its picture needs, and the same whatever was rendered before it."""

import bpy
import numpy as np
import pytest

import staging
from meshopt_gltf.blender.detail import views
from meshopt_gltf.blender.proxy import cached, swaps
from meshopt_gltf.lod import sight
from shapes import Random, torus
from staging import camera, frames_triangles, plane, shade
from support import convert, one_mesh

SOURCE_TRIANGLES = 2 * 173**2


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    glb = one_mesh(*torus(Random(0), SOURCE_TRIANGLES, 5))
    return convert(glb.write(tmp_path_factory.mktemp("set") / "ring.glb")).path


@pytest.fixture
def ring(blender, model, tmp_path):
    """A proxy 3 m across, and a camera that looks down on it from 20 m."""
    bpy.ops.import_scene.paged_geometry(filepath=str(model), triangle_budget=200)
    staging.prepare(128).render.filepath = str(tmp_path / "frame")
    camera((0, 0, 20), lens=200)
    return bpy.data.objects["Thing"]


def loaded(name="Thing"):
    return frames_triangles()[0][name]


def wall():
    return plane(10, (0, 0, 10))


def flattened_cube():
    bpy.ops.mesh.primitive_cube_add(location=(0, 0, 10))
    bpy.context.object.scale.z = 0


def instanced_wall():
    collection, obj = bpy.data.collections.new("Wall"), wall()
    bpy.context.scene.collection.objects.unlink(obj)
    collection.objects.link(obj)
    bpy.ops.object.collection_instance_add(collection=collection.name)


def still_wall_in_motion_blur():
    wall()
    bpy.context.scene.render.use_motion_blur = True


def other_proxy():
    """The tube of a much larger copy, with a mesh of its own."""
    ring = bpy.data.objects["Thing"]
    bpy.context.scene.collection.objects.link(copy := ring.copy())
    copy.data, copy.scale, copy.location = ring.data.copy(), (10, 10, 10), (10, 0, 10)
    copy.rotation_mode, copy.rotation_euler.x = "XYZ", np.pi / 2
    return copy


def near_clipping():
    bpy.context.scene.camera.data.clip_end = 10


def region_beside_it():
    render, bpy.context.scene.camera.data.shift_x = bpy.context.scene.render, 2
    render.use_border, render.border_min_x = True, 0.5


@pytest.mark.parametrize(
    "hide",
    [
        *(wall, flattened_cube, instanced_wall, still_wall_in_motion_blur, other_proxy),
        *(near_clipping, region_beside_it),
    ],
)
def test_what_nothing_shows_stays_coarse(ring, hide):
    seen = loaded()
    hide()
    assert loaded() < seen / 4


def holdout():
    wall().is_holdout = True


def shadow_catcher():
    wall().is_shadow_catcher = True


def indirect_only():
    obj, collection = wall(), bpy.data.collections.new("Indirect")
    bpy.context.scene.collection.objects.unlink(obj)
    bpy.context.scene.collection.children.link(collection)
    collection.objects.link(obj)
    bpy.context.view_layer.layer_collection.children["Indirect"].indirect_only = True


def instancer_that_the_camera_does_not_see():
    instanced_wall()
    bpy.context.object.visible_camera = False


def hidden_from_renders():
    wall().hide_render = True


def unknown_shader():
    shade(wall(), "BsdfRayPortal")


def muted_shader():
    shade(wall(), "BsdfDiffuse").mute = True


def displaced():
    output = shade(obj := wall(), "BsdfDiffuse").outputs[0].links[0].to_node
    staging.feed(output, "Displacement", "Displacement")
    obj.data.materials[0].displacement_method = "DISPLACEMENT"


def erased_proxy():
    bpy.ops.object.select_all(action="DESELECT")
    other_proxy().select_set(True)
    bpy.context.view_layer.update()
    bpy.ops.object.paged_geometry_erase(center=(0, 0, 10), size=(5, 5, 16))


def no_size():
    wall().scale = 0, 0, 0


@pytest.mark.parametrize(
    "obstruct",
    [
        *(holdout, shadow_catcher, indirect_only, instancer_that_the_camera_does_not_see),
        *(hidden_from_renders, unknown_shader, muted_shader, displaced, erased_proxy, no_size),
    ],
)
def test_only_what_is_known_to_be_opaque_hides(ring, obstruct):
    seen = loaded()
    obstruct()
    assert loaded() >= seen


def test_a_mirror_that_is_too_heavy_to_trace_keeps_the_detail(ring, monkeypatch):
    seen = loaded()
    camera((0, 0, -15), lens=200)
    shade(plane(10, (0, 0, -17.5)), "BsdfPrincipled", Metallic=1, Roughness=0)
    monkeypatch.setattr("meshopt_gltf.blender.detail.views.obstacles._ORDINARY_TRIANGLES", 1)
    assert loaded() > seen / 2


@pytest.mark.parametrize("engine", ["CYCLES", "EEVEE", "BLENDER_WORKBENCH"])
def test_every_kind_of_object_may_stand_beside_it(ring, engine):
    scene, add = staging.prepare(128, engine), bpy.ops.object
    for create in (add.text_add, add.metaball_add, add.volume_add, add.armature_add):
        create(location=(3, 0, 0))
    add.lightprobe_add(location=(3, 0, 0))
    bpy.ops.mesh.primitive_cube_add(location=(4, 0, 0))
    bpy.context.object.modifiers.new("Hair", "PARTICLE_SYSTEM")
    hair = bpy.context.object.particle_systems[0].settings
    hair.type, hair.count, hair.hair_length, hair.render_type = "HAIR", 9, 0.1, "OBJECT"
    hair.instance_object = plane(1, (9, 0, 0))
    staging.add(bpy.data.hair_curves.new("Fur"), (5, 0, 0)).data.add_curves([3, 3])
    staging.lamp("AREA", (0, 0, 4))
    output = staging.world().outputs[0].links[0].to_node
    staging.feed(output, "Volume", "VolumeScatter")
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", 12.8

    meshes, _ = cached.look_up([ring])
    found = views.frame_sight(bpy.context.evaluated_depsgraph_get(), meshes, 0.5)
    assert found.pixels(np.ones(1), np.zeros((1, 3)), np.ones(1)) >= 10


def test_without_the_native_library_a_frame_has_all_the_detail(ring, monkeypatch):
    monkeypatch.setenv("MESHOPT_GLTF_PORTABLE", "1")
    assert loaded() == SOURCE_TRIANGLES


def test_a_scene_far_from_the_origin_loads_as_much(ring):
    seen = loaded()
    for obj in bpy.data.objects:
        obj.location.x += 2**16
    assert loaded() == seen


@pytest.mark.parametrize("cheap", [0, 500_000])
def test_a_smaller_frame_loads_less(ring, monkeypatch, cheap):
    monkeypatch.setattr(sight, "_CHEAP", cheap)
    render, counts = bpy.context.scene.render, []
    for render.resolution_percentage in (15, 50, 200):
        counts.append(loaded())
    assert counts[0] < counts[1] < counts[2]


def test_a_heavy_frame_is_more_lenient_than_a_cheap_one(ring, monkeypatch):
    strict = loaded()
    monkeypatch.setattr(sight, "_CHEAP", int(0.8 * strict))
    between = loaded()
    monkeypatch.setattr(sight, "_CHEAP", 0)
    assert loaded() <= between <= 0.8 * strict


@pytest.fixture
def approach(ring):
    """Six frames in which the camera comes nearer, and a second proxy stands in the way."""
    other_proxy().location.x = 14
    scene = bpy.context.scene
    staging.lamp("SUN", to=(1, 0, 0))
    for scene.frame_end, scene.camera.location.z in ((1, 300), (6, 25)):
        scene.camera.keyframe_insert("location", frame=scene.frame_end)
    return scene


def test_a_frame_is_the_same_alone_and_in_a_sequence(approach):
    sequence, alone = frames_triangles(animation=True), {}
    for frame in (5, 2, 6, 1, 4, 3):
        approach.frame_set(frame)
        (alone[frame],) = frames_triangles()
    assert sequence == [alone[frame] for frame in sorted(alone)]
    counts = [frame["Thing"] for frame in sequence]
    assert counts == sorted(counts) and len(set(counts)) > 3


def test_a_mesh_is_not_loaded_again_because_something_else_moves(ring, monkeypatch):
    scene, card, refilled = bpy.context.scene, plane(0.3, (0, 0, 10)), []
    staging.lamp("SUN", to=(1, 0, 0))
    staging.world()
    for scene.frame_end, card.location.x in ((1, -1), (5, 1)):
        card.keyframe_insert("location", frame=scene.frame_end)
    refill = swaps.refill
    monkeypatch.setattr(swaps, "refill", lambda *given: refilled.append(refill(*given)))
    counts = np.array([frame["Thing"] for frame in frames_triangles(animation=True)])
    assert len(counts) == 5 and (counts > 2000).all() and len(refilled) == 1
