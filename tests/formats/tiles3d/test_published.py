"""Tiles as they are really published: old glTF, techniques, archives and batch tables."""

import copy
import io
import json
import random
import struct
import zipfile

import bpy
import numpy as np
import pytest
from PIL import Image

import looking
from meshopt_gltf.common.errors import Report, UserError
from meshopt_gltf.formats import tiles3d
from meshopt_gltf.formats.tiles3d import totals
from mutation import ODD_VALUES, places_in
from support import TRIANGLE, convert, one_mesh, textured, z_up
from tile_files import tile, tile_file, tileset

Image.new("RGB", (4, 2), "red").save(_encoded := io.BytesIO(), "PNG")
PHOTO = _encoded.getvalue()
VERTICES = np.hstack([TRIANGLE, TRIANGLE[:, :2], [[0], [0], [1]]]).astype("<f4").tobytes()


def accessor(offset, kind):
    layout = {"byteOffset": offset, "byteStride": 24, "componentType": 5126}
    return {"bufferView": "vertices", "count": 3, "type": kind, **layout}


ATTRIBUTES = {"POSITION": "places", "TEXCOORD_0": "uvs", "BATCHID": "ids"}
GLTF_1 = {
    "scene": "main",
    "scenes": {"main": {"nodes": ["site"]}},
    "nodes": {
        "site": {"children": ["house"], "translation": [5, 0, 0]},
        "house": {"meshes": ["m"]},
    },
    "meshes": {"m": {"primitives": [{"attributes": ATTRIBUTES, "material": "wall"}]}},
    "accessors": {
        "places": accessor(0, "VEC3"),
        "uvs": accessor(12, "VEC2"),
        "ids": accessor(20, "SCALAR"),
    },
    "bufferViews": {
        "vertices": {"buffer": "binary_glTF", "byteOffset": 0, "byteLength": 72},
        "photo": {"buffer": "binary_glTF", "byteOffset": 72, "byteLength": len(PHOTO)},
    },
    "buffers": {"binary_glTF": {"uri": "data:,"}},
    "materials": {"wall": {"technique": "flat", "values": {"tex": "photo", "shininess": 5}}},
    "techniques": {"flat": {"parameters": {"tex": {"type": 35678}}, "states": {"enable": [2884]}}},
    "textures": {"photo": {"source": "photo"}},
    "images": {"photo": {"extensions": {"KHR_binary_glTF": {"bufferView": "photo"}}}},
}
HOUSES = {"name": ["Town hall", "Café"], "height": [12.5, None], "osm": [2**40, 7]}


def old_tile(document=GLTF_1, batch_table=HOUSES):
    text = json.dumps(document).encode()
    rest = text + VERTICES + PHOTO
    glb = b"glTF" + struct.pack("<4I", 1, 20 + len(rest), len(text), 0) + rest
    return tile_file(b"b3dm", {"BATCH_LENGTH": 2}, glb, batch_table=batch_table)


def values_in(path):
    return next(iter(tiles3d.read(path).users())).load().metadata["batch_table"]


@pytest.mark.parametrize("options", [{}, {"triangle_budget": 9}, {"merge": True}])
def test_gltf_1_opens_with_its_texture_and_its_batch_table(load, tmp_path, options):
    (path := tmp_path / "a.b3dm").write_bytes(old_tile())
    assert "Warning" not in load(path, **options)
    house = bpy.data.objects["house"]
    found = sorted(looking.world_positions(house).round(5).tolist())
    assert found == sorted((z_up(TRIANGLE) + np.array([5, 0, 0])).tolist())
    assert [tuple(image.size) for image in bpy.data.images] == [(4, 2)]
    assert sorted(each.value for each in house.data.attributes["_BATCHID"].data) == [0, 0, 1]
    assert house.data["batch_table"].to_dict() == {
        "0": {"name": "Town hall", "height": 12.5, "osm": str(2**40)},
        "1": {"name": "Café", "osm": 7},
    }
    assert totals.count(path).triangles == 1


def test_a_batch_table_s_hierarchy_is_flattened(tmp_path):
    classes = [
        {"length": 2, "instances": {"part": ["door", "roof"]}},
        {"length": 1, "instances": {"house": ["Mill"], "part": ["all"]}},
    ]
    links = {"instancesLength": 3, "classIds": [0, 0, 1], "parentIds": [2, 1, 2]}
    table = {"extensions": {"3DTILES_batch_table_hierarchy": {"classes": classes, **links}}}
    (tmp_path / "a.b3dm").write_bytes(old_tile(batch_table=table))
    expected = {"0": {"part": "door", "house": "Mill"}, "1": {"part": "roof"}}
    assert values_in(tmp_path / "a.b3dm") == expected


def test_the_batch_tables_of_instances_and_points(tmp_path):
    glb, places = one_mesh().write(tmp_path / "a.glb").read_bytes(), np.eye(3, dtype="f4")[:2]
    copies = tile_file(
        b"i3dm", {"INSTANCES_LENGTH": 2, "POSITION": places}, glb, batch_table=HOUSES
    )
    (tmp_path / "a.i3dm").write_bytes(copies)
    assert values_in(tmp_path / "a.i3dm")["1"]["name"] == "Café"
    features = {"POINTS_LENGTH": 2, "POSITION": places}
    (tmp_path / "a.pnts").write_bytes(
        tile_file(b"pnts", features, batch_table={"Intensity": [3, 9]})
    )
    found = tiles3d.read(tmp_path / "a.pnts").nodes[0].mesh.load()
    assert found.attributes["Intensity"].values().tolist() == [[3], [9]]


