import shutil

import bpy
import numpy as np
import pytest

import looking
from meshopt_gltf.pgeo import Cache
from support import ASSETS, ring

EXPORTERS = {
    "obj": lambda path: bpy.ops.wm.obj_export(filepath=path),
    "fbx": lambda path: bpy.ops.export_scene.fbx(filepath=path),
    "stl": lambda path: bpy.ops.wm.stl_export(filepath=path),
    "usdc": lambda path: bpy.ops.wm.usd_export(filepath=path),
}
SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 1\nusemtl Paint\nf 1/1 2/1 3/2 4/2\n"


@pytest.mark.parametrize("suffix", EXPORTERS)
def test_a_file_becomes_a_cache_and_leaves_nothing_else(load, tmp_path, suffix):
    load(ring(4000))
    bounds = np.ptp(looking.world_positions(bpy.context.object), axis=0)
    triangles = looking.drawn_triangles()
    EXPORTERS[suffix](str(source := tmp_path / f"other.{suffix}"))
    bpy.ops.wm.read_homefile(use_empty=True)

    assert "not saved" not in load(source, triangle_budget=1000)
    assert 500 < looking.drawn_triangles() <= 1000
    assert [len(bpy.data.scenes), len(bpy.data.meshes), len(bpy.data.worlds)] == [1, 1, 0]
    assert len(bpy.data.materials) == (0 if suffix == "stl" else 2)
    assert Cache(tmp_path / "other.pgeo").companion.path == source
    (obj,) = (obj for obj in bpy.context.scene.objects if obj.type == "MESH")
    bpy.context.view_layer.objects.active = obj
    bpy.ops.object.paged_geometry_rebuild()
    bpy.ops.object.paged_geometry_full_detail()
    assert looking.drawn_triangles() == triangles
    np.testing.assert_allclose(np.ptp(looking.world_positions(obj), axis=0), bounds, atol=1e-4)


def test_an_obj_keeps_its_texture_and_its_cache_until_it_changes(load, tmp_path):
    shutil.copy(ASSETS / "images/quadrants.png", tmp_path)
    (source := tmp_path / "a.obj").write_text(f"mtllib a.mtl\n{SQUARE}")
    (tmp_path / "a.mtl").write_text("newmtl Paint\nmap_Kd quadrants.png\n")
    load(source, triangle_budget=10)
    assert [image.size[0] > 0 for image in bpy.data.images] == [True]
    written = (tmp_path / "a.pgeo").stat().st_mtime_ns
    load(source, triangle_budget=10)
    assert (tmp_path / "a.pgeo").stat().st_mtime_ns == written
    (tmp_path / "a.mtl").write_text("newmtl Paint\nKd 1 0 0\n")
    load(source, triangle_budget=10)
    assert (tmp_path / "a.pgeo").stat().st_mtime_ns > written


@pytest.mark.parametrize("suffix", EXPORTERS)
def test_a_bad_file_leaves_the_scene_as_it_was(load, tmp_path, suffix):
    bpy.ops.mesh.primitive_cube_add(enter_editmode=True)
    before = looking.datablocks()
    (source := tmp_path / f"a.{suffix}").write_text("nonsense")
    with pytest.raises(RuntimeError, match=f"a.{suffix}: (Blender's own importer|it has no vert)"):
        load(source, triangle_budget=10)
    assert (looking.datablocks(), bpy.context.mode) == (before, "EDIT_MESH")
    assert not list(tmp_path.glob("*.pgeo*"))


@pytest.mark.parametrize("suffix", ["obj", "stl"])
def test_a_file_without_units_is_as_large_as_from_blender_s_importer(load, tmp_path, suffix):
    load(ring(400))
    EXPORTERS[suffix](source := str(tmp_path / f"part.{suffix}"))
    sizes = []
    for importer in (
        lambda: getattr(bpy.ops.wm, f"{suffix}_import")(filepath=source),
        lambda: load(source, triangle_budget=1000),
        lambda: bpy.ops.import_scene.paged_geometry(filepath=str(tmp_path / "part.pgeo")),
    ):
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.context.scene.unit_settings.scale_length = 0.001
        importer()
        bpy.context.view_layer.update()
        sizes.append(np.ptp(looking.world_positions(bpy.context.scene.objects[0]), axis=0))
    np.testing.assert_allclose(sizes[1:], [sizes[0]] * 2, rtol=1e-4)
