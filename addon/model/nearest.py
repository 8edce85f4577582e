"""Find the nearest of many points, for each of many others."""

import numpy as np

from ..common.arrays import Array

_FEW_PAIRS = 1 << 15


def nearest(points: Array, targets: Array) -> tuple[Array, Array]:
    """Return the number of the nearest target to each point, and its distance.

    The points are halved again and again, and each half keeps only the targets that could serve it.
    """
    points, targets = points.astype(float), targets.astype(float)
    found, distances = np.zeros(len(points), np.intp), np.full(len(points), np.inf)
    pending = (
        [(np.arange(len(points)), np.arange(len(targets)))] if points.size and targets.size else []
    )
    while pending:
        asking, candidates = pending.pop()
        low, high = points[asking].min(axis=0), points[asking].max(axis=0)
        apart = np.linalg.norm(targets[candidates] - (low + high) / 2, axis=1)
        candidates = candidates[apart <= apart.min() + np.linalg.norm(high - low)]
        if len(asking) > 1 and len(asking) * len(candidates) > _FEW_PAIRS:
            order = np.argsort(points[asking, (high - low).argmax()])
            pending += [(half, candidates) for half in np.array_split(asking[order], 2)]
        else:
            apart = np.linalg.norm(points[asking, None] - targets[candidates], axis=2)
            found[asking], distances[asking] = candidates[apart.argmin(axis=1)], apart.min(axis=1)
    return found, distances
