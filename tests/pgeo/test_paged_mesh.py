"""Erasures hold at every cut, cost nothing, and leave no crack beside a separated part."""

import numpy as np
import pytest

from glb import Glb
from meshopt_gltf.lod import select
from meshopt_gltf.lod.erasures import Erasure
from meshopt_gltf.model.nearest import nearest
from meshopt_gltf.pgeo.paged_mesh import PagedMesh
from shapes import Random, grid
from support import convert, one_mesh, open_edges, ring
from views import HERE


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return convert(ring(150_000).write(tmp_path_factory.mktemp("paged") / "ring.glb"))


@pytest.fixture(scope="module")
def source(cache):
    return corners_of(cache.load(0))


def corners_of(geometry):
    return geometry.attributes["position"].values()[geometry.triangles()]


def area(corners):
    a, b, c = corners.astype(float).transpose(1, 0, 2)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


def cracks(*pieces):
    corners = np.vstack(pieces)
    return open_edges(corners.reshape(-1, 3), np.arange(corners.size // 3).reshape(-1, 3))


def box(centre, size, turn=None, **kind):
    linear = (np.eye(3) if turn is None else turn) * 2 / np.reshape(size, (3, 1))
    return Erasure.of(np.c_[linear, -linear @ centre], **kind)


def random_box(rng, source, **kind):
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    return box(source[rng.randint(len(source)), 0], rng.uniform(0.3, 1.6, 3), turn, **kind)


def depth_in(erasure, points):
    """Below 1 inside the box."""
    return np.abs(points @ erasure.matrix[:, :3].T + erasure.matrix[:, 3]).max(axis=-1)


def cut_for(mesh, budget):
    return select.for_budget([select.Placed(mesh.graph, HERE)], budget)[0]


def random_cut(rng, mesh, source):
    """Coarse, but for full detail round one place."""
    placed, spot = [select.Placed(mesh.graph, HERE)], source[rng.randint(len(source)), 0]
    floor = [cut_for(mesh, rng.choice([2000, 20_000]))]
    near = select.near_point(spot, 0.01)
    return select.choose(placed, near, 0, floor=floor)[0] if rng.random() < 0.5 else floor[0]


def test_full_detail_is_the_source_without_the_triangles_whose_centres_are_erased(
    cache, source, rounds
):
    for seed in range(rounds(4)):
        rng = Random(seed)
        hole, kept = random_box(rng, source), box((0, 0, 0), (9, 1.5, 9), outside=True)
        mesh = PagedMesh(cache, 0, (hole, kept))
        centres = source.mean(axis=1, dtype=float)
        expected = source[(depth_in(hole, centres) > 1) & (depth_in(kept, centres) <= 1)]
        assert np.array_equal(corners_of(mesh.load(mesh.graph.everything())), expected)
        assert len(expected) <= mesh.full_size().triangles <= 1.2 * len(expected)


def test_a_box_and_its_opposite_divide_any_cut_exactly(cache, source, rounds):
    whole = PagedMesh(cache, 0)
    for seed in range(rounds(8)):
        rng = Random(seed)
        hole, cut = random_box(rng, source), random_cut(rng, whole, source)
        rest, part = (corners_of(whole.erasing(each).load(cut)) for each in (hole, hole.opposite()))
        assert area(rest) + area(part) == pytest.approx(area(corners_of(whole.load(cut))), 1e-5)
        assert depth_in(hole, rest).min() > 0.85 and depth_in(hole, part).max() < 1.15
        assert cracks(rest, part) == 0


def test_a_separated_part_meets_any_cut_without_a_crack(cache, source, rounds):
    for seed in range(rounds(12)):
        rng = Random(seed)
        hole = random_box(rng, source, has_seam=True)
        mesh = PagedMesh(cache, 0, (hole,))
        part = corners_of(PagedMesh(cache, 0, (hole.opposite(),)).extract().geometry)
        rest = corners_of(mesh.load(random_cut(rng, mesh, source)))
        assert cracks(rest, part) == 0, seed
        assert area(rest) + area(part) == pytest.approx(area(source), 0.03)
        assert depth_in(hole, rest.mean(axis=1)).min() > 0.8


def test_a_fold_of_the_band_has_normals_on_its_own_side(cache, source):
    for seed in range(3):
        mesh = PagedMesh(cache, 0, (random_box(Random(seed), source, has_seam=True),))
        geometry = mesh.load(cut_for(mesh, 20_000))
        a, b, c = corners_of(geometry).transpose(1, 0, 2)
        normals = geometry.attributes[".normal"].values()[geometry.triangles()].mean(axis=1)
        signed_areas = (np.cross(b - a, c - a) * normals).sum(axis=1)
        assert -signed_areas[signed_areas < 0].sum() < 2e-5 * signed_areas.sum()


def test_parts_that_overlap_or_abut_leave_no_crack(cache):
    boxes = [box((1, y, 0), (1.5, 0.5, 2), has_seam=True) for y in (0, 0.5, -0.3)]
    parts = [
        corners_of(PagedMesh(cache, 0, (*boxes[:n], boxes[n].opposite())).extract().geometry)
        for n in range(3)
    ]
    mesh = PagedMesh(cache, 0, tuple(boxes))
    assert cracks(corners_of(mesh.load(cut_for(mesh, 3000))), *parts) == 0


def test_what_is_erased_is_not_read_and_the_budget_goes_to_the_rest(cache):
    mesh = PagedMesh(convert(cache.path.with_suffix(".glb"), cache.path.with_stem("again")), 0)
    corner = mesh.erasing(box((1, 0, 0), (1, 0.6, 2), outside=True))
    corner.extract()
    assert mesh.cache.bytes_read < 0.3 * mesh.cache.size
    assert 2500 < corner.load(cut_for(corner, 5000)).triangle_count <= 5000


def test_a_box_within_one_large_triangle_makes_its_hole(tmp_path):
    uv, faces = grid(120)
    flat = one_mesh({"POSITION": np.c_[uv, 0 * uv[:, 0]].astype("f4"), "TEXCOORD_0": uv}, faces)
    whole = PagedMesh(convert(flat.write(tmp_path / "flat.glb")), 0)
    mesh = whole.erasing(box((0.31, 0, 0.62), (0.02, 1, 0.02)))
    geometry = mesh.load(cut_for(whole, 20))
    assert area(corners_of(geometry)) == pytest.approx(1 - 0.02**2, abs=1e-6)
    places, uvs = (geometry.attributes[name].values() for name in ("position", "UVMap"))
    assert uvs == pytest.approx(np.c_[places[:, 0], 1 - places[:, 2]], abs=1e-5)


def test_points_and_lines_are_erased(tmp_path):
    glb, places = Glb(), Random(0).uniform(-1, 1, (40_000, 3)).astype("f4")
    glb.node("Cloud", mesh=glb.mesh("Cloud", {"POSITION": places}, mode=0))
    glb.node("Wires", mesh=glb.mesh("Wires", {"POSITION": places[:200]}, mode=1))
    cache, half = convert(glb.write(tmp_path / "cloud.glb")), box((1, 0, 0), (2, 4, 4))
    cloud, wires = (PagedMesh(cache, number, (half,)) for number in range(2))
    assert cloud.extract().geometry.vertex_count == (places[:, 0] < 0).sum()
    (cut,) = select.for_budget([select.Placed(cloud.graph, HERE)], np.inf, 4000)
    sample = cloud.load(cut).attributes["position"].values()
    assert 3000 < len(sample) <= 4000 and sample[:, 0].max() < 0
    lines = wires.extract().geometry
    middles = lines.attributes["position"].values()[lines.loose_edges].mean(axis=1)
    assert len(middles) == (places[:200, 0].reshape(-1, 2).mean(axis=1) < 0).sum()
    assert lines.vertex_count == 2 * len(middles) and middles[:, 0].max() < 0


def test_nearest_agrees_with_trying_every_pair():
    points, targets = Random(0).normal(size=(900, 3)), Random(1).normal(size=(700, 3))
    apart = np.linalg.norm(points[:, None] - targets, axis=2)
    assert np.array_equal(nearest(points, targets)[0], apart.argmin(axis=1))
