"""Every panel, dialog and menu entry draws."""

import os

import bpy
import pytest

from drawing import dialog, drawn, give_a_layout, texts
from meshopt_gltf.blender.data.user_preferences import ADDON
from meshopt_gltf.blender.ui import (
    cache_operators,
    clip_operator,
    edit_panel,
    import_operator,
    panels,
    preferences,
)
from support import SOURCE_TRIANGLES, convert, ring


def test_the_sidebar_appears_with_the_first_cached_mesh(blender, request):
    assert not any(panel.poll(bpy.context) for panel in panels.CLASSES)
    request.getfixturevalue("proxy")
    assert all(panel.poll(bpy.context) for panel in panels.CLASSES)
    assert f"{SOURCE_TRIANGLES:,} tris" in drawn(panels.MainPanel.draw)
    assert "Set Budget" not in drawn(panels.MainPanel.draw)
    assert "Set Budget" in drawn(panels.BudgetPanel.draw)
    assert "Back to Proxy" in drawn(panels.DetailPanel.draw)
    assert "Require Caches" in drawn(panels.RenderPanel.draw)
    assert {f"{SOURCE_TRIANGLES:,} tris", "ring.pgeo"} <= set(drawn(panels.CachePanel.draw))
    bpy.context.view_layer.objects.active = None
    assert "The active object has no cache" in drawn(panels.CachePanel.draw)


def test_the_sidebar_lists_the_erasures(proxy):
    bpy.ops.object.paged_geometry_erase(center=(1, 0, 0), size=(1, 1, 1))
    assert {"Crop", "Erased from Ring", "Inside 1"} <= set(drawn(edit_panel.EditPanel.draw))


STATES = {
    "Up to date": lambda source, cache: None,
    "Its source file has changed": lambda source, cache: source.write_bytes(b"changed"),
    "Its source file is missing": lambda source, cache: source.unlink(),
    "Not found: relink it": lambda source, cache: cache.unlink(),
    "Damaged": lambda source, cache: cache.write_bytes(b"damaged"),
    "Built again: relink it": lambda source, cache: convert(ring(200).write(source)),
}


@pytest.mark.parametrize("state", STATES)
def test_the_sidebar_says_what_state_the_cache_is_in(proxy, tmp_path, state):
    STATES[state](tmp_path / "shot/ring.glb", tmp_path / "shot/ring.pgeo")
    assert state in drawn(panels.CachePanel.draw)


def test_drawing_never_reads_the_source(proxy, tmp_path):
    os.utime(tmp_path / "shot/ring.glb", (1, 1))
    assert "Its source file has another date" in drawn(panels.CachePanel.draw)
    bpy.ops.object.paged_geometry_relink(filepath=str(tmp_path / "shot/ring.pgeo"))
    assert "Up to date" in drawn(panels.CachePanel.draw)


@pytest.mark.parametrize(
    ("entry", "text"),
    [
        (import_operator.menu_entry, "Meshopt glTF (.glb/.gltf)"),
        (cache_operators.import_entry, "Paged Geometry (.pgeo)"),
        (cache_operators.export_entry, "Paged Geometry (.pgeo)"),
        (clip_operator.menu_entry, "Switch Clip..."),
    ],
)
def test_menu_entries(blender, entry, text):
    assert drawn(entry) == [text]


@pytest.mark.parametrize(
    ("cls", "labels"),
    [
        (import_operator.ImportGltf, {"Undo Packing", "Normals", "Open as Proxy"}),
        (cache_operators.ImportCache, {"Open as Proxy", "Instances"}),
        (cache_operators.ExportCache, {"Apply Modifiers", "Compression"}),
    ],
)
def test_dialogs(blender, cls, labels):
    assert labels <= set(dialog(cls))


def test_preferences(blender, monkeypatch):
    layout, addons = (
        give_a_layout(preferences.Preferences, monkeypatch),
        bpy.context.preferences.addons,
    )
    (addon := addons.new()).module = ADDON
    try:
        addon.preferences.lz4_level = 2
        addon.preferences.draw(bpy.context)
    finally:
        addons.remove(addon)
    assert {"Decoder: native (meshoptimizer, SIMD)", "Use level 1, or 3 to 12"} <= set(
        texts(layout)
    )


def test_the_sidebar_names_a_mesh_that_no_longer_refines(proxy):
    proxy.data.vertices[0].co.x += 1
    bpy.ops.object.paged_geometry_full_detail()
    assert "Ring: edited by hand" in drawn(panels.MainPanel.draw)
    bpy.ops.object.paged_geometry_full_detail(overwrite_edits=True)
    assert "Not refining" not in drawn(panels.MainPanel.draw)
