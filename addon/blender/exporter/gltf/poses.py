"""Bones, and where objects and bones are: by their own transforms, or as Blender evaluates them."""

import bpy
import numpy as np
from mathutils import Quaternion

from ....common.arrays import Array
from ....model.scene import Bone, Node
from ....model.transform import IDENTITY, Y_UP_TO_Z_UP, Transform, decompose
from ...data.gltf.origins import origin_of

Posed = bpy.types.Object | bpy.types.PoseBone
ROTATIONS = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
_SAME_REST = 2e-3  # Blender keeps a bone's roll, and makes its matrix again only this exactly


def rotation_property(owner: Posed) -> str:
    return ROTATIONS.get(owner.rotation_mode, "rotation_euler")


def own_transform(owner: Posed) -> Transform:
    if owner.rotation_mode == "QUATERNION":
        rotation = owner.rotation_quaternion
    elif owner.rotation_mode == "AXIS_ANGLE":
        angle, *axis = np.array(owner.rotation_axis_angle).tolist()
        rotation = Quaternion(axis, angle)
    else:
        rotation = owner.rotation_euler.to_quaternion()
    parts = rotation[:] if rotation.magnitude else IDENTITY.rotation
    length = sum(part * part for part in parts) ** 0.5
    return Transform(owner.location[:], tuple(part / length for part in parts), owner.scale[:])


def bone_nodes(obj: bpy.types.Object, armature: Node) -> dict[bpy.types.PoseBone, Node]:
    """A bone that still rests where an import put it goes back to its joint's own axes."""
    nodes, recorded = {}, origin_of(obj.data)
    for posed in obj.pose.bones:
        rest, correction = np.array(posed.bone.matrix_local, float), Y_UP_TO_Z_UP
        if given := recorded.get(posed.name):
            misses = np.abs(rest - given["rest"])
            size = posed.bone.length + np.abs(rest[:3, 3]).max()
            if misses[:3, :3].max() < _SAME_REST and misses[:3, 3].max() < 1e-5 * size:
                rest, correction = np.array(given["rest"]), np.array(given["correction"])
        node = nodes[posed] = Node(posed.name, armature, own_transform(posed))
        node.bone = Bone(armature, rest, posed.bone.length, correction)
    for posed, node in nodes.items():
        node.parent = nodes.get(posed.parent, armature)
    return nodes


def resting_pose(
    posed: bpy.types.PoseBone, recorded: dict[str, dict[str, list[list[float]]]]
) -> Transform:
    """What a bone shows when no clip plays."""
    given = recorded.get(posed.name)
    return Transform(*map(tuple, given["pose"])) if given else IDENTITY


def is_driven(obj: bpy.types.Object) -> bool:
    """Whether anything but its own transform and its parent's places it."""
    deltas = obj.delta_location[:] + obj.delta_rotation_euler[:] + obj.delta_rotation_quaternion[1:]
    return bool(
        obj.constraints
        or obj.rigid_body
        or _drives(obj, ("location", "rotation_", "scale", "delta_"))
        or (
            obj.parent
            and (
                obj.parent_type not in ("OBJECT", "BONE", "ARMATURE") or obj.parent.type == "CURVE"
            )
        )
        or any(deltas)
        or obj.delta_scale[:] != IDENTITY.scale
    )


def has_driven_bones(obj: bpy.types.Object) -> bool:
    """Then any of them may be, since inverse kinematics moves a whole chain."""
    return _drives(obj, ("pose.bones",)) or any(
        posed.constraints
        or not (posed.bone.use_inherit_rotation and posed.bone.use_local_location)
        or posed.bone.inherit_scale != "FULL"
        for posed in obj.pose.bones
    )


def _drives(obj: bpy.types.Object, paths: tuple[str, ...]) -> bool:
    drivers = obj.animation_data.drivers if obj.animation_data else ()
    return any(curve.data_path.startswith(paths) for curve in drivers)


def socket_matrix(obj: bpy.types.Object, bone: str = "") -> Array:
    """What an evaluated object's children hang from, in the world: itself, or a bone's tail."""
    matrix = np.array(obj.matrix_world, float)
    if posed := obj.pose.bones.get(bone) if bone and obj.pose else None:
        matrix = matrix @ np.array(posed.matrix, float)
        matrix[:3, 3] += matrix[:3, 1] * posed.bone.length
    return matrix


def evaluated_pose(posed: bpy.types.PoseBone) -> Array:
    """The pose that would put an evaluated bone where it is, with no constraints."""
    matrix = posed.bone.matrix_local
    if parent := posed.parent:
        matrix = parent.matrix @ parent.bone.matrix_local.inverted_safe() @ matrix
    return np.array(matrix.inverted_safe() @ posed.matrix, float)


def transform_from(matrix: Array) -> Transform:
    return Transform.of(*decompose(np.nan_to_num(matrix)))
