"""Far copies of a mesh are rendered coarser than near ones, and are otherwise as they were."""

import sys

import bpy
import numpy as np
import pytest

import crowds
import looking
import twins
from crowds import SORTED, identities, triangles_by_distance
from meshopt_gltf.blender.proxy import swaps
from support import ring
from twins import given_to_engine

each_crowd = pytest.mark.parametrize("crowd", SORTED, ids=lambda each: each.__name__)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return ring(12_000).write(tmp_path_factory.mktemp("buckets") / "ring.glb")


@pytest.fixture
def set_up(blender, model, tmp_path):
    def set_up(crowd, budget=200, size=256):
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.ops.import_scene.meshopt_gltf(filepath=str(model), triangle_budget=budget)
        obj = bpy.data.objects["Ring"]
        obj.color, obj.pass_index = (0.25, 0.5, 0.75, 1), 7
        crowd(obj)
        scene = twins.stage(tmp_path, crowds.EYE, size)
        twins.aim(scene.camera, (0, 9, 0)).data.clip_end = 2000
        return scene

    return set_up


def drawn(**options):
    return given_to_engine(triangles_by_distance, **options)


def everything():
    uses = {
        obj.name: (obj.data, obj.instance_collection, obj.modifiers[:], obj.modifiers.active)
        for obj in bpy.data.objects
    }
    return {each for each in looking.datablocks() if each[1] != "Render Result"}, uses


@each_crowd
def test_far_copies_are_coarse_and_otherwise_as_in_a_full_import(set_up, crowd):
    set_up(crowd, budget=0)
    (truth,) = given_to_engine(identities)
    set_up(crowd)
    before = everything()
    ((found, counts),) = given_to_engine(lambda d: (identities(d), triangles_by_distance(d)))
    assert found == truth
    assert counts[0] > 5000 and max(counts[-8:]) < counts[0] / 5
    assert everything() == before


def test_far_copies_are_coarser_than_a_large_proxy(set_up):
    set_up(crowds.scattered_collection, budget=6000)
    assert drawn()[0][-1] < 6000 / 4


@pytest.mark.parametrize("name", ["Fels ü 岩", "x" * 50, "x" * 63])
def test_random_values_do_not_depend_on_the_kind_of_name(set_up, name):
    def crowd(obj):
        obj.name = name
        crowds.scattered_collection(obj)

    found = [set_up(crowd, budget) and given_to_engine(identities) for budget in (0, 200)]
    assert found[0] == found[1]


def test_children_whose_names_tie_are_picked_as_before(set_up):
    def crowd(obj):
        crowds.picked_children(obj)
        bpy.data.objects["Pebble"].name = "ring"

    found = [set_up(crowd, budget) and given_to_engine(identities) for budget in (0, 200)]
    assert found[0] == found[1]


@pytest.mark.parametrize("crowd", [crowds.linked_duplicates, crowds.scattered_collection])
def test_an_object_that_is_instanced_nearby_keeps_its_detail(set_up, crowd):
    """Its own copies are all far away."""
    scene = set_up(crowd)
    far = bpy.data.objects.get("Host") or bpy.data.objects["Ring"]
    far.location.y = 400
    near, collection = twins.add("Near"), bpy.data.collections.new("Near")
    near.instance_type, near.instance_collection = "COLLECTION", collection
    collection.objects.link(far)
    collection.instance_offset = far.location
    scene.view_layers[0].update()
    assert drawn()[0][0] > 5000


@pytest.mark.parametrize("crowd", [crowds.collection_instances, crowds.beside_points])
def test_a_frame_is_the_same_alone_and_only_changes_are_loaded(set_up, crowd, monkeypatch):
    scene, loads, replace = set_up(crowd), [], swaps.replace
    for scene.frame_end, scene.camera.location.y in ((1, -4), (2, 110), (3, 110), (4, -300)):
        scene.camera.keyframe_insert("location", frame=scene.frame_end)
    monkeypatch.setattr(swaps, "replace", lambda *given: loads.append(replace(*given)))
    frames = given_to_engine(lambda d: (triangles_by_distance(d), len(loads)), animation=True)
    assert frames[0][1] < frames[1][1] == frames[2][1]
    for frame, (counts, _) in enumerate(frames, 1):
        scene.frame_set(frame)
        assert drawn() == [counts]


