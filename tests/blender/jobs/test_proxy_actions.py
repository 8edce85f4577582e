"""Make Proxy and Crop."""

import bpy
import numpy as np
import pytest

import looking
from looking import count
from meshopt_gltf.blender.proxy import caches
from support import reported

operators = bpy.ops.object


@pytest.fixture
def ball(blender):
    bpy.ops.mesh.primitive_uv_sphere_add(segments=64, ring_count=32)
    return bpy.context.object


def test_a_mesh_becomes_a_proxy_in_place_and_comes_back_exactly(ball, tmp_path):
    mesh, faces, positions = ball.data, looking.faces(ball.data), looking.positions(ball.data)
    mesh.materials.append(gold := bpy.data.materials.new("Gold"))
    ball.parent = parent = looking.add_camera()
    ball.modifiers.new("Mirror", "MIRROR")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    operators.paged_geometry_make_proxy(filepath=str(tmp_path / "ball.pgeo"), triangle_budget=600)
    assert 0 < count(ball) <= looking.drawn_triangles() <= 600
    assert (ball.data, ball.parent, mesh.materials[:]) == (mesh, parent, [gold])
    assert ball.modifiers.keys() == ["Mirror"]
    bpy.ops.wm.save_mainfile()
    assert caches.open_cache(tmp_path / "ball.pgeo").companion.freshness() == "none"
    operators.paged_geometry_full_detail()
    assert looking.faces(mesh) == faces
    assert (looking.positions(mesh) == positions).all()


def test_what_a_cache_cannot_hold_is_not_made_a_proxy(ball, tmp_path):
    ball.shape_key_add()
    with pytest.raises(RuntimeError, match=r"no shape keys.*Sphere"):
        operators.paged_geometry_make_proxy(filepath=str(tmp_path / "a.pgeo"), triangle_budget=99)
    assert (count(ball), list(tmp_path.iterdir())) == (2048, [])


def test_a_cache_in_use_is_not_replaced(ball, path):
    operators.paged_geometry_make_proxy(filepath=str(path), triangle_budget=0)
    bpy.ops.mesh.primitive_monkey_add()
    with pytest.raises(RuntimeError, match="other meshes in this file use it"):
        operators.paged_geometry_make_proxy(filepath=str(path))


def test_hard_edges_made_by_split_vertices_stay_hard(blender, path):
    bpy.ops.mesh.primitive_cube_add()
    operators.mode_set(mode="EDIT")
    bpy.ops.mesh.edge_split()
    bpy.ops.mesh.subdivide(number_cuts=20)
    operators.mode_set(mode="OBJECT")
    operators.shade_smooth(keep_sharp_edges=False)
    operators.paged_geometry_make_proxy(filepath=str(path), triangle_budget=200)
    assert 0 < count(bpy.context.object) <= 200
    assert np.abs(looking.normals(bpy.context.object.data)).max(axis=1).min() > 0.99


def centres(obj):
    return looking.world_positions(obj)[looking.triangles(obj.data)].mean(axis=1)


def test_a_crop_is_the_source_inside_the_box(proxy, tmp_path):
    proxy.location, before = (10, 0, 0), count(proxy)
    operators.paged_geometry_crop(center=(11, 0, 0), size=(1, 0.5, 4))
    made, cache = bpy.context.object, caches.open_cache(tmp_path / "shot/ring.pgeo")
    assert (count(proxy), made.data.paged_geometry.path) == (before, "")
    assert made.data.materials[:] == proxy.data.materials[:]
    assert made.data.uv_layers.keys() == proxy.data.uv_layers.keys()
    read = cache.bytes_read
    operators.paged_geometry_budget(triangle_budget=0)
    assert cache.bytes_read > read
    whole = centres(proxy)
    inside = whole[(np.abs(whole - (11, 0, 0)) <= (0.5, 0.25, 2)).all(axis=1)]
    assert count(made) == len(inside) > 0
    assert centres(made).mean(axis=0) == pytest.approx(inside.mean(axis=0), abs=1e-4)


def test_a_cube_empty_is_the_box(proxy, capfd):
    operators.empty_add(type="CUBE", location=(50, 0, 0))
    proxy.select_set(True)
    with pytest.raises(RuntimeError, match="inside the box"):
        operators.paged_geometry_crop()
    bpy.context.object.location, bpy.context.object.scale = (0, 0, 0), (9, 9, 9)
    operators.paged_geometry_crop()
    assert "Copied 39,762 triangles" in reported(capfd)
