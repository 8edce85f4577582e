"""Have far instances draw stand-ins, to which parts or substitutes then give coarser cuts.

An empty is given a stand-in of its collection. Any other object is given a last modifier, with the
nodes of `instance_nodes` or `particle_nodes`. The user's own node trees stay as they are.
"""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import cast

import bpy
import numpy as np

from ....common.arrays import Array
from ....lod.buckets import FINEST
from ...data import stand_ins
from ...data.stand_ins import Block
from ..plan import InstanceLevels, Plan
from . import instance_nodes, particle_nodes, table_nodes
from .stand_in_copies import LevelCopies

Blocks = dict[int, bpy.types.ID]  # by `session_uid`


@dataclass
class _Route:
    """How one object reaches its stand-ins. All datablocks are known by their `session_uid`."""

    through: int = 0  # the collection or the node group, or 0 while it draws no stand-in
    far_count: int = 0  # of its instances that are not in the finest bucket
    table: int = 0
    rows: Array = field(default_factory=lambda: np.empty(0))  # that the table has
    groups: dict[Hashable, int] = field(default_factory=dict)  # by what they instance


class FarInstances:
    """The stand-ins of one override. Only `close` removes any, as a render's thread may not."""

    def __init__(self, in_render: bool) -> None:
        self._in_render = in_render
        self._copies: dict[int, dict[int, int]] = defaultdict(dict)  # by level, then by source
        self._routes: dict[int, _Route] = defaultdict(_Route)  # by object
        self._made: set[int] = set()
        self._emitting: set[int] = set()  # the emitters with tables, and the objects in those
        self._particle_frame: float | None = None

    def with_stand_ins(self, plan: Plan) -> Plan:
        """Make the stand-ins that a plan needs. Return it with each among its bucket's objects."""
        if not plan.levels:
            return plan
        blocks, instancers = _blocks(), defaultdict[int, list[bpy.types.ID]](list)
        for obj, instances in plan.instancers.items():
            for level in _far_levels(instances):
                instancers[level] += _sources(obj, instances)
        mesh_of = {obj: mesh for mesh in plan.cuts for obj in mesh.objects}
        objects = {mesh: list(mesh.objects) for mesh in plan.cuts}
        for level, sources in instancers.items():
            buckets = sorted((m for m, n in plan.levels.items() if n >= level), key=plan.levels.get)
            coarsest = {mesh.data: mesh for mesh in reversed(buckets)}
            for copy in self._copy(sources, level, blocks):
                if isinstance(copy, bpy.types.Object) and (
                    mesh := mesh_of.get(stand_ins.source_of(copy))
                ):
                    objects[coarsest.get(mesh.data, mesh)].append(copy)
        new = {m: dataclasses.replace(m, objects=found) for m, found in objects.items() if found}
        return dataclasses.replace(
            plan,
            cuts={mesh: plan.cuts[old] for old, mesh in new.items()},
            levels={mesh: plan.levels[old] for old, mesh in new.items() if old in plan.levels},
        )

    def route(self, plan: Plan, only_outwards: bool = False) -> None:
        """Send instances to the stand-ins that `with_stand_ins` has made for the plan.

        With `only_outwards`, leave an object as it is if it would put more in the finest bucket.
        """
        blocks = _blocks() if plan.instancers else {}
        for uid in self._routes.keys() - {obj.session_uid for obj in plan.instancers}:
            if not only_outwards:
                self._routes[uid].through = self._routes[uid].far_count = 0
        for obj, instances in plan.instancers.items():
            route = self._routes[obj.session_uid]
            far_count = int((instances.levels < FINEST).sum())
            if not only_outwards or far_count >= route.far_count:
                route.through = self._way_to_stand_ins(obj, instances, route, blocks)
                route.far_count = far_count
            if particles := instances.particles:
                self._emitting |= {each.session_uid for each in (obj, *particles.objects)}
                self._particle_frame = particles.frame
        self.reveal()

    def hide(self) -> None:
        for obj in stand_ins.users() if self._routes else ():
            stand_ins.withdraw(obj)

    def reveal(self) -> None:
        """Give objects their stand-ins, and take away any others, such as were pasted in."""
        blocks, shown = _blocks() if self._routes else {}, stand_ins.users()
        for obj in bpy.data.objects if self._routes or shown else ():
            route = self._routes.get(obj.session_uid)
            wanted = blocks.get(route.through) if route else None
            if wanted is None and obj in shown:
                stand_ins.withdraw(obj)
            elif wanted and wanted != shown.get(obj):
                stand_ins.give(obj, wanted, self._in_render)

    def close(self) -> None:
        """Remove the stand-ins, which are hidden."""
        if self._made:
            bpy.data.batch_remove([b for uid, b in _blocks().items() if uid in self._made])

    def sources(self) -> set[int]:
        """Return the `session_uid`s of the datablocks that stand-ins and tables were made from."""
        return self._emitting.union(*self._copies.values())

    def is_intact(self) -> bool:
        """Tell whether no stand-in, nor any source or user of one, has been removed or copied.

        A table of particles also lasts only as long as its frame.
        """
        if not self._made:
            return not stand_ins.users()
        if self._particle_frame not in (None, bpy.context.scene.frame_current_final):
            return False
        blocks = _blocks()
        sources = {stand_ins.source_of(block).session_uid for block in blocks.values()}
        shown = {obj.session_uid: way and way.session_uid for obj, way in stand_ins.users().items()}
        routed = {uid: route.through for uid, route in self._routes.items() if route.through}
        return (
            blocks.keys() == self._made
            and sources.issuperset(self.sources() - self._emitting)
            and shown == routed
        )

    def _copy(self, sources: list[bpy.types.ID], level: int, blocks: Blocks) -> list[bpy.types.ID]:
        """Make these datablocks' stand-ins at a level, and return all that it has."""
        known = self._copies[level]
        made = {source: blocks[uid] for source, uid in known.items() if uid in blocks}
        copies = LevelCopies(level, made, self._in_render)
        try:
            for source in sources:
                copies.of(source)
        finally:
            known.update({source: self._keep(copy) for source, copy in copies.made.items()})
        return list(copies.made.values())

    def _way_to_stand_ins(
        self, obj: bpy.types.Object, instances: InstanceLevels, route: _Route, blocks: Blocks
    ) -> int:
        """Return the collection or the node group that gives an object's instances their levels."""

        def at_level(source: Block, level: int) -> Block:
            return cast(Block, blocks.get(self._copies[level].get(source.session_uid, 0), source))

        levels, particles = _far_levels(instances), instances.particles
        if not particles and at_level(source := _sources(obj, instances)[0], levels[0]) == source:
            return 0  # it cannot be copied
        if obj.instance_type == "COLLECTION":
            return int(at_level(source, levels[0]).session_uid)
        if not route.table:
            table = table_nodes.new_table()
            blocks[table.session_uid] = table
            route.table, _ = self._keep(table), self._keep(table.data)
        table = cast(bpy.types.Object, blocks[route.table])

        if particles:
            rows = np.column_stack([particles.systems, particles.picks, instances.levels])
            distinct, kind_of = np.unique(rows, axis=0, return_inverse=True)
            kinds = [
                particle_nodes.Kind(system, at_level(particles.objects[pick], level))
                for system, pick, level in distinct.tolist()
            ]
            particle_nodes.fill_table(table, particles, kind_of.ravel())
            key: Hashable = tuple((kind.system, kind.obj.session_uid) for kind in kinds)
            new_group = functools.partial(particle_nodes.new_group, table, kinds)
        else:
            if not np.array_equal(route.rows, rows := np.array([instances.ids, instances.levels])):
                instance_nodes.fill_table(table, instances)
            route.rows, key = rows, levels
            versions = {level: at_level(obj, level) for level in levels}
            new_group = functools.partial(instance_nodes.new_group, table, versions)
        if key not in route.groups:
            route.groups[key] = self._keep(new_group())
        return route.groups[key]

    def _keep(self, block: bpy.types.ID) -> int:
        self._made.add(block.session_uid)
        return int(block.session_uid)


def _blocks() -> Blocks:
    return {block.session_uid: block for block in stand_ins.existing()}


def _sources(obj: bpy.types.Object, instances: InstanceLevels) -> list[bpy.types.ID]:
    """Return the datablocks whose stand-ins an object's far instances come from."""
    if instances.particles:
        return list(instances.particles.objects)
    is_empty = obj.instance_type == "COLLECTION"
    return [stand_ins.source_of(obj.instance_collection) if is_empty else obj]


def _far_levels(instances: InstanceLevels) -> tuple[int, ...]:
    return tuple(np.unique(instances.levels[instances.levels < FINEST]).tolist())
