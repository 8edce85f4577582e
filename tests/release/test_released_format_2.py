"""A shot and presets that the second release 1.0.0, with format 2, saved in Blender 4.2.

The files in tests/data/release-1.0-format-2 are never regenerated.
"""

import runpy
import shutil

import bpy
import numpy as np
import pytest

import looking
import twins
from support import ROOT

SAVED = ROOT / "tests/data/release-1.0-format-2"
# The vertices and faces of each object. The sphere's cache, from Make Proxy, is its only copy.
PROXIES = {"Ring": (173, 286), "Sphere": (68, 132), "cloud": (189, 0), "Tile 0": (4, 2)}
PRESETS = {
    "import_scene.meshopt_gltf": {"weld": True, "normals": "FAST", "triangle_budget": 300}
    | {"lz4_level": 12, "texture_budget": 64, "lighting_mode": "RAW"},
    "import_scene.paged_geometry": {"point_budget": 200, "instancing": "OBJECTS"},
    "export_scene.meshopt_gltf": {"extension": "KHR", "position_bits": 12, "copyright": "Studio"},
    "export_scene.paged_geometry": {"lz4_level": 1, "quantize": True, "quantize_bits": 12},
}


@pytest.fixture
def shot(blender, tmp_path):
    folder = shutil.copytree(SAVED, tmp_path / "shot")
    bpy.ops.wm.open_mainfile(filepath=str(folder / "shot.blend"))
    return folder


def sizes():
    meshes = {obj.name: obj.data for obj in bpy.data.objects if obj.type == "MESH"}
    return {name: (len(mesh.vertices), len(mesh.polygons)) for name, mesh in meshes.items()}


def test_a_cache_that_blender_s_importer_made_of_an_obj_is_used_and_rebuilt(load, shot):
    bpy.ops.wm.read_homefile(use_empty=True)
    saved = (shot / "hill.pgeo").read_bytes()
    load(shot / "hill.obj", triangle_budget=50)
    assert (shot / "hill.pgeo").read_bytes() == saved and len(list(shot.glob("hill*"))) == 2
    bpy.ops.object.paged_geometry_rebuild()
    bpy.ops.object.paged_geometry_full_detail()
    ours = looking.world_positions(bpy.context.object)
    bpy.ops.wm.obj_import(filepath=str(shot / "hill.obj"))
    np.testing.assert_allclose(ours, looking.world_positions(bpy.context.object), atol=1e-5)


def test_such_a_cache_of_a_far_site_is_spared_but_not_used(load, shot):
    saved = (shot / "far.pgeo").read_bytes()
    load(shot / "far.obj", triangle_budget=50)
    assert (shot / "far.pgeo").read_bytes() == saved and (shot / "far.obj.pgeo").exists()
    assert bpy.ops.import_scene.paged_geometry(filepath=str(shot / "far.pgeo")) == {"FINISHED"}


def test_it_opens_with_its_proxies_and_its_settings(shot):
    settings = bpy.context.scene.paged_geometry
    assert (sizes(), bpy.data.images["Photo 0"].size[0]) == (PROXIES, 64)
    assert (settings.triangle_budget, settings.point_budget) == (450, 200)
    assert (settings.texture_budget, settings.triangle_limit) == (7, 5000)
    assert (settings.pixel_error, settings.cursor_radius) == (3, 0.5)
    assert (settings.render_pixels, settings.follow_view) == (0.25, False)


def test_its_collection_keeps_its_exporters(shot):
    cache, model = (each.export_properties for each in bpy.data.collections["Delivery"].exporters)
    assert (cache.filepath, cache.lz4_level, cache.quantize) == ("//delivery.pgeo", 12, True)
    assert (model.filepath, model.extension, model.position_bits) == ("//delivery.glb", "KHR", 12)


def test_all_its_detail_loads_and_no_cache_is_rewritten(shot):
    caches = {path: path.read_bytes() for path in shot.glob("*.pgeo")}
    bpy.ops.object.select_all(action="SELECT")
    bpy.ops.object.paged_geometry_full_detail()
    found = sizes()
    assert (found["Ring"][1], found["Sphere"], found["cloud"]) == (2048, (482, 512), (1000, 0))
    assert bpy.data.images["Photo 0"].size[0] == 512
    bpy.ops.object.paged_geometry_proxy()
    assert sizes() == PROXIES
    bpy.ops.import_scene.meshopt_gltf(filepath=str(shot / "ring.glb"), triangle_budget=300)
    assert {path: path.read_bytes() for path in shot.glob("*.pgeo")} == caches


def test_it_renders_as_its_sources_do(shot):
    bpy.context.scene.paged_geometry.render_detail = "FULL"
    image = looking.render(shot / "cached.png")
    assert sizes() == PROXIES
    for name in ("Ring", "Tile 0"):
        bpy.data.objects.remove(bpy.data.objects[name])
    bpy.ops.import_scene.meshopt_gltf(filepath=str(shot / "ring.glb"))
    bpy.context.object.scale.x = 1.5  # which was applied to the proxy
    bpy.ops.import_scene.meshopt_gltf(filepath=str(shot / "wall.glb"))
    bpy.context.object.location = (-2.5, 1, 0)
    assert abs(image - looking.render(shot / "source.png")).mean() < 0.002


@pytest.mark.parametrize("operator", PRESETS)
def test_its_presets_apply(blender, operator):
    properties = bpy.context.window_manager.operator_properties_last(operator)
    with bpy.context.temp_override(active_operator=properties):
        runpy.run_path(str(SAVED / "presets" / operator / "studio.py"))
    assert {name: getattr(properties, name) for name in PRESETS[operator]} == PRESETS[operator]
    for name in properties.bl_rna.properties.keys()[1:]:  # or a later call would inherit them
        properties.property_unset(name)


def test_its_open_borders_render_as_at_full_detail(blender, tmp_path):
    """The lattice is flat, so its levels state no error for as long as only its rims move."""
    pictures = []
    for budget in (0, 100):
        bpy.ops.wm.read_homefile(use_empty=True)
        path = str(SAVED / "lattice.pgeo")
        bpy.ops.import_scene.paged_geometry(filepath=path, triangle_budget=budget)
        twins.stage(tmp_path, eye=(0.5, -0.51, 1.4))
        pictures.append(twins.photograph())
    assert pictures[0][..., 3].mean() > 0.3
    assert twins.wrong(*pictures) < 0.01
