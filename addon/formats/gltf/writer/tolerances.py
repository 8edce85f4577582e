"""How far a key may be off, going by the size of what it moves and by the leverage that it has."""

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ....common.arrays import Array
from ....model.scene import Mesh, Node, Scene

ERROR = 1e-3  # of the size of the largest mesh that a key moves


class Extent(NamedTuple):
    size: float  # of the largest mesh
    reach: float  # from the origin to the farthest vertex
    morph_reaches: tuple[float, ...] = ()


_UNKNOWN = Extent(1, 1)
_CAMERA = Extent(1, 10)  # which magnifies its own turns


class Tolerances:
    def __init__(self, scene: Scene, meshes: Mapping[Mesh, Callable[[], Extent]]) -> None:
        self._scene, self._meshes = scene, meshes

    def of(self, node: Node, path: str) -> Array:
        """Return one in the track's own unit, which is radians for a rotation; or one a morph."""
        if path == "weights" and node.mesh:
            size, _, reaches = self._meshes[node.mesh]()
            return (ERROR * (size or 1) / np.maximum(reaches, 1e-30)).clip(max=0.01)
        size, reach, _ = self._extents.get(node, _UNKNOWN)
        scale = 1 if path == "rotation" else self._greatest(node, "scale") or 1
        return np.array(ERROR * scale * (size if path == "translation" else min(1, size / reach)))

    def _greatest(self, node: Node, path: str) -> float:
        values = [np.array([getattr(node.transform, path)]), *self._keys[node, path]]
        norm = 2 if path == "translation" else np.inf
        return max(float(np.linalg.norm(rows, norm, axis=1).max()) for rows in values)

    @functools.cached_property
    def _keys(self) -> dict[tuple[Node, str], list[Array]]:
        found = defaultdict(list)
        for clip in self._scene.clips:
            for target, track in clip.tracks.items():
                found[target].append(track.values)
        return found

    @functools.cached_property
    def _extents(self) -> dict[Node, Extent]:
        """Map each node to the extent of all that it carries, in its own space."""
        extents: dict[Node, Extent] = {}

        def include(node: Node, size: float, reach: float) -> None:
            if size > 0:
                known = extents.get(node, Extent(0, size / 2))
                extents[node] = Extent(max(known.size, size), max(known.reach, reach))

        for node in self._scene.nodes:
            if node.camera:
                include(node, *_CAMERA[:2])
            if node.mesh is None or node.mesh not in self._meshes:
                continue
            size, reach, _ = self._meshes[node.mesh]()
            if node.skin:
                scales = np.linalg.norm(node.skin.inverse_binds[:, :3, 0], axis=1).tolist()
                for joint, scale in zip(node.skin.joints, scales, strict=True):
                    include(joint, size * scale, size * scale / 2)
            elif many := node.instances:
                scale = float(np.abs(many.scale).max())
                include(node, size * scale, reach * scale + float(np.abs(many.translation).max()))
            else:
                include(node, size, reach)
        for node in reversed(self._scene.nodes):
            if node.parent and node in extents:
                (size, reach, _), scale = extents[node], self._greatest(node, "scale")
                include(
                    node.parent, size * scale, reach * scale + self._greatest(node, "translation")
                )
        return extents
