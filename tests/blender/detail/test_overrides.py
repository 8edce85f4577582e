"""The stack of overrides: whatever happens in between, the scene ends as it began."""

import dataclasses
import random
import sys
import time

import bpy
import numpy as np
import pytest
from mathutils import Matrix

import crowds
import looking
import twins
from meshopt_gltf.blender.data import mesh_writer, stand_ins
from meshopt_gltf.blender.data.gltf.image_origins import sized_images
from meshopt_gltf.blender.detail import overrides, timer
from meshopt_gltf.blender.detail.overrides import Purpose
from meshopt_gltf.blender.detail.plan import InstanceLevels, Plan
from meshopt_gltf.blender.detail.purposes import follower
from meshopt_gltf.blender.proxy import cached
from meshopt_gltf.common.errors import Report
from meshopt_gltf.lod import select
from meshopt_gltf.lod.buckets import FINEST
from support import SOURCE_TRIANGLES, ring
from textured_site import write_site
from views import HERE, look_at, perspective

PURPOSES = [Purpose.VIEWPORT, Purpose.PAINT, Purpose.RENDER, Purpose.EXPORT, Purpose.JOB]


@pytest.fixture
def shot(load, tmp_path):
    """A saved file with a local proxy and its twin, a linked one, instances, and reduced images."""
    load(ring(3000, seed=1).write(tmp_path / "asset.glb"), triangle_budget=200)
    bpy.context.object.name = "Asset"
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "library.blend"))
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.link(directory=str(tmp_path / "library.blend/Object"), filename="Asset")
    load(ring(4000).write(tmp_path / "ring.glb"), triangle_budget=300)
    bpy.ops.object.duplicate(linked=True)
    assets = bpy.data.collections.new("Assets")
    assets.objects.link(bpy.data.objects["Asset"])
    assets.objects.link(bpy.context.object)
    empty = twins.add("Empty")
    empty.instance_type, empty.instance_collection = "COLLECTION", assets
    nodes = twins.Nodes(crowds.points())
    nodes.finish(crowds.on_points(nodes, nodes.node("CollectionInfo", assets)))
    load(write_site(tmp_path), triangle_budget=100, texture_budget=1)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.revert_mainfile()
    bpy.ops.ed.undo_push(message="Start")


def state():
    def of(obj):
        if not (mesh := obj.data):
            return obj.instance_collection.name
        return mesh.name_full, looking.positions(mesh).tobytes(), obj.modifiers.keys()

    return (
        looking.datablocks(),
        {obj.name: of(obj) for obj in bpy.data.objects},
        {image.name: image.packed_file.data for image in bpy.data.images},
    )


def random_plan(rng, purpose):
    def cut(mesh):
        return select.for_budget([select.Placed(mesh.graph, HERE)], rng.choice([600, 1500, 9999]))

    objects = [obj for obj in bpy.data.objects if not stand_ins.is_ours(obj)]
    meshes, images = cached.find(objects, Report()), sized_images(bpy.data.images)
    plan = Plan(
        {mesh: cut(mesh)[0] for mesh in meshes if rng.random() < 0.7},
        {sized.image: rng.randrange(2) for sized in images if rng.random() < 0.5},
    )
    is_sorted = purpose in (Purpose.VIEWPORT, Purpose.RENDER)
    for mesh in [mesh for mesh in plan.cuts if is_sorted and rng.random() < 0.7]:
        bucket = dataclasses.replace(mesh, objects=[])
        plan.cuts[bucket], plan.levels[bucket] = cut(mesh)[0], rng.choice([2, 5])
    for name, count in (("Empty", 1), ("Host", len(crowds.PLACES))) if plan.levels else ():
        if min(levels := rng.choices([2, 5, FINEST], k=count)) < FINEST:
            instances = InstanceLevels(np.arange(count), np.array(levels))
            plan.instancers[bpy.data.objects[name]] = instances
    return plan


def push(rng, monkeypatch):
    plan = random_plan(rng, purpose := rng.choice(PURPOSES))
    overrides.push(purpose, plan, Report())
    if purpose is not Purpose.VIEWPORT:
        for mesh, cut in plan.cuts.items():
            assert all(looking.count(o) == mesh.graph.triangle_count(cut) for o in mesh.objects)
    assert all(image.size[0] == 512 >> level for image, level in plan.images.items())


def cancel_half_way(rng, monkeypatch):
    steps = overrides.push_in_steps(
        purpose := rng.choice(PURPOSES), random_plan(rng, purpose), Report()
    )
    for _ in range(rng.randrange(8)):
        next(steps, None)
    steps.close()


