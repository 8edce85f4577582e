"""The walkthrough from start to end, on a coarser scan. Operators stand in for its clicks."""

import re
import shutil

import bpy
import pytest

import build_extension
import looking
import manual
import native_library
from support import ROOT

BUDGET = 50_000


def make(command, folder):
    """Run the target's recipe with this Python, which has all that make would set up."""
    target = command.removeprefix("make ").strip()
    recipe = re.search(rf"^{target}:.*\n\t@?(.*)", (ROOT / "Makefile").read_text(), re.M)[1]
    shutil.copytree(ROOT / "tools", folder / "tools", ignore=shutil.ignore_patterns("node"))
    manual.run(recipe.replace("$(RUN)", "python").replace("$(ARGS)", "--detail 0.06"), folder)


@pytest.mark.skipif(native_library.this_platform() != "linux-x64", reason="its farm runs Linux")
def test_each_step(blender, tmp_path):
    make_scan, install, farm, check = (code for _, code in manual.examples(manual.WALKTHROUGH))
    build, scene = tmp_path / "build", bpy.context.scene
    make(make_scan, tmp_path)
    scan = str(build / "ruins.glb")
    bpy.ops.import_scene.meshopt_gltf(filepath=scan, as_proxy=True, triangle_budget=BUDGET)
    jar = bpy.data.objects["Jar"]
    proxy = looking.count(jar)

    scene.camera = bpy.data.objects["Camera"]
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    scene.render.resolution_percentage = 5
    bpy.ops.wm.save_as_mainfile(filepath=str(build / "shot.blend"))
    build_extension.build("linux-x64", tmp_path / "dist")
    manual.run(install, tmp_path)
    assert (tmp_path / "blender-user/extensions/user_default/meshopt_gltf").is_dir()
    build.rename(home := tmp_path / "home")  # so that the farm cannot use the files' old paths
    manual.run(farm.replace("build/shot.blend build/", "home/shot.blend home/"), tmp_path)
    assert (build / "farm/frame0001.png").is_file()
    shutil.copy(home / "ruins.pgeo", build)

    bpy.ops.object.select_all(action="DESELECT")
    jar.select_set(True)
    bpy.context.view_layer.objects.active = jar
    bpy.ops.object.paged_geometry_full_detail()
    full, height = looking.count(jar), jar.dimensions.z
    assert full > proxy
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.transform.resize(value=(1, 1, 1.5))
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.export_scene.meshopt_gltf(
        filepath=str(build / "jar.glb"), use_selection=True, triangle_budget=20_000
    )
    assert re.search(rf"triangles +{full:,}\n", manual.run(check, tmp_path))
    bpy.ops.import_scene.meshopt_gltf(filepath=str(build / "jar.glb"))
    bpy.context.view_layer.update()
    assert bpy.context.object.dimensions.z == pytest.approx(1.5 * height, rel=0.01)


def test_its_controls_have_the_names_that_it_gives():
    blenders_own = {"Color", "Attribute", "Outline", "Render Engine", "Max Samples"}
    source = "".join(map(manual.text_of, (ROOT / "addon/blender").rglob("*.py")))
    named = {
        n.split(" > ")[-1] for n in re.findall(r"\*\*(.+?)\*\*", manual.text_of(manual.WALKTHROUGH))
    }
    assert {name for name in named if f'"{name}"' not in source} <= blenders_own
