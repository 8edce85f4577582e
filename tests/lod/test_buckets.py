"""Sorting the copies of a mesh into buckets."""

import numpy as np

from meshopt_gltf.lod import buckets, select
from shapes import Random
from views import look_at, perspective


def scatter(rng, count):
    matrices = np.tile(np.eye(4), (count, 1, 1))
    matrices[:, :3, :3] *= rng.uniform(0.3, 3, (count, 1, 1))
    matrices[:, :2, 3] = rng.normal(size=(count, 2)) * 10 ** rng.uniform(0, 3.5, (count, 1))
    return matrices


def test_every_copy_gets_what_it_needs_and_little_more(cache, rounds):
    graph = cache.graphs[0]
    for seed in range(rounds(4)):
        rng = Random(seed)
        view = select.View(look_at(rng.uniform(-5, 5, 3), np.zeros(3)), perspective(1), 500)
        placed, units = select.Placed(graph, scatter(rng, 300)), np.arange(-1, 299)
        threshold, floors = buckets.Threshold(1, 1), [graph.roots()]
        found = buckets.sort_copies([placed], [units], view.pixels, threshold, floors).buckets
        assert sum(len(bucket.placed.matrices) for bucket in found) == 300
        assert (found[-1].placed.matrices[0] == placed.matrices[0]).all()  # which is in no unit

        needed = drawn = 0
        for bucket in found:
            alone = [select.Placed(graph, matrix[None]) for matrix in bucket.placed.matrices]
            cuts = select.choose(alone, view.pixels, 1)
            assert graph.is_cut(bucket.cut) and not (np.any(cuts, axis=0) & ~bucket.cut).any()
            needed += select.drawn_triangles(alone, cuts)
            drawn += graph.triangle_count(bucket.cut) * len(alone)
        held = [graph.triangle_count(bucket.cut) for bucket in found]
        assert drawn < 2.5 * needed and sum(held) < 2.5 * graph.triangle_count(graph.everything())


def test_the_copies_of_one_unit_stay_together(cache):
    graph, view = (
        cache.graphs[0],
        select.View(look_at(np.ones(3), np.zeros(3)), perspective(1), 500),
    )
    matrices = np.tile(np.eye(4), (3, 1, 1))
    matrices[1:, :3, 3] = -500
    sorting = buckets.sort_copies(
        [select.Placed(graph, matrices)],
        [np.array([0, 0, 1])],
        view.pixels,
        buckets.Threshold(1, 1),
        [graph.roots()],
    )
    assert [len(bucket.placed.matrices) for bucket in sorting.buckets] == [1, 2]
