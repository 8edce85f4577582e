"""Which images objects and materials use, and what else uses them."""

import functools
from collections.abc import Iterable, Iterator

import bpy

from ...data import view_modifier
from ...data.cached_meshes import evaluated_objects, mesh_objects

# The kinds of datablock that only show an image to the user, or paint with it.
_INTERFACE = {"SCREEN", "WORKSPACE", "WINDOWMANAGER", "BRUSH"}
_WITH_SLOTS = {"OBJECT", "MESH", "CURVE", "META", "CURVES", "POINTCLOUD", "VOLUME"}


def images_in(tree: bpy.types.NodeTree | None) -> Iterator[bpy.types.Image]:
    for node in tree.nodes if tree else ():
        if image := getattr(node, "image", None):
            yield image
        yield from images_in(getattr(node, "node_tree", None))


def images_of(objects: Iterable[bpy.types.Object]) -> list[bpy.types.Image]:
    """Return the images in the materials of the objects, and of what they instance."""
    objects = list(objects)
    slots = (slot for obj in [*objects, *mesh_objects(objects)] for slot in obj.material_slots)
    materials = dict.fromkeys(slot.material for slot in slots if slot.material)
    return list(dict.fromkeys(image for m in materials for image in images_in(m.node_tree)))


def images_at_stake(objects: Iterable[bpy.types.Object]) -> list[bpy.types.Image]:
    """Return every image in use, but for those that only other objects' materials have."""
    if not bpy.data.images:
        return []
    objects, users = list(objects), _Users()
    elsewhere = set(images_of(bpy.data.objects)).difference(images_of(objects))
    modified = set(filter(view_modifier.has_others, objects))

    def is_only_in_slots(image: bpy.types.Image) -> bool:
        return all(
            isinstance(user, bpy.types.Material)
            and all(o.id_type in _WITH_SLOTS and o not in modified for o in users.of(user))
            for user in users.of(image)
        )

    in_use = (image for image in bpy.data.images if image.users)
    return [image for image in in_use if image not in elsewhere or not is_only_in_slots(image)]


def images_beyond(
    drawn: set[bpy.types.Material], depsgraph: bpy.types.Depsgraph
) -> set[bpy.types.Image]:
    """Return the images that a render may use otherwise than in the nodes of these materials."""
    users, layer = _Users(), depsgraph.scene.original.view_layers[depsgraph.view_layer.name]
    evaluated = {block.original for block in depsgraph.ids}
    overrides = layer.material_override, getattr(layer, "world_override", None)
    # A modifier may draw other materials once the mesh that it reads has its detail.
    may_change = any(map(view_modifier.has_others, evaluated_objects(depsgraph)))

    def is_rendered(user: bpy.types.ID) -> bool:
        if user in overrides:
            return True
        if isinstance(user, bpy.types.Material):
            is_pending = may_change and user not in drawn
            return user in evaluated and (is_pending or user.is_grease_pencil)
        if isinstance(user, bpy.types.Object) and view_modifier.has_others(user):
            return True  # the graph does not list a hidden object, even if it is read
        return user in evaluated or user.id_type not in ("WORLD", "OBJECT", "LIGHT", "CAMERA")

    return {image for image in bpy.data.images if any(map(is_rendered, users.of(image)))}


class _Users:
    """What uses each datablock, looking through node groups and textures."""

    @functools.cached_property
    def _direct(self) -> dict[bpy.types.ID, set[bpy.types.ID]]:
        return bpy.data.user_map()

    def of(self, block: bpy.types.ID) -> list[bpy.types.ID]:
        found, seen, pending = [], {block}, [block]
        while pending:
            for user in self._direct.get(pending.pop(), set()) - seen:
                seen.add(user)
                if user.id_type in ("NODETREE", "TEXTURE"):
                    pending.append(user)
                elif user.id_type not in _INTERFACE:
                    found.append(user)
        return found
