"""No edit costs a proxy its detail."""

import bpy  # noqa: I001 - bmesh exists only once bpy is imported
import bmesh
import numpy as np
import pytest

import looking
import twins
from looking import count
from meshopt_gltf.common import memory
from textured_site import write_site
from twins import TRIANGLES, both, open_land

operators = bpy.ops.object
MODES = ["EDIT", "SCULPT", "VERTEX_PAINT", "WEIGHT_PAINT", "TEXTURE_PAINT"]


@pytest.fixture
def source(blender, tmp_path):
    return twins.write_land(tmp_path / "land.glb")


def set_mode_unannounced(mode):
    twins.click("object.mode_set", mode=mode)
    bpy.context.view_layer.update()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("is_announced", [True, False], ids=["script", "key"])
def test_a_mode_has_full_detail_and_leaving_it_goes_back(source, mode, is_announced):
    set_mode = (
        (lambda mode: operators.mode_set(mode=mode)) if is_announced else set_mode_unannounced
    )
    land = open_land(source, 100)
    before = looking.positions(land.data)
    set_mode(mode)
    assert (land.mode, count(land)) == (mode, TRIANGLES)
    set_mode("OBJECT")
    assert (looking.positions(land.data) == before).all()


def move_a_vertex(land):
    operators.mode_set(mode="EDIT")
    mesh = bmesh.from_edit_mesh(land.data)
    min(mesh.verts, key=lambda vertex: vertex.co.length).co.z += 0.1
    bmesh.update_edit_mesh(land.data)
    operators.mode_set(mode="OBJECT")


def delete_by_selecting_in_object_mode(land):
    operators.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="DESELECT")
    operators.mode_set(mode="OBJECT")
    land.data.vertices[70].select = True
    operators.mode_set(mode="EDIT")
    bpy.ops.mesh.delete(type="VERT")
    operators.mode_set(mode="OBJECT")


def apply_a_modifier(land):
    twins.displaced(land)
    operators.modifier_apply(modifier="Displace")


def apply_a_modifier_that_reads_it(land):
    twins.shrinkwrapped(land)
    operators.modifier_apply(modifier="Wrap")
    bpy.data.objects.remove(land)


def convert(land):
    twins.displaced(land)
    operators.convert(target="MESH")


def join_into_another(land):
    twins.add_grid((3, 0, 0))
    land.select_set(True)
    operators.join()


def join_another(land):
    twins.add_grid((3, 0, 0))
    land.select_set(True)
    bpy.context.view_layer.objects.active = land
    operators.join()


def apply_a_constraint_that_reads_it(land):
    twins.constrained(land)
    operators.visual_transform_apply()
    bpy.data.objects.remove(land)
    operators.transform_apply()


def centre_the_geometry(land):
    operators.origin_set(type="GEOMETRY_ORIGIN")
    move_a_vertex(land)


def add_multires(land):
    operators.modifier_add(type="MULTIRES")


def explode(land):
    operators.quick_explode()


def paint_dirt(land):
    bpy.ops.paint.vertex_color_dirt()


def add_a_shape_key(land):
    operators.shape_key_add()


@pytest.mark.parametrize(
    "edit",
    [
        *(move_a_vertex, delete_by_selecting_in_object_mode, apply_a_modifier, convert),
        *(apply_a_modifier_that_reads_it, join_into_another, join_another, add_a_shape_key),
        *(apply_a_constraint_that_reads_it, centre_the_geometry, add_multires, explode, paint_dirt),
    ],
)
def test_an_edit_gives_what_it_does_on_a_full_import(source, tmp_path, edit):
    def steps(land):
        edit(land)
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
        bpy.ops.wm.revert_mainfile()
        bpy.ops.wm.obj_export(filepath=str(tmp_path / "out.obj"))  # which is not refused
        (obj,) = bpy.context.scene.objects
        return looking.positions(obj.data)

    np.testing.assert_allclose(*both(source, steps), atol=1e-6)


def test_instances_are_made_real_where_the_full_detail_puts_them(source):
    def steps(land):
        twins.own_scatter(land)
        operators.duplicates_make_real()
        return sorted(obj.location[:] for obj in bpy.data.objects)

    np.testing.assert_allclose(*both(source, steps), atol=1e-6)


def test_applying_a_modifier_reads_an_images_original(load, tmp_path):
    found = []
    for budget in (0, 1):
        bpy.ops.wm.read_homefile(use_empty=True)
        load(write_site(tmp_path), triangle_budget=100, texture_budget=budget)
        grid, texture = twins.add_grid((0, 0, 0), cuts=13), bpy.data.textures.new("T", "IMAGE")
        texture.image = bpy.data.images["Photo 0"]
        grid.modifiers.new("Displace", "DISPLACE").texture = texture
        operators.modifier_apply(modifier="Displace")
        found.append(looking.positions(grid.data))
    np.testing.assert_array_equal(*found)


def test_a_render_from_edit_mode_has_the_detail(source, tmp_path):
    def steps(land):
        twins.stage(tmp_path)
        operators.mode_set(mode="EDIT")
        return twins.photograph()

    assert twins.wrong(*both(source, steps)) == 0


def test_detail_that_a_button_loaded_outlasts_a_mode(source):
    land = open_land(source, 100)
    operators.paged_geometry_full_detail()
    for mode in ("EDIT", "OBJECT"):
        operators.mode_set(mode=mode)
    assert count(land) == TRIANGLES


@pytest.mark.parametrize("edit", [move_a_vertex, apply_a_modifier, join_another])
def test_an_edit_that_does_not_fit_is_refused(source, monkeypatch, edit):
    land = open_land(source, 100)
    before = looking.positions(land.data)
    monkeypatch.setattr(memory, "installed_bytes", lambda: 1_000_000)
    with pytest.raises(RuntimeError, match=r"Land needs full detail.*Use Separate"):
        edit(land)
    assert land.mode == "OBJECT"
    assert (looking.positions(land.data) == before).all()


def test_a_key_cannot_enter_a_mode_that_does_not_fit(source, monkeypatch, capfd):
    land = open_land(source, 100)
    monkeypatch.setattr(memory, "installed_bytes", lambda: 1_000_000)
    set_mode_unannounced("EDIT")
    assert (land.mode, "Use Separate" in capfd.readouterr().err) == ("OBJECT", True)
