"""Images at a budget, and the sizes that views, renders, actions and exports load."""

import shutil
import subprocess
import sys

import bpy
import numpy as np
import pytest
from mathutils import Matrix

import looking
import meshopt_gltf
from exporting import export, reopen
from glb import Glb
from meshopt_gltf.blender.data.gltf.material_digests import Digests
from meshopt_gltf.blender.data.gltf.material_origins import unedited_source
from meshopt_gltf.blender.detail.purposes import follower
from meshopt_gltf.blender.detail.purposes.actions import Action
from meshopt_gltf.blender.importer.materials import copies
from meshopt_gltf.common.errors import Report
from meshopt_gltf.pipeline import image_sizes
from support import ASSETS, ring
from textured_site import FULL, square, texture, write_site
from views import look_at, perspective

operators = bpy.ops.object
SMALL = {"triangle_budget": 100, "texture_budget": 1}
PROXIES = [256] * 3  # 0.75 MB
CLOSE = (0.5, -0.5, 0.5)  # to the first tile


def widths():
    return [image.size[0] for image in bpy.data.images if image.name.startswith("Photo")]


def select(name):
    for obj in bpy.data.objects:
        obj.select_set(obj.name == name)
    bpy.context.view_layer.objects.active = bpy.data.objects[name]


def rest_at(eye):
    view = Matrix(look_at(np.array(eye, float), np.array((0.5, 0, 0.5))).tolist())
    while follower.step(bpy.context, [(view, Matrix(perspective(1).tolist()), 300)]):
        if follower.is_settled():
            return


@pytest.fixture
def site(load, tmp_path, monkeypatch):
    monkeypatch.setattr(follower, "REST", 0)
    load(write_site(tmp_path), **SMALL)
    looking.add_camera(CLOSE)
    return tmp_path / "tileset.pgeo"


@pytest.fixture
def rendered(site):
    """The images' widths as each frame is finished."""
    seen, handler = [], bpy.app.handlers.render_post
    handler.append(record := lambda *_: seen.append(widths()))
    yield seen
    if record in handler:  # opening a file has removed it
        handler.remove(record)


def test_a_budget_opens_small_images_and_the_default_full_ones(site):
    assert widths() == PROXIES
    reopen(site, texture_budget=1)
    assert widths() == PROXIES
    assert bpy.context.scene.paged_geometry.texture_budget == 1
    reopen(site, triangle_budget=100)
    assert [image.packed_file.data for image in bpy.data.images] == list(map(texture, range(3)))


def test_several_files_share_the_budget(blender, tmp_path):
    write_site(tmp_path)
    files = [{"name": f"{number}.glb"} for number in range(3)]
    options = SMALL | {"texture_budget": 2}
    bpy.ops.import_scene.meshopt_gltf(directory=str(tmp_path), files=files, **options)
    assert sorted(widths()) == [256, 256, 512]


@pytest.mark.parametrize(
    "fields", [{}, {"alphaMode": "MASK"}, {"doubleSided": True, "emissiveFactor": [1, 0, 0]}]
)
def test_a_copied_material_is_what_the_stock_importer_builds(load, tmp_path, monkeypatch, fields):
    def contents():
        materials = bpy.data.materials
        places = [[node.location[:] for node in m.node_tree.nodes] for m in materials]
        return [(m.name, Digests().of(m)) for m in materials], bpy.data.images.keys(), places

    load(write_site(tmp_path, **fields))
    copied = contents()
    assert all(unedited_source(material, Digests()) for material in bpy.data.materials)
    bpy.ops.wm.read_homefile(use_empty=True)
    monkeypatch.setattr(copies, "templates_for", lambda *_: {})
    load(tmp_path / "tileset.json")
    assert copied == contents()


def test_a_material_is_known_at_any_size(site):
    digests = [Digests().of(material) for material in bpy.data.materials]
    bpy.ops.import_scene.paged_geometry(filepath=str(site))
    assert widths() == FULL
    assert [Digests().of(material) for material in bpy.data.materials] == digests


def test_a_render_looks_as_with_the_originals_and_goes_back(rendered, site, tmp_path):
    bpy.context.scene.camera.location.y = -0.15
    refined = looking.render(tmp_path / "refined.png")
    assert rendered == [[512, 256, 256]]
    assert widths() == PROXIES
    bpy.context.scene.paged_geometry.render_detail = "VIEWPORT"
    small = looking.render(tmp_path / "small.png")
    reopen(site)
    looking.add_camera((0.5, -0.15, 0.5))
    real = looking.render(tmp_path / "real.png")
    assert abs(refined - real).max() == 0
    assert abs(small - real).mean() > 0.002


