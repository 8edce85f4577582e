"""Read Blender's objects into the model, for a cache."""

import functools
from collections import defaultdict
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..arrays import Array, all_finite
from ..cache.hierarchy import note_omission
from ..errors import Report, UserError
from ..model.geometry import (
    FLAT,
    KINDS,
    NORMAL,
    POSITION,
    PROXY_NORMAL,
    Attribute,
    Edges,
    Geometry,
)
from ..model.scene import Instances, Material, Mesh, Node, Scene, Slot
from ..model.transform import Transform, decompose, is_sheared
from ..options import ExportOptions
from . import attributes, links
from .cached import cached_objects, triangle_count
from .geometry_nodes import POINTS

_BECOME_MESHES = {"CURVE", "SURFACE", "FONT", "META"}


def capture(context: Any, target: Path, options: ExportOptions, report: Report) -> Scene:
    """Meshes are read when they are loaded, so the scene must stay as it is until then."""
    objects = _chosen(context, options)
    _check_reduced(context.scene.objects, objects, target, report)
    for obj in objects:
        if obj.mode == "EDIT":
            obj.update_from_editmode()
    depsgraph = context.evaluated_depsgraph_get()
    reader = _Reader(report)
    nodes = {obj: Node(obj.name) for obj in objects}
    for obj, node in nodes.items():
        _note_omissions(obj, report)
        _place(obj, node, nodes)
        if obj.type == "MESH":
            evaluate = options.apply_modifiers and obj.modifiers and POINTS not in obj.modifiers
            node.mesh = reader.mesh(
                obj, obj.evaluated_get(depsgraph).data if evaluate else obj.data
            )
    instances = _instances(depsgraph, nodes, reader, options)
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
    elif any(mesh.slots for mesh in scene.users()):
        report.warn("This file is not saved, so the cache has no companion to take materials from.")
    return scene


def _chosen(context: Any, options: ExportOptions) -> list[Any]:
    collection = context.scene.collection
    if options.collection and not (collection := bpy.data.collections.get(options.collection)):
        raise UserError(f"there is no collection named {options.collection!r}.")
    return [
        obj
        for obj in collection.all_objects
        if (not options.selected_only or obj.select_get())
        and (not options.visible_only or obj.visible_get())
    ]


def _note_omissions(obj: Any, report: Report) -> None:
    mesh = obj.data if obj.type == "MESH" else None
    found = {
        f"{obj.type.lower()} objects": obj.type not in {"MESH", "EMPTY", *_BECOME_MESHES},
        "animation": obj.animation_data,
        "shape keys": mesh and mesh.shape_keys,
        "vertex groups": mesh and obj.vertex_groups,
        "custom properties": set(obj.keys()) - {"cycles"},
    }
    for feature in (feature for feature, present in found.items() if present):
        note_omission(feature, report)


def _check_reduced(in_scene: Any, chosen: list[Any], target: Path, report: Report) -> None:
    """A mesh that shows only part of its cache is exported as shown, and never over that cache."""

    def reduced(objects: Any) -> list[Any]:
        found = cached_objects(objects)
        return [o for o in found if triangle_count(o.data) < o.data.paged_geometry.source_triangles]

    if any(links.locate(obj.data).resolve() == target.resolve() for obj in reduced(in_scene)):
        raise UserError(
            "this scene shows it at reduced detail, and writing over it would lose the rest. "
            "Choose another name, or load full detail first."
        )
    for obj in reduced(chosen):
        report.note("Exported at the reduced detail that they show now", obj.name)


def _place(obj: Any, node: Node, nodes: dict[Any, Node]) -> None:
    """Keep the object's own transform, and put whatever else places it in the parent inverse."""
    parent = obj.parent
    while parent and parent not in nodes:
        parent = parent.parent
    node.parent = nodes.get(parent)
    location, rotation, scale = obj.matrix_basis.decompose()
    if obj.delta_scale[:] == (1, 1, 1):
        scale, rotation = obj.scale, _rotation(obj)
    node.transform = Transform(location[:], rotation[:], scale[:])
    if obj.parent == parent and obj.parent_type == "OBJECT" and not obj.constraints:
        between = np.array(obj.matrix_parent_inverse, float) if parent else np.eye(4)
    else:
        local = np.array(obj.matrix_world, float)
        local = np.linalg.pinv(np.array(parent.matrix_world, float)) @ local if parent else local
        between = local if is_sheared(local) else np.eye(4)
        node.transform = Transform() if is_sheared(local) else Transform.of(*decompose(local))
    node.parent_inverse = None if (between == np.eye(4)).all() else between


def _rotation(obj: Any) -> Any:
    """The rotation that goes with the object's own scale, whatever its signs."""
    matrix = obj.matrix_basis.to_3x3()
    for axis in range(3):
        if obj.scale[axis] < 0:
            matrix.col[axis] = -matrix.col[axis]
    return matrix.normalized().to_quaternion()


