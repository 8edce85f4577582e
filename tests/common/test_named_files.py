"""A model reads its own files, and none of the user's."""

import json
import shutil

import bpy
import pytest

from meshopt_gltf.cli import main
from meshopt_gltf.common.named_files import NamedFiles, NotAllowed
from meshopt_gltf.pgeo import Cache
from ply_files import INDICES, XYZ, ply
from support import ASSETS, convert, one_mesh, reported, textured
from systems import symlink
from tile_files import tile, tileset

PHOTO = (ASSETS / "images/quadrants.png").read_bytes()


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("Downloads", "Pictures"):
        (tmp_path / name).mkdir()
    (tmp_path / "Pictures/passport.png").write_bytes(PHOTO)
    return tmp_path


@pytest.mark.parametrize(
    ("model", "name", "is_allowed"),
    [
        ("job/models/a.glb", "wall.png", True),
        ("job/models/a.glb", "any/depth/wall.png", True),
        ("job/models/a.glb", "../textures/wall.png", True),
        ("job/models/props/a.glb", "../../Site_Textures/4k/wall.png", True),
        ("job/models/a.glb", "../contracts/wall.png", False),
        ("job/models/a.glb", "../wall.png", False),
        ("job/models/a.glb", "../customer_data/wall.png", False),
        ("job/data/new/a.glb", "../contracts/wall.png", False),
        ("job/models/a.glb", "../textures/../contracts/wall.png", False),
        ("job/a/b/c/a.glb", "../../../textures/wall.png", False),
        ("Downloads/a.glb", "../Pictures/passport.png", False),
        ("Downloads/a.glb", "../Images/passport.png", False),
        ("Downloads/a.glb", ".thumbnails/a.png", False),
        ("a.glb", "wall.png", True),
        ("a.glb", "textures/wall.png", True),
        ("a.glb", "Pictures/passport.png", False),
    ],
)
def test_places(home, model, name, is_allowed):
    path = (home / model).parent / name
    assert NamedFiles([home / model]).allows(path) == is_allowed
    assert NamedFiles([home / model], [home]).allows(path)


@pytest.mark.parametrize("name", ["notes.txt", "taxes.pdf", "keys.kdbx", "../data/customers"])
def test_a_buffer_is_no_document(home, name):
    (path := home / "job/models" / name).resolve().parent.mkdir(parents=True)
    (home / "job/models").mkdir(exist_ok=True)
    named = NamedFiles([home / "job/models/a.gltf"])
    for file in (path, *(others := [path.with_name("a.bin"), home / "job/models/a.geometry"])):
        file.touch()
    for other in others:
        named.check_buffer(other)
    with pytest.raises(NotAllowed, match=path.name):
        named.check_buffer(path)


def write_model(kind, home):
    folder, name = home / "Downloads", "../Pictures/passport.png"
    if kind == "link":
        symlink(folder / "wall.png", name)
    if kind == "ply":
        vertices = [*XYZ, "float s", "float t"], [(0, 0, 0, 0, 0), (1, 0, 0, 1, 0), (0, 1, 0, 0, 1)]
        faces = [INDICES], [([0, 1, 2],)]
        (folder / "a.ply").write_bytes(
            ply("ascii", [f"TextureFile {name}"], vertex=vertices, face=faces)
        )
        return folder / "a.ply"
    if kind == "obj":
        (folder / "a.mtl").write_text(f"newmtl a\nmap_Kd {name}\n")
        (folder / "a.obj").write_text(
            "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl a\nf 1/1 2/1 3/1\n"
        )
        return folder / "a.obj"
    uris = {"link": "wall.png", "absolute": (home / "Pictures/passport.png").as_uri()}
    uris["detour"] = f"nowhere/../{name}"
    model = textured(uris.get(kind, name)).write(folder / "a.glb")
    if kind == "tileset":
        (model := folder / "a.json").write_bytes(tileset(tile("a.glb")))
    return model


