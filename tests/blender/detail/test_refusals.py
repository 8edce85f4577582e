"""An output that cannot have its detail is refused, with a remedy that works."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from operator import attrgetter

import bpy
import numpy as np
import pytest

import looking
import meshopt_gltf
import twins
from drawing import drawn
from looking import count
from meshopt_gltf.blender.detail import notices, overrides
from meshopt_gltf.blender.detail.purposes import exports, refusals
from meshopt_gltf.blender.ui import panels
from meshopt_gltf.common import memory
from support import ROOT
from twins import TRIANGLES, given_to_engine

operators = bpy.ops.object
EXPORTERS = {
    "out.obj": ("wm.obj_export", "wm.obj_import"),
    "out.ply": ("wm.ply_export", "wm.ply_import"),
    "out.stl": ("wm.stl_export", "wm.stl_import"),
    "out.usdc": ("wm.usd_export", "wm.usd_import"),
    "out.fbx": ("export_scene.fbx", "import_scene.fbx"),
    "out.glb": ("export_scene.gltf", "import_scene.gltf"),
    "packed.glb": ("export_scene.meshopt_gltf", "import_scene.meshopt_gltf"),
    "out.pgeo": ("export_scene.paged_geometry", "import_scene.paged_geometry"),
}


@pytest.fixture
def land(blender, tmp_path):
    obj = twins.open_land(twins.write_land(tmp_path / "land.glb"), 100)
    twins.stage(tmp_path, size=8)
    return obj


@pytest.fixture
def little_memory(land, monkeypatch):
    """Enough for 2,500 triangles."""
    monkeypatch.setattr(memory, "installed_bytes", lambda: 1_000_000)


def export(folder, name, **options):
    return attrgetter(EXPORTERS[name][0])(bpy.ops)(filepath=str(folder / name), **options)


def triangles_in(folder, name):
    bpy.ops.wm.read_homefile(use_empty=True)
    attrgetter(EXPORTERS[name][1])(bpy.ops)(filepath=str(folder / name))
    return looking.drawn_triangles()


def damage(folder):
    data = (folder / "land.pgeo").read_bytes()
    (folder / "land.pgeo").write_bytes(data[:-9] + b"different")


def edit(folder):
    bpy.data.meshes["Land"].vertices[0].co.z += 0.1


FAULTS = {
    "Use Relink": lambda folder: (folder / "land.pgeo").unlink(),
    "source file has changed": lambda folder: twins.write_land(folder / "land.glb", seed=1),
    "is damaged": damage,
    "edited as a proxy": edit,
}


@pytest.mark.parametrize("name", EXPORTERS)
def test_every_export_has_full_detail(land, tmp_path, name):
    settings, before = bpy.context.scene.paged_geometry, (count(land), looking.datablocks())
    settings.triangle_limit, settings.render_detail = 200, "VIEWPORT"
    export(tmp_path, name)
    assert (count(land), looking.datablocks()) == before
    assert triangles_in(tmp_path, name) == TRIANGLES


@contextmanager
def exporter_of(obj, path):
    bpy.context.scene.collection.children.link(collection := twins.put_away(obj))
    with bpy.context.temp_override(collection=collection):
        bpy.ops.collection.exporter_add(name=f"IO_FH_{path.suffix[1:4]}".replace("abc", "alembic"))
        collection.exporters[0].export_properties.filepath = str(path)
        yield collection.exporters[0].export_properties


@pytest.mark.parametrize("is_announced", [True, False], ids=["script", "button"])
@pytest.mark.parametrize("name", ["out.obj", "out.stl", "out.usdc", "out.fbx"])
def test_a_collections_exporter_has_full_detail(land, tmp_path, name, is_announced):
    twins.add_grid((5, 0, 0))
    with exporter_of(land, tmp_path / name):
        bpy.ops.collection.export_all() if is_announced else twins.click("collection.export_all")
    bpy.context.view_layer.update()
    assert count(land) <= 100
    assert triangles_in(tmp_path, name) == TRIANGLES


@pytest.mark.parametrize(
    ("name", "fault", "options"),
    [
        *(("out.obj", fault, {}) for fault in FAULTS),
        *((f"out.{suffix}", "Use Relink", {}) for suffix in ("ply", "stl", "usdc", "abc")),
        ("out.obj", "Use Relink", {"export_animation": True, "start_frame": 1, "end_frame": 3}),
        ("out.stl", "Use Relink", {"use_batch": True}),
        ("Assets.obj", "Use Relink", {"filepath": ""}),
    ],
)
@pytest.mark.parametrize("was_exported", [True, False])
def test_a_collections_button_changes_no_file_if_it_lacks_detail(
    land, tmp_path, monkeypatch, name, fault, options, was_exported
):
    monkeypatch.setattr(refusals, "_fail", lambda: None)  # a window stays open
    bpy.context.scene.frame_end = 3
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    with exporter_of(land, tmp_path / name) as settings:
        for option, value in options.items():
            setattr(settings, option, value)
        if was_exported:
            bpy.ops.collection.export_all()
        FAULTS[fault](tmp_path)
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        twins.click("collection.export_all")
    overrides.pop(overrides.Purpose.UNANNOUNCED_EXPORT)  # as the timer does
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert any(fault in line for line in notices.warnings)


def test_the_bake_button_bakes_nothing_if_it_lacks_detail(land, tmp_path):
    colors = land.data.color_attributes
    colors.active_color = colors.new("Baked", "FLOAT_COLOR", "POINT")
    (tmp_path / "land.pgeo").unlink()
    for handler in bpy.app.handlers.object_bake_pre:  # which only a window calls
        handler(land)
    with pytest.raises(RuntimeError, match="not enabled for rendering"):
        twins.click("object.bake", type="POSITION", target="VERTEX_COLORS")
    exports.end()
    assert not land.hide_render
    assert any("Nothing was baked" in line and "Relink" in line for line in notices.warnings)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", ["out.obj", "packed.glb", "out.pgeo"])
def test_a_fault_stops_an_export(land, tmp_path, name, fault):
    FAULTS[fault](tmp_path)
    before = count(land), looking.datablocks()
    with pytest.raises(RuntimeError, match=fault):
        export(tmp_path, name)
    assert (count(land), looking.datablocks()) == before
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("fault", [fault for fault in FAULTS if fault != "is damaged"])
def test_a_fault_stops_a_render_and_a_bake_but_not_as_shown(land, tmp_path, fault):
    FAULTS[fault](tmp_path)
    for output in (twins.photograph, lambda: operators.bake()):
        with pytest.raises(RuntimeError, match=fault):
            output()
    assert not (tmp_path / "frame.png").exists()
    bpy.context.scene.paged_geometry.render_detail = "VIEWPORT"
    assert twins.photograph()[..., 3].any()


def farm(blend):
    """Render as `blender -b FILE -f 1` does: by no script's call."""
    script = (
        "import bpy, _bpy, meshopt_gltf, os, sys; meshopt_gltf.register();"
        "bpy.ops.wm.open_mainfile(filepath=sys.argv[1]); ops = _bpy.ops;"
        "ops.call('render.render', {'write_still': True}) if bpy.app.version < (5, 0) else "
        "ops.create_function('render', 'render')(write_still=True); os._exit(0)"
    )
    return subprocess.run([sys.executable, "-c", script, blend], capture_output=True, text=True)


