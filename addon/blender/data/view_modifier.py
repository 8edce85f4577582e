"""Find and remove the modifier that shows parts in place of a proxy. It imports nothing heavy.

Its node group, the collections and their objects are runtime data, which Blender does not save.
"""

from typing import cast

import bpy

NAME = ".View Detail"  # of the modifier and all its datablocks; a dot hides those from menus
POINTS = "Meshopt Points"  # the modifier that draws a cloud, which its parts have too
BOUNDS = "meshopt_view_bounds"  # on the mesh that the modifier leaves: the proxy's `session_uid`
# The nodes through which a cloud's own modifier passes geometry.
_DRAWING_POINTS = {
    *("NodeGroupInput", "NodeReroute", "MeshToPoints", "PointsSetType", "SetMaterial"),
    *("SeparateGeometry", "JoinGeometry", "StoreNamedAttribute", "Switch"),
}


def of(obj: bpy.types.Object) -> bpy.types.NodesModifier | None:
    return cast(bpy.types.NodesModifier | None, obj.modifiers.get(NAME))


def has_others(obj: bpy.types.Object) -> bool:
    """Tell whether an object has modifiers besides this one and that of a point cloud."""
    return not all(map(only_draws, obj.modifiers))


def only_draws(modifier: bpy.types.Modifier) -> bool:
    """Tell whether a modifier is one of ours that show a mesh at any level of detail."""
    if modifier.name != POINTS:
        return modifier.name == NAME
    tree = getattr(modifier, "node_group", None)  # which the user may have made their own
    return all(
        node.bl_idname.removeprefix("GeometryNode") in _DRAWING_POINTS
        for node in (tree.nodes if tree else ())
        if any(output.type == "GEOMETRY" for output in node.outputs)
    )


def remove(obj: bpy.types.Object) -> None:
    if modifier := of(obj):
        obj.modifiers.remove(modifier)


def remove_all() -> None:
    for obj in bpy.data.objects:
        remove(obj)
    if made := _datablocks():
        bpy.data.batch_remove(made)


def remove_copies() -> None:
    """Pasting an object, or making its instances real, copies its parts into the file."""
    if copies := [block for block in _datablocks() if not block.is_runtime_data]:
        bpy.data.batch_remove(copies)


def _datablocks() -> list[bpy.types.ID]:
    kinds = bpy.data.objects, bpy.data.meshes, bpy.data.collections, bpy.data.node_groups
    return [block for kind in kinds for block in kind if is_ours(block)]


def is_ours(block: bpy.types.ID) -> bool:
    return bool(block.name.startswith(NAME) and not block.library)
