"""A path that cannot be looked at gives a message, and no traceback."""

import bpy
import pytest

from drawing import dialog
from meshopt_gltf.blender.ui.import_operator import ImportGltf
from meshopt_gltf.cli import main
from support import one_mesh, textured
from systems import WINDOWS, symlink


@pytest.fixture(params=["long name", "long folder", "loop", "in a file"])
def bad(request, tmp_path):
    """A path without a suffix."""
    if request.param == "loop":
        symlink(tmp_path / "loop", "loop")
    (tmp_path / "file").touch()
    names = {"long name": "x" * 300, "long folder": "x" * 300 + "/a", "loop": "loop/a"}
    return str(tmp_path / names.get(request.param, "file/a"))


@pytest.mark.parametrize(
    "line",
    [
        *("info BAD.glb", "audit BAD.pgeo", "cache BAD.glb", "cache BAD --merge"),
        *("cache BAD.glb GOOD --merge -o OUT.pgeo", "cache GOOD -o BAD.pgeo"),
        *("cache GOOD --merge -o BAD.pgeo", "pack BAD.glb -o OUT.glb", "pack GOOD -o BAD.glb"),
    ],
)
def test_commands(tmp_path, bad, capsys, line):
    good, out = str(one_mesh().write(tmp_path / "a.glb")), str(tmp_path / "out")
    words = [w.replace("BAD", bad).replace("GOOD", good).replace("OUT", out) for w in line.split()]
    assert main(words) == 1
    assert capsys.readouterr().err.startswith("error: ")


def test_operators(blender, bad):
    bpy.ops.mesh.primitive_grid_add()
    importer = bpy.ops.import_scene.meshopt_gltf
    for operator, options in (
        (importer, {"filepath": f"{bad}.glb"}),
        (importer, {"filepath": f"{bad}.glb", "triangle_budget": 9}),
        (importer, {"filepath": f"{bad}.obj", "triangle_budget": 9}),
        (importer, {"directory": bad, "merge": True}),
        (bpy.ops.import_scene.paged_geometry, {"filepath": f"{bad}.pgeo"}),
        (bpy.ops.export_scene.paged_geometry, {"filepath": f"{bad}.pgeo"}),
        (bpy.ops.export_scene.meshopt_gltf, {"filepath": f"{bad}.glb"}),
        (bpy.ops.object.paged_geometry_make_proxy, {"filepath": f"{bad}.pgeo"}),
    ):
        with pytest.raises(RuntimeError) as refusal:
            operator(**options)
        assert "Traceback" not in str(refusal.value)
    assert "Choose a file" in " ".join(dialog(ImportGltf, filepath=f"{bad}.glb"))


def test_relink(proxy, bad):
    with pytest.raises(RuntimeError) as refusal:
        bpy.ops.object.paged_geometry_relink(filepath=f"{bad}.pgeo")
    assert "Traceback" not in str(refusal.value)


@pytest.mark.parametrize("budget", [0, 9])
def test_a_texture_costs_only_itself(load, bad, budget):
    said = load(textured(f"{bad}.png"), triangle_budget=budget)
    # Windows says of most such paths that they were not found.
    assert "was left out" in said or (WINDOWS and "Missing textures" in said)
    assert len(bpy.data.objects) == 1
