"""The valley, the hills around it, and what grows there."""

import numpy as np

from glb import Array
from shapes import Random, unit

from .surfaces import Surface, fractal, joined, mixed, noise, normals, quads, ramp

_REACH = 150
_EARTH, _STRAW, _GREEN = (0.24, 0.16, 0.08), (0.42, 0.31, 0.11), (0.11, 0.15, 0.035)
_SCRUB, _CLIFF, _HAZE = (0.045, 0.065, 0.025), (0.33, 0.28, 0.22), (0.15, 0.21, 0.29)


def on_ground(places: Array) -> Array:
    """Points for rows of x and y."""
    flat = np.column_stack([places, np.zeros(len(places))])
    distance = np.hypot(*places.T)
    height = 0.035 * fractal(flat * 1.3, 5, 0.6) + 0.5 * noise(flat / 9) * ramp(distance, 10, 30)
    peaks = 1 + fractal(flat / 70 + 7.3, 7, 0.47, ridged=True)
    flat[:, 2] = height + 12 * peaks * ramp(distance, 35, 150)
    return flat


def grassiness(points: Array) -> Array:
    return ramp(fractal(points * (0.25, 0.25, 0), 4, 0.65), -0.35, 0.25)


def ground(detail: float) -> Surface:
    """Densest around the temple, as a survey would be."""
    count = round(1200 * detail)
    lines = _REACH * np.sinh(np.linspace(-3.3, 3.3, count)) / np.sinh(3.3)
    points = on_ground(np.dstack(np.meshgrid(lines + 5, lines - 12)).reshape(-1, 2))
    faces, distance = quads(count, count), np.hypot(*points.T[:2])
    grass = mixed(_STRAW, _GREEN, ramp(fractal(points / 6, 3), -0.5, 0.6))
    colors = mixed(_EARTH, grass, 0.8 * grassiness(points))
    colors *= 1 + 0.25 * fractal(points * 7, 3, 0.8)[:, None]
    scrub = ramp(fractal(points / 12, 4, 0.8), -0.6, 0.2) * ramp(distance, 30, 70)
    steep = ramp(normals(points, faces)[:, 2], 0.85, 0.7)
    colors = mixed(mixed(colors, _SCRUB, scrub), _CLIFF, 0.7 * steep * ramp(distance, 30, 70))
    return Surface(points, faces, mixed(colors, _HAZE, 0.6 * ramp(distance, 30, 190)))


def grass(rng: Random, tufts: Array) -> Surface:
    """Twelve blades at each point."""
    roots = tufts.repeat(12, axis=0)
    lean = rng.normal(0, 0.3, roots.shape) * (1, 1, 0)
    length = (0.08 + rng.gamma(2, 0.06, len(tufts))).repeat(12) * rng.uniform(0.5, 1, len(roots))
    across = 0.007 * unit(rng.normal(size=roots.shape) * (1, 1, 0))
    roots = roots + 0.15 * lean
    tips = roots + (lean + np.array([0, 0, 1])) * length[:, None]
    greenness = ramp(fractal(roots / 6, 3) + rng.normal(0, 0.3, len(roots)), -0.5, 0.6)
    colors = 1.35 * mixed(_STRAW, _GREEN, greenness)
    return _cards(np.stack([roots - across, roots + across, tips], axis=1), colors)


def cypress(rng: Random, leaves: int) -> Surface:
    height = rng.uniform(0, 1, leaves // 60 + 1) ** 1.2
    radius = 1.25 * np.sin(np.pi * (0.04 + 0.96 * height) ** 0.6) * rng.uniform(0.6, 1, len(height))
    around = radius * np.exp(2j * np.pi * rng.uniform(size=len(height)))
    sprays = np.column_stack([around.real, around.imag, 0.4 + 11 * height])
    return _tree(rng, sprays, (0.11, 0.11, 0.34), leaves, (0.04, 0.07, 0.022))


def olive(rng: Random, leaves: int) -> Surface:
    boughs = unit(rng.normal(size=(14, 3))) * (1.8, 1.8, 1.1) + np.array([0, 0, 2.5])
    count = leaves // 60 + 1
    sprays = boughs[rng.randint(14, size=count)] + 0.8 * unit(rng.normal(size=(count, 3)))
    return _tree(rng, sprays, (0.17, 0.17, 0.14), leaves, (0.1, 0.135, 0.05))


def _tree(
    rng: Random, sprays: Array, spread: tuple[float, ...], leaves: int, color: tuple[float, ...]
) -> Surface:
    """Fewer leaves are larger, so that the crown stays as dense."""
    spray = rng.randint(len(sprays), size=leaves)
    centres = sprays[spray] + rng.normal(size=(leaves, 3)) * spread
    corners = centres[:, None] + unit(rng.normal(size=(leaves, 3, 3))) * 15 / leaves**0.5
    shade = rng.uniform(0.6, 1.5, len(sprays))[spray] * rng.uniform(0.8, 1.2, leaves)
    return joined([_cards(corners, np.outer(shade, color)), _trunk()])


def _trunk() -> Surface:
    ring = np.outer((0.3, 0.18, 0.15, 0.05), np.exp(2j * np.pi * np.arange(8) / 8)).ravel()
    points = np.column_stack([ring.real, ring.imag, np.repeat((-0.5, 0.3, 1.5, 3), 8)])
    return Surface(points, quads(4, 8, wrap=True), np.tile((0.07, 0.05, 0.035), (32, 1)))


def _cards(corners: Array, colors: Array) -> Surface:
    faces = np.arange(3 * len(corners)).reshape(-1, 3)
    return Surface(corners.reshape(-1, 3), faces, colors.repeat(3, axis=0))