def _instances(
    depsgraph: Any, nodes: dict[Any, Node], reader: "_Reader", options: ExportOptions
) -> list[Node]:
    """A child node for each mesh that an object instances. A curve's mesh counts as one."""
    matrices = defaultdict(list)
    for instance in depsgraph.object_instances:
        obj = instance.object
        owner = instance.parent.original if instance.is_instance else obj.original
        if owner not in nodes or (owner.type == "MESH" and not instance.is_instance):
            continue
        if owner.type == "MESH" and owner.instance_type == "NONE" and not options.apply_modifiers:
            continue
        if obj.type == "MESH":
            plain = (
                obj.original.type == "MESH" and obj.original != owner and not obj.original.modifiers
            )
            mesh = reader.mesh(obj, obj.original.data if plain else obj.data)
            if mesh:
                matrices[owner, mesh].append(instance.matrix_world.copy())
        elif instance.is_instance and obj.type not in {"EMPTY", *_BECOME_MESHES}:
            note_omission(f"{obj.type.lower()} objects", reader.report)

    made = []
    for (owner, mesh), found in matrices.items():
        parent = nodes[owner]
        local = np.linalg.pinv(np.array(owner.matrix_world, float)) @ np.array(found, float)
        if len(local) == 1 and not parent.mesh and np.allclose(local[0], np.eye(4), atol=1e-6):
            parent.mesh = mesh
            continue
        sheared = is_sheared(local)
        made += [Node(mesh.name, parent, mesh=mesh, parent_inverse=m) for m in local[sheared]]
        if not sheared.all():
            copies = Instances(*decompose(local[~sheared]))
            if parent.mesh:
                made.append(parent := Node(mesh.name, parent))
            parent.mesh, parent.instances = mesh, copies
    return made


class _Reader:
    """Makes one Mesh for each mesh and set of materials, and one Material for each material."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self._meshes: dict[tuple[int, tuple[str, ...]], Mesh] = {}
        self._material = functools.cache(Material)

    def mesh(self, obj: Any, data: Any) -> Mesh | None:
        if data.is_evaluated and not len(data.vertices):
            return None
        materials = list(data.materials)
        for index, slot in enumerate(obj.material_slots[: len(materials)]):
            if slot.link == "OBJECT":
                materials[index] = slot.material
        names = tuple(material.name if material else "" for material in materials)
        key = (data.as_pointer(), names)
        if key not in self._meshes:
            slots = tuple(Slot(self._material(name) if name else None) for name in names)
            load = functools.partial(_geometry, data, self.report)
            self._meshes[key] = Mesh(data.name, load, triangle_count(data), slots)
            self._meshes[key].point_slot = 0 if POINTS in obj.modifiers else None
        return self._meshes[key]


def _geometry(mesh: Any, report: Report) -> Geometry:
    def integers(name: str, width: int) -> Array:
        attribute = mesh.attributes.get(name)
        return attributes.read(attribute) if attribute else np.empty((0, width), np.int32)

    found = {POSITION: Attribute("FLOAT_VECTOR", "POINT", np.empty((0, 3), np.float32))}
    for attribute in mesh.attributes:
        name = attributes.name_of(attribute)
        if attribute.data_type not in KINDS:
            note_omission("text attributes", report)
        elif not name.startswith(".") and name != links.LEVEL_COLORS:
            kind = "UV" if name in mesh.uv_layers else attribute.data_type
            found[name] = Attribute(kind, attribute.domain, attributes.read(attribute))
    if not all_finite(found[POSITION].stored):
        raise UserError(f"mesh {mesh.name!r} has positions that are not finite.")
    found |= _normals(mesh, found)

    edges = Edges(integers(".edge_verts", 2), integers(".corner_edge", 1).ravel())
    loose = np.ones(len(edges.vertices), bool)
    loose[edges.of_corners] = False
    geometry = Geometry(
        found, integers(".corner_vert", 1).ravel(), edges.vertices[loose], edges=edges
    )
    if len(mesh.loops) != 3 * len(mesh.polygons):
        starts = attributes.read_field(mesh.polygons, "loop_start", "I", 1)
        geometry.face_starts = starts.view(np.int32).ravel()
        geometry.triangulation = attributes.read_field(mesh.loop_triangles, "loops", "I", 3).view(
            np.int32
        )
    uv_maps, colors = mesh.uv_layers, mesh.color_attributes
    roles = {
        "uv": uv_maps.active and uv_maps.active.name,
        "render_uv": next((uv_map.name for uv_map in uv_maps if uv_map.active_render), None),
        "color": colors.active_color_name,
        "render_color": colors.default_color_name,
    }
    geometry.active = {role: name for role, name in roles.items() if name}
    return geometry


def _normals(mesh: Any, found: dict[str, Attribute]) -> dict[str, Attribute]:
    """The shading as vectors, wherever a simplified mesh could not work it out for itself."""
    sharp, flat = found.get("sharp_edge"), found.get(FLAT)
    creased = sharp and sharp.stored.any() and not (flat and flat.stored.all())
    if not (len(mesh.loops) and (mesh.has_custom_normals or creased)):
        return {}
    vectors = attributes.read_field(mesh.corner_normals, "vector", "f4", 3)
    return {
        NORMAL if mesh.has_custom_normals else PROXY_NORMAL: Attribute("NORMAL", "CORNER", vectors)
    }
