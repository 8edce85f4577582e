"""Objects as nodes. All is read at once, so the result does not depend on the open file."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, cast

import bpy
import numpy as np

from ....common.arrays import Array
from ....common.errors import Report, UserError
from ....common.options import ExportOptions
from ....formats import omit
from ....model.passes.local_axes import restore_local_axes
from ....model.scene import Layer, Mesh, Node, Scene, Visibility
from ....model.transform import Y_UP_TO_Z_UP
from ...data.cached_meshes import mesh_of
from ...data.custom_properties import extras_of
from ...data.gltf.origins import origin_of
from ...data.gltf.variants import variant_names
from ..evaluation import BECOME_MESHES, attach, evaluating, instanced
from ..materials import define_materials
from . import baking, clips, poses
from .cameras_and_lights import camera_of, light_of
from .instances import collapse_instances, instances_on, prototype_of
from .meshes import MeshReader, Substitute, has_only_our_points

_EXPORTED = {"MESH", "EMPTY", "ARMATURE", "CAMERA", "LIGHT", "POINTCLOUD", *BECOME_MESHES}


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
    """A mesh brings its armature along."""
    if not objects:
        raise UserError("there is nothing to export.")
    rigs = {obj: modifier for obj in objects if (modifier := _armature_modifier(obj))}
    objects = sorted({*objects, *(m.object for m in rigs.values())}, key=lambda obj: obj.name_full)
    reader = _Reader(context, options, substitute, report)
    hidden = {obj for obj in objects if obj.hide_render and obj.hide_viewport}
    with _switched_off(rigs, options), evaluating(context, objects) as depsgraphs:
        scene = reader.read(depsgraphs(), {obj: modifier.object for obj, modifier in rigs.items()})
    reader.hide(scene, hidden)
    reader.add_clips(scene)
    sources = reader.meshes.sources
    collapse_instances(
        scene, {m for m, data in sources.items() if origin_of(data).get("is_instanced")}
    )
    _keep_uneven_scales(scene)
    restore_local_axes(scene)
    define_materials(reader.meshes.materials, scene.textures, report, options.custom_properties)
    if any(slot.variants for mesh in scene.users() for slot in mesh.slots):
        scene.variants = variant_names()
    own = context.scene
    scene.layers = [
        Layer("" if own.name == "Scene" else own.name, extras_of(own, options.custom_properties))
    ]
    origin = origin_of(own)
    scene.copyright = origin.get("copyright", "")
    scene.asset_extras, scene.extras = origin.get("asset_extras"), origin.get("extras")
    trees = (material.node_tree for material in reader.meshes.materials)
    if any(tree and tree.animation_data and tree.animation_data.action for tree in trees):
        omit("animation of anything but transforms and shape keys", report)
    return Model(scene, sources)


def _armature_modifier(obj: bpy.types.Object) -> bpy.types.ArmatureModifier | None:
    for modifier in obj.modifiers if obj.type == "MESH" else ():
        if isinstance(modifier, bpy.types.ArmatureModifier) and modifier.object:
            return modifier if modifier.show_viewport or modifier.show_render else None
    return None


@contextmanager
def _switched_off(
    rigs: dict[bpy.types.Object, bpy.types.ArmatureModifier], options: ExportOptions
) -> Iterator[None]:
    """Other modifiers are to work on the mesh at rest."""
    modifiers = [m for obj, m in rigs.items() if m.show_viewport and _is_modified(obj, options)]
    try:
        for modifier in modifiers:
            modifier.show_viewport = False
        yield
    finally:
        for modifier in modifiers:
            modifier.show_viewport = True


def _is_modified(obj: bpy.types.Object, options: ExportOptions) -> bool:
    return options.apply_modifiers and not (has_only_our_points(obj) or mesh_of(obj).shape_keys)


def _keep_uneven_scales(scene: Scene) -> None:
    """A bone that is scaled unevenly keeps Blender's axes, unless its joint's lie along them."""
    scales = [(node, np.array([node.transform.scale])) for node in scene.nodes if node.bone]
    scales += [
        (n, t.values) for c in scene.clips for (n, path), t in c.tracks.items() if path == "scale"
    ]
    for node, values in scales:
        if node.bone and np.ptp(values, axis=1).max() > 2e-3 * np.abs(values).max():
            turn = np.abs(node.bone.correction[:3, :3])
            if turn.sum() > 3.001 * turn.max():
                node.bone.correction = Y_UP_TO_Z_UP


class _Reader:
    def __init__(
        self,
        context: bpy.types.Context,
        options: ExportOptions,
        substitute: Substitute,
        report: Report,
    ) -> None:
        self._context, self._options, self._report = context, options, report
        self.meshes = MeshReader(substitute, options.custom_properties, report)
        self._extras = functools.partial(extras_of, custom_properties=options.custom_properties)
        self._cast, self._probes = clips.Cast(), baking.Probes()
        self._camera = functools.cache(lambda data: camera_of(data, context.scene.render))
        self._plain: dict[bpy.types.ID, Mesh | None] = {}  # as objects that add nothing have them
        self._light = functools.cache(light_of)

    def read(
        self,
        depsgraphs: dict[bpy.types.Object, bpy.types.Depsgraph],
        armatures: dict[bpy.types.Object, bpy.types.Object],
    ) -> Scene:
        nodes = self._cast.posed
        for obj, depsgraph in depsgraphs.items():
            node = nodes[obj] = Node(
                obj.name, None, poses.own_transform(obj), extras=self._extras(obj)
            )
            if obj.type == "ARMATURE":
                self._add_bones(obj, node, depsgraph)
        instancers = {}
        for obj, depsgraph in depsgraphs.items():
            self._place(obj, depsgraph)
            if not self._add_content(obj, depsgraph, armatures.get(obj)):
                instancers[obj] = depsgraph
        scene = Scene([*nodes.values(), *self._instances(instancers)])
        scene.sort()
        return scene

    def hide(self, scene: Scene, objects: set[bpy.types.Object]) -> None:
        """Their nodes, and what those instance."""
        nodes, off = self._cast.posed, Visibility(False)
        for obj in objects:
            nodes[obj].visibility = off
        own = set(nodes.values())
        for node in scene.nodes:
            if node.parent and node not in own:
                node.visibility = node.parent.visibility

    def add_clips(self, scene: Scene) -> None:
        render, cast = self._context.scene.render, self._cast
        read = {
            clips.read_clip(
                name,
                players,
                cast,
                render.fps / render.fps_base,
                self._report,
                self._options.custom_properties,
            ): players
            for name, players in clips.find_clips(cast).items()
        }
        scene.clips = list(read)
        clips.restore_rest(scene.clips, cast)
        if read and self._probes:
            baking.bake(self._context, read, cast, self._probes)

    def _add_bones(self, obj: bpy.types.Object, node: Node, depsgraph: bpy.types.Depsgraph) -> None:
        node.is_armature, bones = True, poses.bone_nodes(obj, node)
        self._cast.posed.update(bones.items())
        for posed, bone in bones.items():
            bone.extras = (self._extras(posed.bone) or {}) | (self._extras(posed) or {}) or None
        for posed, bone in bones.items() if poses.has_driven_bones(obj) else ():
            probe = self._probes[bone, baking.MATRIX] = functools.partial(_pose, obj, posed.name)
            bone.transform = poses.transform_from(probe(depsgraph))

    def _place(self, obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> None:
        """Under its nearest ancestor that is exported too."""
        nodes, below = self._cast.posed, obj
        while below.parent and below.parent not in nodes:
            below = below.parent
        node, above = nodes[obj], (below.parent, _parent_bone(below))
        if below.parent:
            node.parent = nodes[below.parent.pose.bones[above[1]] if above[1] else below.parent]
        if poses.is_driven(obj):
            probe = self._probes[node, baking.MATRIX] = functools.partial(
                _seen_from, above, (obj, "")
            )
            node.transform = poses.transform_from(probe(depsgraph))
        elif obj.parent and not (below is obj and obj.matrix_parent_inverse.is_identity):
            node.parent_inverse = np.array(obj.matrix_parent_inverse, float)
            if below is not obj:
                skipped = _seen_from(above, (obj.parent, _parent_bone(obj)), depsgraph)
                node.parent_inverse = skipped @ node.parent_inverse

    def _add_content(
        self,
        obj: bpy.types.Object,
        depsgraph: bpy.types.Depsgraph,
        armature: bpy.types.Object | None,
    ) -> bool:
        """Returns whether that is all that the object shows."""
        node, kind = self._cast.posed[obj], obj.type
        if kind == "CAMERA":
            node.camera = self._camera(obj.data)
        elif kind == "LIGHT":
            node.light = self._light(obj.data)
        elif self._options.apply_modifiers and (prototype := prototype_of(obj)):
            if len(mesh_of(obj).vertices):
                self._add_mesh(node, prototype, depsgraph, None)
                node.instances = instances_on(mesh_of(obj))
            return True
        elif kind == "MESH" and not (obj.parent and obj.parent.instance_type in ("VERTS", "FACES")):
            self._add_mesh(node, obj, depsgraph, armature)
        if carried := node.camera or node.light:
            carried.extras = self._extras(obj.data)
        if kind in ("CAMERA", "LIGHT"):
            self._note_limits(obj, node)
        elif kind not in _EXPORTED:
            omit(f"{kind.lower()} objects", self._report)
        generates = (
            _is_modified(obj, self._options)
            if kind == "MESH"
            else kind in (*BECOME_MESHES, "POINTCLOUD")
        )
        return not (generates or obj.instance_type != "NONE")

    def _note_limits(self, obj: bpy.types.Object, node: Node) -> None:
        data = cast(bpy.types.Light, obj.data)
        if node.is_empty:
            omit("area lights" if obj.type == "LIGHT" else "panoramic cameras", self._report)
        elif data.animation_data and data.animation_data.action:
            omit("animation of anything but transforms and shape keys", self._report)

    def _add_mesh(
        self,
        node: Node,
        obj: bpy.types.Object,
        depsgraph: bpy.types.Depsgraph,
        armature: bpy.types.Object | None,
    ) -> None:
        is_plain = not obj.modifiers and all(slot.link == "DATA" for slot in obj.material_slots)
        if is_plain and obj.data in self._plain:
            node.mesh = self._plain[obj.data]
            return
        is_modified = _is_modified(obj, self._options)
        data = mesh_of(obj.evaluated_get(depsgraph) if is_modified else obj)
        if self._options.apply_modifiers and not (is_modified or has_only_our_points(obj)):
            omit(f"the modifiers of {obj.name}, which has shape keys", self._report)
        bones = (
            [posed.bone for posed in armature.pose.bones if posed.bone.use_deform]
            if armature
            else []
        )
        mesh = node.mesh = self.meshes.skinned_mesh(obj, data, {bone.name for bone in bones})
        if mesh and armature and mesh.joint_names:
            node.deformed_by, known = (
                self._cast.posed[armature],
                {*mesh.joint_names, *origin_of(armature.data)},
            )
            # The others are joints too, or an importer would not know them for bones.
            mesh.joint_names += tuple(b.name for b in armature.pose.bones if b.name not in known)
        if is_plain and not data.shape_keys:
            self._plain[data] = mesh
        if mesh and mesh.morph_names:
            keys = data.shape_keys
            self._cast.morphed[keys].append(node)
            if keys.animation_data and keys.animation_data.drivers:
                self._probes[node, "weights"] = functools.partial(_weights, keys)

    def _instances(self, depsgraphs: dict[bpy.types.Object, bpy.types.Depsgraph]) -> list[Node]:
        made = []
        for depsgraph in dict.fromkeys(depsgraphs.values()):
            owners = {obj for obj in depsgraphs if depsgraphs[obj] == depsgraph}
            found = instanced(
                depsgraph, owners, self.meshes.mesh, self._other_instance, self._options
            )
            for (owner, mesh), matrices in found.items():
                local = np.linalg.pinv(
                    poses.socket_matrix(owner.evaluated_get(depsgraph))
                ) @ np.array(matrices, float)
                # A viewer does not turn a mirrored instance's faces back out, and does a node's.
                alone = (np.linalg.det(local) < 0) | (
                    len(local) == 1 and not np.allclose(local, np.eye(4), atol=1e-6)
                )
                parent = self._cast.posed[owner]
                made += [Node(mesh.name, parent, mesh=mesh, parent_inverse=m) for m in local[alone]]
                made += [] if alone.all() else attach(parent, mesh, local[~alone])
        return made

    def _other_instance(self, obj: bpy.types.Object) -> Mesh | None:
        if isinstance(obj.data, bpy.types.PointCloud):
            return self.meshes.points(obj, obj.data)
        omit(f"instanced {obj.type.lower()} objects", self._report)
        return None


Socket = tuple[bpy.types.Object | None, str]  # an object, or none for the world; and maybe a bone


def _parent_bone(obj: bpy.types.Object) -> str:
    has_bone = obj.parent_type == "BONE" and obj.parent and obj.parent.pose
    return obj.parent_bone if has_bone and obj.parent_bone in obj.parent.pose.bones else ""


def _seen_from(above: Socket, below: Socket, depsgraph: bpy.types.Depsgraph) -> Array:
    outer, inner = (
        poses.socket_matrix(obj.evaluated_get(depsgraph), bone) if obj else np.eye(4)
        for obj, bone in (above, below)
    )
    matrix: Array = np.linalg.pinv(np.nan_to_num(outer)) @ inner
    return matrix


def _pose(obj: bpy.types.Object, bone: str, depsgraph: bpy.types.Depsgraph) -> Array:
    return poses.evaluated_pose(obj.evaluated_get(depsgraph).pose.bones[bone])


def _weights(keys: bpy.types.Key, depsgraph: bpy.types.Depsgraph) -> Array:
    return np.array([block.value for block in keys.evaluated_get(depsgraph).key_blocks[1:]])