def fail_half_way(rng, monkeypatch):
    outcomes, fill = iter([True] * rng.randrange(2)), mesh_writer.fill

    def failing(*arguments):
        if not next(outcomes, False):
            raise MemoryError
        fill(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(mesh_writer, "fill", failing)
        try:
            overrides.push(purpose := rng.choice(PURPOSES), random_plan(rng, purpose), Report())
        except MemoryError:
            assert not overrides.has(purpose)


def pop(rng, monkeypatch):
    overrides.pop(rng.choice(PURPOSES))


def save(rng, monkeypatch):
    bpy.ops.wm.save_mainfile()


def undo_and_redo(rng, monkeypatch):
    bpy.ops.ed.undo_push(message="With whatever is showing")
    bpy.ops.ed.undo()
    if rng.random() < 0.5:
        bpy.ops.ed.redo()


def reload(rng, monkeypatch):
    bpy.ops.wm.revert_mainfile()
    bpy.ops.ed.undo_push(message="Start")


def test_the_scene_always_ends_as_it_began(shot, rounds, monkeypatch):
    steps = [push, push, push, cancel_half_way, fail_half_way, pop, save, undo_and_redo, reload]
    before = state()
    for seed in range(rounds(12)):
        rng = random.Random(seed)
        for step in rng.choices(steps, k=10):
            step(rng, monkeypatch)
        for purpose in rng.sample(PURPOSES, len(PURPOSES)):
            overrides.pop(purpose)
        assert state() == before, f"seed {seed}"
        reload(rng, monkeypatch)
        assert state() == before, f"the file that seed {seed} saved"


def test_going_back_needs_no_cache(shot, tmp_path):
    before = state()
    for purpose in PURPOSES:
        overrides.push(purpose, random_plan(random.Random(purpose.value), purpose), Report())
    assert state() != before
    for cache in tmp_path.glob("*.pgeo"):
        cache.unlink()
    for purpose in reversed(PURPOSES):
        overrides.pop(purpose)
    assert state() == before


def test_a_render_leaves_the_proxy_untouched(proxy, tmp_path):
    mesh, size, seen = proxy.data, looking.count(proxy), []
    bpy.context.scene.paged_geometry.render_detail = "FULL"
    handlers = bpy.app.handlers.render_post
    handlers.append(record := lambda *_: seen.append((len(mesh.polygons), looking.count(proxy))))
    looking.render(tmp_path / "out.png", 8)
    handlers.remove(record)
    assert seen == [(size, SOURCE_TRIANGLES)]


def test_the_timer_brings_detail_to_the_viewport(proxy, monkeypatch):
    """In the background no viewport has been drawn, so the test supplies its view."""
    monkeypatch.setattr(follower, "REST", 0)
    bpy.context.scene.paged_geometry.pixel_error = 0.01
    view = look_at(np.array((0, -2.5, 1)), np.zeros(3)), perspective(1)
    monkeypatch.setattr(timer, "_regions", lambda _: [(*(Matrix(m.tolist()) for m in view), 300)])
    size = looking.count(proxy)

    def settle():
        timer.tick()
        while not follower.is_settled():
            time.sleep(timer.tick())
        return follower.added_triangles()

    assert settle() == SOURCE_TRIANGLES - size
    with overrides.pushed(Purpose.JOB, Plan(), Report()):
        follower.clear()
        assert (timer.tick(), follower.added_triangles()) == (follower.IDLE, 0)
    assert settle() == SOURCE_TRIANGLES - size


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Mesa's software OpenGL")
def test_eevee_renders_the_full_detail(proxy, load, tmp_path):
    def silhouette():
        bpy.ops.render.render(write_still=True)
        return looking.pixels(bpy.data.images.load(scene.render.filepath))[..., 3]

    bpy.ops.object.paged_geometry_budget(triangle_budget=60)
    scene, size = looking.prepare_render(tmp_path / "out.png", 64), looking.count(proxy)
    scene.render.engine = "BLENDER_EEVEE" + "_NEXT" * (bpy.app.version < (5, 0))
    scene.eevee.taa_render_samples = 1
    refined = silhouette()
    assert looking.count(proxy) == size
    scene.paged_geometry.render_detail = "VIEWPORT"
    coarse = silhouette()
    bpy.data.objects.remove(proxy)
    load(tmp_path / "shot/ring.glb")
    real = silhouette()
    assert np.sum(refined != real) <= 2 < 10 < np.sum(coarse != real)
