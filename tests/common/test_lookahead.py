"""Work runs a bounded distance ahead, and none is left running."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from meshopt_gltf.common.lookahead import map_ahead


@pytest.fixture(params=["map", "pool"])
def mapper(request):
    with ThreadPoolExecutor(2) as pool:
        yield map if request.param == "map" else pool.map


def test_results_come_in_order(mapper):
    assert list(map_ahead(mapper, str, range(100), 3)) == list(map(str, range(100)))


def test_closing_stops_endless_work(mapper):
    items, done = itertools.count(), []
    results = map_ahead(mapper, done.append, items, 3)
    next(results)
    results.close()
    assert next(items) == 4
    assert 1 <= len(done) <= 4


def test_the_first_failure_is_the_one_raised(mapper):
    with pytest.raises(ValueError, match="one"):
        list(map_ahead(mapper, int, ["0", "one", "two", "3"], 3))
