"""Walk a dependency graph's instances once a frame, for all the probes that need them."""

import functools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import bpy
import numpy as np

from .....common.errors import Report
from .....common.options import ExportOptions
from .....formats import omit
from .....model.scene import Camera, Light
from ....data.cached_meshes import mesh_of
from ....data.persistent_ids import outermost_ids
from ...evaluation import is_plain, shown_instances
from ...shader_formulas import OBJECT_RANDOM
from ..geometry import Drawn
from ..instance_attributes import Table, tables_of
from ..meshes import MeshReader, has_only_our_points
from .actions import Repertoires
from .hair import hair_systems, lines_of, local_strands
from .instancers import Content, Copies, InstanceProbe
from .looks import differ, names_read


@dataclass
class _Group:
    """The copies of one thing, while an object's instances are walked."""

    is_borrowed: bool  # it is geometry that the owner made, and no object of its own
    copies: Copies = field(default_factory=Copies)
    turns: list[int] = field(default_factory=list)  # when each was met
    randoms: list[int] = field(default_factory=list)


class InstanceReader:
    def __init__(
        self,
        meshes: MeshReader,
        carried: Callable[[bpy.types.Object], Light | Camera | None],
        repertoires: Repertoires,
        options: ExportOptions,
        report: Report,
    ) -> None:
        self._meshes, self._carried, self._options, self._report = meshes, carried, options, report
        self._repertoires = repertoires
        self._tables: dict[bpy.types.Object, Table] = {}  # the latest of each owner

    def read(self, probes: list[InstanceProbe]) -> None:
        self._meshes.forget_evaluated()
        for depsgraph in {probe.depsgraph for probe in probes}:
            owners = {p.owner: p for p in probes if p.depsgraph == depsgraph and p.begin_sample()}
            groups = self._walk(depsgraph, owners)
            described = list(filter(self._may_have_table, groups))
            for owner, table in tables_of(described, depsgraph).items():
                self._note_changes(owners[owner], table)
                self._add_attributes(owner, groups[owner], table)
            for probe in owners.values():
                probe.end_sample()

    def _walk(
        self, depsgraph: bpy.types.Depsgraph, owners: dict[bpy.types.Object, InstanceProbe]
    ) -> dict[bpy.types.Object, list[_Group]]:
        found: dict[tuple[bpy.types.Object, bpy.types.Object, int], _Group] = {}
        for turn, (owner, instance) in enumerate(shown_instances(depsgraph, owners, self._options)):
            obj = instance.object
            if not (group := found.get(key := (owner, obj.original, obj.data.as_pointer()))):
                group = found[key] = _Group(obj.original == owner)
                self._add_pieces(owners[owner], obj, group.copies)
            group.copies.matrices.append(instance.matrix_world.copy())
            group.copies.ids.append(instance.persistent_id[:])  # type: ignore[index]
            group.randoms.append(instance.random_id)
            group.turns.append(turn)
        groups = defaultdict(list)
        for (owner, *_), group in found.items():
            randoms = np.array(group.randoms).astype(np.uint32) / np.iinfo(np.uint32).max
            group.copies.attributes[OBJECT_RANDOM] = randoms[:, None]
            groups[owner].append(group)
        return groups

    def _add_pieces(self, probe: InstanceProbe, obj: bpy.types.Object, copies: Copies) -> None:
        """Tell the probe of an instanced thing, and of the hair on it."""
        original, data = obj.original, self._drawn(obj, probe.owner)
        probe.add_piece((original, obj.type), copies, data, lambda: self._content(obj, data))
        has_hair = original != probe.owner and obj.type == "MESH" and self._options.apply_modifiers
        for system in hair_systems(original) if has_hair else ():
            strands = local_strands(original.evaluated_get(probe.depsgraph), system.name)
            if strands is not None and strands.size:
                slot = self._meshes.slot(original, system.settings.material - 1)
                read = functools.partial(lines_of, strands, system.name, slot)
                probe.add_piece((original, system.name), copies, strands.reshape(-1, 3), read)

    def _drawn(self, obj: bpy.types.Object, owner: bpy.types.Object) -> bpy.types.ID | None:
        original = obj.original
        is_as_stored = is_plain(original) and has_only_our_points(original)
        mesh = mesh_of(original) if is_as_stored else None
        if mesh and not (mesh.shape_keys or self._repertoires.may_change(mesh)):
            # Its points are its mesh's loose vertices over again.
            return original.data if obj.type == "MESH" and original != owner else None
        return obj.data

    def _content(self, obj: bpy.types.Object, data: bpy.types.ID | None) -> Content | None:
        if isinstance(data, Drawn):
            return self._meshes.mesh(obj, data)
        if isinstance(data, bpy.types.Light | bpy.types.Camera):
            return self._carried(obj.original)
        if data and obj.type not in ("ARMATURE", "LATTICE"):
            omit(f"instanced {obj.type.lower()} objects", self._report)
        return None

    def _may_have_table(self, owner: bpy.types.Object) -> bool:
        if owner in self._tables:
            return bool(self._tables[owner].columns)
        return any(m.type == "NODES" and m.show_viewport for m in owner.modifiers)

    def _note_changes(self, probe: InstanceProbe, table: Table) -> None:
        """Compare the attributes of each instance with those that it had in the first table."""
        first = self._tables.setdefault(probe.owner, table)
        _, before, now = np.intersect1d(first.ids, table.ids, return_indices=True)
        for name in table.columns if table is not first else ():
            if name in first.columns and differ(
                table.columns[name][now], first.columns[name][before]
            ):
                shows = name in names_read(self._meshes.materials)
                probe.keep_still(probe.owner, f"instance attribute {name}", shows)

    def _add_attributes(self, owner: bpy.types.Object, groups: list[_Group], table: Table) -> None:
        if not table.columns:
            return
        counts = [len(group.turns) for group in groups]
        ids, is_instance = outermost_ids(
            np.concatenate([group.copies.ids for group in groups]),
            np.repeat([group.is_borrowed for group in groups], counts),
        )
        order = np.argsort(np.concatenate([group.turns for group in groups]))
        rows, order = np.full(len(ids), -1), order[is_instance[order]]
        rows[order] = table.rows_of(ids[order])
        if (rows[order] < 0).any():
            omit(f"the attributes of some instances of {owner.name}", self._report)
        for group, chosen in zip(groups, np.split(rows, np.cumsum(counts)[:-1]), strict=True):
            for name, values in table.columns.items() if (chosen >= 0).any() else ():
                group.copies.attributes[name] = values[chosen] * (chosen >= 0)[:, None]
