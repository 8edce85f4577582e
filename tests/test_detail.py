"""Opening at a budget, the sidebar's operators, rendering and saving."""

import shutil
import subprocess
import sys

import bpy
import pytest

import looking
from looking import count
from meshopt_gltf.blender import links
from meshopt_gltf.blender.ui import preferences
from scene_sums import differences
from shapes import Random, torus
from support import ASSETS, SOURCE_TRIANGLES, TRUTH, convert, one_mesh, open_edges, reported, ring

operators = bpy.ops.object


def test_a_gltf_opens_at_a_budget_with_all_else_that_it_has(load, tmp_path):
    source = shutil.copy(ASSETS / "packed/still-life-kept.glb", tmp_path / "still.glb")
    load(source, triangle_budget=1500)
    assert 1050 <= looking.drawn_triangles() <= 1500
    assert (len(bpy.data.cameras), len(bpy.data.lights), len(bpy.data.images)) == (1, 2, 2)
    operators.paged_geometry_budget(triangle_budget=0)
    assert differences(TRUTH["packed/still-life-kept.glb"]) == []


def test_skinned_meshes_stay_whole_and_an_impossible_budget_is_reported(load, tmp_path):
    source = shutil.copy(ASSETS / "packed/worm-cc.glb", tmp_path / "worm.glb")
    assert "Even the coarsest cut has 236 triangles" in load(source, triangle_budget=100)
    assert differences(TRUTH["packed/worm-cc.glb"]) == []


@pytest.mark.parametrize("instancing", ["OBJECTS", "GEOMETRY_NODES"])
def test_instances_count_against_the_budget(load, instancing):
    glb = ring(2000)
    glb.instanced(
        "Many",
        glb.mesh("Small", *torus(Random(0), 2000, 2)),
        {"TRANSLATION": Random(0).rand(40, 3)},
    )
    load(glb, triangle_budget=20_000, instancing=instancing)
    assert 14_000 <= looking.drawn_triangles() <= 20_000
    operators.paged_geometry_budget(triangle_budget=50_000)
    assert 35_000 <= looking.drawn_triangles() <= 50_000


def test_the_cache_is_built_only_when_there_is_no_fresh_one(load, tmp_path):
    source, cache = ring(2000).write(tmp_path / "ring.glb"), tmp_path / "ring.pgeo"
    load(source, write_cache=True, lz4_level=3)
    assert looking.drawn_triangles() == 2048
    built = cache.read_bytes()
    load(source, triangle_budget=500)
    assert cache.read_bytes() == built
    load(ring(2000, seed=1).write(source), triangle_budget=500)
    assert cache.read_bytes() != built


def test_another_files_cache_is_left_alone(load, tmp_path):
    theirs = convert(ring(200).write(tmp_path / "ring.gltf")).path.read_bytes()
    load(ring(2000).write(tmp_path / "ring.glb"), triangle_budget=500)
    assert (tmp_path / "ring.pgeo").read_bytes() == theirs
    assert (tmp_path / "ring.glb.pgeo").exists()


def test_a_cache_that_read_the_file_otherwise_is_left_alone(proxy, load, tmp_path):
    load(tmp_path / "shot/ring.glb", triangle_budget=500, weld=True)
    proxy.select_set(True)
    operators.paged_geometry_full_detail()
    assert count(proxy) == SOURCE_TRIANGLES


def test_a_rounded_or_partial_cache_says_so(load, tmp_path, capfd):
    source = ring(2000).write(tmp_path / "ring.glb")
    convert(source, quantize_bits=8)
    assert "rounds positions to 8 bits" in load(source, triangle_budget=500)
    bpy.ops.import_scene.paged_geometry(filepath=str(convert(source, max_triangles=9).path))
    assert "built without 1 mesh" in reported(capfd)


def test_a_read_only_folder_sends_the_cache_elsewhere(load, tmp_path, monkeypatch):
    (folder := tmp_path / "locked").mkdir()
    source = ring(2000).write(folder / "ring.glb")
    monkeypatch.setattr(preferences, "cache_folder", lambda: tmp_path / "caches")
    folder.chmod(0o555)
    assert "read-only" in load(source, triangle_budget=500)
    assert (len(list((tmp_path / "caches").iterdir())), list(folder.iterdir())) == (1, [source])
    folder.chmod(0o755)


