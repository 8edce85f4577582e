"""Detail that follows the view. With no window there is no timer, so the tests take its steps."""

from pathlib import Path
from types import SimpleNamespace

import bpy
import numpy as np
import pytest
from mathutils import Matrix

import looking
from looking import count, drawn_triangles
from meshopt_gltf.blender.data import view_modifier
from meshopt_gltf.blender.detail.purposes import follower
from meshopt_gltf.blender.detail.show import parts as showing_parts
from meshopt_gltf.blender.proxy import routine
from support import SOURCE_TRIANGLES, open_edges
from views import look_at, perspective

operators = bpy.ops.object
NEAR, ASIDE, FAR = (0, -2.5, 1), (0.5, -2.5, 1), (0, -900, 1)


@pytest.fixture(autouse=True)
def small_and_quick(monkeypatch):
    monkeypatch.setattr(follower, "REST", 0)
    monkeypatch.setattr(showing_parts, "_GROUPS_IN_A_PART", 1)  # so that the ring has several


def step(eye):
    view = Matrix(look_at(np.array(eye, float), np.zeros(3)).tolist())
    follower.step(bpy.context, [(view, Matrix(perspective(1).tolist()), 300)])


def rest_at(eye):
    step(eye)
    while not follower.is_settled():
        step(eye)


def drawn_corners():
    """Of all but the faces that only keep an object's dimensions."""
    found = []
    for item in bpy.context.evaluated_depsgraph_get().object_instances:
        if item.object.type == "MESH" and view_modifier.BOUNDS not in item.object.data.attributes:
            mesh, matrix = item.object.data, np.array(item.matrix_world)
            places = looking.positions(mesh) @ matrix[:3, :3].T + matrix[:3, 3]
            found.append(places[looking.triangles(mesh)])
    return np.concatenate(found)


def parts():
    return {obj.name for obj in bpy.data.objects if obj.is_runtime_data}


def everything():
    return looking.datablocks(), {o.name: o.modifiers.keys() for o in bpy.data.objects}


def test_detail_comes_and_goes_and_the_mesh_stays(proxy):
    before, size, dimensions = count(proxy), len(bpy.data.meshes), proxy.dimensions[:]
    rest_at(NEAR)
    corners = drawn_corners()
    assert 2 * before < len(corners) == before + follower.added_triangles()
    assert open_edges(corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3)) == 0
    assert (count(proxy), len(bpy.data.meshes)) == (before, size)
    assert proxy.dimensions[:] == pytest.approx(dimensions)
    assert {obj.name for obj in bpy.context.scene.objects} == {"Ring", "Camera"}
    rest_at(FAR)
    assert (drawn_triangles(), parts(), len(proxy.modifiers)) == (before, set(), 0)


def test_only_parts_that_change_are_replaced(proxy, monkeypatch):
    bpy.context.scene.paged_geometry.pixel_error = 0.01
    rest_at(NEAR)
    assert len(drawn_corners()) == SOURCE_TRIANGLES
    filled, fill = [], routine.fill
    monkeypatch.setattr(routine, "fill", lambda *given: filled.append(fill(*given)))
    rest_at(ASIDE)
    assert (len(drawn_corners()), filled) == (SOURCE_TRIANGLES, [])


def test_the_limit_and_the_switch(proxy):
    settings, before = bpy.context.scene.paged_geometry, count(proxy)
    settings.pixel_error, settings.triangle_limit = 0.01, 15_000
    rest_at(NEAR)
    assert before < len(drawn_corners()) <= 15_000
    settings.follow_view = False
    step(NEAR)
    assert (drawn_triangles(), parts()) == (before, set())


def test_parts_have_the_materials_of_their_object(proxy):
    slot = proxy.material_slots[1]
    slot.link, slot.material = "OBJECT", bpy.data.materials.new("Gold")
    rest_at(NEAR)
    names = {tuple(s.material.name for s in bpy.data.objects[p].material_slots) for p in parts()}
    assert names == {("Red", "Gold")}


def test_a_flight_leaves_no_stray_data(proxy, tmp_path):
    size, path = count(proxy), str(tmp_path / "shot.blend")
    looking.prepare_render(tmp_path / "frame", 8).frame_end = 1
    (tmp_path / "frame0001.png").mkdir()
    bpy.ops.ed.undo_push(message="Before")
    before = everything()
    rest_at(NEAR)
    bpy.ops.ed.undo_push(message="With detail")
    for action in (
        bpy.ops.ed.undo,
        bpy.ops.ed.redo,
        lambda: bpy.ops.wm.save_as_mainfile(filepath=path),
        bpy.ops.wm.revert_mainfile,
    ):
        rest_at(ASIDE)
        assert parts()
        action()
        assert (everything(), drawn_triangles()) == (before, size)
    rest_at(NEAR)
    with pytest.raises(RuntimeError):
        bpy.ops.render.render(animation=True)
    bpy.data.orphans_purge(do_recursive=True)
    rest_at(NEAR)
    assert len(drawn_corners()) > size
    follower.clear()
    assert (parts(), drawn_triangles()) == (set(), size)


@pytest.mark.parametrize("mode", ["EDIT", "SCULPT"])
def test_another_mode_shows_the_mesh_itself(proxy, mode):
    rest_at(NEAR)
    operators.mode_set(mode=mode)
    step(NEAR)
    assert not proxy.modifiers
    operators.mode_set(mode="OBJECT")
    rest_at(NEAR)
    assert len(drawn_corners()) > count(proxy)


