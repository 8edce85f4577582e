"""What the dialogs tell a new user, and what their controls set."""

import bpy
import numpy as np
import pytest

from drawing import dialog, drawn
from meshopt_gltf.blender.data.user_preferences import ADDON
from meshopt_gltf.blender.ui import panels
from meshopt_gltf.blender.ui.cache_operators import ExportCache, ImportCache
from meshopt_gltf.blender.ui.import_operator import ImportGltf
from meshopt_gltf.common import memory
from meshopt_gltf.pgeo import Cache
from meshopt_gltf.pipeline.encoding.resources import Resources
from support import SOURCE_TRIANGLES, convert, one_mesh, ring


def claiming(path, count, mode=4):
    """A small file whose JSON says that it is large."""
    glb = one_mesh(mode=mode)
    glb.doc["accessors"][0]["count"] = count * (3 if mode == 4 else 1)
    return str(glb.write(path))


def said(cls=ImportGltf, **properties):
    return " ".join(dialog(cls, **properties))


@pytest.fixture
def small_machine(blender, monkeypatch):
    monkeypatch.setattr(memory, "installed_bytes", lambda: 8 << 30)


def test_the_size_of_the_chosen_files(blender, tmp_path):
    source = ring().write(tmp_path / "ring.glb")
    expected = f"Triangles {SOURCE_TRIANGLES:,} Points None Textures None"
    assert expected in said(filepath=str(source))
    assert expected in said(ImportCache, filepath=str(convert(source).path))
    claiming(tmp_path / "cloud.glb", 1234, mode=0)
    files = [{"name": "ring.glb"}, {"name": "cloud.glb"}]
    assert f"{SOURCE_TRIANGLES:,} Points 1,234" in said(directory=str(tmp_path), files=files)


def test_no_file_and_a_bad_one(blender, tmp_path):
    assert "Choose a file" in said()
    assert "Choose a file" in said(filepath=str(tmp_path))
    (tmp_path / "bad.glb").write_bytes(b"glTF")
    assert "bad.glb: the GLB header is cut short" in said(filepath=str(tmp_path / "bad.glb"))


def test_a_budget_is_suggested_until_there_is_one(small_machine, tmp_path):
    scan, cloud = claiming(tmp_path / "a.glb", 6 * 10**6), claiming(tmp_path / "b.glb", 10**7, 0)
    assert "heavy. Try a proxy of 1,000,000 triangles." in said(filepath=scan)
    assert "heavy. Try a proxy of 2,000,000 points." in said(filepath=cloud, triangle_budget=9)
    assert "heavy" not in said(filepath=scan, as_proxy=True) + said(filepath=cloud, as_proxy=True)


def test_a_file_that_would_exhaust_the_memory(small_machine, tmp_path):
    huge = claiming(tmp_path / "huge.glb", 10**8)
    assert "this computer has only 8.0 GB. Open it as a proxy" in said(filepath=huge)
    assert "As a proxy it fits" in said(filepath=huge, as_proxy=True)


def test_it_is_offered_a_budget_once_and_only_in_a_window(blender, source, monkeypatch):
    """The background has no dialogs, so the offer is answered by running the operator again."""
    offers, execute = [], ImportGltf.execute

    def confirm(self, context):
        assert execute(self, context) == {"RUNNING_MODAL"} and not bpy.data.objects
        self.as_proxy = False
        return execute(self, context)

    monkeypatch.setattr(memory, "installed_bytes", lambda: 1 << 20)
    monkeypatch.setattr(
        ImportGltf,
        "ask_again",
        lambda op, _: offers.append(op.triangle_budget) or {"RUNNING_MODAL"},
    )
    assert bpy.ops.import_scene.meshopt_gltf(filepath=str(source)) == {"FINISHED"}
    assert offers == []
    bpy.data.objects.remove(bpy.context.object)
    monkeypatch.setattr(ImportGltf, "is_interactive", lambda self: True)
    monkeypatch.setattr(ImportGltf, "execute", confirm)
    assert bpy.ops.import_scene.meshopt_gltf(filepath=str(source)) == {"FINISHED"}
    assert offers == [1_000_000]
    assert not source.with_suffix(".pgeo").exists()


def test_points_are_counted(load):
    cloud = one_mesh({"POSITION": np.random.RandomState(0).rand(5000, 3)}, mode=0)
    assert "1 object, 5,000 points," in load(cloud)
    report, loaded = load(cloud, point_budget=1000), len(bpy.context.object.data.vertices)
    assert f"1 object, {loaded:,} points," in report
    counts = ["Loaded", f"{loaded:,} points", "Full", "5,000 points"]
    assert drawn(panels.MainPanel.draw)[-4:] == counts


def test_there_is_one_compression_control(blender):
    assert not {"LZ4 Level", "LZ4 Preset"} & set(dialog(ExportCache))
    items = bpy.ops.export_scene.paged_geometry.get_rna_type().properties["compression"].enum_items
    assert [item.value for item in items] == [1, *range(3, 13)]
    assert all(str(item.value) in item.name for item in items)


@pytest.mark.parametrize("level", [1, *range(3, 13)])
def test_it_sets_every_level(path, level):
    layer = bpy.context.view_layer
    bpy.context.scene.collection.children.link(bpy.data.collections.new("Set"))
    layer.active_layer_collection = layer.layer_collection.children["Set"]
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.collection.exporter_add(name="IO_FH_paged_geometry")
    settings = bpy.context.collection.exporters[0].export_properties
    settings.filepath, settings.compression = str(path), f"LEVEL_{level}"
    assert (settings.lz4_level, settings.compression) == (level, f"LEVEL_{level}")
    bpy.ops.collection.exporter_export()
    assert Cache(path).lz4_level == level


def test_every_build_gets_the_memory_of_the_preferences(path, source, monkeypatch):
    limits, of = [], Resources.of
    monkeypatch.setattr(
        Resources, "of", lambda options: limits.append(options.memory) or of(options)
    )
    (addon := bpy.context.preferences.addons.new()).module = ADDON
    try:
        addon.preferences.memory = 900
        bpy.ops.mesh.primitive_cube_add()
        bpy.ops.export_scene.paged_geometry(filepath=str(path))
        bpy.ops.object.paged_geometry_make_proxy(filepath=str(path.with_stem("proxy")))
        bpy.ops.object.paged_geometry_rebuild()
        bpy.ops.import_scene.meshopt_gltf(filepath=str(source), triangle_budget=900)
        bpy.ops.object.paged_geometry_rebuild()
        bpy.ops.import_scene.meshopt_gltf(filepath=str(source), merge=True)
    finally:
        bpy.context.preferences.addons.remove(addon)
    assert limits == [900] * 6
