"""A site has thousands of materials that differ only in images and tint. Copying one is quick."""

import json
from collections import Counter, defaultdict
from typing import NamedTuple, cast

import bpy

from ....common.errors import Report
from ....formats.gltf.material_file import readable
from ....formats.gltf.materials import copied, textures_of
from ....model.scene import Image, Material, Texture
from ...data.gltf.material_digests import Digests
from ...data.scratch_data import LAST_NAME, updates_confined
from ..name_order import by_name, quickest_order
from .base_colors import marked_definition


class Copy(NamedTuple):
    """How a material differs from an earlier one."""

    template: Material
    images: dict[Image, Image]  # for each that only the template uses, the material's own


class _Place(NamedTuple):
    """Where a built template has an image that its copies replace."""

    image: bpy.types.Image
    nodes: list[str]


def templates_for(materials: list[Material], textures: list[Texture]) -> dict[Material, Copy]:
    """Return the materials that can be copied from an earlier one, and how."""
    images = {material: images_of(material, textures) for material in materials}
    uses = Counter(image for used in images.values() for image in used)
    alike = defaultdict(list)
    for material, used in images.items():
        private = [image for image in used if uses[image] == 1]
        # If a copy fails, the stock importer builds it, and would make a shared image once more.
        if used and (private == used or all(isinstance(i.load(), bytes) for i in private)):
            alike[_all_but_images(material, textures, private)].append((material, private))
    return {
        material: Copy(template, dict(zip(theirs, private, strict=True)))
        for (template, theirs), *others in alike.values()
        for material, private in others
    }


def make_copies(
    copies: dict[Material, Copy], built: dict[Material, bpy.types.Material], report: Report
) -> dict[Material, bpy.types.Material]:
    """Copy the templates that were built. Leave out a material with an image that is not bytes."""
    replaced = {copy.template: list(copy.images) for copy in copies.values()}
    places = {t: _places(built[t], images, report) for t, images in replaced.items() if t in built}
    models = {
        image: found[theirs].image
        for copy in copies.values()
        if (found := places.get(copy.template))
        for theirs, image in copy.images.items()
    }
    images, made, assignments = _new_images(models, report), {}, []
    originals = {template: built[template].copy() for template in places}
    for original in originals.values():
        original.name = LAST_NAME
    for material in quickest_order(by_name(copies)):
        template, swaps = copies[material]
        found = places.get(template)
        if found is None or not all(image in images for image in swaps.values()):
            continue
        made[material] = originals[template].copy()
        made[material].name = material.name
        nodes = made[material].node_tree.nodes
        for theirs, image in swaps.items():
            assignments += [(nodes[name], images[image]) for name in found[theirs].nodes]
    with updates_confined():
        for node, new_image in assignments:
            cast(bpy.types.ShaderNodeTexImage, node).image = new_image
    bpy.data.batch_remove([*originals.values(), *(i for i in images.values() if not i.users)])
    return made


def note_copy(copy: bpy.types.Material, template: bpy.types.Material, digests: Digests) -> None:
    """Tell `digests` how the copy differs, which saves it reading the rest."""
    pairs = zip(_image_nodes(template), _image_nodes(copy), strict=True)
    digests.note_copy(copy.node_tree, template.node_tree, {a.image: b.image for a, b in pairs})
    digests.note_copy(copy, template, {template.node_tree: copy.node_tree})


def _places(
    template: bpy.types.Material, images: list[Image], report: Report
) -> dict[Image, _Place] | None:
    """Find the images in what the stock importer built, or return None if one is in doubt."""
    holders = defaultdict(list)
    for node in _image_nodes(template):
        holders[node.image].append(node.name)
    files = {made: made.packed_file and made.packed_file.data for made in holders}
    places = {}
    for image in images:
        file = readable(image, report)
        matches = [made for made in holders if file and files[made] == file]
        if len(matches) != 1:
            return None
        places[image] = _Place(matches[0], holders[matches[0]])
    return places if len({place.image for place in places.values()}) == len(places) else None


def _new_images(
    models: dict[Image, bpy.types.Image], report: Report
) -> dict[Image, bpy.types.Image]:
    """Pack each image that is not a file of its own, with the settings of its model.

    Changing an image's source makes Blender search every node of the file, so they are copied too.
    """
    blanks: dict[tuple[str, str], bpy.types.Image] = {}
    made = {}
    for image in quickest_order(by_name(models)):
        settings = models[image].alpha_mode, models[image].colorspace_settings.name
        if settings not in blanks:
            blank = blanks[settings] = bpy.data.images.new(LAST_NAME, 8, 8)
            blank.source, blank.alpha_mode, blank.colorspace_settings.name = "FILE", *settings
        made[image] = blanks[settings].copy()
        made[image].name = image.name
    unused = list(blanks.values())
    for image in models:  # last, since renaming visits every image, and files would scatter them
        if isinstance(file := readable(image, report), bytes):
            made[image].pack(data=file, data_len=len(file))
        else:
            unused.append(made.pop(image))
    bpy.data.batch_remove(unused)
    return made


def _image_nodes(material: bpy.types.Material) -> list[bpy.types.ShaderNodeTexImage]:
    nodes = material.node_tree.nodes
    return [node for node in nodes if isinstance(node, bpy.types.ShaderNodeTexImage) and node.image]


def images_of(material: Material, textures: list[Texture]) -> list[Image]:
    """Return each image that a material uses, once."""
    found = (textures[info["index"]].image for _, info in textures_of(material.definition))
    return list(dict.fromkeys(filter(None, found)))


def _all_but_images(material: Material, textures: list[Texture], private: list[Image]) -> str:
    """Describe all of a material but its base colour, and which its `private` images are."""
    definition = copied(marked_definition(material)) | {"extras": None}
    for _, info in textures_of(definition):
        image, sampler = textures[info["index"]]
        info["index"] = [private.index(image) if image in private else [id(image)], sampler]
    return json.dumps([definition, material.colored, material.attributes], sort_keys=True)