@pytest.mark.parametrize("persistent", [False, True])
def test_each_frame_of_an_animation_has_its_own_sizes(rendered, tmp_path, persistent):
    scene = looking.prepare_render(tmp_path / "frame#")
    scene.render.use_persistent_data, scene.frame_end = persistent, 2
    for frame, scene.camera.location.y in ((1, -3), (2, -0.15)):
        scene.camera.keyframe_insert("location", frame=frame)
    bpy.ops.render.render(animation=True)
    is_kept = persistent and bpy.app.version < (5, 3)
    assert rendered == ([FULL, FULL] if is_kept else [PROXIES, [512, 256, 256]])
    assert widths() == PROXIES
    scene.frame_set(2)
    scene.render.use_persistent_data = False
    second = looking.pixels(bpy.data.images.load(str(tmp_path / "frame2.png")))
    assert abs(second - looking.render(tmp_path / "still.png")).mean() < 0.001


def test_a_texture_that_repeats_needs_less(load, tmp_path):
    looking.add_camera((0.5, -2, 0.5))  # a square spans 108 pixels where its sphere is nearest
    for number, repeats in enumerate((0.25, 1, 4)):  # a part of an atlas, a photo, and bricks
        load(square(number, repeats).write(tmp_path / f"{number}.glb"), **SMALL)
    bpy.context.scene.render.resolution_x = bpy.context.scene.render.resolution_y = 100
    Action(list(bpy.data.objects), Report()).set_texture_budget(1e-9)
    operators.paged_geometry_refine(target="CAMERA")
    assert widths() == [512, 128, 64]


def test_the_view_loads_what_it_needs_and_none_of_it_is_saved(site, tmp_path):
    rest_at(CLOSE)
    assert widths() == [512, 256, 256]
    rest_at((0.5, -50, 0.5))
    assert widths() == PROXIES
    rest_at(CLOSE)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert widths() == PROXIES


def test_a_mesh_and_its_image_follow_the_view_together(load, monkeypatch):
    monkeypatch.setattr(follower, "REST", 0)
    glb = ring()
    base = {"index": glb.texture("Photo", texture(0))}
    glb.doc["materials"][1]["pbrMetallicRoughness"]["baseColorTexture"] = base
    load(glb, triangle_budget=500)
    Action(list(bpy.data.objects), Report()).set_texture_budget(1e-9)
    for eye in ((0, -2.5, 1), (0.1, -2.5, 1)):
        rest_at(eye)
        assert follower.added_triangles() and widths() == [512]
    rest_at((0, -900, 1))
    assert widths() == [64]


def test_the_view_adds_no_more_than_the_budget(site):
    for obj in bpy.data.objects:
        obj.matrix_world = Matrix()
    rest_at(CLOSE)
    assert sorted(widths()) == [256, 256, 512]


def test_the_actions(site, tmp_path):
    select("Tile 1")
    operators.paged_geometry_full_detail()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert widths() == [256, 512, 256]
    operators.paged_geometry_proxy()
    assert widths() == PROXIES
    operators.paged_geometry_refine_cursor(radius=1)
    assert widths() == [512, 256, 256]
    operators.paged_geometry_budget(texture_budget=0)
    assert widths() == FULL
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert widths() == PROXIES
    operators.paged_geometry_make_local()
    operators.paged_geometry_budget(texture_budget=1)
    bpy.ops.wm.save_mainfile()
    assert widths() == [64, 512, 64]


def test_painting_starts_from_the_original(site):
    select("Tile 2")
    operators.mode_set(mode="TEXTURE_PAINT")
    follower.step(bpy.context, [])
    assert widths() == [256, 256, 512]


@pytest.mark.parametrize("link", [False, True])
def test_images_from_a_library_that_has_moved_with_its_cache(site, tmp_path, link):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "set.blend"))
    (moved := tmp_path / "moved").mkdir()
    for file in (site, tmp_path / "set.blend"):
        shutil.move(file, moved)
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(moved / "set.blend"), link=link) as (_, ours):
        ours.objects = ["Tile 0"]
    bpy.context.scene.collection.objects.link(ours.objects[0])
    rest_at(CLOSE)
    assert widths() == [512]
    follower.clear()
    looking.add_camera((0.5, -0.15, 0.5))
    refined = looking.render(tmp_path / "refined.png")
    assert widths() == [256] and not bpy.data.images["Photo 0"].is_dirty
    reopen(moved / site.name)
    looking.add_camera((0.5, -0.15, 0.5))
    assert abs(refined - looking.render(tmp_path / "real.png")).max() == 0


@pytest.mark.parametrize("exporter", ["gltf", "meshopt_gltf"])
def test_an_export_has_the_original_file_of_a_librarys_image(site, tmp_path, exporter):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "set.blend"))
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "set.blend"), link=True) as (_, ours):
        ours.objects = ["Tile 0"]
    bpy.context.scene.collection.objects.link(ours.objects[0])
    getattr(bpy.ops.export_scene, exporter)(filepath=str(path := tmp_path / "out.glb"))
    assert texture(0) in path.read_bytes()
    assert widths() == [256]