@pytest.mark.parametrize("fault", ["Use Relink", "source file has changed", "is damaged"])
def test_a_farm_exits_with_1_and_writes_no_frame(land, tmp_path, fault):
    bpy.context.scene.paged_geometry.render_pixels = 0.01
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    FAULTS[fault](tmp_path)
    done = farm(tmp_path / "shot.blend")
    assert (done.returncode, fault in done.stderr) == (1, True)
    assert not (tmp_path / "frame.png").exists()


def test_a_file_that_was_saved_without_require_caches_is_stopped_too(blender, tmp_path):
    folder = shutil.copytree(ROOT / "tests/data/release-1.0-format-2", tmp_path / "shot")
    twins.write_land(folder / "ring.glb")
    bpy.ops.wm.open_mainfile(filepath=str(folder / "shot.blend"))
    with pytest.raises(RuntimeError, match="source file has changed"):
        looking.render(tmp_path / "out.png", 8)
    bpy.context.scene.paged_geometry.render_strict = False
    assert looking.render(tmp_path / "out.png", 8)[..., 3].any()


def test_a_cache_that_goes_away_between_frames_leaves_the_scene_as_it_was(land, tmp_path):
    scene = bpy.context.scene
    scene.frame_end, scene.render.filepath = 3, str(tmp_path / "frame#")
    before = count(land), bpy.data.meshes[:], scene.camera, scene.render.filepath
    handlers = bpy.app.handlers.render_post
    handlers.append(move := lambda *_: (tmp_path / "land.pgeo").unlink(missing_ok=True))
    with pytest.raises(RuntimeError, match="Use Relink"):
        bpy.ops.render.render(animation=True)
    handlers.remove(move)
    assert (count(land), bpy.data.meshes[:], scene.camera, scene.render.filepath) == before
    assert [path.name for path in tmp_path.glob("frame*")] == ["frame1.png"]


