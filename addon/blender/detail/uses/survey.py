"""Find every use that an output makes of a mesh: directly, as an instance, or by reading it.

Blender's dependency graph leaves out what is hidden, excluded or in no scene, even where it is
instanced or read. So this follows the references between datablocks instead.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import bpy

from ...data import stand_ins, view_modifier
from ...data.cached_meshes import instances_children, is_cached, own_mesh
from .node_trees import remembers_results
from .references import Reference, Use, default_use, known_references

_SIMULATING = {
    *("CLOTH", "SOFT_BODY", "COLLISION", "FLUID", "DYNAMIC_PAINT", "SURFACE", "EXPLODE"),
    "PARTICLE_SYSTEM",
}
_RENDERED_WITH_A_SCENE = bpy.types.Scene, bpy.types.NodeTree, bpy.types.World
# The kinds of datablock that can lead from one object to another.
_LINKING = {
    *("OBJECT", "COLLECTION", "SCENE", "NODETREE", "PARTICLE", "MESH", "CURVE", "CURVES", "KEY"),
    *("MATERIAL", "LIGHT", "CAMERA", "WORLD"),
}


@dataclass
class Survey:
    """The objects with cached meshes that an output uses."""

    objects: list[bpy.types.Object] = field(default_factory=list)
    readers: dict[bpy.types.Object, str] = field(default_factory=dict)  # who reads one's surface
    scenes: list[bpy.types.Scene] = field(default_factory=list)  # that are rendered on the way


def survey(roots: Iterable[bpy.types.ID]) -> Survey:
    """Survey what is used by drawing these objects, or by rendering these scenes."""
    if not (roots := list(roots)):
        return Survey()
    used_by: dict[bpy.types.ID, list[bpy.types.ID]] = defaultdict(list)
    for used, users in bpy.data.user_map(key_types=_LINKING, value_types=_LINKING).items():
        for user in () if stand_ins.is_ours(used) else users:
            used_by[user].append(used)

    uses: dict[bpy.types.ID, Use] = {}
    readers: dict[bpy.types.ID, str] = {}
    pending = [(root, Use.DRAWN, "") for root in roots]
    for block, use, reader in pending:  # the list grows as it is walked
        if uses.get(block, -1) >= use:
            continue
        uses[block], readers[block] = use, reader
        for other, how in _references(block, used_by[block]):
            # Whatever happens to a block happens to what it draws.
            passed = (use, reader) if how is Use.DRAWN else (how, block.name)
            pending.append((other, *passed))

    found = Survey(scenes=[block for block in uses if isinstance(block, bpy.types.Scene)])
    for block, use in uses.items():
        if isinstance(block, bpy.types.Object) and use is not Use.PLACED and _is_proxy(block):
            found.objects.append(block)
            if use is Use.READ:
                found.readers[block] = readers[block]
    return found


def possible_readers(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    """Return the objects that could read a surface. Surveying only these spares a large scene."""
    return [
        obj
        for obj in scene.objects
        if view_modifier.has_others(obj) or obj.constraints or obj.is_instancer
    ]


def is_simulated(obj: bpy.types.Object) -> bool:
    """Tell whether an object takes part in anything whose results Blender caches or bakes."""
    is_field = obj.field and obj.field.type != "NONE" and obj.field.shape in ("POINTS", "SURFACE")
    return bool(obj.rigid_body or is_field) or any(
        _has_moving_particles(modifier)
        if isinstance(modifier, bpy.types.ParticleSystemModifier)
        else modifier.type in _SIMULATING
        or remembers_results(getattr(modifier, "node_group", None))
        for modifier in obj.modifiers
    )


def builds_on_its_surface(obj: bpy.types.Object) -> bool:
    """Tell whether an object puts things on its own surface, as hair does, or a scatter may."""
    return instances_children(obj) or any(
        modifier.type in ("NODES", "PARTICLE_SYSTEM") and not view_modifier.only_draws(modifier)
        for modifier in obj.modifiers
    )


def _has_moving_particles(modifier: bpy.types.ParticleSystemModifier) -> bool:
    system = modifier.particle_system
    return bool(system.settings.type != "HAIR" or system.use_hair_dynamics)


def _is_proxy(obj: bpy.types.Object) -> bool:
    return obj.type == "MESH" and is_cached(own_mesh(obj))


def _references(block: bpy.types.ID, used: list[bpy.types.ID]) -> Iterator[Reference]:
    """Yield all that a block refers to. `used` is what Blender says that it does."""
    if isinstance(block, bpy.types.Scene):
        yield from ((obj, Use.DRAWN) for obj in rendered_objects(block))
        yield from ((obj, Use.READ) for obj in block.objects if is_simulated(obj))
        yield from ((obj, Use.PLACED) for obj in block.objects if obj.type == "CAMERA")
        used = [each for each in used if isinstance(each, _RENDERED_WITH_A_SCENE)]
    elif isinstance(block, bpy.types.Collection):
        used = [*block.objects, *block.children]  # Blender omits those of a scene's own collection
    known = list(known_references(block))
    yield from known
    explained = {other for other, _ in known}
    yield from ((each, default_use(block, each)) for each in used if each not in explained)


def rendered_objects(scene: bpy.types.Scene) -> Iterator[bpy.types.Object]:
    """Yield the objects that any of a scene's view layers renders, or may at another frame."""
    included, known = set[bpy.types.Collection](), set[bpy.types.Collection]()
    layered = [layer.layer_collection for layer in scene.view_layers if layer.layer_collection]
    for each in layered:  # the list grows as it is walked
        layered += each.children
        known.add(each.collection)
        included |= set() if each.exclude else {each.collection}

    collections = [scene.collection]
    for collection in collections:
        if not collection.hide_render:
            collections += collection.children
            if collection in included or collection not in known:  # the layers may lag behind
                yield from (o for o in collection.objects if not o.hide_render or o.animation_data)
