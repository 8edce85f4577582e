"""A bad file is refused by name, and the open file stays as it was."""

import base64
import json
import os
import random

import bpy
import numpy as np
import pytest

import looking
from glb import Glb
from meshopt_gltf.blender.importer import builder
from meshopt_gltf.common.errors import UserError
from mutation import ODD_VALUES, assert_sound, places_in
from scene_sums import differences
from support import ASSETS, QUAD, TRIANGLE, TRUTH, one_mesh
from systems import WINDOWS, not_found

EXT, KHR = "EXT_meshopt_compression", "KHR_meshopt_compression"


CUBE = (ASSETS / "packed/cube-cc.glb").read_bytes()


def refusal(path, **options):
    before = looking.datablocks()
    with pytest.raises(RuntimeError) as caught:
        bpy.ops.import_scene.meshopt_gltf(filepath=str(path), **options)
    message = str(caught.value).strip()
    assert message.startswith(f"Error: {path.name}: "), message
    assert "\n" not in message
    assert looking.datablocks() == before
    return message


@pytest.mark.parametrize(
    ("cause", "content"),
    {
        "is empty": b"",
        "Git LFS pointer, not the model": b"version https://git-lfs.github.com/spec/v1\n",
        "web page": b"<!DOCTYPE html><html>404</html>",
        "compressed archive": b"PK\x03\x04....",
        "neither the GLB header nor JSON": b"\x00\x01\x02",
        "this is a cache, not a glTF": b"\x89PGEO\r\n\x1a{",
        "not valid JSON": b'{"asset": ',
        "not UTF-8": b'{"asset": "\xe9"}',
        "nested too deeply": b'{"a":' + b"[" * 200_000,
        "no asset": b"{}",
        "version '1.0'": b'{"asset": {"version": "1.0"}}',
        "download may be incomplete": CUBE[:900],
        "header is cut short": CUBE[:7],
        "runs": CUBE[:12] + b"\xff\xff\xff\x7f" + CUBE[16:],
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_model(blender, tmp_path, cause, content):
    (tmp_path / "ship.glb").write_bytes(content)
    assert cause in refusal(tmp_path / "ship.glb")


@pytest.mark.skipif(WINDOWS, reason="a folder cannot hold a pipe there")
def test_what_is_not_a_file(blender, tmp_path):
    os.mkfifo(tmp_path / "pipe.glb")
    assert "not an ordinary file" in refusal(tmp_path / "pipe.glb")


def test_a_file_that_is_not_there(blender, tmp_path):
    assert not_found() in refusal(tmp_path / "gone.glb")


def put(doc, path, value):
    *way, last = (int(step) if step.isdigit() else step for step in path.split("/"))
    for step in way:
        doc = doc[step]
    doc[last] = value(doc[last]) if callable(value) else value


STREAM = f"bufferViews/1/extensions/{EXT}"


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (
            f"{STREAM}/count",
            2**31,
            f"bufferView 1 ({EXT}): a count of 2,147,483,648 needs at least",
        ),
        (f"{STREAM}/byteLength", lambda n: n - 1, "may be incomplete"),
        (f"{STREAM}/byteOffset", lambda n: n + 1, "the stream's header is"),
        (f"{STREAM}/byteOffset", 10**6, "and buffer 0 has"),
        (f"{STREAM}/buffer", 1, "buffer 1: it has no uri"),
        (f"{STREAM}/byteStride", 6, "multiple of 4"),
        (f"{STREAM}/filter", "COLOR", f"the COLOR filter is allowed only under {KHR}"),
        ("bufferViews/1/extensions", lambda e: e | {KHR: e[EXT]}, "has both"),
        ("bufferViews/1/byteLength", 4, "and byteLength is 4"),
        ("extensionsRequired", ["ACME_magic"], "requires ACME_magic"),
        ("buffers/0/uri", "my%20data.bin", "'my data.bin' is missing"),
        ("buffers/0/uri", "https://example.invalid/a.bin", "not a local file"),
        ("buffers/0/uri", "\\\\example.invalid\\share\\a.bin", "not a local file"),
        ("buffers/0/uri", "file://example.invalid/a.bin", "not a local file"),
        ("buffers/0/uri", ".", "not an ordinary file"),
        ("accessors/0/count", 10**9, "accessor 0: it ends at byte"),
        ("accessors/0/count", 23, "differ in length"),
        ("accessors/0", {"componentType": 5126, "type": "VEC3", "count": 2**31}, "could describe"),
        ("meshes/0/primitives/0/mode", 7, "mode must be one of"),
        ("meshes/0/primitives/0/material", 5, "material refers to number 5, and there are 1"),
        ("nodes/0/children", [0], "node 0: the hierarchy has a cycle"),
        ("nodes/0/scale", [1, "two", 3], "scale must be 3 finite numbers"),
        ("nodes/0/scale", [1, float("nan"), 3], "scale must be 3 finite numbers"),
        ("nodes/0/scale", [3e38] * 3, None),
        ("nodes", {}, "nodes must be a list"),
    ],
    ids=str,
)
def test_a_fault_is_named(blender, tmp_path, path, value, cause):
    glb = Glb.read(ASSETS / "packed/cube-cc.glb")
    put(glb.doc, path, value)
    if cause:
        assert cause in refusal(glb.write(tmp_path / "ship.glb"))
    else:
        bpy.ops.import_scene.meshopt_gltf(filepath=str(glb.write(tmp_path / "ship.glb")))
        assert np.isfinite(looking.positions(bpy.data.meshes[0])).all()


