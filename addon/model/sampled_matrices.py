"""Turn a series of matrices into what nodes can hold: translations, rotations and scales."""

import itertools

import numpy as np

from ..common.arrays import Array
from .transform import compose, decompose

_SHEAR = 3e-4  # less than this is rounding in float32
_JACOBI_SWEEPS = 5
_SIGNED_PERMUTATIONS = np.array(
    [
        np.eye(3)[list(order)] * signs
        for order in itertools.permutations(range(3))
        for signs in itertools.product((1, -1), repeat=3)
    ]
)
_QUARTER_TURNS = _SIGNED_PERMUTATIONS[np.linalg.det(_SIGNED_PERMUTATIONS) > 0]


def are_invertible(matrices: Array) -> Array:
    sizes = np.linalg.svd(matrices[..., :3, :3], compute_uv=False)
    invertible: Array = sizes[..., 2] > np.maximum(1e-5 * sizes[..., 0], 1e-12)
    return invertible


def nearest_where(mask: Array) -> Array:
    """Return for each place the nearest one at which the mask is set. It must be set somewhere."""
    places = np.flatnonzero(mask)
    nearest: Array = places[np.searchsorted((places[1:] + places[:-1]) / 2, np.arange(len(mask)))]
    return nearest


def relative_to(parents: Array, worlds: Array) -> Array | None:
    """Return the local matrices that give these world matrices, or None if there are none.

    Under a parent whose scale is zero many would do, so the nearest known one is tried first.
    """
    known = are_invertible(parents)
    local = np.tile(np.eye(4), (len(worlds), 1, 1))
    local[known] = np.linalg.solve(parents[known], worlds[known])
    if known.all():
        return local
    local = local[nearest_where(known)] if known.any() else local

    def misses() -> Array:
        errors = np.abs(parents @ local - worlds).max(axis=(1, 2))
        return ~known & (errors > 1e-4 * np.abs(worlds[:, :3]).max(axis=(1, 2)) + 1e-7)  # type: ignore[no-any-return]

    wrong = misses()
    remainder = (worlds - parents @ local)[wrong, :3]
    local[wrong, :3] += np.linalg.pinv(parents[wrong, :3, :3], 1e-5) @ remainder
    return None if misses().any() else local


def shearless_factors(matrices: Array) -> list[Array]:
    """Return the series itself, or two without shear whose product it is, outermost first."""
    errors = np.abs(compose(*decompose(matrices)) - matrices).max(axis=(1, 2))
    if (errors <= _SHEAR * np.abs(matrices[:, :3, :3]).max(axis=(1, 2)) + 1e-12).all():
        return [matrices]
    turns = np.tile(np.eye(4), (len(matrices), 1, 1))
    turns[:, :3, :3] = _stretch_axes(matrices[:, :3, :3])
    return [matrices @ turns, turns.transpose(0, 2, 1)]


def _stretch_axes(linear: Array) -> Array:
    """Return each matrix's right singular vectors, as rotations that change gradually.

    An SVD picks any axes where two stretches are equal. Jacobi's method turns as little as it can.
    """
    axes = np.tile(np.eye(3), (len(linear), 1, 1))
    noise = 1e-6 * np.square(linear).sum(axis=(1, 2))
    for one, other in [(0, 1), (0, 2), (1, 2)] * _JACOBI_SWEEPS:
        a, b = (np.einsum("nij,nj->ni", linear, axes[:, :, axis]) for axis in (one, other))
        skew, difference = 2 * (a * b).sum(axis=1), (a * a - b * b).sum(axis=1)
        angles = np.arctan2(skew * np.where(difference < 0, -1, 1), np.abs(difference)) / 2
        angles = np.where(np.abs(skew) > noise, angles, 0)[:, None]
        first, second = axes[:, :, one].copy(), axes[:, :, other].copy()
        axes[:, :, one] = np.cos(angles) * first + np.sin(angles) * second
        axes[:, :, other] = np.cos(angles) * second - np.sin(angles) * first
    for sample in range(1, len(axes)):
        choices = axes[sample] @ _QUARTER_TURNS
        axes[sample] = choices[(choices * axes[sample - 1]).sum(axis=(1, 2)).argmax()]
    return axes


def transform_series(matrices: Array) -> tuple[Array, Array, Array]:
    """Decompose them. Where the scale is zero, the rotation is that of the nearest other sample."""
    translation, rotation, scale = decompose(matrices)
    if (shown := np.abs(scale).max(axis=1) > 0).any():
        rotation = rotation[nearest_where(shown)]
    return translation, rotation, scale


def without_flips(rotations: Array) -> Array:
    """Negate quaternions so that each lies on the same side as the one before."""
    flips = np.einsum("ij,ij->i", rotations[:-1], rotations[1:]) < 0
    steady: Array = rotations * np.cumprod(np.append(1, np.where(flips, -1, 1)))[:, None]
    return steady
