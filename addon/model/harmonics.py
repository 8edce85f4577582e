"""Real spherical harmonics, in the order and with the signs that Gaussian splats use."""

import math

import numpy as np

from ..common.arrays import Array

CONSTANT = 0.5 / math.sqrt(math.pi)  # the harmonic of degree 0
HIGHEST_DEGREE = 4
_SAMPLES = 64


def count_up_to(degree: int) -> int:
    """Count the harmonics from degree 1 up to this one."""
    return (degree + 1) ** 2 - 1


def band(degree: int) -> slice:
    """Return the places of one degree's harmonics, among those from degree 1 up."""
    return slice(count_up_to(degree - 1), count_up_to(degree))


def band_matrix(degree: int, turn: Array) -> Array:
    """Return what a rotation or a reflection of space does to one degree's coefficients.

    It is fitted to sample directions, which is exact, since a band turns into itself.
    """
    steps = np.arange(_SAMPLES) + 0.5
    heights, angles = 2 * steps / _SAMPLES - 1, steps * math.pi * (3 - math.sqrt(5))
    rings = np.sqrt(1 - heights**2)
    directions = np.column_stack([rings * np.cos(angles), rings * np.sin(angles), heights])
    before, after = _evaluate(degree, directions), _evaluate(degree, directions @ turn.T)
    matrix: Array = np.linalg.lstsq(after, before, rcond=None)[0]
    return matrix.round(12).astype(np.float32)


def _evaluate(degree: int, directions: Array) -> Array:
    """Evaluate a band, with the Condon-Shortley phase and up to a common factor."""
    x, y, z = directions.T
    columns = []
    for order in range(-degree, degree + 1):
        m = abs(order)
        norm = math.sqrt((2 if m else 1) * math.factorial(degree - m) / math.factorial(degree + m))
        wave = (-x - 1j * y) ** m
        legendre = np.polynomial.Legendre.basis(degree).deriv(m)(z)
        columns.append(norm * legendre * (wave.imag if order < 0 else wave.real))
    return np.column_stack(columns)
