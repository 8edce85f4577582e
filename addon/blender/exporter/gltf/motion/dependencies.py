"""What can make a part of the scene change. What is not known to keep still is taken to move."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import bpy

from .... import compat
from ....data.cached_meshes import instances_children
from ...evaluation import with_backgrounds
from .actions import Repertoires
from .channels import animation_of

# Modifiers that give the same result at every frame, if their inputs and settings do.
_TIMELESS_MODIFIERS = {
    *("ARMATURE", "ARRAY", "BEVEL", "BOOLEAN", "CAST", "CORRECTIVE_SMOOTH", "CURVE"),
    *("DATA_TRANSFER", "DECIMATE", "DISPLACE", "EDGE_SPLIT", "HOOK", "LAPLACIANDEFORM"),
    *("LAPLACIANSMOOTH", "LATTICE", "MASK", "MESH_DEFORM", "MIRROR", "MULTIRES", "NODES"),
    *("NORMAL_EDIT", "REMESH", "SCREW", "SHRINKWRAP", "SIMPLE_DEFORM", "SKIN", "SMOOTH"),
    *("SOLIDIFY", "SUBSURF", "SURFACE_DEFORM", "TRIANGULATE", "UV_PROJECT", "UV_WARP"),
    *("VERTEX_WEIGHT_EDIT", "VERTEX_WEIGHT_MIX", "VERTEX_WEIGHT_PROXIMITY", "WARP"),
    *("WEIGHTED_NORMAL", "WELD", "WIREFRAME", "COLLISION"),
}
_SIMULATIONS = {"CLOTH", "SOFT_BODY", "PARTICLE_SYSTEM", "FLUID", "DYNAMIC_PAINT"}
_TIMED_CONSTRAINTS = {"TRANSFORM_CACHE", "FOLLOW_TRACK", "CAMERA_SOLVER", "OBJECT_SOLVER"}
_SIMULATION_NODE = "GeometryNodeSimulationOutput"
_TIMED_NODES = {_SIMULATION_NODE, "GeometryNodeInputSceneTime", "GeometryNodeBake"}
_PLACEMENT_NODES = {"GeometryNodeSelfObject", "GeometryNodeInputActiveCamera"}
_WORLD_NODES = {"GeometryNodeObjectInfo", "GeometryNodeCollectionInfo"}
_NOT_GEOMETRY = ("location", "rotation_", "scale", "delta_", "hide_", "constraints[", "color")


class Inputs(NamedTuple):
    animated: frozenset[bpy.types.ID] = frozenset()  # those that have actions
    follows_time: bool = False  # without any action, as a driver on the frame does
    is_simulated: bool = False  # so that frames must be played in order, and whole

    @property
    def may_change(self) -> bool:
        return bool(self.animated or self.follows_time)


class Dependencies:
    def __init__(self, scene: bpy.types.Scene, repertoires: Repertoires) -> None:
        self._scene, self._repertoires = scene, repertoires
        self._own_inputs = functools.cache(self._inputs_in)

    def of(self, *blocks: bpy.types.ID) -> Inputs:
        """Return all that the datablocks depend on, themselves included."""
        return self._inputs(self._reached(blocks, ()))

    def of_paths(self, block: bpy.types.ID, paths: Collection[str]) -> Inputs:
        """Return what some properties depend on, which nothing but curves and drivers can set."""
        data = animation_of(block)
        drivers = [c.driver for c in data.drivers if c.data_path in paths] if data else []
        inputs = self.of(*(t.id for d in drivers for v in d.variables for t in v.targets if t.id))
        is_timed = any(map(_reads_the_frame, drivers)) or block in self._repertoires.scripted
        return inputs._replace(
            animated=inputs.animated | self._own_inputs(block).animated,
            follows_time=inputs.follows_time or is_timed,
        )

    def of_geometry(
        self,
        obj: bpy.types.Object,
        ignored: Collection[bpy.types.ID],
        skin: bpy.types.ArmatureModifier | None,
    ) -> Inputs:
        """Return what changes the object's shape and instances in its own space, but its skin."""
        if self._is_rigid_assembly(obj):
            return Inputs()
        used = set(self._uses[obj]) - _placers(obj) - {skin and skin.object}
        used |= _modifier_inputs(obj, skin)
        if obj.parent_type in ("LATTICE", "ARMATURE") and obj.parent:
            used.add(obj.parent)
        if instances_children(obj):
            used.update(obj.children_recursive)
        if obj.type == "META":
            used.update(other for other in self._objects if other.type == "META")
        reached = self._reached(used, ignored)
        kinds = {kind for block in reached for kind in _node_kinds(block)}
        if kinds & _PLACEMENT_NODES and self._scene.camera:
            reached |= self._reached([self._scene.camera], ignored)
        paths = self._repertoires.animated_paths(obj)
        if (
            _reads_objects_in_its_own_space(obj, reached)
            or kinds & _PLACEMENT_NODES
            or obj in self._repertoires.scripted
            or not all(path.startswith(_NOT_GEOMETRY) for path in paths)
            or not all(map(_keeps_still, obj.modifiers))
        ):
            reached |= self._reached([obj], ignored)
        return self._inputs(reached)

    def _is_rigid_assembly(self, obj: bpy.types.Object) -> bool:
        """Tell whether it moves only as one with what its modifiers read, such as its cutters."""
        parts: dict[bpy.types.ID, None] = {}
        pending: list[bpy.types.ID] = [obj]
        for block in pending:  # the list grows as it is walked
            if block not in parts:
                parts[block], uses = None, set(self._uses.get(block, ()))
                if isinstance(block, bpy.types.Object):
                    uses = uses - {block.parent} | _modifier_inputs(block, None)
                pending += uses
        lineages = [set(lineage(part)) for part in parts if isinstance(part, bpy.types.Object)]
        carriers = set.intersection(*lineages)
        for block in {*parts, *set.union(*lineages) - carriers}:
            paths, kinds = self._repertoires.animated_paths(block), _node_kinds(block)
            if not all(block in carriers and path.startswith(_NOT_GEOMETRY) for path in paths):
                return False
            if kinds & (_PLACEMENT_NODES | _WORLD_NODES) or self._own_inputs(block).follows_time:
                return False
            if isinstance(block, bpy.types.Object) and not _is_rigid(block, block in carriers):
                return False
        return True

    @functools.cached_property
    def _objects(self) -> list[bpy.types.Object]:
        return [obj for scene in with_backgrounds(self._scene) for obj in scene.objects]

    @functools.cached_property
    def _uses(self) -> dict[bpy.types.ID, list[bpy.types.ID]]:
        uses = defaultdict(list)
        for used, users in bpy.data.user_map().items():
            for user in users:
                if isinstance(used, bpy.types.Material) and used not in _driver_targets(user):
                    continue  # it only shades
                if not isinstance(user, bpy.types.Scene):  # which uses everything
                    uses[user].append(used)
        return uses

    def _reached(
        self, blocks: Iterable[bpy.types.ID], ignored: Collection[bpy.types.ID]
    ) -> set[bpy.types.ID]:
        reached, pending = set(), list(blocks)
        for block in pending:  # the list grows as it is walked
            if not (block in reached or block in ignored):
                reached.add(block)
                pending += self._uses.get(block, ())
                pending += filter(None, [getattr(block, "node_tree", None)])
        return reached

    def _inputs(self, reached: set[bpy.types.ID]) -> Inputs:
        found = list(map(self._own_inputs, reached))
        if is_simulated := any(inputs.is_simulated for inputs in found):
            found += map(self._own_inputs, self._physical)
        animated = frozenset(block for inputs in found for block in inputs.animated)
        return Inputs(animated, any(inputs.follows_time for inputs in found), is_simulated)

    @functools.cached_property
    def _physical(self) -> set[bpy.types.ID]:
        """Return what can push a simulation about without being named by it."""
        physical = (
            obj
            for obj in self._objects
            if obj.rigid_body
            or (obj.field and obj.field.type != "NONE")
            or any(modifier.type == "COLLISION" for modifier in obj.modifiers)
        )
        return self._reached(physical, ())

    def _is_groom(self, modifier: bpy.types.Modifier) -> bool:
        """Tell whether it is hair that neither dynamics nor a force field can move."""
        if not isinstance(modifier, bpy.types.ParticleSystemModifier):
            return False
        system = modifier.particle_system
        return system.settings.type == "HAIR" and not (system.use_hair_dynamics or self._has_forces)

    @functools.cached_property
    def _has_forces(self) -> bool:
        return any(obj.field and obj.field.type != "NONE" for obj in self._objects)

    def _inputs_in(self, block: bpy.types.ID) -> Inputs:
        data, kinds = animation_of(block), _node_kinds(block)
        drivers = (curve.driver for curve in data.drivers if not curve.mute) if data else ()
        is_timed = any(map(_reads_the_frame, drivers)) or bool(kinds & _TIMED_NODES)
        is_simulated = _SIMULATION_NODE in kinds
        if isinstance(block, bpy.types.Object):
            modifiers = {
                m.type for m in block.modifiers if m.show_viewport and not self._is_groom(m)
            }
            posed = (block, *(block.pose.bones if block.pose else ()))
            is_simulated = bool(block.rigid_body or modifiers & _SIMULATIONS)
            is_timed |= not modifiers <= _TIMELESS_MODIFIERS
            is_timed |= any(c.type in _TIMED_CONSTRAINTS for p in posed for c in p.constraints)
        elif isinstance(block, bpy.types.Image):
            is_timed = block.source in ("MOVIE", "SEQUENCE")
        is_simulated |= block in self._repertoires.scripted  # a script may count the frames
        has_actions = self._repertoires.all_actions(block)
        return Inputs(
            frozenset([block] if has_actions else []), is_timed or is_simulated, is_simulated
        )


