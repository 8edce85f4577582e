"""Stand a scene upright whose file does not say which way is up."""

import numpy as np

from ...common.arrays import Array
from ..scene import Scene
from .recentre import move

# For each axis, the rows of the turn that takes it to Z.
_TURNS = {
    "X": ((0, 0, -1), (0, 1, 0), (1, 0, 0)),
    "Y": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "Z": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "NEGATIVE_X": ((0, 0, 1), (0, 1, 0), (-1, 0, 0)),
    "NEGATIVE_Y": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "NEGATIVE_Z": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
}


def stand_upright(scene: Scene, up_axis: str) -> None:
    """Turn the scene's objects so that this axis becomes Z. Their meshes stay as they are."""
    if up_axis != "Z":
        turn: Array = np.eye(4)
        turn[:3, :3] = _TURNS[up_axis]
        move(scene, turn)
