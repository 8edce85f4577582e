"""Where, and how often, Blender draws cached meshes."""

from collections import defaultdict
from dataclasses import dataclass, field

import bpy
import numpy as np
from mathutils import Matrix

from ....common.arrays import Array
from ....lod import select
from ....lod.graph import Graph
from ...data import attributes, view_modifier
from ...data.cached_meshes import is_cached, is_whole, mesh_of, own_mesh, triangle_count
from ...proxy import routine
from ...proxy.cached import CachedMesh


@dataclass
class _Copies:
    matrices: list[Matrix] = field(default_factory=list)
    triangles: int = 0  # of them all, after modifiers
    boxes: dict[bpy.types.Object, Array] = field(default_factory=dict)  # of those with modifiers


class DrawnCopies:
    """One walk over all that a dependency graph draws."""

    def __init__(self, depsgraph: bpy.types.Depsgraph) -> None:
        self._copies: dict[str, _Copies] = defaultdict(_Copies)  # by the mesh's name
        self.whole_triangles = 0  # of the meshes that came with a cache and are never simplified
        for instance in depsgraph.object_instances:
            shown, obj = instance.object, instance.object.original
            if shown.type != "MESH" or obj.is_runtime_data:
                continue
            borrowed = is_borrowed(instance)
            mesh = own_mesh(shown if borrowed or obj.type != "MESH" else obj)
            if is_whole(mesh):
                self.whole_triangles += triangle_count(mesh_of(shown))
            elif is_cached(mesh):
                copies = self._copies[mesh.name_full]
                copies.matrices.append(instance.matrix_world.copy())
                copies.triangles += triangle_count(mesh_of(shown))
                if _is_modified(obj) and not borrowed and obj not in copies.boxes:
                    copies.boxes[obj] = np.array(shown.bound_box)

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