def test_a_property_table_is_looked_up_like_a_batch_table(tmp_path):
    glb = one_mesh({"_FEATURE_ID_0": np.array([1, 1, 1], "f4")})
    ids = {"featureIds": [{"featureCount": 1, "attribute": 0, "propertyTable": 0}]}
    glb.doc["meshes"][0]["primitives"][0]["extensions"] = {"EXT_mesh_features": ids}
    stored = {
        "name": {
            "values": glb.view(b"HallMill"),
            "stringOffsets": glb.view(struct.pack("<3I", 0, 4, 8)),
        },
        "height": {"values": glb.view(struct.pack("<2f", 3, 4.5)), "offset": 100},
        "listed": {"values": glb.view(b"\2")},
    }
    kinds = {
        "name": {"type": "STRING"},
        "height": {"type": "SCALAR", "componentType": "FLOAT32"},
        "listed": {"type": "BOOLEAN"},
    }
    tables = [{"class": "house", "count": 2, "properties": stored}]
    metadata = {"schema": {"classes": {"house": {"properties": kinds}}}, "propertyTables": tables}
    glb.doc["extensions"] = {"EXT_structural_metadata": metadata}
    expected = {"1": {"name": "Mill", "height": 104.5, "listed": True}}
    assert values_in(glb.write(tmp_path / "a.glb")) == expected


def test_a_technique_keeps_its_texture(load, tmp_path):
    (tmp_path / "photo.png").write_bytes(PHOTO)
    glb, name = textured("photo.png"), "KHR_techniques_webgl"
    values = {"u_normalMap": {"index": 7}, "u_diffuse": {"index": 0}}
    glb.doc["materials"] = [{"extensions": {name: {"technique": 0, "values": values}}}]
    glb.doc["extensionsUsed"] = glb.doc["extensionsRequired"] = [name]
    assert "Warning" not in load(glb)
    shader = bpy.context.object.data.materials[0].node_tree.nodes["Principled BSDF"]
    assert shader.inputs["Base Color"].links[0].from_node.image.size[:] == (4, 2)
    assert shader.inputs["Metallic"].default_value == 0


def archive(tmp_path, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path := tmp_path / "site.3TZ", "w", method) as made:
        made.writestr("tileset.json", tileset(tile(None, tile("a/inner.json"), tile("b.b3dm"))))
        made.writestr("a/inner.json", tileset(tile("a.glb")))
        made.writestr("a/a.glb", textured("../photo.png").write(tmp_path / "a.glb").read_bytes())
        made.writestr("photo.png", PHOTO)
        made.writestr("b.b3dm", old_tile())
    return path


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("budget", [0, 9])
def test_an_archive_opens_as_its_tileset(load, tmp_path, method, budget):
    path = archive(tmp_path, method)
    (tmp_path / "outer.json").write_bytes(tileset(tile(path.name)))
    for source in (path, tmp_path / "outer.json"):
        bpy.ops.wm.read_homefile(use_empty=True)
        assert "Warning" not in load(source, triangle_budget=budget)
        assert looking.drawn_triangles() == 2
        assert {tuple(image.size) for image in bpy.data.images} == {(4, 2)}
        assert (totals.count(source).triangles, totals.count(source).images) == (2, 2)
    companion = convert(path, tmp_path / "other.pgeo").companion
    assert (companion.path, companion.references, companion.freshness()) == (path, (), "fresh")


def test_a_damaged_archive_is_refused_or_loses_only_a_tile(tmp_path, rounds):
    data, rng = (path := archive(tmp_path)).read_bytes(), random.Random(0)
    path.write_bytes(data[:-30])
    with pytest.raises(UserError, match="the archive is damaged"):
        tiles3d.read(path)
    for _ in range(rounds(40)):
        at, report = rng.randrange(len(data)), Report()
        path.write_bytes(data[:at] + rng.randbytes(1) + data[at + 1 :])
        try:
            meshes = tiles3d.read(path, report=report).users()
        except UserError:
            continue
        assert sum(mesh.load().triangle_count for mesh in meshes) == 2 or report.lines()


def test_a_mutated_old_tile_is_refused_or_loads(tmp_path, rounds):
    rng, opened = random.Random(0), 0
    for _ in range(rounds(100)):
        parts = copy.deepcopy([GLTF_1, HOUSES])
        owner, key = rng.choice([place for part in parts for place in places_in(part)])
        owner[key] = rng.choice(ODD_VALUES)
        (tmp_path / "a.b3dm").write_bytes(old_tile(*parts))
        try:
            geometries = [mesh.load() for mesh in tiles3d.read(tmp_path / "a.b3dm").users()]
        except UserError:
            continue
        opened += 1
        json.dumps([each.metadata for each in geometries], allow_nan=False)
    assert 10 < opened < rounds(100)
