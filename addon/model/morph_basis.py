"""Find a few morph targets whose mixtures give every shape that a mesh takes."""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Array

_NORMAL_TOLERANCE = 0.04  # the root mean square over a mesh: about two degrees


class Target(NamedTuple):
    offsets: Array
    normal_offsets: Array


class MorphBasis:
    """Grows by Gram and Schmidt's method, so that it never holds more than the targets.

    A shape is one vector of its offsets and its normals' offsets, each divided by its tolerance.
    """

    def __init__(self, vertex_count: int, tolerance: float, follows_normals: bool) -> None:
        self._split, self._tolerance = 3 * vertex_count, tolerance
        self._follows_normals = follows_normals  # or else only positions call for a new target
        self._vectors: list[Array] = []
        self._weights: list[list[float]] = []

    def __len__(self) -> int:
        return len(self._vectors)

    @property
    def size(self) -> int:
        return sum(vector.nbytes for vector in self._vectors)

    def add_rest_shape(self) -> None:
        self._weights.append([])

    def add_shape(self, shape: Target) -> None:
        parts = (shape.offsets / self._tolerance, shape.normal_offsets / _NORMAL_TOLERANCE)
        remainder = np.concatenate(parts, axis=None).astype(np.float32)
        self._weights.append(weights := [])
        for vector in self._vectors:
            weights.append(float(vector @ remainder))
            remainder -= np.float32(weights[-1]) * vector
        offsets, normals = remainder[: self._split].reshape(-1, 3), remainder[self._split :]
        is_turned = self._follows_normals and normals @ normals > len(normals) / 3
        if is_turned or np.einsum("ij,ij->i", offsets, offsets).max() > 1:
            weights.append(float(np.linalg.norm(remainder)))
            self._vectors.append(remainder / np.float32(weights[-1]))

    def targets_and_weights(self) -> tuple[list[Target], Array]:
        """Return the targets, and for each shape a row of weights between -1 and 1."""
        weights = np.array([row + [0.0] * (len(self) - len(row)) for row in self._weights])
        peaks = np.abs(weights).max(axis=0)
        targets = [
            Target(
                vector[: self._split].reshape(-1, 3) * np.float32(peak * self._tolerance),
                vector[self._split :].reshape(-1, 3) * np.float32(peak * _NORMAL_TOLERANCE),
            )
            for vector, peak in zip(self._vectors, peaks, strict=True)
        ]
        return targets, weights / peaks
