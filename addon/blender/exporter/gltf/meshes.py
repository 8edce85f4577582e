"""Meshes, point clouds and hair, with their shape keys, weights, materials and variants."""

import functools
from collections.abc import Callable
from dataclasses import replace

import bpy

from ....common.errors import Report
from ....model.geometry import POSITION, Attribute, Geometry
from ....model.scene import Material, Mesh, Packing, Slot
from ...data.cached_meshes import mesh_of
from ...data.custom_properties import extras_of
from ...data.geometry_nodes import POINTS
from ...data.gltf.origins import has_linear_splats, origin_of, shared_origin_of
from ...data.gltf.variants import variants_of
from . import shape_keys
from .geometry import Drawn, VertexWeights, mesh_geometry, point_geometry

# For a mesh that stands in for another, what loads the geometry to export instead of its own.
Substitute = Callable[[bpy.types.Mesh], Callable[[], Geometry] | None]


class MeshReader:
    """Makes one Mesh for each mesh, set of materials and armature, and reads it at once."""

    def __init__(self, substitute: Substitute, custom_properties: bool, report: Report) -> None:
        self._extras = functools.partial(extras_of, custom_properties=custom_properties)
        self._substitute, self._report = substitute, report
        self.materials: dict[bpy.types.Material, Material] = {}
        self.sources: dict[Mesh, bpy.types.Mesh] = {}  # for those that no modifier made
        self.substituted: set[Mesh] = set()
        self.instanced: set[Mesh] = set()  # those that their source drew as instances
        self._originals = set(bpy.data.meshes)  # `is_evaluated` is false for what modifiers make
        self._meshes: dict[tuple[object, ...], Mesh] = {}

    def forget_evaluated(self) -> None:
        """Call this once Blender has evaluated again, since it uses the same addresses anew."""
        self._meshes = {key: mesh for key, mesh in self._meshes.items() if mesh in self.sources}

    def mesh(
        self, obj: bpy.types.Object, data: Drawn, rig: bpy.types.Object | None = None
    ) -> Mesh | None:
        """Read it without its shape keys. The `rig` is the one that skins it."""
        if not isinstance(data, bpy.types.Mesh):
            return self._points(obj, data)
        is_original = data in self._originals
        load = self._substitute(data) if is_original else None
        if not (load or len(data.vertices)):
            return None
        groups, slots = _groups(obj, rig), self._slots(obj, data)
        if (
            key := (data.as_pointer(), slots, rig and rig.data, *groups.items())
        ) not in self._meshes:
            mesh = self._meshes[key] = self._read(obj, data, slots, groups, load)
            if is_original:
                self.sources[mesh] = data
        return self._meshes[key]

    def morphing_mesh(
        self, obj: bpy.types.Object, rig: bpy.types.Object | None, with_modifiers: bool
    ) -> Mesh | None:
        """Read the object's mesh with a morph target for each shape key. Raises `CannotBake`."""
        data, groups = mesh_of(obj), _groups(obj, rig)
        owner, armature = obj if with_modifiers else data, rig and rig.data
        key = (owner, self._slots(obj, data), armature, *groups.items())
        if key in self._meshes or not len(data.vertices):
            return self._meshes.get(key)
        basis, offsets = shape_keys.basis_and_offsets(obj)
        if origin_of(data) and data.has_custom_normals and not with_modifiers:
            # glTF splits vertices at seams, which Blender would then shade apart as they move.
            geometry = (mesh := self._read(obj, data, self._slots(obj, data), groups)).load()
            geometry.attributes[POSITION] = replace(geometry.attributes[POSITION], stored=basis)
            geometry.morphs = [Attribute("FLOAT_VECTOR", "POINT", each) for each in offsets]
        else:
            with shape_keys.shaping(obj, with_modifiers) as shape:
                if not len((rest := shape(basis)).vertices):
                    return None
                geometry = (mesh := self._read(obj, rest, self._slots(obj, rest), groups)).load()
                for each in offsets:
                    moved = shape(basis + each)
                    changed = shape_keys.changed_shape(
                        geometry, moved, shape_keys.triangulates(obj)
                    )
                    shape_keys.add_morph(geometry, *changed)
        mesh.name = data.name
        mesh.morph_names = tuple(data.shape_keys.key_blocks.keys()[1:])
        mesh.morph_weights = tuple(shape_keys.shown_weights(data.shape_keys))
        self._meshes[key] = mesh
        return mesh

    def _read(
        self,
        obj: bpy.types.Object,
        data: bpy.types.Mesh,
        slots: tuple[Slot, ...],
        groups: dict[int, str],
        load: Callable[[], Geometry] | None = None,
    ) -> Mesh:
        origin = shared_origin_of(data)
        described = data if data in self._originals else obj.original.data
        mesh = Mesh(data.name, load or _nothing, 0, slots, self._extras(described or data))
        mesh.packing = Packing(**origin.get("packing", {}))
        mesh.point_slot, mesh.line_slot = origin.get("loose_slots", (None, 0))
        if origin.get("is_instanced"):
            self.instanced.add(mesh)
        if load:
            self.substituted.add(mesh)
            return mesh
        geometry = mesh_geometry(data, origin, self._report)
        if groups:
            mesh.joint_names, geometry.influences = VertexWeights.of(data).influences(groups)
        mesh.hold(geometry)
        return mesh

    def _points(
        self, obj: bpy.types.Object, data: bpy.types.PointCloud | bpy.types.Curves
    ) -> Mesh | None:
        if (key := (data.as_pointer(),)) not in self._meshes and len(data.points):
            slots = tuple(Slot(self._material(material)) for material in data.materials[:1])
            mesh = self._meshes[key] = Mesh(obj.name, _nothing, 0, slots, self._extras(data))
            mesh.point_slot = 0 if isinstance(data, bpy.types.PointCloud) else None
            mesh.packing = Packing(linear_splats=has_linear_splats(data))
            mesh.hold(point_geometry(data, self._report))
        return self._meshes.get(key)

    def slot(self, obj: bpy.types.Object, index: int) -> Slot:
        slots = self._slots(obj, mesh_of(obj))
        return slots[index] if index < len(slots) else Slot(None)

    def _slots(self, obj: bpy.types.Object, data: bpy.types.Mesh) -> tuple[Slot, ...]:
        materials = list(data.materials)
        for index, slot in enumerate(obj.material_slots[: len(materials)]):
            if slot.link == "OBJECT":
                materials[index] = slot.material
        original = mesh_of(obj.original) if obj.original.type == "MESH" else data
        slots = []
        for index, shown in enumerate(materials):
            default, variants = variants_of(original, index, shown and shown.original)
            mapped = tuple((found, names) for m, names in variants if (found := self._material(m)))
            slots.append(Slot(self._material(default), mapped))
        return tuple(slots)

    def _material(self, source: bpy.types.Material | None) -> Material | None:
        if source is None:
            return None
        if (original := source.original) not in self.materials:
            self.materials[original] = Material(source.name)
        return self.materials[original]


def has_only_our_points(obj: bpy.types.Object) -> bool:
    """Tell whether its modifiers do no more than show its loose vertices, or deform it by bones."""
    return not (obj.parent_type in ("LATTICE", "ARMATURE") and obj.parent) and all(
        m.name == POINTS or m.type == "ARMATURE" or not m.show_viewport for m in obj.modifiers
    )


def _groups(obj: bpy.types.Object, rig: bpy.types.Object | None) -> dict[int, str]:
    """Return the names of the vertex groups that the rig's bones deform, by their numbers."""
    bones = {posed.name for posed in rig.pose.bones if posed.bone.use_deform} if rig else set()
    return {g.index: g.name for g in obj.vertex_groups if g.name in bones} if bones else {}


def _nothing() -> Geometry:
    raise AssertionError("a mesh is loaded before it has been read")
