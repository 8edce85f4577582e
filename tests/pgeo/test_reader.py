"""The format as it is documented, and refusing a damaged cache."""

import json
import os
import random
import shutil
import struct
import zlib

import bpy
import numpy as np
import pytest

from cache_parts import Opened
from hard_shapes import cards, tiles
from meshopt_gltf.codec import lz4
from meshopt_gltf.common.errors import UserError
from meshopt_gltf.common.jobs import run_to_end
from meshopt_gltf.formats import gltf
from meshopt_gltf.native import cache_kernels
from meshopt_gltf.pgeo import Cache, audit, layout, validate
from meshopt_gltf.pgeo.tables import Tables
from meshopt_gltf.pipeline.cache_summary import totals_of
from mutation import ODD_VALUES, assert_sound, places_in
from support import ASSETS, ROOT, contents, convert, one_mesh


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    """A small cache with ties and with moved vertices."""
    glb = tiles(500, edges=[0.3])
    glb.node("Bush", mesh=glb.mesh("Bush", *cards(80, 0.2, 0.2), material=glb.material("Leaf")))
    return convert(glb.write(tmp_path_factory.mktemp("current") / "a.glb")).path


def test_freshness(tmp_path):
    (tmp_path / "here").mkdir()
    convert(one_mesh().write(tmp_path / "here/a.gltf"))
    moved = shutil.copytree(tmp_path / "here", tmp_path / "there", copy_function=shutil.copyfile)
    companion = Cache(moved / "a.pgeo").companion
    assert (companion.path, companion.freshness()) == (moved / "a.gltf", "fresh")
    (moved / "a.bin").write_bytes(bytes(36))
    os.utime(moved / "a.bin", (1, 1))
    assert companion.freshness() == "changed"
    (moved / "a.gltf").unlink()
    assert companion.freshness() == "missing"


def test_version_1_still_opens():
    """Written by release 1.0.0 from assets/plain/grove.glb. Never regenerate it."""
    old = Cache(ROOT / "tests/data/version-1.pgeo")
    run_to_end(audit(old))
    scene, meshes = old.scene()
    assert [node.name for node in scene.nodes] == ["Trees", "Stone 0", "Stone 1", "Stone 2"]
    assert len(scene.nodes[0].instances) == 12
    for mesh, original in zip(meshes, gltf.read(ASSETS / "plain/grove.glb").users(), strict=True):
        assert contents(mesh.load()) == contents(original.load())


def test_version_2_still_opens(blender):
    """Two textured halves of a ring of 512 triangles, and 300 points. Never regenerate it."""
    path = ROOT / "tests/data/version-2.pgeo"
    run_to_end(audit(Cache(path)))
    bpy.ops.import_scene.paged_geometry(filepath=str(path), triangle_budget=100, point_budget=200)
    assert 50 < sum(len(mesh.polygons) for mesh in bpy.data.meshes) <= 100
    bpy.ops.object.paged_geometry_budget(triangle_budget=0, point_budget=0)
    cloud, *halves = bpy.data.meshes
    assert [len(half.polygons) for half in halves] == [256, 256]
    assert [vertex.co.x for vertex in cloud.vertices] == list(range(0, 900, 3))
    assert [image.size[:] for image in bpy.data.images] == [(128, 128)]


def test_a_newer_version_is_refused(source):
    path = convert(source).path
    path.write_bytes(path.read_bytes().replace(layout.MAGIC + b"\3", layout.MAGIC + b"\4"))
    with pytest.raises(UserError, match="format version 4, and this release reads up to 3"):
        Cache(path)


def test_damage_anywhere_is_found_and_its_page_named(source):
    made, rng = convert(source), random.Random(0)
    data, ends = made.path.read_bytes(), np.cumsum(made.tables.pages["stored"], dtype=int)
    first_page = len(data) - ends[-1]
    for at in [
        *range(0, 40, 3),
        *rng.sample(range(first_page), 10),
        *rng.sample(range(len(data)), 20),
    ]:
        made.path.write_bytes(data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :])
        page = np.searchsorted(ends, at - first_page, "right")
        with pytest.raises(
            UserError, match=f"page {page} is damaged" if at >= first_page else None
        ):
            run_to_end(audit(Cache(made.path)))
        made.path.write_bytes(data[:at])
        with pytest.raises(UserError):
            Cache(made.path)


