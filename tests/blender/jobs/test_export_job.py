"""A cache is never replaced by something that was made from its proxy."""

import shutil

import bpy
import pytest

import looking
from exporting import export, reopen
from meshopt_gltf.cli import main
from support import ROOT, SOURCE_TRIANGLES, convert, ring
from systems import second_name

operators = bpy.ops.object


@pytest.fixture
def cache(blender, tmp_path):
    return convert(ring(2000).write(tmp_path / "ring.glb")).path


def select(*objects):
    operators.select_all(action="DESELECT")
    for obj in objects:
        obj.select_set(True)
    bpy.context.view_layer.objects.active = objects[0]


def subdivide(obj):
    obj.modifiers.new("Finer", "SUBSURF").levels = 2
    operators.modifier_apply(modifier="Finer")


def join_into_a_cube(obj):
    bpy.ops.mesh.primitive_cube_add()
    select(bpy.context.object, obj)
    operators.join()


def join_with_a_grid(obj):
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=50, y_subdivisions=50)
    select(obj, bpy.context.object)
    operators.join()


def separate(obj):
    operators.mode_set(mode="EDIT")
    bpy.ops.mesh.separate(type="MATERIAL")
    operators.mode_set(mode="OBJECT")


def convert_and_back(obj):
    obj.modifiers.new("Finer", "SUBSURF")
    operators.convert(target="MESH", keep_original=True)
    bpy.data.objects.remove(obj)


def leave_only_a_copy(obj):
    operators.duplicate()
    operators.paged_geometry_make_local()
    select(obj)
    operators.paged_geometry_full_detail()
    bpy.data.objects.remove(obj)


def rebuild_by_script(obj):
    made = bpy.data.meshes.new("Ring")
    made.from_pydata([v.co for v in obj.data.vertices], [], [f.vertices for f in obj.data.polygons])
    bpy.context.collection.objects.link(bpy.data.objects.new("Ring", made))
    bpy.data.meshes.remove(obj.data)


def make_local(obj):
    operators.paged_geometry_make_local()


DERIVATIONS = [
    *(subdivide, join_into_a_cube, join_with_a_grid, separate),
    *(convert_and_back, leave_only_a_copy, rebuild_by_script, make_local),
]


def assert_is_refused(path, **options):
    before = path.read_bytes()
    with pytest.raises(RuntimeError, match="would lose the rest"):
        export(path, **options)
    assert path.read_bytes() == before


@pytest.mark.parametrize("derive", DERIVATIONS)
def test_what_is_made_from_a_proxy_never_replaces_its_cache(cache, derive):
    reopen(cache, triangle_budget=300)
    operators.paged_geometry_fix_detail(triangle_budget=300)  # or an edit would load the detail
    derive(bpy.context.object)
    assert_is_refused(cache)
    bpy.ops.wm.save_as_mainfile(filepath=str(cache.with_suffix(".blend")))
    bpy.ops.wm.revert_mainfile()
    assert_is_refused(cache)
    assert_is_refused(cache.rename(cache.with_name("moved.pgeo")))


@pytest.mark.parametrize("derive", DERIVATIONS)
def test_what_is_made_from_full_detail_may(cache, derive):
    reopen(cache)
    derive(bpy.context.object)
    for _ in range(2):
        assert sum(mesh.triangles for mesh in export(cache).meshes) >= 2048


@pytest.mark.parametrize("derive", [join_with_a_grid, separate, make_local])
def test_so_may_a_proxy_that_was_given_full_detail_first(cache, derive):
    reopen(cache, triangle_budget=300)
    operators.paged_geometry_full_detail()
    derive(bpy.context.object)
    assert sum(mesh.triangles for mesh in export(cache).meshes) >= 2048


def test_the_full_mesh_must_be_among_what_is_exported(cache):
    reopen(cache, triangle_budget=300)
    original = bpy.context.object
    operators.duplicate()
    operators.paged_geometry_make_local()
    copy = bpy.context.object
    select(original)
    operators.paged_geometry_full_detail()
    select(copy)
    assert_is_refused(cache, use_selection=True)


def test_a_proxy_that_release_1_0_saved(blender, tmp_path):
    folder = shutil.copytree(ROOT / "tests/data/release-1.0", tmp_path / "shot")
    bpy.ops.wm.open_mainfile(filepath=str(folder / "ring.blend"))
    rebuild_by_script(bpy.data.objects["Ring"])
    assert_is_refused(folder / "ring.pgeo")


def test_another_name_for_the_same_file(cache):
    reopen(cache, triangle_budget=300)
    convert(ring(3000).write(cache.with_suffix(".glb")))
    assert_is_refused(second_name(cache, "RING.pgeo"))


def test_a_proxy_is_never_exported_over_its_own_cache(proxy, tmp_path):
    assert_is_refused(tmp_path / "shot/ring.pgeo")
    for _ in range(2):
        assert export(tmp_path / "other.pgeo").meshes[0].triangles == SOURCE_TRIANGLES


@pytest.mark.parametrize("flags", [[], ["--triangle-budget", "600"]])
def test_a_cache_of_a_scene_in_centimetres_packs_in_metres(blender, tmp_path, flags):
    bpy.context.scene.unit_settings.scale_length = 0.01
    bpy.ops.mesh.primitive_uv_sphere_add(radius=100, location=(300, 0, 0))
    bpy.ops.export_scene.paged_geometry(filepath=str(cache := tmp_path / "ball.pgeo"))
    assert main(["pack", str(cache), "-o", str(tmp_path / "ball.glb"), *flags]) == 0
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.meshopt_gltf(filepath=str(tmp_path / "ball.glb"))
    places = looking.world_positions(bpy.data.objects["Sphere"])
    assert [places[:, 0].min(), places[:, 0].max()] == pytest.approx([2, 4], abs=0.05)
