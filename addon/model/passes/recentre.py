"""Bring a scene that lies far away to the origin, while its transforms are still doubles.

Blender's are float32, which at the Earth's radius cannot tell places half a metre apart.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from .. import earth
from ..geometry import POSITION, Attribute, Geometry, Mapping
from ..scene import TRANSFORM_PATHS, Mesh, Node, Scene, Track
from ..transform import IDENTITY, Transform, quaternion, rotation_matrix, sandwich

FAR = 2.0**16  # metres; from here on, float32 steps by 8 mm
_FAR_VERTICES = 2.0**13  # and by 1 mm
_SAMPLE = 64  # vertices that tell where a mesh lies
_STILL = np.zeros(3)


class Extent(NamedTuple):
    """Where a scene's meshes are, roughly."""

    middle: Array  # the place of the one nearest to the centre
    size: float

    def is_far(self, units: float) -> bool:
        """A scene that is as large as it is distant would gain nothing by moving."""
        return float(np.abs(self.middle).max()) > max(FAR * units, 2 * self.size)

    def is_nearer_to(self, places: Array) -> bool:
        """Whether it is nearer to any of these than to the origin."""
        distances = np.linalg.norm(places - self.middle, axis=-1)
        return bool((distances < np.linalg.norm(self.middle) / 2).any())

    def origin(self, units: float) -> Transform:
        """A frame among the meshes. On the Earth, its X is east, Y north and Z up."""
        place = np.rint(self.middle / units)
        if not earth.is_on_surface(place):
            return Transform.of(place * units)
        return Transform.of(place * units, quaternion(earth.east_north_up(place)))


def far_offset(positions: Array) -> Array:
    """What a reader should move from these doubles into their node. Zero if they are near."""
    middle: Array = np.rint(np.median(positions, axis=0))
    spread = np.median(np.abs(positions - middle).max(axis=1))
    return middle if np.abs(middle).max() > max(_FAR_VERTICES, 16 * spread) else np.zeros(3)


def extent_of(scene: Scene, geometries: dict[Mesh, Geometry], units: float) -> Extent | None:
    """By the objects' origins where it can, so that every level of detail gives the same.

    None for a scene that is plainly near the origin.
    `units` is the number of the scene's units in a metre.
    """
    centres = {mesh: _centre(geometry, units) for mesh, geometry in geometries.items()}
    if not (any(centre is not _STILL for centre in centres.values()) or _may_be_far(scene, units)):
        return None
    parents, found = {node.parent for node in scene.nodes}, [np.empty((0, 3))]
    has_meshes = any(node.mesh for node in scene.nodes)
    with np.errstate(over="ignore", invalid="ignore"):
        for node, world in scene.world_matrices().items():
            if node.mesh or not (has_meshes or node in parents):
                found.append(_places(node, centres) @ world[:3, :3].T + world[:3, 3])
    places = np.concatenate(found)
    if not len(places := places[(np.abs(places) < 1e30).all(axis=1)]):
        return None
    low, high = places.min(axis=0), places.max(axis=0)
    middle = places[np.linalg.norm(places - (low + high) / 2, axis=1).argmin()]
    return Extent(middle, float((high - low).max()))


def _may_be_far(scene: Scene, units: float) -> bool:
    """A bound that needs no matrices, since nearly every scene is near and some are huge."""
    reach: dict[Node | None, tuple[float, float]] = {None: (0.0, 1.0)}  # distance, and scale
    for node in scene.nodes:
        (distance, scale), (translation, _, own_scale) = reach[node.parent], node.transform
        distance += scale * math.hypot(*translation)
        reach[node] = (distance, scale := scale * max(map(abs, own_scale)))
        if node.instances:
            distance += scale * 2 * float(np.abs(node.instances.translation).max())
        if distance > FAR * units / 2 or node.parent_inverse is not None:
            return True
    return False