@pytest.mark.parametrize(
    ("table", "field", "row", "value", "problem"),
    [
        ("runs", "source", 0, 0, r"page \d+, group 0: .* a cycle"),
        ("runs", "triangles", -1, 100, "no smaller"),
        ("runs", "triangles", 0, 2**31, "counts are impossible"),
        ("groups", "error", 0, 100, r"page \d+, group \d+: its error is less"),
        ("groups", "loss", 0, 100, "its loss is less"),
        ("groups", "error", 0, np.inf, "a root, and yet simplified"),
        ("groups", "radius", 0, 100, "does not enclose"),
        ("groups", "radius", 0, 0.01, r"page \d+ is damaged: a vertex lies outside"),
        ("groups", "level", -1, 0, "level is not above"),
        ("groups", "chunk", 0, 1, "each chunk exactly once"),
        ("chunks", "offset", 0, 5, "overlap"),
        ("objects", "parent", 0, 0, "may have a cycle"),
        ("objects", "instances", 0, 2**30, "do not add up"),
        ("objects", "scale", 0, np.nan, "not finite"),
    ],
)
def test_a_broken_invariant_is_named(source, table, field, row, value, problem):
    opened = Opened(convert(source).path)
    getattr(opened.tables, table)[field][row] = value
    with pytest.raises(UserError, match=problem):
        run_to_end(audit(Cache(opened.write(source.with_suffix(".pgeo")))))


@pytest.mark.parametrize(
    ("table", "field", "value", "problem"),
    [
        ("runs", "group", 10**6, "run {}: it refers to a group"),
        ("groups", "radius", -1, "group {}: its bounds are impossible"),
    ],
)
def test_a_fault_keeps_its_number_when_the_graph_is_checked_in_batches(
    tmp_path, monkeypatch, table, field, value, problem
):
    monkeypatch.setattr(validate, "_RUNS_A_BATCH", 1)
    opened = Opened(convert(ASSETS / "packed/still-life-kept.glb", tmp_path / "a.pgeo").path)
    assert len(opened.tables.meshes) > 1
    rows = getattr(opened.tables, table)
    rows[field][-1] = value
    with pytest.raises(UserError, match=problem.format(len(rows) - 1)):
        Cache(opened.write(tmp_path / "b.pgeo")).checked()


@pytest.mark.parametrize("on_threads", [False, True])
@pytest.mark.parametrize("table", ["groups", "runs", "chunks"])
def test_a_damaged_table_is_refused_only_once_it_is_used(source, table, on_threads, monkeypatch):
    if on_threads:
        monkeypatch.setattr("meshopt_gltf.pgeo.tables._WORTH_THREADS", 0)
    path = convert(source).path
    data, start = bytearray(path.read_bytes()), Cache(path)._sections.blocks[table][0][0]
    data[start] ^= 1
    path.write_bytes(data)
    cache = Cache(path)
    assert totals_of(cache).triangles == 20_000
    for use in (cache.checked, lambda: cache.graphs, lambda: cache.load(0), lambda: cache.page(0)):
        with pytest.raises(UserError, match=f"^{path.name}: the section '{table}' is damaged"):
            use()


def test_a_model_whose_cache_has_a_broken_table_gets_a_new_one(blender, source):
    opened = Opened(convert(source).path)
    opened.tables.groups["radius"][0] = -1
    path = opened.write(source.with_suffix(".pgeo"))
    bpy.ops.import_scene.meshopt_gltf(filepath=str(source), triangle_budget=500)
    assert 250 < len(bpy.data.meshes[0].polygons) <= 500
    run_to_end(audit(Cache(path)))


