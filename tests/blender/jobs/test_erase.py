"""Erase, Separate and Restore, against the same boxes applied to the full mesh."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix

import looking
import twins
from drawing import drawn
from glb import Glb
from looking import count, cracks, drawn_corners, select
from meshopt_gltf.blender.detail.purposes import follower
from meshopt_gltf.blender.ui import box_scope, edit_panel, panels
from meshopt_gltf.common import memory
from shapes import Random
from support import SOURCE_TRIANGLES, convert, reported, ring
from views import look_at, perspective

operators = bpy.ops.object
BOX = {"center": (1, 0, 0), "size": (1.2, 0.7, 4)}


def corners(obj):
    return looking.world_positions(obj)[looking.triangles(obj.data)]


def is_inside(points, center=BOX["center"], size=BOX["size"], shrunk=1):
    return (np.abs(points - center) <= np.divide(size, 2) * shrunk).all(axis=-1)


def full_count(obj):
    select(obj)
    operators.paged_geometry_full_detail()
    return count(obj)


@pytest.fixture
def remaining(proxy):
    """How many of the ring's triangles have their centres outside the box."""
    full_count(proxy)
    outside = int((~is_inside(corners(proxy).mean(axis=1))).sum())
    operators.paged_geometry_proxy()
    return outside


def test_an_erasure_is_saved_listed_and_removed(proxy, remaining, tmp_path):
    cache, before = (tmp_path / "shot/ring.pgeo").read_bytes(), count(proxy)
    operators.paged_geometry_erase(**BOX)
    assert count(proxy) < before and not is_inside(corners(proxy), shrunk=0.999).any()
    operators.paged_geometry_erase(center=(0, 0, 0), size=(9, 9, 0.4), outside=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot/shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=bpy.data.filepath)
    proxy = bpy.data.objects["Ring"]
    assert full_count(proxy) < remaining
    operators.paged_geometry_restore(erasure="Outside 1")
    assert count(proxy) == remaining
    with pytest.raises(RuntimeError, match="no erasure named 'Outside 1'"):
        operators.paged_geometry_restore(erasure="Outside 1")
    operators.paged_geometry_restore()
    assert count(proxy) == SOURCE_TRIANGLES
    assert (tmp_path / "shot/ring.pgeo").read_bytes() == cache


def test_the_sidebar_counts_what_is_left(proxy, remaining):
    operators.paged_geometry_erase(**BOX)
    texts = drawn(panels.MainPanel.draw)
    full = int(
        texts[texts.index("Full") + 1].removeprefix("up to ").removesuffix(" tris").replace(",", "")
    )
    assert remaining <= full < SOURCE_TRIANGLES


def test_it_follows_the_object_through_applied_transforms(proxy, remaining):
    operators.paged_geometry_erase(**BOX)
    proxy.location, proxy.rotation_euler, proxy.scale = (5, 1, 2), (0.3, 0.2, 1), (2, -1, 3)
    operators.transform_apply()
    assert full_count(proxy) == remaining
    centres = corners(proxy).mean(axis=1)
    second = {"center": centres[0], "size": (1, 1, 1)}
    operators.paged_geometry_erase(**second)
    assert count(proxy) == (~is_inside(centres, **second)).sum()


def test_the_box_is_in_the_scenes_units(load):
    bpy.context.scene.unit_settings.scale_length = 0.01
    load(ring(), triangle_budget=2000)
    full_count(obj := bpy.data.objects["Ring"])
    box = {name: np.multiply(value, 100) for name, value in BOX.items()}
    expected = (~is_inside(corners(obj).mean(axis=1), **box)).sum()
    operators.paged_geometry_erase(**box)
    assert count(obj) == expected < SOURCE_TRIANGLES


def test_an_object_that_shares_the_mesh_keeps_all_of_it(proxy, remaining):
    bpy.context.collection.objects.link(twin := proxy.copy())
    twin.location.z = 10
    select(proxy, twin)
    operators.paged_geometry_erase(**BOX)
    assert (full_count(proxy), full_count(twin)) == (remaining, SOURCE_TRIANGLES)