def test_refining_and_going_back(proxy):
    first = count(proxy)
    assert 1400 <= first <= 2000
    sizes = []
    for pixels in (12, 6, 0.1):
        operators.paged_geometry_refine(target="CAMERA", pixel_error=pixels)
        sizes.append(count(proxy))
        assert open_edges(looking.positions(proxy.data), looking.triangles(proxy.data)) == 0
    assert first < sizes[0] < sizes[1] < sizes[2] == SOURCE_TRIANGLES
    operators.paged_geometry_refine(target="CAMERA", pixel_error=0.1, triangle_limit=10_000)
    assert 7000 <= count(proxy) <= 10_000
    operators.paged_geometry_proxy()
    assert count(proxy) == first
    operators.paged_geometry_full_detail()
    assert count(proxy) == SOURCE_TRIANGLES


def test_refining_round_the_cursor_and_level_colours(proxy):
    proxy.location.x = 10
    bpy.context.scene.cursor.location = (11.4, 0, 0)
    operators.paged_geometry_refine_cursor(radius=0.05)
    operators.paged_geometry_levels(show=True)
    mesh = proxy.data
    colors = mesh.color_attributes.active_color
    assert colors.name == links.LEVEL_COLORS
    near, far = (
        pick(mesh.polygons, key=lambda face: face.center.x).loop_start for pick in (max, min)
    )
    assert [round(255 * c) for c in colors.data[near].color_srgb[:3]] == [215, 48, 39]
    assert colors.data[far].color[:] != colors.data[near].color[:]
    assert count(proxy) < SOURCE_TRIANGLES
    operators.paged_geometry_levels(show=False)
    assert not mesh.color_attributes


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


def test_swapping_keeps_the_choice_of_uv_map(load):
    arrays, faces = torus(Random(0), 2000, 2)
    load(one_mesh(arrays | {"TEXCOORD_1": arrays["TEXCOORD_0"]}, faces), triangle_budget=500)
    uv_maps = bpy.context.object.data.uv_layers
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
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_mesh_is_replaced_only_when_asked(proxy, capfd, edit):
    before = count(proxy)
    EDITS[edit](proxy)
    for operator in (operators.paged_geometry_full_detail, operators.paged_geometry_budget):
        operator()
        assert count(proxy) == before
        assert "edited by hand: Ring" in reported(capfd)
    operators.paged_geometry_full_detail(overwrite_edits=True)
    assert count(proxy) == SOURCE_TRIANGLES
    operators.paged_geometry_proxy(overwrite_edits=edit in ("hook", "vertex parent", "cage"))
    assert count(proxy) == before


def test_the_budget_counts_what_is_drawn(proxy):
    bpy.context.scene.collection.children.link(shelf := bpy.data.collections.new("Shelf"))
    for _ in range(5):
        shelf.objects.link(proxy.copy())
    bpy.context.view_layer.layer_collection.children["Shelf"].exclude = True
    proxy.modifiers.new("Array", "ARRAY").count = 3
    operators.paged_geometry_budget(triangle_budget=15_000)
    assert 10_500 <= looking.drawn_triangles() <= 15_000


def test_the_budget_counts_each_copys_own_modifiers(proxy):
    for _ in range(4):
        bpy.context.collection.objects.link(last := proxy.copy())
    proxy.modifiers.new("Array", "ARRAY").count = 10
    last.modifiers.new("Normals", "WEIGHTED_NORMAL")
    operators.paged_geometry_budget(triangle_budget=20_000)
    assert 14_000 <= looking.drawn_triangles() <= 20_000


@pytest.mark.parametrize("as_instance", [True, False])
def test_the_budget_counts_what_geometry_nodes_scatter(load, as_instance):
    glb = ring(8000)
    glb.instanced("Many", 0, {"TRANSLATION": Random(0).rand(20, 3)})
    load(glb, triangle_budget=5000, instancing="GEOMETRY_NODES")
    nodes = bpy.data.node_groups["Meshopt Instances"].nodes
    nodes["Object Info"].inputs["As Instance"].default_value = as_instance
    operators.paged_geometry_budget(triangle_budget=20_000)
    assert 14_000 <= looking.drawn_triangles() <= 20_000


