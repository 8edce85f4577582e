"""What the user did to a proxy is never lost."""

import shutil

import bpy
import pytest

import looking
from looking import count
from shapes import Random, torus
from support import ROOT, SOURCE_TRIANGLES, one_mesh, reported

operators = bpy.ops.object


def test_swapping_keeps_the_users_work(proxy):
    mesh, gold = proxy.data, bpy.data.materials.new("Gold")
    mesh.materials[1], proxy.location, proxy.parent = gold, (1, 2, 3), bpy.context.scene.camera
    proxy.modifiers.new("Mirror", "MIRROR")
    proxy.name = mesh.name = "Renamed"
    operators.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="INVERT")
    operators.mode_set(mode="OBJECT")
    operators.paged_geometry_full_detail()
    assert (proxy.data, count(proxy), mesh.materials[1]) == (mesh, SOURCE_TRIANGLES, gold)
    assert (proxy.location[:], proxy.parent.name, len(proxy.modifiers)) == ((1, 2, 3), "Camera", 1)
    assert {face.material_index for face in mesh.polygons} == {0, 1}


@pytest.fixture
def two_uv_maps(load):
    arrays, faces = torus(Random(0), 2000, 2)
    load(one_mesh(arrays | {"TEXCOORD_1": arrays["TEXCOORD_0"] / 2}, faces), triangle_budget=500)
    return bpy.context.object.data


def test_swapping_the_names_of_uv_maps_is_an_edit(two_uv_maps, capfd):
    uv_maps = two_uv_maps.uv_layers
    first, second = uv_maps.keys()
    uv_maps[first].name, uv_maps[second].name, uv_maps["Spare"].name = "Spare", first, second
    operators.paged_geometry_full_detail()
    assert "edited by hand" in reported(capfd)


def test_swapping_keeps_the_settings_of_tools(two_uv_maps):
    mesh = two_uv_maps
    mesh.uv_layer_clone = mesh.uv_layer_stencil = mesh.uv_layers[1]
    mesh.attributes.active = mesh.attributes[name := mesh.uv_layers[1].name]
    mesh.use_auto_texspace, mesh.texspace_size, mesh["Wear"] = False, (3, 3, 3), 1.0
    mesh.keyframe_insert('["Wear"]')
    mesh.driver_add("texspace_location", 0)
    operators.paged_geometry_full_detail()
    assert len(mesh.polygons) == 2048
    assert mesh.uv_layer_clone.name == mesh.uv_layer_stencil.name == name
    assert mesh.attributes.active.name == name
    assert mesh.texspace_size[:] == (3, 3, 3)
    assert mesh.animation_data.action
    assert mesh.animation_data.drivers


def test_saving_keeps_what_is_hidden_and_selected(proxy, tmp_path):
    operators.paged_geometry_full_detail()
    operators.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="DESELECT")
    operators.mode_set(mode="OBJECT")
    proxy.data.vertices[7].select = True
    for proxy.data.polygons[5].hide in (False, True):
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
        assert [vertex.index for vertex in proxy.data.vertices if vertex.select] == [7]
        assert not any(face.select for face in proxy.data.polygons)
    assert [face.index for face in proxy.data.polygons if face.hide] == [5]


@pytest.mark.parametrize("mode", ["EDIT", "SCULPT", "TEXTURE_PAINT"])
def test_visiting_a_mode_and_reloading_are_no_edits(proxy, tmp_path, mode):
    operators.mode_set(mode=mode)
    operators.mode_set(mode="OBJECT")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.revert_mainfile()
    operators.paged_geometry_budget(triangle_budget=0)
    assert count(bpy.data.objects["Ring"]) == SOURCE_TRIANGLES


def test_a_stamp_of_release_1_0_is_replaced_by_one_that_sees_more(blender, tmp_path):
    folder = shutil.copytree(ROOT / "tests/data/release-1.0", tmp_path / "shot")
    bpy.ops.wm.open_mainfile(filepath=str(folder / "ring.blend"))
    obj = bpy.data.objects["Ring"]
    before = count(obj)
    obj.data.attributes.new(".private", "INT", "FACE").data[0].value = 1
    operators.paged_geometry_budget(triangle_budget=0)
    assert count(obj) == before


