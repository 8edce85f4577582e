"""A swap happens whole or not at all, in every mesh of a plan."""

import itertools
import threading
from dataclasses import replace

import bpy
import numpy as np
import pytest

import looking
from exporting import awkward_object, export, reopen
from looking import count
from meshopt_gltf.blender.data import attributes, mesh_writer
from meshopt_gltf.blender.proxy import links, stamps, swaps
from meshopt_gltf.pgeo import Cache
from support import convert, ring

operators = bpy.ops.object


def contents():
    def of(mesh):
        numeric = (a for a in mesh.attributes if a.data_type != "STRING")
        arrays = {a.name: attributes.read(a) for a in numeric if a.name != "custom_normal"}
        link = mesh.paged_geometry
        return (
            {name: values.tobytes() for name, values in arrays.items() if values.any()},
            looking.faces(mesh),
            mesh.has_custom_normals,
            mesh_writer.active_attributes(mesh),
            list(mesh.materials),
            (link.path, link.digest, link.proxy, link.shown, link.reduced, link.show_levels),
        )

    return {mesh: of(mesh) for mesh in bpy.data.meshes}


@pytest.fixture
def fail(monkeypatch):
    """Make a function run out of memory at its nth call."""

    def fail(module, name, nth):
        calls, real = itertools.count(1), getattr(module, name)

        def failing(*arguments):
            if next(calls) == nth:
                raise MemoryError
            return real(*arguments)

        monkeypatch.setattr(module, name, failing)

    return fail


@pytest.fixture
def pair(path):
    awkward_object(custom_normals=True), awkward_object(20)
    export(path)
    reopen(path)


@pytest.mark.parametrize(
    "step",
    [(mesh_writer, "fill", 1), (mesh_writer, "_write", 3), (stamps, "renew", 2)],
    ids=lambda step: step[1],
)
@pytest.mark.parametrize("action", ["budget", "levels"])
def test_a_failure_changes_no_mesh(pair, fail, step, action):
    before, normals = contents(), looking.normals(bpy.data.meshes[0])
    fail(*step)
    options = {"triangle_budget": 300} if action == "budget" else {}
    with pytest.raises(RuntimeError, match="not enough memory"):
        getattr(operators, f"paged_geometry_{action}")(**options)
    assert contents() == before
    np.testing.assert_allclose(looking.normals(bpy.data.meshes[0]), normals, atol=5e-3)
    operators.paged_geometry_budget(triangle_budget=300)
    assert sum(map(count, bpy.data.objects)) <= 300


def test_threads_load_the_same_meshes(pair, monkeypatch):
    found = []
    for least in (10**9, 0):
        monkeypatch.setattr(swaps, "_WORTH_A_THREAD", least)
        for budget in (300, 0):
            operators.paged_geometry_budget(triangle_budget=budget)
            found.append(contents())
    assert found[:2] == found[2:]


def test_a_failure_on_a_thread_changes_no_mesh(pair, fail, monkeypatch):
    before, threads = contents(), threading.active_count()
    monkeypatch.setattr(swaps, "_WORTH_A_THREAD", 0)
    fail(Cache, "load", 2)
    with pytest.raises(RuntimeError, match="not enough memory"):
        operators.paged_geometry_budget(triangle_budget=300)
    assert (contents(), threading.active_count()) == (before, threads)


def test_a_failure_keeps_the_edits_that_were_to_be_discarded(proxy, fail):
    proxy.vertex_groups.new(name="Soft").add([3], 0.5, "ADD")
    proxy.shape_key_add()
    proxy.shape_key_add(name="Dent").data[3].co = (9, 9, 9)
    proxy.data.vertices[0].keyframe_insert("co")
    before = contents()
    fail(stamps, "renew", 1)
    with pytest.raises(RuntimeError, match="not enough memory"):
        operators.paged_geometry_full_detail(overwrite_edits=True)
    assert contents() == before
    assert proxy.vertex_groups["Soft"].weight(3) == 0.5
    assert proxy.data.shape_keys.key_blocks["Dent"].data[3].co[:] == (9, 9, 9)
    assert proxy.data.animation_data.action


def test_a_failed_relink_changes_nothing(proxy, fail, tmp_path):
    glb = ring(2000)
    glb.doc["materials"][0]["name"] = "Green"
    rebuilt = convert(glb.write(tmp_path / "rebuilt.glb"))
    before = contents(), looking.datablocks()
    fail(links, "attach", 1)
    with pytest.raises(RuntimeError, match="not enough memory"):
        operators.paged_geometry_relink(filepath=str(rebuilt.path))
    assert (contents(), looking.datablocks()) == before


def emptied(geometry):
    columns = {n: replace(a, stored=a.stored[:0]) for n, a in geometry.attributes.items()}
    return replace(
        geometry,
        attributes=columns,
        corners=geometry.corners[:0],
        loose_edges=geometry.loose_edges[:0],
    )


@pytest.mark.parametrize("source", ["blender", "gltf"])
def test_a_cut_may_be_empty(path, monkeypatch, fail, source):
    if source == "blender":
        awkward_object(custom_normals=True)
        export(path)
    else:
        convert(ring(2000).write(path.with_suffix(".glb")))
    reopen(path)
    mesh, load = bpy.data.meshes[0], Cache.load
    full = count(bpy.context.object), mesh.uv_layers.keys(), mesh_writer.active_attributes(mesh)

    def load_nothing(cache, number, cut, *more):
        geometry = load(cache, number, cut, *more)
        return geometry if cut.all() else emptied(geometry)

    monkeypatch.setattr(Cache, "load", load_nothing)
    operators.paged_geometry_budget(triangle_budget=100)
    assert (len(mesh.vertices), mesh.uv_layers.keys()) == (0, full[1])
    bpy.ops.wm.save_as_mainfile(filepath=str(path.with_suffix(".blend")))
    bpy.ops.wm.revert_mainfile()
    fail(mesh_writer, "fill", 1)
    with pytest.raises(RuntimeError, match="not enough memory"):
        operators.paged_geometry_budget(triangle_budget=0)
    operators.paged_geometry_budget(triangle_budget=0)
    obj = bpy.data.objects[0]
    assert (count(obj), obj.data.uv_layers.keys(), mesh_writer.active_attributes(obj.data)) == full


def test_a_stamp_is_the_same_without_copies(pair, monkeypatch):
    found = []
    for least in (10**9, 1):
        monkeypatch.setattr(attributes, "_WORTH_PEEKING", least)
        found.append([stamps.checksums(mesh) for mesh in bpy.data.meshes])
    assert found[0] == found[1]
