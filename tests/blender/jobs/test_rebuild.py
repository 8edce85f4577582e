"""A scene switches by itself to new levels of the same geometry."""

import shutil

import bpy
import pytest

from drawing import drawn
from looking import count
from meshopt_gltf.blender.ui.panels import CachePanel
from meshopt_gltf.lod import build
from meshopt_gltf.pgeo import Cache
from support import ROOT, SOURCE_TRIANGLES, convert

operators = bpy.ops.object


@pytest.fixture
def shot(blender, tmp_path):
    """What release 1.0 saved: a ring of 2,048 triangles, of which 272 are shown."""
    folder = shutil.copytree(ROOT / "tests/data/release-1.0", tmp_path / "shot")
    bpy.ops.wm.open_mainfile(filepath=str(folder / "ring.blend"))
    return folder


def assert_refines(triangles, at_most):
    obj = bpy.data.objects["Ring"]
    operators.paged_geometry_proxy()
    assert 0.7 * at_most <= count(obj) <= at_most
    operators.paged_geometry_full_detail()
    assert count(obj) == triangles
    assert [material.name for material in obj.data.materials] == ["Red", "Blue"]


@pytest.mark.parametrize("has_source", [True, False])
def test_the_sidebar_rebuilds_a_version_1_cache(shot, has_source):
    if not has_source:
        (shot / "ring.glb").unlink()
    assert "Rebuild Cache" in drawn(CachePanel.draw)
    operators.paged_geometry_rebuild()
    cache = Cache(shot / "ring.pgeo")
    assert (cache.version, cache.companion.path.name) == (3, "ring.glb")
    assert "Rebuild Cache" not in drawn(CachePanel.draw)
    assert_refines(2048, 272)
    bpy.ops.wm.revert_mainfile()  # as any other scene that used it
    assert_refines(2048, 272)


def test_a_version_1_link_survives_builds_by_others(shot):
    convert(shot / "ring.glb")
    convert(shot / "ring.glb")
    assert_refines(2048, 272)


def test_a_better_simplifier_needs_no_relink(proxy, tmp_path, monkeypatch):
    before, digest = count(proxy), proxy.data.paged_geometry.digest
    monkeypatch.setattr(build, "_KEEP", 0.6)
    monkeypatch.setattr(build, "REVISION", build.REVISION + 1)
    convert(tmp_path / "shot/ring.glb")
    assert_refines(SOURCE_TRIANGLES, before)
    assert proxy.data.paged_geometry.digest != digest
