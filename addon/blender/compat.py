"""Everything that differs between Blender 4.2 and 5.3."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, cast

import bpy

if TYPE_CHECKING:
    from ..common.arrays import Array

VERSION: tuple[int, ...] = tuple(bpy.app.version)
SLOTTED_ACTIONS = VERSION >= (4, 4)
NORMALS_AS_ATTRIBUTE = VERSION >= (4, 5)
FREESTYLE_AS_ATTRIBUTE = VERSION >= (5, 0)
CYCLES_RELOADS_IMAGES = VERSION >= (5, 3)  # that are repacked while it keeps persistent data
STOCK_READS_MESHOPT = VERSION >= (5, 2)
SAVES_IMAGE_COPIES = VERSION >= (4, 5)
HAS_GEOMETRY_SETS = VERSION >= (4, 5)
TEMP_DATA_LOSES_A_REFERENCE = VERSION < (5, 3)
GAUSSIAN_SPLATS = VERSION >= (5, 3)
LONGEST_NAME = 255 if VERSION >= (5, 0) else 63  # of a datablock, in bytes

# The material extensions that the stock importer builds only from some version on.
_NEWER_EXTENSIONS = {"KHR_materials_dispersion": (5, 2), "KHR_materials_iridescence": (5, 2)}


def stock_builds(extension: str) -> bool:
    return _NEWER_EXTENSIONS.get(extension, ()) <= VERSION


def attribute_types() -> set[str]:
    data_type = cast(bpy.types.EnumProperty, bpy.types.Attribute.bl_rna.properties["data_type"])
    return set(data_type.enum_items.keys())


def normals_argument(normals: "Array") -> Sequence[Sequence[float]]:
    """An array in the form that `normals_split_custom_set` takes fastest."""
    return cast(Sequence[Sequence[float]], normals.tolist() if VERSION >= (5, 0) else normals)


def hides_custom_normals(mesh: bpy.types.Mesh) -> bool:
    """Whether it has some that are not among its attributes."""
    return bool(not NORMALS_AS_ATTRIBUTE and mesh.has_custom_normals)


def applying_a_mirror_flips_faces() -> bool:
    return "corrective_flip_normals" in bpy.ops.object.transform_apply.get_rna_type().properties  # type: ignore[call-arg]


def new_node_material(name: str) -> bpy.types.Material:
    material = bpy.data.materials.new(name)
    if VERSION < (5, 0):
        material.use_nodes = True
    return material


def uses_nodes(block: bpy.types.Material | bpy.types.World) -> bool:
    return VERSION >= (5, 0) or block.use_nodes


def set_modifier_input(modifier: bpy.types.NodesModifier, name: str, value: object) -> None:
    socket = cast(bpy.types.NodeTreeInterfaceSocket, modifier.node_group.interface.items_tree[name])
    set_modifier_value(modifier, socket.identifier, value)


def set_modifier_value(modifier: bpy.types.NodesModifier, identifier: str, value: object) -> None:
    """Set the input of a node modifier whose socket has this identifier."""
    if hasattr(modifier, "properties"):
        attrgetter(f"properties.inputs.{identifier}")(modifier).value = value
    else:
        modifier[identifier] = value


def modifier_input(modifier: bpy.types.NodesModifier, name: str) -> object:
    socket = cast(bpy.types.NodeTreeInterfaceSocket, modifier.node_group.interface.items_tree[name])
    if hasattr(modifier, "properties"):
        return attrgetter(f"properties.inputs.{socket.identifier}.value")(modifier)
    return modifier.get(socket.identifier)


def curve_maker(
    action: bpy.types.Action, owner: bpy.types.ID
) -> tuple[Callable[[str, int, str], bpy.types.FCurve], "bpy.types.ActionSlot | None"]:
    """A function (data path, index, group) -> new F-curve for `owner`, and the owner's slot."""
    if not SLOTTED_ACTIONS:
        action.id_root = owner.id_type  # type: ignore[attr-defined]
        curves = action.fcurves  # type: ignore[attr-defined]
        return lambda path, i, group: curves.new(path, index=i, action_group=group), None
    if not action.layers:
        action.layers.new("Layer").strips.new(type="KEYFRAME")
    slot = action.slots.new(owner.id_type, owner.name)
    bag = cast(bpy.types.ActionKeyframeStrip, action.layers[0].strips[0]).channelbag(
        slot, ensure=True
    )
    groups: dict[str, bpy.types.ActionGroup] = {}

    def new_curve(path: str, index: int, group: str) -> bpy.types.FCurve:
        curve = bag.fcurves.new(path, index=index)
        if group not in groups:
            groups[group] = bag.groups.new(group)
        curve.group = groups[group]
        return curve

    return new_curve, slot


