"""Group the drawn copies into *units*, which can change their detail apart from all the others.

A unit is an object that nothing instances, all that an empty instances from a collection, a
particle, or one of the outermost instances that an object's Geometry Nodes make. Any other copy
has none.
"""

import functools
from typing import NamedTuple

import bpy
import numpy as np

from ....common.arrays import Array
from ....lod.buckets import NO_UNIT
from ...data.cached_meshes import is_from_library
from ...data.persistent_ids import NO_ID, outermost_ids
from ...data.script_handlers import of_other_scripts
from ...proxy.cached import CachedMesh
from .copies import DrawnCopies, Instances
from .instanced import instanced_objects
from .particles import Particles, Tables
from .survey import is_simulated


class Instancer(NamedTuple):
    """An object whose instances are units."""

    ids: Array  # of its outermost instances, in their order
    units: Array  # of those
    meshes: set[bpy.types.Mesh]
    particles: Particles | None


class Units:
    """The units of one walk over a dependency graph, numbered from 0."""

    def __init__(self, copies: DrawnCopies, particles: Tables, with_instances: bool) -> None:
        self.count = 0
        self.objects: dict[bpy.types.Object, int] = {}
        self.instancers: dict[bpy.types.Object, Instancer] = {}
        self._copies, self._particles, self._with_instances = copies, particles, with_instances
        self._of_instances: dict[bpy.types.Object, Array] = {}

    def of_copies(self, mesh: CachedMesh) -> Array:
        """Return the unit of each copy, in the order of `DrawnCopies.placed`."""
        units, origins = [], self._copies.origins(mesh.data)
        if len(origins) == 1 and origins[0][1] is None:
            return np.array([NO_UNIT])
        for obj, index in origins:
            if obj in self._instanced:  # its detail would change in those other places too
                units.append(NO_UNIT)
            elif index is None:
                units.append(self.objects.setdefault(obj, self._new(1)[0]))
            else:
                if obj not in self._of_instances:
                    self._of_instances[obj] = self._divide(obj, self._copies.instances[obj])
                if obj in self.instancers:
                    self.instancers[obj].meshes.add(mesh.data)
                units.append(self._of_instances[obj][index])
        return np.array(units or [NO_UNIT])

    @functools.cached_property
    def _instanced(self) -> set[bpy.types.Object]:
        return instanced_objects()

    def _new(self, count: int) -> range:
        self.count += count
        return range(self.count - count, self.count)

    def _divide(self, obj: bpy.types.Object, instances: Instances) -> Array:
        """Return the unit of each of the instances that an object leads to."""
        particles = self._particles.get(obj)
        if not (self._with_instances and (particles or _can_take_stand_ins(obj))):
            return np.full(len(instances.ids), NO_UNIT)
        if particles:
            ids, is_instance = np.arange(len(instances.ids)), np.ones(len(instances.ids), bool)
        elif obj.instance_type == "COLLECTION":
            ids, is_instance = np.zeros(len(instances.ids), int), np.ones(len(instances.ids), bool)
        else:
            ids, is_instance = outermost_ids(
                np.array(instances.ids), np.array(instances.are_borrowed)
            )
        is_first = is_instance & (np.diff(ids, prepend=NO_ID) != 0)
        units = np.array(self._new(int(is_first.sum())), int)
        self.instancers[obj] = Instancer(ids[is_first], units, set(), particles)
        return np.where(is_instance, np.append(NO_UNIT, units)[is_first.cumsum()], NO_UNIT)


def allows_stand_ins_in_render(depsgraph: bpy.types.Depsgraph) -> bool:
    """Tell whether nothing in a render is known to tell an object from a copy of it."""
    layer, handlers = depsgraph.view_layer, bpy.app.handlers
    linkings = (obj.light_linking for obj in bpy.data.objects)
    scripts = (*handlers.render_pre, *handlers.frame_change_pre, *handlers.frame_change_post)
    return not (
        layer.use_pass_cryptomatte_object
        or layer.use_pass_cryptomatte_asset
        or any(each.receiver_collection or each.blocker_collection for each in linkings)
        # A script may change an object in mid-render, after it has been copied.
        or of_other_scripts(scripts)
    )


def _can_take_stand_ins(obj: bpy.types.Object) -> bool:
    if is_from_library(obj) or is_simulated(obj):
        return False
    if obj.instance_type == "COLLECTION":
        return not obj.modifiers
    return (
        obj.instance_type == "NONE"
        and not obj.particle_systems
        and not any(modifier.use_pin_to_last for modifier in obj.modifiers)
    )
