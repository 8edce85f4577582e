"""Where everything stands."""

from collections.abc import Iterator

import numpy as np

from glb import Array
from shapes import Random

from . import landscape
from .stonework import COLUMN_HEIGHT, Mason
from .surfaces import Surface, joined

EYE, TARGET = np.array([16, -29.5, 2.3]), np.array([-0.8, -4, 4.2])
TO_SUN = np.array([-0.5, -0.78, 0.38])

_BAY, _STEP = 2.6, 0.38  # from column to column, and the height of a step
_FLOOR = 3 * _STEP - 0.1
_X, _Y = _BAY * (np.arange(6) - 2.5), _BAY * (np.arange(8) - 3.5)
# How many drums still stand, along each side. Six is a whole column.
_FRONT, _BACK = (6, 6, 6, 6, 2, 4), (6, 6, 3, 6, 6, 6)
_LEFT, _RIGHT = (6, 6, 6, 3, 6, 6), (1, 3, 6, 6, 6, 6)


def meshes(detail: float) -> Iterator[tuple[str, Surface]]:
    mason = Mason(Random(3), detail)
    yield "Ground", landscape.ground(detail)
    yield "Steps", joined(list(_steps(mason)))
    columns = _columns()
    for number, (place, drums) in enumerate(columns.items(), 1):
        yield f"Column {number:02}", mason.column(drums).placed((*place, _FLOOR))
    yield "Beams", joined(list(_beams(mason, [at for at in columns if columns[at] == 6])))
    yield "Gable", joined(list(_gable(mason)))
    yield "Wall", joined(list(_wall(mason)))
    yield "Fallen Stones", joined(list(_fallen(mason)))
    yield "Rubble", joined(list(_rubble(mason)))
    yield "Jar", mason.jar().placed(_at(10.9, -19.2, -0.08), 2, 0.1)
    tufts = landscape.on_ground(Random(1).normal((7, -17), 7, (round(60_000 * detail**2), 2)))
    grows = landscape.grassiness(tufts) > Random(2).uniform(-0.04, 1, len(tufts))
    yield "Grass", landscape.grass(Random(4), tufts[grows & _is_outside(tufts)])


