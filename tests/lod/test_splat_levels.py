"""The levels of Gaussian splats: merged ones stand in for the source's, and look like them."""

import numpy as np
import pytest

import splat_files as files
from meshopt_gltf.common.options import ReadOptions
from meshopt_gltf.lod import select
from meshopt_gltf.lod.erasures import Erasure
from meshopt_gltf.native import splat_kernels
from meshopt_gltf.pgeo.paged_mesh import PagedMesh
from meshopt_gltf.pipeline.locate_cache import find_fresh
from splat_files import Splats, random_splats, wall
from support import convert


def cached(folder, splats, **options):
    (path := folder / "scan.ply").write_bytes(files.ply(splats, label=np.arange(len(splats[0]))))
    return convert(path, **options)


def at_budget(graph, budget):
    return select.for_budget([select.Placed(graph, np.eye(4)[None])], np.inf, budget)[0]


def picture(splats, side=24):
    """Opacity and colour along Z, over the middle of the unit square."""
    pixels = 0.1 + 0.8 * np.indices((side, side)).reshape(2, -1).T / (side - 1)
    offsets = pixels[:, None] - splats.positions[:, :2]
    inverses = np.linalg.inv(splats.covariances()[:, :2, :2])
    alphas = splats.opacities * np.exp(
        -np.einsum("pni,nij,pnj->pn", offsets, inverses, offsets) / 2
    )
    colors = alphas @ splats.colors(np.array([0.3, 0.4, 1])) / (alphas.sum(axis=1)[:, None] + 1e-30)
    return 1 - (1 - alphas).prod(axis=1), colors


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return cached(tmp_path_factory.mktemp("wall"), wall(80))


@pytest.mark.parametrize("count", [1, 16, 17, 65, 1000, 20_000])
def test_full_detail_is_the_source_and_every_budget_holds(count, tmp_path):
    cache = cached(tmp_path, splats := random_splats(count, 1))
    whole, graph = cache.load(0), cache.graphs[0]
    files.assert_alike(Splats.in_geometry(whole), splats)
    assert (Splats.in_geometry(whole).harmonics == splats.harmonics.astype("f4")).all()
    assert PagedMesh(cache, 0).full_size().points == count
    for budget in (16, 300, count // 2 + 16):
        cut = at_budget(graph, budget)
        assert 0 < cache.load(0, cut).vertex_count == graph.point_count(cut) <= budget
    assert count < 1000 or graph.point_count(cut) > 0.7 * budget


def test_a_tenth_keeps_the_coverage_and_the_colours_that_a_sample_loses(cache):
    truth, colors = picture(source := Splats.in_geometry(cache.load(0)))
    coarse = cache.load(0, at_budget(cache.graphs[0], 640))
    opacity, merged_colors = picture(merged := Splats.in_geometry(coarse))
    sample, _ = picture(source.take(np.random.RandomState(0).rand(6400) < 0.1))
    assert np.abs(opacity - truth).mean() < 0.05 < 0.5 < np.abs(sample - truth).mean()
    assert np.abs(merged_colors - colors).mean() < 0.02
    assert merged.opacities.max() <= 1
    assert np.isin(coarse.attributes["label"].values(), np.arange(6400)).all()


@pytest.mark.parametrize("budget", [1600, 100, 30])
def test_an_opaque_wall_stays_opaque_at_every_level(budget, cache):
    merged = Splats.in_geometry(cache.load(0, at_budget(cache.graphs[0], budget)))
    assert picture(merged)[0].mean() > 0.97


def test_faint_splats_stay_faint(tmp_path):
    cache = cached(tmp_path, faint := wall(60)._replace(opacities=np.full(3600, 0.05)))
    merged = Splats.in_geometry(cache.load(0, at_budget(cache.graphs[0], 360)))
    assert picture(merged)[0].mean() == pytest.approx(picture(faint)[0].mean(), rel=0.1)


def test_a_merge_keeps_the_mean_and_the_covariance(rounds):
    for seed in range(rounds(20)):
        splats = random_splats(9, 0, seed)._replace(opacities=np.full(9, 0.1))
        given = np.zeros(9, splat_kernels.SPLAT)
        given["position"], given["scale"], given["rotation"] = splats[0] / 20, *splats[1:3]
        given["radiance"] = np.column_stack([splats.constants, splats.opacities])
        merge = splat_kernels.merge(given, 1)
        (position, scale, rotation, radiance), shares = merge.splats[0], merge.shares
        apart = given["position"] - position
        expected = np.tensordot(shares, splats.covariances() + apart[:, None] * apart[..., None], 1)
        found = splats._replace(scales=scale[None], rotations=rotation[None]).covariances()[0]
        np.testing.assert_allclose(shares @ apart, 0, atol=1e-6)
        np.testing.assert_allclose(found, expected, atol=1e-4 * expected.trace())
        np.testing.assert_allclose(radiance[:3], shares @ splats.constants, atol=1e-5)


def test_extreme_splats_build_into_finite_levels(tmp_path, rounds):
    for seed in range(rounds(6)):
        splats, random = random_splats(600, 1, seed), np.random.RandomState(seed)
        odd = random.rand(4, 600) < (0.02, 0.5, 1.0)[seed % 3]
        splats.scales[odd[0]] *= (1e-35, 1e12, 1e37)[seed // 2 % 3]
        splats.positions[odd[1]] *= (0, 1e13)[seed % 2]
        splats.opacities[odd[2]], splats.rotations[odd[3]] = 0, 0
        cache = cached(tmp_path, splats)
        assert 0 < cache.load(0, at_budget(cache.graphs[0], 16)).vertex_count <= 16


def test_threads_rounded_positions_and_a_rebuild_give_sound_and_equal_levels(tmp_path):
    digests = set()
    for name, threads in (("one", 1), ("two", 3), ("two", 1)):
        (tmp_path / name).mkdir(exist_ok=True)
        cache = cached(tmp_path / name, wall(50), threads=threads, quantize_bits=14)
        digests.add(cache.meshes[0].digest)
    assert len(digests) == 1
    assert (
        picture(Splats.in_geometry(cache.load(0, at_budget(cache.graphs[0], 200))))[0].min() > 0.6
    )


def test_a_cache_that_took_splats_for_points_is_not_used_again(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("meshopt_gltf.formats.ply.reader.holds_splats", lambda header: False)
        assert not cached(tmp_path, wall(10)).meshes[0].has_splats
    assert find_fresh(tmp_path / "scan.ply", ReadOptions(), None) is None
    cached(tmp_path, wall(10))
    assert find_fresh(tmp_path / "scan.ply", ReadOptions(), None)


def test_what_is_erased_leaves_its_budget_to_the_rest(cache):
    left_half = Erasure.of(np.array([[2.0, 0, 0, 0], [0, 0.1, 0, 0], [0, 0, 0.1, 0]]))
    mesh = PagedMesh(cache, 0, (left_half,))
    positions = Splats.in_geometry(mesh.load(at_budget(mesh.graph, 1000))).positions
    assert 700 < len(positions) <= 1000
    assert positions[:, 0].min() > 0.5
    assert mesh.load(mesh.graph.everything()).vertex_count == 3200
