"""Meshes that are built in sections, and sites that are joined in several rounds, stay whole."""

import numpy as np
import pytest

from benchmarks.hard_scenes import parts, sheet_frames
from glb import Glb
from meshopt_gltf.common.errors import Report
from meshopt_gltf.common.jobs import run_to_end
from meshopt_gltf.common.options import CacheOptions
from meshopt_gltf.formats import gltf
from meshopt_gltf.lod import build, select
from meshopt_gltf.lod.build import Goal
from meshopt_gltf.lod.graph import levels_of
from meshopt_gltf.pipeline.build_cache import cache_scene
from shapes import Random, grid, torus
from support import contents, convert, one_mesh, open_edges, ring
from views import HERE

pytestmark = pytest.mark.usefixtures("small_tasks")


def cracks(cache, meshes, budget):
    placed = [select.Placed(cache.graphs[mesh], HERE) for mesh in meshes]
    loaded = [*map(cache.load, meshes, select.for_budget(placed, budget))]
    corners = [g.attributes["position"].values()[g.corners] for g in loaded]
    assert 0.5 * budget < sum(map(len, corners)) // 3 <= budget
    positions = np.concatenate(corners)
    return open_edges(positions, np.arange(len(positions)).reshape(-1, 3))


def test_no_cut_of_a_mesh_in_sections_has_a_crack(tmp_path, tasks):
    source = ring(50_000).write(tmp_path / "ring.glb")
    cache = convert(source, threads=1)
    assert [task.goal for task in tasks].count(Goal.SECTION) > 24
    assert contents(cache.load(0)) == contents(next(iter(gltf.read(source).users())).load())
    assert not any(cracks(cache, [0], budget) for budget in (300, 1000, 4000, 12_000, 40_000))
    assert (
        convert(source, tmp_path / "b.pgeo", threads=3).path.read_bytes() == cache.path.read_bytes()
    )


def test_no_cut_of_a_site_of_such_meshes_has_a_crack(write_site):
    cache = convert(write_site(64_000))
    assert not any(cracks(cache, range(16), budget) for budget in (500, 2000, 8000, 30_000))


def test_a_sheet_with_two_sides_stays_closed_between_sections(tmp_path):
    """Each section of it is closed by itself, so its open edges do not tell where it was cut."""
    uv, faces = grid(60)
    positions = np.column_stack([uv, 0.1 * np.sin(9 * uv).prod(axis=1)])
    cache = convert(
        one_mesh({"POSITION": positions}, [*faces, *faces[:, ::-1]]).write(tmp_path / "a.glb")
    )
    geometry = cache.load(0, select.for_budget([select.Placed(cache.graphs[0], HERE)], 4000)[0])
    corners = geometry.attributes["position"].values()[geometry.triangles()]
    middles = ((corners + np.roll(corners, 1, axis=1)) / 2).reshape(-1, 3)
    edges, faces_at_each = np.unique(middles, axis=0, return_counts=True)
    assert np.abs(edges[faces_at_each < 4][:, [0, 2]] - 0.5).max(axis=1).min() > 0.45


def test_a_tangle_that_no_section_can_simplify_still_ends(tmp_path):
    tangle = one_mesh({"POSITION": Random(0).rand(71**2, 3)}, grid(70)[1])
    assert levels_of(convert(tangle.write(tmp_path / "a.glb")).graphs)[-1].triangles < 1000


def test_a_deforming_mesh_in_sections_stays_whole(tmp_path):
    glb = Glb()
    glb.node("Face", mesh=glb.mesh("Face", *torus(Random(0), 20_000, 3), targets=[{"POSITION": 1}]))
    graph = convert(glb.write(tmp_path / "a.glb")).graphs[0]
    assert len(graph.groups) > 4 and graph.roots().all()


def test_meshes_that_all_share_one_border_stay_joined_and_are_not_cut_into_slivers(tmp_path):
    cache = convert(sheet_frames(60, gap=0).write(tmp_path / "frames.glb"))
    assert all(np.bincount(graph.runs["group"]).max() == 1 for graph in cache.graphs)
    placed = [select.Placed(graph, HERE) for graph in cache.graphs]
    for budget in (2000, 6000):
        rims = set()
        for geometry in map(cache.load, range(60), select.for_budget(placed, budget)):
            points = geometry.attributes["position"].values()
            is_on_rim = np.isin(np.abs(points[:, :2]), (0, 1)).any(axis=1)
            rims.add(frozenset(map(bytes, points[is_on_rim])))
        assert len(rims) == 1


def test_a_mesh_with_wide_rows_has_smaller_tasks(tmp_path, tasks, monkeypatch):
    monkeypatch.setattr(build, "TASK_TRIANGLES", 16_384)
    arrays, faces = torus(Random(0), 16_000, 3)
    extras = {f"_EXTRA{n}": arrays["NORMAL"] for n in range(9)}
    cache = convert(one_mesh(arrays | extras, faces).write(tmp_path / "wide.glb"))
    assert max(task.runs.wedges.nbytes for task in tasks) < 16_384 * 40
    assert not cracks(cache, [0], 3000)


def test_closed_meshes_are_loaded_once_and_built_before_the_last_is_read(tmp_path, tasks):
    parts(glb := Glb(), Random(0), 1000)
    scene, tasks_at_each_load = gltf.read(glb.write(tmp_path / "parts.glb")), []
    for mesh in scene.users():
        mesh.load = lambda load=mesh.load: tasks_at_each_load.append(len(tasks)) or load()
    run_to_end(cache_scene(scene, tmp_path / "a.pgeo", CacheOptions(threads=1), Report()))
    assert len(tasks_at_each_load) == 1000 and tasks_at_each_load[-1] > 0
