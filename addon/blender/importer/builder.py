"""Turn a scene of the model into Blender's objects.

Code that only some scenes need is imported when one does: loading it is much of a small import.
"""

import functools
from dataclasses import dataclass, field
from typing import cast

import bpy
import numpy as np
from mathutils import Matrix

from ...common.errors import Report
from ...common.jobs import Progress
from ...common.options import MAX_INSTANCE_OBJECTS, BuildOptions
from ...common.records import Json, clean_text
from ...model.clouds import Cloud
from ...model.geometry import POSITION, Geometry
from ...model.passes.blender_limits import fit_morph_weights, unstretch_spot_lights
from ...model.passes.local_axes import convert_local_axes
from ...model.passes.objects import expand_instances
from ...model.passes.tracks import hold_unanimated
from ...model.scene import Material, Mesh, Node, Scene
from ...model.transform import IDENTITY
from .. import compat
from ..data import geometry_nodes, mesh_batches, mesh_writer, point_colors
from ..data.cached_meshes import is_from_library
from ..data.custom_properties import set_extras
from ..data.gltf.origins import set_origin
from ..data.gltf.unsigned import unsigned_note
from . import cameras_and_lights
from .bindings import Binding, Bindings, bind_visibility
from .credits import keep_credits
from .materials.variants import add_variants, move_variants
from .name_order import by_name, quickest_order


@dataclass
class Built:
    """The datablocks that were made of a scene's nodes and meshes."""

    objects: dict[Node, bpy.types.Object] = field(default_factory=dict)
    meshes: dict[Mesh, bpy.types.Mesh] = field(default_factory=dict)
    triangles: int = 0  # of each mesh once


def used_materials(scene: Scene) -> list[Material]:
    slots = [slot for mesh in scene.users() for slot in mesh.slots]
    found = [slot.material for slot in slots] + [m for slot in slots for m, _ in slot.variants]
    return list(dict.fromkeys(filter(None, found)))


def build(
    context: bpy.types.Context,
    scene: Scene,
    geometries: dict[Mesh, Geometry],
    materials: dict[Material, bpy.types.Material],
    options: BuildOptions,
    report: Report,
    progress: Progress,
    bindings: list[Binding],
) -> Built:
    """Consumes `scene` and `geometries`, so that each mesh's arrays go once Blender has a copy.

    `bindings` are those of the materials.
    """
    fit_morph_weights(scene, geometries)
    spots = unstretch_spot_lights(scene)
    instances = sum(len(node.instances) for node in scene.nodes if node.instances)
    instanced = {node.mesh for node in scene.nodes if node.instances}
    few = options.instancing == "AUTOMATIC" and instances <= MAX_INSTANCE_OBJECTS
    if instances and (few or options.instancing == "OBJECTS"):
        expand_instances(scene)
    convert_local_axes(scene)
    hold_unanimated(scene)

    builder = _Builder(materials, options, context.scene.render)
    ordered = quickest_order(by_name(geometries))
    for batch in mesh_batches.batches([geometries[mesh] for mesh in ordered]):
        builder.add_meshes({mesh: geometries.pop(mesh) for mesh in ordered[batch]}, instanced)
        progress(0.8 * batch.start / len(ordered))
    nodes = by_name(node for node in scene.nodes if not node.bone)
    built = builder.built
    made = {node: builder.new_object(node) for node in quickest_order(nodes)}
    built.objects = {node: made[node] for node in nodes}
    builder.draw_clouds(scene)
    if any(node.bone for node in scene.nodes):
        from . import armatures

        armatures.add_bones(built.objects, scene.nodes)
        if options.bone_shapes:
            armatures.add_bone_shapes(built.objects, scene.nodes)
    for node in reversed(scene.nodes):  # children first: Blender's check for loops walks upwards
        if not node.bone:
            builder.parent_and_place(node)
    for node, unstretching in spots.items():
        cameras_and_lights.keep_cone(built.objects[node], unstretching)
    progress(0.9)

    bound = Bindings([*bindings, *builder.bindings, *bind_visibility(built.objects)], scene.clips)
    if scene.clips:
        from .actions import add_actions

        fps = context.scene.render.fps / context.scene.render.fps_base
        add_actions(scene.clips, built.objects, built.meshes, bound, fps)
    first_scene = bpy.data.scenes[0]
    _link(context, scene, built.objects, options.collection)
    move_variants(first_scene)
    if scene.variants:
        add_variants(scene.variants, built.meshes, materials, report)
    for name in set_extras(context.scene, scene.layers[0].extras):
        report.note("The scene keeps its own custom properties", name)
    keep_credits(context.scene, scene)
    return built


