"""Decide which meshes a render may show at less than full detail: those that are only drawn."""

import functools
from collections.abc import Iterator

from ....common.errors import Report
from ....lod.parts import weighed_columns
from ....model.geometry import POSITION
from ....pgeo import Cache
from ....pipeline.cache_materials import embedded_materials
from ...data import view_modifier
from ...data.cached_meshes import instances_children
from ...proxy import slots
from ...proxy.cached import CachedMesh
from .shaders import ACTIVE, RENDERED, Needs, needs_of, needs_of_scene
from .survey import Survey


def reasons_for_full_detail(meshes: list[CachedMesh], uses: Survey) -> dict[CachedMesh, str]:
    """Map each mesh that may not be reduced to the reason."""
    needs = functools.cache(needs_of)
    layers = [layer for scene in uses.scenes for layer in scene.view_layers]
    overriding = [layer.material_override for layer in layers if layer.material_override]
    of_scenes = {scene: needs_of_scene(scene) for scene in uses.scenes}

    def reasons(mesh: CachedMesh) -> Iterator[str]:
        for obj in mesh.objects:
            if reader := uses.readers.get(obj):
                yield f"{reader} uses its surface"
            if view_modifier.has_others(obj):
                yield "it has modifiers"
            if instances_children(obj):
                yield "it has instances on its surface"
        if not mesh.link.source_triangles:  # a cloud's levels are samples, with all their values
            return
        for scene, of_scene in of_scenes.items():
            if reason := _unmet(of_scene, mesh, None):
                yield f"the scene {scene.name} {reason}"
        materials = {
            (index, material)
            for obj in mesh.objects
            for index, slot in enumerate([*obj.material_slots] or [None])
            for material in (slot and slot.material, *overriding)
            if material
        }
        for index, material in materials:
            if reason := _unmet(needs(material), mesh, index):
                yield f"its material {material.name} {reason}"

    return {mesh: reason for mesh in meshes if (reason := next(reasons(mesh), None))}


def _unmet(needs: Needs, mesh: CachedMesh, slot: int | None) -> str:
    """Say what is needed in a slot, or with None in all, that the mesh's levels do not keep."""
    if needs.full_detail:
        return needs.full_detail
    if needs.generated_coordinates and mesh.data.use_auto_texspace:
        return "uses generated coordinates, which follow its bounds"

    uv_maps, colors = mesh.data.uv_layers, mesh.data.color_attributes
    rendered_uv = next((each.name for each in uv_maps if each.active_render), "")
    roles = {RENDERED: colors.default_color_name, ACTIVE: colors.active_color_name}
    if any(roles.get(name, name) in colors for name in needs.exact_colors):
        return "sharpens its colours"
    names = needs.attributes.union(
        (rendered_uv if name == RENDERED else name for name in needs.uv_maps),
        (roles.get(name, name) for name in needs.colors),
    )
    in_source = names.intersection(c.name for c in mesh.cache.meshes[mesh.link.number].columns)
    ignored = in_source and in_source - _kept_attributes(mesh, slot)
    return f"reads {min(ignored)}, which simplifying ignores" if ignored else ""


def _kept_attributes(mesh: CachedMesh, slot: int | None) -> set[str]:
    """Name the attributes whose look the simplifier kept, on the faces that have this slot now."""
    info = mesh.cache.meshes[mesh.link.number]
    if not info.source_digest:  # version 1 measured distance alone
        return {POSITION}
    rendered = info.active.get("render_uv"), info.active.get("render_color")
    uv_maps, colors = weighed_columns(info.carried, rendered)
    textured, materials = _textured_materials(mesh.cache), info.slots or [-1]
    places = zip(slots.current(mesh.data), materials, strict=False)
    has_uvs = all(material in textured for place, material in places if slot in (None, place.slot))
    return {POSITION, *(column.name for column in (*colors, *uv_maps * has_uvs))}


@functools.lru_cache(maxsize=8)
def _textured_materials(cache: Cache) -> set[int]:
    """Return the numbers of the materials whose UVs the simplifier was told to keep."""
    defined, _ = embedded_materials(cache, Report())
    return {n for n, each in enumerate(cache.materials) if defined.get(each, each).reads_uvs}
