"""In the viewport too, far copies are coarse, and the user's scene is none the worse for it."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix

import crowds
import looking
import twins
from crowds import SORTED, triangles_by_distance
from meshopt_gltf.blender.data import stand_ins
from meshopt_gltf.blender.detail.purposes import follower
from support import ring
from views import look_at, perspective

FAR_END = np.add(crowds.PLACES[-1], crowds.EYE)
with_stand_ins = pytest.mark.parametrize(
    "crowd", [crowds.collection_instances, crowds.scattered_collection]
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return ring(12_000).write(tmp_path_factory.mktemp("buckets") / "ring.glb")


@pytest.fixture
def rock(load, model, monkeypatch):
    monkeypatch.setattr(follower, "REST", 0)
    load(model, triangle_budget=200)
    return bpy.data.objects["Ring"]


def drawn():
    return triangles_by_distance(bpy.context.evaluated_depsgraph_get())


def steps_to(eye):
    view = look_at(np.array(eye, float), np.add(eye, (0, 9, -1))), perspective(1)
    regions = [(*(Matrix(each.tolist()) for each in view), 300)]
    yield follower.step(bpy.context, regions)
    while not follower.is_settled():
        yield follower.step(bpy.context, regions)


def rest_at(eye=crowds.EYE):
    list(steps_to(eye))
    return drawn()


def everything():
    uses = {
        obj.name: (obj.instance_collection and obj.instance_collection.name, obj.modifiers.keys())
        for obj in bpy.data.objects
    }
    return looking.datablocks(), uses, [obj.name for obj in bpy.context.selected_objects]


@pytest.mark.parametrize("crowd", SORTED, ids=lambda each: each.__name__)
def test_the_detail_goes_where_the_view_does(rock, crowd):
    crowd(rock)
    before, proxies = everything(), drawn()
    counts = rest_at()
    assert counts[0] > 5000 and max(counts[-8:]) < counts[0] / 5
    follower.scene_changed(set())
    assert rest_at() == counts
    counts = rest_at(FAR_END)
    assert counts[-1] > 5000 and max(counts[:8]) < counts[-1] / 5
    follower.clear()
    assert (everything(), drawn()) == (before, proxies)


@pytest.mark.parametrize("crowd", [crowds.linked_duplicates, crowds.our_instancer])
def test_the_limit_holds_on_the_way_too(rock, crowd, monkeypatch):
    monkeypatch.setattr(follower, "_SLICE", 1e-4)
    crowd(rock)
    bpy.context.scene.paged_geometry.triangle_limit = 30_000
    assert rest_at()[0] > 5000 and sum(drawn()) <= 30_000
    for eye in ((0, -2000, 1), crowds.EYE, (0, -60, 1), crowds.EYE):
        assert max(sum(drawn()) for _ in steps_to(eye)) < 60_000


def test_particles_never_vanish(rock):
    """Blender draws none of an object's parts for a particle."""
    crowds.particles(rock)
    proxies = drawn()
    assert rest_at()[0] > 5000
    bpy.context.scene.frame_set(2)
    next(steps_to(crowds.EYE))
    assert all(np.greater_equal(drawn(), proxies))
    bpy.data.objects["Emitter"].particle_systems[1].settings.use_whole_collection = True
    assert set(rest_at()[1:]) == {3 * looking.count(rock)}
    assert "particles draw it" in follower.obstacles()["Ring"]


@with_stand_ins
def test_far_instances_follow_an_edit(rock, crowd):
    def places():
        drawn = bpy.context.evaluated_depsgraph_get().object_instances
        own = (item for item in drawn if not item.object.original.is_runtime_data)
        return [(item.random_id, item.matrix_world.translation[:]) for item in own]

    def turn_instances():
        if tree := bpy.data.node_groups.get("Nodes"):
            tree.nodes["Instance on Points"].inputs["Rotation"].default_value = (0, 0, 1)

    crowd(rock)
    for edit in (
        lambda: setattr(rock.location, "z", 1),
        lambda: bpy.data.collections["Assets"].objects.link(rock.copy()),
        lambda: bpy.data.objects.remove(bpy.data.objects["Pebble"]),
        turn_instances,
        lambda: bpy.data.orphans_purge(do_recursive=True),
        lambda: bpy.data.objects.remove(rock),
    ):
        rest_at()
        assert stand_ins.existing()
        edit()
        rest_at()
        found = places()
        follower.clear()
        assert found == places()


def test_stand_ins_are_in_the_way_of_no_operator(rock):
    crowds.scattered_collection(rock)
    host = bpy.context.view_layer.objects.active = bpy.data.objects["Host"]
    host.select_set(True)
    host.scale.z = 2
    rest_at()
    assert stand_ins.existing() and rock.data.users == 2
    bpy.ops.object.transform_apply()
    near = rest_at()[0]
    bpy.ops.object.mode_set(mode="EDIT")
    next(steps_to(crowds.EYE))
    assert not stand_ins.existing() and max(drawn()) <= 2 * looking.count(rock) < near
    bpy.ops.object.mode_set(mode="OBJECT")
    assert rest_at()[0] == near


def test_a_pasted_instance_renders_its_detail(rock, tmp_path):
    crowds.collection_instances(rock)
    rest_at()
    bpy.data.libraries.write(path := str(tmp_path / "copy.blend"), {bpy.data.objects["Empty.024"]})
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.append(directory=f"{path}/Object", filename="Empty.024", instance_object_data=False)
    pasted = bpy.data.objects["Empty.024"]
    assert stand_ins.is_ours(pasted.instance_collection)
    pasted.location = 0, 0, 0
    twins.stage(tmp_path, crowds.EYE, 256)
    assert twins.given_to_engine(triangles_by_distance)[0][0] > 10_000


@with_stand_ins
def test_an_undo_step_or_an_autosave_with_stand_ins_loses_nothing(rock, crowd, tmp_path):
    crowd(rock)
    bpy.ops.ed.undo_push(message="Before")
    before = everything()
    rest_at()
    bpy.ops.ed.undo_push(message="With detail")
    bpy.ops.ed.undo()
    bpy.ops.ed.redo()
    assert everything() == before
    rest_at()
    bpy.data.libraries.write(
        path := str(tmp_path / "auto.blend"), {bpy.context.scene}
    )  # no handler
    bpy.ops.wm.open_mainfile(filepath=path)
    assert everything()[1] == before[1] and not stand_ins.existing()


@with_stand_ins
def test_instances_that_are_made_real_are_the_users(rock, crowd):
    crowd(rock)
    rest_at()
    bpy.ops.object.select_all(action="SELECT")
    bpy.ops.object.duplicates_make_real()
    rest_at()
    follower.clear()
    rings = [obj.name for obj in bpy.context.scene.objects if obj.data == rock.data]
    assert len(rings) == 2 * len(crowds.PLACES)
    assert all(name.removeprefix("Ring.").isdigit() for name in rings)
    assert not stand_ins.existing()


@with_stand_ins
def test_a_render_has_its_own_buckets(rock, crowd, tmp_path):
    crowd(rock)
    twins.aim(twins.stage(tmp_path, crowds.EYE, 256).camera, (0, 9, 0)).data.clip_end = 2000
    alone = twins.given_to_engine(triangles_by_distance)
    shown = rest_at(FAR_END)
    assert twins.given_to_engine(triangles_by_distance) == alone
    assert rest_at(FAR_END) == shown
