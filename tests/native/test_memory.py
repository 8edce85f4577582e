"""Running out of memory inside the library is the ordinary error."""

import subprocess
import sys

import pytest

SCRIPT = """
import resource
import numpy as np
from meshopt_gltf import native
from meshopt_gltf.lod.columns import Column
from meshopt_gltf.lod.parts import part_of
from meshopt_gltf.lod.runs import Runs, wedges_of
from meshopt_gltf.native import build_kernels

library, count = native.require(), 6_000_000
ints = np.arange(count, dtype=np.int32)
out, floats = np.empty_like(ints), np.zeros(3 * count, np.float32)
part = part_of([Column("position", "FLOAT_VECTOR", "POINT", "f4", 3, None)], {}, [])
wedges = wedges_of(0, floats.reshape(-1, 3)[:9], np.zeros((9, 16), np.uint8))
runs = Runs.of(wedges, ints.reshape(-1, 3) % 9)
firsts, locked = np.empty_like(ints), np.zeros(1, bool)
calls = {
    "rows": lambda: library.call("kernel_distinct_rows", firsts, out, ints, count, 4),
    "positions": lambda: library.call("kernel_first_positions", out, floats, count),
    "group": lambda: build_kernels.reduce_group(runs, part, locked, build_kernels.Step(0.5, 1), 0),
    "meshes": lambda: build_kernels.reduce_meshes(runs, part, build_kernels.Step(0.5, 1)),
}
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (16 << 20),) * 2)
for name, call in calls.items():
    try:
        call()
    except MemoryError:
        print(name)
print(library.call("kernel_distinct_rows", firsts, out, ints, 1_000_000, 4))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_each_call_that_allocates_raises_and_gives_its_memory_back():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == ["rows", "positions", "group", "meshes", "1000000"]
