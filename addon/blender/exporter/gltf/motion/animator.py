"""Decide whether to copy the keys of each part of the scene, or to sample it with a probe."""

import functools
from collections.abc import Callable

import bpy
import numpy as np

from .....common.errors import Report, UserError
from .....common.options import ExportOptions
from .....model.sampled_matrices import are_invertible
from .....model.scene import Camera, Light, Node, Slot, Visibility
from ....data.cached_meshes import mesh_of
from ....data.geometry_nodes import POINTS
from ...evaluation import Depsgraphs
from .. import poses
from ..cameras_and_lights import properties_of
from ..shape_keys import CannotBake
from . import shortcuts
from .actions import Repertoires
from .channels import HIDING, animation_of, driven_paths
from .deformation import MorphProbe, SkinCollapses, has_unread_weights
from .dependencies import Dependencies, Inputs
from .hair import HairProbe
from .instancers import InstanceProbe
from .looks import LookWatcher
from .materials import MaterialProbe, animated_parts, channels_of
from .probes import (
    ObjectColorProbe,
    PlacementProbe,
    PoseProbe,
    Properties,
    PropertyProbe,
    world_matrix,
)
from .recorder import Followed


class Animator:
    """It is told of each part as that is read, and lists in `followed` those that may move."""

    def __init__(
        self,
        depsgraphs: Depsgraphs,
        repertoires: Repertoires,
        dependencies: Dependencies,
        options: ExportOptions,
        report: Report,
    ) -> None:
        self._depsgraphs, self._repertoires = depsgraphs, repertoires
        self._dependencies, self._options, self._report = dependencies, options, report
        self.followed = Followed()
        self._probes = self.followed.probes
        self._is_animated = options.animation != "NONE"
        self._bakes = self._is_animated and options.moving_geometry != "FREEZE"
        self.frozen: set[bpy.types.Object] = set()
        self.collapsed: set[bpy.types.Object] = set()
        self.colors: dict[bpy.types.Object, ObjectColorProbe] = {}

    def freeze(self, obj: bpy.types.Object, reason: CannotBake) -> None:
        """Let the object keep the shape that it has now, if the user has agreed to that.

        `SkinCollapses` is raised again, for the scene to be read anew without that skin.
        """
        if isinstance(reason, SkinCollapses):
            self._report.note("Baked with no skin, as glTF's would collapse", obj.name)
            self.collapsed.add(obj)
            raise reason
        if self._is_animated and self._options.moving_geometry == "BAKE":
            raise UserError(
                f"{obj.name} cannot be animated in glTF, because {reason}. To write it as it is at "
                "the current frame, set Moving Geometry to Bake or Freeze."
                + (" With Freeze, it stays a plain skin." if poses.armature_modifier(obj) else "")
            )
        self._report.note("Written with the shape that they have at the current frame", obj.name)
        self.frozen.add(obj)

    def keep_still(self, obj: bpy.types.Object, part: str, shows: bool) -> None:
        """Let a part keep its current values, if nothing shows it or the user has agreed."""
        if shows and self._options.moving_geometry == "BAKE":
            raise UserError(
                f"{obj.name} cannot be animated in glTF, because changes to its {part} cannot be "
                "baked. To write that as it is at the current frame, set Moving Geometry to Bake "
                "or Freeze."
            )
        self._report.note("Written as they are at the current frame", f"{obj.name} ({part})")

    def follow_placement(
        self, obj: bpy.types.Object, node: Node, parent: bpy.types.Object | None, bone: str
    ) -> None:
        """Follow it under `parent`, the nearest ancestor that is exported, or that one's bone."""
        if parent == obj.parent and shortcuts.is_placed_by_its_transform(obj, self._repertoires):
            if self._repertoires.is_animated(obj):
                self.followed.keyed.posed[obj][obj] = node
            return
        depsgraph = self._depsgraphs[obj]
        world, above = functools.partial(world_matrix, obj, depsgraph), functools.partial(np.eye, 4)
        if parent:
            above = functools.partial(world_matrix, parent, depsgraph, bone)
        self._probes.append(PlacementProbe(self._dependencies.of(obj), node, world, above))

    def follow_pose(self, rig: bpy.types.Object, bones: dict[bpy.types.PoseBone, Node]) -> None:
        if poses.is_at_rest(rig) and not animation_of(rig.data):
            if any(path.startswith("pose.") for path in self._repertoires.keyed_paths(rig)):
                self._report.note("The bones of these do not move in Rest Position", rig.name)
            return
        self.followed.rigs.append(rig)
        if shortcuts.is_posed_by_its_transforms(rig, self._repertoires):
            self.followed.keyed.posed[rig].update(bones.items())
        elif bones:
            inputs, nodes = self._dependencies.of(rig), list(bones.values())
            self._probes.append(PoseProbe(inputs, rig, self._depsgraphs[rig], nodes))

    def follow_shape(
        self,
        obj: bpy.types.Object,
        node: Node,
        skin: bpy.types.ArmatureModifier | None,
        is_measured: bool,
    ) -> None:
        """Follow its shape keys, and if it `is_measured`, whatever else may deform it."""
        keys = mesh_of(obj).shape_keys if node.mesh and node.mesh.morph_names else None
        rig = skin.object if skin else None
        if keys:
            self.followed.ties.append([keys, rig or obj])
        is_measured &= obj not in self.frozen and POINTS not in obj.modifiers
        if is_measured and (inputs := self._unexplained_motion(obj, node, keys, skin)):
            looks = LookWatcher(obj, self.keep_still)
            probe = MorphProbe(inputs, node, obj, self._depsgraphs, rig, self.freeze, looks)
            self._probes.append(probe)
        elif is_measured and self._may_correct(skin) and has_unread_weights(node.mesh):
            inputs, give_up = self._dependencies.of(obj), self._note_unread_weights
            self._probes.append(MorphProbe(inputs, node, obj, self._depsgraphs, rig, give_up))
        elif keys and shortcuts.is_weighted_by_its_keys(obj, self._repertoires):
            self.followed.keyed.morphed[keys].append(node)
        elif keys:
            inputs = self._dependencies.of_paths(keys, driven_paths(keys))
            self._probes.append(MorphProbe(inputs, node, obj, self._depsgraphs, rig, None))

    def _may_correct(self, skin: bpy.types.ArmatureModifier | None) -> bool:
        return bool(skin and skin.show_viewport and self._options.moving_geometry != "FREEZE")

    def _note_unread_weights(self, obj: bpy.types.Object, _: CannotBake) -> None:
        self._report.note("Exact only in viewers that read over four weights a vertex", obj.name)

    def _unexplained_motion(
        self,
        obj: bpy.types.Object,
        node: Node,
        keys: bpy.types.Key | None,
        skin: bpy.types.ArmatureModifier | None,
    ) -> Inputs | None:
        """Return what may deform the mesh, unless its skin and shape keys are known to be all."""
        everything = functools.partial(self._dependencies.of, obj)
        if keys and not keys.use_relative:
            return everything()
        if self._options.moving_geometry == "FREEZE":
            return None
        if skin and skin.path_from_id("show_viewport") in self._repertoires.animated_paths(obj):
            return everything()
        if skin and not skin.show_viewport:
            return None
        if keys and not shortcuts.adds_up_shape_keys(obj):
            return everything()
        if skin and not (
            self._is_bound(obj, node, skin) and shortcuts.is_linear_blend_skin(obj, skin)
        ):
            return everything()
        if not self._bakes or shortcuts.has_no_other_deformer(obj, skin, self._repertoires):
            return None
        inputs = self._dependencies.of_geometry(obj, [keys] if keys else [], skin)
        if not inputs.may_change:
            return None
        return everything() if keys or skin else inputs

    def _is_bound(
        self, obj: bpy.types.Object, node: Node, skin: bpy.types.ArmatureModifier
    ) -> bool:
        return bool(node.deformed_by) and shortcuts.stays_bound(obj, skin.object, self._repertoires)

    def follow_hair(self, obj: bpy.types.Object, node: Node, system: str, slot: Slot) -> None:
        inputs = self._dependencies.of(obj) if self._bakes else Inputs()
        depsgraph = self._depsgraphs[obj]
        self._probes.append(HairProbe(inputs, node, obj, system, slot, depsgraph, self.freeze))

    def follow_instances(self, obj: bpy.types.Object, node: Node) -> Inputs:
        """Follow what it generates, and return what that depends on."""
        depsgraph = self._depsgraphs[obj]
        inputs = self._dependencies.of_geometry(obj, (), None) if self._bakes else Inputs()
        if not are_invertible(world_matrix(obj, depsgraph)):  # they can be seen only at other times
            inputs = self._dependencies.of(obj)
        self._probes.append(
            InstanceProbe(inputs, node, obj, depsgraph, self.freeze, self.keep_still)
        )
        return inputs

    def follow_properties(
        self,
        user: bpy.types.Object,
        data: bpy.types.ID,
        carried: Camera | Light,
        read: Callable[[bpy.types.ID], Camera | Light | None],
    ) -> None:
        """Follow a light or a camera, which the `user` has or instances."""

        def values(source: Camera | Light | None) -> Properties:
            return {(carried, name): value for name, value in properties_of(source).items()}

        def evaluated() -> Properties:
            return values(read(data.evaluated_get(self._depsgraphs[user])))

        parts = (data, getattr(data, "node_tree", None))
        if user in self._depsgraphs and any(map(self._repertoires.may_change, parts)):
            self.followed.ties.append([user, data])
            self._probes.append(
                PropertyProbe(self._dependencies.of(data), values(carried), evaluated)
            )

    def follow_visibility(self, obj: bpy.types.Object) -> Visibility | None:
        """Return a switch, if it is off in both viewports and renders or either is animated."""
        paths = self._repertoires.animated_paths(obj) if self._repertoires.may_change(obj) else ()
        if not (flags := [name for name in HIDING if name in paths]):
            return Visibility(False) if obj.hide_render and obj.hide_viewport else None
        switch = Visibility(not any(getattr(obj, name) for name in flags))

        def values(source: bpy.types.Object) -> Properties:
            return {(switch, "visible"): (float(not any(getattr(source, n) for n in flags)),)}

        def evaluated() -> Properties:
            return values(obj.evaluated_get(self._depsgraphs[obj]))

        inputs = self._dependencies.of_paths(obj, flags)
        self._probes.append(PropertyProbe(inputs, values(obj), evaluated))
        return switch

    def follow_color(self, obj: bpy.types.Object) -> None:
        if "color" in self._repertoires.animated_paths(obj):
            inputs = self._dependencies.of_paths(obj, ["color"])
            self.colors[obj] = ObjectColorProbe(inputs, obj, self._depsgraphs[obj])
            self._probes.append(self.colors[obj])

    def follow_material(self, material: bpy.types.Material) -> MaterialProbe | None:
        if not (self._is_animated and (parts := animated_parts(material, self._repertoires))):
            return None
        found = [self._dependencies.of_paths(part, driven_paths(part)) for part in parts]
        animated = frozenset(block for inputs in found for block in inputs.animated)
        inputs = Inputs(animated, any(inputs.follows_time for inputs in found))
        is_scripted = material in self._repertoires.scripted
        channels = [at for p in parts for at in channels_of(p, self._repertoires, is_scripted)]
        depsgraphs = list(dict.fromkeys(self._depsgraphs.values()))
        self._probes.append(probe := MaterialProbe(inputs, material, channels, depsgraphs))
        return probe
