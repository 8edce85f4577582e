"""The walkthrough from start to end, on a coarser scan. Operators stand in for its clicks."""

import re
import shutil

import bpy
import numpy as np
import pytest

import authoring
import build_extension
import looking
import manual
import native_library
import splat_files
import twins
from glb import Glb
from meshopt_gltf.pgeo import Cache
from support import ROOT
from survey_files import write_las

BUDGET = 50_000
COMMANDS = [code for _, code in manual.examples(manual.WALKTHROUGH)]


def make(command, folder):
    """Run the target's recipe with this Python, which has all that make would set up."""
    target = command.removeprefix("make ").strip()
    recipe = re.search(rf"^{target}:.*\n\t@?(.*)", (ROOT / "Makefile").read_text(), re.M)[1]
    shutil.copytree(ROOT / "tools", folder / "tools", ignore=shutil.ignore_patterns("node"))
    manual.run(recipe.replace("$(RUN)", "python").replace("$(ARGS)", "--detail 0.06"), folder)


@pytest.mark.skipif(native_library.this_platform() != "linux-x64", reason="its farm runs Linux")
def test_each_step(blender, tmp_path):
    make_scan, install, farm, check, audit = COMMANDS[:5]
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
    bpy.ops.object.mode_set(mode="EDIT")
    full, height = looking.count(jar), jar.dimensions.z
    assert full > proxy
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

    scatter(bpy.data.objects["Ground"], jar)
    clean(bpy.data.objects["Rubble"], build / "clean.pgeo")
    manual.run(audit, tmp_path)


def scatter(ground, rock):
    nodes = twins.Nodes(ground)
    points = nodes.node("DistributePointsOnFaces", nodes.given, Density=0.05)
    rocks = nodes.node("InstanceOnPoints", points, Instance=nodes.object(rock, as_instance=True))
    nodes.finish(rocks, nodes.given)
    ((size, places),) = twins.given_to_engine(lambda d: (looking.count(ground), twins.places(d)))
    assert size == ground.data.paged_geometry.source_triangles
    assert len(places) > 500


def clean(rubble, path):
    bpy.ops.object.select_all(action="DESELECT")
    rubble.select_set(True)
    corners = looking.world_positions(rubble)
    first, second = corners[corners[:, 0].argmin()], corners[corners[:, 0].argmax()]
    bpy.ops.object.paged_geometry_erase(center=first, size=(2, 2, 2))
    bpy.ops.object.paged_geometry_separate(center=second, size=(2, 2, 2))
    bpy.context.object.data.vertices[0].co.z += 0.01
    rubble.select_set(True)
    bpy.ops.object.paged_geometry_save_edits(filepath=str(path))
    (saved,) = Cache(path).meshes
    assert 0 < saved.triangles < rubble.data.paged_geometry.source_triangles


def test_the_survey(blender, tmp_path):
    (tmp_path / "build").mkdir()
    points = np.random.RandomState(0).rand(5000, 3) * (50, 50, 5) + (500_000, 5_400_000, 300)
    path = write_las(tmp_path / "build/survey.laz", points, classification=np.full(5000, 2))
    manual.run(COMMANDS[5], tmp_path)
    cache = path.with_suffix(".pgeo").stat().st_mtime_ns
    bpy.ops.import_scene.meshopt_gltf(filepath=str(path), as_proxy=True)
    assert bpy.ops.object.paged_geometry_color_points(by="CLASSIFICATION") == {"FINISHED"}
    assert abs(np.array(bpy.context.object.matrix_world.translation)).max() < 1000
    assert path.with_suffix(".pgeo").stat().st_mtime_ns == cache


def test_the_splats(blender, tmp_path):
    (tmp_path / "build").mkdir()
    (tmp_path / "build/capture.spz").write_bytes(splat_files.spz(splat_files.wall(20), 4))
    manual.run(COMMANDS[6], tmp_path)
    assert (
        "KHR_gaussian_splatting" in Glb.read(tmp_path / "build/capture.glb").doc["extensionsUsed"]
    )


def test_the_character(blender, tmp_path):
    (tmp_path / "build").mkdir()
    body = authoring.skinned(rig := authoring.rig())
    authoring.bend(rig)
    bpy.ops.object.select_all(action="DESELECT")
    body.select_set(True)
    path = tmp_path / "build/character.glb"
    bpy.ops.export_scene.meshopt_gltf(filepath=str(path), use_selection=True)
    assert re.search(r"triangles +32\n", manual.run(COMMANDS[7], tmp_path))
    assert [len(Glb.read(path).doc[name]) for name in ("skins", "animations")] == [1, 1]


def test_its_controls_have_the_names_that_it_gives():
    blenders_own = {"Color", "Attribute", "Outline", "Render Engine", "Max Samples"}
    source = "".join(map(manual.text_of, (ROOT / "addon/blender").rglob("*.py")))
    named = {
        n.split(" > ")[-1] for n in re.findall(r"\*\*(.+?)\*\*", manual.text_of(manual.WALKTHROUGH))
    }
    assert {name for name in named if f'"{name}"' not in source} <= blenders_own