@pytest.mark.parametrize("name", ["out.obj", "out.usdc"])
def test_a_background_scene_is_exported_at_full_detail(land, tmp_path, name):
    scene = bpy.context.scene
    scene.background_set = bpy.data.scenes.new("Set")
    scene.background_set.collection.children.link(twins.put_away(land))
    export(tmp_path, name)
    assert triangles_in(tmp_path, name) == TRIANGLES


@pytest.mark.parametrize("options", [{}, {"use_visible": True}])
def test_an_excluded_proxy_needs_no_cache(land, tmp_path, options):
    bpy.context.scene.collection.children.link(twins.put_away(land))
    bpy.context.view_layer.layer_collection.children["Assets"].exclude = True
    twins.add_grid((0, 0, 0))
    (tmp_path / "land.pgeo").unlink()
    export(tmp_path, name := "out.glb" if options else "out.obj", **options)
    assert triangles_in(tmp_path, name) == 128


def test_a_proxy_that_nothing_uses_needs_no_cache(land, tmp_path):
    land.hide_render = True
    twins.add_grid((0.5, -0.5, 0))
    (tmp_path / "land.pgeo").unlink()
    assert twins.photograph()[..., 3].any()
    export(tmp_path, "out.obj", export_selected_objects=True)
    assert triangles_in(tmp_path, "out.obj") == 128


@pytest.mark.parametrize("keeps_edit", [True, False])
def test_the_user_chooses_between_an_edit_and_the_detail(land, tmp_path, keeps_edit):
    edit(tmp_path)
    size = count(land)
    if keeps_edit:
        operators.paged_geometry_make_local()
    else:
        operators.paged_geometry_proxy(overwrite_edits=True)
    export(tmp_path, "out.obj")
    assert triangles_in(tmp_path, "out.obj") == (size if keeps_edit else TRIANGLES)


def test_what_does_not_fit_is_refused_until_its_detail_is_fixed(land, little_memory, tmp_path):
    twins.scattered_on(land)
    with pytest.raises(RuntimeError, match=r"Land needs full detail, because Nodes uses.*Fix Det"):
        twins.photograph()
    with pytest.raises(RuntimeError, match=r"Land needs full detail.*Fix Detail"):
        export(tmp_path, "out.obj")

    operators.paged_geometry_fix_detail(triangle_budget=1500)
    size, in_viewport = count(land), twins.places(bpy.context.evaluated_depsgraph_get())
    assert 1000 < size <= 1500
    operators.paged_geometry_budget(triangle_budget=100)
    operators.paged_geometry_full_detail()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.revert_mainfile()
    land = bpy.data.objects["Land"]
    ((rendered, places),) = given_to_engine(lambda graph: (count(land), twins.places(graph)))
    assert (rendered, count(land)) == (size, size)
    np.testing.assert_allclose(places, in_viewport)
    assert "Release" in drawn(panels.RenderPanel.draw)
    export(tmp_path, "packed.glb", use_selection=True)
    operators.paged_geometry_fix_detail(triangle_budget=0)
    with pytest.raises(RuntimeError, match="Fix Detail"):
        twins.photograph()
    assert triangles_in(tmp_path, "packed.glb") == size


def test_an_exporter_that_was_looked_up_before_any_proxy_has_full_detail(blender, tmp_path):
    write = bpy.ops.wm.obj_export
    assert write.poll() and write.get_rna_type().name
    twins.open_land(twins.write_land(tmp_path / "land.glb"), 100)
    write(filepath=str(tmp_path / "out.obj"))
    assert triangles_in(tmp_path, "out.obj") == TRIANGLES


def test_unregistering_leaves_nothing_of_blenders_wrapped(land):
    def wrapped():
        functions = [*vars(bpy.ops).values(), *vars(bpy.types.Image).values()]
        return [each for each in functions if "meshopt" in str(getattr(each, "__module__", ""))]

    assert len(wrapped()) == 2
    meshopt_gltf.unregister()
    try:
        assert wrapped() == []
    finally:
        meshopt_gltf.register()
