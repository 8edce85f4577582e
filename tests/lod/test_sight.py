"""The footprints that beams give, against geometry that can be worked out by hand."""

import numpy as np
import pytest

from meshopt_gltf.lod import sight
from meshopt_gltf.lod.eyes import Eye
from meshopt_gltf.lod.obstacles import UNKNOWN, Material, Obstacles, Shape
from meshopt_gltf.native import beam_kernels
from shapes import Random, grid, unit

PIXEL = 0.01
EYE = Eye("PERSP", np.eye(4), (-0.2, -0.2), (0.2, 0.2), (PIXEL, PIXEL), (0.1, 1000))
MATT, MIRROR = Material(), Material(reflection_dimming=1)


def wall(depth, error=0, curvature=0):
    """A square across the view, shaded as a bowl if it has a curvature."""
    uv, faces = grid(8)
    positions = np.insert(depth * (uv - 0.5), 2, -depth, axis=1)
    normals = unit(positions * (-curvature, -curvature, 0) + (0, 0, 1))
    return Shape.of_triangles(positions[faces].astype("f4"), 0, normals[faces], error)


def traced(*walls, lights=(), ambient="NONE", eye=EYE):
    """A function that gives the footprint at a point. The scene reaches 50 m in each direction."""
    obstacles = Obstacles()
    for shape, material in walls:
        obstacles.add(shape, [(np.eye(4)[None], [material])])
    corners = np.repeat(np.eye(4)[None], 2, axis=0)
    corners[:, :3, 3] = [[50], [-50]]
    obstacles.add(Shape(np.zeros((2, 3))), [(corners, [MATT])])
    pixels, _ = sight.trace([eye], obstacles, list(lights), ambient)
    return lambda *point: 1 / pixels(np.ones(1), np.array([point], float), np.full(1, 0.01))[0]


def about(length):
    """Footprints are rounded down, and a beam reaches a little way ahead of itself."""
    return pytest.approx(0.9 * length, abs=0.101 * length)


def test_a_footprint_grows_with_the_distance_up_to_a_wall():
    footprint = traced((wall(10), MATT))
    assert footprint(0, 0, -5) == about(5 * PIXEL)
    assert footprint(0, 0, -15) == about(16 * 15 * PIXEL)
    assert footprint(0, 0, 5) == about(16 * 5 * PIXEL)


def test_a_simplified_wall_only_dims_what_is_behind_it():
    footprint = traced((wall(10, error=0.1), MATT), (wall(20, error=0.1), MATT))
    assert footprint(0, 0, -15) == about(4 * 15 * PIXEL)
    assert footprint(0, 0, -25) == about(16 * 25 * PIXEL)


def test_a_mirror_shows_things_at_the_length_of_the_whole_path():
    assert traced((wall(10), MIRROR))(0, 0, 5) == about(25 * PIXEL)


FINE_PIXEL = 0.4 / 1440
FINE_EYE = EYE._replace(pixel=(FINE_PIXEL, FINE_PIXEL))  # whose rays are 8 pixels apart