def test_a_compositor_without_render_layers_has_an_images_original(site, tmp_path):
    scene = looking.prepare_render(tmp_path / "out.png", 8)
    looking.add_camera((0.5, -0.15, 0.5))
    if bpy.app.version >= (5, 0):
        tree = scene.compositing_node_group = bpy.data.node_groups.new("Mix", "CompositorNodeTree")
        tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
        output = tree.nodes.new("NodeGroupOutput")
    else:
        scene.use_nodes = True
        (tree := scene.node_tree).nodes.clear()
        output = tree.nodes.new("CompositorNodeComposite")
    (node := tree.nodes.new("CompositorNodeImage")).image = bpy.data.images["Photo 0"]
    tree.links.new(node.outputs[0], output.inputs[0])
    seen = []
    bpy.app.handlers.render_post.append(record := lambda *_: seen.append(node.image.size[0]))
    try:
        bpy.ops.render.render()
    finally:
        bpy.app.handlers.render_post.remove(record)
    assert (seen, widths()) == ([512], PROXIES)


def paint(image, folder):
    image.pixels[0] = 0.5


def paint_and_pack(image, folder):
    image.pixels[0] = 0.5
    image.pack()


def repoint(image, folder):
    image.filepath = str(folder / "not yet there.png")


@pytest.mark.parametrize("edit", [paint, paint_and_pack, repoint])
def test_an_edited_image_is_left_alone(site, tmp_path, edit, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where an unsaved file unpacks to
    edit(image := bpy.data.images["Photo 0"], tmp_path)
    before = image.pixels[:]
    operators.paged_geometry_budget(texture_budget=0)
    assert widths() == [256, 512, 512]
    assert image.pixels[:] == before


def test_an_edited_material_stays_and_its_image_still_refines(site):
    tree = bpy.data.materials["Ground 0"].node_tree
    tree.nodes.new("ShaderNodeValToRGB").name = "Mine"
    bpy.data.images["Photo 0"].colorspace_settings.name = "Non-Color"
    operators.paged_geometry_budget(texture_budget=0)
    assert widths() == FULL and "Mine" in tree.nodes
    assert bpy.data.images["Photo 0"].colorspace_settings.name == "Non-Color"


def test_our_exports_have_the_originals(site, tmp_path):
    bpy.data.materials["Ground 1"].use_backface_culling ^= True  # so the stock exporter writes it
    bpy.ops.export_scene.meshopt_gltf(filepath=str(tmp_path / "out.glb"))
    cache = export(tmp_path / "out.pgeo")
    for number in range(3):
        assert texture(number) in Glb.read(tmp_path / "out.glb").blob
    assert {cache.image(number) for number in range(3)} == set(map(texture, range(3)))
    assert widths() == PROXIES


def test_blenders_own_exporter_has_the_originals(site, tmp_path):
    meshopt_gltf.glTF2_pre_export_callback(None)  # as it does for an add-on that is enabled
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "out.glb"))
    meshopt_gltf.glTF2_post_export_callback(None)
    assert all(texture(number) in Glb.read(tmp_path / "out.glb").blob for number in range(3))
    assert widths() == PROXIES


def test_the_cache_of_a_small_image_is_not_written_over(site):
    with pytest.raises(RuntimeError, match="would lose the rest"):
        export(site)


def test_without_the_cache_they_stay_and_a_render_is_refused(site, tmp_path):
    site.unlink()
    with pytest.raises(RuntimeError, match=r"Photo 0 .* tileset.pgeo is missing"):
        looking.render(tmp_path / "out.png")
    assert widths() == PROXIES


def test_an_image_file_that_has_changed_opens_as_it_is_now(load, tmp_path):
    write_site(tmp_path)
    for number in range(3):
        glb = square(number)
        glb.doc["images"][0] = {"name": f"Photo {number}", "uri": f"{number}.png"}
        glb.write(tmp_path / f"{number}.glb")
        (tmp_path / f"{number}.png").write_bytes(texture(number))
    load(tmp_path / "tileset.json", **SMALL)
    assert widths() == PROXIES
    (tmp_path / "1.png").write_bytes(texture(7))
    reopen(tmp_path / "tileset.pgeo", texture_budget=1)
    assert widths() == [256, 512, 256]
    assert bpy.data.images["Photo 1"].packed_file.data == texture(7)


def test_ktx2_goes_back_as_it_came(load, tmp_path, monkeypatch):
    monkeypatch.setattr(image_sizes, "SMALLEST_SIDE", 4)
    glb, ktx2 = square(0), (ASSETS / "images/quadrants-uastc.ktx2").read_bytes()
    glb.doc["images"][0] |= {"bufferView": glb.view(ktx2), "mimeType": "image/ktx2"}
    load(glb, triangle_budget=100)
    (full,) = widths()

    Action(list(bpy.data.objects), Report()).set_texture_budget(1e-9)
    assert widths() == [4] != [full]
    assert export(tmp_path / "out.pgeo").image(0) == ktx2


def test_importing_and_opening_need_no_pillow(site):
    script = f"""
import bpy, os, sys, meshopt_gltf
meshopt_gltf.register()
bpy.ops.import_scene.meshopt_gltf(filepath={str(site.with_name("0.glb"))!r})
bpy.ops.import_scene.paged_geometry(filepath={str(site)!r}, texture_budget=1)
os._exit("PIL" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
