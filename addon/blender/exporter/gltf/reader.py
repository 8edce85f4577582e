"""Objects as nodes. All is read at once, so the result does not depend on the open file."""

import functools
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import bpy
import numpy as np

from ....common.arrays import Array
from ....common.errors import Report, UserError
from ....common.options import ExportOptions
from ....formats import omit
from ....model.passes.tracks import start_together
from ....model.sampled_matrices import are_invertible
from ....model.scene import Camera, Clip, Layer, Light, Mesh, Node, Scene, Visibility
from ...data.cached_meshes import instances_children, mesh_of
from ...data.custom_properties import extras_of
from ...data.gltf.origins import origin_of
from ...data.gltf.variants import variant_names
from ..evaluation import BECOME_MESHES, Depsgraphs, enabled_despite_keys, evaluating
from ..materials import define_materials
from . import poses
from .cameras_and_lights import camera_of, light_of
from .collection_instances import CollectionInstances
from .instances import collapse_instances, instances_on, prototype_of
from .meshes import MeshReader, Substitute, has_only_our_points
from .motion.actions import Repertoires
from .motion.animator import Animator
from .motion.deformation import SkinCollapses
from .motion.dependencies import Dependencies
from .motion.hair import hair_systems
from .motion.instance_reader import InstanceReader
from .motion.instancers import InstanceProbe
from .motion.materials import MaterialProbe
from .motion.probes import world_matrix
from .motion.recorder import Recorder
from .motion.scripts import find_scripted
from .motion.shortcuts import is_placed_by_its_transform
from .motion.stage import out_of_tweak_mode
from .object_colors import ObjectColors
from .object_inputs import drop_randoms
from .shape_keys import CannotBake
from .tangents import add_tangents
from .uv_attributes import take_vectors_for_uvs

_GENERATE = {"POINTCLOUD", "CURVES", *BECOME_MESHES}  # what they show is among the instances
_EXPORTED = {"MESH", "EMPTY", "ARMATURE", "LATTICE", "CAMERA", "LIGHT", *_GENERATE}


class Model(NamedTuple):
    scene: Scene
    sources: dict[Mesh, bpy.types.Mesh]  # for the meshes that no modifier made


def read_model(
    context: bpy.types.Context,
    objects: list[bpy.types.Object],
    options: ExportOptions,
    substitute: Substitute,
    report: Report,
) -> Model:
    """Read the objects, with the armatures that deform them and the collections they instance."""
    if not objects:
        raise UserError("there is nothing to export.")
    unskinned: set[bpy.types.Object] = set()  # their poses are baked into morph targets instead
    with out_of_tweak_mode():
        while True:
            reader = _Reader(context, objects, unskinned, options, substitute, report)
            try:
                scene = reader.read()
                break
            except SkinCollapses:
                unskinned |= reader.animator.collapsed
    materials, sources = reader.meshes.materials, reader.meshes.sources
    still = {}
    for source, material in materials.items():
        probe = reader.material_probes.get(source)
        if not (
            probe and probe.define(material, scene.textures, options.custom_properties, report)
        ):
            still[source] = material
    for lacking in define_materials(still, scene.textures, report, options.custom_properties):
        omit(lacking, report)
    take_vectors_for_uvs(scene, list(materials.values()), reader.meshes.substituted)
    add_tangents(scene, reader.meshes.substituted)
    colors = ObjectColors(
        scene, reader.objects_by_node(), reader.prototypes, reader.animator.colors, report
    )
    colors.apply(list(materials.values()))
    collapse_instances(scene, reader.meshes.instanced & sources.keys())
    sources |= {mesh: sources[old] for mesh, old in colors.originals.items() if old in sources}
    drop_randoms(scene)
    start_together(reader.playing)
    scene.clips = [clip for clip in scene.clips if clip.tracks or clip.properties]
    if any(slot.variants for mesh in scene.users() for slot in mesh.slots):
        scene.variants = variant_names()
    name, origin = context.scene.name, origin_of(context.scene)
    extras = extras_of(context.scene, options.custom_properties)
    scene.layers = [Layer("" if name == "Scene" else name, extras)]
    scene.copyright = origin.get("copyright", "")
    scene.asset_extras, scene.extras = origin.get("asset_extras"), origin.get("extras")
    return Model(scene, sources)


