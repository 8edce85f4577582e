"""A cut comes out the same from the kernels as from numpy, and so does a fault."""

import random

import numpy as np
import pytest

from cache_parts import Opened
from meshopt_gltf.common.errors import UserError
from meshopt_gltf.lod import select
from meshopt_gltf.pgeo import Cache, patches
from support import ROOT, contents
from views import HERE

KEPT = ["version-1-blender.pgeo", "version-2.pgeo", None]


def cuts_of(cache, share):
    placed = [select.Placed(graph, HERE) for graph in cache.graphs]
    return select.for_budget(placed, share * sum(m.triangles for m in cache.meshes), share * 3000)


def outcome(cache, mesh, cut):
    try:
        return contents(cache.load(mesh, cut, with_levels=True))
    except UserError as error:
        return str(error)


@pytest.mark.parametrize("name", KEPT)
@pytest.mark.parametrize("share", [0, 0.1, 0.5, np.inf])
def test_numpy_gives_the_same_meshes(varied, monkeypatch, name, share):
    cache = Cache(ROOT / "tests/data" / name if name else varied)
    cuts = cuts_of(cache, share)
    with monkeypatch.context() as patch:
        patch.setattr(cache, "patch", None)  # the kernel does it all
        native = [contents(cache.load(mesh, cut)) for mesh, cut in enumerate(cuts)]
    monkeypatch.setenv("MESHOPT_GLTF_PORTABLE", "1")
    assert native == [contents(cache.load(mesh, cut)) for mesh, cut in enumerate(cuts)]


@pytest.mark.parametrize("name", KEPT)
def test_the_kernel_takes_a_damaged_chunk_as_numpy_does(
    varied, tmp_path, rounds, monkeypatch, name
):
    original, outcomes = ROOT / "tests/data" / name if name else varied, set()
    for seed in range(rounds(100)):
        rng, opened = random.Random(seed), Opened(original)
        group = rng.randrange(len(opened.tables.groups))
        opened.damage(opened.tables.groups["chunk"][group], rng)
        cache = Cache(opened.write(tmp_path / "a.pgeo"))
        mesh = np.searchsorted(np.cumsum(cache.tables.meshes["groups"]), group, "right")
        graph = cache.graphs[mesh]
        cut = graph.groups["level"] >= cache.tables.groups["level"][group]
        found = outcome(cache, mesh, cut)
        with monkeypatch.context() as patch:
            patch.setattr(patches, "decode_joined", lambda *_: None)
            assert found == outcome(cache, mesh, cut), f"seed {seed}"
        outcomes.add(type(found))
    assert outcomes == {str, tuple}