def test_a_linked_proxy_is_erased_only_where_that_can_be_saved(linked, tmp_path):
    bpy.context.view_layer.update()
    select(*(obj for obj in bpy.context.view_layer.objects if obj.type != "CAMERA"))
    if linked.library:
        with pytest.raises(RuntimeError, match=r"are linked|instances real"):
            operators.paged_geometry_erase(**BOX)
        return
    operators.paged_geometry_separate(**BOX)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "local.blend"))
    bpy.ops.wm.open_mainfile(filepath=bpy.data.filepath)
    assert 0 < full_count(bpy.context.scene.objects["Ring"]) < SOURCE_TRIANGLES
    assert len(drawn_corners()) == SOURCE_TRIANGLES


def test_it_holds_in_exports_and_crops(proxy, remaining, tmp_path, load):
    operators.paged_geometry_erase(**BOX)
    bpy.ops.export_scene.meshopt_gltf(filepath=str(tmp_path / "out.glb"))
    operators.paged_geometry_crop(center=(0, 0, 0), size=(9, 9, 9))
    assert count(bpy.context.object) == remaining
    load(tmp_path / "out.glb")
    assert sum(count(o) for o in bpy.context.selected_objects if o.type == "MESH") == remaining


def test_it_holds_in_a_render(proxy, tmp_path):
    operators.paged_geometry_erase(center=(5, 0, 0), size=(10, 9, 9))
    alpha = looking.render(tmp_path / "frame.png")[..., 3]
    assert alpha[:, :23].max() > 0.9 and alpha[:, 26:].max() == 0


def test_it_survives_relinking_to_other_geometry(proxy, tmp_path):
    operators.paged_geometry_erase(**BOX)
    other = convert(ring(20_000, seed=1).write(tmp_path / "other.glb"))
    operators.paged_geometry_relink(filepath=str(other.path))
    assert not is_inside(corners(proxy), shrunk=0.999).any()
    assert 0 < full_count(proxy) < other.meshes[0].triangles
    assert not is_inside(corners(proxy).mean(axis=1)).any()


@pytest.mark.parametrize("made_local", [False, True])
def test_the_cache_is_not_replaced_by_what_is_left_of_it(proxy, remaining, tmp_path, made_local):
    cache = tmp_path / "shot/ring.pgeo"
    (tmp_path / "shot/ring.glb").unlink()
    operators.paged_geometry_erase(**BOX)
    full_count(proxy)
    if made_local:
        operators.paged_geometry_make_local()
    before = cache.read_bytes()
    with pytest.raises(RuntimeError, match="would lose"):
        bpy.ops.export_scene.paged_geometry(filepath=str(cache))
    assert (count(proxy), cache.read_bytes()) == (remaining, before)


def test_bad_boxes_and_edited_meshes_are_refused(proxy):
    before = looking.datablocks(), count(proxy)
    for box, problem in (
        ({"center": (0, 0, 0), "size": (0.2, 0.2, 0.2)}, "inside the box"),  # the ring's own hole
        ({"center": (50, 0, 0), "size": (1, 1, 1), "outside": True}, "inside the box"),
        ({"center": (0, 0, 0), "size": (9, 9, 9), "outside": True}, "outside the box"),
        ({"center": (1, 0, 0), "size": (1, 0, 1)}, "no volume"),
    ):
        with pytest.raises(RuntimeError, match=problem):
            operators.paged_geometry_erase(**box)
    proxy.data.vertices[0].co.z += 0.1
    with pytest.raises(RuntimeError, match="edited by hand"):
        operators.paged_geometry_separate(**BOX)
    assert (looking.datablocks(), count(proxy)) == before


def test_everything_can_be_erased_and_restored(proxy):
    before = count(proxy)
    operators.paged_geometry_erase(center=(0, 0, 0), size=(9, 9, 9))
    assert (count(proxy), full_count(proxy), len(proxy.data.vertices)) == (0, 0, 0)
    operators.paged_geometry_proxy()
    operators.paged_geometry_restore()
    assert count(proxy) == before


def test_a_box_alone_acts_on_every_visible_proxy(proxy, remaining):
    operators.empty_add(type="CUBE", location=BOX["center"])
    bpy.context.object.scale = np.divide(BOX["size"], 2)
    operators.paged_geometry_erase()
    assert full_count(proxy) == remaining
    proxy.location.z = 3
    operators.paged_geometry_show_box(erasure="Inside 1")
    assert bpy.context.object.location[:] == pytest.approx((1, 0, 3), abs=1e-5)
    assert bpy.context.object.scale[:] == pytest.approx(np.divide(BOX["size"], 2))


