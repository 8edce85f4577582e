"""Everything that differs between Blender 4.2 and 5.3."""

from collections.abc import Callable
from typing import Any

import bpy

VERSION: tuple[int, ...] = tuple(bpy.app.version)
SLOTTED_ACTIONS = VERSION >= (4, 4)
NORMALS_AS_ATTRIBUTE = VERSION >= (4, 5)
STOCK_READS_MESHOPT = VERSION >= (5, 2)

# The material extensions that the stock importer builds only from some version on.
_NEWER_EXTENSIONS = {"KHR_materials_dispersion": (5, 2), "KHR_materials_iridescence": (5, 2)}


def stock_builds(extension: str) -> bool:
    return _NEWER_EXTENSIONS.get(extension, ()) <= VERSION


def attribute_types() -> set[str]:
    properties: Any = bpy.types.Attribute.bl_rna.properties
    return set(properties["data_type"].enum_items.keys())


def normals_argument(normals: Any) -> Any:
    """An array in the form that `normals_split_custom_set` takes fastest."""
    return normals.tolist() if VERSION >= (5, 0) else normals


def new_node_material(name: str) -> Any:
    material: Any = bpy.data.materials.new(name)
    if VERSION < (5, 0):
        material.use_nodes = True
    return material


def set_modifier_input(modifier: Any, name: str, value: object) -> None:
    identifier = modifier.node_group.interface.items_tree[name].identifier
    if hasattr(modifier, "properties"):
        getattr(modifier.properties.inputs, identifier).value = value
    else:
        modifier[identifier] = value


def curve_maker(action: Any, owner: Any) -> tuple[Callable[[str, int, str], Any], Any]:
    """A function (data path, index, group) -> new F-curve for `owner`, and the owner's slot."""
    if not SLOTTED_ACTIONS:
        action.id_root = owner.id_type
        return lambda path, i, group: action.fcurves.new(path, index=i, action_group=group), None
    if not action.layers:
        action.layers.new("Layer").strips.new(type="KEYFRAME")
    slot = action.slots.new(owner.id_type, owner.name)
    bag = action.layers[0].strips[0].channelbag(slot, ensure=True)
    groups: dict[str, Any] = {}

    def new_curve(path: str, index: int, group: str) -> Any:
        curve = bag.fcurves.new(path, index=index)
        if group not in groups:
            groups[group] = bag.groups.new(group)
        curve.group = groups[group]
        return curve

    return new_curve, slot


def assign_action(holder: Any, action: Any, slot: Any) -> None:
    """`holder` is animation data or an NLA strip."""
    holder.action = action
    if slot is not None:
        holder.action_slot = slot


def modifier_objects(obj: Any) -> list[Any]:
    """The objects that an object's Geometry Nodes modifiers have as inputs."""
    found = [
        getattr(modifier.properties.inputs, item.identifier).value
        if hasattr(modifier, "properties")
        else modifier.get(item.identifier)
        for modifier in obj.modifiers
        if modifier.type == "NODES" and modifier.node_group
        for item in modifier.node_group.interface.items_tree
        if getattr(item, "socket_type", "") == "NodeSocketObject" and item.in_out == "INPUT"
    ]
    return list(filter(None, found))
