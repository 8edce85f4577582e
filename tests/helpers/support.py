"""Helpers that need no Blender."""

import ctypes
import json
import sys
from pathlib import Path

import numpy as np

from glb import Glb
from meshopt_gltf.common.errors import Report
from meshopt_gltf.common.jobs import run_to_end
from meshopt_gltf.common.options import CacheOptions, ReadOptions
from meshopt_gltf.common.requests import CacheRequest
from meshopt_gltf.pipeline.build_cache import cache_file
from shapes import Random, torus

ROOT = Path(__file__).resolve().parents[2]
ASSETS = ROOT / "assets"
TRUTH = json.loads((ASSETS / "truth.json").read_text())
SOURCE_TRIANGLES = 39_762  # of ring()
TRIANGLE = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0)], "f4")
QUAD = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], "f4")


def reported(capfd):
    """What was printed since the last look. Blender prints through C's buffered stdout."""
    ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
    return "".join(capfd.readouterr())


def z_up(vectors):
    return np.asarray(vectors, float)[..., [0, 2, 1]] * (1, -1, 1)


def one_mesh(arrays=None, indices=None, **fields):
    glb = Glb()
    glb.node(
        "Thing", mesh=glb.mesh("Thing", {"POSITION": TRIANGLE} | (arrays or {}), indices, **fields)
    )
    return glb


def ring(triangles=40_000, seed=0):
    """A closed surface with UV seams, whose two halves have different materials."""
    glb, (arrays, faces) = Glb(), torus(Random(seed), triangles, 4)
    shared = glb.attributes(arrays)
    halves = np.array_split(faces.reshape(-1, 6), 2)
    materials = [glb.material("Red", (1, 0, 0)), glb.material("Blue", (0, 0, 1))]
    primitives = [
        glb.primitive(shared, h, material=m) for h, m in zip(halves, materials, strict=True)
    ]
    glb.node("Ring", mesh=glb.add("meshes", {"name": "Ring", "primitives": primitives}))
    return glb


def convert(source, target=None, **options):
    target = target or source.with_suffix(".pgeo")
    return run_to_end(
        cache_file(CacheRequest(source, target, ReadOptions(), CacheOptions(**options)), Report())
    )


def open_edges(positions, triangles):
    """How many directed edges lack a twin, with vertices identified by position."""
    place = (
        np.unique(positions + 0.0, axis=0, return_inverse=True)[1]
        .ravel()[triangles]
        .astype(np.int64)
    )
    start, end = place.ravel(), np.roll(place, -1, axis=1).ravel()
    return int((np.sort(start << 32 | end) != np.sort(end << 32 | start)).sum())


def contents(geometry):
    attributes = {
        name: (a.kind, a.domain, a.values().tobytes()) for name, a in geometry.attributes.items()
    }
    return geometry.corners.tobytes(), geometry.loose_edges.tobytes(), attributes


def textured(uri):
    """A triangle whose material shows the image file of this name."""
    glb = Glb()
    texture = glb.add("textures", {"source": glb.add("images", {"uri": uri})})
    material = glb.material("Wall", base={"index": texture})
    arrays = {"POSITION": TRIANGLE, "TEXCOORD_0": TRIANGLE[:, :2]}
    glb.node("Wall", mesh=glb.mesh("Wall", arrays, material=material))
    return glb