@contextmanager
def _switched_off(modifiers: Iterable[bpy.types.Modifier]) -> Iterator[None]:
    shown = [modifier for modifier in modifiers if modifier.show_viewport]
    try:
        for modifier in shown:
            modifier.show_viewport = False
        yield
    finally:
        for modifier in shown:
            modifier.show_viewport = True


class _Reader:
    def __init__(
        self,
        context: bpy.types.Context,
        objects: list[bpy.types.Object],
        unskinned: set[bpy.types.Object],
        options: ExportOptions,
        substitute: Substitute,
        report: Report,
    ) -> None:
        self._unskinned = unskinned
        self._context, self._options, self._report = context, options, report
        repertoires = Repertoires(context.scene, mixes=options.animation == "SCENE")
        if options.animation != "NONE":
            repertoires.scripted = find_scripted(context, repertoires)
        dependencies = Dependencies(context.scene, repertoires)
        self._copied = CollectionInstances(objects, dependencies, repertoires)
        needed = self._copied.needed_objects()
        self._skins = {o: m for o in (*objects, *needed) if (m := poses.armature_modifier(o))}
        self._chosen = {*objects, *(self._skins[o].object for o in objects if o in self._skins)}
        self._objects = sorted(self._chosen | needed, key=lambda obj: obj.name_full)
        self.meshes = MeshReader(substitute, options.custom_properties, report)
        self._depsgraphs: Depsgraphs = {}
        self._repertoires = repertoires
        self.animator = Animator(self._depsgraphs, repertoires, dependencies, options, report)
        self.playing: list[Clip] = []  # the clips that are playing in Blender now
        self.material_probes: dict[bpy.types.Material, MaterialProbe | None] = {}
        self.prototypes: dict[Mesh, bpy.types.Object] = {}  # the object of each instanced mesh
        self._has_instancers = False
        self._extras = functools.partial(extras_of, custom_properties=options.custom_properties)
        self._nodes: dict[poses.Posed, Node] = {}
        self._deformable: list[bpy.types.Object] = []
        self._carried: dict[bpy.types.ID, Camera | Light | None] = {}
        self._plain: dict[bpy.types.ID, Mesh | None] = {}  # as objects that add nothing have them

    def read(self) -> Scene:
        objects, nodes, animator = self._objects, self._nodes, self.animator
        switches = {obj: switch for obj in objects if (switch := animator.follow_visibility(obj))}
        for copy in (obj for obj in switches if obj in self._copied.instancers):
            # A member shows only while its instancer does, so one clip must key the two together.
            members = (obj for obj in copy.instance_collection.all_objects if obj in switches)
            animator.followed.ties.append([copy, *members])
        # The other modifiers are to work on the mesh at rest.
        skins = [modifier for obj, modifier in self._skins.items() if self._is_modified(obj)]
        with ExitStack() as evaluation:
            with _switched_off(skins), enabled_despite_keys(objects):
                evaluation.enter_context(_switched_off(self._ignored_modifiers()))
                update = evaluation.enter_context(evaluating(self._context, objects))
                self._depsgraphs.update(update())
                for obj in objects:
                    self._add_node(obj, switches.get(obj))
                for obj in objects:
                    self._place(obj)
                    self._add_content(obj)
            for obj in self._deformable:
                self._follow_shape(obj)
            # Which materials the instances have is known only once they are sampled.
            materials = bpy.data.materials if self._has_instancers else self.meshes.materials
            self.material_probes = {m: animator.follow_material(m) for m in materials if m.users}
            scene = Scene(list(nodes.values()))
            self.playing = self._recorder().record(scene)
            for obj in self._skins if self._options.moving_geometry != "FREEZE" else ():
                if obj in animator.frozen and nodes[obj].deformed_by:
                    self._replace_skin(obj, scene)
        scene.sort()
        of_objects = set(nodes.values())
        for node in scene.nodes if switches else ():
            if node.parent and node not in of_objects:  # an instance
                node.visibility = node.parent.visibility
        for probe in animator.followed.probes:
            self.prototypes |= probe.prototypes if isinstance(probe, InstanceProbe) else {}
        for obj in objects if self._copied.instancers else ():
            self.prototypes |= {mesh: obj} if (mesh := nodes[obj].mesh) else {}
        self._copied.expand(scene, nodes, self._chosen)
        return scene

    def objects_by_node(self) -> dict[Node, bpy.types.Object]:
        return {self._nodes[obj]: obj for obj in self._objects}

    def _recorder(self) -> Recorder:
        """Make one. It refers to this reader, so keeping it would keep every mesh in a cycle."""
        repertoires, options = self._repertoires, self._options
        instances = InstanceReader(
            self.meshes,
            lambda obj: self._carried_by(obj, obj.data),
            repertoires,
            options,
            self._report,
        )
        scene, followed = self._context.scene, self.animator.followed
        return Recorder(scene, self._depsgraphs, followed, repertoires, instances, options)

    def _is_modified(self, obj: bpy.types.Object) -> bool:
        return self._options.apply_modifiers and not has_only_our_points(obj)

    def _ignored_modifiers(self) -> list[bpy.types.Modifier]:
        """Return those that would get in the way of measuring what absolute shape keys do."""
        if self._options.apply_modifiers:
            return []
        keyed = (o for o in self._objects if o.type == "MESH" and mesh_of(o).shape_keys)
        absolute = (obj for obj in keyed if not mesh_of(obj).shape_keys.use_relative)
        return [m for obj in absolute for m in obj.modifiers if m != self._skins.get(obj)]

    def _add_node(self, obj: bpy.types.Object, visibility: Visibility | None) -> None:
        transform, extras = poses.own_transform(obj), self._extras(obj)
        node = self._nodes[obj] = Node(
            obj.name, None, transform, extras=extras, visibility=visibility
        )
        if self._repertoires.may_change(obj):
            self.animator.follow_color(obj)
        if obj.type == "ARMATURE":
            node.is_armature, bones = True, poses.bone_nodes(obj, node)
            for posed, bone in bones.items():
                bone.extras = (self._extras(posed.bone) or {}) | (self._extras(posed) or {}) or None
            self._nodes.update(bones.items())
            self.animator.follow_pose(obj, bones)

    def _place(self, obj: bpy.types.Object) -> None:
        """Put it under its nearest ancestor that is exported too."""
        nodes, below = self._nodes, obj
        while (parent := below.parent) and parent not in nodes:
            below = parent
        node, bone = nodes[obj], poses.parent_bone(below)
        if parent:
            node.parent = nodes[parent.pose.bones[bone] if bone else parent]
            if not obj.matrix_parent_inverse.is_identity:
                node.parent_inverse = np.array(obj.matrix_parent_inverse, float)
        self.animator.follow_placement(obj, node, parent, bone)

    def _add_content(self, obj: bpy.types.Object) -> None:
        node, kind = self._nodes[obj], obj.type
        generates = kind in _GENERATE
        if kind in ("CAMERA", "LIGHT"):
            carried = self._carried_by(obj, obj.data)
            node.camera = carried if isinstance(carried, Camera) else None
            node.light = carried if isinstance(carried, Light) else None
        elif self._options.apply_modifiers and (prototype := prototype_of(obj)):
            if len(mesh_of(obj).vertices):
                self._depsgraphs.setdefault(prototype, self._depsgraphs[obj])
                self._add_mesh(node, prototype)
                self.animator.follow_shape(prototype, node, None, is_measured=False)
                node.instances = instances_on(mesh_of(obj))
            return
        elif kind == "MESH":
            if not instances_children(obj.parent):
                if not _shows_only_instances(obj):
                    self._add_mesh(node, obj)
                if _may_deform(obj) or obj in self._repertoires.scripted:
                    self._deformable.append(obj)
            generates = self._options.apply_modifiers and _may_generate(obj)
        elif kind not in _EXPORTED:
            omit(f"{kind.lower()} objects", self._report)
        if generates or (obj.instance_type != "NONE" and obj not in self._copied.instancers):
            self._has_instancers = True
            for block in self.animator.follow_instances(obj, node).animated:
                if isinstance(block, bpy.types.Light | bpy.types.Camera):
                    self._carried_by(obj, block)

    def _carried_by(self, user: bpy.types.Object, data: bpy.types.ID) -> Camera | Light | None:
        if data not in self._carried:
            render = self._context.scene.render

            def read(block: bpy.types.ID) -> Camera | Light | None:
                if isinstance(block, bpy.types.Light):
                    return light_of(block, render.engine)
                return camera_of(block, render) if isinstance(block, bpy.types.Camera) else None

            carried = self._carried[data] = read(data)
            if carried:
                carried.extras = self._extras(data)
                self.animator.follow_properties(user, data, carried, read)
            else:
                omit(
                    "area lights" if data.id_type == "LIGHT" else "panoramic cameras", self._report
                )
        return self._carried[data]

    def _add_mesh(self, node: Node, obj: bpy.types.Object) -> None:
        data, is_modified = mesh_of(obj), self._is_modified(obj)
        is_plain = not (is_modified or obj.modifiers or data.shape_keys)
        is_plain = is_plain and all(slot.link == "DATA" for slot in obj.material_slots)
        if is_plain and data in self._plain:
            node.mesh = self._plain[data]
            return
        modifier = self._skins.get(obj)
        is_skinned = modifier and modifier.use_vertex_groups and obj not in self._unskinned
        rig = modifier.object if modifier and is_skinned else None
        if is_modified:
            data = mesh_of(obj.evaluated_get(self._depsgraphs[obj]))
        try:
            if mesh_of(obj).shape_keys:
                node.mesh = self.meshes.morphing_mesh(obj, rig, is_modified)
            else:
                node.mesh = self.meshes.mesh(obj, data, rig)
        except CannotBake as reason:
            self.animator.freeze(obj, CannotBake(f"{reason} from one shape key to another"))
            node.mesh = self.meshes.mesh(obj, data, rig)
        if is_plain:
            self._plain[data] = node.mesh
        if rig and (mesh := node.mesh) and mesh.joint_names:
            node.deformed_by, node.bind = self._nodes[rig], self._bind(obj, rig)
            # The others are joints too, or an importer would not know them for bones.
            known = {*mesh.joint_names, *origin_of(rig.data)}
            mesh.joint_names += tuple(b.name for b in rig.pose.bones if b.name not in known)

    def _replace_skin(self, obj: bpy.types.Object, scene: Scene) -> None:
        """Give the object's node the mesh that it shows now, with no skin and no morph targets."""
        node, depsgraph = self._nodes[obj], self._depsgraphs[obj]
        depsgraph.update()
        self.meshes.forget_evaluated()
        node.mesh = self.meshes.mesh(obj, mesh_of(obj.evaluated_get(depsgraph)))
        node.deformed_by = None
        for clip in scene.clips:
            clip.tracks.pop((node, "weights"), None)

    def _bind(self, obj: bpy.types.Object, rig: bpy.types.Object) -> Array:
        """Return the matrix from the mesh's space to its armature's, whatever size either has."""
        armature, mesh = (world_matrix(each, self._depsgraphs[obj]) for each in (rig, obj))
        if (
            obj.parent == rig
            and is_placed_by_its_transform(obj, self._repertoires)
            and not poses.parent_bone(obj)
        ):
            bind = self._nodes[obj].local_matrix()
        else:
            bind = np.linalg.solve(armature, mesh) if are_invertible(armature) else np.eye(4)
        return bind if are_invertible(bind) else np.eye(4)

    def _follow_shape(self, obj: bpy.types.Object) -> None:
        node, keys = self._nodes[obj], mesh_of(obj).shape_keys
        for system in hair_systems(obj) if self._options.apply_modifiers else ():
            slot = self.meshes.slot(obj, system.settings.material - 1)
            self.animator.follow_hair(obj, node, system.name, slot)
        if any(system.settings.render_type in ("HALO", "LINE") for system in obj.particle_systems):
            omit(f"the halo particles of {obj.name}", self._report)
        is_wanted = self._options.apply_modifiers or (keys and not keys.use_relative)
        is_measured = bool(is_wanted) and node.mesh not in self.meshes.substituted
        if not _shows_only_instances(obj):
            self.animator.follow_shape(obj, node, self._skins.get(obj), is_measured)


def _shows_only_instances(obj: bpy.types.Object) -> bool:
    """Tell whether it is an emitter or an instancer that neither viewports nor renders show."""
    is_hidden = not (obj.show_instancer_for_viewport or obj.show_instancer_for_render)
    return is_hidden and bool(obj.particle_systems or obj.instance_type != "NONE")


def _may_deform(obj: bpy.types.Object) -> bool:
    data = mesh_of(obj)
    return bool(
        obj.modifiers or obj.parent_type != "OBJECT" or data.shape_keys or data.animation_data
    )


def _may_generate(obj: bpy.types.Object) -> bool:
    if not obj.modifiers or has_only_our_points(obj):
        return False
    return any(modifier.type in ("NODES", "PARTICLE_SYSTEM") for modifier in obj.modifiers)