def test_a_drawn_box_acts_on_the_proxies_that_were_selected(proxy, remaining):
    def draw_box():
        bpy.context.scene.collection.objects.link(empty := bpy.data.objects.new("Sketch", None))
        empty.empty_display_type, empty.location = "CUBE", BOX["center"]
        empty.scale = np.divide(BOX["size"], 2)
        box_scope.take_as_box(bpy.context, empty)
        bpy.context.view_layer.update()

    bpy.context.scene.collection.objects.link(ground := proxy.copy())
    select(proxy)
    draw_box()
    draw_box()
    operators.paged_geometry_erase()
    texts = drawn(edit_panel.EditPanel.draw)
    assert {f"The box acts on {proxy.name}", "Inside 1"}.issubset(texts)
    assert (full_count(proxy), full_count(ground)) == (remaining, SOURCE_TRIANGLES)
    operators.select_all(action="DESELECT")
    draw_box()
    assert "The box acts on 2 objects" in drawn(edit_panel.EditPanel.draw)


def test_a_part_and_its_proxy_are_the_whole_surface(proxy, remaining, capfd):
    operators.paged_geometry_separate(**BOX)
    part = bpy.context.object
    assert (count(part), part.data.paged_geometry.path) == (SOURCE_TRIANGLES - remaining, "")
    assert part.data.materials[:] == proxy.data.materials[:]
    assert {face.material_index for face in part.data.polygons} == {0, 1}
    assert part.data.uv_layers.keys() == proxy.data.uv_layers.keys()
    assert count(proxy) < 4000 and cracks(drawn_corners()) == 0
    assert not proxy.data.copy().validate()
    assert full_count(proxy) == remaining and cracks(drawn_corners()) == 0
    operators.paged_geometry_restore()
    assert f"beneath: {part.name}" in reported(capfd)


def test_a_hole_in_a_flat_surface_is_rendered_with_the_edge_of_the_full_detail(blender, tmp_path):
    twins.add_grid((0.5, -0.5, 0), size=1, cuts=60)
    operators.paged_geometry_make_proxy(filepath=str(tmp_path / "flat.pgeo"), triangle_budget=50)
    operators.paged_geometry_erase(center=(0.5, -0.5, 0), size=(0.1, 0.1, 1), rotation=(0, 0, 0.4))
    scene = twins.stage(tmp_path, eye=(0.5, -0.501, 0.3))
    picture = twins.photograph()
    scene.paged_geometry.render_detail = "FULL"
    assert twins.wrong(twins.photograph(), picture) < 0.002


def test_a_render_has_no_band_round_a_part(blender, tmp_path):
    land = twins.open_land(twins.write_land(tmp_path / "land.glb"), 100)
    select(land)
    operators.paged_geometry_full_detail()
    source = {point.tobytes() for point in looking.positions(land.data)}
    operators.paged_geometry_proxy()
    operators.paged_geometry_separate(center=(0.1, -0.1, 0), size=(0.1, 0.1, 1))
    twins.stage(tmp_path, eye=(0, -90, 9), size=16)
    (rendered,) = twins.given_to_engine(lambda _: looking.positions(land.data))
    assert not source.issuperset(point.tobytes() for point in looking.positions(land.data))
    assert source.issuperset(point.tobytes() for point in rendered)


def test_the_viewports_detail_meets_the_part(load):
    load(ring(300_000), triangle_budget=2000)
    operators.paged_geometry_separate(**BOX)
    bpy.context.scene.paged_geometry.pixel_error = 4
    view = Matrix(look_at(np.array((-2.0, -2, 1)), np.zeros(3))), Matrix(perspective(1)), 1000
    for _ in range(2):
        follower.step(bpy.context, [view])
    while not follower.is_settled():
        follower.step(bpy.context, [view])
    shown = drawn_corners()
    shown = shown[np.ptp(shown, axis=1).any(axis=1)]  # without what marks the proxy's bounds
    assert follower.added_triangles() > 30_000 and cracks(shown) == 0
    follower.clear()