@pytest.mark.parametrize("crowd", [crowds.scattered_collection, crowds.particles])
def test_each_view_layer_is_sorted(set_up, crowd):
    set_up(crowd).view_layers.new("Second")
    first, second = drawn()
    assert first == second and first[-1] < first[0] / 5


def cryptomatte(scene):
    scene.view_layers[0].use_pass_cryptomatte_object = True


def light_linking(scene):
    bpy.data.objects["Sun"].light_linking.receiver_collection = bpy.data.collections["Assets"]


def frame_script(scene):
    bpy.app.handlers.frame_change_pre.append(lambda *_: None)  # until the next file is opened


@pytest.mark.parametrize("obstacle", [cryptomatte, light_linking, frame_script])
def test_instances_share_one_cut_where_a_stand_in_could_show(set_up, obstacle):
    obstacle(set_up(crowds.our_instancer))
    assert len(set(drawn()[0])) == 1


def motion_blur(scene):
    scene.render.use_motion_blur = True


def particle_info(scene):
    bpy.data.materials["Red"].node_tree.nodes.new("ShaderNodeParticleInfo")


def whole_collection(scene):
    bpy.data.objects["Emitter"].particle_systems[1].settings.use_whole_collection = True


@pytest.mark.parametrize("obstacle", [motion_blur, particle_info, whole_collection])
def test_particles_stay_particles_where_nodes_could_differ(set_up, obstacle):
    obstacle(set_up(crowds.particles))
    (systems,) = given_to_engine(
        lambda d: [bool(i.particle_system) for i in d.object_instances if i.is_instance]
    )
    assert len(systems) >= 50 and all(systems)


def test_particles_follow_an_emitter_that_deforms(set_up):
    def frames(budget):
        scene, emitter = set_up(crowds.particles, budget), bpy.data.objects["Emitter"]
        emitter.modifiers.new("Wave", "WAVE").start_position_y = -0.5
        emitter.modifiers.move(2, 0)
        scene.frame_end = 2
        return given_to_engine(identities, animation=True)

    truth = frames(0)
    assert truth[0] != truth[1] and frames(200) == truth


def test_cycles_holds_one_cut(set_up):
    set_up(crowds.linked_duplicates, size=32)
    held = set()
    bpy.app.handlers.render_post.append(
        lambda *_: held.update(o.data for o in bpy.data.objects if o.type == "MESH")
    )
    bpy.ops.render.render()
    assert len(held) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Mesa's software OpenGL")
def test_eevee_shades_and_blurs_instances_as_in_a_full_import(set_up):
    def picture(budget):
        scene = set_up(crowds.beside_points, budget, 128)
        obj, scene.camera.data.lens = bpy.data.objects["Ring"], 40
        tree = twins.shade(card := twins.add_grid((0, -9, 0)), "ObjectInfo", "Random").id_data
        for slot in obj.material_slots:
            slot.link, slot.material = "OBJECT", card.active_material
        tint, both = tree.nodes.new("ShaderNodeAttribute"), tree.nodes.new("ShaderNodeCombineXYZ")
        tint.attribute_type, tint.attribute_name = "INSTANCER", "tint"
        tree.links.new(tree.nodes["Object Info"].outputs["Random"], both.inputs[0])
        tree.links.new(tint.outputs["Fac"], both.inputs[1])
        tree.links.new(both.outputs[0], tree.nodes["Emission"].inputs[0])
        for frame, obj.location.z in ((0, -3), (2, 3)):
            obj.keyframe_insert("location", frame=frame)
        bpy.data.objects["Host"].location.x = -3
        scene.render.engine = "BLENDER_EEVEE" + "_NEXT" * (bpy.app.version < (5, 0))
        scene.render.use_motion_blur, scene.eevee.taa_render_samples = True, 8
        bpy.app.handlers.render_post.append(lambda *_: object_counts.append(len(bpy.data.objects)))
        return twins.photograph()

    object_counts = []
    truth, found = picture(0), picture(200)
    assert object_counts[1] > object_counts[0]
    assert np.count_nonzero(truth[..., 3]) > 500 and twins.wrong(truth, found) < 0.01
