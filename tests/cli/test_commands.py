import json
import os
import shutil
import subprocess
import sys

import bpy
import pytest

import looking
from meshopt_gltf.cli import main
from meshopt_gltf.pgeo import Cache
from ply_files import XYZ, ply
from scene_sums import differences
from support import ASSETS, TRUTH, ring
from systems import not_found

STILL_LIFE = ASSETS / "packed/still-life-kept.glb"


def run(*arguments, blender=True):
    """In a process of its own, where bpy may be made unavailable."""
    hide = "" if blender else "import sys; sys.modules['bpy'] = None; "
    command = [sys.executable, "-c", f"{hide}from meshopt_gltf.cli import run; run()", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def cli(capsys):
    def cli(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return cli


@pytest.mark.parametrize(("flags", "x"), [([], 0), (["--no-recentre"], 500_000)])
def test_import_moves_a_far_scan_unless_told_not_to(blender, cli, tmp_path, flags, x):
    (tmp_path / "a.ply").write_bytes(ply(vertex=(XYZ, [(500_000, 0, 0)])))
    assert cli("import", tmp_path / "a.ply", "-o", tmp_path / "a.blend", *flags)[0] == 0
    assert bpy.data.objects["a"].location.x == x


def test_import(blender, tmp_path):
    done = run("import", STILL_LIFE, "-o", tmp_path / "out.blend")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [f"{tmp_path / 'out.blend'}: 8 objects, 1,944 triangles"]
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"))
    assert differences(TRUTH["packed/still-life-kept.glb"]) == []


def test_import_at_a_budget(blender, tmp_path):
    source = ring(5000).write(tmp_path / "ring.glb")
    for given in (source, source.with_suffix(".pgeo")):
        assert (
            run(
                "import", given, "-o", tmp_path / "out.blend", "--triangle-budget", "900"
            ).returncode
            == 0
        )
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"))
        assert 630 <= looking.drawn_triangles() <= 900


@pytest.mark.parametrize("command", ["import", "cache", "info", "audit"])
def test_bad_input_is_one_line_and_a_status(tmp_path, command):
    (tmp_path / "ship.glb").write_text("version https://git-lfs.github.com/spec/v1\n")
    output = ["-o", tmp_path / "out"] if command in ("import", "cache") else []
    done = run(command, tmp_path / "ship.glb", *output)
    (line,) = done.stderr.splitlines()
    assert line.startswith("error: ship.glb: this is a Git LFS pointer, not the model.")
    assert done.returncode == 1
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("command", ["import", "cache"])
@pytest.mark.parametrize("output", ["other.glb", "no such folder/out", "x" * 300])
def test_a_bad_output_is_refused(tmp_path, command, output):
    (tmp_path / "other.glb").write_text("mine")
    done = run(command, STILL_LIFE, "-o", tmp_path / output)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert (tmp_path / "other.glb").read_text() == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_file_name_that_is_not_utf_8(tmp_path):
    source = shutil.copy(ASSETS / "packed/still-life-cc.glb", tmp_path / os.fsdecode(b"\xe9t.glb"))
    arguments = ("import", source, "-o", tmp_path / "out.blend")
    assert run(*arguments).returncode == 0
    assert "path is not UTF-8" in run(*arguments, "--triangle-budget", "500").stderr


def test_all_but_import_works_without_blender(tmp_path):
    done = run(
        "cache",
        STILL_LIFE,
        "-o",
        tmp_path / "a.pgeo",
        "--lz4-level",
        "12",
        "--jobs",
        "1",
        blender=False,
    )
    assert done.returncode == 0
    assert all(
        word in done.stdout for word in ("1,944 triangles", "pages", "levels", "stored", "decoded")
    )
    assert "not: cameras, lights" in done.stderr
    assert Cache(tmp_path / "a.pgeo").lz4_level == 12
    assert (
        "import needs Blender"
        in run("import", STILL_LIFE, "-o", tmp_path / "a", blender=False).stderr
    )


def test_several_inputs_and_a_size_limit(cli, tmp_path):
    good = shutil.copy(STILL_LIFE, tmp_path / "good.glb")
    status, _, errors = cli("cache", tmp_path / "gone.glb", good, "--max-triangles", 1000)
    assert status == 1
    assert f"error: gone.glb: {not_found()}" in errors
    assert "Skipped meshes of more than 1,000 triangles: Ring (1,152)" in errors
    assert sorted(mesh.name for mesh in Cache(tmp_path / "good.pgeo").meshes) == [
        "Block",
        "Table",
        "Vase",
    ]


def test_a_default_name_never_takes_another_files_cache(cli, tmp_path):
    cli("cache", ring(200).write(tmp_path / "ring.gltf"), ring(50).write(tmp_path / "ring.glb"))
    assert [
        Cache(tmp_path / name).meshes[0].triangles for name in ("ring.pgeo", "ring.glb.pgeo")
    ] == [200, 50]
    assert "existing folder" in cli("cache", tmp_path / "ring.glb", "-o", f"{tmp_path}/new/")[2]


@pytest.mark.parametrize("level", [0, 2, 13])
def test_a_wrong_level(cli, tmp_path, level):
    status, _, errors = cli("cache", STILL_LIFE, "-o", tmp_path, "--lz4-level", level)
    assert (status, list(tmp_path.iterdir())) == (1, [])
    assert f"LZ4 level {level} " in errors


def test_info_and_audit(cli, tmp_path):
    facts = json.loads(cli("info", ASSETS / "packed/worm-cc.glb", "--json")[1])
    assert (facts["triangles"], facts["animations"]) == (
        TRUTH["packed/worm-cc.glb"]["triangles"],
        ["Sway", "Hop"],
    )

    cli("cache", ring(5000).write(tmp_path / "ring.glb"))
    path = tmp_path / "ring.pgeo"
    levels = json.loads(cli("info", path, "--json")[1])["levels"]
    assert (levels[0]["triangles"], levels[0]["error"]) == (5000, 0)
    assert cli("info", path)[1].splitlines()[-len(levels)].split() == ["0", "1", "5,000", "0"]
    assert json.loads(cli("audit", path, "--json")[1])["ok"]

    last = len(Cache(path).tables.pages) - 1
    path.write_bytes(path.read_bytes()[:-4] + b"oops")
    status, output, _ = cli("audit", path, "--json")
    assert (status, json.loads(output)["ok"]) == (1, False)
    assert f"page {last} is damaged" in json.loads(output)["error"]


def test_text_from_a_file_cannot_steer_the_terminal(cli, tmp_path):
    glb = ring(50)
    glb.doc["asset"]["generator"] = "evil\x1b[2J\nline"
    assert "evil\\x1b[2J\\nline" in cli("info", glb.write(tmp_path / "a.glb"))[1]
