"""The surfaces that a dependency graph draws: each mesh with its materials, and its copies."""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ....common.arrays import Array
from ...data import view_modifier
from ...data.cached_meshes import is_cached, own_mesh
from .copies import is_borrowed


class Surface(NamedTuple):
    mesh: bpy.types.Mesh | None  # None for any other geometry, and for what nodes make
    materials: tuple[bpy.types.Material | None, ...]  # by slot, then those that modifiers add
    deformed: bpy.types.Object | None  # the object, if it does not draw the mesh as it is
    is_scattered: bool  # by what may read a proxy, so that full detail may move the copies


@dataclass
class Copies:
    obj: bpy.types.Object  # one of those that draw them
    matrices: list[Matrix] = field(default_factory=list)
    corners: list[Array] = field(default_factory=list)  # of their bounds


def drawn_surfaces(depsgraph: bpy.types.Depsgraph) -> dict[Surface, Copies]:
    found: dict[Surface, Copies] = {}
    scatters = functools.cache(_scatters)
    for instance in depsgraph.object_instances:
        shown, obj = instance.object, instance.object.original
        if obj.is_runtime_data:
            continue
        # Modifiers may add materials, and the viewport's own drops them.
        assigned = [slot.material for slot in obj.material_slots]
        added = (slot.material.original for slot in shown.material_slots if slot.material)
        materials = (*assigned, *(material for material in added if material not in assigned))
        mesh = own_mesh(obj) if obj.type == "MESH" and not is_borrowed(instance) else None
        deformed = obj if mesh and _is_deformed(obj, mesh) else None
        is_scattered = instance.is_instance and scatters(instance.parent.original)
        surface = Surface(mesh, materials, deformed, is_scattered)
        copies = found.setdefault(surface, Copies(obj))
        copies.matrices.append(instance.matrix_world.copy())
        copies.corners.append(np.array([shown.bound_box[0], shown.bound_box[6]]))
    return found


def _scatters(obj: bpy.types.Object) -> bool:
    return view_modifier.has_others(obj) or (obj.type == "MESH" and is_cached(own_mesh(obj)))


def _is_deformed(obj: bpy.types.Object, mesh: bpy.types.Mesh) -> bool:
    by_parent = obj.parent and obj.parent_type in ("ARMATURE", "LATTICE")
    return bool(view_modifier.has_others(obj) or mesh.shape_keys or by_parent)
