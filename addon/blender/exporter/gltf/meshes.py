"""Meshes and point clouds, with their shape keys, weights, materials and variants."""

import functools
from collections.abc import Callable, Collection
from dataclasses import replace

import bpy
import numpy as np

from ....common.arrays import all_finite
from ....common.errors import Report
from ....formats import omit
from ....model.geometry import (
    FLAT,
    KINDS,
    NORMAL,
    PACKED_NORMAL,
    POSITION,
    Attribute,
    Geometry,
    Influences,
)
from ....model.passes.skins import NEUTRAL_BONE
from ....model.scene import Material, Mesh, Packing, Slot
from ...data import attributes, mesh_writer
from ...data.cached_meshes import LEVEL_COLORS, mesh_of
from ...data.custom_properties import extras_of
from ...data.geometry_nodes import POINTS
from ...data.gltf.origins import origin_of
from ...data.gltf.variants import variants_of

# For a mesh that stands in for another, what loads the geometry to export instead of its own.
Substitute = Callable[[bpy.types.Mesh], Callable[[], Geometry] | None]
_BLENDERS_OWN = (".", "crease_", "bevel_weight_", "freestyle_", "sharp_edge", "uv_seam", "radius")


class MeshReader:
    """Makes one Mesh for each mesh, set of materials and armature, and reads it at once."""

    def __init__(self, substitute: Substitute, custom_properties: bool, report: Report) -> None:
        self._extras = functools.partial(extras_of, custom_properties=custom_properties)
        self._substitute, self._report = substitute, report
        self.materials: dict[bpy.types.Material, Material] = {}
        self.sources: dict[Mesh, bpy.types.Mesh] = {}  # for those that no modifier made
        self._originals = set(bpy.data.meshes)  # `is_evaluated` is false for what modifiers make
        self._meshes: dict[tuple[object, ...], Mesh] = {}

    def mesh(self, obj: bpy.types.Object, data: bpy.types.Mesh) -> Mesh | None:
        return self.skinned_mesh(obj, data, ())

    def skinned_mesh(
        self, obj: bpy.types.Object, data: bpy.types.Mesh, bones: Collection[str]
    ) -> Mesh | None:
        """`bones` are the names of those that deform it."""
        is_original = data in self._originals
        load = self._substitute(data) if is_original else None
        if not (load or len(data.vertices)):
            return None
        groups = {group.index: group.name for group in obj.vertex_groups if group.name in bones}
        slots = self._slots(obj, data)
        if (key := (data.as_pointer(), slots, *groups.items())) in self._meshes:
            return self._meshes[key]
        origin = origin_of(data)
        mesh = self._meshes[key] = Mesh(data.name, _nothing, 0, slots, self._extras(data))
        mesh.packing = Packing(**origin.get("packing", {}))
        mesh.point_slot, mesh.line_slot = origin.get("loose_slots", (None, 0))
        if is_original:
            self.sources[mesh] = data
        if load:
            mesh.load, mesh.triangle_count = load, 0
            return mesh
        geometry = _geometry(data, origin.get("grids", {}), bool(origin), self._report)
        if data.shape_keys and is_original:
            _read_shape_keys(data.shape_keys, mesh, geometry, self._report)
        if groups:
            mesh.joint_names, geometry.influences = _influences(data, groups)
        mesh.hold(geometry)
        return mesh

    def points(self, obj: bpy.types.Object, cloud: bpy.types.PointCloud) -> Mesh | None:
        if (key := (cloud.as_pointer(),)) not in self._meshes and len(cloud.points):
            slots = tuple(Slot(self._material(material)) for material in cloud.materials[:1])
            mesh = self._meshes[key] = Mesh(
                obj.name, _nothing, 0, slots, self._extras(cloud), point_slot=0
            )
            mesh.packing = Packing(
                linear_splats=origin_of(cloud.original).get("linear_splats", False)
            )
            mesh.hold(Geometry(_attributes(cloud, (), self._report), np.empty(0, np.int32)))
        return self._meshes.get(key)

    def _slots(self, obj: bpy.types.Object, data: bpy.types.Mesh) -> tuple[Slot, ...]:
        materials = list(data.materials)
        for index, slot in enumerate(obj.material_slots[: len(materials)]):
            if slot.link == "OBJECT":
                materials[index] = slot.material
        original = mesh_of(obj.original) if obj.original.type == "MESH" else data
        slots = []
        for index, shown in enumerate(materials):
            default, variants = variants_of(original, index, shown and shown.original)
            mapped = tuple((found, own) for m, own in variants if (found := self._material(m)))
            slots.append(Slot(self._material(default), mapped))
        return tuple(slots)

    def _material(self, source: bpy.types.Material | None) -> Material | None:
        if source is None:
            return None
        if (original := source.original) not in self.materials:
            self.materials[original] = Material(source.name)
        return self.materials[original]


def has_only_our_points(obj: bpy.types.Object) -> bool:
    """Whether its modifiers do no more than show its loose vertices, or deform it by bones."""
    return all(
        m.name == POINTS or m.type == "ARMATURE" or not m.show_viewport for m in obj.modifiers
    )


