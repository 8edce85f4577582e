"""Estimate how many pixels each image spans, quickly enough for the viewport."""

import functools
from collections import defaultdict
from collections.abc import Generator

import bpy
import numpy as np

from ....common.arrays import Array
from ....lod.select import Urgency
from ....lod.texel_density import areas_of
from ....model.geometry import MATERIAL, POSITION
from ...data import attributes
from .image_lookups import lookups_of
from .images import images_in
from .surfaces import Copies, drawn_surfaces

Spans = dict[bpy.types.Image, float]
_SAMPLE = 4096  # faces of a mesh


def measure(depsgraph: bpy.types.Depsgraph, pixels: Urgency) -> Generator[bool, None, Spans]:
    """Where each is nearest. `pixels` tells how large lengths in spheres appear.

    An atlas spans more than any object that uses it, and a texture that repeats spans less.
    """
    spans: Spans = defaultdict(float)
    repeats_in = functools.cache(lambda material: _repeats(material, depsgraph))
    for (mesh, materials, *_), copies in drawn_surfaces(depsgraph).items():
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


def _spheres(copies: Copies) -> tuple[Array, Array, Array]:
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
    area = np.bincount(slots, areas_of(read(POSITION)[read(".corner_vert").ravel()[corners]]))
    for layer in mesh.uv_layers:
        mapped = np.bincount(slots, areas_of(read(layer.name)[corners]))
        known = np.flatnonzero(mapped > 0)
        lengths[known] = np.fmax(lengths[known], np.sqrt(area[known] / mapped[known]))
    return lengths


def _repeats(
    material: bpy.types.Material | None, depsgraph: bpy.types.Depsgraph
) -> list[tuple[bpy.types.Image, float]]:
    """List each image, and how often Mapping nodes repeat it in a unit of UV space."""
    found = []
    for image, coordinates, *_ in lookups_of(material, depsgraph):
        area = abs(np.linalg.det(coordinates.matrix[:2, :2])) if coordinates else 1.0
        found.append((image, float(area) ** 0.5 or 1.0))
    # Solid shading can show an image that is not connected.
    idle = set(images_in(material.node_tree if material else None)) - {image for image, _ in found}
    return found + [(image, 1.0) for image in idle]