def trees(detail: float) -> Iterator[tuple[str, Surface, Array]]:
    """Each kind, and the points where a copy stands."""
    rng, near = Random(5), round(60_000 * detail**2) + 200
    cypresses = [(-15, 1), (-18, 6), (-21, -3), (6, 27), (9.5, 24), (3, 36), (-14, 20)]
    olives = [(-14, -7), (-24, -9), (13, 22), (10, 38), (-30, 6), (-12, 30), (-3, 24)]
    yield "Cypress", landscape.cypress(rng, near), landscape.on_ground(np.array(cypresses))
    yield "Olive", landscape.olive(rng, near), landscape.on_ground(np.array(olives))
    away = rng.uniform(45, 100, 50) * np.exp(1j * rng.uniform(1.2, 3.3, 50))
    grove = landscape.on_ground(np.column_stack([away.real, away.imag]))
    yield "Far Cypress", landscape.cypress(rng, near // 10), grove[:10]
    yield "Far Olive", landscape.olive(rng, near // 10), grove[10:]


def _at(x: float, y: float, above: float = 0) -> Array:
    return np.asarray(landscape.on_ground(np.array([(x, y)]))[0] + (0, 0, above))


def _is_outside(points: Array) -> Array:
    return np.asarray((abs(points[:, 0]) > _X[-1] + 1.6) | (abs(points[:, 1]) > _Y[-1] + 1.6))


def _columns() -> dict[tuple[float, float], int]:
    found: dict[tuple[float, float], int] = {}
    for y, row in ((_Y[0], _FRONT), (_Y[-1], _BACK)):
        found |= {(x, y): drums for x, drums in zip(_X, row, strict=True)}
    for x, row in ((_X[0], _LEFT), (_X[-1], _RIGHT)):
        found |= {(x, y): drums for y, drums in zip(_Y[1:-1], row, strict=True)}
    return found


def _steps(mason: Mason) -> Iterator[Surface]:
    """The lower two are only a rim. Some of their blocks are gone."""
    for step in range(3):
        size = 2 * np.array([_X[-1], _Y[-1]]) + 1.6 + 0.9 * (2 - step)
        counts = np.array([10 - step, 13 - step])
        for cell in np.ndindex(*counts):
            is_rim = 0 in cell or (cell == counts - 1).any()
            if not (is_rim or step == 2):
                continue
            place = (np.add(cell, 0.5) / counts - 0.5) * size + mason.rng.normal(0, 0.025, 2)
            block = mason.block((*size / counts, _STEP), 0.035 if is_rim else 0.08)
            yield block.placed((*place, step * _STEP - 0.1), *mason.rng.normal(0, 0.012, 2))


def _beams(mason: Mason, whole: list[tuple[float, float]]) -> Iterator[Surface]:
    """One from each whole column to the next, and on some a frieze and a cornice."""
    for (x, y), (dx, dy) in ((at, way) for at in whole for way in ((_BAY, 0), (0, _BAY))):
        if not np.isclose(whole, (x + dx, y + dy)).all(axis=1).any():
            continue
        parts = [mason.block((_BAY + 0.1, 1.1, 0.85), 0.028)]
        if y < -5 or mason.rng.uniform() < 0.45:
            parts.append(mason.block((_BAY, 1, 0.8), 0.03).placed((0, 0, 0.84)))
            for bar in (at + step for at in (-0.65, 0.65) for step in (-0.19, 0, 0.19)):
                parts.append(mason.block((0.15, 1.16, 0.78), 0.03, 0.3).placed((bar, 0, 0.85)))
            parts.append(mason.block((_BAY + 0.2, 1.7, 0.3)).placed((0, 0, 1.63)))
        at = (x + dx / 2, y + dy / 2, _FLOOR + COLUMN_HEIGHT - 0.02)
        yield joined(parts).placed(at, np.arctan2(dy, dx))


def _gable(mason: Mason) -> Iterator[Surface]:
    base, slope = _FLOOR + COLUMN_HEIGHT + 1.88, 0.25
    for course, (start, count) in enumerate(((1.5, 5), (3.4, 3), (5.3, 1))):
        for number in range(count):
            at = (_X[0] + start + 1.25 * number + 0.4, _Y[0], base + 0.47 * course)
            yield mason.block((1.25, 0.8, 0.48)).placed(at)
    for along in (0.7, 2.5, 4.3):
        at = (_X[0] + along, _Y[0], base + slope * along + 0.1)
        yield mason.block((1.86, 1.6, 0.3)).placed(at, 0, -slope)


def _wall(mason: Mason) -> Iterator[Surface]:
    """What is left of the inner room."""
    for x, courses in ((-3.4, (5, 7, 8, 8, 7, 5, 4)), (3.4, (1, 2, 2, 4, 5, 6, 6))):
        for number, height in enumerate(courses):
            for course in range(height):
                at = (x, 1.5 * (number - 3) + 0.7 * (course % 2), _FLOOR + 0.6 * course)
                yield mason.block((0.8, 1.5, 0.61), 0.045).placed(at, mason.rng.normal(0, 0.02))


def _fallen(mason: Mason) -> Iterator[Surface]:
    """A column that toppled outwards, and blocks from the roof."""
    for number, (x, y, turn) in enumerate(
        [(5, -12.4, -1.2), (5.6, -13.6, -0.9), (9.6, -15.6, -0.3), (10.8, -16, -0.7), (11, -7, 0.4)]
    ):
        yield mason.drum(number).placed(_at(x, y, 0.42), turn, np.pi / 2 - 0.05)
    yield mason.capital().placed(_at(7.6, -18.6, 0.66), 0.5, np.pi - 0.22)
    yield mason.drum(0, is_broken=True).placed(_at(12.4, -14.6, -0.1), 0, 0.12)
    for x, y in (
        (1.2, -14),
        (-2.5, -15.5),
        (10.4, -11),
        (12, -3),
        (10.2, 1),
        (-7, -13),
        (3.6, -17),
    ):
        block = mason.block(mason.rng.uniform((1.1, 0.7, 0.5), (2, 1, 0.8)), 0.018, wear=1.4)
        yield block.placed(_at(x, y, -0.12), mason.rng.uniform(0, 3), mason.rng.normal(0, 0.15))


def _rubble(mason: Mason) -> Iterator[Surface]:
    rng = mason.rng
    for count, spread, radii, spacing in ((500, 6, (0.04, 0.2), 0.02), (60, 22, (0.3, 1.3), 0.05)):
        points = landscape.on_ground(rng.normal((7, -16), spread, (count, 2)))
        is_clear = np.linalg.norm(points - EYE, axis=1) > 12 * radii[1]
        for point in points[_is_outside(points) & is_clear]:
            radius = radii[0] + (radii[1] - radii[0]) * rng.uniform() ** 2
            yield mason.boulder(radius, spacing).placed(point, rng.uniform(0, 6))
