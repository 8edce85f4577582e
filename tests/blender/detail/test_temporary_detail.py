"""Detail for a render, and proxies for a save."""

import subprocess
import sys

import bpy
import pytest

import looking
import meshopt_gltf
from looking import count
from support import ASSETS, SOURCE_TRIANGLES

operators = bpy.ops.object


@pytest.fixture
def rendered(proxy):
    """The ring's size as each frame is finished."""
    sizes = []
    handler = bpy.app.handlers.render_post
    handler.append(record := lambda *_: sizes.append(count(bpy.data.objects["Ring"])))
    yield sizes
    handler.remove(record)


def test_a_render_shows_the_real_geometry_and_returns_to_the_proxy(proxy, tmp_path, load):
    operators.paged_geometry_budget(triangle_budget=60)
    before, settings = count(proxy), bpy.context.scene.paged_geometry
    images = {}
    for settings.render_detail in ("VIEWPORT", "PIXELS", "FULL"):
        images[settings.render_detail] = looking.render(tmp_path / f"{settings.render_detail}.png")[
            ..., 3
        ]
        assert count(proxy) == before
    bpy.data.objects.remove(proxy)
    load(tmp_path / "shot/ring.glb")
    real = looking.render(tmp_path / "real.png")[..., 3]
    errors = {name: abs(image - real).mean() for name, image in images.items()}
    assert errors["FULL"] == 0
    assert errors["PIXELS"] < errors["VIEWPORT"] / 5


def test_meshes_of_a_background_scene(proxy, rendered, tmp_path):
    scene, before = bpy.context.scene, count(proxy)
    scene.collection.objects.unlink(proxy)
    scene.background_set = bpy.data.scenes.new("Set")
    scene.background_set.collection.objects.link(proxy)
    scene.paged_geometry.render_detail = "FULL"
    looking.render(tmp_path / "out.png")
    assert (rendered, count(proxy)) == ([SOURCE_TRIANGLES], before)
    with pytest.raises(RuntimeError, match="would lose the rest"):
        bpy.ops.export_scene.paged_geometry(filepath=str(tmp_path / "shot/ring.pgeo"))


def test_each_view_layer_is_refined_and_no_mesh_that_none_renders(proxy, rendered, tmp_path):
    scene, before = bpy.context.scene, count(proxy)
    scene.collection.children.link(front := bpy.data.collections.new("Front"))
    front.objects.link(proxy)
    scene.collection.objects.unlink(proxy)
    scene.view_layers.new("Front")
    scene.view_layers[0].layer_collection.children["Front"].exclude = True
    scene.paged_geometry.render_detail = "FULL"
    for proxy.hide_render in (False, True):
        looking.render(tmp_path / "out.png")
    assert rendered == [SOURCE_TRIANGLES, before]


def fly_past(tmp_path):
    scene = looking.prepare_render(tmp_path / "frame")
    scene.paged_geometry.render_pixels, scene.frame_end = 0.1, 3
    for frame, distance in ((1, 500), (2, 20), (3, 3)):
        scene.camera.location.y = -distance
        scene.camera.keyframe_insert("location", frame=frame)
    return scene


def test_an_animation_is_refined_frame_by_frame(proxy, rendered, tmp_path):
    before = count(proxy)
    fly_past(tmp_path).render.use_motion_blur = True
    bpy.ops.render.render(animation=True)
    assert before == rendered[0] < rendered[1] < rendered[2]
    assert count(proxy) == before
    assert not bpy.context.scene.render.use_lock_interface


def test_a_render_that_stops_early_returns_to_the_proxy(proxy, rendered, tmp_path):
    before, scene = count(proxy), fly_past(tmp_path)
    scene.paged_geometry.render_detail = "FULL"
    (tmp_path / "frame0002.png").mkdir()  # Blender cancels when it cannot write a frame
    with pytest.raises(RuntimeError):
        bpy.ops.render.render(animation=True)
    assert (rendered, count(proxy)) == ([SOURCE_TRIANGLES], before)


