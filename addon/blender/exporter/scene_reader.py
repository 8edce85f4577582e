"""Read Blender's objects into the model, for a cache."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import bpy
import numpy as np
from mathutils import Matrix, Quaternion

from ...common.arrays import Array
from ...common.errors import Report, UserError
from ...common.options import ExportOptions
from ...model.scene import Material, Mesh, Node, Packing, Scene, Slot, Texture
from ...model.transform import Transform, decompose, is_sheared
from ...pgeo.hierarchy import note_omission
from ..data.cached_meshes import instances_children, mesh_of, triangle_count
from ..data.geometry_nodes import POINTS
from ..data.gltf.material_digests import Digests
from ..data.gltf.origins import has_linear_splats
from ..data.mesh_reader import geometry_of
from ..data.units import units_per_metre
from .evaluation import (
    BECOME_MESHES,
    attach,
    evaluating,
    instanced,
    shown_in_backgrounds,
    with_backgrounds,
)
from .gltf.geometry import point_geometry
from .materials import define_materials

# An object that shows each mesh, and the data that is read for it, which may be evaluated.
Sources = dict[Mesh, tuple[bpy.types.Object, bpy.types.Mesh]]


@contextmanager
def read_scene(
    context: bpy.types.Context,
    objects: list[bpy.types.Object],
    options: ExportOptions,
    report: Report,
    sources: Sources | None = None,
) -> Iterator[Scene]:
    """Meshes are read when they are loaded, so they can be loaded only inside this block.

    `sources` is filled with where each comes from.
    """
    behind = shown_in_backgrounds(context.scene)
    for obj in objects:
        concealed = obj.hide_render or (obj.is_instancer and not obj.show_instancer_for_render)
        concealed |= not (obj.visible_get() or obj in behind)
        if obj.type in ("MESH", *BECOME_MESHES) and concealed:
            report.note("A cache does not hold visibility, so these will show", obj.name)
    with evaluating(context, objects) as depsgraphs:
        scene = _scene(depsgraphs(), options, reader := _Reader(report, {}))
        textures: list[Texture] = []
        define_materials(reader.materials, textures, report)
        if reader.materials and reader.has_evaluated_meshes:  # which are no longer valid
            scene = _scene(depsgraphs(), options, reader := _Reader(report, reader.materials))
        scene.textures, scene.units_per_metre = textures, units_per_metre(context)
        if sources is not None:
            sources |= reader.sources
        yield scene


def _scene(
    depsgraphs: dict[bpy.types.Object, bpy.types.Depsgraph],
    options: ExportOptions,
    reader: "_Reader",
) -> Scene:
    """`depsgraphs` has the one that evaluates each object."""
    nodes = {obj: Node(obj.name) for obj in depsgraphs}
    evaluated = {obj: obj.evaluated_get(depsgraph) for obj, depsgraph in depsgraphs.items()}
    worlds = {obj: np.array(twin.matrix_world, float) for obj, twin in evaluated.items()}
    for obj, node in nodes.items():
        _note_omissions(obj, reader.report)
        _place(obj, nodes, worlds)
        if obj.type == "MESH" and not instances_children(obj.parent):
            modified = options.apply_modifiers and obj.modifiers and POINTS not in obj.modifiers
            node.mesh = reader.mesh(obj, mesh_of(evaluated[obj] if modified else obj))
    instances = []
    for depsgraph in dict.fromkeys(depsgraphs.values()):
        owners = {obj for obj in nodes if depsgraphs[obj] == depsgraph}
        for (owner, mesh), matrices in instanced(
            depsgraph, owners, reader.mesh, reader.other, options
        ).items():
            local = np.linalg.pinv(worlds[owner]) @ np.array(matrices, float)
            instances += attach(nodes[owner], mesh, local)
    # Cameras, lights and the like stay only where they are others' parents.
    scene = Scene([*nodes.values(), *instances])
    scene.sort()
    scene.keep_only(
        {n for o, n in nodes.items() if n.mesh or o.type in ("EMPTY", "MESH")} | {*instances}
    )
    if not scene.users():
        raise UserError("there is no mesh among the objects to export.")
    if bpy.data.filepath and Path(bpy.data.filepath).is_file():
        scene.files = [Path(bpy.data.filepath)]
    return scene


def chosen_objects(context: bpy.types.Context, options: ExportOptions) -> list[bpy.types.Object]:
    collection = bpy.data.collections.get(options.collection, context.scene.collection)
    if options.collection not in ("", collection.name):  # the scene's own is not among the others
        raise UserError(f"there is no collection named {options.collection!r}.")
    backgrounds = [] if options.collection else with_backgrounds(context.scene)[1:]
    roots = (collection, *(scene.collection for scene in backgrounds))
    # `all_objects` takes time that grows with the square of their number.
    collections = (each for root in roots for each in (root, *root.children_recursive))
    members = (obj for each in collections for obj in each.objects)
    behind = shown_in_backgrounds(context.scene)
    return [
        obj
        for obj in dict.fromkeys(members)
        if (not options.selected_only or obj.select_get())
        and (not options.visible_only or obj.visible_get() or obj in behind)
    ]


def _is_splats(obj: bpy.types.Object) -> bool:
    return obj.type == "POINTCLOUD" and getattr(obj.data, "type", "") == "GAUSSIAN_SPLAT"


def _note_omissions(obj: bpy.types.Object, report: Report) -> None:
    mesh = mesh_of(obj) if obj.type == "MESH" else None
    found = {
        f"{obj.type.lower()} objects": not (
            obj.type in ("MESH", "EMPTY", *BECOME_MESHES) or _is_splats(obj)
        ),
        "animation": obj.animation_data,
        "shape keys": mesh and mesh.shape_keys,
        "vertex groups": mesh and obj.vertex_groups,
        "custom properties": set(obj.keys()) - {"cycles"},
    }
    for feature in (feature for feature, present in found.items() if present):
        note_omission(feature, report)


def _place(
    obj: bpy.types.Object,
    nodes: dict[bpy.types.Object, Node],
    worlds: dict[bpy.types.Object, Array],
) -> None:
    """Keep the object's own transform, unless constraints or its parent's type also move it."""
    node, parent = nodes[obj], obj.parent
    while parent and parent not in nodes:
        parent = parent.parent
    node.parent = nodes.get(parent)
    node.transform = Transform(obj.matrix_basis.translation[:], _rotation(obj)[:], obj.scale[:])
    between = np.array(obj.matrix_parent_inverse, float) if parent else np.eye(4)
    above = worlds[parent] if parent else np.eye(4)
    error = np.abs(above @ between @ node.transform.matrix() - worlds[obj]).max(axis=0)
    if (error > 1e-4 * np.abs(worlds[obj]).max(axis=0)).any():
        local = np.linalg.pinv(above) @ worlds[obj]
        between = local if is_sheared(local) else np.eye(4)
        node.transform = Transform() if is_sheared(local) else Transform.of(*decompose(local))
    node.parent_inverse = None if (between == np.eye(4)).all() else between


def _rotation(obj: bpy.types.Object) -> Quaternion:
    """The rotation that goes with the object's own scale, whatever its signs."""
    signs = Matrix.Diagonal([-1 if factor < 0 else 1 for factor in obj.scale[:]])
    return (obj.matrix_basis.to_3x3() @ signs).normalized().to_quaternion()


