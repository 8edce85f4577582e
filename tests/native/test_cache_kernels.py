"""The kernels that choose and weld a cut, against worked examples and against their twins."""

import numpy as np

from meshopt_gltf.common.arrays import row_bytes
from meshopt_gltf.native import cache_kernels
from shapes import Random


def both_ways(monkeypatch, work, *arguments):
    for portable in "01":
        monkeypatch.setenv("MESHOPT_GLTF_PORTABLE", portable)
        yield work(*arguments)


def test_welding_drops_what_collapses_and_keeps_what_repeats(decoder):
    keys = row_bytes(np.int32([9, 5, 6, 5, 7, 8]))
    welded = cache_kernels.weld(keys, np.int32([[3, 2, 4], [1, 3, 5], [4, 2, 1]]))
    assert welded.vertex_rows.tolist() == [1, 2, 4, 4, 2, 1]
    assert welded.corners.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert welded.corner_rows.tolist() == [[3, 2, 4], [4, 2, 1]]
    assert welded.kept.tolist() == [True, False, True]


def test_welding_has_a_twin(monkeypatch, rounds):
    for rng in map(Random, range(rounds(100))):
        keys = row_bytes(rng.randint(0, 3, (rng.randint(1, 40), rng.randint(1, 4))).astype("i4"))
        triangles = rng.randint(0, len(keys), (rng.randint(0, 200), 3)).astype("i4")
        native, portable = both_ways(monkeypatch, cache_kernels.weld, keys, triangles)
        assert all(map(np.array_equal, native, portable))


def test_a_node_that_does_not_fit_leaves_the_budget_to_later_ones(decoder):
    priorities, costs = (
        np.array([9, -np.inf, 5, 1, np.inf, -np.inf]),
        np.array([1.0, 8, 2, 1, 3, 0]),
    )
    links = np.int32([[1, 0], [4, 1], [4, 2], [2, 3], [3, 5]])

    def opened(budget):
        return np.flatnonzero(cache_kernels.open_nodes(priorities, costs, links, budget)).tolist()

    assert [opened(0), opened(6), opened(12), opened(99)] == [
        [4],
        [2, 3, 4],
        [0, 1, 4],
        [0, 1, 2, 3, 4],
    ]


def test_a_cycle_is_found(decoder):
    links = np.int32([[1, 0], [2, 1], [1, 2]])
    assert cache_kernels.open_nodes(np.ones(3), np.ones(3), links, 9) is None


def test_opening_has_a_twin(monkeypatch, rounds):
    for rng in map(Random, range(rounds(200))):
        count = rng.randint(1, 60)
        pairs = np.sort(rng.randint(0, count, (rng.randint(0, 100), 2)))
        links = rng.permutation(count).astype("i4")[pairs[pairs[:, 0] < pairs[:, 1]]]
        priorities = rng.choice([-np.inf] * 9 + [0, 1, 2, 3] * 5 + [np.inf], count)
        given = priorities, rng.randint(0, 9, count).astype(float), links, rng.randint(0, 4 * count)
        assert np.array_equal(*both_ways(monkeypatch, cache_kernels.open_nodes, *given))
