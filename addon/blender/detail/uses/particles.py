"""Tabulate what an emitter's particles draw, so that nodes can draw the same in their place.

A particle system cannot give its particles different objects, nor instance the viewport's parts.
"""

from typing import NamedTuple

import bpy
import numpy as np

from ....common.arrays import Array
from ...data import stand_ins, view_modifier
from ...data.cached_meshes import is_from_library
from .copies import DrawnCopies, Instances
from .instanced import instanced_objects
from .survey import is_simulated


class Particles(NamedTuple):
    """The particles of one emitter, at one frame."""

    frame: float
    objects: list[bpy.types.Object]  # that any of them draws
    picks: Array  # each one's, as an index into those
    systems: Array
    numbers: Array  # each one's in its system
    matrices: Array  # in the emitter's space


Tables = dict[bpy.types.Object, Particles]  # by emitter


def tabulate(copies: DrawnCopies, depsgraph: bpy.types.Depsgraph) -> Tables:
    """Return the particles of the emitters for which nodes are known to draw the same."""
    emitters = {obj: each for obj, each in copies.instances.items() if each.particles}
    if not emitters or _any_shader_reads_particles():
        return {}
    free = emitters.keys() - instanced_objects()  # the others' detail would change elsewhere too
    tables = {obj: _table(obj, emitters[obj], depsgraph) for obj in emitters if obj in free}
    return {obj: table for obj, table in tables.items() if table}


def drawn_without_table(copies: DrawnCopies, tables: Tables) -> set[bpy.types.Object]:
    """Return the objects that the particles of any other emitter draw."""
    others = (instances for obj, instances in copies.instances.items() if obj not in tables)
    return {obj for instances in others for obj, _ in instances.particles}


def _table(
    emitter: bpy.types.Object, instances: Instances, depsgraph: bpy.types.Depsgraph
) -> Particles | None:
    drawn, matrices = zip(*instances.particles, strict=True)
    picks = {obj: pick for pick, obj in enumerate(dict.fromkeys(drawn))}
    to_world = np.array(emitter.evaluated_get(depsgraph).matrix_world, float)
    if not (
        _takes_a_modifier(emitter)
        and all(map(_has_no_instances, picks))
        and abs(np.linalg.det(to_world)) > 0
        # Nodes would renumber the objects of one particle that draws a whole collection.
        and len(set(instances.ids)) == len(drawn)
    ):
        return None
    numbers, systems = np.array(instances.ids)[:, :2].T
    return Particles(
        depsgraph.scene_eval.frame_current_final,
        list(picks),
        np.array([picks[obj] for obj in drawn]),
        systems,
        numbers,
        np.linalg.inv(to_world) @ np.array(matrices, float),
    )


def _takes_a_modifier(emitter: bpy.types.Object) -> bool:
    modifiers = (each for each in emitter.modifiers if each.name != stand_ins.NAME)
    return not (
        is_from_library(emitter)
        or is_simulated(emitter)
        or any(each.type == "NODES" or each.use_pin_to_last for each in modifiers)
        or any(system.settings.keys() for system in emitter.particle_systems)  # shaders read these
    )


def _has_no_instances(obj: bpy.types.Object) -> bool:
    """Tell whether an object has none of its own, which nodes would draw and particles do not."""
    modifiers = (each for each in obj.modifiers if each.name != view_modifier.NAME)
    return (
        obj.type == "MESH"
        and obj.instance_type == "NONE"
        and not any(each.type in ("NODES", "PARTICLE_SYSTEM") for each in modifiers)
    )


def _any_shader_reads_particles() -> bool:
    trees = [*bpy.data.node_groups, *(material.node_tree for material in bpy.data.materials)]
    return any(
        node.type == "PARTICLE_INFO" or getattr(node, "from_instancer", False)
        for tree in trees
        for node in (tree.nodes if tree else ())
    )
