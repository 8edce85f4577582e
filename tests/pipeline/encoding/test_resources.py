"""A build keeps within its memory, and says before the work if it lacks memory or disk."""

import gc
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from meshopt_gltf.cli import main
from meshopt_gltf.common.jobs import run_to_end
from meshopt_gltf.common.options import CacheOptions
from meshopt_gltf.native.memory_limit import within_limit
from meshopt_gltf.pipeline.encoding.resources import Resources
from support import convert, ring

UNDER_A_LIMIT = """
import re, resource, sys
from pathlib import Path
import numpy as np
from meshopt_gltf.common.jobs import run_to_end
from meshopt_gltf.native import kernels
from meshopt_gltf.native.memory_limit import within_limit

def job():
    yield 0
    rows = (np.arange(12_000_000, dtype=np.int32) // 3).view(np.uint8).reshape(-1, 4)
    return len(kernels.distinct_rows(rows)[0])

used = int(re.search(r"VmData:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + (32 << 20),) * 2)
print(run_to_end(within_limit(job(), 16 << 20, Path(sys.argv[1]))))
try:
    run_to_end(job())
except MemoryError:
    print("too much")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_numpy_and_the_kernels_both_keep_within_the_limit(tmp_path):
    command = [sys.executable, "-c", UNDER_A_LIMIT, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["4000000", "too much"], done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_freed_arrays_leave_a_process_that_is_short_of_memory(tmp_path):
    def resident():
        return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) << 10

    def job():
        yield np.ones(30 << 20, np.uint8).size  # glibc now keeps smaller blocks in its heap
        arrays = [np.ones(4 << 20, np.uint8) for _ in range(16)]
        before = resident()
        del arrays[::2]
        return before - resident()

    assert run_to_end(within_limit(job(), 100 << 20, tmp_path)) > 24 << 20


def test_arrays_in_files_are_like_any_other_and_outlast_the_job(tmp_path):
    def job():
        zeros, grown = np.zeros(1 << 20, np.uint8), np.arange(1 << 16)
        yield 0
        grown.resize(1 << 18, refcheck=False)
        return zeros, grown

    zeros, grown = run_to_end(within_limit(job(), 1, tmp_path))
    assert not zeros.any()
    assert grown.tolist() == [*range(1 << 16), *[0] * (3 << 16)]


def test_with_nowhere_to_put_the_excess_memory_runs_out(tmp_path):
    def job():
        yield np.ones(1 << 20)

    with pytest.raises(MemoryError):
        run_to_end(within_limit(job(), 1, tmp_path / "missing"))
    assert np.ones(1 << 20).all()


def test_the_bytes_do_not_depend_on_the_limit(tmp_path, small_tasks, monkeypatch):
    source = ring(60_000).write(tmp_path / "ring.glb")
    expected = convert(source, tmp_path / "a.pgeo").path.read_bytes()
    monkeypatch.setattr(Resources, "of", lambda _: Resources(2, 2, 1, array_bytes=1))
    assert convert(source).path.read_bytes() == expected
    gc.collect()  # on Windows, a scratch file has a name until its array is freed
    assert {path.name for path in tmp_path.iterdir()} == {"ring.glb", "ring.pgeo", "a.pgeo"}


def test_a_low_limit_takes_fewer_threads():
    counts = [Resources.of(CacheOptions(threads=16, memory=mb)).threads for mb in (256, 512, 4096)]
    assert counts == [1, 4, 16]


def test_too_little_memory_is_refused(source, capsys, tasks):
    assert main(["cache", str(source), "--memory", "100"]) == 1
    assert "needs at least 256 MB of memory, and the limit is 100 MB" in capsys.readouterr().err
    assert not tasks


def test_too_little_disk_is_refused_and_the_old_cache_stays(source, capsys, tasks, monkeypatch):
    source.with_suffix(".pgeo").write_bytes(b"previous")
    usage = shutil.disk_usage(source.parent)._replace(free=100_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert main(["cache", str(source)]) == 1
    assert (
        "building ring.pgeo needs about 1 MB of disk, and 0 MB are free" in capsys.readouterr().err
    )
    assert source.with_suffix(".pgeo").read_bytes() == b"previous"
    assert not tasks
