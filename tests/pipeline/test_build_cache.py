"""Building a cache: exact, repeatable, and safe to interrupt."""

import errno
import os

import numpy as np
import pytest

from glb import Glb
from meshopt_gltf.cli import main
from meshopt_gltf.common.errors import Report, UserError
from meshopt_gltf.common.jobs import run_to_end
from meshopt_gltf.common.options import CacheOptions, ReadOptions
from meshopt_gltf.common.requests import CacheRequest
from meshopt_gltf.formats import gltf
from meshopt_gltf.formats.gltf.binary import views
from meshopt_gltf.pgeo import Cache
from meshopt_gltf.pipeline.build_cache import cache_file
from shapes import Random, torus
from support import ASSETS, TRUTH, contents, convert, one_mesh, ring


@pytest.mark.parametrize("name", TRUTH)
@pytest.mark.parametrize("weld", [False, True])
def test_full_detail_is_what_the_gltf_gives(tmp_path, name, weld):
    reading = ReadOptions(weld=weld)
    made = run_to_end(
        cache_file(
            CacheRequest(ASSETS / name, tmp_path / "a.pgeo", reading, CacheOptions()), Report()
        )
    )
    for number, mesh in enumerate(gltf.read(ASSETS / name, reading).users()):
        assert contents(made.load(number)) == contents(mesh.load())


def test_the_numpy_decoder_reads_a_cache_too(source, monkeypatch):
    expected = contents(convert(source).load(0))
    monkeypatch.setenv("MESHOPT_GLTF_PORTABLE", "1")
    assert contents(Cache(source.with_suffix(".pgeo")).load(0)) == expected


def test_the_bytes_do_not_depend_on_threads(tmp_path):
    glb = ring(70_000)
    for seed in range(12):
        glb.node(f"Small {seed}", mesh=glb.mesh("Small", *torus(Random(seed), 300, 2)))
    source = glb.write(tmp_path / "a.glb")
    assert len({convert(source, threads=threads).path.read_bytes() for threads in (1, 2, 5)}) == 1


def test_levels_change_the_size_and_nothing_else(source):
    caches = [convert(source, source.with_name(f"{n}.pgeo"), lz4_level=n) for n in (1, 9)]
    assert caches[0].size > caches[1].size
    assert contents(caches[0].load(0)) == contents(caches[1].load(0))
    assert caches[0].meshes[0].digest == caches[1].meshes[0].digest


def test_integers_stay_integers_and_tiny_meshes_share_pages(tmp_path):
    made = convert(ASSETS / "packed/still-life-kept.glb", tmp_path / "a.pgeo")
    assert {column.type for mesh in made.meshes for column in mesh.columns} == {"u2", "i1", "u1"}
    assert len(made.tables.pages) < len(made.tables.chunks)


def test_quantization_is_smaller_and_within_half_a_step(source):
    exact, rounded = convert(source), convert(source, source.with_name("q.pgeo"), quantize_bits=12)
    before, after = (made.load(0).attributes["position"].values() for made in (exact, rounded))
    assert rounded.size < 0.7 * exact.size
    assert 0 < np.abs(before - after).max() <= 0.501 * np.ptp(before, axis=0).max() / 4095


def test_a_coarse_cut_reads_only_the_start_of_the_file(source):
    made = Cache(convert(source).path)
    made.load(0, made.graphs[0].roots())
    assert made.bytes_read < 0.05 * made.size
    assert made.tables.chunks["page"][made.tables.groups["chunk"][-1]] == 0


def test_shared_views_decode_into_scratch_files(tmp_path, monkeypatch):
    source = ASSETS / "packed/still-life-kept.glb"
    expected = convert(source, tmp_path / "a.pgeo").path.read_bytes()
    monkeypatch.setattr(views, "_WORTH_SPILLING", 1000)
    monkeypatch.setattr(views, "_MAX_HELD", 0)
    assert convert(source, tmp_path / "a.pgeo").path.read_bytes() == expected
    assert [path.name for path in tmp_path.iterdir()] == ["a.pgeo"]


@pytest.mark.parametrize("when", [0.1, 0.91, 0.95])
def test_a_cancel_leaves_the_previous_cache(source, when):
    target = source.with_suffix(".pgeo")
    target.write_bytes(b"previous")
    job = cache_file(CacheRequest(source, target, ReadOptions(), CacheOptions()), Report())
    next(fraction for fraction in job if fraction >= when)
    job.close()
    assert target.read_bytes() == b"previous"
    assert set(source.parent.iterdir()) == {source, target}


def test_a_full_disk_leaves_the_previous_cache(source, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    previous = convert(source, lz4_level=1).path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match=r"ring\.pgeo could not be written: No space left"):
        convert(source)
    assert source.with_suffix(".pgeo").read_bytes() == previous
    assert len(list(source.parent.iterdir())) == 2


def test_the_source_is_never_overwritten(source):
    with pytest.raises(UserError, match="would overwrite"):
        convert(source, source)


def test_an_empty_scene(tmp_path):
    glb = Glb()
    glb.node("Nothing")
    assert [node.name for node in convert(glb.write(tmp_path / "a.glb")).scene()[0].nodes] == [
        "Nothing"
    ]


def test_a_hidden_node_is_named_as_what_a_cache_cannot_keep(tmp_path, capsys):
    glb = one_mesh()
    glb.use("KHR_node_visibility")
    glb.doc["nodes"][0]["extensions"] = {"KHR_node_visibility": {"visible": False}}
    assert main(["cache", str(glb.write(tmp_path / "hidden.glb"))]) == 0
    assert "and not: visibility" in capsys.readouterr().err