def test_indices_and_joints_out_of_range(blender, tmp_path, decoder):
    for index in (3, 2**32 - 1):
        glb = one_mesh(indices=[0, 1, index])
        assert f"index {index:,} is out of range for 3 vertices" in refusal(
            glb.write(tmp_path / "a.glb")
        )
    glb = one_mesh({"JOINTS_0": np.full((3, 4), 9, "u1"), "WEIGHTS_0": np.full((3, 4), 0.25)})
    glb.doc["nodes"][0]["skin"] = glb.skin([glb.node("Joint")], [np.eye(4)])
    assert "uses joint 9, and its skin has 1" in refusal(glb.write(tmp_path / "b.glb"))


def test_a_small_file_cannot_describe_a_huge_scene(blender, tmp_path):
    glb = one_mesh({"POSITION": np.zeros((30_000, 3))})
    glb.doc["meshes"][0]["primitives"][0]["targets"] = [{}] * 100_000
    assert "could describe" in refusal(glb.write(tmp_path / "bomb.glb"))


def test_version_1_under_the_ext_name_needs_lenient(load, tmp_path):
    path = tmp_path / "old.glb"
    path.write_bytes(
        (ASSETS / "packed/still-life-cz.glb").read_bytes().replace(KHR.encode(), EXT.encode())
    )
    assert f"a version 1 attribute stream is allowed only under {KHR}" in refusal(path)
    assert "Read leniently" in load(path, lenient=True)
    assert differences(TRUTH["packed/still-life-cz.glb"]) == []


def test_values_that_are_not_finite_are_mended(load):
    positions = np.vstack([TRIANGLE, [np.nan, 0, 0]])
    glb = one_mesh(
        {"POSITION": positions, "TEXCOORD_0": QUAD[:, :2] + (np.inf, 0)}, [0, 1, 2, 0, 2, 3]
    )
    glb.clip("Move", [1, np.nan, 0], {(0, "translation"): [(2, 0, 0), (5, 5, 5), (0, 0, 0)]})
    report = load(glb)
    assert all(word in report for word in ("Removed vertices", "Set values", "Mended keys"))
    assert looking.faces(bpy.data.meshes[0]) == [(0, 1, 2)]
    assert np.isfinite(looking.uvs(bpy.data.meshes[0])).all()
    looking.go_to(0.5)
    assert bpy.data.objects["Thing"].location[:] == (1, 0, 0)


@pytest.mark.parametrize("name", ["still-life-cc", "worm-cc"])
def test_a_failure_at_the_last_step_leaves_the_file_as_it_was(blender, monkeypatch, name):
    def fail(*arguments):
        link(*arguments)
        raise UserError("the disk caught fire.")

    link = builder._link
    monkeypatch.setattr(builder, "_link", fail)
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.object.mode_set(mode="EDIT")
    assert "caught fire" in refusal(ASSETS / f"packed/{name}.glb")
    assert bpy.context.mode == "EDIT_MESH"
    assert [obj.name for obj in bpy.context.view_layer.objects.selected] == ["Cube"]


