"""Decide whether to copy the keys of each part of the scene or to sample it, and make the clips."""

import functools
from collections.abc import Callable

import bpy
import numpy as np

from .....common.errors import Report, UserError
from .....common.options import ExportOptions
from .....model.passes.local_axes import keep_uneven_scales, restore_local_axes
from .....model.sampled_matrices import are_invertible
from .....model.scene import (
    Camera,
    Clip,
    Light,
    Material,
    Node,
    Property,
    Scene,
    Texture,
    Visibility,
)
from .....model.transform import Vector
from ....data.cached_meshes import mesh_of
from ....data.geometry_nodes import POINTS
from ...evaluation import Depsgraphs
from .. import poses
from ..cameras_and_lights import properties_of
from ..shape_keys import CannotBake
from . import clips, playback, shortcuts
from .actions import Repertoires
from .channels import animation_of, driven_paths
from .deformation import MOST_CORRECTIONS, Fallback, MorphProbe
from .dependencies import Dependencies, Inputs, lineage
from .instancers import InstanceProbe, InstanceReader
from .materials import MaterialProbe, animated_parts
from .probes import PlacementProbe, PoseProbe, Probe, PropertyProbe, world_matrix
from .stage import borrowed, keyed_values
from .takes import Take, find_takes

_HIDING = ("hide_render", "hide_viewport")
_UNMOVED: set[str] = set()


