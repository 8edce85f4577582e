"""What is all outline renders as from a full import, even in a frame that is heavy."""

import bpy
import numpy as np
import pytest

import staging
import twins
from benchmarks import hard_scenes
from glb import Glb
from meshopt_gltf.lod import sight
from shapes import Random
from support import convert


def leaves(glb):
    hard_scenes.foliage(glb, Random(0), 20_000)


def sparse_leaves(glb):
    corners = Random(0).uniform(-0.7, 0.7, (10_000, 1, 3)) + Random(1).randn(10_000, 3, 3) / 200
    faces = np.arange(30_000).reshape(-1, 3)
    glb.node("leaves", mesh=glb.mesh("leaves", {"POSITION": corners.reshape(-1, 3)}, faces))


def small_parts(glb):
    hard_scenes.parts(glb, Random(0), 144)
    for number, node in enumerate(glb.doc["nodes"]):
        node["translation"] = [number % 12 / 12 - 0.5, 0, number // 12 / 12 - 0.5]
        node["scale"] = [0.015] * 3


@pytest.mark.parametrize("build", [leaves, sparse_leaves, small_parts])
def test_a_heavy_frame_is_that_of_a_full_import(blender, tmp_path, monkeypatch, build):
    monkeypatch.setattr(sight, "_CHEAP", 0)
    monkeypatch.setattr(sight, "_PLAIN_SIDE", 1)  # for the leniency of 1080p
    build(glb := Glb())
    cache = convert(glb.write(tmp_path / "model.glb")).path

    def shoot(budget):
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.ops.import_scene.paged_geometry(filepath=str(cache), triangle_budget=budget)
        render = staging.prepare(200).render
        render.film_transparent, render.filepath = True, str(tmp_path / "picture.png")
        staging.lamp("SUN", (1, 1, 3), to=(0, 0, 0))
        staging.camera((0, 0, 3.5))
        return twins.photograph()

    assert twins.wrong(shoot(0), shoot(500)) < 0.01
