"""One measurement in a fresh process: `benchmarks.worker TASK ARGUMENT...` ends in a JSON line."""

import ctypes
import json
import os
import sys
import time
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
CORNER_CAMERA = {"location": (-3, -4, 3), "rotation": (1.4, 0, -0.75)}  # of the huge landscape


def peak_megabytes() -> float:
    """Linux's high-water mark, which unlike getrusage's does not count the parent's."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def timed(work: Callable[[], object]) -> Json:
    idle, cpu, wall = peak_megabytes(), time.process_time(), time.perf_counter()
    work()
    spent = {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}
    return spent | {"idle": idle, "peak": peak_megabytes()}


def empty_blender() -> Any:
    import bpy

    import meshopt_gltf

    bpy.ops.wm.read_homefile(use_empty=True)
    meshopt_gltf.register()
    return bpy


def in_blender(bpy: Any, operator: Any, **properties: Any) -> Json:
    return timed(lambda: (operator(**properties), bpy.context.view_layer.update()))


def bundled_meshoptimizer() -> ctypes.CDLL:
    import bpy

    return ctypes.CDLL(
        str(Path(bpy.utils.resource_path("LOCAL")).parent / "lib/libmeshoptimizer.so")
    )


def enable_stock_meshopt() -> None:
    """The wheel has libmeshoptimizer, but not the bridge that the stock importer calls."""
    from io_scene_gltf2.io.imp.gltf2_io_binary_meshopt import MeshoptDecoder

    library, bridge = bundled_meshoptimizer(), types.SimpleNamespace()
    for name in (
        "VertexBuffer",
        "IndexBuffer",
        "IndexSequence",
        "FilterOct",
        "FilterQuat",
        "FilterExp",
    ):
        call = getattr(library, f"meshopt_decode{name}")
        source = [] if name.startswith("Filter") else [ctypes.c_void_p, ctypes.c_size_t]
        call.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t, *source]
        setattr(bridge, f"decode{name}", call)
    MeshoptDecoder.load_library = staticmethod(
        lambda gltf: setattr(gltf, "meshopt_decoder", bridge)
    )


def import_file(importer: str, path: str, verify: str = "", crowd: str = "0") -> Json:
    """`crowd` objects are in the scene beforehand."""
    bpy = empty_blender()
    for name in sorted(f"{'abcdefghijklmnopqrstuvwxyz'[i % 26]}_{i}" for i in range(int(crowd))):
        bpy.context.collection.objects.link(bpy.data.objects.new(name, None))
    bpy.context.view_layer.update()
    if importer == "stock":
        enable_stock_meshopt()
    result = in_blender(
        bpy,
        getattr(bpy.ops.import_scene, {"stock": "gltf", "ours": "meshopt_gltf"}[importer]),
        filepath=path,
    )
    if verify:
        from scene_sums import differences

        result["differences"] = differences(json.loads(Path(verify).read_text()), 0.01)
    return result


def enable() -> Json:
    import bpy  # noqa: F401 - Blender is running before an add-on is enabled

    return timed(lambda: __import__("meshopt_gltf").register())


def decode(path: str) -> Json:
    """Seconds to decode all of a file's streams, the best of 20, with each library."""
    import numpy as np

    from glb import Glb
    from meshopt_gltf.native.library import PATH

    glb = Glb.read(Path(path))
    streams = [e for view in glb.doc["bufferViews"] for e in view.get("extensions", {}).values()]
    source = np.frombuffer(glb.blob, np.uint8)
    out = np.ones(max(s["count"] * s["byteStride"] for s in streams), np.uint8)
    calls = {"ATTRIBUTES": "VertexBuffer", "TRIANGLES": "IndexBuffer", "INDICES": "IndexSequence"}
    filters = {"OCTAHEDRAL": "FilterOct", "QUATERNION": "FilterQuat", "EXPONENTIAL": "FilterExp"}

    def run(library: ctypes.CDLL) -> float:
        start = time.perf_counter()
        for s in streams:
            target = (
                ctypes.c_void_p(out.ctypes.data),
                *map(ctypes.c_size_t, (s["count"], s["byteStride"])),
            )
            data = ctypes.c_void_p(source[s.get("byteOffset", 0) :].ctypes.data)
            assert not getattr(library, f"meshopt_decode{calls[s['mode']]}")(
                *target, data, ctypes.c_size_t(s["byteLength"])
            )
            if name := filters.get(s.get("filter")):
                getattr(library, f"meshopt_decode{name}")(*target)
        return time.perf_counter() - start

    libraries = {"ours": ctypes.CDLL(str(PATH)), "bundled": bundled_meshoptimizer()}
    rounds = [{name: run(library) for name, library in libraries.items()} for _ in range(20)]
    return {name: min(each[name] for each in rounds) for name in libraries}


def build_cache(source: str, target: str, level: str, threads: str) -> Json:
    from meshopt_gltf import pgeo
    from meshopt_gltf.common.errors import Report
    from meshopt_gltf.common.jobs import run_to_end
    from meshopt_gltf.common.options import CacheOptions
    from meshopt_gltf.common.requests import CacheRequest
    from meshopt_gltf.pipeline.build_cache import cache_file

    Path(target).unlink(missing_ok=True)  # or it would be reused
    request = CacheRequest(
        Path(source), Path(target), caching=CacheOptions(int(level), int(threads))
    )
    result = timed(lambda: run_to_end(cache_file(request, Report())))
    opened = pgeo.Cache(Path(target))
    result |= {"triangles": sum(mesh.triangles for mesh in opened.meshes), "bytes": opened.size}
    return result | {"read": timed(lambda: opened.load(0))["wall"]}


def open_proxy(cache: str) -> Json:
    bpy = empty_blender()
    return in_blender(
        bpy, bpy.ops.import_scene.paged_geometry, filepath=cache, triangle_budget=1_000_000
    )


def open_at_budget(source: str, budget: str) -> Json:
    """Open a cache, or a glTF whose cache is there, then refine for a camera at its corner."""
    from meshopt_gltf.blender.data.cached_meshes import triangle_count

    def bytes_read() -> int:
        return int(Path("/proc/self/io").read_text().split()[1])

    bpy, before = empty_blender(), bytes_read()
    name = "paged_geometry" if source.endswith(".pgeo") else "meshopt_gltf"
    importer = getattr(bpy.ops.import_scene, name)
    result = in_blender(bpy, importer, filepath=source, triangle_budget=int(budget))
    result |= {
        "read": bytes_read() - before,
        "triangles": sum(map(triangle_count, bpy.data.meshes)),
    }
    bpy.ops.object.camera_add(**CORNER_CAMERA)
    bpy.context.scene.camera = bpy.context.object
    result["refine"] = in_blender(bpy, bpy.ops.object.paged_geometry_refine, target="CAMERA")[
        "wall"
    ]
    return result | {"refined": sum(map(triangle_count, bpy.data.meshes))}


def finish(result: Json) -> None:
    print("\n" + json.dumps(result), flush=True)
    os._exit(0)  # bpy can crash or hang while the interpreter shuts down


if __name__ == "__main__":
    finish(globals()[sys.argv[1]](*sys.argv[2:]))
