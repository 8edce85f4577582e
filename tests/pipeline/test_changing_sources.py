"""A source that is rewritten under a job, and what a job holds."""

import os
import sys
import threading
import tracemalloc
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from glb import Glb
from meshopt_gltf import codec
from meshopt_gltf.common.errors import Report, UserError
from meshopt_gltf.common.jobs import run_to_end
from meshopt_gltf.common.options import CacheOptions
from meshopt_gltf.common.requests import CacheRequest
from meshopt_gltf.formats import gltf
from meshopt_gltf.formats.gltf.binary import views
from meshopt_gltf.pipeline.build_cache import cache_file
from support import ASSETS, convert, one_mesh, ring
from systems import WINDOWS


def shrink(path):
    path.write_bytes(b"glTF")


def overwrite_in_disguise(path):
    status = path.stat()
    path.write_bytes(bytes(status.st_size))
    if not WINDOWS:  # where `stat` has no other time that would give it away
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def held_in(folder):
    """The process's handles and mappings of files in the folder."""
    found = Path("/proc/self/maps").read_text().splitlines()
    for handle in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            found.append(str(handle.readlink()))
    return [name for name in found if str(folder) in name]


@pytest.fixture
def packed(tmp_path, monkeypatch):
    """A model whose views count as large."""
    monkeypatch.setattr(views, "_WORTH_SPILLING", 1000)
    monkeypatch.setattr(views, "_WORTH_A_THREAD", 1)
    (path := tmp_path / "a.glb").write_bytes((ASSETS / "packed/still-life-kept.glb").read_bytes())
    return path


@pytest.mark.parametrize("change", [shrink, overwrite_in_disguise, Path.unlink])
@pytest.mark.parametrize(("name", "changed"), [("a.glb", "a.glb"), ("a.gltf", "a.bin")])
def test_a_mesh_of_a_changed_file_does_not_load(tmp_path, name, changed, change):
    (mesh,) = gltf.read(ring(5000).write(tmp_path / name)).users()
    change(tmp_path / changed)
    with pytest.raises(UserError, match=f"{changed}: the file changed"):
        mesh.load()


def test_a_texture_is_not_mixed_with_an_older_model(tmp_path):
    glb = one_mesh()
    glb.add("textures", {"source": glb.add("images", {"uri": "a.png"})})
    (tmp_path / "a.png").write_bytes((ASSETS / "images/quadrants.png").read_bytes())
    image = gltf.read(glb.write(tmp_path / "a.glb")).textures[0].image
    assert image.load() == tmp_path / "a.png"
    shrink(tmp_path / "a.glb")
    with pytest.raises(UserError, match="the file changed"):
        image.load()


@pytest.mark.parametrize("when", [0, 0.5, 0.95])
@pytest.mark.parametrize("changed", ["a.gltf", "a.bin"])
def test_a_change_at_any_stage_stops_a_build(tmp_path, changed, when):
    source = ring(20_000).write(tmp_path / "a.gltf")
    job = cache_file(CacheRequest(source, tmp_path / "a.pgeo"), Report())
    next(fraction for fraction in job if fraction >= when)
    overwrite_in_disguise(tmp_path / changed)
    with pytest.raises(UserError, match="the file changed"):
        run_to_end(job)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.bin", "a.gltf"]


def test_the_fingerprint_is_of_the_bytes_that_were_read(source):
    (fingerprint,), data = convert(source).companion.fingerprints, source.read_bytes()
    assert (fingerprint.size, fingerprint.checksum) == (len(data), zlib.crc32(data))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("end", ["finish", "cancel", "error"])
def test_a_build_holds_nothing_afterwards(packed, monkeypatch, end):
    def fail(*_):
        raise codec.DecodeError("it is damaged.")

    job = cache_file(CacheRequest(packed, packed.with_suffix(".pgeo")), Report())
    if end == "error":
        monkeypatch.setattr(codec.decoder, "_decode_natively", fail)
        with pytest.raises(UserError) as kept:
            run_to_end(job)
        assert "damaged" in str(kept.value)
    else:
        next(job)
        assert held_in(packed.parent) and not held_in(packed)
        job.close() if end == "cancel" else run_to_end(job)
    assert not held_in(packed.parent)


def test_a_mesh_reads_only_its_part_of_a_shared_view(tmp_path):
    glb, points = Glb(), np.arange(3_000_000, dtype="f4").reshape(-1, 3)
    glb.node("Cloud", mesh=glb.mesh("Cloud", {"POSITION": points}, mode=0))
    glb.doc["accessors"][0].update(count=5000, byteOffset=12 * 700_000)
    path = glb.write(tmp_path / "a.glb")
    tracemalloc.start()
    (mesh,) = gltf.read(path).users()
    stored = mesh.load().attributes["position"].stored
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(stored, points[700_000:705_000])
    assert peak < points.nbytes / 10


@pytest.mark.parametrize("threads", [1, 2])
def test_threads_limit_decoding(packed, monkeypatch, threads):
    decode, pools = codec.decode, {}

    def watched(*arguments, **options):
        pool, _, worker = threading.current_thread().name.partition("_")
        pools.setdefault(pool, set()).add(worker)
        return decode(*arguments, **options)

    monkeypatch.setattr(codec, "decode", watched)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    request = CacheRequest(
        packed, packed.with_suffix(".pgeo"), caching=CacheOptions(threads=threads)
    )
    run_to_end(cache_file(request, Report()))
    assert max(map(len, pools.values())) <= threads
    assert (list(pools) == ["MainThread"]) == (threads == 1)
