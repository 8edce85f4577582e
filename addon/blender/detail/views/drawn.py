"""Find all that a frame draws: each geometry with its copies and their materials, and the lamps."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass, field

import bpy
import numpy as np
from mathutils import Matrix

from ....common.arrays import Array
from ....lod.select import Placed
from ....lod.sight import Light
from ...data.cached_meshes import is_cached, mesh_of, own_mesh
from ...data.stand_ins import source_of
from ...proxy import routine
from ...proxy.cached import CachedMesh
from ..uses.copies import is_borrowed
from . import lights, materials

_RAY_KINDS = ("camera", "diffuse", "glossy", "transmission", "shadow")
_HAVE_NO_SURFACE = (
    bpy.types.Armature,
    bpy.types.Camera,
    bpy.types.Lattice,
    bpy.types.LightProbe,
    bpy.types.Speaker,
)


@dataclass
class Copies:
    """Those copies of a geometry that have the same materials."""

    shadings: list[materials.Shading]
    instance_matrices: list[Matrix] = field(default_factory=list)

    @functools.cached_property
    def matrices(self) -> Array:
        matrices: Array = np.nan_to_num(np.array(self.instance_matrices, float).clip(-1e30, 1e30))
        return matrices


@dataclass
class Geometry:
    source: CachedMesh | bpy.types.Mesh | None  # None if only its box can be relied on
    box: Array  # (2, 3), as it is evaluated now
    copies: dict[tuple[materials.Shading, ...], Copies] = field(default_factory=dict)

    def placed(self, mesh: CachedMesh) -> Placed:
        """Return the graph of its source, at all its copies."""
        matrices = np.concatenate([copies.matrices for copies in self.copies.values()])
        return Placed(mesh.graph, matrices @ routine.cache_to_mesh(mesh.data))


class Drawn:
    """One walk over a dependency graph. It holds evaluated meshes, so it must not be kept."""

    def __init__(
        self,
        depsgraph: bpy.types.Depsgraph,
        reducible: list[CachedMesh],
        cameras: list[bpy.types.Object],
    ) -> None:
        self._scene, self._layer = depsgraph.scene_eval, depsgraph.view_layer
        self._cameras = [camera.original for camera in cameras]
        self._reducible = {mesh.data.name_full: mesh for mesh in reducible}
        self._shading = functools.cache(functools.partial(materials.of_material, scene=self._scene))
        self.geometries: dict[Hashable, Geometry] = {}
        self.lamps: list[Light] = []
        found: dict[Hashable, Copies | None] = {}
        for instance in depsgraph.object_instances:
            shown, parent = instance.object, instance.parent
            if isinstance(data := shown.data, bpy.types.Light):
                if data.use_shadow:
                    self.lamps.append(lights.of_lamp(shown, data, instance.matrix_world))
            elif data and (parent or instance.show_self):
                if (kind := (data, shown.original, parent)) not in found:
                    found[kind] = self._copies_like(instance)
                if copies := found[kind]:
                    copies.instance_matrices.append(instance.matrix_world.copy())

    def _copies_like(self, instance: bpy.types.DepsgraphObjectInstance) -> Copies | None:
        if not (geometry := self._geometry_of(instance)):
            return None
        shown, override = instance.object, self._layer.material_override
        assigned = [slot.material for slot in shown.material_slots] or [None]
        shadings = [self._shading(override or material) for material in assigned]
        if shown.original.is_shadow_catcher:
            shadings = [
                each._replace(surface=each.surface._replace(is_lit=True)) for each in shadings
            ]
        objects = [source_of(obj.original) for obj in (shown, instance.parent) if obj]
        if self._may_be_blurred(instance) or not all(map(self._may_hide, objects)):
            shadings = [each._replace(surface=each.surface.see_through()) for each in shadings]
        return geometry.copies.setdefault(tuple(shadings), Copies(shadings))

    def _geometry_of(self, instance: bpy.types.DepsgraphObjectInstance) -> Geometry | None:
        shown, obj = instance.object, instance.object.original
        if obj.is_runtime_data or isinstance(shown.data, _HAVE_NO_SURFACE):
            return None
        source: CachedMesh | bpy.types.Mesh | None = None
        if isinstance(shown.data, bpy.types.Mesh):
            mesh = own_mesh(shown if is_borrowed(instance) or obj.type != "MESH" else obj)
            source = (is_cached(mesh) and self._reducible.get(mesh.name_full)) or shown.data
        elif obj.type == "MESH" and own_mesh(obj).name_full in self._reducible:
            return None  # the points of a cloud, for which its own object stands
        box = np.array([shown.bound_box[0], shown.bound_box[6]])
        return self.geometries.setdefault(source or shown.data, Geometry(source, box))

    def _may_hide(self, obj: bpy.types.Object) -> bool:
        """Tell whether an object stops every kind of ray."""
        layer, cycles = self._layer, getattr(obj, "cycles", None)
        return (
            layer.use_solid
            and all(getattr(obj, f"visible_{kind}") for kind in _RAY_KINDS)
            and not (obj.is_shadow_catcher or obj.is_holdout or obj.holdout_get(view_layer=layer))
            and not obj.indirect_only_get(view_layer=layer)
            and not (cycles and (cycles.use_camera_cull or cycles.use_distance_cull))
        )

    def _may_be_blurred(self, instance: bpy.types.DepsgraphObjectInstance) -> bool:
        """Tell whether a copy may move across the picture while the shutter is open."""
        objects = instance.object.original, *self._cameras
        return self._scene.render.use_motion_blur and (
            instance.is_instance or any(map(_may_move, objects))
        )


def _may_move(obj: bpy.types.Object) -> bool:
    blocks = (obj, obj.data, getattr(obj.data, "shape_keys", None))
    return bool(
        any(getattr(block, "animation_data", None) for block in blocks)
        or obj.constraints
        or obj.modifiers
        or obj.rigid_body
        or (obj.type == "MESH" and "velocity" in mesh_of(obj).attributes)
        or (obj.parent and _may_move(obj.parent))
    )
