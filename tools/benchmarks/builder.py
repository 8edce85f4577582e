"""One build in a fresh process: `benchmarks.builder TASK ARGUMENT...` ends in a JSON line."""

import ctypes
import os
import re
import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.worker import Json, finish, timed
from meshopt_gltf.cli import program
from meshopt_gltf.formats import gltf
from meshopt_gltf.pgeo import Cache


def build(source: str, *flags: str) -> Json:
    """From the glTF to the audited cache. `private` is the peak of what RLIMIT_DATA counts,
    and `resident` of the memory that is really held, apart from mapped files.
    """
    peaks = {"VmData": 0, "RssAnon": 0}

    def watch() -> None:
        while status := Path("/proc/self/status").read_text():
            for name, size in re.findall(r"(VmData|RssAnon):\s*(\d+)", status):
                peaks[name] = max(peaks[name], int(size))
            time.sleep(0.05)

    def run() -> None:
        sys.argv[1:] = ["cache", source, *flags]
        try:
            program.run()
        except SystemExit as end:
            if end.code:
                os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    result = timed(run) | {"private": peaks["VmData"] / 1024, "resident": peaks["RssAnon"] / 1024}
    made = Cache(Path(source).with_suffix(".pgeo"))
    return result | {"triangles": sum(mesh.triangles for mesh in made.meshes), "bytes": made.size}


def build_under(source: str, megabytes: str, *flags: str) -> Json:
    resource.setrlimit(resource.RLIMIT_DATA, (int(megabytes) << 20,) * 2)
    return build(source, *flags)


def build_on_cluster(source: str, workers: str) -> Json:
    from distributed import LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=int(workers), **options) as cluster:
        return build(source, "--scheduler", cluster.scheduler_address)


def build_until_killed(source: str, seconds: str) -> Json:
    with suppress(subprocess.TimeoutExpired):  # which sends SIGKILL
        subprocess.run(
            [sys.executable, "-m", "meshopt_gltf", "cache", source], timeout=float(seconds)
        )
    return {}


def peer(source: str, library: str) -> Json:
    """Only its levels are timed: it has no file to read, and encodes and writes nothing."""
    geometry = next(iter(gltf.read(Path(source)).users())).load()
    values = [geometry.attributes[name].values() for name in ("position", ".normal", "UVMap")]
    vertices, corners = np.hstack(values), geometry.triangles()
    build_levels = ctypes.CDLL(library).build_levels
    build_levels.argtypes = [ctypes.c_void_p, ctypes.c_size_t] * 2
    arguments = corners.ctypes.data, corners.size, vertices.ctypes.data, len(vertices)
    return timed(lambda: build_levels(*arguments)) | {"triangles": len(corners)}


if __name__ == "__main__":
    finish(globals()[sys.argv[1]](*sys.argv[2:]))
