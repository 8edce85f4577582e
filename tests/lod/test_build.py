"""Seeded properties of the level graph."""

import numpy as np
import pytest

from glb import Glb
from meshopt_gltf.lod import select
from meshopt_gltf.lod.graph import levels_of
from meshopt_gltf.model.nearest import nearest
from meshopt_gltf.pgeo.assembly import LEVEL
from shapes import Random, box, grid, lathe, torus
from support import convert, one_mesh, open_edges
from views import HERE, look_at, perspective


def random_cut(cache, seed):
    rng, placed = Random(seed), [select.Placed(cache.graphs[0], HERE)]
    if seed % 3 == 0:
        return select.choose(placed, lambda errors, *_: errors, 10 ** rng.uniform(-3.2, -1))[0]
    if seed % 3 == 1:
        angle = rng.uniform(0, 7)
        return select.choose(
            placed, select.near_point((np.cos(angle), 0, np.sin(angle)), rng.uniform(0, 0.3)), 0
        )[0]
    view = select.View(look_at(rng.normal(size=3) * 2, rng.normal(size=3)), perspective(0.6), 500)
    return select.choose(placed, view.pixels, rng.uniform(0.5, 8))[0]


def arrays(geometry):
    return geometry.attributes["position"].values(), geometry.corners.reshape(-1, 3)


def test_no_cut_has_a_crack_or_crosses_a_seam(cache, rounds):
    source = cache.load(0)
    materials = np.zeros(source.vertex_count, int)
    materials[source.corners] = np.repeat(source.attributes["material_index"].values(), 3)
    known = np.hstack([source.attributes["UVMap"].values(), materials[:, None]])
    known, places, mixed = set(map(bytes, known)), arrays(source)[0], 0
    for seed in range(rounds(30)):
        chosen = random_cut(cache, seed)
        geometry = cache.load(0, chosen, with_levels=True)
        positions, triangles = arrays(geometry)
        assert len(triangles) == cache.graphs[0].triangle_count(chosen)
        assert open_edges(positions, triangles) == 0, seed
        mixed += len(np.unique(geometry.attributes[LEVEL].stored)) > 1

        # Every corner stands on a source vertex, but for rounding far within the cut's error,
        # and has a source UV of its face's material.
        error = cache.graphs[0].groups["error"][~chosen].max(initial=0)
        assert nearest(positions[::97], places)[1].max() <= error / 4
        uvs, slots = (
            geometry.attributes["UVMap"].values(),
            geometry.attributes["material_index"].values(),
        )
        corners = np.hstack([uvs[geometry.corners], np.repeat(slots, 3, axis=0)])
        assert set(map(bytes, np.unique(corners[::7], axis=0))) <= known
        # The UV square stays covered exactly once, which it would not be if a face spanned a seam.
        a, b, c = uvs[triangles].transpose(1, 2, 0).astype(float)
        area = ((b - a)[0] * (c - a)[1] - (b - a)[1] * (c - a)[0]).sum() / 2
        assert abs(area) == pytest.approx(1, abs=0.02)
    assert mixed >= 15


def distances(points, positions, triangles):
    """From each point to the surface, by Blender's own search."""
    import bpy  # noqa: F401 - brings mathutils
    from mathutils.bvhtree import BVHTree

    tree = BVHTree.FromPolygons(positions.tolist(), triangles.tolist())
    return np.array([tree.find_nearest(point)[3] for point in points.tolist()])


@pytest.mark.parametrize("seed", range(12))
def test_the_stated_error_bounds_the_measured_distance(cache, seed):
    chosen, rng = random_cut(cache, seed), Random(seed)
    source, coarse = arrays(cache.load(0)), arrays(cache.load(0, chosen))
    stated = cache.graphs[0].error(chosen)
    there = distances(source[0][rng.randint(len(source[0]), size=4000)], *coarse).max()
    back = distances(
        coarse[0][coarse[1][rng.randint(len(coarse[1]), size=4000)]].mean(axis=1), *source
    ).max()
    assert stated / 20 <= max(there, back) <= 1.5 * stated + 1e-6


def exact_distances(points, positions, triangles):
    """By brute force in doubles, since Blender's search is inexact on slivers."""
    corners = positions[triangles].astype(float)
    along, offsets = np.roll(corners, -1, axis=1) - corners, points[:, None, None] - corners
    shares = ((offsets * along).sum(-1) / (along**2).sum(-1).clip(1e-300)).clip(0, 1)
    to_edges = np.linalg.norm(offsets - shares[..., None] * along, axis=-1).min(-1)
    normals = np.cross(along[:, 0], along[:, 1])
    inside = ((np.cross(along, offsets) * normals[:, None]).sum(-1) > 0).all(-1)
    heights = abs((offsets[:, :, 0] * normals).sum(-1)) / np.linalg.norm(normals, axis=-1).clip(
        1e-300
    )
    return np.where(inside, heights, to_edges).min(-1)