def test_a_blend_holds_only_the_proxy_and_finds_its_cache_when_moved(proxy, tmp_path):
    before = count(proxy)
    operators.paged_geometry_full_detail()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot/ring.blend"))
    assert count(proxy) == SOURCE_TRIANGLES
    farm = (tmp_path / "shot").rename(tmp_path / "farm")

    script = (
        "import bpy, os, sys; bpy.ops.wm.open_mainfile(filepath=sys.argv[1]);"
        "bpy.ops.wm.save_mainfile();"
        "print(len(bpy.data.meshes['Ring'].polygons), flush=True); os._exit(0)"
    )
    bare = subprocess.run(
        [sys.executable, "-c", script, farm / "ring.blend"], capture_output=True, text=True
    )
    assert str(before) in bare.stdout.split(), "it opens without the add-on"

    bpy.ops.wm.open_mainfile(filepath=str(farm / "ring.blend"))
    operators.paged_geometry_full_detail()
    assert count(bpy.data.objects["Ring"]) == SOURCE_TRIANGLES


def test_a_bake_is_from_full_detail(proxy, tmp_path):
    before, sizes = count(proxy), []
    looking.prepare_render(tmp_path / "out.png")
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=40, y_subdivisions=40, size=3)
    bpy.context.object.location.z = 1
    colors = bpy.context.object.data.color_attributes
    colors.active_color = colors.new("Baked", "FLOAT_COLOR", "POINT")

    def bake():
        proxy.select_set(True)
        operators.bake(
            type="POSITION", target="VERTEX_COLORS", use_selected_to_active=True, max_ray_distance=3
        )
        sizes.append(count(proxy))
        return [tuple(value.color) for value in colors["Baked"].data]

    refined = bake()
    operators.paged_geometry_budget(triangle_budget=0)
    assert refined == bake()
    assert any(color[0] for color in refined)
    assert sizes == [before, SOURCE_TRIANGLES]


EXPORTERS = {
    "a.abc": (lambda path: bpy.ops.wm.alembic_export(filepath=path, end=1), "alembic_import"),
    "a.usdc": (lambda path: bpy.ops.wm.usd_export(filepath=path), "usd_import"),
}


@pytest.mark.parametrize("name", EXPORTERS)
def test_exporters_that_evaluate_as_for_a_render_write_full_detail(proxy, tmp_path, name):
    before, (export, importer) = count(proxy), EXPORTERS[name]
    export(str(tmp_path / name))
    assert count(proxy) == before
    bpy.ops.wm.read_homefile(use_empty=True)
    getattr(bpy.ops.wm, importer)(filepath=str(tmp_path / name))
    assert looking.drawn_triangles() == SOURCE_TRIANGLES


def export_with_blenders_gltf(path, **options):
    """It calls only the add-ons that the preferences list."""
    addons = bpy.context.preferences.addons
    (addon := addons.new()).module = meshopt_gltf.__name__
    try:
        bpy.ops.export_scene.gltf(filepath=str(path), **options)
    finally:
        addons.remove(addon)


def test_blenders_gltf_exporter_writes_none_of_our_properties(proxy, tmp_path, load):
    load(ASSETS / "packed/worm-cc.glb")
    proxy.data["maker"] = "Zoë"
    export_with_blenders_gltf(
        tmp_path / "out.gltf", export_format="GLTF_SEPARATE", export_extras=True
    )
    text = (tmp_path / "out.gltf").read_text()
    assert '"maker"' in text
    assert "paged_geometry" not in text
    assert "meshopt_gltf_origin" not in text


def test_blenders_gltf_exporter_writes_full_detail_under_the_meshs_name(proxy, tmp_path, load):
    before = count(proxy)
    bpy.context.scene.paged_geometry.triangle_limit = 20_000
    export_with_blenders_gltf(tmp_path / "out.glb")
    assert (count(proxy), bpy.data.meshes.keys()) == (before, ["Ring"])
    bpy.ops.wm.read_homefile(use_empty=True)
    load(tmp_path / "out.glb")
    assert (looking.drawn_triangles(), bpy.data.meshes.keys()) == (SOURCE_TRIANGLES, ["Ring"])
