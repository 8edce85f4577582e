"""Pack Resources carries an only copy, and unpacking or saving an image writes its original."""

import shutil

import bpy
import pytest
from PIL import Image

from looking import count
from textured_site import SIDE, write_site

operators = bpy.ops.object


@pytest.fixture
def archive(blender, tmp_path):
    """A packed file whose sphere was a proxy, opened where its cache has never been."""
    (project := tmp_path / "project").mkdir()
    bpy.ops.mesh.primitive_uv_sphere_add()
    operators.paged_geometry_make_proxy(filepath=str(project / "ball.pgeo"), triangle_budget=100)
    bpy.ops.wm.save_as_mainfile(filepath=str(project / "shot.blend"))
    bpy.ops.file.pack_all()
    bpy.ops.wm.save_mainfile()
    (tmp_path / "archive").mkdir()
    path = shutil.move(project / "shot.blend", tmp_path / "archive")
    shutil.rmtree(project)
    bpy.ops.wm.open_mainfile(filepath=path)


@pytest.mark.parametrize("is_unpacked", [False, True])
def test_pack_resources_carries_the_only_copy(archive, tmp_path, is_unpacked):
    if is_unpacked:
        bpy.ops.file.unpack_all(method="WRITE_LOCAL")
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
    operators.paged_geometry_full_detail()
    assert count(bpy.data.objects["Sphere"]) == 512
    assert len(list(tmp_path.rglob("*.pgeo"))) == is_unpacked


def test_a_cache_whose_model_is_gone_is_an_only_copy(proxy, tmp_path):
    (tmp_path / "shot/ring.glb").unlink()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.file.pack_all()
    (volume,) = bpy.data.volumes
    assert volume.packed_file.data == (tmp_path / "shot/ring.pgeo").read_bytes()


def unpack_from_the_menu(image, folder):
    """As the interface does, unseen by whatever wraps `bpy.ops`."""
    bpy.types.bpy_struct.__getattribute__(image, "unpack")(method="WRITE_LOCAL")
    bpy.ops.wm.save_mainfile()


def save_as(image, folder):
    with bpy.context.temp_override(edit_image=image):
        bpy.ops.image.save_as(filepath=str(folder / "textures/a.png"), copy=True)


WRITERS = {
    "unpack all": lambda image, folder: bpy.ops.file.unpack_all(method="WRITE_LOCAL"),
    "unpack": lambda image, folder: image.unpack(method="WRITE_LOCAL"),
    "save": lambda image, folder: image.save(filepath=str(folder / "textures/a.png")),
    "save_render": lambda image, folder: image.save_render(str(folder / "textures/a.png")),
    "save as": save_as,
    "menu": unpack_from_the_menu,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_an_image_file_is_the_original(load, tmp_path, writer):
    load(write_site(tmp_path), triangle_budget=100, texture_budget=1)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    image = bpy.data.images["Photo 0"]
    assert image.size[0] < SIDE
    (tmp_path / "textures").mkdir()
    WRITERS[writer](image, tmp_path)
    assert {Image.open(path).size for path in (tmp_path / "textures").iterdir()} == {(SIDE, SIDE)}
    assert image.packed_file or image.size[0] == SIDE


def test_an_image_that_is_given_a_path_and_unpacked_is_the_original(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where an unsaved file unpacks to
    load(write_site(tmp_path), triangle_budget=100, texture_budget=1)
    image = bpy.data.images["Photo 0"]
    image.filepath_raw = str(tmp_path / "mine.png")
    image.unpack(method="WRITE_ORIGINAL")
    assert Image.open(bpy.path.abspath(image.filepath)).size == (SIDE, SIDE)


def test_a_change_to_a_reduced_size_is_not_saved_as_the_image(load, tmp_path):
    load(write_site(tmp_path), triangle_budget=100, texture_budget=1)
    image = bpy.data.images["Photo 0"]
    image.pixels[0] = 0.5
    with pytest.raises(RuntimeError, match="changed at a reduced size"):
        image.save(filepath=str(tmp_path / "mine.png"))
    assert image.is_dirty
    assert not (tmp_path / "mine.png").exists()
