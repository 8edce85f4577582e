"""Where glTF is known to do just what Blender does, so that there is no need to sample."""

import re
from collections.abc import Collection

import bpy

from .....model.transform import IDENTITY

_TRANSFORM = r"location|rotation_(euler|quaternion|axis_angle)|scale"
# What may be animated without moving the object or the bone in any other way.
_HARMLESS = r'\[".*"\]|hide.*|color|bbone_.*|(modifiers|particle_systems|material_slots)\[.*'
_BONE = r'pose\.bones\[".*?"\]\.?'
_KEYED_OBJECT = re.compile(rf"{_TRANSFORM}|{_HARMLESS}|pose\..*")
_DRIVEN_OBJECT = re.compile(rf"{_HARMLESS}|pose\..*")
_KEYED_BONE = re.compile(rf"{_BONE}({_TRANSFORM}|{_HARMLESS})")
_DRIVEN_BONE = re.compile(rf"{_BONE}({_HARMLESS})")
_MOVE_NO_VERTEX = {"TRIANGULATE", "WEIGHTED_NORMAL", "EDGE_SPLIT", "UV_PROJECT", "UV_WARP"}
# The result of these is a fixed mixture of the vertices, so shape keys still add up after them.
_LINEAR = {"MIRROR", "SUBSURF", "MASK", "ARMATURE", *_MOVE_NO_VERTEX}


def is_placed_by_its_transform(
    obj: bpy.types.Object, keyed: Collection[str], driven: Collection[str]
) -> bool:
    """Tell whether it lies at its location, rotation and scale in its parent's space."""
    if obj.constraints or obj.rigid_body or not _has_plain_parent(obj):
        return False
    turns = (
        obj.delta_rotation_quaternion[1:]
        if obj.rotation_mode == "QUATERNION"
        else obj.delta_rotation_euler[:]
    )
    return (
        not any(obj.delta_location[:] + turns)
        and obj.delta_scale[:] == IDENTITY.scale
        and all(map(_KEYED_OBJECT.fullmatch, keyed))
        and all(map(_DRIVEN_OBJECT.fullmatch, driven))
    )


def _has_plain_parent(obj: bpy.types.Object) -> bool:
    if not (parent := obj.parent):
        return True
    if obj.parent_type == "BONE":
        posed = parent.pose and parent.pose.bones.get(obj.parent_bone)
        return bool(posed and not posed.bone.use_relative_parent)
    return obj.parent_type in ("OBJECT", "ARMATURE", "LATTICE") and parent.type != "CURVE"


def is_posed_by_its_transforms(
    rig: bpy.types.Object, keyed: Collection[str], driven: Collection[str]
) -> bool:
    """Tell whether every bone lies at its location, rotation and scale in its parent's space."""
    return (
        not rig.data.animation_data
        and all(_KEYED_BONE.fullmatch(path) for path in keyed if path.startswith("pose."))
        and all(_DRIVEN_BONE.fullmatch(path) for path in driven if path.startswith("pose."))
        and all(
            not posed.constraints
            and posed.bone.use_inherit_rotation
            and posed.bone.use_local_location
            and posed.bone.inherit_scale == "FULL"
            for posed in rig.pose.bones
        )
    )


def is_weighted_by_its_keys(
    obj: bpy.types.Object, keyed: Collection[str], driven: Collection[str]
) -> bool:
    """Tell whether the shape keys count by their values, which nothing but their curves sets."""
    return not (obj.show_only_shape_key or driven) and all(p.endswith("].value") for p in keyed)


def adds_up_shape_keys(obj: bpy.types.Object) -> bool:
    return all(m.type in _LINEAR or _only_shades(m) or not m.show_viewport for m in obj.modifiers)


def is_linear_blend_skin(obj: bpy.types.Object, modifier: bpy.types.ArmatureModifier) -> bool:
    """Tell whether the modifier skins as glTF does, and has the last word on the vertices."""
    following = obj.modifiers[obj.modifiers.find(modifier.name) + 1 :]
    others = (m for m in obj.modifiers if m != modifier and m.show_viewport)
    bones = (posed.bone for posed in modifier.object.pose.bones)
    return (
        modifier.use_vertex_groups
        and not (modifier.use_bone_envelopes or modifier.use_deform_preserve_volume)
        and not (modifier.vertex_group or modifier.use_multi_modifier)
        and all(
            m.type in _MOVE_NO_VERTEX or _only_shades(m) or not m.show_viewport for m in following
        )
        and not any(m.type == "ARMATURE" for m in others)
        and not any(
            b.use_deform and (b.bbone_segments > 1 or b.use_envelope_multiply) for b in bones
        )
    )


def _only_shades(modifier: bpy.types.Modifier) -> bool:
    group = getattr(modifier, "node_group", None)
    return bool(group and group.name.startswith("Smooth by Angle"))
