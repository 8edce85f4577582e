"""Where, and how often, Blender draws cached meshes."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

import bpy
import numpy as np
from mathutils import Matrix

from ....common.arrays import Array
from ....lod import select
from ....lod.graph import Graph
from ...data import attributes, stand_ins, view_modifier
from ...data.cached_meshes import beneath, is_cached, is_whole, mesh_of, own_mesh, triangle_count
from ...proxy import routine
from ...proxy.cached import CachedMesh

# The object in the scene that leads to a copy, and which of its instances that is, if it is one.
Origin = tuple[bpy.types.Object, int | None]


@dataclass
class Instances:
    """All the instances that one object in the scene leads to, in Blender's order."""

    ids: list[tuple[int, ...]] = field(default_factory=list)  # their persistent IDs
    are_borrowed: list[bool] = field(default_factory=list)
    particles: list[tuple[bpy.types.Object, Matrix]] = field(default_factory=list)  # if they are


@dataclass
class _Copies:
    matrices: list[Matrix] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list)
    triangles: int = 0  # of them all, after modifiers
    boxes: dict[bpy.types.Object, Array] = field(default_factory=dict)  # of those with modifiers


@dataclass
class _Kind:
    """What is the same for all that one object in the scene draws of one geometry."""

    root: bpy.types.Object
    is_borrowed: bool
    instances: Instances | None = None
    particle: bpy.types.Object | None = None  # that they draw, if they are particles
    copies: _Copies | None = None
    triangles: int = 0
    is_whole: bool = False


class DrawnCopies:
    """One walk over all that a dependency graph draws."""

    def __init__(self, depsgraph: bpy.types.Depsgraph) -> None:
        self._copies: dict[str, _Copies] = defaultdict(_Copies)  # by the mesh's name
        self.whole_triangles = 0  # of the meshes that came with a cache and are never simplified
        self.instances: dict[bpy.types.Object, Instances] = defaultdict(Instances)
        kinds: dict[Hashable, _Kind] = {}
        for instance in depsgraph.object_instances:
            shown, parent = instance.object, instance.parent
            if (key := (shown.original, shown.data, parent)) not in kinds:
                kinds[key] = self._kind_of(instance)
            kind = kinds[key]
            if instances := kind.instances:
                instances.ids.append(instance.persistent_id[:])  # type: ignore[index]
                instances.are_borrowed.append(kind.is_borrowed)
                if kind.particle:
                    instances.particles.append((kind.particle, instance.matrix_world.copy()))
            if kind.is_whole:
                self.whole_triangles += kind.triangles
            elif copies := kind.copies:
                copies.matrices.append(instance.matrix_world.copy())
                copies.origins.append((kind.root, len(instances.ids) - 1 if instances else None))
                copies.triangles += kind.triangles

    def _kind_of(self, instance: bpy.types.DepsgraphObjectInstance) -> _Kind:
        shown, obj = instance.object, instance.object.original
        root = instance.parent.original if instance.is_instance else obj
        kind = _Kind(root, is_borrowed=is_borrowed(instance))
        if obj.is_runtime_data:
            return kind
        if instance.is_instance:
            kind.instances = self.instances[root]
            if instance.particle_system or _has_tabulated_particles(root):
                kind.particle = stand_ins.source_of(obj)
        if shown.type == "MESH":
            is_lent = kind.is_borrowed or obj.type != "MESH"
            mesh = _lender(mesh_of(shown)) if is_lent else own_mesh(obj)
            kind.triangles, kind.is_whole = triangle_count(mesh_of(shown)), is_whole(mesh)
            if is_cached(mesh) and not kind.is_whole:
                kind.copies = self._copies[mesh.name_full]
                if _is_modified(obj) and not kind.is_borrowed:
                    kind.copies.boxes.setdefault(obj, np.array(shown.bound_box))
        return kind

    def origins(self, mesh: bpy.types.Mesh) -> list[Origin]:
        return self._copies[mesh.name_full].origins if self.draws(mesh) else []

    def draws(self, mesh: bpy.types.Mesh) -> bool:
        return mesh.name_full in self._copies

    def placed(self, cached: CachedMesh) -> select.Placed:
        """Place a mesh's graph at each copy. One that is hidden everywhere counts once."""
        mesh, graph = cached.data, cached.graph
        copies = self._copies.get(mesh.name_full) or _Copies([cached.objects[0].matrix_world])
        matrices = np.array(copies.matrices, float) @ routine.cache_to_mesh(mesh)
        if not (copies.boxes and len(mesh.polygons)):
            return select.Placed(graph, matrices)
        growth = max(1.0, copies.triangles / (len(matrices) * triangle_count(mesh)))
        return select.Placed(
            _with_modified_bounds(graph, mesh, list(copies.boxes.values())), matrices, growth
        )


def is_borrowed(instance: bpy.types.DepsgraphObjectInstance) -> bool:
    """What Geometry Nodes instance without an object passes for their own object."""
    return bool(instance.is_instance and instance.parent.original == instance.object.original)


def _lender(borrowed: bpy.types.Mesh) -> bpy.types.Mesh:
    """Return the mesh that nodes have instanced. In the viewport they may get only its bounds."""
    if view_modifier.BOUNDS in borrowed.attributes:
        uids = attributes.read(borrowed.attributes[view_modifier.BOUNDS]).ravel()[:1].tolist()
        return next((mesh for mesh in bpy.data.meshes if mesh.session_uid in uids), borrowed)
    return beneath(borrowed)


def _has_tabulated_particles(obj: bpy.types.Object) -> bool:
    """Tell whether our modifier draws an emitter's particles in their place."""
    return bool(obj.particle_systems and stand_ins.modifier_of(obj))


def _is_modified(obj: bpy.types.Object) -> bool:
    return len(obj.modifiers) > bool(view_modifier.of(obj))


def _with_modified_bounds(graph: Graph, mesh: bpy.types.Mesh, boxes: list[Array]) -> Graph:
    """Modifiers that enlarge a mesh can put any of its triangles anywhere in its new bounds."""
    own, box = attributes.read(mesh.attributes["position"]), np.vstack(boxes)
    low, high = own.min(axis=0), own.max(axis=0)
    if max((low - box).max(), (box - high).max()) <= 0.05 * (high - low).max():
        return graph
    low, high = np.minimum(low, box.min(axis=0)), np.maximum(high, box.max(axis=0))
    back = np.linalg.pinv(routine.cache_to_mesh(mesh))
    groups = graph.groups.copy()
    groups["centre"] = back[:3, :3] @ (low + high) / 2 + back[:3, 3]
    groups["radius"] = np.linalg.norm(back[:3, :3], 2) * np.linalg.norm(high - low) / 2
    return graph._replace(groups=groups)
