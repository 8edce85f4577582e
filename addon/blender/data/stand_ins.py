"""Recognize and remove stand-ins, and the modifier that shows them. It imports nothing heavy.

A *stand-in* is a temporary copy of an object, a mesh, a collection or a node group, through which
far instances draw coarser cuts. It is ordinary data that points to its source, so an autosave or an
undo step that holds one loses nothing.
"""

from typing import TypeVar, cast

import bpy

NAME = ".Far Instances"  # of the modifier, and of the datablocks that only it uses
SOURCE = "meshopt_stands_in_for"  # the custom property that points to a stand-in's source

Block = TypeVar("Block", bound=bpy.types.ID)


def is_ours(block: bpy.types.ID) -> bool:
    """Tell whether a datablock is a stand-in, or one that the modifier uses."""
    return bool(_is_stand_in(block) or block.name.startswith(NAME))


def source_of(block: Block) -> Block:
    """Return what a stand-in was copied from, and any other datablock as it is."""
    source = block.get(SOURCE)
    if source and isinstance(block, bpy.types.Mesh):  # which points to its source's object
        source = source.original.data
    return cast(Block, source or block)


def modifier_of(obj: bpy.types.Object) -> bpy.types.NodesModifier | None:
    return cast(bpy.types.NodesModifier | None, obj.modifiers.get(NAME))


def existing() -> list[bpy.types.ID]:
    kinds = bpy.data.objects, bpy.data.meshes, bpy.data.collections, bpy.data.node_groups
    return [block for kind in kinds for block in kind if is_ours(block) and not block.library]


def users() -> dict[bpy.types.Object, bpy.types.ID | None]:
    """Map the user's objects that instance stand-ins to the collection or node group that does."""
    found: dict[bpy.types.Object, bpy.types.ID | None] = {}
    for obj in bpy.data.objects:
        if modifier := modifier_of(obj):
            found[obj] = modifier.node_group
        elif obj.instance_collection and is_ours(obj.instance_collection) and not is_ours(obj):
            found[obj] = obj.instance_collection
    return found


def give(obj: bpy.types.Object, way: bpy.types.ID, in_render: bool) -> None:
    """Make an object instance stand-ins through this collection, or this node group."""
    if isinstance(way, bpy.types.Collection):
        obj.instance_collection = way
        return
    if not (modifier := modifier_of(obj)):
        active = obj.modifiers.active
        modifier = cast(bpy.types.NodesModifier, obj.modifiers.new(NAME, "NODES"))
        modifier.show_in_editmode = modifier.show_expanded = False
        obj.modifiers.active = active
    modifier.show_render, modifier.show_viewport = in_render, not in_render
    modifier.node_group = cast(bpy.types.NodeTree, way)


def withdraw(obj: bpy.types.Object) -> None:
    """Make an object instance what it did before it was given stand-ins."""
    if modifier := modifier_of(obj):
        obj.modifiers.remove(modifier)
    if obj.instance_collection and is_ours(obj.instance_collection):
        obj.instance_collection = obj.instance_collection.get(SOURCE)


def remove_all() -> None:
    """Remove every stand-in, but for the copies that Make Instances Real has given the user."""
    if not (blocks := existing()):
        return
    for obj in users():
        withdraw(obj)
    owners = [scene.collection for scene in bpy.data.scenes]
    owners += [collection for collection in bpy.data.collections if not is_ours(collection)]
    adopted = {obj for owner in owners for obj in owner.objects if _is_stand_in(obj)}
    for obj in adopted:
        obj.name = source_of(obj).name
        del obj[SOURCE]
    for block in blocks if adopted else ():
        if (source := source_of(block)) != block:
            block.user_remap(source)
    bpy.data.batch_remove([block for block in blocks if block not in adopted])


def _is_stand_in(block: bpy.types.ID) -> bool:
    """Tell whether it is one, even if its source has been deleted."""
    return block.get(SOURCE, False) is not False