def test_the_budget_counts_meshes_that_deform(load):
    glb, (arrays, faces) = ring(8000), torus(Random(0), 2000, 2)
    targets = [glb.attributes({"POSITION": arrays["NORMAL"]})]
    glb.node("Face", mesh=glb.mesh("Face", arrays, faces, targets=targets))
    load(glb, triangle_budget=4000)
    operators.paged_geometry_budget()
    assert 2800 <= looking.drawn_triangles() <= 4000


def test_files_that_are_imported_together_share_the_budget(blender, tmp_path, capfd):
    files = [{"name": ring(8000, n).write(tmp_path / f"{n}.glb").name} for n in range(3)]
    bpy.ops.import_scene.meshopt_gltf(directory=str(tmp_path), files=files, triangle_budget=6000)
    assert 4200 <= (drawn := looking.drawn_triangles()) <= 6000
    assert f"{drawn:,} triangles" in reported(capfd)


def test_a_narrow_panorama_is_refined_like_a_narrow_lens(proxy):
    camera, half = bpy.context.scene.camera, 0.04
    camera.location.y, camera.data.angle = -40, 2 * half
    operators.paged_geometry_refine(target="CAMERA", pixel_error=4)
    through_a_lens = count(proxy)
    camera.data.type, camera.data.panorama_type = "PANO", "EQUIRECTANGULAR"
    camera.data.longitude_min, camera.data.longitude_max = -half, half
    operators.paged_geometry_refine(target="CAMERA", pixel_error=4)
    assert count(proxy) == pytest.approx(through_a_lens, rel=0.3)
    assert through_a_lens > 5000


def test_each_of_a_files_scenes_has_the_budget(load):
    glb = ring(8000)
    other = glb.node("Other", mesh=glb.mesh("Other", *torus(Random(0), 8000, 2, 50)))
    glb.doc["scenes"].append({"nodes": [glb.roots.pop(other)]})
    load(glb, triangle_budget=3000)
    assert 2100 <= looking.drawn_triangles() <= 3000


def test_a_copy_that_a_modifier_puts_in_view_is_refined(proxy):
    before, proxy.location.x = count(proxy), -300
    proxy.modifiers.new("Mirror", "ARRAY").relative_offset_displace.x = 300 / proxy.dimensions.x
    operators.paged_geometry_refine(target="CAMERA", pixel_error=2)
    assert count(proxy) > 2 * before


def test_a_proxy_is_never_exported_over_its_own_cache(proxy, tmp_path, capfd):
    with pytest.raises(RuntimeError, match="would lose the rest"):
        bpy.ops.export_scene.paged_geometry(filepath=str(tmp_path / "shot/ring.pgeo"))
    bpy.ops.export_scene.paged_geometry(filepath=str(tmp_path / "other.pgeo"))
    assert "reduced detail that they show now: Ring" in reported(capfd)


def test_a_damaged_page_changes_nothing(proxy, tmp_path):
    before, path = count(proxy), tmp_path / "shot/ring.pgeo"
    path.write_bytes(path.read_bytes()[:-9] + b"different")
    with pytest.raises(RuntimeError, match=r"ring\.pgeo: page \d+ is damaged"):
        operators.paged_geometry_full_detail()
    assert count(proxy) == before


@pytest.fixture
def rendered(proxy):
    """The ring's size as each frame is finished."""
    sizes = []
    handler = bpy.app.handlers.render_post
    handler.append(record := lambda *_: sizes.append(len(bpy.data.meshes["Ring"].polygons)))
    yield sizes
    handler.remove(record)


def test_a_render_shows_the_real_geometry_and_returns_to_the_proxy(proxy, tmp_path, load):
    operators.paged_geometry_budget(triangle_budget=60)
    before, settings = count(proxy), bpy.context.scene.paged_geometry
    images = {}
    for settings.render_detail in ("VIEWPORT", "PIXELS", "FULL"):
        images[settings.render_detail] = looking.render(tmp_path / f"{settings.render_detail}.png")[
            ..., 3
        ]
        assert count(proxy) == before
    bpy.data.objects.remove(proxy)
    load(tmp_path / "shot/ring.glb")
    real = looking.render(tmp_path / "real.png")[..., 3]
    errors = {name: abs(image - real).mean() for name, image in images.items()}
    assert errors["FULL"] == 0
    assert errors["PIXELS"] < errors["VIEWPORT"] / 5


