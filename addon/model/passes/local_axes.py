"""Give cameras, lights and bones Blender's own axes, without moving anything."""

import numpy as np

from ...common.arrays import Array
from ..scene import TRANSFORM_PATHS, Node, Scene, Track
from ..transform import Y_UP_TO_Z_UP, Transform, quaternion, sandwich, uniform_scale

Affine = tuple[Array, Array | float]


def convert_local_axes(scene: Scene) -> None:
    """Rewrite transforms and tracks: a bone's become its pose, relative to its rest."""
    spaces = {}
    for node in scene.nodes:
        own, parents = correction_of(node), correction_of(node.parent) if node.parent else None
        if own is None and parents is None:
            continue
        before = np.eye(4) if parents is None else np.linalg.inv(parents)
        above = node.parent.bone if node.parent else None
        if node.bone:
            before = np.linalg.inv(node.bone.rest) @ (above.rest @ before if above else before)
        elif above:
            before[1, 3] -= above.length  # an object hangs from its bone's tail
        if node.parent_inverse is not None:
            before, node.parent_inverse = before @ node.parent_inverse, None
        spaces[node] = (before, np.eye(4) if own is None else own)
    change_spaces(scene, spaces)


def restore_local_axes(scene: Scene) -> None:
    """The reverse. What lies between a node and its parent is left in its `parent_inverse`."""
    spaces = {}
    for node in scene.nodes:
        own, parents = correction_of(node), correction_of(node.parent) if node.parent else None
        if own is None and parents is None:
            continue
        before = np.eye(4) if parents is None else parents.copy()
        above = node.parent.bone if node.parent else None
        if node.bone:
            before = (before @ np.linalg.inv(above.rest) if above else before) @ node.bone.rest
        elif above:
            before[:3, 3] += before[:3, 1] * above.length
        if node.parent_inverse is not None:
            before, node.parent_inverse = np.eye(4), before @ node.parent_inverse
        spaces[node] = (before, np.eye(4) if own is None else np.linalg.inv(own))
    change_spaces(scene, spaces)


def change_spaces(scene: Scene, spaces: dict[Node, tuple[Array, Array]]) -> None:
    """Put each node's transform, and its tracks, between the two matrices that it is given."""
    changes = {node: _changes(*matrices) for node, matrices in spaces.items()}
    for node, change in changes.items():
        parts = zip(change.values(), node.transform, strict=True)
        node.transform = Transform.of(*(linear @ part + shift for (linear, shift), part in parts))

    for clip in scene.clips:
        for (node, path), track in clip.tracks.items():
            if node in changes and path in TRANSFORM_PATHS:
                clip.tracks[node, path] = _changed(track, *changes[node][path])


def keep_uneven_scales(scene: Scene) -> None:
    """Leave Blender's axes to a bone that is scaled unevenly, unless its joint's lie along them."""
    scales = [(node, np.array([node.transform.scale])) for node in scene.nodes if node.bone]
    scales += [
        (n, t.values) for c in scene.clips for (n, path), t in c.tracks.items() if path == "scale"
    ]
    for node, values in scales:
        if node.bone and np.ptp(values, axis=1).max() > 2e-3 * np.abs(values).max():
            turn = np.abs(node.bone.correction[:3, :3])
            if turn.sum() > 3.001 * turn.max():
                node.bone.correction = Y_UP_TO_Z_UP


def correction_of(node: Node) -> Array | None:
    """Return what takes the node's own axes in glTF to those in Blender, if they differ."""
    if node.bone:
        return node.bone.correction
    return Y_UP_TO_Z_UP if node.camera or node.light else None


def _changes(before: Array, after: Array) -> dict[str, Affine]:
    """What `before @ transform @ after` does to each part of the transform.

    Both scale uniformly, and `after` does not translate. If it turns other than by right angles,
    the transform's scale must be uniform too.
    """
    sizes = uniform_scale(before), uniform_scale(after)
    turns = np.array([before[:3, :3] / sizes[0], after[:3, :3] / sizes[1]])
    return {
        "translation": (before[:3, :3], before[:3, 3]),
        "rotation": (sandwich(*quaternion(turns)), 0.0),
        "scale": (turns[1].T ** 2 * sizes[0] * sizes[1], 0.0),
    }


def _changed(track: Track, linear: Array, shift: Array | float) -> Track:
    tangents = None if track.tangents is None else track.tangents @ linear.T
    return track._replace(values=track.values @ linear.T + shift, tangents=tangents)
