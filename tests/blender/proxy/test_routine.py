"""Routine work on a proxy gives what it would have given on the whole mesh."""

import bpy
import numpy as np
import pytest

import looking
from glb import Glb
from looking import count
from support import SOURCE_TRIANGLES, ring

operators = bpy.ops.object


def apply_transform(obj, scale=(2, 1, 3)):
    obj.location, obj.rotation_euler, obj.scale = (1, 2, 3), (0.3, 0, 1), scale
    operators.transform_apply()


def set_origin(obj):
    bpy.context.scene.cursor.location = (5, 0, 1)
    operators.origin_set(type="ORIGIN_CURSOR")


def mirror(obj):
    apply_transform(obj, (-1, 2, 1))


def duplicate(obj):
    operators.duplicate()
    bpy.data.objects.remove(obj)
    bpy.context.object.name = bpy.context.object.data.name = "Renamed"


STEPS = {
    "apply transform": [apply_transform],
    "mirror": [mirror],
    "mirror twice": [mirror, mirror],
    "set origin": [set_origin],
    "smooth": [lambda obj: operators.shade_smooth()],
    "flat": [lambda obj: operators.shade_flat()],
    "vertex group": [lambda obj: obj.vertex_groups.new(name="Later")],
    "all": [mirror, set_origin, lambda obj: operators.shade_flat(), duplicate],
}


def outcome(load, source, steps, budget):
    bpy.ops.wm.read_homefile(use_empty=True)
    load(source, triangle_budget=budget)
    for step in steps:
        step(bpy.context.object)
    if budget:
        operators.paged_geometry_full_detail()
    obj = bpy.context.object
    flat = [face.use_smooth for face in obj.data.polygons]
    exact = looking.faces(obj.data), flat, obj.vertex_groups.keys()
    return exact, looking.world_positions(obj), looking.normals(obj.data)


def assert_same_outcome(load, source, steps, budget):
    wanted, found = (outcome(load, source, steps, each) for each in (0, budget))
    assert found[0] == wanted[0]
    np.testing.assert_allclose(found[1], wanted[1], atol=1e-4)
    np.testing.assert_allclose(found[2], wanted[2], atol=0.02)


@pytest.mark.parametrize("steps", STEPS)
def test_detail_follows(load, tmp_path, steps):
    assert_same_outcome(load, ring(3000).write(tmp_path / "ring.glb"), STEPS[steps], 400)


@pytest.mark.parametrize("budget", [1, 40], ids=["empty", "flat"])
@pytest.mark.parametrize("step", [apply_transform, mirror, set_origin])
def test_a_proxy_need_not_have_volume(load, tmp_path, step, budget):
    glb, (x, z) = Glb(), np.mgrid[:30, :30].reshape(2, -1) / 29
    places = np.column_stack([x, np.zeros(900), z]).astype("f4")
    places[465, 1] = 0.001
    first = np.arange(900).reshape(30, 30)[:-1, :-1].reshape(-1, 1)
    faces = (first + np.array([0, 1, 30, 1, 31, 30])).reshape(-1, 3)
    glb.node("Floor", mesh=glb.mesh("Floor", {"POSITION": places}, faces))
    assert_same_outcome(load, glb.write(tmp_path / "floor.glb"), [step], budget)


def test_an_edit_among_routine_work_is_kept(proxy):
    before = count(proxy)
    proxy.data.vertices[0].co.x += 0.001
    apply_transform(proxy)
    operators.paged_geometry_full_detail()
    assert count(proxy) == before


def test_detail_goes_where_the_mesh_now_is(proxy):
    proxy.location = (100, 0, 0)
    operators.transform_apply()
    bpy.context.scene.cursor.location = (100, 0, 0)
    operators.paged_geometry_refine_cursor(radius=5)
    assert count(proxy) == SOURCE_TRIANGLES
