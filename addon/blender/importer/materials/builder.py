"""Materials. The stock importer builds all but the simplest, which are quicker made here."""

import bpy

from ....common.errors import Report
from ....model.scene import Material, Scene
from ...data.custom_properties import set_extras
from ...data.gltf.material_digests import Digests
from ...data.gltf.material_origins import mark_built, sources_of
from ...data.scratch_data import updates_confined
from .plain import is_plain, plain_material


def build_materials(
    materials: list[Material], scene: Scene, report: Report, pack: bool = True
) -> dict[Material, bpy.types.Material]:
    """Without `pack`, images that are files stay outside the .blend."""
    built, digests = {}, Digests()
    if rich := [material for material in materials if not is_plain(material)]:
        from .rich import rich_materials

        built = rich_materials(rich, scene, digests, report, pack)
    if plain := [material for material in materials if material not in built]:
        with updates_confined():
            built |= {material: plain_material(material) for material in plain}
    for material in materials:
        set_extras(built[material], material.definition.get("extras"))
    for material, source in sources_of(materials, scene.textures).items():
        mark_built(built[material], source, digests)
    return built
