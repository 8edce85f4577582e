"""OBJ in Blender, against Blender's own importer."""

import bpy
import numpy as np
import pytest
from PIL import Image

import looking
from meshopt_gltf.cli import main
from meshopt_gltf.common.errors import Report
from meshopt_gltf.common.options import ReadOptions
from meshopt_gltf.formats import obj
from meshopt_gltf.formats.obj import totals
from meshopt_gltf.formats.registry import format_of
from meshopt_gltf.pgeo import Cache
from survey_files import SITE, in_world

SQUARE = "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
FACE = "f 1/1 2/2 3/3 4/4\n"


def scene_contents():
    found = {}
    for each in bpy.context.scene.objects:
        mesh = each.data
        corners = [loop.vertex_index for loop in mesh.loops]
        slots = [material.name for material in mesh.materials] or [""]
        colors = [c.color[:] for layer in mesh.color_attributes for c in layer.data]
        found[each.name] = (
            (len(mesh.vertices), len(mesh.edges), [len(face.vertices) for face in mesh.polygons]),
            [slots[face.material_index] for face in mesh.polygons],
            [looking.world_positions(each)[corners], looking.normals(mesh), np.array(colors)]
            + ([looking.uvs(mesh)] if mesh.uv_layers else []),
        )
    return found


@pytest.mark.parametrize("normals", [False, True])
@pytest.mark.parametrize("budget", [0, 10**6])
def test_a_file_opens_as_from_blender_s_importer(load, tmp_path, normals, budget):
    bpy.ops.mesh.primitive_monkey_add(location=(1, 2, 3))
    bpy.ops.object.shade_smooth()
    bpy.ops.mesh.primitive_cylinder_add(rotation=(1, 0, 0))
    mesh = bpy.context.object.data
    for name in ("Old Paint", "Rust"):
        mesh.materials.append(bpy.data.materials.new(name))
    mesh.polygons[3].material_index = 1
    colors = mesh.color_attributes.new("Color", "FLOAT_COLOR", "POINT")
    colors.data.foreach_set("color", np.tile([0.2, 0.5, 0.8, 1], len(mesh.vertices)))
    mesh.color_attributes.active_color = colors
    bpy.ops.mesh.primitive_circle_add()
    path = str(tmp_path / "a b.obj")
    bpy.ops.wm.obj_export(filepath=path, export_normals=normals, export_colors=True)
    results = []
    for importer in (
        lambda: bpy.ops.wm.obj_import(filepath=path),
        lambda: load(path, triangle_budget=budget),
    ):
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.context.scene.unit_settings.scale_length = 0.01
        importer()
        bpy.context.view_layer.update()
        results.append(scene_contents())
    assert results[0].keys() == results[1].keys()
    for name, (*counts, arrays) in results[0].items():
        assert list(results[1][name][:2]) == counts
        for found, expected in zip(results[1][name][2], arrays, strict=True):
            np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize(
    "statements",
    [
        "Kd 0.1 0.6 0.2\nNs 10\nKs 0 0 0",
        "Kd 0.1 0.1 0.1\nillum 1\nmap_Kd north wall.png",
        "map_Kd -o 0.25 0.4 0 -s 2 0.5 1 north wall.png",
        "map_Kd north wall.png\nmap_d mask.png",
        "Kd 0.5 0 0\nKs 0.5 0.5 0.5\nNs 250\nNi 1.45\nillum 1",
        "Kd 1 1 1\nmap_Ke north wall.tif",
    ],
)
def test_a_material_looks_as_from_blender_s_importer(load, tmp_path, statements):
    pixels = np.uint8([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 0)]])
    for suffix in ("png", "tif"):
        Image.fromarray(pixels.repeat(8, 0).repeat(8, 1)).save(tmp_path / f"north wall.{suffix}")
    mask = np.uint8([[(9, 9, 9, 0), (9, 9, 9, 255)]]).repeat(16, 0).repeat(8, 1)
    Image.fromarray(mask).save(tmp_path / "mask.png")
    (tmp_path / "my paints.mtl").write_text(f"newmtl old stone\n{statements}\n")
    (path := tmp_path / "a.obj").write_text(
        f"mtllib my paints.mtl\n{SQUARE}usemtl old stone\n{FACE}"
    )
    pictures = []
    for importer in (lambda: bpy.ops.wm.obj_import(filepath=str(path)), lambda: load(path)):
        bpy.ops.wm.read_homefile(use_empty=True)
        importer()
        looking.add_camera()
        pictures.append(looking.render(tmp_path / "shot.png", 24))
    assert np.abs(pictures[0] - pictures[1]).mean() < 0.01 < pictures[0].std()


