"""Bones, and where objects and bones are by their own transforms."""

from typing import cast

import bpy
import numpy as np
from mathutils import Quaternion

from ....model.scene import Bone, Node
from ....model.transform import IDENTITY, Y_UP_TO_Z_UP, Transform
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
        node = nodes[posed] = Node(posed.name, armature, _shown_pose(posed))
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


def is_at_rest(rig: bpy.types.Object) -> bool:
    """Tell whether it is in Rest Position, in which Blender ignores its pose."""
    return cast(bpy.types.Armature, rig.data).pose_position == "REST"


def _shown_pose(posed: bpy.types.PoseBone) -> Transform:
    pose = IDENTITY if is_at_rest(posed.id_data) else own_transform(posed)  # type: ignore[arg-type]
    return pose._replace(translation=IDENTITY.translation) if posed.bone.use_connect else pose


def parent_bone(obj: bpy.types.Object) -> str:
    has_bone = obj.parent_type == "BONE" and obj.parent and obj.parent.pose
    return obj.parent_bone if has_bone and obj.parent_bone in obj.parent.pose.bones else ""


def armature_modifier(obj: bpy.types.Object) -> bpy.types.ArmatureModifier | None:
    """Return the one that becomes the object's skin."""
    for modifier in obj.modifiers if obj.type == "MESH" else ():
        is_on = modifier.show_viewport or modifier.show_render
        if isinstance(modifier, bpy.types.ArmatureModifier) and modifier.object and is_on:
            return modifier
    return None
