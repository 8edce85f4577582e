"""The parts that the viewport shows of each mesh, and the datablocks that hold them.

An undo step holds every datablock of the open file, runtime data too. So the parts' meshes are
made in a temporary database instead. They refer to nothing: their objects have the materials.
"""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

import bpy

from ....model.geometry import Geometry
from ...data import geometry_nodes, mesh_writer, view_modifier
from ...data.cached_meshes import mesh_of, point_count, triangle_count
from ...data.scratch_data import temp_data
from ...data.stand_ins import source_of
from ...proxy import routine

# The `session_uid`s of a mesh and of the materials that an object gives it; how it draws points;
# and last the level of its bucket.
Look = tuple[int, ...]


class Part(NamedTuple):
    runs: bytes  # the numbers of those that it draws
    gaps: bytes  # between the points of each


def look_of(obj: bpy.types.Object, level: int) -> Look:
    materials = (slot.material for slot in obj.material_slots)
    numbers = (material.session_uid if material else 0 for material in materials)
    points = hash(tuple(geometry_nodes.points_inputs(obj).values()))
    return source_of(obj.data).session_uid, *numbers, points, level


@dataclass
class Display:
    """What all the objects of one look show. Its datablocks are known by name."""

    name: str
    replaced: tuple[int, int]  # the triangles and points of the mesh itself
    parts: dict[Part, bpy.types.Mesh] = field(default_factory=dict)
    # Empty meshes. Refilling one is cheap; adding an object makes Blender relate all of them anew.
    spares: list[bpy.types.Mesh] = field(default_factory=list)
    is_whole: bool = False  # until it is, the proxy shows as well

    @property
    def collection(self) -> bpy.types.Collection:
        return bpy.data.collections[self.name]

    def is_intact(self) -> bool:
        """Purging unused data, say, may have removed some of it."""
        count = len(self.parts) + len(self.spares)
        return self.name in bpy.data.collections and len(self.collection.objects) == count

    def add(self, part: Part, geometry: Geometry, source: bpy.types.Mesh) -> None:
        """Into one of the spares. `source` is the mesh that it is a part of."""
        geometry.active = geometry.active | mesh_writer.active_attributes(source)
        self.parts[part] = self.spares.pop()
        routine.fill(self.parts[part], geometry, source, routine.normals_for_parts(source))

    def keep_only(self, parts: set[Part]) -> None:
        """The others go all at once, and only now, so that the surface never has a hole."""
        for part in self.parts.keys() - parts:
            self.spares.append(self.parts.pop(part))
            self.spares[-1].clear_geometry()


class Displays:
    def __init__(self) -> None:
        self.by_look: dict[Look, Display] = {}
        self._closing, self._numbers = ExitStack(), itertools.count()
        self._database = self._closing.enter_context(temp_data())
        self._retired: list[bpy.types.Mesh] = []

    def close(self) -> None:
        _remove_holders(set(self._database.meshes))
        self.by_look.clear()
        self._closing.close()

    def added_triangles(self) -> int:
        whole = [display for display in self.by_look.values() if display.is_whole]
        return sum(sum(map(triangle_count, d.parts.values())) - d.replaced[0] for d in whole)

    def added_points(self) -> int:
        whole = [display for display in self.by_look.values() if display.is_whole]
        return sum(sum(map(point_count, d.parts.values())) - d.replaced[1] for d in whole)

    def display_for(self, look: Look, obj: bpy.types.Object) -> Display:
        """Return a look's display. `obj` is any object that has that look."""
        if look not in self.by_look:
            collection = bpy.data.collections.new(self._new_name())
            collection.is_runtime_data = True
            self.by_look[look] = Display(
                collection.name, (triangle_count(mesh_of(obj)), point_count(mesh_of(obj)))
            )
        return self.by_look[look]

    def add_spare(self, look: Look, obj: bpy.types.Object) -> None:
        source, display = mesh_of(obj), self.display_for(look, obj)
        mesh = self._database.meshes.new(self._new_name())
        for _ in obj.material_slots:
            mesh.materials.append(None)
        mesh.use_auto_texspace = False
        mesh.texspace_location, mesh.texspace_size = source.texspace_location, source.texspace_size
        holder = bpy.data.objects.new(mesh.name, mesh)
        holder.is_runtime_data, holder.color = True, obj.color
        for own, given in zip(holder.material_slots, obj.material_slots, strict=True):
            own.link, own.material = "OBJECT", given.material
        geometry_nodes.copy_points(obj, holder)
        display.collection.objects.link(holder)
        display.spares.append(mesh)

    def trim(self, display: Display, spares: int) -> None:
        """Leave it this many spares."""
        meshes, display.spares = display.spares[spares:], display.spares[:spares]
        _remove_holders(set(meshes))
        self._retired += meshes

    def drop(self, look: Look) -> None:
        display = self.by_look.pop(look)
        display.spares += display.parts.values()
        self.trim(display, 0)
        if display.name in bpy.data.collections:
            bpy.data.collections.remove(display.collection)

    def free_retired(self) -> Iterator[None]:
        while self._retired:
            self._database.meshes.remove(self._retired.pop())
            yield

    def _new_name(self) -> str:
        return f"{view_modifier.NAME} {next(self._numbers):08}"


def _remove_holders(meshes: set[bpy.types.Mesh]) -> None:
    """Blender does not know that these meshes have users, so none may outlast them."""
    if holders := [obj for obj in bpy.data.objects if obj.data in meshes]:
        bpy.data.batch_remove(holders)
