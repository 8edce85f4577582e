"""KHR_materials_variants, in the properties that the stock add-on's panels and exporter use."""

from typing import Any

import bpy

from ..errors import Report
from ..model.scene import Material, Mesh
from . import stock

_LIST = "gltf2_KHR_materials_variants_variants"


def move_variants(former: Any) -> None:
    """The stock add-on keeps the list in whichever scene sorts first, which `former` once did."""
    first = bpy.data.scenes[0]
    for variant in getattr(former, _LIST, ()) if former != first else ():
        moved = getattr(first, _LIST).add()
        moved.variant_idx, moved.name = variant.variant_idx, variant.name


def add_variants(
    names: list[str], meshes: dict[Mesh, Any], materials: dict[Material, Any], report: Report
) -> None:
    """Variants of earlier imports stay, and one of the same name is shared with them."""
    preferences: Any = bpy.context.preferences
    if stock.ADDON not in preferences.addons:
        report.skip("material variants, which need Blender's own glTF add-on")
        return
    settings = preferences.addons[stock.ADDON].preferences
    if not settings.KHR_materials_variants_ui:
        settings.KHR_materials_variants_ui = True  # this is what defines the properties
    listed = getattr(bpy.data.scenes[0], _LIST)
    earlier = {variant.name: variant.variant_idx for variant in listed}
    numbers = []
    for name in names:
        numbers.append(earlier.pop(name, len(listed)))
        if numbers[-1] == len(listed):
            variant = listed.add()
            variant.variant_idx, variant.name = numbers[-1], name

    for mesh, data in meshes.items():
        for index, slot in enumerate(mesh.slots):
            if slot.variants:
                default = data.gltf2_variant_default_materials.add()
                default.material_slot_index = index
                default.default_material = slot.material and materials[slot.material]
            for material, variants in slot.variants:
                entry = data.gltf2_variant_mesh_data.add()
                entry.material_slot_index, entry.material = index, materials[material]
                for number in variants:
                    entry.variants.add().variant.variant_idx = numbers[number]
