"""What one datablock does with the objects and collections that it refers to.

Only the references that are listed here are known not to read a surface. Any other is taken to.
"""

import functools
from collections.abc import Iterator
from enum import IntEnum

import bpy

from ...data import stand_ins, view_modifier
from .node_trees import Flow, NodeModifier


class Use(IntEnum):
    PLACED = 0  # only its transform matters
    DRAWN = 1
    READ = 2  # something is computed from its surface


Reference = tuple[bpy.types.ID, Use]

# The properties through which modifiers and constraints take only an object's transform.
_PLACING_PROPERTIES = {
    *("mirror_object", "offset_object", "origin", "object_from", "object_to", "pole_target"),
    *("texture_coords_object", "mask_tex_map_object", "texture_map_object", "space_object"),
    *("start_position_object", "source_camera", "light_contour_object", "camera"),
}
_PLACING_TYPES = {
    *("CAST", "HOOK", "SCREW", "NORMAL_EDIT", "ACTION", "CHILD_OF", "FLOOR", "IK", "PIVOT"),
    *("COPY_LOCATION", "COPY_ROTATION", "COPY_SCALE", "COPY_TRANSFORMS", "TRANSFORM"),
    *("DAMPED_TRACK", "LOCKED_TRACK", "TRACK_TO", "STRETCH_TO", "LIMIT_DISTANCE"),
}
_TRANSFORM_PATHS = ("location", "rotation_", "scale", "matrix_", "delta_", "color", "hide_", '["')
_WITH_OWN_NODES = bpy.types.Material, bpy.types.World, bpy.types.Light
_USES_OF_FLOWS = {Flow.NOWHERE: Use.PLACED, Flow.TO_OUTPUT: Use.DRAWN, Flow.INTO_NODES: Use.READ}


def known_references(block: bpy.types.ID) -> Iterator[Reference]:
    """Yield the uses that a datablock is known to make."""
    if isinstance(block, bpy.types.ParticleSettings):
        members = block.instance_collection.all_objects if block.instance_collection else ()
        drawn = block.instance_object, block.instance_collection, *members  # which have weights
        yield from ((each, Use.DRAWN) for each in drawn if each)
    elif isinstance(block, bpy.types.Object):
        yield from _of_relations(block)
        yield from _of_modifiers(block)
        bones = block.pose.bones if block.pose else ()
        for constraint in (*block.constraints, *(c for bone in bones for c in bone.constraints)):
            yield from _of_properties(constraint, constraint.type)
    elif isinstance(block, bpy.types.ShaderNodeTree):
        readers = (node for node in block.nodes if node.type != "TEX_COORD")  # as Point Density is
        yield from ((obj, Use.READ) for node in readers if (obj := getattr(node, "object", None)))
    yield from _of_drivers(block)
    if isinstance(block, _WITH_OWN_NODES) and block.node_tree:
        yield from known_references(block.node_tree)


def default_use(user: bpy.types.ID, used: bpy.types.ID) -> Use:
    """Return the use that is assumed where `known_references` gives none."""
    if not isinstance(used, bpy.types.Object | bpy.types.Collection):
        return Use.DRAWN  # a material, say, or a node group, which passes on its user's own use
    if isinstance(user, bpy.types.Collection):
        return Use.DRAWN
    if isinstance(user, (*_WITH_OWN_NODES, bpy.types.Camera, bpy.types.ShaderNodeTree)):
        return Use.PLACED
    # A geometry node tree's references are followed through each modifier that runs it.
    return Use.PLACED if isinstance(user, bpy.types.GeometryNodeTree) else Use.READ


def _of_relations(obj: bpy.types.Object) -> Iterator[Reference]:
    if obj.parent:
        is_on_surface = obj.parent_type in ("VERTEX", "VERTEX_3")
        yield obj.parent, Use.READ if is_on_surface else Use.PLACED
    if obj.instance_collection:
        yield stand_ins.source_of(obj.instance_collection), Use.DRAWN
    linking = obj.light_linking
    collections = linking.receiver_collection, linking.blocker_collection
    yield from ((collection, Use.PLACED) for collection in collections if collection)


def _of_modifiers(obj: bpy.types.Object) -> Iterator[Reference]:
    later: list[NodeModifier] = []
    for modifier in reversed([each for each in obj.modifiers if each.name != stand_ins.NAME]):
        if isinstance(modifier, bpy.types.NodesModifier):
            nodes = NodeModifier(modifier, later[-1] if later else None)
            later.append(nodes)
            if modifier.name != view_modifier.NAME:
                yield from ((block, _USES_OF_FLOWS[flow]) for block, flow in nodes.references())
        else:  # these leave instances as they are
            yield from _of_properties(modifier, modifier.type)
        if modifier.type in ("LINEART", "GP_LINEART"):  # whatever its source, all may hide lines
            yield from ((scene.collection, Use.READ) for scene in obj.users_scene)


def _of_properties(
    owner: bpy.types.Modifier | bpy.types.Constraint, kind: str
) -> Iterator[Reference]:
    for name in _pointer_properties(type(owner).__name__):
        if block := getattr(owner, name):
            is_placing = name in _PLACING_PROPERTIES or kind in _PLACING_TYPES
            has_vertex_group = getattr(owner, "subtarget", "") and name == "target"
            yield block, Use.PLACED if is_placing and not has_vertex_group else Use.READ


@functools.cache
def _pointer_properties(kind: str) -> list[str]:
    return [
        found.identifier
        for found in getattr(bpy.types, kind).bl_rna.properties
        if isinstance(found, bpy.types.PointerProperty)
        and found.fixed_type.identifier in ("Object", "Collection")
    ]


def _of_drivers(block: bpy.types.ID) -> Iterator[Reference]:
    animation = getattr(block, "animation_data", None)
    for curve in animation.drivers if animation else ():
        for variable in curve.driver.variables:
            for target in variable.targets:
                if isinstance(target.id, bpy.types.Object):
                    is_property = variable.type == "SINGLE_PROP"
                    is_other = is_property and not target.data_path.startswith(_TRANSFORM_PATHS)
                    yield target.id, Use.READ if is_other else Use.PLACED
