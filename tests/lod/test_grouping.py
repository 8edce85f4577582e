"""Runs are gathered with their neighbours, in few rounds however they touch."""

import numpy as np
import pytest

from meshopt_gltf.lod import grouping


@pytest.mark.parametrize("hub", [0, 1000])
def test_a_run_that_touches_all_others_takes_many_in_a_round(hub, monkeypatch):
    places = [np.array([number]) for number in range(1000)]
    places.insert(hub, np.arange(1000))
    rounds, match = [], grouping._match
    monkeypatch.setattr(grouping, "_match", lambda *given: rounds.append(1) or match(*given))
    groups = grouping.regroup(places, [10] * 1001, np.zeros((1001, 3)), 1000, largest=6000)
    assert sorted(map(len, groups)) == [401, 600]
    assert sorted(run for group in groups for run in group) == list(range(1001))
    assert len(rounds) == 2