def test_swapping_keeps_the_choice_of_uv_map(two_uv_maps):
    uv_maps = two_uv_maps.uv_layers
    uv_maps.active_index, uv_maps[1].active_render = 1, True
    operators.paged_geometry_full_detail()
    uv_maps = bpy.context.object.data.uv_layers
    assert (uv_maps.active_index, uv_maps[1].active_render) == (1, True)


def hang_from_a_vertex(child, parent):
    child.parent, child.parent_type = parent, "VERTEX"


def bind_a_follower(target):
    bpy.ops.mesh.primitive_plane_add(location=(1, 0, 1))
    bpy.context.object.modifiers.new("Follow", "SURFACE_DEFORM").target = target
    operators.surfacedeform_bind(modifier="Follow")
    bpy.context.view_layer.update()
    assert bpy.context.object.modifiers["Follow"].is_bound
    target.select_set(True)


def turn_a_normal(obj):
    normals = looking.normals(obj.data)
    normals[0] = normals[0][[1, 2, 0]]
    obj.data.normals_split_custom_set(normals.tolist())


def drive_by_a_vertex(obj):
    target = bpy.context.scene.camera.driver_add("scale", 0).driver.variables.new().targets[0]
    target.id, target.data_path = obj, "data.vertices[3].co.x"


def mark_for_freestyle(obj):
    operators.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.mesh.mark_freestyle_edge()
    operators.mode_set(mode="OBJECT")


EDITS = {
    "vertex": lambda obj: setattr(obj.data.vertices[0], "co", (9, 9, 9)),
    "uv": lambda obj: setattr(obj.data.uv_layers[0].uv[0], "vector", (9, 9)),
    "material": lambda obj: setattr(
        face := obj.data.polygons[0], "material_index", 1 - face.material_index
    ),
    "seam": lambda obj: setattr(obj.data.edges[0], "use_seam", True),
    "paint": lambda obj: obj.data.color_attributes.new("Paint", "BYTE_COLOR", "POINT"),
    "weights": lambda obj: obj.vertex_groups.new().add([0], 1, "ADD"),
    "hook": lambda obj: obj.modifiers.new("Hook", "HOOK"),
    "sculpt mask": lambda obj: setattr(
        obj.data.attributes.new(".sculpt_mask", "FLOAT", "POINT").data[0], "value", 1
    ),
    "vertex parent": lambda obj: hang_from_a_vertex(bpy.context.scene.camera, obj),
    "shape key": lambda obj: obj.shape_key_add(),
    "text": lambda obj: obj.data.attributes.new("Notes", "STRING", "POINT"),
    "no normals": lambda obj: bpy.ops.mesh.customdata_custom_splitnormals_clear(),
    "cage": bind_a_follower,
    "turned normal": turn_a_normal,
    "renamed uv map": lambda obj: setattr(obj.data.uv_layers[0], "name", "Other"),
    "uv pin": lambda obj: setattr(obj.data.uv_layers[0].data[0], "pin_uv", True),
    "hidden face": lambda obj: setattr(obj.data.polygons[0], "hide", True),
    "hidden vertex": lambda obj: setattr(obj.data.vertices[0], "hide", True),
    "keyframe": lambda obj: obj.data.vertices[0].keyframe_insert("co"),
    "driver": lambda obj: obj.data.vertices[0].driver_add("co", 0),
    "read by a driver": drive_by_a_vertex,
    "freestyle": mark_for_freestyle,
    "private data": lambda obj: setattr(
        obj.data.attributes.new(".private", "INT", "FACE").data[0], "value", 1
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_mesh_is_replaced_only_when_asked(proxy, capfd, edit):
    before = count(proxy)
    proxy.data.paged_geometry.fixed = True  # so that no operator loads full detail first
    EDITS[edit](proxy)
    proxy.data.paged_geometry.fixed = False
    for operator in (operators.paged_geometry_full_detail, operators.paged_geometry_budget):
        operator()
        assert count(proxy) == before
        assert "edited by hand: Ring" in reported(capfd)
    operators.paged_geometry_full_detail(overwrite_edits=True)
    assert count(proxy) == SOURCE_TRIANGLES
    still_relied_on = edit in ("hook", "vertex parent", "cage", "read by a driver")
    operators.paged_geometry_proxy(overwrite_edits=still_relied_on)
    assert count(proxy) == before