def test_emission_and_transparency_are_as_the_library_gives_them(tmp_path):
    (tmp_path / "a.mtl").write_text("newmtl lamp\nKd 0.5\nKe 0.2 0 0 # warm\nd 0.25\nTr 1\n")
    (tmp_path / "a.obj").write_text(f"{SQUARE}usemtl lamp\n{FACE}")
    found = obj.read(tmp_path / "a.obj").nodes[0].mesh.slots[0].material.definition
    assert (found["emissiveFactor"], found["alphaMode"]) == ([0.2, 0, 0], "BLEND")
    assert found["pbrMetallicRoughness"]["baseColorFactor"] == [0.5, 0.5, 0.5, 0.25]


def test_libraries_and_textures_are_found_as_windows_finds_them(tmp_path):
    (tmp_path / "Maps").mkdir()
    Image.new("RGB", (4, 2)).save(tmp_path / "Maps/Wall.JPG")
    Image.new("RGB", (2, 2)).save(tmp_path / "roof.png")
    (tmp_path / "ONE.MTL").write_bytes(b"\xef\xbb\xbfnewmtl a\r\n\tmap_Kd maps\\wall.jpg\r\n")
    (tmp_path / "two.mtl").write_text("newmtl b\nmap_Kd D:\\Scans\\roof.png\n")
    faces = f"usemtl a\n{FACE}usemtl b\n{FACE}"
    (path := tmp_path / "a.OBJ").write_text(f"mtllib one.mtl two.mtl gone.mtl\n{SQUARE}{faces}")
    scene = obj.read(path, report=(report := Report()))
    assert [t.image.load().name.lower() for t in scene.textures] == ["wall.jpg", "roof.png"]
    assert report.lines() == ["Missing material libraries: gone.mtl."]
    assert totals.count(path).pixels == 12


def test_a_site_in_map_coordinates_keeps_its_millimetres(tmp_path):
    places = SITE + np.eye(3) / 1000
    (path := tmp_path / "a.obj").write_text(
        "".join("v {} {} {}\n".format(*p) for p in places) + "f 1 2 3"
    )
    assert main(["cache", str(path), "--up-axis", "z"]) == 0
    found = in_world(Cache(tmp_path / "a.pgeo").scene()[0])
    np.testing.assert_allclose(found, places, rtol=0, atol=1e-6)
    format_of(path).read(path, ReadOptions(), report := Report())
    assert "choose Z as Up Axis" in report.lines()[0]


@pytest.mark.parametrize("suffix", ["obj", "ply", "stl"])
def test_the_up_axis_is_followed_even_if_there_is_a_cache(load, tmp_path, suffix):
    bpy.ops.mesh.primitive_cube_add(location=(10, 20, 30))
    path = str(tmp_path / f"a.{suffix}")
    getattr(bpy.ops.wm, f"{suffix}_export")(filepath=path, forward_axis="Y", up_axis="Z")
    usual = 20 if suffix == "obj" else 30
    for axis, height in {"AUTOMATIC": usual, "X": 10, "Z": 30, "NEGATIVE_Y": -20}.items():
        bpy.ops.wm.read_homefile(use_empty=True)
        load(path, triangle_budget=100, up_axis=axis)
        top = looking.world_positions(bpy.context.object)[:, 2].max()
        assert top == pytest.approx(height + 1, abs=1e-4)


def test_vertices_alone_are_a_cloud(load, tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0 255 0 0\nv 1 0 0 0 255 0\nv 0 1 0\n")
    load(tmp_path / "a.obj")
    cloud = bpy.context.object
    assert "Meshopt Points" in cloud.modifiers
    colors = [each.color[:3] for each in cloud.data.attributes["Color"].data]
    assert colors == [(1, 0, 0), (0, 1, 0), (1, 1, 1)]