@pytest.mark.parametrize(
    "apply",
    [
        lambda: operators.convert(target="MESH"),
        lambda: operators.modifier_apply(modifier=view_modifier.NAME),
    ],
    ids=["convert", "apply"],
)
def test_applying_the_modifier_leaves_the_proxy(proxy, apply):
    before = looking.positions(proxy.data)
    rest_at(NEAR)
    apply()
    rest_at(FAR)
    assert (looking.positions(proxy.data) == before).all()


def wrap_a_cube_round(obj):
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.modifiers.new("Wrap", "SHRINKWRAP").target = obj


OBSTACLES = {
    "edited by hand": lambda obj: setattr(obj.data.vertices[0], "co", (9, 9, 9)),
    "has modifiers": lambda obj: obj.modifiers.new("Mirror", "MIRROR"),
    "other objects use its surface": wrap_a_cube_round,
    "the cache is not in": lambda obj: Path(obj.data.paged_geometry.path).unlink(),
}


@pytest.mark.parametrize("reason", OBSTACLES)
def test_what_cannot_follow_shows_its_own_mesh_and_says_why(proxy, reason):
    rest_at(NEAR)
    OBSTACLES[reason](proxy)
    proxy.update_tag()
    rest_at(NEAR)
    assert not (view_modifier.of(proxy) or parts())
    assert reason in follower.obstacles()["Ring"]


def test_linked_assets_follow_too(linked):
    before = drawn_triangles()
    rest_at(NEAR)
    assert len(drawn_corners()) > 2 * before
    assert linked.modifiers.keys() == [view_modifier.NAME]
    follower.clear()
    assert (drawn_triangles(), linked.modifiers.keys()) == (before, [])


def paste_a_copy():
    bpy.data.libraries.write(path := bpy.app.tempdir + "copy.blend", {bpy.context.object})
    bpy.ops.wm.append(directory=path + "/Object", filename="Ring")


@pytest.mark.parametrize(
    "copy",
    [lambda: operators.duplicates_make_real(), lambda: operators.duplicate(), paste_a_copy],
    ids=["make real", "duplicate", "paste"],
)
def test_no_part_is_copied_into_the_file(proxy, tmp_path, copy):
    size = count(proxy)
    rest_at(NEAR)
    copy()
    rest_at(ASIDE)
    assert all(obj.name.startswith(("Ring", "Camera")) for obj in bpy.context.scene.objects)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"), copy=True)
    with bpy.data.libraries.load(str(tmp_path / "shot.blend")) as (saved, _):
        names = [*saved.objects, *saved.meshes, *saved.collections, *saved.node_groups]
    assert not [name for name in names if name.startswith(view_modifier.NAME)]
    assert {len(mesh.polygons) for mesh in bpy.data.meshes} == {size}


def test_detail_can_be_hit_by_a_ray(proxy):
    ray = (1, 0.1, 9), (0, 0, -1)

    def hit():
        return bpy.context.scene.ray_cast(bpy.context.evaluated_depsgraph_get(), *ray)[1][:]

    coarse = hit()
    bpy.context.scene.paged_geometry.pixel_error = 0.01
    rest_at(NEAR)
    followed = hit()
    operators.paged_geometry_full_detail()
    assert followed == pytest.approx(hit(), abs=1e-6)
    assert followed != pytest.approx(coarse, abs=1e-6)


@pytest.mark.parametrize(
    ("redraws", "worked"),
    [([1, 1, 1], [10, 10, 10]), ([200, 200, 200], [10, 10, 200]), ([1, 900, 1], [10, 10, 10])],
)
def test_work_keeps_pace_with_slow_redraws(monkeypatch, redraws, worked):
    """On a clock of whole milliseconds, of which each piece of work takes one."""
    clock, found = SimpleNamespace(monotonic=lambda: clock.now, now=0), []

    def steps():
        while True:
            clock.now += 1
            yield False

    monkeypatch.setattr(follower, "time", clock)
    monkeypatch.setattr(follower, "_SLICE", 10)
    monkeypatch.setattr(follower, "_state", follower._State(steps=steps()))
    for redraw in redraws:
        start = clock.now = clock.now + redraw
        follower._work()
        found.append(clock.now - start)
    assert found == worked


@pytest.mark.parametrize("scale", [(1, 1, 1), (1, 1, 4), (-1, 1, 1)])
def test_parts_are_shaded_as_the_whole_mesh_is(proxy, scale):
    def drawn_normals():
        drawn = (item.object for item in bpy.context.evaluated_depsgraph_get().object_instances)
        meshes = (obj.data for obj in drawn if obj.type == "MESH")
        found = [looking.normals(m) for m in meshes if view_modifier.BOUNDS not in m.attributes]
        return np.sort(np.concatenate(found), axis=0)

    proxy.scale = scale
    operators.transform_apply()
    bpy.context.scene.paged_geometry.pixel_error = 0.001
    rest_at(NEAR)
    assert len(parts()) > 1
    of_parts = drawn_normals()
    operators.paged_geometry_full_detail()
    rest_at(NEAR)
    np.testing.assert_allclose(of_parts, drawn_normals(), atol=0.02)
