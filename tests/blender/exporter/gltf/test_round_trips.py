"""What was imported goes back out as it came."""

import bpy
import numpy as np
import pytest

from glb import Glb
from meshopt_gltf.formats.gltf import ktx2
from packing import Packed, distinct
from scene_sums import differences
from shapes import rotations
from support import ASSETS, TRUTH, one_mesh

IMAGES = {"quadrants-etc1s.ktx2": "KHR_texture_basisu", "quadrants.webp": "EXT_texture_webp"}


@pytest.mark.parametrize("name", TRUTH)
def test_three_js_saw_the_same_scene_in_the_source(load, export, reload, name):
    load(ASSETS / name)
    reload(export().path)
    assert differences(TRUTH[name], 0.004) == []


@pytest.mark.parametrize("instancing", ["OBJECTS", "GEOMETRY_NODES"])
def test_instances_stay_instances(load, export, instancing):
    source = ASSETS / "packed/grove-cc-mi.glb"
    load(source, instancing=instancing)
    packed = export()
    assert "EXT_mesh_gpu_instancing" in packed.doc["extensionsUsed"]
    assert packed.path.stat().st_size < 1.05 * source.stat().st_size


@pytest.mark.parametrize("model", ["still-life-cc", "worm-cc"])
def test_further_trips_change_no_vertex(load, export, reload, model):
    packed = source = Packed(ASSETS / f"packed/{model}.glb")
    for _ in range(3):
        reload(packed.path)
        packed = export()
    for name in source.primitives[0]["attributes"].keys() & {"POSITION", "TEXCOORD_0"}:
        assert distinct(packed.attribute(name)) == distinct(source.attribute(name))
    assert packed.path.stat().st_size < 1.05 * source.path.stat().st_size


def test_further_trips_change_no_rotation_whose_components_tie(load, export, reload):
    turns = np.random.RandomState(0).choice([-0.5, 0.5], (40, 4))
    turns[20:, :2] *= np.linspace(1.1, 1.4, 20)[:, None]
    turns /= np.linalg.norm(turns, axis=1, keepdims=True)
    glb = one_mesh()
    glb.clip("Turn", np.arange(40, dtype="f4"), {(0, "rotation"): turns.astype("f4")}, "STEP")
    load(glb)
    first = (packed := export()).keys("Thing", "rotation")[1]
    for _ in range(3):
        reload(packed.path)
        again = (packed := export()).keys("Thing", "rotation")[1]
        assert ((again == first).all(axis=1) | (again == -first).all(axis=1)).all()


def test_an_edit_leaves_the_other_vertices_on_their_grid(load, export):
    source = Packed(ASSETS / "packed/still-life-cc.glb")
    load(source.path)
    max(bpy.data.meshes, key=lambda mesh: len(mesh.vertices)).vertices[0].co.z += 0.01234
    assert (
        len(distinct(export().attribute("POSITION")) - distinct(source.attribute("POSITION"))) == 1
    )


def with_image(name):
    glb = one_mesh({"TEXCOORD_0": np.eye(3, 2, dtype="f4")}, material=0)
    source = glb.add("images", {"bufferView": glb.view((ASSETS / "images" / name).read_bytes())})
    glb.use(IMAGES[name])
    texture = glb.add("textures", {"extensions": {IMAGES[name]: {"source": source}}})
    glb.material("Paint", base={"index": texture})
    return glb


@pytest.mark.parametrize("name", IMAGES)
@pytest.mark.parametrize("edits_material", [False, True])
def test_an_image_goes_back_as_its_bytes_after_saving(load, export, tmp_path, name, edits_material):
    load(with_image(name))
    if edits_material:
        bpy.data.materials["Paint"].use_backface_culling = False
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    packed = export()
    assert packed.images() == [(ASSETS / "images" / name).read_bytes()]
    assert IMAGES[name] in packed.doc["extensionsRequired"]
    assert packed.doc["materials"][0].get("doubleSided", False) == edits_material


@pytest.mark.parametrize("packs", [False, True])
def test_a_painted_image_does_not(load, export, packs):
    load(with_image("quadrants-etc1s.ktx2"))
    image = bpy.data.images[0]
    image.pixels[:4] = (0.5, 0.5, 0.5, 1)
    if packs:
        image.pack()
    (written,) = export().images()
    assert written[1:4] == b"PNG"
    assert ktx2.original(written) == written


