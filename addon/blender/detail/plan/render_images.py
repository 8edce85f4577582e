"""Choose the images' sizes for a render: the original, unless a smaller one is known to match."""

from collections import defaultdict

import bpy
import numpy as np

from ....common.arrays import Array
from ....lod import select, texel_density
from ....model.scene import ImageLoss
from ....pipeline.texture_budget import level_for
from ... import compat
from ...data.gltf.image_origins import SizedImage, sized_images
from ..uses.image_lookups import Coordinates, Lookup, lookups_of
from ..uses.images import images_beyond, images_of
from ..uses.surface_triangles import Triangles, triangles_of
from ..uses.surfaces import Copies, Surface, drawn_surfaces
from . import ImageLevels

_BRIGHTNESS, _LOCAL_BRIGHTNESS = 0.015, 0.03  # the most that a size may lose
_TEXELS_IN_A_FILTER = 3  # across the pixel filter's width, which is 1.5 pixels by default
# A fifth of a texel bleeds into an island along its outline. That may be a thirtieth of its area.
_TEXELS_FOR_BORDERS = 6
_ROUNDING = 1e-3  # of UVs that are meant to end at the image's border

_Levels = dict[bpy.types.Image, set[int]]  # those that are still safe; the original always is
_Lookups = dict[bpy.types.Material | None, list[Lookup]]


def safe_levels(depsgraph: bpy.types.Depsgraph, pixels: select.Urgency) -> ImageLevels:
    """Choose a size for each reduced image that the frame uses."""
    reduced = {s.image: s for s in sized_images(bpy.data.images) if s.held or s.loaded}
    surfaces = drawn_surfaces(depsgraph)
    materials = {material for surface in surfaces for material in surface.materials if material}
    lookups: _Lookups = defaultdict(list)
    safe: _Levels = {image: {0} for image in images_beyond(materials, depsgraph) & reduced.keys()}
    if _needs_originals(depsgraph.scene):
        drawn = images_of(copies.obj for copies in surfaces.values())
        safe |= {image: {0} for image in drawn if image in reduced}

    for material in materials:
        lookups[material] = [x for x in lookups_of(material, depsgraph) if x.image in reduced]
        for lookup in lookups[material]:
            faithful = _faithful_levels(reduced[lookup.image], lookup)
            safe[lookup.image] = safe.get(lookup.image, faithful) & faithful
    for material in materials:
        lookups[material] = [x for x in lookups[material] if safe[x.image] != {0}]

    undecided = {s: copies for s, copies in surfaces.items() if any(map(lookups.get, s.materials))}
    for image, texels in _texels_needed(undecided, lookups, reduced, depsgraph, pixels):
        safe[image] &= set(range(level_for(reduced[image].sizes, texels) + 1))
    return {image: _nearest(levels, reduced[image].held) for image, levels in safe.items()}


def _needs_originals(scene: bpy.types.Scene) -> bool:
    """Workbench does not follow a material's nodes, and Cycles may keep the first size it sees."""
    keeps_images = scene.render.use_persistent_data and not compat.CYCLES_RELOADS_IMAGES
    return keeps_images or str(scene.render.engine) == "BLENDER_WORKBENCH"


def _faithful_levels(sized: SizedImage, lookup: Lookup) -> set[int]:
    """Return the levels that shade as the original does, once their texels are small enough."""
    space = sized.image.colorspace_settings

    def is_faithful(loss: ImageLoss) -> bool:
        if not lookup.coordinates or loss.alpha > lookup.alpha_error:
            return False
        if space.is_data:
            return loss.values <= min(lookup.color.error, 0.5)
        is_as_bright = loss.brightness <= _BRIGHTNESS and loss.local_brightness <= _LOCAL_BRIGHTNESS
        return str(space.name) == "sRGB" and lookup.color.averages and is_as_bright

    return {0} | {level for level, size in enumerate(sized.sizes) if is_faithful(size.loss)}


def _texels_needed(
    surfaces: dict[Surface, Copies],
    lookups: _Lookups,
    images: dict[bpy.types.Image, SizedImage],
    depsgraph: bpy.types.Depsgraph,
    pixels: select.Urgency,
) -> list[tuple[bpy.types.Image, float]]:
    """List what each surface asks of each image, as the side of a square with as many texels."""
    needs, measured, patches = [], [], []
    for surface, triangles in triangles_of(surfaces, depsgraph, pixels):
        matrices = np.array(surfaces[surface].matrices, float)
        for slot, material in enumerate(surface.materials):
            for image, coordinates, *_ in lookups[material]:
                if not (triangles and coordinates and coordinates.uv_map in triangles.uv_maps):
                    needs.append((image, np.inf))
                    continue
                in_slot = triangles.slots.clip(0, len(surface.materials) - 1) == slot
                if in_slot.any():
                    positions = triangles.positions[in_slot]
                    uvs, is_smeared = _on_image(triangles, in_slot, coordinates, images[image])
                    borders = texel_density.border_per_area(positions, uvs)
                    needs.append((image, _TEXELS_FOR_BORDERS * borders))
                    stretches = texel_density.stretches_of(positions, uvs)
                    stretches[is_smeared] = np.inf
                    patches.append(texel_density.patches_of(positions, stretches, matrices))
                    measured.append(image)
    spans, density = (
        texel_density.spans_of(patches, pixels),
        _texels_per_pixel(depsgraph.scene_eval),
    )
    return needs + [(image, span * density) for image, span in zip(measured, spans, strict=True)]


def _on_image(
    triangles: Triangles, chosen: Array, coordinates: Coordinates, sized: SizedImage
) -> tuple[Array, Array]:
    """Return UVs in which texels are square, and which triangles smear the image's border."""
    matrix, (width, height) = coordinates.matrix, sized.sizes[0][:2]
    uvs = triangles.uv_maps[coordinates.uv_map][chosen] @ matrix[:2, :2].T + matrix[:2, 3]
    is_outside = (abs(uvs - 0.5) > 0.5 + _ROUNDING).any(axis=(1, 2))
    return uvs * (width, height) / (width * height) ** 0.5, is_outside & coordinates.is_clamped


def _texels_per_pixel(scene: bpy.types.Scene) -> float:
    """Return how many keep the texture's blur small beside that of the pixel filter."""
    width = scene.render.filter_size
    if str(scene.render.engine) == "CYCLES":
        cycles = scene.cycles  # type: ignore[attr-defined]
        width = 1.0 if cycles.pixel_filter_type == "BOX" else cycles.filter_width
    return _TEXELS_IN_A_FILTER / float(np.clip(width, 0.01, 1.5))


def _nearest(levels: set[int], held: int) -> int:
    """Keep the size that is loaded if it is safe, and otherwise take a smaller before a larger."""
    return min((level for level in levels if level >= held), default=max(levels))
