"""The IDs by which a dependency graph tells instances apart."""

import numpy as np

from ...common.arrays import Array

NO_ID = 2**31 - 1  # what Blender pads a persistent ID with


def outermost_ids(chains: Array, are_borrowed: Array) -> tuple[Array, Array]:
    """Return the ID of each one's outermost instance, and a mask of those that have one.

    An ID lists the innermost level first. Points or curves beside the instances are drawn as
    instances of one level that borrow their owner's object, and put the real ones a level deeper.
    """
    depths = (chains != NO_ID).sum(axis=1)
    is_component = (depths == 1) & are_borrowed
    ids = chains[np.arange(len(chains)), depths - 1 - is_component.any()]
    return np.where(is_component, NO_ID, ids), ~is_component