def curves_of(action: bpy.types.Action) -> list[bpy.types.FCurve]:
    if not SLOTTED_ACTIONS:
        return list(action.fcurves)  # type: ignore[attr-defined]
    strips = [cast(bpy.types.ActionKeyframeStrip, s) for each in action.layers for s in each.strips]
    return [curve for strip in strips for bag in strip.channelbags for curve in bag.fcurves]


def curves_for(
    action: bpy.types.Action, slot: "bpy.types.ActionSlot | None"
) -> list[bpy.types.FCurve]:
    """Those that animate the user of this slot."""
    if not SLOTTED_ACTIONS:
        return curves_of(action)
    strips = [cast(bpy.types.ActionKeyframeStrip, s) for each in action.layers for s in each.strips]
    bags = (strip.channelbag(slot) for strip in strips if slot)
    return [curve for bag in bags if bag for curve in bag.fcurves]


def assign_action(
    holder: bpy.types.AnimData | bpy.types.NlaStrip,
    action: bpy.types.Action,
    slot: "bpy.types.ActionSlot | None",
) -> None:
    holder.action = action
    if slot is not None:
        holder.action_slot = slot


def compositor_of(scene: bpy.types.Scene) -> bpy.types.NodeTree | None:
    tree: bpy.types.NodeTree | None = getattr(
        scene, "compositing_node_group" if VERSION >= (5, 0) else "node_tree"
    )
    return tree


def scene_strips_of(edit: bpy.types.Scene) -> "list[bpy.types.SceneStrip]":
    """Return the strips of a scene's sequencer that show a scene, even from inside meta strips."""
    name = "strips_all" if VERSION >= (4, 4) else "sequences_all"
    strips = getattr(edit.sequence_editor, name, ())
    return [strip for strip in strips if strip.type == "SCENE" and strip.scene]


def frames_of(strip: "bpy.types.Strip") -> range:
    """Return the frames of the sequencer's timeline that a strip covers."""
    if hasattr(strip, "left_handle"):
        return range(strip.left_handle, strip.right_handle)
    return range(strip.frame_final_start, strip.frame_final_end)


def expose_bundled_modules() -> None:
    """Let `pxr` be imported in the `bpy` module, as it can be in Blender itself."""
    if not bpy.app.binary_path and hasattr(bpy.utils, "expose_bundled_modules"):
        bpy.utils.expose_bundled_modules()


def modifier_datablocks(modifier: bpy.types.NodesModifier) -> dict[str, bpy.types.ID]:
    """Return a node modifier's object and collection inputs, by their sockets' identifiers."""
    kinds = bpy.types.NodeTreeInterfaceSocketObject | bpy.types.NodeTreeInterfaceSocketCollection
    found = {
        item.identifier: attrgetter(f"properties.inputs.{item.identifier}.value")(modifier)
        if hasattr(modifier, "properties")
        else modifier.get(item.identifier)
        for item in (modifier.node_group.interface.items_tree if modifier.node_group else ())
        if isinstance(item, kinds) and item.in_out == "INPUT"
    }
    return {identifier: block for identifier, block in found.items() if block}


def modifier_objects(obj: bpy.types.Object) -> list[bpy.types.Object]:
    """Return the objects that an object's Geometry Nodes modifiers have as inputs."""
    modifiers = (each for each in obj.modifiers if isinstance(each, bpy.types.NodesModifier))
    inputs = (block for modifier in modifiers for block in modifier_datablocks(modifier).values())
    return [block for block in inputs if isinstance(block, bpy.types.Object)]
