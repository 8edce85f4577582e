"""What `pack` carries over exactly, and what it writes only once."""

import numpy as np
import pytest

from glb import Glb
from meshopt_gltf.common.errors import Report
from meshopt_gltf.common.options import ReadOptions
from meshopt_gltf.formats.registry import format_of
from packing import pack
from ply_files import ply
from support import ASSETS, TRIANGLE, one_mesh

POINTER = "KHR_animation_pointer"
IDS = [[1, 2, 3], [1, 2, 300], [-5, 0, 5], [0, 70_000, 2**24], [-(2**31), 2**24 + 1, 2**31 - 1]]


@pytest.fixture
def packed(tmp_path, viewer):
    def packed(source, **options):
        path = source.write(tmp_path / "in.glb") if isinstance(source, Glb) else source
        result = pack(path, **options)
        assert viewer.answer(result.path)["errors"] == []
        return result

    return packed


def read_back(packed):
    scene = format_of(packed.path).read(packed.path, ReadOptions(), Report())
    return next(node for node in scene.nodes if node.mesh)


@pytest.mark.parametrize("name", ["_ID", "_1", "_größe"])
@pytest.mark.parametrize(
    "ids",
    [
        np.array([7, 8, 9], "u1"),
        np.array([7, 8, 300], "u2"),
        np.array([7, 2**24 + 1, 2**32 - 1], "u4"),
    ],
    ids=str,
)
def test_the_ids_of_vertices_and_instances_come_back(packed, name, ids):
    glb = Glb()
    mesh = glb.mesh("Thing", {"POSITION": TRIANGLE, name: ids})
    glb.instanced("Things", mesh, {"TRANSLATION": TRIANGLE, name: ids})
    node = read_back(packed(glb))
    assert node.instances.attributes[name].ravel().tolist() == ids.tolist()
    assert sorted(node.mesh.load().attributes[name].stored.ravel().tolist()) == ids.tolist()


@pytest.mark.parametrize("ids", IDS, ids=str)
def test_blenders_integers_come_back_under_their_own_names(load, tmp_path, viewer, ids):
    import bpy

    load(one_mesh())
    for name, domain in (("id", "POINT"), ("_id", "CORNER")):
        bpy.data.meshes[0].attributes.new(name, "INT", domain).data.foreach_set("value", ids)
    bpy.ops.export_scene.meshopt_gltf(filepath=str(path := tmp_path / "out.glb"))
    assert viewer.answer(path)["errors"] == []
    bpy.ops.wm.read_homefile(use_empty=True)
    load(path)
    found = [each for each in bpy.data.meshes[0].attributes if "id" in each.name]
    assert [(each.data_type, sorted(item.value for item in each.data)) for each in found] == [
        ("INT", ids)
    ] * 2
    assert "_id" in [each.name for each in found]


def test_a_scan_keeps_its_labels_and_loses_its_unused_vertices(packed, tmp_path):
    vertices = [
        (*place, 40 + number, 2**24 + number)
        for number, place in enumerate([*TRIANGLE.tolist(), (5, 5, 5)])
    ]
    properties = ["float x", "float y", "float z", "uchar label", "int id"]
    face = (["list uchar int vertex_indices"], [([0, 1, 2],)])
    (path := tmp_path / "scan.ply").write_bytes(ply(vertex=(properties, vertices), face=face))
    result = packed(path)
    assert len(result.primitives) == 1
    found = read_back(result).mesh.load().attributes
    assert sorted(found["label"].values().ravel()) == [40, 41, 42]
    assert sorted(found["id"].values().ravel() - 2**24) == [0, 1, 2]


def test_tangents_are_kept_through_any_number_of_packs(packed):
    tangents = np.array([[0, 1, 0, 1], [0.6, 0.8, 0, -1], [0, -1, 0, -1]], "f4")
    first = packed(one_mesh({"NORMAL": np.tile([0.0, 0, 1], (3, 1)), "TANGENT": tangents}))
    assert first.attribute("TANGENT") / 127 == pytest.approx(tangents, abs=0.01)
    again = packed(first.path.rename(first.path.with_name("first.glb")))
    assert (again.attribute("TANGENT") == first.attribute("TANGENT")).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_anisotropy_gets_tangents_along_u(packed, sign):
    glb = one_mesh({"TEXCOORD_0": np.array([(0, 0), (0, sign), (1, 0)], "f4")}, material=0)
    glb.material("Brushed", extensions={"KHR_materials_anisotropy": {"anisotropyStrength": 1}})
    # The bitangent, sign times normal cross tangent, points to where V is less.
    assert packed(glb).attribute("TANGENT").tolist() == [[0, 127, 0, 127 * sign]] * 3


def test_pointers_follow_their_targets(packed):
    glb = one_mesh({"TEXCOORD_0": TRIANGLE[:, :2] * 0.3}, material=1)
    glb.material("Unused")
    glb.material(
        "Lava", base={"index": glb.texture("lava", (ASSETS / "images/quadrants.png").read_bytes())}
    )
    glb.node(
        "Eye",
        camera=glb.add("cameras", {"type": "perspective", "perspective": {"yfov": 1, "znear": 1}}),
    )
    texture = "/materials/1/pbrMetallicRoughness/baseColorTexture"
    tracks = {
        f"{texture}/extensions/KHR_texture_transform/offset": [
            [0, 0],
            [1, 2],
        ],
        "/materials/1/extensions/KHR_materials_ior/ior": [[1.5], [2]],
        "/materials/0/emissiveFactor": [[0, 0, 0], [1, 1, 1]],
        "/cameras/0/perspective/yfov": [[1], [0.5]],
        "/nodes/0/extensions/KHR_node_visibility/visible": [[1], [0]],
    }
    times = glb.accessor(np.array([0.0, 1]), bounds=True)
    glb.use(POINTER)
    samplers = [
        {"input": times, "output": glb.accessor(np.array(rows, float))} for rows in tracks.values()
    ]
    channels = [
        {
            "sampler": number,
            "target": {"path": "pointer", "extensions": {POINTER: {"pointer": name}}},
        }
        for number, name in enumerate(tracks)
    ]
    glb.add("animations", {"samplers": samplers, "channels": channels})
    result = packed(glb)
    del tracks["/materials/0/emissiveFactor"]
    expected = {name.replace("materials/1", "materials/0"): rows for name, rows in tracks.items()}
    assert {name: rows.tolist() for name, (_, rows) in result.pointers().items()} == expected
    assert result.attribute("TEXCOORD_0").max() == pytest.approx(0.3, abs=1e-3)


def test_copies_are_written_once(packed):
    glb, image = Glb(), (ASSETS / "images/quadrants.png").read_bytes()
    for number, name in enumerate(("Wood", "Wood.001", "Wood.002", "Floor")):
        material = glb.material(name, base={"index": glb.texture(name, image)})
        arrays = {"POSITION": TRIANGLE * (2 if number == 2 else 1), "TEXCOORD_0": TRIANGLE[:, :2]}
        glb.node(
            name, mesh=glb.mesh(name, arrays, material=material), translation=[5 * number, 0, 0]
        )
    doc = packed(glb).doc
    assert [material["name"] for material in doc["materials"]] == ["Wood", "Floor"]
    assert (len(doc["meshes"]), len(doc["images"]), len(doc["textures"])) == (3, 1, 1)
