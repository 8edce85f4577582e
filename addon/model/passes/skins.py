"""The reverse of `rig`: armatures as skins, and nodes with nothing but their own transform."""

import numpy as np

from ...common.arrays import Array
from ..scene import Bone, Node, Scene, Skin
from ..transform import Transform, decompose, is_sheared, is_similarity
from .local_axes import change_spaces

NEUTRAL_BONE = "neutral_bone"  # in `Mesh.joint_names`: it holds the vertices that have no weight


def unrig(scene: Scene) -> None:
    """Give each deformed node its skin. Those that are bound alike share one."""
    if not (users := [node for node in scene.nodes if node.deformed_by and node.mesh]):
        return
    world = scene.world_matrices()
    bones = {(node.bone.armature, node.name): node for node in scene.nodes if node.bone}
    skins: dict[tuple[Node, tuple[str, ...], bytes], Skin] = {}
    for node in users:
        assert node.mesh
        assert node.deformed_by
        armature, names = node.deformed_by, node.mesh.joint_names
        if NEUTRAL_BONE in names and (armature, NEUTRAL_BONE) not in bones:
            bone = Bone(armature, np.eye(4), 1, np.eye(4))
            scene.nodes.append(Node(NEUTRAL_BONE, armature, scenes=armature.scenes, bone=bone))
            bones[armature, NEUTRAL_BONE] = scene.nodes[-1]
        if node.bind is not None:
            place = node.bind
        elif node.parent is armature:
            place = node.local_matrix()
        else:
            place = np.linalg.pinv(world[armature]) @ world[node]
        if (key := (armature, names, place.tobytes())) not in skins:
            joints = [bones[armature, name] for name in names]
            binds = [j.bone.correction @ np.linalg.inv(j.bone.rest) for j in joints if j.bone]
            skins[key] = Skin("", joints, np.array(binds) @ place)
        node.skin = skins[key]
    _lift_out_of_collapse(scene, users)


def _lift_out_of_collapse(scene: Scene, skinned: list[Node]) -> None:
    """Move to the root each skinned mesh that may have no size. Only its joints should place it.

    three.js inverts the node's matrix, and would get vertices that are not numbers.
    """
    collapsing = {
        node
        for clip in scene.clips
        for (node, path), track in clip.tracks.items()
        if path == "scale" and not track.values.all()
    }
    for node in scene.nodes:
        if node.parent in collapsing or not all(node.transform.scale):
            collapsing.add(node)
    moves = {n: Node(n.name, scenes=n.scenes, skin=n.skin) for n in skinned if n in collapsing}
    scene.move_meshes(moves)
    scene.nodes += moves.values()


def fold_parent_inverses(scene: Scene) -> None:
    """Into the node's transform and tracks where they can hold it, and else into new parents."""
    changes = {}
    for node in [node for node in scene.nodes if node.parent_inverse is not None]:
        between, node.parent_inverse = node.parent_inverse, None
        assert between is not None
        if is_similarity(between):
            changes[node] = (between, np.eye(4))
            continue
        for step in without_shear(between):
            node.parent = Node("", node.parent, Transform.of(*decompose(step)), node.scenes)
            scene.nodes.append(node.parent)
    change_spaces(scene, changes)
    scene.sort()


def without_shear(matrix: Array) -> list[Array]:
    """The matrix, or two that have it as their product: any is rotation, scale, rotation."""
    if not is_sheared(matrix):
        return [matrix]
    turn = np.eye(4)
    turn[:3, :3] = np.linalg.svd(matrix[:3, :3])[2]
    return [matrix @ turn.T, turn]