def lineage(obj: bpy.types.Object) -> list[bpy.types.Object]:
    """Return the object and its ancestors."""
    found = [obj]
    while found[-1].parent:
        found.append(found[-1].parent)
    return found


def _node_kinds(block: bpy.types.ID) -> set[str]:
    return {n.bl_idname for n in block.nodes} if isinstance(block, bpy.types.NodeTree) else set()


def _driver_targets(block: bpy.types.ID) -> list[bpy.types.ID]:
    curves = data.drivers if (data := animation_of(block)) else ()
    return [target.id for c in curves for each in c.driver.variables for target in each.targets]


def _reads_the_frame(driver: bpy.types.Driver) -> bool:
    if driver.type == "SCRIPTED" and (
        "frame" in driver.expression or not driver.is_simple_expression
    ):
        return True
    return any(
        variable.type == "CONTEXT_PROP" or isinstance(target.id, bpy.types.Scene)
        for variable in driver.variables
        for target in variable.targets
    )


def _keeps_still(modifier: bpy.types.Modifier) -> bool:
    """Tell whether it ignores both the time and where its object is."""
    is_global = getattr(modifier, "texture_coords", "") == "GLOBAL"
    is_global |= getattr(modifier, "space", "") == "GLOBAL"
    return not modifier.show_viewport or (modifier.type in _TIMELESS_MODIFIERS and not is_global)


