"""Where glTF is known to do just what Blender does, so that there is no need to sample."""

import re

import bpy

from .....model.transform import IDENTITY
from ....data.cached_meshes import mesh_of
from ..poses import parent_bone
from .actions import Repertoires
from .channels import animation_of, driven_paths
from .dependencies import lineage

_TRANSFORM = r"location|rotation_(euler|quaternion|axis_angle)|scale"
# What may be animated without moving the object or the bone in any other way.
_HARMLESS = r'\[".*"\]|hide.*|color|bbone_.*|(modifiers|particle_systems|material_slots)\[.*'
_BONE = r'pose\.bones\[".*?"\]\.?'
_KEYED_OBJECT = re.compile(rf"{_TRANSFORM}|{_HARMLESS}|pose\..*")
_DRIVEN_OBJECT = re.compile(rf"{_HARMLESS}|pose\..*")
_KEYED_BONE = re.compile(rf"{_BONE}({_TRANSFORM}|{_HARMLESS})")
_DRIVEN_BONE = re.compile(rf"{_BONE}({_HARMLESS})")
_MOVE_NO_VERTEX = {"TRIANGULATE", "WEIGHTED_NORMAL", "EDGE_SPLIT", "UV_WARP"}
# The result of these is a fixed mixture of the vertices, so shape keys still add up after them.
_LINEAR = {"MIRROR", "SUBSURF", "MASK", "ARMATURE", *_MOVE_NO_VERTEX}


def is_placed_by_its_transform(obj: bpy.types.Object, repertoires: Repertoires) -> bool:
    """Tell whether it lies at its location, rotation and scale in its parent's space."""
    if obj.constraints or obj.rigid_body or not _has_plain_parent(obj) or _has_deltas(obj):
        return False
    if obj in repertoires.scripted:
        return False
    return not repertoires.is_animated(obj) or (
        not repertoires.is_mixed(obj)
        and all(map(_KEYED_OBJECT.fullmatch, repertoires.keyed_paths(obj)))
        and all(map(_DRIVEN_OBJECT.fullmatch, driven_paths(obj)))
    )


def _has_deltas(obj: bpy.types.Object) -> bool:
    is_quaternion = obj.rotation_mode == "QUATERNION"
    turn = obj.delta_rotation_quaternion[1:] if is_quaternion else obj.delta_rotation_euler[:]
    return any(obj.delta_location[:] + turn) or obj.delta_scale[:] != IDENTITY.scale


def _has_plain_parent(obj: bpy.types.Object) -> bool:
    if not (parent := obj.parent):
        return True
    if obj.parent_type == "BONE":
        posed = parent.pose and parent.pose.bones.get(obj.parent_bone)
        return bool(posed and not posed.bone.use_relative_parent)
    return obj.parent_type in ("OBJECT", "ARMATURE", "LATTICE") and parent.type != "CURVE"


def is_posed_by_its_transforms(rig: bpy.types.Object, repertoires: Repertoires) -> bool:
    """Tell whether every bone lies at its location, rotation and scale in its parent's space."""
    keyed, driven = repertoires.keyed_paths(rig), driven_paths(rig)
    return (
        not (repertoires.is_mixed(rig) or animation_of(rig.data) or rig in repertoires.scripted)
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


def is_weighted_by_its_keys(obj: bpy.types.Object, repertoires: Repertoires) -> bool:
    """Tell whether the shape keys count by their values, which nothing but their curves sets."""
    keys = mesh_of(obj).shape_keys
    if obj.show_only_shape_key or driven_paths(keys) or repertoires.is_mixed(keys):
        return False
    paths = repertoires.keyed_paths(keys)
    return keys not in repertoires.scripted and all(path.endswith("].value") for path in paths)


def stays_bound(obj: bpy.types.Object, rig: bpy.types.Object, repertoires: Repertoires) -> bool:
    """Tell whether the mesh keeps its place beside its rig, as it always does in glTF."""

    def keeps_its_place(each: bpy.types.Object) -> bool:
        is_keyed = any(map(re.compile(_TRANSFORM).fullmatch, repertoires.keyed_paths(each)))
        return is_placed_by_its_transform(each, repertoires) and not (is_keyed or parent_bone(each))

    return all(map(keeps_its_place, {*lineage(obj)} ^ {*lineage(rig)}))


def has_no_other_deformer(
    obj: bpy.types.Object, skin: bpy.types.ArmatureModifier | None, repertoires: Repertoires
) -> bool:
    """Tell, without a search of the scene, whether it has only its skin and its shape keys."""
    return (
        all(modifier == skin for modifier in obj.modifiers)
        and obj.parent_type not in ("LATTICE", "ARMATURE")
        and not (animation_of(obj.data) or obj in repertoires.scripted)
        and not any(path.startswith("modifiers[") for path in repertoires.animated_paths(obj))
    )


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
