"""Run by test_installing.py in a clean Blender: installed_check.py FUNCTION ARGUMENT...."""

import importlib
import importlib.util
import json
import os
import shutil
import sys
import traceback
from pathlib import Path

import bpy

MODULE = "bl_ext.user_default.meshopt_gltf"
MENUS = ("TOPBAR_MT_file_import", "TOPBAR_MT_file_export", "VIEW3D_MT_object_animation")


def traces():
    """Our handlers, menu entries, classes and properties."""
    lists = [getattr(bpy.app.handlers, name) for name in dir(bpy.app.handlers)]
    lists += [getattr(bpy.types, menu)._dyn_ui_initialize() for menu in MENUS]
    found = [
        f.__name__
        for items in lists
        if isinstance(items, list)
        for f in items
        if MODULE in f.__module__
    ]
    found += [name for name in dir(bpy.types) if "paged_geometry" in name or "meshopt_gltf" in name]
    return sorted(found + ["property"] * hasattr(bpy.types.Mesh, "paged_geometry"))


def triangles():
    return sum(len(obj.data.polygons) for obj in bpy.context.selected_objects if obj.type == "MESH")


def check_features(archive, decoder, assets, scans):
    assert not importlib.util.find_spec("lz4")
    bpy.ops.extensions.package_install_files(
        filepath=archive, repo="user_default", enable_on_install=True
    )
    installed = traces()
    bpy.ops.preferences.addon_disable(module=MODULE)
    assert installed
    assert traces() == []
    bpy.ops.preferences.addon_enable(module=MODULE)
    assert traces() == installed
    assert importlib.import_module(f"{MODULE}.addon.native").describe().startswith(decoder)

    source = shutil.copy(Path(assets, "packed/still-life-cz.glb"), "still.glb")
    bpy.ops.import_scene.meshopt_gltf(filepath=source)
    assert triangles() == 2712
    preferences = bpy.context.preferences.addons[MODULE].preferences
    assert preferences.drag_and_drop == (bpy.app.version < (5, 2))
    if decoder == "numpy":
        try:
            bpy.ops.export_scene.paged_geometry(filepath="out.pgeo")
        except RuntimeError as error:
            assert "Install the release for your platform" in str(error)
            return
        raise AssertionError("a cache was built without the library")

    preferences.lz4_level = 4
    bpy.ops.export_scene.paged_geometry(filepath="out.pgeo", use_selection=True)
    assert importlib.import_module(f"{MODULE}.addon.pgeo").Cache(Path("out.pgeo")).lz4_level == 4
    bpy.ops.import_scene.paged_geometry(filepath="out.pgeo")
    assert triangles() == 2712
    # Before KTX2, which on Windows loads a library that Draco needs too.
    assert importlib.import_module(f"{MODULE}.addon.codec.draco").is_available()
    ktx2 = importlib.import_module(f"{MODULE}.addon.formats.gltf.ktx2")
    assert ktx2.to_png(Path(assets, "images/quadrants-etc1s.ktx2").read_bytes())[1:4] == b"PNG"
    importlib.import_module(f"{MODULE}.addon.pipeline.image_sizes")  # which loads Pillow
    for path in map(str, Path(scans).iterdir()):
        bpy.ops.import_scene.meshopt_gltf(filepath=path)
        data = bpy.context.object.data
        assert len(data.attributes["position"].data) == 3, path


def stock_export(**options):
    bpy.ops.export_scene.gltf(filepath="stock.gltf", export_format="GLTF_SEPARATE", **options)
    return json.loads(Path("stock.gltf").read_text())


def check_exporter_hooks(archive, assets):
    """Blender's own glTF exporter finds each of our hooks on the installed package."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.extensions.package_install_files(
        filepath=archive, repo="user_default", enable_on_install=True
    )
    hooks = {name for name in vars(sys.modules[f"{MODULE}.addon"]) if name.startswith("glTF2")}
    assert hooks <= vars(sys.modules[MODULE]).keys()

    source = shutil.copy(Path(assets, "packed/still-life-cz.glb"), "still.glb")
    bpy.ops.import_scene.meshopt_gltf(filepath=source, triangle_budget=1000)
    reduced = triangles()
    bpy.ops.object.light_add()
    bpy.ops.object.camera_add()
    properties = importlib.import_module(f"{MODULE}.addon.blender.data.custom_properties")
    for kind in ("objects", "meshes", "materials", "lights", "cameras", "scenes"):
        for block in getattr(bpy.data, kind):
            properties.set_extras(block, {"kind": kind})
    written = stock_export(export_extras=True, export_lights=True, export_cameras=True)
    text = json.dumps(written)
    assert '"kind": "lights"' in text
    assert "meshopt_gltf" not in text
    assert "paged_geometry" not in text

    meshes = (written["meshes"][node["mesh"]] for node in written["nodes"] if "mesh" in node)
    indices = (written["accessors"][p["indices"]] for mesh in meshes for p in mesh["primitives"])
    assert sum(accessor["count"] for accessor in indices) == 3 * 2712
    bpy.ops.object.select_all(action="SELECT")
    assert triangles() == reduced < 2712


def check_upgrade(archive, saved_preferences):
    """Install over the preferences that an earlier release saved."""
    bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default")
    shutil.copy(saved_preferences, bpy.utils.user_resource("CONFIG", create=True))
    bpy.ops.wm.read_userpref()
    kept = bpy.context.preferences.addons[MODULE].preferences
    assert (kept.unpack, kept.weld, kept.lenient, kept.drag_and_drop) == (False, True, True, False)
    assert (kept.normals, kept.instancing) == ("FAST", "OBJECTS")
    assert (kept.lz4_level, kept.threads, kept.cache_folder) == (5, 3, "//caches")
    if "format-2" in Path(saved_preferences).parent.name:
        assert (kept.recentre, kept.memory) == (False, 512)


if __name__ == "__main__":
    status = 1
    try:
        globals()[sys.argv[1]](*sys.argv[2:])
        print("all checks passed")
        status = 0
    except (AssertionError, RuntimeError, ImportError):
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)  # bpy can crash or hang while the interpreter shuts down
