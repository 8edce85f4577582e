"""The audit's kernel refuses all that reading a cache would, and vouches for all that is sound."""

import importlib
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cache_parts import Opened
from meshopt_gltf.common.errors import UserError
from meshopt_gltf.common.jobs import run_to_end
from meshopt_gltf.native import cache_kernels
from meshopt_gltf.pgeo import Cache, audit, chunks
from shapes import Random
from support import ROOT, convert, one_mesh

AUDIT = importlib.import_module("meshopt_gltf.pgeo.audit")


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(AUDIT, "_BATCH_BYTES", 6000)


def verdict(path, mapper=map):
    try:
        run_to_end(audit(Cache(path), mapper))
    except UserError as error:
        return str(error)
    return "sound"


def test_a_sound_cache_is_never_assembled(varied, small_batches, monkeypatch):
    """So a cloud of any size is audited in the memory of its marks."""
    cache = Cache(varied)
    monkeypatch.setattr(cache, "patch", None)
    monkeypatch.setattr(cache, "load", None)
    with ThreadPoolExecutor(2) as pool:
        progress = list(audit(cache, pool.map))
    assert any(graph.points().any() for graph in cache.graphs)
    assert progress == sorted(progress)
    assert progress[0] < 0.5 < progress[-1] == 1


@pytest.mark.parametrize("name", ["version-1-blender.pgeo", "version-2.pgeo", None])
def test_the_kernel_changes_no_verdict(varied, small_batches, tmp_path, rounds, monkeypatch, name):
    original, outcomes = ROOT / "tests/data" / name if name else varied, set()
    with ThreadPoolExecutor(2) as pool:
        for seed in range(rounds(60)):
            rng, opened = random.Random(seed), Opened(original)
            opened.damage(rng.randrange(len(opened.tables.chunks)), rng)
            found = verdict(path := opened.write(tmp_path / "a.pgeo"), pool.map)
            with monkeypatch.context() as patch:
                patch.setattr(cache_kernels, "count_sound", lambda *_: 0)
                assert found == verdict(path), f"seed {seed}"
            outcomes.add(found == "sound")
    assert outcomes == {True, False}


def with_rows_changed(source, change):
    """A cache of one group, whose vertex table has been through `change` as words."""
    cache = convert(source)
    opened, (group,) = Opened(cache.path), cache.tables.groups
    page, start, size = cache.tables.chunks[group["chunk"]].tolist()
    chunk = opened.pages[page][start : start + size]
    end = 4 + int.from_bytes(chunk[:4], "little")
    rows = chunks.decode_rows(memoryview(chunk[:end]), group["vertices"], cache.meshes[0].row_size)
    change(rows.view(np.int32))
    opened.pages[page][start : start + end] = chunks.encode_rows(rows)
    opened.tables.chunks["size"][group["chunk"]] = size - end + len(chunks.encode_rows(rows))
    return opened.write(cache.path)


@pytest.mark.parametrize(
    ("word", "value", "problem"),
    [
        (0, 6000, "vertices are missing"),
        (0, -1, "vertices are missing"),
        (4, 0x7F800000, "a value of _HEAT is not finite"),
    ],
)
def test_points_must_make_their_cloud(tmp_path, decoder, word, value, problem):
    places = Random(0).random((50, 3)).astype("f4")
    source = one_mesh({"POSITION": places, "_HEAT": places[:, 0]}, mode=0).write(tmp_path / "a.glb")
    path = with_rows_changed(source, lambda words: words[7].put(word, value))
    assert problem in verdict(path)


def test_a_triangle_must_stand_on_its_meshs_vertices(tmp_path, decoder):
    path = with_rows_changed(one_mesh().write(tmp_path / "a.glb"), lambda w: w[2].put(0, 3))
    assert "it numbers a vertex or a triangle that its mesh does not have" in verdict(path)


def test_a_scan_with_a_stray_vertex_is_not_assembled(tmp_path, monkeypatch):
    axes = "".join(f"property float {axis}\n" for axis in "xyz")
    (source := tmp_path / "a.ply").write_text(
        f"ply\nformat ascii 1.0\nelement vertex 4\n{axes}"
        "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
        "0 0 0\n1 0 0\n0 1 0\n5 5 5\n3 0 1 2\n"
    )
    opened = Opened(path := convert(source).path)
    opened.description["meshes"][0]["vertices"] = 5
    assert "vertices are missing" in verdict(opened.write(tmp_path / "b.pgeo"))
    monkeypatch.setattr(Cache, "load", None)
    assert verdict(path) == "sound"