@pytest.mark.parametrize("fps", [24, 25, 60])
def test_keys_keep_their_times(load, export, fps):
    bpy.context.scene.render.fps = fps
    glb, times = one_mesh(), np.array([0, 1, 7, 31], "f4") / 30
    turns = rotations((0, 1, 0), np.array([0, 2, 2.5, 4]))  # steps that an import subdivides
    glb.clip("Wave", times, {(0, "rotation"): turns})
    glb.clip("Hop", times, {(0, "translation"): np.arange(12.0).reshape(4, 3)}, "STEP")
    load(glb)
    packed = export()
    assert [(a["name"], len(a["channels"])) for a in packed.doc["animations"]] == [
        ("Wave", 1),
        ("Hop", 1),
    ]
    written, values, _ = packed.keys("Thing", "rotation")
    assert written.tolist() == times.tolist()
    assert np.abs((values / 32767 * turns).sum(axis=1)) == pytest.approx(1, abs=1e-4)
    assert packed.keys("Thing", "translation", 1)[2] == "STEP"


def test_names_extras_variants_and_copyright_survive(load, export):
    glb, name = one_mesh(material=0), "KHR_materials_variants"
    glb.material("Day")
    mapping = {"material": glb.material("Night", (0, 0, 1)), "variants": [0]}
    glb.doc["meshes"][0]["primitives"][0]["extensions"] = {name: {"mappings": [mapping]}}
    glb.doc["extensions"] = {name: {"variants": [{"name": "Dark"}]}}
    glb.doc["asset"]["copyright"] = "Us"
    for kind in ("nodes", "meshes", "materials"):
        glb.doc[kind][0]["extras"] = {"tag": kind, "size": {"cm": [1, 2]}}
    load(glb)
    doc = (packed := export()).doc
    (written,) = packed.primitives[0]["extensions"][name]["mappings"]
    materials = [doc["materials"][each["material"]] for each in (packed.primitives[0], written)]
    assert [material["name"] for material in materials] == ["Day", "Night"]
    assert (doc["extensions"], doc["asset"]["copyright"]) == (glb.doc["extensions"], "Us")
    owners = (packed.node("Thing"), doc["meshes"][0], materials[0])
    assert [o["extras"] for o in owners] == [
        glb.doc[k][0]["extras"] for k in ("nodes", "meshes", "materials")
    ]


@pytest.mark.parametrize("instancing", ["OBJECTS", "GEOMETRY_NODES"])
@pytest.mark.parametrize(
    "ids",
    [[7, 8, 300], [0, 70_000, 2**24 + 1], [5, 2**31 - 1, 2**30], [5, 2**31, 2**32 - 1]],
    ids=str,
)
def test_the_ids_of_instances_come_back(load, export, reload, instancing, ids):
    glb = one_mesh()
    glb.instanced("Things", 0, {"TRANSLATION": np.eye(3), "_id": np.array(ids, "u4")})
    load(glb, instancing=instancing)
    reload(export().path)
    assert [obj["_id"] for obj in bpy.data.objects if "_id" in obj] == ids


def test_vertex_ids_beyond_blenders_integers_come_back(load, export):
    glb, ids = Glb(), [5, 2**31, 2**32 - 1]
    glb.node("Thing", mesh=glb.mesh("Thing", {"POSITION": np.eye(3), "_id": np.array(ids, "u4")}))
    load(glb)
    shorts = np.ascontiguousarray(export().attribute("_id"), "<u2")
    assert sorted(shorts.view("<i8").ravel()) == ids


def test_a_detail_that_is_added_to_a_packed_model_keeps_its_size(load, export, viewer):
    load(ASSETS / "packed/still-life-cc.glb")
    obj = max((o for o in bpy.data.objects if o.type == "MESH"), key=lambda o: len(o.data.vertices))
    bpy.ops.mesh.primitive_cube_add(size=0.0002, location=(0, 0, 5))
    obj.select_set(True)
    bpy.context.view_layer.objects.active = obj
    bpy.ops.object.join()
    places = viewer.poses(export().path)[0]["places"]
    assert np.ptp(places[places[:, 2] > 4.99], axis=0) == pytest.approx(0.0002, rel=0.25)


def test_a_gltf_file_has_its_bin_beside_it(load, export, reload):
    load(ASSETS / "plain/still-life.glb")
    path = export("a model.gltf")
    assert path.with_suffix(".bin").is_file()
    reload(path)
    assert differences(TRUTH["plain/still-life.glb"], 0.004) == []


def test_a_far_model_goes_back_where_it_was(load, export):
    glb = one_mesh()
    glb.doc["nodes"][0]["translation"] = place = [500_000.125, 20.5, -4_000_000.0625]
    load(glb)
    assert export().node("Thing")["translation"] == pytest.approx(place, abs=1e-4)