@pytest.mark.parametrize("kind", ["relative", "absolute", "link", "ply", "tileset"])
@pytest.mark.parametrize(("command", "name"), [("pack", "out.glb"), ("cache", "out.pgeo")])
def test_a_private_picture_is_not_shipped_unless_allowed(home, capsys, kind, command, name):
    words = [command, str(write_model(kind, home)), "-o", str(out := home / name)]
    assert main(words) == 0
    assert PHOTO not in out.read_bytes()
    said = capsys.readouterr().err
    assert str(home / "Pictures/passport.png") in said and "--allow-folder" in said
    assert main([*words, "--allow-folder", str(home / "Pictures")]) == 0
    assert PHOTO in out.read_bytes()


@pytest.mark.parametrize(
    ("kind", "budget"), [("relative", 0), ("detour", 0), ("relative", 9), ("obj", 9)]
)
def test_nor_is_it_imported(load, home, kind, budget):
    model, cache = write_model(kind, home), home / "Downloads/a.pgeo"
    assert "Allow Folder" in load(model, triangle_budget=budget)
    assert not bpy.data.images
    assert not budget or Cache(cache).companion.freshness() == "fresh"
    load(model, triangle_budget=budget, allow_folder=str(home / "Pictures"))
    assert [image.packed_file.data for image in bpy.data.images] == [PHOTO]
    assert not budget or PHOTO in cache.read_bytes()


@pytest.mark.parametrize("kind", ["buffer", "tile"])
def test_a_private_model_is_refused(home, capsys, kind):
    private, model = one_mesh().write(home / "Pictures/b.gltf"), home / "Downloads/a.json"
    document = json.loads(private.read_text())
    document["buffers"][0]["uri"] = "../Pictures/b.bin"
    kinds = {"buffer": json.dumps(document).encode(), "tile": tileset(tile("../Pictures/b.gltf"))}
    model.write_bytes(kinds[kind])
    assert main(["cache", str(model)]) == 1
    assert "--allow-folder" in capsys.readouterr().err
    assert main(["cache", str(model), "--allow-folder", str(home / "Pictures")]) == 0


def test_a_private_material_library_is_refused(load, home):
    (home / "Pictures/b.mtl").write_text("newmtl a\n")
    (model := home / "Downloads/a.obj").write_text("mtllib ../Pictures/b.mtl\nv 0 0 0\n")
    with pytest.raises(RuntimeError, match=r"b\.mtl was not read"):
        load(model, triangle_budget=9)


def test_a_downloaded_cache_cannot_name_a_private_picture(blender, home, capfd):
    (theirs := home / "theirs/Downloads").mkdir(parents=True)
    cache = convert(textured("../Pictures/passport.png").write(theirs / "a.glb"))
    path = shutil.copy(cache.path, home / "Downloads")
    assert main(["pack", path, "-o", str(home / "out.glb")]) == 0
    assert PHOTO not in (home / "out.glb").read_bytes()
    bpy.ops.import_scene.paged_geometry(filepath=path)
    assert not bpy.data.images and "passport.png was not read" in reported(capfd)


def test_nor_a_private_blend(blender, home):
    for folder, roughness in ((home / "theirs", 0.25), (home, 0.75)):
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.ops.mesh.primitive_cube_add()
        bpy.context.object.data.materials.append(material := bpy.data.materials.new("Paint"))
        material["secret"] = roughness
        for name in ("Pictures", "Downloads"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        bpy.ops.wm.save_as_mainfile(filepath=str(folder / "Pictures/work.blend"))
        if folder != home:
            bpy.ops.export_scene.paged_geometry(filepath=str(folder / "Downloads/a.pgeo"))
    bpy.ops.wm.read_homefile(use_empty=True)
    path = shutil.copy(home / "theirs/Downloads/a.pgeo", home / "Downloads")
    bpy.ops.import_scene.paged_geometry(filepath=path)
    assert bpy.data.materials["Paint"].get("secret") != 0.75


def test_a_merge_follows_a_link_to_a_folder_only_if_allowed(home, capsys):
    one_mesh().write(home / "Downloads/a.glb")
    one_mesh().write(home / "Pictures/b.glb")
    symlink(home / "Downloads/more", home / "Pictures")
    words = ["cache", str(home / "Downloads"), "--merge"]
    assert main(words) == 0 and "more is a link" in capsys.readouterr().err
    assert main([*words, "--allow-folder", str(home / "Pictures")]) == 0
    assert len(Cache(home / "Downloads.pgeo").sources) == 2
