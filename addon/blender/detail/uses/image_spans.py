"""How many pixels each image spans on the screen."""

import functools
from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass, field

import bpy
import numpy as np
from mathutils import Matrix

from ....common.arrays import Array
from ....lod.select import Urgency
from ....model.geometry import MATERIAL, POSITION
from ...data import attributes
from ...data.cached_meshes import mesh_of
from .copies import is_borrowed
from .images import image_nodes

Spans = dict[bpy.types.Image, float]
_SAMPLE = 4096  # faces of a mesh
_Look = tuple[bpy.types.Mesh | None, tuple[bpy.types.Material | None, ...]]


@dataclass
class _Copies:
    matrices: list[Matrix] = field(default_factory=list)
    corners: list[Array] = field(default_factory=list)  # of their bounds


def measure(depsgraph: bpy.types.Depsgraph, pixels: Urgency) -> Generator[bool, None, Spans]:
    """Where each is nearest. `pixels` tells how large lengths in spheres appear.

    An atlas spans more than any object that uses it, and a texture that repeats spans less.
    """
    spans: Spans = defaultdict(float)
    repeats_in = functools.cache(_repeats)
    for (mesh, materials), copies in _drawn(depsgraph).items():
        if not any(map(repeats_in, materials)):
            continue
        centres, radii, scales = _spheres(copies)
        lengths = _lengths_of_a_uv_unit(mesh, len(materials)) if mesh else np.zeros(len(materials))
        for material, length in zip(materials, lengths, strict=True):
            span = float(pixels(length * scales if length else 2 * radii, centres, radii).max())
            for image, repeats in repeats_in(material):
                spans[image] = max(spans[image], span / repeats)
        yield False
    return spans


def _drawn(depsgraph: bpy.types.Depsgraph) -> dict[_Look, _Copies]:
    found: dict[_Look, _Copies] = defaultdict(_Copies)
    for instance in depsgraph.object_instances:
        shown, obj = instance.object, instance.object.original
        if obj.is_runtime_data:
            continue
        # Modifiers may add materials, and the viewport's own drops them.
        own = [slot.material for slot in obj.material_slots]
        added = (slot.material.original for slot in shown.material_slots if slot.material)
        materials = (*own, *(material for material in added if material not in own))
        borrowed = is_borrowed(instance)
        copies = found[mesh_of(obj) if obj.type == "MESH" and not borrowed else None, materials]
        copies.matrices.append(instance.matrix_world.copy())
        copies.corners.append(np.array([shown.bound_box[0], shown.bound_box[6]]))
    return found


def _spheres(copies: _Copies) -> tuple[Array, Array, Array]:
    """Their centres and radii in the world, and their scales."""
    matrices, corners = np.array(copies.matrices, float)[:, :3], np.array(copies.corners)
    scales = np.linalg.norm(matrices[:, :, :3], axis=1).max(axis=1)
    centres = np.einsum("nij,nj->ni", matrices[:, :, :3], corners.mean(axis=1)) + matrices[:, :, 3]
    return centres, scales * np.linalg.norm(corners[:, 1] - corners[:, 0], axis=1) / 2, scales


def _lengths_of_a_uv_unit(mesh: bpy.types.Mesh, slot_count: int) -> Array:
    """For each slot, in the UV map where it is longest. 0 where the faces do not tell."""
    lengths = np.zeros(slot_count)
    if mesh.is_editmode or not (len(mesh.polygons) and mesh.uv_layers):
        return lengths
    starts = np.empty(len(mesh.polygons), np.int32)
    mesh.polygons.foreach_get("loop_start", starts)
    sample = slice(None, None, 1 + len(starts) // _SAMPLE)
    corners = starts[sample, None] + np.arange(3)

    def read(name: str) -> Array:
        return attributes.read(mesh.attributes[name])

    slots = read(MATERIAL).ravel() if MATERIAL in mesh.attributes else np.zeros_like(starts)
    slots = slots[sample].clip(0, slot_count - 1)
    area = np.bincount(slots, _areas(read(POSITION)[read(".corner_vert").ravel()[corners]]))
    for layer in mesh.uv_layers:
        mapped = np.bincount(slots, _areas(read(layer.name)[corners]))
        known = np.flatnonzero(mapped > 0)
        lengths[known] = np.fmax(lengths[known], np.sqrt(area[known] / mapped[known]))
    return lengths


def _areas(triangles: Array) -> Array:
    """Return twice each triangle's area, in 2D or 3D."""
    a, b = (triangles[:, corner].astype(float) - triangles[:, 0] for corner in (1, 2))
    areas: Array = np.sqrt(abs((a * a).sum(1) * (b * b).sum(1) - (a * b).sum(1) ** 2))
    return areas


def _repeats(material: bpy.types.Material | None) -> list[tuple[bpy.types.Image, float]]:
    """Each image, and how often a Mapping node repeats it in a unit of UV space."""
    found = []
    for node in image_nodes(material.node_tree) if material else ():
        repeats, feeders = 1.0, [link.from_node for link in node.inputs["Vector"].links]
        if feeders and isinstance(mapping := feeders[0], bpy.types.ShaderNodeMapping):
            x, y, _ = mapping.inputs["Scale"].default_value[:]
            scale = abs(x * y) ** 0.5 or 1.0
            repeats = 1 / scale if mapping.vector_type == "TEXTURE" else scale
        found.append((node.image, repeats))
    return found
