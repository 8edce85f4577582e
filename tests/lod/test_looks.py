"""What a budget keeps: what is seen most, looking as it did."""

import numpy as np
import pytest

from glb import Glb
from hard_shapes import areas, cards, together
from meshopt_gltf.lod import select
from shapes import Random, box, grid, lathe, torus, unit
from support import convert, one_mesh, open_edges
from views import HERE


@pytest.fixture
def reduced(tmp_path):
    """A function that caches a mesh, and returns one that loads it at a budget."""

    def reduced(arrays, faces):
        cache = convert(one_mesh(arrays, faces).write(tmp_path / "a.glb"))
        placed = [select.Placed(cache.graphs[0], HERE)]
        return lambda budget: cache.load(0, select.for_budget(placed, budget)[0])

    return reduced


def at_corners(geometry, name="position"):
    values = geometry.attributes[name].values()
    return values[geometry.corners].reshape(geometry.face_count, 3, -1)


def test_a_flat_wall_keeps_its_paint(reduced):
    uv, faces = grid(150)
    paint = (np.linalg.norm(uv - 0.5, axis=1) < 0.3)[:, None] * np.ones(3)
    proxy = reduced({"POSITION": np.pad(uv, ((0, 0), (0, 1))), "COLOR_0": paint}, faces)(600)
    corners, shown = at_corners(proxy), at_corners(proxy, "Color")[..., 0].mean(axis=1)
    inside = np.linalg.norm(corners.mean(axis=1)[:, [0, 2]] - 0.5, axis=1) < 0.3
    assert areas(corners)[abs(shown - inside) > 0.1].sum() < 0.03


def test_a_flat_wall_keeps_its_uv_layout(reduced):
    uv, faces = grid(100)
    proxy = reduced({"POSITION": np.pad(uv, ((0, 0), (0, 1))), "TEXCOORD_0": uv**3}, faces)(500)
    across, shown = at_corners(proxy)[..., 0].mean(axis=1), at_corners(proxy, "UVMap")[..., 0]
    assert abs(shown.mean(axis=1) - across**3).max() < 0.02


@pytest.mark.parametrize("budget", [600, 60, 14])
def test_hard_edges_stay_hard(reduced, budget):
    (shape, _), (uv, faces), sides = box(), grid(20), []
    for corners, normal in zip(
        shape["POSITION"].reshape(6, 4, 3), shape["NORMAL"][::4], strict=True
    ):
        positions = corners[0] + uv @ (corners[[1, 3]] - corners[0])
        sides.append(({"POSITION": positions.round(6), "NORMAL": np.tile(normal, (441, 1))}, faces))
    proxy = reduced(*together(sides))(budget)
    a, b, c = (corners := at_corners(proxy)).transpose(1, 0, 2)
    flat = (areas(corners) > 1e-9)[:, None]
    facing = np.cross(b - a, c - a)[:, None] / (2 * areas(corners).clip(1e-9))[:, None, None]
    assert ((at_corners(proxy, ".normal") * facing).sum(axis=2) > 0.999)[flat[:, 0]].all()
    assert areas(corners).sum() == pytest.approx(6, rel=1e-4)


@pytest.mark.parametrize("budget", [1500, 300, 60])
def test_studs_go_before_the_body_loses_its_shape(reduced, budget):
    body = torus(Random(0), 400, 1)
    studs = [box(0.01, at + np.array([0, 0, 3])) for at in Random(1).rand(400, 3)]
    corners = at_corners(reduced(*together([body, *studs]))(budget))
    whole = areas(body[0]["POSITION"][body[1]]).sum()
    assert len(corners) <= budget
    assert areas(corners[corners[:, :, 1].min(axis=1) > -2]).sum() > 0.8 * whole


@pytest.mark.parametrize("budget", [2000, 300])
def test_a_cable_keeps_its_length(reduced, budget):
    cable = lathe([0, *[0.003] * 98, 0], np.linspace(2, 8, 100), 6)
    heights = at_corners(reduced(*together([torus(Random(0), 20_000, 4), cable]))(budget))[..., 2]
    assert np.ptp(heights[heights > 1.9]) > 0.97 * 6


@pytest.mark.parametrize("budget", [8000, 1000, 200])
@pytest.mark.parametrize("shape", [(0.02, 0.02, False), (0.3, 0.0005, True)], ids=["leaf", "hair"])
def test_cards_keep_their_area_and_stay_spread(reduced, shape, budget):
    corners = at_corners(reduced(*cards(15_000, *shape))(budget))
    assert areas(corners).sum() == pytest.approx(15_000 * shape[0] * shape[1], rel=0.15)
    halves = np.bincount((corners.mean(axis=1)[:, 0] > 0.5) * 1, areas(corners))
    assert halves.min() > 0.4 * halves.sum()
    if shape[2]:
        assert np.median(np.ptp(corners[..., 2], axis=1)) == pytest.approx(0.3, rel=0.2)


