"""Packing a file, with no Blender."""

import shutil

import numpy as np
import pytest

from meshopt_gltf.cli.program import main
from meshopt_gltf.common.errors import Report, UserError
from meshopt_gltf.common.requests import PackRequest
from meshopt_gltf.pipeline.pack import pack_file
from packing import Packed, distinct, pack
from shapes import Random
from support import ASSETS, QUAD, convert, one_mesh, ring

EXT, KHR = "EXT_meshopt_compression", "KHR_meshopt_compression"


@pytest.fixture
def target(tmp_path):
    return tmp_path / "out.glb"


@pytest.mark.parametrize(("khr", "name", "header"), [(False, EXT, 0xA0), (True, KHR, 0xA1)])
def test_each_extension_gets_only_what_it_allows(target, khr, name, header):
    colored = one_mesh({"COLOR_0": np.eye(3, dtype="f4")}).write(target.with_name("in.glb"))
    packed = pack(colored, target, khr=khr)
    views = [view for view in range(len(packed.doc["bufferViews"])) if packed.stream(view)]
    assert set(packed.doc["extensionsRequired"]) == {name, "KHR_mesh_quantization"}
    assert {packed.stored(view)[0] for view in views} == {header}
    assert any(packed.stream(view).get("filter") == "COLOR" for view in views) == khr


@pytest.mark.parametrize("model", ["still-life-cc", "worm-cc", "worm-cc-vi", "grove-cc-mi"])
def test_a_packed_model_keeps_its_integers_and_its_size(target, model):
    source = Packed(ASSETS / f"packed/{model}.glb")
    packed = pack(source.path, target)
    for name in source.primitives[0]["attributes"].keys() & {"POSITION", "NORMAL", "TEXCOORD_0"}:
        assert distinct(packed.attribute(name)) == distinct(source.attribute(name)), name
    assert target.stat().st_size < 1.05 * source.path.stat().st_size


def test_bits_apply_to_a_packed_model_only_on_request(target):
    source = ASSETS / "packed/cube-cc.glb"
    assert pack(source, target, position_bits=8).attribute("POSITION").max() == 2**14 - 1
    packed = pack(source, target, position_bits=8, keep_precision=False)
    assert packed.attribute("POSITION").max() == 255


def test_lossless_keeps_every_float(target):
    arrays = {
        "POSITION": Random(0).rand(30, 3).astype("f4"),
        "_HEAT": Random(1).rand(30).astype("f4"),
    }
    packed = pack(one_mesh(arrays).write(target.with_name("in.glb")), target, lossless=True)
    for name, values in arrays.items():
        assert distinct(packed.attribute(name)) == distinct(values.reshape(30, -1))
    assert packed.doc["extensionsUsed"] == [EXT]


def test_a_small_mesh_in_a_large_scene_keeps_its_shape(target):
    glb = one_mesh({"POSITION": QUAD[:3] * 1e4})
    glb.node("Screw", mesh=glb.mesh("Screw", {"POSITION": QUAD[:3] * 0.01}))
    packed = pack(glb.write(target.with_name("in.glb")), target)
    (helper,) = (packed.doc["nodes"][child] for child in packed.node("Screw")["children"])
    steps = packed.values(
        packed.doc["meshes"][helper["mesh"]]["primitives"][0]["attributes"]["POSITION"]
    )
    assert np.ptp(steps[:, 0]) * helper["scale"][0] == pytest.approx(0.01, rel=0.01)


@pytest.mark.parametrize("through_cache", [False, True])
def test_a_budget_is_met(source, through_cache):
    packed = pack(convert(source).path if through_cache else source, triangle_budget=2000)
    assert 1400 < packed.triangles() <= 2000
    assert [material["name"] for material in packed.doc["materials"]] == ["Red", "Blue"]


def test_a_budget_keeps_skins_and_morphs(target):
    whole = pack(ASSETS / "plain/worm.glb", target)
    packed = pack(ASSETS / "plain/worm.glb", target, triangle_budget=whole.triangles() // 3)
    assert 0 < packed.triangles() <= whole.triangles() // 3
    assert (packed.attribute("WEIGHTS_0").sum(axis=1) == 255).all()
    assert distinct(packed.attribute("JOINTS_0")) <= distinct(whole.attribute("JOINTS_0"))
    assert [len(p.get("targets", ())) for p in packed.primitives] == [
        len(p.get("targets", ())) for p in whole.primitives
    ]


@pytest.mark.parametrize("name", ["out.glb", "out.gltf"])
def test_cancelling_at_any_step_leaves_the_old_files(tmp_path, name):
    source, folder = ring(200).write(tmp_path / "in.glb"), tmp_path / "shipped"
    folder.mkdir()
    request = PackRequest(source, folder / name)
    steps = len(list(pack_file(request, Report())))
    for file in folder.iterdir():
        file.write_bytes(b"old")
    before = dict.fromkeys(folder.iterdir(), b"old")
    for count in range(1, steps + 1):
        job = pack_file(request, Report())
        assert 0 <= [next(job) for _ in range(count)][-1] <= 1
        job.close()
        assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_no_input_is_written_over(tmp_path):
    for name in ("cube-cf.gltf", "cube-cf.bin"):
        shutil.copy(ASSETS / "packed" / name, tmp_path)
    source = (tmp_path / "cube-cf.gltf").rename(tmp_path / "model.gltf")
    for output in (source, tmp_path / "cube-cf.gltf"):
        with pytest.raises(UserError, match="would overwrite the input"):
            pack(source, output)


def test_the_command(source, target, capsys):
    assert main(["pack", str(source), "-o", str(target), "--copyright", "© Us", "--khr"]) == 0
    assert Packed(target).doc["asset"]["copyright"] == "© Us"
    assert f"{Packed(target).triangles():,} triangles" in capsys.readouterr().out
    assert main(["pack", str(source), "-o", str(target), "--uv-bits", "40"]) == 1
    assert main(["pack", str(source), "-o", str(target.with_suffix(".obj"))]) == 1
    errors = capsys.readouterr().err
    assert "UV bits must be 4 to 16, not 40" in errors
    assert "out.obj: choose a name that ends in .glb or .gltf" in errors


def test_the_float_attributes_of_a_scan_are_kept_exactly(target):
    rows, names = Random(0).randn(50, 4).astype("f4"), ("x", "y", "z", "confidence")
    properties = "".join(f"property float {name}\n" for name in names)
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex 50\n{properties}end_header\n"
    (source := target.with_name("scan.ply")).write_bytes(header.encode() + rows.tobytes())
    packed = pack(source, target, report := Report())
    assert distinct(packed.attribute("_confidence")) == distinct(rows[:, 3:])
    assert report.lines() == []
