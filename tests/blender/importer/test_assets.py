"""Every asset, against what three.js sees in it and against its plain original."""

import bpy
import numpy as np
import pytest

import looking
from glb import Glb
from meshopt_gltf.common.errors import Report
from meshopt_gltf.common.limits import Allowance
from meshopt_gltf.common.named_files import NamedFiles
from meshopt_gltf.formats.gltf.binary import meshopt
from meshopt_gltf.formats.gltf.binary.accessors import Accessors
from meshopt_gltf.formats.gltf.binary.buffers import Buffers
from meshopt_gltf.formats.gltf.binary.container import open_container
from meshopt_gltf.formats.gltf.binary.views import Views
from scene_sums import differences
from support import ASSETS, TRUTH

PACKED = [name for name in TRUTH if name.startswith("packed/")]


@pytest.mark.parametrize("name", TRUTH)
@pytest.mark.parametrize(
    "options",
    [{}, {"unpack": False}, {"weld": True, "instancing": "GEOMETRY_NODES", "normals": "FAST"}],
    ids=["default", "as-packed", "welded"],
)
def test_looks_as_it_does_in_three_js(load, name, options):
    load(ASSETS / name, **options)
    assert differences(TRUTH[name]) == []
    assert not any(mesh.validate() for mesh in bpy.data.meshes)


@pytest.mark.parametrize("name", PACKED)
def test_positions_have_their_declared_bounds(decoder, name):
    container = open_container(ASSETS / name)
    views = Views(
        container.root,
        Buffers(container, NamedFiles([container.file.path])),
        meshopt.extensions(False, Report()),
    )
    accessors = Accessors(container.root, views, Allowance(0))
    for mesh in container.root.children("meshes", "mesh"):
        for primitive in mesh.children("primitives", "primitive"):
            accessor = accessors.at(primitive.child("attributes"), "POSITION")
            rows, declared = accessors.stored(accessor), accessor.record.data
            bounds = [declared["min"], declared["max"]]  # of floats before their lossy filter
            np.testing.assert_allclose([rows.min(0), rows.max(0)], bounds, rtol=0, atol=3e-4)


def described():
    return {
        obj.name: (
            obj.parent and obj.parent.name,
            np.array([obj.location, obj.scale, obj.dimensions]),
        )
        for obj in bpy.data.objects
    }


@pytest.mark.parametrize("model", ["still-life", "worm"])
def test_a_packed_model_has_its_originals_names_origins_and_sizes(load, model):
    load(ASSETS / f"plain/{model}.glb")
    expected = described()
    bpy.ops.wm.read_homefile(use_empty=True)
    load(ASSETS / f"packed/{model}-kept.glb")
    found = described()
    assert found.keys() == expected.keys()
    for name, (parent, numbers) in expected.items():
        assert found[name][0] == parent
        np.testing.assert_allclose(found[name][1], numbers, atol=0.01, err_msg=name)


@pytest.mark.parametrize("name", PACKED)
def test_nothing_is_left_of_the_packing(load, name):
    load(ASSETS / name)
    for obj in bpy.data.objects:
        assert 0.2 < min(obj.scale) <= max(obj.scale) < 2.5, obj.name
    for material in bpy.data.materials:
        assert not any(node.type == "MAPPING" for node in material.node_tree.nodes)
    for mesh in bpy.data.meshes:
        if mesh.uv_layers:
            np.testing.assert_allclose(
                [looking.uvs(mesh).min(), looking.uvs(mesh).max()], [0, 1], atol=1e-3
            )


@pytest.mark.parametrize("packing", ["cc", "transform"])
def test_a_model_saved_by_itself_keeps_its_origin(load, packing):
    load(ASSETS / f"packed/cube-{packing}.glb")
    (cube,) = bpy.data.objects
    assert (cube.location[:], cube.scale[:]) == ((0, 0, 0), (1, 1, 1))
    np.testing.assert_allclose(looking.positions(cube.data).max(0), (1, 1, 2), atol=1e-3)


@pytest.mark.parametrize("packing", ["cc", "cc-vpn", "cc-vpf", "transform"])
def test_volume_thickness_is_in_real_units(load, packing):
    load(ASSETS / f"packed/still-life-{packing}.glb")
    nodes = bpy.data.materials["Glass"].node_tree.nodes
    (settings,) = (node for node in nodes if node.type == "GROUP")
    assert settings.inputs["Thickness"].default_value == pytest.approx(0.4, rel=1e-4)


def test_shared_meshes_stay_shared(load):
    load(ASSETS / "packed/still-life-kept.glb")
    assert bpy.data.objects["Vase"].data == bpy.data.objects["Small Vase"].data


def test_the_two_decoders_give_the_same_mesh(load, monkeypatch):
    def arrays(portable):
        monkeypatch.setenv("MESHOPT_GLTF_PORTABLE", portable)
        bpy.ops.wm.read_homefile(use_empty=True)
        load(ASSETS / "packed/still-life-cz.glb", weld=True)
        return [
            (looking.positions(m).tolist(), looking.faces(m), m.edge_keys, [e.key for e in m.edges])
            for m in bpy.data.meshes
        ]

    assert arrays("0") == arrays("1")


def test_a_fallback_buffer_is_not_read(load, tmp_path):
    for name in ("cube-cf.gltf", "cube-cf.bin"):
        (tmp_path / name).write_bytes((ASSETS / "packed" / name).read_bytes())
    assert "cube-cf.fallback.bin" in (tmp_path / "cube-cf.gltf").read_text()
    load(tmp_path / "cube-cf.gltf")
    assert differences(TRUTH["packed/cube-cf.gltf"]) == []


def test_what_real_exporters_write_is_accepted(load):
    glb = Glb.read(ASSETS / "packed/cube-cc.glb")
    glb.doc["buffers"][1] = {"byteLength": 2**40}  # no uri, and no fallback mark
    for view in glb.doc["bufferViews"]:
        if stream := view.get("extensions", {}).get(meshopt.EXT):
            stream.setdefault("filter", "NONE")
            view["byteLength"] *= 2
    load(glb)
    assert differences(TRUTH["packed/cube-cc.glb"]) == []


@pytest.mark.parametrize("name", ["packed/still-life-cz.glb", "packed/worm-cc.glb"])
def test_it_survives_blenders_own_exporter(load, tmp_path, name):
    load(ASSETS / name)
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "out.glb"))
    bpy.ops.wm.read_homefile(use_empty=True)
    exported = Glb.read(tmp_path / "out.glb")
    exported.doc.get("animations", []).sort(key=lambda clip: clip["name"] != "Sway")
    load(exported)
    assert differences(TRUTH[name], 0.01) == []