def _centre(geometry: Geometry, units: float) -> Array:
    """A mesh's own origin, unless its vertices are far from that."""
    count, positions = geometry.vertex_count, geometry.attributes[POSITION]
    probes = {0, count // 2, count - 1} if count else ()  # of which one may be a stray at zero
    if all(max(map(abs, _value_at(positions, row))) < FAR * units for row in probes):
        return _STILL
    sample = positions.take(np.arange(0, count, count // _SAMPLE + 1)).values().astype(float)
    return far_offset(np.nan_to_num(sample) / units) * units


def _value_at(positions: Attribute, index: int) -> list[float]:
    """In plain Python, which for one row is many times as quick as an array's way."""
    row, mapping = positions.stored[index].tolist(), positions.mapping or Mapping.scaling(3)
    return [row[column] * scale + offset for column, scale, offset in zip(*mapping, strict=True)]


def _places(node: Node, centres: dict[Mesh, Array]) -> Array:
    centre = centres.get(node.mesh, _STILL) if node.mesh else _STILL
    if (many := node.instances) is None:
        return centre[None]
    if not centre.any():
        return many.translation
    turned = np.einsum("nij,nj->ni", rotation_matrix(many.rotation), many.scale * centre)
    places: Array = many.translation + turned
    return places


def recentre(scene: Scene, origin: Transform, units: float) -> None:
    """Express the scene in the frame `origin`."""
    _bring_parents(scene, np.array(origin.translation), units)
    move(scene, np.linalg.inv(origin.matrix()))


def shorten_levers(scene: Scene) -> None:
    """Make a far scene safe to store with float32 rotations, which would swing far children."""
    if (extent := extent_of(scene, {}, 1)) and extent.is_far(1):
        _bring_parents(scene, np.rint(extent.middle), 1)


def _bring_parents(scene: Scene, place: Array, units: float) -> None:
    """Bring to `place` the distant nodes that only place others. Those others do not move."""
    children, moving = scene.children(), scene.animated(*TRANSFORM_PATHS)
    with np.errstate(over="ignore", invalid="ignore"):
        worlds = scene.world_matrices()
    for node, world in worlds.items():
        only_places = node.instances or (node.is_empty and node in children and not node.bone)
        if not only_places or node in moving or not np.abs(world).max() < 1e30:
            continue
        if np.abs(way := place - world[:3, 3]).max() > FAR * units:
            shift = np.linalg.lstsq(world[:3, :3], way, rcond=None)[0]  # in its own space
            moved = node.transform.matrix()[:3] @ (*shift, 1)
            node.transform = node.transform._replace(translation=tuple(moved.tolist()))
            if many := node.instances:
                node.instances = replace(many, translation=many.translation - shift)
            _premultiply(scene, children.get(node, []), Transform.of(-shift).matrix())


def move(scene: Scene, matrix: Array) -> None:
    """Turn and shift the whole scene, with its animation."""
    _premultiply(scene, [node for node in scene.nodes if not node.parent], matrix)


def move_far(scene: Scene, origin: Transform) -> None:
    """The reverse of `recentre`. Keys cannot hold far places, so what has any gets a parent."""
    animated = scene.animated("translation")
    keyed = [node for node in scene.nodes if not node.parent and node in animated]
    if keyed:
        layers = tuple(sorted({layer for node in keyed for layer in node.scenes}))
        scene.nodes.insert(0, parent := Node("Site Origin", scenes=layers))
        for node in keyed:
            node.parent = parent
    move(scene, origin.matrix())


def _premultiply(scene: Scene, nodes: list[Node], rigid: Array) -> None:
    turn = sandwich(quaternion(rigid[:3, :3]), np.array(IDENTITY.rotation))
    changes = {"translation": (rigid[:3, :3], rigid[:3, 3]), "rotation": (turn, np.zeros(4))}
    for node in nodes:
        if node.parent and node.parent_inverse is not None:
            node.parent_inverse = rigid @ node.parent_inverse
            continue
        for path, (linear, shift) in changes.items():
            value = linear @ getattr(node.transform, path) + shift
            node.transform = node.transform._replace(**{path: tuple(value.tolist())})
            for clip in scene.clips:
                if track := clip.tracks.get((node, path)):
                    clip.tracks[node, path] = _changed(track, linear, shift)


def _changed(track: Track, linear: Array, shift: Array) -> Track:
    tangents = None if track.tangents is None else track.tangents @ linear.T
    return track._replace(values=track.values @ linear.T + shift, tangents=tangents)
