"""Give the far copies of meshes coarser cuts than the near ones."""

import dataclasses
import itertools
from collections.abc import Set

import bpy
import numpy as np

from ....common.arrays import Array
from ....lod import buckets, select
from ....lod.buckets import FINEST, Sorting, Threshold
from ....lod.sight import Sight
from ...data.saved_properties import settings_of
from ...proxy.cached import CachedMesh
from ..uses import particles
from ..uses.copies import DrawnCopies
from ..uses.units import Units, allows_stand_ins_in_render
from . import Cuts, InstanceLevels, Plan

_SMALL_LENIENCY = 3  # the most by which a small copy's stated error may exceed the Pixel Error
_FEWEST = 64  # triangles or points in a rendered copy, since many tiny ones add up to something


class SortableCopies:
    """The copies of some meshes, and the units in which they can be sorted into buckets."""

    def __init__(
        self,
        meshes: list[CachedMesh],
        copies: DrawnCopies,
        particle_tables: particles.Tables,
        with_instances: bool = True,
    ) -> None:
        self.meshes, self.placed = meshes, [copies.placed(mesh) for mesh in meshes]
        self._units = Units(copies, particle_tables, with_instances)
        self._units_of_copies = [self._units.of_copies(mesh) for mesh in meshes]

    def sort(self, pixels: select.Urgency, threshold: Threshold, floors: list[Array]) -> Sorting:
        """Sort the copies. This touches no datablock, so any thread may call it."""
        return buckets.sort_copies(self.placed, self._units_of_copies, pixels, threshold, floors)

    def plan(
        self, sorting: Sorting, cuts: list[Array], in_parts: Set[bpy.types.Mesh] = frozenset()
    ) -> Plan:
        """Plan a cut for each bucket. Particles need a table to draw a mesh that is `in_parts`."""
        by_level: list[dict[int, Array]] = [{} for _ in self.meshes]
        for bucket, cut in zip(sorting.buckets, cuts, strict=True):
            by_level[bucket.mesh][bucket.level] = cut

        plan, ladders = Plan(), {}
        levels = np.append(sorting.unit_levels, FINEST)
        for mesh, its_cuts in zip(self.meshes, by_level, strict=True):
            ladder = ladders[mesh.data] = _distinct_levels(its_cuts)
            units = [self._units.objects.get(obj, buckets.NO_UNIT) for obj in mesh.objects]
            taken = buckets.rounded_up(levels[units], ladder).tolist()
            for level in ladder:
                objects = [o for o, each in zip(mesh.objects, taken, strict=True) if each == level]
                bucket_mesh = dataclasses.replace(mesh, objects=objects)
                plan.cuts[bucket_mesh] = its_cuts[level]
                if level != FINEST:
                    plan.levels[bucket_mesh] = level
        for obj, instancer in self._units.instancers.items():
            ladder = [level for mesh in instancer.meshes for level in ladders[mesh]]
            taken = buckets.rounded_up(levels[instancer.units], ladder)
            if (taken < FINEST).any() or (instancer.particles and instancer.meshes & in_parts):
                plan.instancers[obj] = InstanceLevels(instancer.ids, taken, instancer.particles)
        return plan


def for_frame(
    meshes: list[CachedMesh], settled: Cuts, depsgraph: bpy.types.Depsgraph, sight: Sight
) -> Plan:
    """Plan the buckets of a render's meshes, which may meet those that are `settled`.

    The finest has a cut that serves all the copies, so an instance that stays in it is right too.
    """
    copies = DrawnCopies(depsgraph)
    # A table holds the particles of one instant.
    tables = {} if depsgraph.scene.render.use_motion_blur else particles.tabulate(copies, depsgraph)
    sortable = SortableCopies(meshes, copies, tables, allows_stand_ins_in_render(depsgraph))
    floors = [
        mesh.proxy() if len(placed.matrices) < 2 else _smallest_cut(placed)
        for mesh, placed in zip(meshes, sortable.placed, strict=True)
    ]
    strict = _SMALL_LENIENCY * settings_of(depsgraph.scene.original).render_pixels
    threshold = Threshold(min(strict, sight.tolerance), sight.tolerance)
    sorting = sortable.sort(sight.pixels, threshold, floors)

    finest, unsorted = [mesh.proxy() for mesh in meshes], sortable.placed.copy()
    for number, _, placed, cut in sorting.buckets:
        if cut is not None:
            finest[number] = finest[number] | cut
            unsorted[number] = placed._replace(matrices=placed.matrices[:0])
    finest = select.choose(unsorted, sight.pixels, sight.tolerance, floor=finest)
    cuts = [
        finest[n] if cut is None or level == FINEST else cut for n, level, _, cut in sorting.buckets
    ]
    graphs = [*(bucket.placed.graph for bucket in sorting.buckets), *(m.graph for m in settled)]
    closed = select.without_cracks(graphs, [*cuts, *settled.values()])
    return sortable.plan(sorting, closed[: len(cuts)])


def _smallest_cut(mesh: select.Placed) -> Array:
    return select.for_budget([select.Placed(mesh.graph, np.eye(4)[None])], _FEWEST, _FEWEST)[0]


def _distinct_levels(cuts: dict[int, Array]) -> list[int]:
    """Return a mesh's levels, less those whose cut has come out as the next finer one has."""
    levels = sorted(cuts)
    pairs = itertools.pairwise(levels)
    return [level for level, finer in pairs if (cuts[level] != cuts[finer]).any()] + [FINEST]
