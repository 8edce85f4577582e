"""The sidebar's operators."""

import bpy
import pytest

import looking
from looking import count
from meshopt_gltf.blender.proxy import links
from support import SOURCE_TRIANGLES, open_edges

operators = bpy.ops.object


def test_refining_and_going_back(proxy):
    first = count(proxy)
    assert 1400 <= first <= 2000
    sizes = []
    for pixels in (24, 6, 0.1):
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


def test_a_copy_that_a_modifier_puts_in_view_is_refined(proxy):
    before, proxy.location.x = count(proxy), -300
    proxy.modifiers.new("Mirror", "ARRAY").relative_offset_displace.x = 300 / proxy.dimensions.x
    operators.paged_geometry_refine(target="CAMERA", pixel_error=2)
    assert count(proxy) > 2 * before


def test_a_damaged_page_changes_nothing(proxy, tmp_path):
    before, path = count(proxy), tmp_path / "shot/ring.pgeo"
    path.write_bytes(path.read_bytes()[:-9] + b"different")
    with pytest.raises(RuntimeError, match=r"ring\.pgeo: page \d+ is damaged"):
        operators.paged_geometry_full_detail()
    assert count(proxy) == before


def test_the_first_refinement_finds_the_cache_open(proxy, monkeypatch):
    monkeypatch.setattr("meshopt_gltf.pgeo.Cache.__init__", None)
    operators.paged_geometry_full_detail()
    assert count(proxy) == proxy.data.paged_geometry.source_triangles