class _Reader:
    """Makes one Mesh for each mesh and set of materials, and one Material for each material."""

    def __init__(self, report: Report, materials: dict[bpy.types.Material, Material]) -> None:
        self.report, self.materials, self.has_evaluated_meshes = report, materials, False
        self._meshes: dict[tuple[int, tuple[Slot, ...]], Mesh] = {}
        self.sources: Sources = {}
        self._digests, self._originals = Digests(), set(bpy.data.meshes)

    def _material(self, source: bpy.types.Material) -> Material:
        if source not in self.materials:
            self.materials[source] = Material(source.name, identity=self._digests.of(source))
        return self.materials[source]

    def other(self, obj: bpy.types.Object) -> Mesh | None:
        """Read a cloud of Gaussian splats. A cache holds no other kind of object."""
        if not _is_splats(obj):
            note_omission(f"{obj.type.lower()} objects", self.report)
            return None
        data = cast(bpy.types.PointCloud, obj.data)
        slots = tuple(Slot(self._material(m.original)) for m in data.materials[:1] if m)
        if (key := (data.as_pointer(), slots)) not in self._meshes and len(data.points):
            geometry = point_geometry(data, self.report)
            self._meshes[key] = Mesh(obj.name, lambda: geometry, 0, slots, point_slot=0)
            self._meshes[key].packing = Packing(linear_splats=has_linear_splats(data))
            self.sources[self._meshes[key]] = obj.original, cast(bpy.types.Mesh, data)
        return self._meshes.get(key)

    def mesh(self, obj: bpy.types.Object, data: bpy.types.Mesh) -> Mesh | None:
        if data.is_evaluated and not len(data.vertices):
            return None
        materials = list(data.materials)
        for index, slot in enumerate(obj.material_slots[: len(materials)]):
            if slot.link == "OBJECT":
                materials[index] = slot.material
        slots = tuple(Slot(self._material(m.original) if m else None) for m in materials)
        key = (data.as_pointer(), slots)
        if key not in self._meshes:
            self.has_evaluated_meshes |= data not in self._originals
            load = functools.partial(geometry_of, data, self.report)
            self._meshes[key] = Mesh(data.name, load, triangle_count(data), slots)
            self._meshes[key].point_slot = 0 if POINTS in obj.modifiers else None
            self._meshes[key].packing = Packing(linear_splats=has_linear_splats(data))
            self.sources[self._meshes[key]] = obj.original, data
        return self._meshes[key]
