"""A cluster writes the bytes that threads do."""

import numpy as np
import pytest
from distributed import Client, LocalCluster

from glb import Glb
from meshopt_gltf.cli import main
from meshopt_gltf.common.errors import Report, UserError
from meshopt_gltf.common.jobs import run_to_end
from meshopt_gltf.common.options import CacheOptions
from meshopt_gltf.common.requests import CacheRequest
from meshopt_gltf.pipeline.build_cache import cache_file
from meshopt_gltf.pipeline.encoding import cluster as clusters
from meshopt_gltf.pipeline.encoding import journal
from shapes import Random, torus
from support import convert


def local_cluster(workers, **options):
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, **options
    )


@pytest.fixture
def site(tmp_path):
    """Twelve tiles that meet, and a cloud."""
    glb, (arrays, faces) = Glb(), torus(Random(0), 48_000, 3)
    for number, own in enumerate(np.array_split(faces, 12)):
        used, local = np.unique(own, return_inverse=True)
        mesh = glb.mesh(f"Tile {number}", {n: v[used] for n, v in arrays.items()}, local)
        glb.node(f"Tile {number}", mesh=mesh)
    glb.node("Cloud", mesh=glb.mesh("Cloud", {"POSITION": arrays["POSITION"]}, mode=0))
    return glb.write(tmp_path / "site.glb")


def test_a_cluster_writes_the_same_bytes_though_it_loses_a_worker(site, tmp_path):
    expected, target = convert(site).path.read_bytes(), tmp_path / "spread.pgeo"
    with local_cluster(2) as cluster, Client(cluster) as client:
        address = cluster.scheduler_address
        assert main(["cache", str(site), "-o", str(target), "--scheduler", address]) == 0
        assert target.read_bytes() == expected
        counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert len(counts) == 2 and min(counts.values()) > 0

        doomed = [next(iter(cluster.workers.values())).process.process]

        def kill_a_worker(fraction):
            if fraction > 0.15 and doomed:
                doomed.pop()._process.kill()

        target.unlink()
        request = CacheRequest(site, target, caching=CacheOptions(scheduler=address))
        run_to_end(cache_file(request, Report()), kill_a_worker)
        assert not doomed
        assert target.read_bytes() == expected


def test_results_may_take_longer_to_arrive_than_a_look_at_the_workers(site, tmp_path, monkeypatch):
    monkeypatch.setattr(clusters, "_LOOK", 0.001)
    target = tmp_path / "spread.pgeo"
    with local_cluster(1) as cluster:
        options = CacheOptions(scheduler=cluster.scheduler_address)
        run_to_end(cache_file(CacheRequest(site, target, caching=options), Report()))
    assert target.read_bytes() == convert(site).path.read_bytes()


def test_a_cluster_that_cannot_work_is_named_and_the_old_cache_stays(site, monkeypatch, capsys):
    monkeypatch.setattr(clusters, "_PATIENCE", 0.5)
    before = convert(site).path.read_bytes()
    with local_cluster(0) as cluster:
        address = cluster.scheduler_address
        assert main(["cache", str(site), "--scheduler", address]) == 1
        assert f"the scheduler at {address} has no workers" in capsys.readouterr().err
    assert main(["cache", str(site), "--scheduler", address]) == 1
    assert f"no Dask scheduler answers at {address}" in capsys.readouterr().err
    assert site.with_suffix(".pgeo").read_bytes() == before


def test_a_build_whose_last_worker_is_lost_ends_and_keeps_its_journal(site, tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_WORTH_KEEPING", 1)
    monkeypatch.setattr(clusters, "_LOOK", 0.1)
    with local_cluster(1) as cluster:

        def lose_the_worker(fraction):
            if fraction > 0.15 and cluster.workers:
                monkeypatch.setattr(clusters, "_PATIENCE", 0.5)
                cluster.scale(0)
                cluster.sync(cluster._correct_state)

        options = CacheOptions(scheduler=cluster.scheduler_address)
        request = CacheRequest(site, tmp_path / "spread.pgeo", caching=options)
        with pytest.raises(UserError, match="lost its last worker"):
            run_to_end(cache_file(request, Report()), lose_the_worker)
    assert {path.name for path in tmp_path.iterdir()} == {"site.glb", "spread.pgeo.journal"}


def test_a_worker_that_lacks_the_package_is_named(site, capsys):
    with local_cluster(1) as cluster, Client(cluster) as client:
        client.run(exec, f"import sys; sys.modules[{clusters.__name__!r}] = None")
        assert main(["cache", str(site), "--scheduler", cluster.scheduler_address]) == 1
    assert "a worker cannot load meshopt-gltf" in capsys.readouterr().err