def test_labels_on_a_wall_do_not_grow(reduced):
    wall = ({"POSITION": np.pad(grid(1)[0] * 3, ((0, 0), (0, 1))) + 2}, grid(1)[1])
    sizes = areas(at_corners(reduced(*together([wall, cards(300, 0.02, 0.02)]))(100)))
    assert np.sort(sizes)[-3] == pytest.approx(0.0002, rel=0.01)


@pytest.mark.parametrize("budget", [3000, 300])
def test_no_triangle_spans_two_of_thousands_of_uv_islands(reduced, budget):
    arrays, faces = torus(Random(0), 20_000, 3)
    cells = arrays["TEXCOORD_0"][faces] * 50
    homes = np.floor(cells.mean(axis=1, keepdims=True))
    shuffled = np.column_stack(np.divmod(Random(1).permutation(2500), 50))
    uvs = shuffled[(homes @ (50, 1)).astype(int)] + 0.1 + 0.8 * (cells - homes)
    own = {"POSITION": arrays["POSITION"][faces].reshape(-1, 3), "TEXCOORD_0": uvs.reshape(-1, 2)}
    proxy = reduced(own, None)(budget)
    corners = at_corners(proxy)
    assert 0.7 * budget < len(corners) <= budget
    assert not np.ptp(np.floor(at_corners(proxy, "UVMap")), axis=1).any()
    assert open_edges(proxy.attributes["position"].values(), proxy.corners.reshape(-1, 3)) == 0
    assert areas(corners).sum() > 0.85 * areas(arrays["POSITION"][faces]).sum()


def test_facets_simplify_as_a_smooth_mesh_does(reduced):
    arrays, faces = torus(Random(0), 20_000, 2)
    corners = arrays["POSITION"][faces]
    normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    own = {"POSITION": corners.reshape(-1, 3), "NORMAL": normals.repeat(3, axis=0)}
    proxy = reduced(own, None)(1000)
    a, b, c = at_corners(proxy).transpose(1, 0, 2)
    agreement = (at_corners(proxy, ".normal") * unit(np.cross(b - a, c - a))[:, None]).sum(axis=2)
    assert np.median(agreement) > 0.98
    assert areas(at_corners(proxy)).sum() == pytest.approx(areas(corners).sum(), rel=0.03)


def test_whole_small_meshes_go_first(tmp_path):
    glb = Glb()
    for size in (1, *[0.01] * 60):
        glb.node("Ring", mesh=glb.mesh("Ring", *torus(Random(0), 200, 1, size)))
    placed = [select.Placed(graph, HERE) for graph in convert(glb.write(tmp_path / "a.glb")).graphs]
    cuts = select.for_budget(placed, 50)
    large, *small = (p.graph.triangle_count(cut) for p, cut in zip(placed, cuts, strict=True))
    assert large >= 35
    assert large + sum(small) <= 50


def test_the_stated_error_covers_how_far_the_rims_of_holes_move(tmp_path):
    def rims(geometry):
        """The middle of each open edge, and its two ends."""
        edges = np.sort(geometry.triangles()[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1)
        edges, uses = np.unique(edges, axis=0, return_counts=True)
        ends = geometry.attributes["position"].values()[edges[uses == 1]]
        return ends.mean(axis=1), ends[:, 0], ends[:, 1]

    def farthest(points, starts, ends):
        along, offsets = ends - starts, points[:, None] - starts
        shares = ((offsets * along).sum(axis=2) / (along**2).sum(axis=1)).clip(0, 1)
        return np.linalg.norm(offsets - shares[..., None] * along, axis=2).min(axis=1).max()

    uv, faces = grid(50)
    is_solid = np.sin(17 * uv[faces].mean(axis=1)).prod(axis=1) < 0.3
    lattice = one_mesh({"POSITION": np.pad(uv, ((0, 0), (0, 1)))}, faces[is_solid])
    cache = convert(lattice.write(tmp_path / "a.glb"))
    graph, source = cache.graphs[0], rims(cache.load(0))
    for error in (0.001, 0.01, 0.03):
        cut = graph.groups["error"] > error
        assert graph.triangle_count(cut) < is_solid.sum() / 2
        shown = rims(cache.load(0, cut))
        assert max(farthest(shown[0], *source[1:]), farthest(source[0], *shown[1:])) <= error