def test_the_kernel_vouches_for_just_the_graphs_that_numpy_accepts(varied, rounds, monkeypatch):
    cache, count_sound, outcomes = Cache(varied), cache_kernels.count_sound_graphs, set()
    vouched = []
    monkeypatch.setattr(
        cache_kernels, "count_sound_graphs", lambda *given: vouched.append(count_sound(*given)) or 0
    )
    for seed in range(rounds(1000)):
        rng, tables = random.Random(seed), Tables(*(table.copy() for table in cache.tables))
        table = rng.choice([tables.groups, tables.runs])
        values = table[rng.choice([name for name in table.dtype.names if name != "chunk"])]
        old, other = values[row := rng.randrange(len(table))], rng.choice(values)
        odd = [np.nan, np.inf, old * 0.9] if values.dtype.kind == "f" else [2**31 - 1, 256]
        with np.errstate(over="ignore"):
            new = rng.choice([0, -1, old + 1, old - 1, old * 2, other, *odd])
        values[row] = np.array(new).astype(values.dtype)
        try:
            validate.check_tables(tables, cache.meshes)
            is_sound = True
        except UserError:
            is_sound = False
        assert (vouched.pop() == len(cache.meshes)) == is_sound, f"seed {seed}"
        outcomes.add(is_sound)
    assert outcomes == {True, False}


def test_values_that_are_not_finite_never_reach_blender(blender, tmp_path):
    opened = Opened(convert(one_mesh({"_HEAT": [1, 2, 3e38]}).write(tmp_path / "a.glb")).path)
    opened.description["columns"][1]["mapping"]["scale"] = [10]
    with pytest.raises(RuntimeError, match="values of _HEAT that Blender cannot hold"):
        bpy.ops.import_scene.paged_geometry(filepath=str(opened.write(tmp_path / "a.pgeo")))
    assert not bpy.data.meshes


def test_integers_are_kept_within_their_kind(blender, tmp_path):
    source = one_mesh({"_ID": np.array([1, 2, 300], "u2")}).write(tmp_path / "a.glb")
    opened = Opened(convert(source).path)
    opened.description["columns"][1]["kind"] = "INT8"
    bpy.ops.import_scene.paged_geometry(filepath=str(opened.write(tmp_path / "a.pgeo")))
    assert [item.value for item in bpy.data.meshes[0].attributes["_ID"].data] == [1, 2, 127]


@pytest.mark.parametrize("name", ["version-1-blender.pgeo", None])
def test_a_mutated_cache_gives_a_clear_error_or_a_valid_scene(
    blender, tmp_path, rounds, current, name
):
    original, outcomes = ROOT / "tests/data" / name if name else current, set()
    for seed in range(rounds(300)):
        rng, opened = random.Random(seed), Opened(original)
        if seed % 3 == 0:
            holder, key = rng.choice(list(places_in(opened.description)))
            words = [
                "EDGE",
                "FACE",
                "POINT",
                "CORNER",
                "INT",
                "UV",
                "f4",
                "u1",
                "position",
                "custom_normal",
            ]
            holder[key] = json.loads(json.dumps(rng.choice(ODD_VALUES + words)))
        else:
            data = rng.choice(
                opened.pages
                if seed % 3 == 1
                else [t.view("u1") for t in opened.tables[:-1] if len(t)]
            )
            data[rng.randrange(len(data))] = rng.choice([0, 1, 0x7F, 0xFF, rng.randrange(256)])
        if seed % 50 == 0:
            bpy.ops.wm.read_homefile(use_empty=True)
        before = set(bpy.data.meshes)
        try:
            path = opened.write(tmp_path / "mutant.pgeo")
            bpy.ops.import_scene.paged_geometry(
                filepath=str(path), triangle_budget=rng.choice([0, 400, 30])
            )
        except RuntimeError as error:
            assert str(error).startswith("Error: mutant.pgeo: "), f"seed {seed}: {error}"
            assert set(bpy.data.meshes) == before
            outcomes.add("refused")
            continue
        outcomes.add("opened")
        for mesh in set(bpy.data.meshes) - before:
            assert_sound(mesh)
    assert outcomes == {"refused", "opened"}