def _nothing() -> Geometry:
    raise AssertionError("a mesh is loaded before it has been read")


def _geometry(
    mesh: bpy.types.Mesh, grids: dict[str, list[list[list[float]]]], imported: bool, report: Report
) -> Geometry:
    found = _attributes(mesh, mesh.uv_layers.keys(), report)
    for name in grids.keys() & found.keys():
        if all(len(grid) == KINDS[found[name].kind][1] for grid in grids[name]):
            found[name] = replace(found[name], grids=tuple(map(np.array, grids[name])))
    geometry = Geometry(found, np.empty(0, np.int32), active=mesh_writer.active_attributes(mesh))
    loose = np.ones(len(mesh.edges), bool)
    if len(mesh.polygons):
        geometry.corners = attributes.read(mesh.attributes[".corner_vert"]).ravel()
        loose[attributes.read(mesh.attributes[".corner_edge"]).ravel()] = False
        if len(geometry.corners) != 3 * len(mesh.polygons):
            geometry.face_starts = attributes.face_starts(mesh)
            triangles = attributes.read_field(mesh.loop_triangles, "loops", "I", 3)
            geometry.triangulation = triangles.view(np.int32)
        came_without = imported and FLAT in found and found[FLAT].stored.all()
        if mesh.has_custom_normals or not came_without:
            found[NORMAL] = _normals(mesh, found.pop(PACKED_NORMAL, None))
    if loose.any():
        geometry.loose_edges = attributes.read(mesh.attributes[".edge_verts"])[loose]
    return geometry


def _attributes(
    data: bpy.types.Mesh | bpy.types.PointCloud, uv_maps: Collection[str], report: Report
) -> dict[str, Attribute]:
    found = {}
    for attribute in data.attributes:
        name, kind = attribute.name, attribute.data_type
        if name.startswith(_BLENDERS_OWN) or name == LEVEL_COLORS or kind == "INT16_2D":
            continue
        if kind not in KINDS:
            omit(f"attribute {name}", report)
            continue
        values = attributes.read(attribute)
        if not all_finite(values):
            values[~np.isfinite(values)] = 0
            report.note("Wrote zero for values that are not finite in", f"{data.name} ({name})")
        is_uv = name in uv_maps or (kind == "FLOAT2" and name.startswith("UVMap"))
        found[name] = Attribute("UV" if is_uv else kind, attribute.domain, values)
    return found


def _normals(mesh: bpy.types.Mesh, stored: Attribute | None) -> Attribute:
    if stored and stored.kind == "FLOAT_VECTOR":
        return replace(stored, kind="NORMAL")
    if mesh.normals_domain == "POINT":
        return Attribute(
            "NORMAL", "POINT", attributes.read_field(mesh.vertex_normals, "vector", "f4", 3)
        )
    return Attribute("NORMAL", "CORNER", attributes.corner_normals(mesh))


def _read_shape_keys(keys: bpy.types.Key, mesh: Mesh, geometry: Geometry, report: Report) -> None:
    if not keys.use_relative:
        omit("absolute shape keys", report)
        return
    basis, *others = blocks = list(keys.key_blocks)
    points = {
        block: np.nan_to_num(attributes.read_field(block.points, "co", "f4", 3)) for block in blocks
    }
    geometry.attributes[POSITION] = replace(geometry.attributes[POSITION], stored=points[basis])
    geometry.morphs = [
        Attribute("FLOAT_VECTOR", "POINT", points[block] - points[block.relative_key])
        for block in others
    ]
    mesh.morph_names = tuple(block.name for block in others)
    mesh.morph_weights = tuple(0.0 if block.mute else block.value for block in others)
    if any(block.vertex_group for block in others):
        omit("the vertex groups that limit shape keys", report)


def _influences(mesh: bpy.types.Mesh, groups: dict[int, str]) -> tuple[tuple[str, ...], Influences]:
    """Blender gives out weights only one at a time."""
    entries = [(v.index, g.group, g.weight) for v in mesh.vertices for g in v.groups]
    vertices, numbers, shares = np.array(entries, float).reshape(-1, 3).T
    kept = np.isin(numbers, list(groups)) & (shares > 0)
    vertices, count = vertices[kept].astype(int), len(mesh.vertices)
    columns = np.arange(len(vertices)) - np.searchsorted(vertices, vertices)
    shape = (count, columns.max(initial=0) + 1)
    joints, weights = np.zeros(shape, np.uint16), np.zeros(shape, np.float32)
    joints[vertices, columns] = np.searchsorted(list(groups), numbers[kept])
    weights[vertices, columns] = shares[kept]
    names = tuple(groups.values())
    if (still := ~weights.any(axis=1)).any():  # glTF would pull these to the origin
        joints[still, 0], weights[still, 0] = len(names), 1
        names += (NEUTRAL_BONE,)
    return names, Influences(joints, weights)
