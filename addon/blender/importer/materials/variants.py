"""KHR_materials_variants of an import."""

import bpy

from ....common.errors import Report
from ....model.scene import Material, Mesh
from ...data.gltf.variants import DEFAULTS, LIST, MAPPINGS, SWITCH

_STOCK_ADDON = "io_scene_gltf2"


def move_variants(former: bpy.types.Scene) -> None:
    """The stock add-on keeps the list in whichever scene sorts first, which `former` once did."""
    first = bpy.data.scenes[0]
    for variant in getattr(former, LIST, ()) if former != first else ():
        moved = getattr(first, LIST).add()
        moved.variant_idx, moved.name = variant.variant_idx, variant.name


def add_variants(
    names: list[str],
    meshes: dict[Mesh, bpy.types.Mesh],
    materials: dict[Material, bpy.types.Material],
    report: Report,
) -> None:
    """Variants of earlier imports stay, and one of the same name is shared with them."""
    preferences = bpy.context.preferences
    if _STOCK_ADDON not in preferences.addons:
        report.skip("material variants, which need Blender's own glTF add-on")
        return
    settings = preferences.addons[_STOCK_ADDON].preferences
    if not getattr(settings, SWITCH):
        setattr(settings, SWITCH, True)
    listed = getattr(bpy.data.scenes[0], LIST)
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
                default = getattr(data, DEFAULTS).add()
                default.material_slot_index = index
                default.default_material = slot.material and materials[slot.material]
            for material, variants in slot.variants:
                entry = getattr(data, MAPPINGS).add()
                entry.material_slot_index, entry.material = index, materials[material]
                for number in variants:
                    entry.variants.add().variant.variant_idx = numbers[number]