def test_good_files_import_and_bad_ones_are_listed(blender, tmp_path):
    for name, content in {"a.glb": b"", "b.glb": CUBE, "c.glb": CUBE[:99], "d.glb": CUBE}.items():
        (tmp_path / name).write_bytes(content)
    files = [{"name": path.name} for path in sorted(tmp_path.iterdir())]
    with pytest.raises(RuntimeError, match=r"a\.glb: .*\nc\.glb: "):
        bpy.ops.import_scene.meshopt_gltf(directory=str(tmp_path), files=files)
    assert sorted(obj.name for obj in bpy.context.selected_objects) == ["b", "d"]


def untidy_files(folder):
    glb = Glb.read(ASSETS / "packed/cube-cc.glb")
    (folder / "données 3D").mkdir()
    (folder / "données 3D" / "a b.bin").write_bytes(glb.blob + b"\0\0\0\0")

    def text(uri):
        glb.doc["buffers"][0]["uri"] = uri
        return json.dumps(glb.doc, indent=1, ensure_ascii=False).encode()

    return {
        "UPPER.GLB": CUBE,
        "binary.gltf": CUBE,
        "padded.glb": CUBE + bytes(13),
        "text.glb": text("données 3D/a b.bin"),
        "windows é.gltf": b"\xef\xbb\xbf" + text(".\\données 3D\\a b.bin").replace(b"\n", b"\r\n"),
        "escaped.gltf": text("donn%C3%A9es%203D/a%20b.bin") + b"\n\0\0",
        "absolute.gltf": text((folder / "données 3D" / "a b.bin").as_uri()),
        "embedded.gltf": text(
            "data:application/gltf-buffer;base64," + base64.b64encode(glb.blob).decode()
        ),
    }


def test_untidy_files_give_the_same_result(load, tmp_path):
    for name, content in untidy_files(tmp_path).items():
        bpy.ops.wm.read_homefile(use_empty=True)
        (tmp_path / name).write_bytes(content)
        assert "Warning" not in load(tmp_path / name)
        assert differences(TRUTH["packed/cube-cc.glb"]) == [], name


@pytest.mark.parametrize(
    "name",
    [
        "plain/worm",
        "packed/worm-cz",
        "packed/still-life-kept",
        "packed/grove-cc-mi",
        "plain/grove",
        "plain/modes",
    ],
)
def test_a_mutated_file_gives_a_clear_error_or_a_valid_scene(blender, tmp_path, rounds, name):
    outcomes = set()
    for seed in range(rounds(40)):
        rng, glb = random.Random(seed), Glb.read(ASSETS / f"{name}.glb")
        for _ in range(rng.randint(1, 3)):
            if seed % 2:
                section = rng.choice([key for key in glb.doc if key != "buffers"])
                holder, key = rng.choice([(glb.doc, section), *places_in(glb.doc[section])])
                holder[key] = json.loads(json.dumps(rng.choice(ODD_VALUES)))
            else:
                at = rng.randrange(len(glb.blob) - 4)
                glb.blob[at : at + 4] = rng.choice(
                    [rng.randbytes(4), b"\xff" * 4, b"\xff\xff\x7f\x7f", bytes(4)]
                )
        path = glb.write(tmp_path / "mutant.glb")
        if seed % 10 == 0:
            path.write_bytes(path.read_bytes()[: rng.randrange(path.stat().st_size)])
        if seed % 20 == 0:
            bpy.ops.wm.read_homefile(use_empty=True)
        before = looking.datablocks()
        try:
            bpy.ops.import_scene.meshopt_gltf(filepath=str(path), weld=rng.random() < 0.3)
        except RuntimeError as error:
            assert str(error).startswith("Error: mutant.glb: "), f"seed {seed}: {error}"
            assert looking.datablocks() == before
            outcomes.add("refused")
            continue
        outcomes.add("imported")
        for mesh in bpy.data.meshes:
            assert_sound(mesh)
    assert outcomes == {"refused", "imported"}
