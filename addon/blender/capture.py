"""Read Blender's objects into the model, for a cache."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..arrays import Array
from ..cache.hierarchy import note_omission
from ..errors import Report, UserError
from ..model.scene import Instances, Material, Mesh, Node, Scene, Slot
from ..model.transform import Transform, decompose, is_sheared
from ..options import ExportOptions
from . import links
from .cached import cached_objects, triangle_count
from .geometry_nodes import POINTS
from .mesh_capture import geometry_of
from .scratch import evaluated_apart
from .transaction import object_mode

_BECOME_MESHES = {"CURVE", "SURFACE", "FONT", "META"}


@contextmanager
def capture(context: Any, target: Path, options: ExportOptions, report: Report) -> Iterator[Scene]:
    """Meshes are read when they are loaded, so they can be loaded only inside this block."""
    objects = _chosen(context, options)
    _check_reduced(objects, target, report)
    hidden = {obj for obj in objects if not obj.visible_get()}
    for obj in objects:
        concealed = obj.hide_render or (obj.is_instancer and not obj.show_instancer_for_render)
        if obj.type in ("MESH", *_BECOME_MESHES) and (concealed or obj in hidden):
            report.note("A cache does not hold visibility, so these will show", obj.name)
    # In Edit Mode a mesh's arrays read as empty, and Blender does not evaluate what it hides.
    with object_mode(context), _enabled(objects), evaluated_apart(context.scene, hidden) as apart:
        shown = context.evaluated_depsgraph_get()
        yield _scene({obj: apart if obj in hidden else shown for obj in objects}, options, report)


@contextmanager
def _enabled(objects: list[Any]) -> Iterator[None]:
    """No scene evaluates what is disabled in viewports, not even its transform."""
    disabled = [obj for obj in objects if obj.hide_viewport]
    try:
        for obj in disabled:
            obj.hide_viewport = False
        yield
    finally:
        for obj in disabled:
            obj.hide_viewport = True


def _scene(depsgraphs: dict[Any, Any], options: ExportOptions, report: Report) -> Scene:
    """`depsgraphs` has the one that evaluates each object."""
    reader = _Reader(report)
    nodes = {obj: Node(obj.name) for obj in depsgraphs}
    evaluated = {obj: obj.evaluated_get(depsgraph) for obj, depsgraph in depsgraphs.items()}
    worlds = {obj: np.array(twin.matrix_world, float) for obj, twin in evaluated.items()}
    for obj, node in nodes.items():
        _note_omissions(obj, report)
        _place(obj, nodes, worlds)
        only_instanced = obj.parent and obj.parent.instance_type in ("VERTS", "FACES")
        if obj.type == "MESH" and not only_instanced:
            modified = options.apply_modifiers and obj.modifiers and POINTS not in obj.modifiers
            node.mesh = reader.mesh(obj, (evaluated[obj] if modified else obj).data)
    instances = []
    for depsgraph in dict.fromkeys(depsgraphs.values()):
        owners = {obj for obj in nodes if depsgraphs[obj] == depsgraph}
        for (owner, mesh), matrices in _instanced(depsgraph, owners, reader, options).items():
            local = np.linalg.pinv(worlds[owner]) @ np.array(matrices, float)
            instances += _attach(nodes[owner], mesh, local)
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


def _check_reduced(chosen: list[Any], target: Path, report: Report) -> None:
    """A mesh that shows only part of its cache is exported as shown, and never over that cache."""

    def reduced(objects: Any) -> list[Any]:
        found = cached_objects(objects)
        return [o for o in found if triangle_count(o.data) < o.data.paged_geometry.source_triangles]

    if any(
        links.locate(obj.data).resolve() == target.resolve() for obj in reduced(bpy.data.objects)
    ):
        raise UserError(
            "this file shows it at reduced detail, and writing over it would lose the rest. "
            "Choose another name, or load full detail first."
        )
    for obj in reduced(chosen):
        report.note("Exported at the reduced detail that they show now", obj.name)


def _place(obj: Any, nodes: dict[Any, Node], worlds: dict[Any, Array]) -> None:
    """Keep the object's own transform, unless something else has a say in where it is."""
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


def _rotation(obj: Any) -> Any:
    """The rotation that goes with the object's own scale, whatever its signs."""
    matrix = obj.matrix_basis.to_3x3()
    for axis in range(3):
        if obj.scale[axis] < 0:
            matrix.col[axis] = -matrix.col[axis]
    return matrix.normalized().to_quaternion()


def _instanced(
    depsgraph: Any, owners: set[Any], reader: "_Reader", options: ExportOptions
) -> dict[tuple[Any, Mesh], list[Any]]:
    """The world matrices of each mesh that each owner instances. A curve's mesh counts as one."""
    matrices = defaultdict(list)
    for instance in depsgraph.object_instances:
        obj = instance.object
        owner = instance.parent.original if instance.is_instance else obj.original
        if owner not in owners or (owner.type == "MESH" and not instance.is_instance):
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
    return matrices


def _attach(parent: Node, mesh: Mesh, matrices: Array) -> list[Node]:
    """Put copies of a mesh on a node. Returns the child nodes that it takes."""
    if len(matrices) == 1 and not parent.mesh and np.allclose(matrices, np.eye(4), atol=1e-6):
        parent.mesh = mesh
        return []
    sheared = is_sheared(matrices)
    made = [Node(mesh.name, parent, mesh=mesh, parent_inverse=m) for m in matrices[sheared]]
    if not sheared.all():
        if parent.mesh:
            made.append(parent := Node(mesh.name, parent))
        parent.mesh, parent.instances = mesh, Instances(*decompose(matrices[~sheared]))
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
            load = functools.partial(geometry_of, data, self.report)
            self._meshes[key] = Mesh(data.name, load, triangle_count(data), slots)
            self._meshes[key].point_slot = 0 if POINTS in obj.modifiers else None
        return self._meshes[key]
