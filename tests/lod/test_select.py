"""Choosing a cut."""

import numpy as np

from meshopt_gltf.lod import select
from meshopt_gltf.lod.graph import GROUP, RUN, Graph
from shapes import Random, torus
from support import convert, one_mesh
from views import HERE, look_at, perspective


def test_a_budget_is_nearly_spent_and_never_exceeded(cache, tmp_path, rounds):
    small = convert(one_mesh(*torus(Random(1), 3000, 3)).write(tmp_path / "small.glb"))
    scenes = [
        [select.Placed(cache.graphs[0], HERE)],
        [select.Placed(small.graphs[0], HERE)],
        [
            select.Placed(cache.graphs[0], HERE),
            select.Placed(small.graphs[0], np.tile(HERE, (50, 1, 1))),
        ],
    ]
    rng = Random(0)
    for placed in scenes:
        least, most = (
            select.drawn_triangles(placed, select.for_budget(placed, n)) for n in (0, 2**60)
        )
        assert least == 0
        smallest = 25 * sum(len(mesh.matrices) for mesh in placed)
        for budget in np.exp(rng.uniform(np.log(smallest), np.log(most), rounds(100))).round():
            cuts = select.for_budget(placed, budget)
            assert all(mesh.graph.is_cut(chosen) for mesh, chosen in zip(placed, cuts, strict=True))
            assert 0.7 * budget <= select.drawn_triangles(placed, cuts) <= budget


def test_the_budget_goes_where_the_error_is(cache):
    graph = cache.graphs[0]
    placed = [select.Placed(graph, HERE), select.Placed(graph, np.diag([30.0, 30, 30, 1])[None])]
    small, large = map(graph.triangle_count, select.for_budget(placed, 40_000))
    assert large > 10 * small


def test_detail_goes_where_the_camera_looks(cache):
    graph = cache.graphs[0]

    def drawn(eye, target):
        view = select.View(look_at(np.array(eye), np.array(target)), perspective(0.6), 1000)
        return graph.triangle_count(select.choose([select.Placed(graph, HERE)], view.pixels, 1)[0])

    assert drawn((0, -4, 0), (0, 0, 0)) > 4 * drawn((0, -40, 0), (0, 0, 0))
    assert drawn((0, -8, 0), (0, 0, 0)) > 4 * drawn((0, -8, 0), (0, -9, 0))


def test_ruling_out_blocks_loses_no_detail(cache, monkeypatch, rounds):
    graph, rng = cache.graphs[0], Random(0)
    for _ in range(rounds(50)):
        sheared = HERE + np.pad(rng.uniform(-1, 1, (2, 3, 4)), ((0, 0), (0, 1), (0, 0)))
        placed = [select.Placed(graph, HERE), select.Placed(graph, sheared)]
        eye, target = rng.uniform(-6, 6, (2, 3))
        view = select.View(look_at(eye, target), perspective(0.6), 1000)
        for urgency, threshold in ((view.pixels, 2), (select.near_point(eye / 3, 0.1), 0)):
            found = []
            for block in (1, 4):
                monkeypatch.setattr(select, "_BLOCK", block)
                found.append(np.concatenate(select.choose(placed, urgency, threshold)))
            assert np.array_equal(*found)


def test_there_may_be_no_groups_to_choose_from(decoder):
    bare = Graph(np.empty(0, GROUP), np.empty(0, RUN))
    for graphs in ([], [bare, bare]):
        placed = [select.Placed(graph, HERE) for graph in graphs]
        cuts = select.for_budget(placed, 100)
        refined = select.choose(placed, select.near_point((0, 0, 0), 1), 0, floor=cuts)
        for found in (cuts, refined, select.without_cracks(graphs, cuts)):
            assert [cut.tolist() for cut in found] == [[]] * len(graphs)
        assert select.drawn_triangles(placed, cuts) == 0


def test_copies_get_all_that_any_of_them_needs(cache, rounds):
    view = select.View(look_at(np.array([0, -9.0, 0]), np.zeros(3)), perspective(0.6), 300)
    for seed in range(rounds(3)):
        matrices = np.tile(HERE, (12, 1, 1))
        matrices[:, :3] += Random(seed).normal(size=(12, 3, 4)) * (0.2, 0.2, 0.2, 3)
        (together,) = select.choose([select.Placed(cache.graphs[0], matrices)], view.pixels, 2)
        each = select.choose(
            [select.Placed(cache.graphs[0], m[None]) for m in matrices], view.pixels, 2
        )
        assert (together == np.any(each, axis=0)).all()