def _reads_objects_in_its_own_space(obj: bpy.types.Object, reached: set[bpy.types.ID]) -> bool:
    """Tell whether moving it changes how it sees them. Mere instances of them move along."""
    if obj.type == "EMPTY" or not any(isinstance(block, bpy.types.Object) for block in reached):
        return False
    trees = (block for block in reached if isinstance(block, bpy.types.NodeTree))
    return (
        (obj.type, obj.instance_type) != ("MESH", "NONE")
        or obj.parent_type in ("LATTICE", "ARMATURE")
        or any(modifier.type != "NODES" for modifier in obj.modifiers)
        or any(
            getattr(n, "transform_space", "") == "RELATIVE" for tree in trees for n in tree.nodes
        )
    )


def _is_rigid(obj: bpy.types.Object, may_move: bool) -> bool:
    """Tell whether nothing but keys could change its shape, or unless it `may_move`, its place."""
    is_guided = obj.constraints or (obj.parent and obj.parent.type == "CURVE")
    return (
        (obj.parent_type, obj.instance_type) == ("OBJECT", "NONE")
        and obj.type not in ("META", "ARMATURE")
        and all(map(_keeps_still, obj.modifiers))
        and (may_move or not is_guided)
    )


def _placers(obj: bpy.types.Object) -> set[bpy.types.ID]:
    return {obj.parent, *(getattr(constraint, "target", None) for constraint in obj.constraints)}


def _modifier_inputs(
    obj: bpy.types.Object, skin: bpy.types.ArmatureModifier | None
) -> set[bpy.types.ID]:
    def objects_of(modifier: bpy.types.Modifier) -> Iterator[bpy.types.Object]:
        pointers = (each for each in modifier.bl_rna.properties if each.type == "POINTER")
        values = (getattr(modifier, pointer.identifier) for pointer in pointers)
        return (value for value in values if isinstance(value, bpy.types.Object))

    return {
        *compat.modifier_objects(obj),
        *(o for m in obj.modifiers if m != skin for o in objects_of(m)),
    }