def test_the_documented_layout_is_enough_to_find_a_triangle(tmp_path):
    """A reader written from docs/format.md alone, with the reference-tested stream decoder."""
    import lz4.block

    from meshopt_gltf.codec import decode

    def block(stored, size):
        return (
            stored if len(stored) == size else lz4.block.decompress(stored, uncompressed_size=size)
        )

    data = convert(one_mesh().write(tmp_path / "a.glb")).path.read_bytes()
    _, _, _, stored, size, _ = struct.unpack_from("<8sIIQQI", data)
    at, sections = 36 + stored, {}
    for section in json.loads(block(data[36:at], size))["sections"]:
        sections[section["name"]] = b""
        for entry in section["blocks"]:
            sections[section["name"]] += block(data[at:][: entry["stored"]], entry["size"])
            at += entry["stored"]
    description = json.loads(sections["description"])
    column = description["columns"][description["meshes"][0]["columns"][0]]
    _, vertices = struct.unpack_from("<2I", sections["groups"])
    page_stored, page_size, _ = struct.unpack_from("<3I", sections["pages"])
    chunk = block(data[at:][:page_stored], page_size)
    rows = decode(chunk[4:][: int.from_bytes(chunk[:4], "little")], vertices, 20, "ATTRIBUTES")
    values = rows.view("<f4").reshape(vertices, 5)[:, 1:4][:, column["mapping"]["columns"]]
    assert (values * column["mapping"]["scale"]).tolist() == [[0, 0, 0], [1, 0, 0], [0, 0, 1]]


def with_front(path, change):
    """The same file with its first block changed, and true checksums."""
    data = path.read_bytes()
    _, version, _, stored, size = struct.unpack_from("<8sIIQQ", data)
    front = bytes(change(bytearray(lz4.decompress(data[36 : 36 + stored], size))))
    header = struct.pack("<8sIIQQ", layout.MAGIC, version, zlib.crc32(front), *[len(front)] * 2)
    return header + struct.pack("<I", zlib.crc32(header)) + front + data[36 + stored :]


@pytest.mark.parametrize("name", ["version-1.pgeo", None])
def test_a_mutated_front_gives_a_clear_error_or_a_sound_cache(tmp_path, rounds, current, name):
    original, outcomes = ROOT / "tests/data" / name if name else current, set()
    for seed in range(rounds(300)):
        rng = random.Random(seed)

        def change(front, rng=rng):
            front[rng.randrange(len(front))] = rng.choice(b"0129-e\0\xff")
            return front[: rng.choice([len(front)] * 9 + [rng.randrange(len(front))])]

        (path := tmp_path / "a.pgeo").write_bytes(with_front(original, change))
        try:
            run_to_end(audit(Cache(path)))
            outcomes.add("sound")
        except UserError:
            outcomes.add("refused")
    assert outcomes == {"sound", "refused"}


@pytest.mark.parametrize("required", [False, True])
def test_an_unknown_section_matters_only_if_it_is_required(source, required):
    def change(front):
        directory = json.loads(front)
        directory["sections"].append({"name": "voxels", "required": required, "blocks": []})
        return json.dumps(directory).encode()

    path = convert(source).path
    path.write_bytes(with_front(path, change))
    if required:
        with pytest.raises(layout.NewerFormat, match="needs its section 'voxels'"):
            Cache(path)
    else:
        assert Cache(path).load(0).triangle_count == 20_000


def test_transforms_and_the_origin_are_doubles(tmp_path):
    glb = one_mesh()
    glb.doc["nodes"][0]["translation"] = [6_378_137.123, 0, 0]
    opened = Opened(convert(glb.write(tmp_path / "a.glb")).path)
    opened.description["origin"] = [0, 5_400_000.7, 0]
    (node,) = Cache(opened.write(tmp_path / "a.pgeo")).scene()[0].nodes
    assert node.transform.translation == (6_378_137.123, 5_400_000.7, 0)