def _origin(mesh: Mesh, geometry: Geometry) -> Json:
    grids = {
        name: attribute.source_grids()
        for name, attribute in geometry.attributes.items()
        if name == POSITION or attribute.kind == "UV"
    }
    packing = mesh.packing._asdict() | {"types": dict(mesh.packing.types)}
    slots = (mesh.point_slot, mesh.line_slot)
    noted = {
        "packing": packing,
        "grids": grids,
        "loose_slots": slots,
        "weights": mesh.morph_weights,
    }
    return noted | unsigned_note(geometry)


class _Builder:
    def __init__(
        self,
        materials: dict[Material, bpy.types.Material],
        options: BuildOptions,
        render: bpy.types.RenderSettings,
    ) -> None:
        self.built = Built()
        self._materials, self._options = materials, options
        self._modifiers = geometry_nodes.Modifiers()
        self._undeformed: dict[Mesh, Geometry] = {}  # waiting for their first object
        self._clouds: dict[Mesh, Cloud] = {}
        self._prototypes: dict[Mesh, bpy.types.Object] = {}
        self._splats: dict[Mesh, bpy.types.PointCloud] = {}
        self.bindings: list[Binding] = []
        self._camera = functools.cache(
            functools.partial(cameras_and_lights.new_camera, render=render, bindings=self.bindings)
        )
        self._light = functools.cache(
            functools.partial(
                cameras_and_lights.new_light, lighting=options.lighting, bindings=self.bindings
            )
        )

    def add_meshes(self, batch: dict[Mesh, Geometry], instanced: set[Mesh | None]) -> None:
        prepared = mesh_batches.prepared(list(batch.values()), self._options.normals)
        for (mesh, geometry), ready in zip(batch.items(), prepared, strict=True):
            self._add_mesh(mesh, geometry, ready, mesh in instanced)

    def _add_mesh(
        self, mesh: Mesh, geometry: Geometry, prepared: Geometry, is_instanced: bool
    ) -> None:
        mesh.adopt_metadata(geometry)
        if mesh.is_splats and compat.GAUSSIAN_SPLATS and not (mesh.deforms or is_instanced):
            from . import splats

            self._splats[mesh] = splats.new_splats(mesh, geometry)
            return
        data = self.built.meshes[mesh] = bpy.data.meshes.new(mesh.name)
        for slot in mesh.slots:
            data.materials.append(self._materials[slot.material] if slot.material else None)
        mesh_writer.fill(data, prepared, self._options.normals)
        set_extras(data, mesh.extras)
        set_origin(data, _origin(mesh, geometry) | {"is_instanced": is_instanced})
        self.built.triangles += geometry.triangle_count
        if mesh.deforms:
            self._undeformed[mesh] = geometry
        if mesh.point_slot is not None:
            cloud = mesh.cloud or Cloud.of(geometry)
            self._clouds[mesh] = cloud._replace(ranges=cloud.ranges or Cloud.of(geometry).ranges)

    def new_object(self, node: Node) -> bpy.types.Object:
        if node.mesh and node.instances:
            obj = self._instancer(node, node.mesh)
        elif node.mesh in self._splats:
            obj = bpy.data.objects.new(node.name, self._splats[node.mesh])
        elif node.mesh:
            obj = self._mesh_object(node.name, node.mesh)
        elif node.is_armature:
            obj = bpy.data.objects.new(node.name, bpy.data.armatures.new(node.name))
            obj.show_in_front = True
        elif node.camera:
            obj = bpy.data.objects.new(node.name, self._camera(node.camera))
        else:
            obj = bpy.data.objects.new(node.name, self._light(node.light) if node.light else None)
        set_extras(obj, node.extras)
        return obj

    def _mesh_object(self, name: str, mesh: Mesh) -> bpy.types.Object:
        obj = bpy.data.objects.new(name, self.built.meshes[mesh])
        if geometry := self._undeformed.pop(mesh, None):
            from . import deformation

            if mesh.morph_names:
                deformation.add_shape_keys(obj, mesh, geometry)
            if mesh.joint_names:
                deformation.add_vertex_groups(obj, mesh.joint_names, geometry.influences)
        return obj

    def draw_clouds(self, scene: Scene) -> None:
        """Give each cloud the modifier that draws it. All have one scale of heights."""
        if not (nodes := [node for node in scene.nodes if node.mesh in self._clouds]):
            return
        with np.errstate(over="ignore", invalid="ignore"):
            worlds = scene.world_matrices()
            ranges = point_colors.Ranges.of([(self._clouds[n.mesh], worlds[n]) for n in nodes])
            drawn = {
                self._prototypes[n.mesh] if n.instances else self.built.objects[n]: n for n in nodes
            }
            for obj, node in drawn.items():
                mesh, data, cloud = node.mesh, self.built.meshes[node.mesh], self._clouds[node.mesh]
                given = next((slot.material for slot in mesh.slots[mesh.point_slot :]), None)
                choice = point_colors.usual_choice(data, cloud, bool(given and not given.colored))
                inputs = ranges.inputs(data, worlds[node]) | point_colors.choice_inputs(choice)
                material = self._materials[given] if given else None
                self._modifiers.add_points(obj, cloud, inputs | {"Material": material})

    def _instancer(self, node: Node, mesh: Mesh) -> bpy.types.Object:
        """Points that instance a prototype object, which is itself in no scene."""
        assert node.instances
        points = bpy.data.meshes.new(f"{node.name} instances")
        geometry = geometry_nodes.instance_points(node.instances)
        mesh_writer.fill(points, geometry, "IGNORE")
        set_origin(points, unsigned_note(geometry))
        obj = bpy.data.objects.new(node.name, points)
        if mesh not in self._prototypes:
            self._prototypes[mesh] = self._mesh_object(f"{mesh.name} prototype", mesh)
        self._modifiers.add_instancer(obj, self._prototypes[mesh])
        return obj

    def parent_and_place(self, node: Node) -> None:
        objects = self.built.objects
        obj, parent = objects[node], node.parent
        if parent and parent.bone:
            obj.parent = objects[parent.bone.armature]
            obj.parent_type, obj.parent_bone = "BONE", parent.name
        elif parent:
            obj.parent = objects[parent]
        if node.parent_inverse is not None:
            obj.matrix_parent_inverse = Matrix(node.parent_inverse.tolist())
        obj.rotation_mode = "QUATERNION"
        if node.transform != IDENTITY:
            obj.location, obj.rotation_quaternion, obj.scale = node.transform
        if node.deformed_by and node.mesh:
            skinned = self._prototypes[node.mesh] if node.instances else obj
            modifier = skinned.modifiers.new("Armature", "ARMATURE")
            cast(bpy.types.ArmatureModifier, modifier).object = objects[node.deformed_by]
            skinned.modifiers.move(len(skinned.modifiers) - 1, 0)  # before it becomes points


def _link(
    context: bpy.types.Context, scene: Scene, objects: dict[Node, bpy.types.Object], name: str
) -> None:
    """The default scene goes into the active collection, or a new one there if `name` is given.

    Each other goes into a new scene.
    """
    active, own = context.collection, context.scene
    collections = [own.collection if is_from_library(active) else active]
    if name:
        collections[0].children.link(made := bpy.data.collections.new(clean_text(name)))
        collections = [made]
    for layer in scene.layers[1:]:
        other = bpy.data.scenes.new(layer.name or "Scene")
        other.render.fps, other.render.fps_base = own.render.fps, own.render.fps_base
        other.unit_settings.scale_length = own.unit_settings.scale_length
        set_extras(other, layer.extras)
        collections.append(other.collection)
    links = [collection.objects.link for collection in collections]
    for node, obj in objects.items():
        for number in node.scenes:
            links[number](obj)
