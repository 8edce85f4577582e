"""The materials of a cache that is opened by itself."""

import shutil

import bpy
import numpy as np
import pytest

from exporting import awkward_object, export, reopen
from meshopt_gltf.blender.compat import new_node_material
from meshopt_gltf.blender.data.gltf.material_digests import Digests
from meshopt_gltf.common.errors import Report
from meshopt_gltf.common.jobs import run_to_end
from meshopt_gltf.formats.gltf.ktx2 import encode_png
from meshopt_gltf.pipeline.build_cache import rebuild_cache
from scene_sums import differences
from support import ASSETS, ROOT, TRUTH, convert, one_mesh, reported, ring


def open_cache(path):
    bpy.ops.import_scene.paged_geometry(filepath=str(path))
    meshes = [obj.data for obj in bpy.context.selected_objects if obj.type == "MESH"]
    return [material for mesh in meshes for material in mesh.materials]


def png(color):
    return encode_png(np.full((2, 2, 3), color, np.uint8))


def textured(folder, uri="wall.png"):
    glb = one_mesh({"TEXCOORD_0": np.zeros((3, 2), "f4")}, material=0)
    texture = glb.add("textures", {"source": glb.add("images", {"uri": uri})})
    surface = {"baseColorTexture": {"index": texture}}
    glb.add("materials", {"name": "Wall", "pbrMetallicRoughness": surface})
    return glb.write(folder / "model.glb")


