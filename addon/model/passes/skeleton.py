"""Find the armatures among a scene's nodes, and give their bones a direction and a length."""

from collections import defaultdict

import numpy as np

from ...common.arrays import Array
from ..scene import Bone, Node, Scene, Skin
from ..transform import (
    Y_UP_TO_Z_UP,
    is_invertible,
    nearest_rotation,
    rotation_matrix,
    uniform_scale,
)
from .median import median

_AUTHORED_AXIS = np.array([0.0, 0, 1])  # glTF's +Y: where a joint from Blender points


def find_armatures(scene: Scene, skins: list[Skin]) -> dict[Node, list[Node]]:
    """Each armature, and its bones with parents first. Skins that touch share an armature.

    The node above the bones becomes the armature if it is free to; otherwise one is put between.
    """
    spans = {skin: _span(skin) for skin in skins}
    bones = set().union(*spans.values())
    top: dict[Node, Node] = {}
    for node in scene.nodes:
        if node in bones:
            top[node] = top[node.parent] if node.parent in bones else node

    families: list[tuple[Skin, set[Node]]] = []  # the top bones that belong together
    for skin, span in spans.items():
        tops = {top[bone] for bone in span}
        related = [family for family in families if family[1] & tops]
        families = [family for family in families if family not in related]
        families.append((related[0][0] if related else skin, tops.union(*(f[1] for f in related))))

    armature_of = {}
    for skin, tops in families:
        first = next(iter(tops))
        armature = first.parent
        if armature is None or not armature.is_empty:
            scenes = tuple(sorted({index for bone in tops for index in bone.scenes}))
            armature = Node(parent=armature, scenes=scenes)
            scene.nodes.append(armature)
        armature.is_armature = True
        armature.name = armature.name or skin.name or "Armature"
        for bone in tops:
            bone.parent = armature_of[bone] = armature
    scene.sort()

    armatures = defaultdict(list)
    for node in scene.nodes:
        if node in bones:
            armatures[armature_of[top[node]]].append(node)
    return dict(armatures)


def _span(skin: Skin) -> set[Node]:
    """The joints, and the nodes between them and their nearest common ancestor."""
    below: dict[Node | None, list[Node]] = defaultdict(list)
    span: set[Node] = set()
    for joint in skin.joints:
        node: Node | None = joint
        while node and node not in span:
            span.add(node)
            below[node.parent].append(node)
            node = node.parent
    joints, above = set(skin.joints), below[None]
    while len(above) == 1 and above[0] not in joints:
        span.remove(above[0])
        above = below[above[0]]
    return span


def shape_bones(armature: Node, binds: dict[Node, Array], stretched: set[Node]) -> None:
    """Give each joint a bone that rests at its bind matrix and reaches for its children.

    A rig whose joints mostly point along Y keeps its axes. A joint in `stretched` is scaled
    unevenly, which a bone can follow only if it lies along one of the joint's axes.
    """
    scales = {j: uniform_scale(bind) if is_invertible(bind) else 1.0 for j, bind in binds.items()}
    turns = {j: nearest_rotation(bind[:3, :3] / scales[j]) for j, bind in binds.items()}
    size = extent(list(binds.values()))
    reaches: dict[Node, list[Array]] = defaultdict(list)
    for joint, bind in binds.items():
        if joint.parent in binds:
            reach = (bind[:3, 3] - binds[joint.parent][:3, 3]) @ turns[joint.parent]
            if np.linalg.norm(reach) > 1e-4 * size:
                reaches[joint.parent].append(reach)
    aimed = {joint: _aim(found) for joint, found in reaches.items()}
    authored = 2 * sum(map(_is_along_axis, aimed.values())) >= len(aimed)
    typical = median(np.array([float(np.linalg.norm(aim)) for aim in aimed.values()] or [size / 4]))

    for joint, bind in binds.items():
        above = joint.parent.bone if joint.parent else None
        if joint in aimed:
            direction, length = aimed[joint], float(np.linalg.norm(aimed[joint]))
        elif above:  # carry on from the parent
            direction, length = above.rest[:3, 1] @ turns[joint], min(above.length, typical)
        else:
            direction, length = _AUTHORED_AXIS, typical
        if authored:
            direction = _AUTHORED_AXIS
        elif joint in stretched:
            direction = np.where(np.arange(3) == np.abs(direction).argmax(), direction, 0)
        turn = _arc(direction / np.linalg.norm(direction)) @ Y_UP_TO_Z_UP[:3, :3]
        rest, correction = np.eye(4), np.eye(4)
        rest[:3, :3], rest[:3, 3] = turns[joint] @ turn, bind[:3, 3]
        correction[:3, :3] = turn / scales[joint]
        shortest = 1e-5 + 1e-4 * float(np.abs(bind[:3, 3]).max())  # Blender drops zero-length bones
        joint.bone = Bone(armature, rest, max(length, shortest), correction)


def extent(matrices: list[Array]) -> float:
    """The size of a skeleton; 1 if all its joints coincide."""
    return float(np.linalg.norm(np.ptp([matrix[:3, 3] for matrix in matrices], axis=0))) or 1.0


def _is_along_axis(reach: Array) -> bool:
    return bool(reach @ _AUTHORED_AXIS > 0.995 * np.linalg.norm(reach))


def _aim(reaches: list[Array]) -> Array:
    """The child on the joint's own axis, else the children's centre, else the nearest child."""
    centre: Array = np.mean(reaches, axis=0)
    nearest = min(reaches, key=lambda reach: float(reach @ reach))
    fallback = centre if np.linalg.norm(centre) > 0.25 * np.linalg.norm(nearest) else nearest
    return next(filter(_is_along_axis, reaches), fallback)


def _arc(direction: Array) -> Array:
    """The shortest rotation from the authored axis to a unit direction."""
    rotation = np.array([1 + direction[2], -direction[1], direction[0], 0])
    length = np.linalg.norm(rotation)
    return rotation_matrix(rotation / length if length > 1e-6 else np.array([0.0, 1, 0, 0]))
