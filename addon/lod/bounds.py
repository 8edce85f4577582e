"""Boxes and spheres round meshes and their copies. A box is its low and its high corner."""

import numpy as np

from ..common.arrays import Array
from .graph import Graph


def box_of(graph: Graph) -> Array:
    """Return a box round a mesh at any detail, which may be some way from its surface."""
    groups = graph.groups[graph.groups["level"] == 0]
    if not len(groups):
        return np.zeros((2, 3))
    centres, radii = groups["centre"], groups["radius"][:, None]
    return np.array([(centres - radii).min(axis=0), (centres + radii).max(axis=0)], float)


def largest_scales(matrices: Array) -> Array:
    """Return the length of each matrix's longest axis."""
    scales: Array = np.linalg.norm(matrices[:, :3, :3], axis=1).max(axis=1)
    return scales


def spheres_round(box: Array, matrices: Array) -> tuple[Array, Array]:
    """Return the centre and the radius of each copy of a box."""
    centres = matrices[:, :3, :3] @ box.mean(axis=0) + matrices[:, :3, 3]
    return centres, largest_scales(matrices) * np.linalg.norm(box[1] - box[0]) / 2