def test_the_error_notices_a_pole_that_shrinks(tmp_path):
    heights = np.linspace(0, 10, 200)
    arrays_, faces = lathe(0.02 * np.sin(heights * np.pi / 10) ** 2, heights, 6)
    cache = convert(one_mesh({"POSITION": arrays_["POSITION"]}, faces).write(tmp_path / "pole.glb"))
    graph, source = cache.graphs[0], arrays(cache.load(0))
    for level in range(1, len(levels_of([graph]))):
        chosen = (graph.groups["level"] >= level) | graph.roots()
        measured = exact_distances(source[0][::5], *arrays(cache.load(0, chosen))).max()
        assert measured <= 1.5 * graph.error(chosen)


def test_a_flat_shaded_mesh_simplifies(tmp_path):
    shape, faces = torus(Random(0), 30_000, 3)
    corners = shape["POSITION"][faces]
    normals = np.repeat(
        np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), 3, axis=0
    )
    cache = convert(
        one_mesh({"POSITION": corners.reshape(-1, 3), "NORMAL": normals}).write(
            tmp_path / "flat.glb"
        )
    )
    assert levels_of(cache.graphs)[-1].triangles < 100
    for seed in range(6):
        assert open_edges(*arrays(cache.load(0, random_cut(cache, seed)))) == 0


def test_many_separate_pieces_simplify(tmp_path):
    (shape, faces), places = box(0.1), Random(0).uniform(-5, 5, (3000, 1, 3))
    indices = faces + 24 * np.arange(3000)[:, None, None]
    cache = convert(
        one_mesh({"POSITION": (shape["POSITION"] + places).reshape(-1, 3)}, indices).write(
            tmp_path / "a.glb"
        )
    )
    assert levels_of(cache.graphs)[-1].triangles < 3000


def test_coincident_triangles(tmp_path):
    cache = convert(one_mesh(indices=[0, 1, 2] * 40_000).write(tmp_path / "stack.glb"))
    assert cache.load(0).corners.tolist() == [0, 1, 2] * 40_000


def test_a_deforming_mesh_stays_whole(tmp_path):
    glb = Glb()
    glb.node("Face", mesh=glb.mesh("Face", *torus(Random(0), 20_000, 3), targets=[{"POSITION": 1}]))
    assert [
        level.triangles for level in levels_of(convert(glb.write(tmp_path / "a.glb")).graphs)
    ] == [20_000]


@pytest.mark.parametrize("size", [1e-12, 1e-9, 1e13])
def test_a_mesh_of_any_size_simplifies_alike(tmp_path, size):
    arrays, faces = torus(Random(0), 2000, 2)
    graphs = [
        convert(
            one_mesh({"POSITION": arrays["POSITION"] * s}, faces).write(tmp_path / "a.glb")
        ).graphs[0]
        for s in (1, size)
    ]
    usual, scaled = (g.error(select.for_budget([select.Placed(g, HERE)], 500)[0]) for g in graphs)
    assert scaled / size == pytest.approx(usual, rel=0.5)


def test_a_tangle_whose_every_vertex_is_on_a_border_still_simplifies(tmp_path):
    tangle = one_mesh({"POSITION": Random(0).rand(101**2, 3)}, grid(100)[1])
    graph = convert(tangle.write(tmp_path / "a.glb")).graphs[0]
    assert graph.triangle_count(select.for_budget([select.Placed(graph, HERE)], 1000)[0]) > 700


def test_the_levels_of_several_meshes_keep_the_smaller_at_its_coarsest(tmp_path):
    glb = Glb()
    for count in (100, 5000):
        glb.node(f"torus {count}", mesh=glb.mesh("torus", *torus(Random(0), count, 1)))
    graphs = convert(glb.write(tmp_path / "a.glb")).graphs
    small, large = (levels_of([graph]) for graph in graphs)
    assert len(small) < len(large)
    small += [small[-1]._replace(groups=0)] * (len(large) - len(small))
    assert levels_of(graphs) == [
        (a.groups + b.groups, a.triangles + b.triangles, max(a.error, b.error))
        for a, b in zip(small, large, strict=True)
    ]


def test_slivers_along_an_open_border_do_not_inflate_the_error(tmp_path):
    """While triangles span a few cells, smooth hills move by much less than one cell."""
    uv, faces = grid(side := 150)
    hills = np.column_stack([uv, 0.05 * np.sin(20 * uv[:, 0] + 1) * np.cos(20 * uv[:, 1])])
    cache = convert(one_mesh({"POSITION": hills}, faces).write(tmp_path / "a.glb"))
    groups = cache.graphs[0].groups
    assert 0 < groups["error"][groups["level"] <= 2].max() < 1 / side