def test_polygons_and_their_attributes_are_kept(blender, path):
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=160, y_subdivisions=160)
    obj, mesh = bpy.context.object, bpy.context.object.data
    middles = looking.positions(mesh)[[edge.vertices[:] for edge in mesh.edges]].mean(axis=1)
    mesh.attributes.new("along", "FLOAT", "EDGE").data.foreach_set("value", middles[:, 0] + 5)
    mesh.attributes.new("number", "INT", "FACE").data.foreach_set("value", range(count(obj)))
    centres = np.array([face.center for face in mesh.polygons])
    operators.paged_geometry_make_proxy(filepath=str(path), triangle_budget=500)
    operators.paged_geometry_separate(center=(0, 0, 0), size=(1, 0.7, 1), rotation=(0, 0, 0.4))
    part = bpy.context.object
    full_count(obj)
    assert looking.drawn_triangles() == 2 * 160**2
    for mesh in (obj.data, part.data):
        sizes = [face.loop_total for face in mesh.polygons]
        assert 0 < sizes.count(3) < 0.1 * sizes.count(4) and not mesh.copy().validate()
        numbers = [each.value for each in mesh.attributes["number"].data]
        assert np.abs(centres[numbers] - [face.center for face in mesh.polygons]).max() < 0.005
        ends = looking.positions(mesh)[[edge.vertices[:] for edge in mesh.edges]]
        is_diagonal = (np.ptp(ends, axis=1)[:, :2] > 1e-4).all(axis=1)
        expected = np.where(is_diagonal, 0, ends.mean(axis=1)[:, 0] + 5)
        assert np.allclose([each.value for each in mesh.attributes["along"].data], expected)


def test_a_cloud_is_divided_with_its_colours(load):
    glb, places = Glb(), Random(0).uniform(0, 1, (30_000, 3)).astype("f4")
    glb.node("Cloud", mesh=glb.mesh("Cloud", {"POSITION": places, "COLOR_0": places}, mode=0))
    load(glb, point_budget=2000)
    cloud = bpy.data.objects["Cloud"]
    operators.paged_geometry_separate(center=(0, 0, 0), size=(0.5, 9, 9))
    part = bpy.context.object
    assert part.modifiers.keys() == cloud.modifiers.keys()
    reds = [each.color[0] for each in part.data.color_attributes[0].data]
    assert sorted(reds) == pytest.approx(np.sort(places[places[:, 0] <= 0.25, 0]))
    assert looking.positions(cloud.data)[:, 0].min() > 0.25
    full_count(cloud)
    assert len(cloud.data.vertices) + len(part.data.vertices) == len(places)


def test_copies_that_lose_everything_share_one_empty_mesh(proxy, remaining, tmp_path, load):
    for height in range(1, 6):
        bpy.context.collection.objects.link(twin := proxy.copy())
        twin.location.z = 10 * height
    operators.select_all(action="SELECT")
    operators.paged_geometry_erase(**BOX, outside=True)
    assert len([mesh for mesh in bpy.data.meshes if mesh.users]) == 2
    bpy.ops.export_scene.meshopt_gltf(filepath=str(tmp_path / "all.glb"))
    bpy.ops.export_scene.meshopt_gltf(filepath=str(tmp_path / "few.glb"), triangle_budget=1000)
    bpy.ops.export_scene.paged_geometry(filepath=str(tmp_path / "all.pgeo"))
    assert looking.render(tmp_path / "frame.png")[..., 3].max() > 0.9
    bpy.ops.wm.read_homefile(use_empty=True)
    load(tmp_path / "all.glb")
    bpy.ops.import_scene.paged_geometry(filepath=str(tmp_path / "all.pgeo"), triangle_budget=0)
    assert looking.drawn_triangles() == 2 * (SOURCE_TRIANGLES - remaining)
    bpy.ops.wm.read_homefile(use_empty=True)
    load(tmp_path / "few.glb")
    assert 400 < looking.drawn_triangles() <= 1000


def test_a_part_that_would_not_fit_in_memory_is_refused(proxy, monkeypatch):
    monkeypatch.setattr(memory, "installed_bytes", lambda: 1000)
    with pytest.raises(RuntimeError, match="Make it smaller"):
        operators.paged_geometry_separate(**BOX)


def test_it_survives_a_rebuild_and_edit_mode(proxy, remaining):
    operators.paged_geometry_erase(**BOX)
    operators.paged_geometry_rebuild()
    operators.mode_set(mode="EDIT")
    assert count(proxy) == remaining
    operators.mode_set(mode="OBJECT")
    assert count(proxy) < 2500 and not is_inside(corners(proxy), shrunk=0.999).any()
