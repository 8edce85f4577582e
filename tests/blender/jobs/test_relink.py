"""Caches that move, change, or are let go of."""

import shutil

import bpy
import pytest

from glb import Glb
from looking import count
from shapes import Random, torus
from support import SOURCE_TRIANGLES, convert, reported, ring
from systems import symlink

operators = bpy.ops.object


def widths():
    bpy.context.view_layer.update()
    return [obj.dimensions.x for obj in bpy.data.objects]


def rocks(sizes, triangles=2000):
    """Objects whose meshes all have one name."""
    glb = Glb()
    for size in sizes:
        glb.node(f"Rock {size}", mesh=glb.mesh("Rock", *torus(Random(0), triangles, 2, size)))
    return glb


def test_relinking_and_making_local(proxy, tmp_path):
    (tmp_path / "shot/ring.pgeo").rename(tmp_path / "moved.pgeo")
    with pytest.raises(RuntimeError, match=r"ring\.pgeo: the cache is not in .* Relink"):
        operators.paged_geometry_full_detail()
    operators.paged_geometry_relink(filepath=str(tmp_path / "moved.pgeo"))
    operators.paged_geometry_full_detail()
    assert count(proxy) == SOURCE_TRIANGLES

    convert(ring(5000).write(tmp_path / "moved.glb"), overwrite=True)
    with pytest.raises(RuntimeError, match="now holds other geometry"):
        operators.paged_geometry_proxy()
    operators.paged_geometry_relink(filepath=str(tmp_path / "moved.pgeo"))
    assert 1000 < count(proxy) <= 2000
    operators.paged_geometry_budget(triangle_budget=500)
    operators.paged_geometry_make_local(full_detail=True)
    assert count(proxy) == 5000
    with pytest.raises(RuntimeError, match="No object with a paged-geometry cache"):
        operators.paged_geometry_proxy()


def test_a_mesh_that_cannot_get_full_detail_is_not_made_local(proxy):
    proxy.data.vertices[0].co.x += 1
    operators.paged_geometry_make_local(full_detail=True)
    assert proxy.data.paged_geometry.path


@pytest.mark.parametrize(("sizes", "message"), [((1, 2, 3), "their order"), ((2, 3), "Not in")])
def test_namesakes_keep_their_own_geometry(load, tmp_path, capfd, sizes, message):
    load(source := rocks((1, 2, 3)).write(tmp_path / "rocks.glb"), triangle_budget=5000)
    before = widths()
    operators.paged_geometry_relink(filepath=str(convert(rocks(sizes, 3000).write(source)).path))
    assert widths() == pytest.approx(before, rel=0.1)
    assert message in reported(capfd)


def test_a_mesh_that_changed_only_in_size_is_another_mesh(load, tmp_path):
    source = rocks([1]).write(tmp_path / "rocks.glb")
    bpy.ops.import_scene.paged_geometry(filepath=str(convert(source, quantize_bits=12).path))
    (before,), cache = widths(), convert(rocks([2]).write(source), quantize_bits=12)
    operators.paged_geometry_relink(filepath=str(cache.path))
    assert widths() == pytest.approx([2 * before])


def test_materials_follow_their_faces(load, tmp_path):
    load(source := ring(2000).write(tmp_path / "ring.glb"), triangle_budget=5000)
    obj = bpy.context.object
    obj.material_slots[0].link = "OBJECT"
    obj.material_slots[0].material = bpy.data.materials.new("Gold")

    def looks():
        slots = obj.material_slots
        return {face.center[:]: slots[face.material_index].name for face in obj.data.polygons}

    before, glb = looks(), ring(2000)
    glb.doc["meshes"][0]["primitives"].reverse()
    operators.paged_geometry_relink(filepath=str(convert(glb.write(source)).path))
    assert looks() == before
    glb.doc["materials"][1]["name"] = "Green"
    operators.paged_geometry_relink(filepath=str(convert(glb.write(source)).path))
    assert set(looks().values()) == {"Gold", "Green"}


def test_only_the_cache_that_moved_is_relinked(load, tmp_path):
    for size in (1, 2):
        load(rocks([size]).write(tmp_path / f"{size}.glb"), triangle_budget=5000)
    before = widths()
    operators.select_all(action="DESELECT")
    moved = (tmp_path / "1.pgeo").rename(tmp_path / "moved.pgeo")
    operators.paged_geometry_relink(filepath=str(moved))
    assert widths() == before
    paths = [mesh.paged_geometry.path for mesh in bpy.data.meshes]
    assert paths == [str(moved), str(tmp_path / "2.pgeo")]
    with pytest.raises(RuntimeError, match="Select an object"):
        operators.paged_geometry_relink(
            filepath=str(convert(rocks([3]).write(tmp_path / "3.glb")).path)
        )


def test_an_appended_mesh_is_not_taken_in_by_a_cache_of_the_same_name(proxy, load, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot/ring.blend"))
    bpy.ops.wm.read_homefile(use_empty=True)
    load(ring(2000).write(tmp_path / "ring.glb"), triangle_budget=500)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "other.blend"))
    bpy.ops.wm.append(directory=str(tmp_path / "shot/ring.blend/Object"), filename="Ring")
    bpy.ops.wm.save_mainfile()
    operators.paged_geometry_budget(triangle_budget=0)
    assert count(bpy.data.objects["Ring.001"]) == SOURCE_TRIANGLES


def test_a_copy_of_a_job_with_a_linked_folder_finds_its_cache(load, tmp_path):
    for name in ("store", "job"):
        (tmp_path / name).mkdir()
    symlink(tmp_path / "job/assets", tmp_path / "store")
    load(ring(2000).write(tmp_path / "job/assets/ring.glb"), triangle_budget=500)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "job/shot.blend"))
    shutil.copytree(tmp_path / "job", tmp_path / "farm")
    shutil.rmtree(tmp_path / "store")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "farm/shot.blend"))
    operators.paged_geometry_budget(triangle_budget=0)
    assert count(bpy.data.objects["Ring"]) == 2048
