"""Which images objects and materials use."""

from collections.abc import Iterable, Iterator

import bpy

from ...data.cached_meshes import mesh_objects


def image_nodes(tree: bpy.types.NodeTree | None) -> Iterator[bpy.types.ShaderNodeTexImage]:
    for node in tree.nodes if tree else ():
        if isinstance(node, bpy.types.ShaderNodeTexImage) and node.image:
            yield node
        elif isinstance(node, bpy.types.ShaderNodeGroup):
            yield from image_nodes(node.node_tree)


def images_of(objects: Iterable[bpy.types.Object]) -> list[bpy.types.Image]:
    """And those of what they instance."""
    objects = list(objects)
    slots = (slot for obj in [*objects, *mesh_objects(objects)] for slot in obj.material_slots)
    materials = dict.fromkeys(slot.material for slot in slots if slot.material)
    return list(dict.fromkeys(n.image for m in materials for n in image_nodes(m.node_tree)))


def images_at_stake(objects: Iterable[bpy.types.Object]) -> list[bpy.types.Image]:
    """Theirs, and those in use on no object: by a variant, a modifier or the world, say."""
    elsewhere = set(images_of(bpy.data.objects)).difference(images_of(objects))
    return [image for image in bpy.data.images if image.users and image not in elsewhere]
