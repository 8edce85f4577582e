"""A cache is an external file to Blender."""

from pathlib import Path

import bpy

from looking import count
from support import SOURCE_TRIANGLES, convert, ring


def caches():
    paths = map(Path, bpy.utils.blend_paths(absolute=True))
    return [path.resolve() for path in paths if path.suffix == ".pgeo"]


def test_it_is_listed_never_packed_and_found_when_missing(proxy, tmp_path):
    assert caches() == [tmp_path / "shot/ring.pgeo"]
    bpy.ops.file.pack_all()
    assert caches() == [tmp_path / "shot/ring.pgeo"]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    (tmp_path / "shot").rename(tmp_path / "moved")
    bpy.ops.wm.revert_mainfile()
    bpy.ops.file.find_missing_files(directory=str(tmp_path))
    bpy.ops.object.paged_geometry_full_detail()
    assert count(bpy.data.objects["Ring"]) == SOURCE_TRIANGLES
    assert caches() == [tmp_path / "moved/ring.pgeo"]
    bpy.ops.object.paged_geometry_make_local()
    assert caches() == []


def test_a_folder_mends_every_cache_in_it(proxy, load, tmp_path):
    load(ring(3000, seed=1).write(tmp_path / "shot/other.glb"), triangle_budget=300)
    other, size = bpy.context.object, count(proxy)
    bpy.ops.object.paged_geometry_full_detail()
    (tmp_path / "new").mkdir()
    moved = (tmp_path / "shot").rename(tmp_path / "new/deep")
    (moved / "ring.pgeo").rename(moved / "renamed.pgeo")
    convert(ring(5000, seed=2).write(moved / "other.glb"))
    bpy.ops.object.paged_geometry_relink(filepath=str(tmp_path / "new"))
    assert sorted(caches()) == [moved / "other.pgeo", moved / "renamed.pgeo"]
    assert count(proxy) == size
    assert 150 < count(other) <= 300