class Animator:
    """It is told of each part as that is read, and `animate` then makes the clips."""

    def __init__(
        self,
        scene: bpy.types.Scene,
        repertoires: Repertoires,
        dependencies: Dependencies,
        instances: InstanceReader,
        options: ExportOptions,
        report: Report,
    ) -> None:
        self._scene, self._repertoires, self._dependencies = scene, repertoires, dependencies
        self._instances, self._options, self._report = instances, options, report
        self.depsgraphs: Depsgraphs = {}
        self.timeline: list[Clip] = []  # the clips that play in Blender now
        self._keyed = clips.Keyed()
        self._probes: list[Probe] = []
        self._rigs: list[bpy.types.Object] = []
        self._ties: list[list[bpy.types.ID]] = []  # whose current actions are one clip
        self._is_animated = options.animation != "NONE"
        self._bakes = self._is_animated and options.moving_geometry != "FREEZE"
        self._frozen: set[bpy.types.Object] = set()

    def freeze(self, obj: bpy.types.Object, reason: CannotBake) -> None:
        """Let the object keep the shape that it has now, if the user has agreed to that."""
        if self._is_animated and self._options.moving_geometry == "BAKE":
            raise UserError(
                f"{obj.name} cannot be animated in glTF, because {reason}. To write it as it is at "
                "the current frame, set Moving Geometry to Bake or Freeze."
            )
        self._report.note("Written with the shape that they have at the current frame", obj.name)
        self._frozen.add(obj)

    def _note_plain_skin(self, obj: bpy.types.Object, _: CannotBake) -> None:
        self._report.note("Skinned after all their modifiers, and in glTF's simpler way", obj.name)

    def is_keyed(self, obj: bpy.types.Object) -> bool:
        """Tell whether nothing but its own transform, and the keys on that, place the object."""
        return not self._is_mixed(obj) and shortcuts.is_placed_by_its_transform(
            obj, *self._paths(obj)
        )

    def follow_placement(
        self, obj: bpy.types.Object, node: Node, parent: bpy.types.Object | None, bone: str
    ) -> None:
        """`parent` is the nearest ancestor that is exported, and `bone` the one that it offers."""
        if parent == obj.parent and self.is_keyed(obj):
            if self._repertoires.is_animated(obj):
                self._keyed.posed[obj][obj] = node
            return
        depsgraph = self.depsgraphs[obj]
        above = (
            functools.partial(world_matrix, parent, depsgraph, bone)
            if parent
            else functools.partial(np.eye, 4)
        )
        world = functools.partial(world_matrix, obj, depsgraph)
        self._probes.append(PlacementProbe(self._dependencies.of(obj), node, world, above))

    def follow_pose(self, rig: bpy.types.Object, bones: dict[bpy.types.PoseBone, Node]) -> None:
        if poses.is_at_rest(rig) and not animation_of(rig.data):
            if any(path.startswith("pose.") for path in self._repertoires.keyed_paths(rig)):
                self._report.note(
                    "These rigs are in Rest Position, so their bones do not move", rig.name
                )
            return
        self._rigs.append(rig)
        if not self._is_mixed(rig) and shortcuts.is_posed_by_its_transforms(rig, *self._paths(rig)):
            self._keyed.posed[rig].update(bones.items())
        elif bones:
            inputs = self._dependencies.of(rig)
            self._probes.append(PoseProbe(inputs, rig, self.depsgraphs[rig], list(bones.values())))

    def follow_shape(
        self,
        obj: bpy.types.Object,
        node: Node,
        skin: bpy.types.ArmatureModifier | None,
        is_measured: bool,
    ) -> None:
        """Unless it `is_measured`, nothing but the values of its shape keys is followed."""
        keys = mesh_of(obj).shape_keys if node.mesh and node.mesh.morph_names else None
        rig = skin.object if skin else None
        if keys:
            self._ties.append([keys, rig or obj])
        is_measured &= obj not in self._frozen and POINTS not in obj.modifiers
        if is_measured and (inputs := self._unexplained_motion(obj, node, keys, skin)):
            others = self._dependencies.of_geometry(obj, list(filter(None, [keys])), skin)
            only_corrects = (
                node.deformed_by and not others.may_change and (not keys or keys.use_relative)
            )
            fallback = (
                Fallback(self._note_plain_skin, MOST_CORRECTIONS)
                if only_corrects
                else Fallback(self.freeze)
            )
            self._probes.append(MorphProbe(inputs, node, obj, self.depsgraphs, rig, fallback))
        elif not keys:
            return
        elif not self._is_mixed(keys) and shortcuts.is_weighted_by_its_keys(
            obj, *self._paths(keys)
        ):
            self._keyed.morphed[keys].append(node)
        else:
            inputs = self._dependencies.of_paths(keys, driven_paths(keys))
            self._probes.append(MorphProbe(inputs, node, obj, self.depsgraphs, rig, None))

    def _unexplained_motion(
        self,
        obj: bpy.types.Object,
        node: Node,
        keys: bpy.types.Key | None,
        skin: bpy.types.ArmatureModifier | None,
    ) -> Inputs | None:
        """Return what may deform the mesh, unless its skin and shape keys are known to be all."""
        if keys and not keys.use_relative:
            return self._dependencies.of(obj)
        if self._options.moving_geometry == "FREEZE" or (skin and not skin.show_viewport):
            return None
        if skin and not (node.deformed_by and self._is_exact_skin(obj, skin)):
            return self._dependencies.of(obj)
        if keys and not shortcuts.adds_up_shape_keys(obj):
            return self._dependencies.of(obj)
        is_alone = all(modifier == skin for modifier in obj.modifiers) and obj.parent_type not in (
            "LATTICE",
            "ARMATURE",
        )
        if is_alone and not (animation_of(obj.data) or self._has_animated_modifiers(obj)):
            return None
        explained = list[bpy.types.ID](filter(None, [keys]))
        inputs = self._dependencies.of_geometry(obj, explained, skin)
        if not (self._bakes and inputs.may_change):
            return None
        return self._dependencies.of(obj) if keys or skin else inputs

    def _has_animated_modifiers(self, obj: bpy.types.Object) -> bool:
        return any(path.startswith("modifiers[") for path in self._repertoires.animated_paths(obj))

    def _is_exact_skin(self, obj: bpy.types.Object, skin: bpy.types.ArmatureModifier) -> bool:
        """Tell whether the skin is all. glTF deforms a mesh where it was bound, so it must stay."""
        if not shortcuts.is_linear_blend_skin(obj, skin):
            return False
        rig = skin.object
        if obj.parent == rig and obj.parent_type == "OBJECT":
            return self._keeps_its_place(obj)
        return all(map(self._keeps_its_place, {*lineage(obj)} ^ {*lineage(rig)}))

    def _keeps_its_place(self, obj: bpy.types.Object) -> bool:
        is_moved = any(
            path.startswith(("location", "rotation_", "scale")) for path in self._paths(obj)[0]
        )
        return self.is_keyed(obj) and not (is_moved or poses.parent_bone(obj))

    def follow_instances(self, obj: bpy.types.Object, node: Node) -> None:
        depsgraph = self.depsgraphs[obj]
        inputs = self._dependencies.of_geometry(obj, (), None) if self._bakes else Inputs()
        if not are_invertible(world_matrix(obj, depsgraph)):  # they can be seen only at other times
            inputs = self._dependencies.of(obj)
        self._probes.append(InstanceProbe(inputs, node, obj, depsgraph, self.freeze))

    def follow_properties(
        self,
        obj: bpy.types.Object,
        carried: Camera | Light,
        read: Callable[[bpy.types.ID], Camera | Light | None],
    ) -> None:
        data = obj.data
        if obj not in self.depsgraphs or not (
            animation_of(data) or animation_of(getattr(data, "node_tree", data))
        ):
            return

        def values() -> dict[Property, Vector]:
            found = properties_of(read(data.evaluated_get(self.depsgraphs[obj])))
            return {(carried, name): value for name, value in found.items()}

        rest: dict[Property, Vector] = {(carried, n): v for n, v in properties_of(carried).items()}
        self._ties.append([obj, data])
        self._probes.append(PropertyProbe(self._dependencies.of(data), rest, values))

    def visibility_of(self, obj: bpy.types.Object) -> Visibility | None:
        """It is hidden if it is off in both viewports and renders, or in one that is animated."""
        is_off = obj.hide_render and obj.hide_viewport
        keyed, driven = self._paths(obj)
        if not (flags := [name for name in _HIDING if name in keyed or name in driven]):
            return Visibility(False) if is_off else None
        switch = Visibility(not any(getattr(obj, name) for name in flags))

        def values() -> dict[Property, Vector]:
            evaluated = obj.evaluated_get(self.depsgraphs[obj])
            return {(switch, "visible"): (float(not any(getattr(evaluated, n) for n in flags)),)}

        rest: dict[Property, Vector] = {(switch, "visible"): (float(switch.is_on),)}
        self._probes.append(PropertyProbe(self._dependencies.of_paths(obj, flags), rest, values))
        return switch

    def follow_material(self, source: bpy.types.Material, material: Material) -> None:
        if self._is_animated and (trees := animated_parts(source)):
            found = [self._dependencies.of_paths(tree, driven_paths(tree)) for tree in trees]
            animated = frozenset(block for inputs in found for block in inputs.animated)
            inputs = Inputs(animated, any(inputs.follows_time for inputs in found))
            channels = [
                (t, path) for t in trees for path in sorted(self._repertoires.animated_paths(t))
            ]
            depsgraphs = list(dict.fromkeys(self.depsgraphs.values()))
            self._probes.append(MaterialProbe(inputs, source, material, channels, depsgraphs))

    def define_animated_materials(self, textures: list[Texture]) -> set[bpy.types.Material]:
        """Key them, and return those that have their definitions now. This ends the evaluation."""
        probes = (probe for probe in self._probes if isinstance(probe, MaterialProbe))
        return {
            p.source
            for p in probes
            if p.define(textures, self._options.custom_properties, self._report)
        }

    def animate(self, scene: Scene) -> None:
        """Give the scene its clips, its instances and its rest pose, and glTF's own local axes."""
        repertoires, options = self._repertoires, self._options
        takes = self._takes() if self._is_animated else []
        timed = functools.cache(lambda: self._timed_take(takes))
        probes = playback.probes_by_take(takes, self._probes, timed) if self._is_animated else {}
        made = {
            t: clips.read_clip(t, self._keyed, self._scene, options.custom_properties)
            for t in takes
        }
        scene.clips = list(made.values())
        if takes:
            clips.restore_rest(scene.clips, self._keyed, repertoires)
        owners = list(dict.fromkeys(owner for take in takes for owner in take.players))
        rest = clips.resting_values(self._rigs, repertoires) if takes and self._probes else {}
        is_posed = any(
            owner in probe.inputs.animated
            for owner in {o for o, _ in rest}
            for probe in self._probes
        )
        if not (probes or is_posed):
            self._update_and_sample()
        else:
            values = keyed_values(owners, repertoires)
            with borrowed(self._scene, self.depsgraphs, owners, values) as stage:
                if is_posed:
                    stage.cast({}, values | rest)
                self._update_and_sample()
                playback.record(self._scene, stage, made, probes, values | rest, self._sample)
        keep_uneven_scales(scene)
        restore_local_axes(scene)
        for probe in self._probes:
            probe.finish(scene)
        self.timeline = [clip for take, clip in made.items() if take.is_current]

    def _update_and_sample(self) -> None:
        for depsgraph in dict.fromkeys(self.depsgraphs.values()) if self._probes else ():
            depsgraph.update()
        self._sample(self._probes)

    def _sample(self, probes: list[Probe]) -> None:
        for probe in probes:
            probe.sample()
        if instancers := [probe for probe in probes if isinstance(probe, InstanceProbe)]:
            self._instances.read(instancers)

    def _takes(self) -> list[Take]:
        followed = (block for probe in self._probes for block in probe.inputs.animated)
        keyed = (*self._keyed.posed, *self._keyed.morphed)
        owners = [
            *keyed,
            *sorted(set(followed), key=lambda block: (block.id_type, block.name_full)),
        ]
        owners = list(filter(self._repertoires.is_animated, dict.fromkeys(owners)))
        if self._options.animation != "SCENE":
            return find_takes(
                owners, self._repertoires, [*self._ties, *(p.inputs.animated for p in self._probes)]
            )
        takes = find_takes(owners, self._repertoires, [owners])
        if takes and takes[0].is_current:
            takes[0].name = self._scene.name
        return takes

    def _timed_take(self, takes: list[Take]) -> Take:
        """Return the take for what moves with no action, and add it if it is new."""
        current = sum(take.is_current for take in takes)
        if not (self._options.animation == "SCENE" and current):
            takes.insert(current, Take(self._scene.name, is_current=True))
            return takes[current]
        return takes[0]

    def _is_mixed(self, block: bpy.types.ID) -> bool:
        return self._repertoires.is_animated(block) and self._repertoires.of(block).is_mixed

    def _paths(self, block: bpy.types.ID) -> tuple[set[str], set[str]]:
        """Return the data paths that have keys, and those that have drivers."""
        if not self._repertoires.is_animated(block):
            return _UNMOVED, _UNMOVED
        return self._repertoires.keyed_paths(block), driven_paths(block)