@pytest.mark.parametrize("way", ["background scene", "library"])
def test_meshes_that_a_scene_only_draws_on(proxy, tmp_path, way, request, capfd):
    scene, before = bpy.context.scene, count(proxy)
    scene.collection.objects.unlink(proxy)
    if way == "library":
        bpy.data.collections.new("Set").objects.link(proxy)
        bpy.data.collections["Set"].use_fake_user = True
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot/set.blend"))
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.ops.wm.link(directory=str(tmp_path / "shot/set.blend/Collection"), filename="Set")
        looking.add_camera()
    else:
        scene.background_set = bpy.data.scenes.new("Set")
        scene.background_set.collection.objects.link(proxy)
    sizes = request.getfixturevalue("rendered")
    bpy.context.scene.paged_geometry.render_detail = "FULL"
    looking.render(tmp_path / "out.png")
    assert sizes == [before if way == "library" else SOURCE_TRIANGLES]
    assert ("linked from a library: Ring" in reported(capfd)) == (way == "library")
    assert len(bpy.data.meshes["Ring"].polygons) == before
    with pytest.raises(RuntimeError, match="would lose the rest"):
        bpy.ops.export_scene.paged_geometry(filepath=str(tmp_path / "shot/ring.pgeo"))


def test_each_view_layer_is_refined_and_no_mesh_that_none_renders(proxy, rendered, tmp_path):
    scene, before = bpy.context.scene, count(proxy)
    scene.collection.children.link(front := bpy.data.collections.new("Front"))
    front.objects.link(proxy)
    scene.collection.objects.unlink(proxy)
    scene.view_layers.new("Front")
    scene.view_layers[0].layer_collection.children["Front"].exclude = True
    scene.paged_geometry.render_detail = "FULL"
    for proxy.hide_render in (False, True):
        looking.render(tmp_path / "out.png")
    assert rendered == [SOURCE_TRIANGLES, before]


def fly_past(tmp_path):
    scene = looking.prepare_render(tmp_path / "frame")
    scene.paged_geometry.render_pixels, scene.frame_end = 0.1, 3
    for frame, distance in ((1, 200), (2, 10), (3, 3)):
        scene.camera.location.y = -distance
        scene.camera.keyframe_insert("location", frame=frame)
    return scene


def test_an_animation_is_refined_frame_by_frame(proxy, rendered, tmp_path):
    before = count(proxy)
    fly_past(tmp_path).render.use_motion_blur = True
    bpy.ops.render.paged_geometry(animation=True)
    assert before == rendered[0] < rendered[1] < rendered[2]
    assert count(proxy) == before
    assert not bpy.context.scene.render.use_lock_interface


def test_a_render_that_stops_early_returns_to_the_proxy(proxy, rendered, tmp_path):
    before, scene = count(proxy), fly_past(tmp_path)
    scene.paged_geometry.render_detail = "FULL"
    (tmp_path / "frame0002.png").mkdir()  # Blender cancels when it cannot write a frame
    with pytest.raises(RuntimeError):
        bpy.ops.render.render(animation=True)
    assert (rendered, count(proxy)) == ([SOURCE_TRIANGLES], before)


def test_a_blend_holds_only_the_proxy_and_finds_its_cache_when_moved(proxy, tmp_path):
    before = count(proxy)
    operators.paged_geometry_full_detail()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot/ring.blend"))
    assert count(proxy) == SOURCE_TRIANGLES
    farm = (tmp_path / "shot").rename(tmp_path / "farm")

    script = (
        "import bpy, os, sys; bpy.ops.wm.open_mainfile(filepath=sys.argv[1]);"
        "bpy.ops.wm.save_mainfile();"
        "print(len(bpy.data.meshes['Ring'].polygons), flush=True); os._exit(0)"
    )
    bare = subprocess.run(
        [sys.executable, "-c", script, farm / "ring.blend"], capture_output=True, text=True
    )
    assert str(before) in bare.stdout.split(), "it opens without the add-on"

    bpy.ops.wm.open_mainfile(filepath=str(farm / "ring.blend"))
    operators.paged_geometry_full_detail()
    assert count(bpy.data.objects["Ring"]) == SOURCE_TRIANGLES