def shader(material):
    return next(node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED")


def painted_cube(folder):
    """Its material reads an image file through a second UV map, and has a node group."""
    bpy.ops.mesh.primitive_cube_add()
    mesh, material = bpy.context.object.data, new_node_material("Material")
    mesh.materials.append(material)
    mesh.uv_layers.new(name="Decals")
    tree = material.node_tree
    uvs, texture = tree.nodes.new("ShaderNodeUVMap"), tree.nodes.new("ShaderNodeTexImage")
    (folder / "paint.png").write_bytes(png((255, 0, 0)))
    uvs.uv_map, texture.image = "Decals", bpy.data.images.load(str(folder / "paint.png"))
    tree.links.new(uvs.outputs[0], texture.inputs[0])
    tree.links.new(texture.outputs[0], shader(material).inputs["Base Color"])
    shader(material).inputs["Roughness"].default_value = 0.25
    group = bpy.data.node_groups.new("Wear", "ShaderNodeTree")
    group.nodes.new("ShaderNodeValToRGB").name = "Ramp"
    tree.nodes.new("ShaderNodeGroup").node_tree = group
    return material


def test_materials_of_one_name_stay_apart(load, path):
    glb = ring(200)
    glb.doc["materials"][1]["name"] = "Red"
    load(glb, write_cache=True)
    colors = [material.diffuse_color[:3] for material in open_cache(path.with_name("model.pgeo"))]
    assert colors == [(1, 0, 0), (0, 0, 1)]


def test_materials_come_from_the_open_file_then_the_companion_then_the_cache(path, capfd):
    awkward_object()
    green = bpy.data.meshes["Awkward"].materials[1] = new_node_material("Lawn")
    green.pass_index = 7
    shader(green).inputs["Base Color"].default_value = (0, 1, 0, 1)
    bpy.ops.wm.save_as_mainfile(filepath=str(path.with_suffix(".blend")))
    export(path)
    bpy.ops.wm.read_homefile(use_empty=True)
    red = bpy.data.materials.new("Red")
    first, second = open_cache(path)
    assert (first, second.pass_index, second.library) == (red, 7, None)
    assert "Warning" not in reported(capfd)

    path.with_suffix(".blend").write_bytes(b"changed")
    reopen(path)
    assert "Its source file scene.blend has changed" in reported(capfd)
    assert shader(bpy.data.materials["Lawn"]).inputs["Base Color"].default_value[:] == (0, 1, 0, 1)


def test_a_cache_of_a_gltf_needs_no_source(path):
    source = shutil.copy(ASSETS / "packed/still-life-cz.glb", path.with_suffix(".glb"))
    convert(source, path)
    source.unlink()
    reopen(path)
    assert differences(TRUTH["packed/still-life-cz.glb"]) == []


@pytest.mark.parametrize("name", ["quadrants-uastc.ktx2", "quadrants.webp", "quadrants.png"])
def test_an_image_goes_in_as_its_own_bytes(path, name):
    image = shutil.copy(ASSETS / "images" / name, path.with_name(name))
    cache = convert(textured(path.parent, name), path)
    assert cache.image(0) == image.read_bytes()
    image.unlink()
    reopen(path)
    assert bpy.data.images[0].size[0] > 0


def test_a_texture_that_is_still_there_wins_unless_it_is_broken(path, capfd):
    wall = path.with_name("a wall.png")
    wall.write_bytes(png(10))
    convert(textured(path.parent, "a%20wall.png"), path)
    for written, expected in ((png(200), png(200)), (b"broken", png(10))):
        wall.write_bytes(written)
        reopen(path)
        assert bpy.data.images[0].packed_file.data == expected
    assert "Warning" not in reported(capfd)


def test_a_cache_that_is_rebuilt_from_itself_keeps_its_materials(path):
    path.with_name("wall.png").write_bytes(png(10))
    cache = convert(source := textured(path.parent), path)
    source.unlink()
    path.with_name("wall.png").unlink()
    run_to_end(rebuild_cache(cache, Report()))
    reopen(path)
    assert bpy.data.images[0].packed_file.data == png(10)


def test_a_texture_that_was_never_there_is_named(path, capfd):
    convert(textured(path.parent), path)
    reopen(path)
    assert "Missing textures: wall.png" in reported(capfd)


def test_a_model_and_its_cache_share_materials_until_one_is_edited(load, path):
    path.with_name("wall.png").write_bytes(png(10))
    unrelated = bpy.data.materials.new("Wall")
    load(textured(path.parent), write_cache=True)
    cache, (own,) = path.with_name("model.pgeo"), bpy.context.object.data.materials
    own.name = "Renamed"
    assert open_cache(cache) == [own]
    shader(own).inputs["Roughness"].default_value = 0.1
    (fresh,) = open_cache(cache)
    assert fresh not in (own, unrelated)
    bpy.ops.wm.save_as_mainfile(filepath=str(path.with_suffix(".blend")))
    bpy.ops.wm.open_mainfile(filepath=str(path.with_suffix(".blend")))
    assert [material.name for material in open_cache(cache)] == ["Wall.001"]


@pytest.mark.parametrize("saved", [False, True])
def test_an_exported_material_arrives_once_with_its_image_and_uv_map(path, saved):
    painted_cube(path.parent)
    if saved:
        bpy.ops.wm.save_as_mainfile(filepath=str(path.with_suffix(".blend")))
    export(path)
    bpy.ops.wm.read_homefile(use_empty=True)
    if not saved:
        path.with_name("paint.png").unlink()
    unrelated = bpy.data.materials.new("Material")
    (material,) = open_cache(path)
    nodes = {node.type: node for node in material.node_tree.nodes}
    assert material != unrelated
    assert ("GROUP" in nodes) == saved
    assert nodes["UVMAP"].uv_map == "Decals"
    assert nodes["TEX_IMAGE"].image.pixels[:4] == (1, 0, 0, 1)
    assert shader(material).inputs["Roughness"].default_value == 0.25
    assert open_cache(path) == [material]


def test_exporting_materials_leaves_the_file_as_it_was(path):
    material = painted_cube(path.parent)
    bpy.context.object.modifiers.new("Smooth", "SUBSURF").levels = 1
    bpy.data.scenes.new("Another")
    kinds = (bpy.data.scenes, bpy.data.objects, bpy.data.meshes, bpy.data.images)
    before = [kind.keys() for kind in kinds], bpy.context.scene, bpy.context.object
    export(path)
    assert ([kind.keys() for kind in kinds], bpy.context.scene, bpy.context.object) == before
    assert open_cache(path) == [material]
    assert len(bpy.context.object.data.polygons) == 24


def test_materials_are_plain_colours_without_the_stock_exporter(path, capfd):
    painted_cube(path.parent)
    bpy.ops.preferences.addon_disable(module="io_scene_gltf2")
    try:
        export(path)
    finally:
        bpy.ops.preferences.addon_enable(module="io_scene_gltf2")
    assert "Materials are plain colours" in reported(capfd)
    reopen(path)
    assert shader(bpy.data.materials["Material"]).inputs["Roughness"].default_value == 0.25


EDITS = {
    "setting": lambda m: setattr(m, "use_backface_culling", True),
    "value": lambda m: setattr(shader(m).inputs["IOR"], "default_value", 2),
    "link": lambda m: m.node_tree.links.remove(m.node_tree.links[-1]),
    "mute": lambda m: setattr(shader(m), "mute", True),
    "group": lambda _: bpy.data.node_groups[0].nodes["Ramp"].color_ramp.elements.new(0.5),
    "colour space": lambda _: setattr(bpy.data.images[0].colorspace_settings, "name", "Non-Color"),
    "pixels": lambda _: bpy.data.images[0].pixels.foreach_set([0.5] * 16),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_digest_follows_content_alone(path, edit):
    material = painted_cube(path.parent)
    digest = Digests().of(material)
    material.name = bpy.data.images[0].name = bpy.data.node_groups[0].name = "Renamed"
    shader(material).location.x += 100
    bpy.data.images[0].pack()
    assert Digests().of(material) == digest
    EDITS[edit](material)
    assert Digests().of(material) != digest


def test_version_1_takes_its_materials_from_the_companion_once(blender, tmp_path):
    folder = shutil.copytree(ROOT / "tests/data/release-1.0", tmp_path / "release")
    unrelated = bpy.data.materials.new("Red")
    materials = open_cache(folder / "ring.pgeo")
    assert [material.diffuse_color[:3] for material in materials] == [(1, 0, 0), (0, 0, 1)]
    assert unrelated not in materials
    assert open_cache(folder / "ring.pgeo") == materials