def squares(*bounds):
    """Rectangles at a depth of 10, each given as its left, right, bottom and top."""
    corners = [[(a, c), (b, c), (b, d), (a, c), (b, d), (a, d)] for a, b, c, d in bounds]
    return Shape.of_triangles(
        np.insert(corners, 2, -10, axis=2).reshape(-1, 3, 3).astype("f4"), 0, None
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_hole_of_two_pixels_is_seen_through(seed):
    (x, y), half = Random(seed).uniform(-1, 1, 2), 10 * FINE_PIXEL
    sides = (-5, x - half, -5, 5), (x + half, 5, -5, 5), (-5, 5, -5, y - half), (-5, 5, y + half, 5)
    footprint = traced((squares(*sides), MATT), eye=FINE_EYE)
    assert footprint(1.1 * x, 1.1 * y, -11) == about(11 * FINE_PIXEL)
    assert footprint(1.1 * x + 0.5, 1.1 * y, -11) == about(16 * 11 * FINE_PIXEL)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("background", [[], [(wall(12), MATT)], [(wall(12, error=0.1), MATT)]])
def test_a_mirror_of_two_pixels_is_seen_in(seed, background):
    (x, y), half = Random(seed).uniform(-1, 1, 2), 10 * FINE_PIXEL
    mirror = squares((x - half, x + half, y - half, y + half))
    footprint = traced((mirror, MIRROR), *background, eye=FINE_EYE)
    assert footprint(2.5 * x, 2.5 * y, 5) == about(25 * FINE_PIXEL)


@pytest.mark.parametrize("radius", [-20, 16])
def test_a_curved_mirror_follows_the_mirror_equation(radius):
    width, spread = 10 * PIXEL, PIXEL - 2 * 10 * PIXEL / radius
    footprint = traced((wall(10, curvature=1 / radius), MIRROR))
    assert footprint(0, 0, 5) == pytest.approx(abs(width + 15 * spread), rel=0.25)


def test_water_brings_things_nearer():
    water = Material(ior=2).see_through()
    assert traced((wall(10), water))(0, 0, -30) == about((10 + 20 / 2) * PIXEL)


def test_a_sun_s_shadow_is_as_large_as_its_caster_and_a_lamp_s_is_larger():
    sun = sight.Light("SUN", (0.6, 0, 0.8), 0, 0)
    assert traced((wall(10), MATT), lights=[sun])(18, 0, 14) == about(10 * PIXEL)
    lamp = sight.Light("LAMP", (12, 0, 6), 0, 0)
    assert traced((wall(10), MATT), lights=[lamp])(9, 0, 2) == pytest.approx(
        10 * PIXEL / 4, rel=0.1
    )


def test_facing_mirrors_and_unknown_shaders_come_to_an_end():
    behind = wall(10)._replace(corners=-wall(10).corners, box=-wall(10).box[::-1])
    for material in (MIRROR, UNKNOWN):
        assert traced((wall(10), material), (behind, material), ambient="SHARP")(0, 0, 5) < 0.3


def test_the_tree_finds_what_trying_every_beam_does(rounds):
    for seed in range(rounds(3)):
        random, beams = Random(seed), np.zeros(200, beam_kernels.BEAM)
        footprints = np.sort(random.lognormal(size=(2, len(beams))), axis=0)
        for end, sizes in zip(("fine", "coarse"), footprints, strict=True):
            beams[end]["centre"] = random.normal(size=(len(beams), 3)) * 4
            beams[end]["radius"], beams[end]["footprint"] = random.rand(len(beams)) / 3, sizes
        centres, radii = random.normal(size=(50, 3)) * 4, random.rand(50)
        found = beam_kernels.finest_footprints(
            beam_kernels.sort(beams), centres, radii, np.full(50, 1024)
        )

        shares = np.linspace(0, 1, 200)[:, None]
        along = {
            name: beams["fine"][name].T[..., None, :] * (1 - shares)
            + beams["coarse"][name].T[..., None, :] * shares
            for name in beam_kernels.BEAM_END.names
        }
        gaps = np.linalg.norm(along["centre"] - centres[..., None, None], axis=1) - along["radius"]
        gaps -= radii[:, None, None]
        surely, nearly = (
            np.where(gaps < margin, along["footprint"], 1024).min(axis=(1, 2))
            for margin in (0, 0.1)
        )
        assert (surely < 1024).sum() > 10
        assert (found <= surely).all() and (found >= 0.85 * nearly).all()


def test_no_matrix_or_position_makes_tracing_fail(rounds):
    odd = [0, 1, -1, 1e-30, 1e30, np.inf, np.nan]
    for seed in range(rounds(5)):
        random, obstacles = Random(seed), Obstacles()
        corners = random.normal(size=(40, 3, 3)).astype("f4") * 3
        matrices = np.repeat(np.eye(4)[None], 20, axis=0)
        matrices[:, :3] += random.normal(size=(20, 3, 4))
        for array in (corners, matrices[:, :3]):
            is_odd = random.rand(*array.shape) < 0.05
            array[is_odd] = random.choice(odd, is_odd.sum())
        shape = Shape.of_triangles(corners, random.randint(0, 5, 40), corners, 0.1 * (seed % 2))
        obstacles.add(shape, [(matrices, [MIRROR, UNKNOWN, MATT])])
        pixels, _ = sight.trace([EYE], obstacles, [sight.Light("LAMP", (0, 0, 0), 0, 0)], "SOFT")
        spans = pixels(np.ones(30), random.normal(size=(30, 3)) * 5, random.rand(30))
        assert (np.isfinite(spans) & (spans > 0)).all()
