"""Find the objects whose geometry shows in other places than their own."""

import bpy

from ...data import stand_ins
from ...data.cached_meshes import instances_children
from .references import Use, known_references


def instanced_objects() -> set[bpy.types.Object]:
    """Return the objects whose geometry another object draws or reads."""
    objects = [obj for obj in bpy.data.objects if not stand_ins.is_ours(obj)]
    settings = {system.settings for obj in objects for system in obj.particle_systems}
    references = (each for user in (*objects, *settings) for each in known_references(user))
    used = {block for block, use in references if use is not Use.PLACED}
    found = {block for block in used if isinstance(block, bpy.types.Object)}
    for block in used:
        if isinstance(block, bpy.types.Collection):
            found.update(block.all_objects)
    return found.union(filter(_is_instanced_by_a_parent, objects))


def _is_instanced_by_a_parent(obj: bpy.types.Object) -> bool:
    parent = obj.parent
    return bool(parent and (instances_children(parent) or _is_instanced_by_a_parent(parent)))
