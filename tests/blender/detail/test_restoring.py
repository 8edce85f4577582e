"""What is held between calls, and when it is let go."""

import bpy
import pytest

from looking import count
from meshopt_gltf.blender.detail.purposes import renders
from meshopt_gltf.blender.proxy import caches
from support import SOURCE_TRIANGLES, convert, ring


@pytest.fixture
def unfinished_render(proxy, tmp_path):
    """Between a render's end and the timer that restores. Returns the proxy's size."""
    size, scene = count(proxy), bpy.context.scene
    scene.paged_geometry.render_detail = "FULL"
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    for message in ("First", "Second"):
        bpy.ops.ed.undo_push(message=message)
    renders.begin_frame(scene)
    assert count(proxy) == SOURCE_TRIANGLES
    return size


@pytest.mark.parametrize("event", [bpy.ops.ed.undo, bpy.ops.wm.revert_mainfile], ids=repr)
def test_nothing_is_restored_into_other_data(unfinished_render, event):
    event()
    obj, render = bpy.data.objects["Ring"], bpy.context.scene.render
    assert count(obj) == unfinished_render
    bpy.ops.object.paged_geometry_full_detail()
    render.use_lock_interface = True
    renders.end()
    assert (count(obj), render.use_lock_interface) == (SOURCE_TRIANGLES, True)


def test_renaming_does_not_stop_the_restoring(unfinished_render, proxy):
    proxy.name = proxy.data.name = "Renamed"
    renders.end()
    assert count(proxy) == unfinished_render


def test_any_number_of_caches_stay_open_until_another_file_is(blender, tmp_path):
    data = convert(ring(200).write(tmp_path / "ring.glb")).path.read_bytes()
    paths = [tmp_path / f"{number}.pgeo" for number in range(40)]
    for path in paths:
        path.write_bytes(data)
    opened = list(map(caches.open_cache, paths))
    assert list(map(caches.open_cache, paths)) == opened
    bpy.ops.wm.read_homefile(use_empty=True)
    assert caches.open_cache(paths[0]) is not opened[0]
