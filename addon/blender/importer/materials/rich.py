"""Materials with textures or extensions: built by the stock importer, or copied from such a one."""

from collections import defaultdict

import bpy

from ....common.errors import Report
from ....model.scene import Material, Scene, Texture
from ... import compat
from ...data.gltf.image_origins import mark_sized
from ...data.gltf.material_digests import Digests
from ...data.scratch_data import shelf
from ..name_order import by_name, quickest_order
from . import base_colors, copies, stock
from .plain import COLORS

_BATCH = 100  # materials


def rich_materials(
    materials: list[Material], scene: Scene, digests: Digests, report: Report, pack: bool
) -> dict[Material, bpy.types.Material]:
    earlier, templates = set(bpy.data.images), copies.templates_for(materials, scene.textures)
    tinted = {
        copy.template
        for material, copy in templates.items()
        if base_colors.color_of(material) != base_colors.color_of(copy.template)
    }
    given = {
        base_colors.marked(m) if m in tinted else m: m for m in materials if m not in templates
    }
    built = {given[m]: made for m, made in _in_batches(list(given), scene, report, pack).items()}
    copied = copies.make_copies(templates, built, report) if templates else {}
    if marked := {m: made for m, made in built.items() if m in tinted}:
        marked |= {m: made for m, made in copied.items() if templates[m].template in tinted}
        base_colors.replace_marks(marked)
    if left := [material for material in templates if material not in copied]:
        built |= _in_batches(left, scene, report, pack)
    mark_sized(set(bpy.data.images) - earlier, {t.image for t in scene.textures if t.image})
    for material, made in copied.items():
        if material not in marked:
            copies.note_copy(made, built[templates[material].template], digests)
    return built | copied


def _in_batches(
    materials: list[Material], scene: Scene, report: Report, pack: bool
) -> dict[Material, bpy.types.Material]:
    """Hide each batch from the next, since every material in the file slows the stock importer."""
    batches = _batches(materials, scene.textures)
    if len(batches) < 2:
        return _by_stock(materials, scene, report, pack)
    shelved: dict[Material, bpy.types.Material] = {}
    with shelf() as shelve:
        for batch in batches:
            made = _by_stock(batch, scene, report, pack)
            shelved |= {material: shelve(each) for material, each in made.items()}
            bpy.data.batch_remove(made.values())
        ordered = quickest_order(by_name(m for m in materials if m in shelved))
        return {material: shelved[material].copy() for material in ordered}


def _batches(materials: list[Material], textures: list[Texture]) -> list[list[Material]]:
    """Divide the materials, but not those that share an image, which each batch would make anew."""
    images = {material: copies.images_of(material, textures) for material in materials}
    users = defaultdict(list)
    for material, used in images.items():
        for image in used:
            users[image].append(material)
    batches: list[list[Material]] = [[]]
    for first in materials:
        if first in images and len(batches[-1]) >= _BATCH:
            batches.append([])
        waiting = [first]
        while waiting:
            if (material := waiting.pop()) in images:
                batches[-1].append(material)
                waiting += [user for image in images.pop(material) for user in users.pop(image, ())]
    return batches


def _by_stock(
    materials: list[Material], scene: Scene, report: Report, pack: bool
) -> dict[Material, bpy.types.Material]:
    if not stock.is_enabled():
        report.warn("Materials are plain colours, because Blender's own glTF add-on is disabled.")
        return {}
    try:
        made_by_stock = stock.build_materials(materials, scene.textures, report, pack)
    except stock.Failure as failure:
        if len(materials) == 1:
            report.warn(f"Material {materials[0].name!r} is a plain colour, because {failure}")
            return {}
        halves = materials[: len(materials) // 2], materials[len(materials) // 2 :]
        return _by_stock(halves[0], scene, report, pack) | _by_stock(halves[1], scene, report, pack)
    built = dict(zip(materials, made_by_stock, strict=True))
    for material, made in built.items():
        for extension in material.definition["extensions"]:
            if not compat.stock_builds(extension):
                report.note("Not imported, because this Blender is too old for it", extension)
        _name_attributes(made, material)
    return built


def _name_attributes(made: bpy.types.Material, material: Material) -> None:
    for node in made.node_tree.nodes if material.colored or material.attributes else ():
        if isinstance(node, bpy.types.ShaderNodeVertexColor):
            # Always by name, since a point cloud has no default colour attribute.
            node.layer_name = material.attributes.get(COLORS, COLORS)
        elif isinstance(node, bpy.types.ShaderNodeUVMap | bpy.types.ShaderNodeNormalMap):
            node.uv_map = material.attributes.get(node.uv_map, node.uv_map)
